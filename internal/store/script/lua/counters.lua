-- This module reads, moves and writes the counters of SKUs. A stock is the table for one SKU, with its name, held, sold, terms and
-- shelf.
--
-- The terms are the parts that a sale does not change, such as the total and the rules. SKUs with equal terms share one decoded
-- table, and terms.writable makes a private copy. stock.terms is nil until the stock is read, and false if the SKU does not exist.
--
-- ctx.stock_changes counts changes to any stock, and ctx.stock_frees those that may have made more units available. While there are
-- waiters, ctx.changed_stocks maps each changed stock to whether it may have more.
local db = require('db')
local numbers = require('numbers')
local reply = require('reply')
local rules = require('rules')

local counters = {}

local match, text, value = string.match, numbers.text, numbers.value

function counters.terms_of(ctx, raw)
  local total, own_rules, origin, optional = match(raw, F.TERMS_PATTERN)
  local terms = {
    text = raw, total = value[total], rules = rules.of(ctx, own_rules), origin = origin,
    waiting = 0, shipped = 0, dependents = 0, layout = '', pools = '',
    plain = true, -- it has neither seats nor pools
  }
  if optional <= #raw then
    local waiting, shipped, dependents, layout, pools = match(raw, F.OPTIONAL_TERMS_PATTERN, optional)
    terms.waiting, terms.shipped, terms.dependents = value[waiting], value[shipped], value[dependents]
    terms.layout, terms.pools, terms.plain = layout, string.sub(raw, pools), layout == '' and pools > #raw
    ctx.work = ctx.work + #raw / F.BYTES_PER_WORK
  end
  ctx.decoded[raw] = terms
  return terms
end

-- check fails if a count is negative, or more is taken than the total. A recount can legitimately set a total below what is taken,
-- and stock.ceiling then replaces the total as the limit.
function counters.check(stock)
  local held, sold, terms = stock.held, stock.sold, stock.terms
  if held < 0 or sold < 0 or terms.waiting < 0 or terms.shipped < 0 or held + sold > (stock.ceiling or terms.total) then
    reply.impossible('the counts of SKU ' .. stock.name)
  end
end

-- want returns a stock without reading it, so that the next counters.load can read many together. Units may be moved before then,
-- because the stored counts are added to it.
function counters.want(ctx, name)
  local stock = ctx.stocks[name]
  if not stock then
    stock = {name = name, held = 0, sold = 0, terms = nil, shelf = '', dirty = false}
    ctx.stocks[name] = stock
    local unread = ctx.unread
    if unread then unread[#unread + 1] = name else ctx.unread = {name} end
  end
  return stock
end

-- read returns the stocks of some SKUs, with one command. It subtracts them from the head's totals, and stage_writes adds them back
-- with their new counts. The totals never include a SKU that has pools, or one of format 1 that has no shelf yet.
function counters.read(ctx, names)
  local found, stocks, decoded, head = db.fetch(ctx, F.KEY_STOCK, names), ctx.stocks, ctx.decoded, ctx.head
  local all_free, all_held, all_sold = 0, 0, 0
  for i = 1, #names do
    local name, raw = names[i], found[i]
    local stock = stocks[name] or {name = name, held = 0, sold = 0, terms = nil, shelf = '', dirty = false}
    if raw and stock.terms == nil then
      local held, sold, terms, shelf = match(raw, F.STOCK_PATTERN)
      if not held then error('the record of SKU ' .. name .. ' is malformed') end
      held, sold, terms = value[held], value[sold], decoded[terms] or counters.terms_of(ctx, terms)
      if held < 0 or stock.held + held < 0 or terms.waiting < 0 then reply.impossible('the counts of SKU ' .. name) end
      stock.held, stock.sold, stock.terms, stock.shelf = stock.held + held, stock.sold + sold, terms, shelf
      local free = terms.total - held - sold
      if free < 0 then stock.ceiling, free = held + sold, 0 end
      if shelf ~= '' and terms.pools == '' then all_free, all_held, all_sold = all_free + free, all_held + held, all_sold + sold end
    end
    stock.terms, stocks[name], found[i] = stock.terms or false, stock, stock
  end
  head.available, head.held, head.sold = head.available - all_free, head.held - all_held, head.sold - all_sold
  return found
end

-- load reads the stocks that are wanted.
function counters.load(ctx)
  local names = ctx.unread
  ctx.unread = false
  if names then counters.read(ctx, names) end
end

-- free is what the SKU itself has left.
function counters.free(stock)
  local free = stock.terms.total - stock.held - stock.sold
  return free > 0 and free or 0
end

-- mark_changed records that a stock has changed, which invalidates cached plans and may wake waiters.
function counters.mark_changed(ctx, stock, freed)
  if freed and stock.terms then counters.check(stock) end -- This must fail before anyone is given units that never existed.
  ctx.stock_changes, ctx.stock_frees = ctx.stock_changes + 1, ctx.stock_frees + (freed and 1 or 0)
  if ctx.head.list and not (stock.terms and stock.terms.waiting == 0) then
    ctx.changed_stocks = ctx.changed_stocks or {}
    ctx.changed_stocks[stock] = ctx.changed_stocks[stock] or freed
  end
end

-- move adds a claim to the counters, multiplied by held and by sold. Only apply.lua calls it.
function counters.move(ctx, claim, held, sold)
  local size, must_mark = #claim, held + sold < 0 or held + sold > 0 and ctx.head.list
  for i = 1, size, 2 do
    local stock, units = claim[i], claim[i + 1]
    stock.held, stock.dirty = stock.held + held * units, true
    if sold ~= 0 then stock.sold = stock.sold + sold * units end
    if must_mark then counters.mark_changed(ctx, stock, held + sold < 0) end
  end
  ctx.stock_changes, ctx.work = ctx.stock_changes + 1, ctx.work + size / 2
end

local function encode(stock)
  return text[stock.held] .. ',' .. text[stock.sold] .. ',' .. (stock.terms.text or require('terms').encode(stock.terms)) .. stock.shelf
end

counters.encode = encode

-- stage_writes stages the changed stocks, and adds every stock back to the head's totals. It returns the changed names, joined by
-- tabs, for watchers.
function counters.stage_writes(ctx)
  counters.load(ctx)
  local touched, changed, head = {false}, 0, ctx.head
  local all_free, all_held, all_sold, writes, at = 0, 0, 0, nil, 2
  for name, stock in pairs(ctx.stocks) do
    local terms, held, sold = stock.terms, stock.held, stock.sold
    local free = terms and terms.total - held - sold
    if stock.dirty then
      changed = changed + 1
      touched[changed] = terms and terms.dependents > 0 and F.POOL_MARK .. name or name
      if terms then
        if held < 0 or sold < 0 or free < 0 or not terms.text then counters.check(stock) end
        if stock.shelf == '' then require('shelf').start(ctx, stock) end
        writes = writes or db.stage(ctx, 'HSET', F.KEY_STOCK)
        writes[at + 1] = name
        writes[at + 2], at = encode(stock), at + 2
      elseif held == 0 and sold == 0 then
        db.put(ctx, 'HDEL', F.KEY_STOCK, name)
      else
        reply.impossible('the counts of SKU ' .. name)
      end
    end
    if terms and stock.shelf ~= '' and terms.pools == '' then
      all_free, all_held, all_sold = all_free + (free > 0 and free or 0), all_held + held, all_sold + sold
    end
  end
  head.available, head.held, head.sold = head.available + all_free, head.held + all_held, head.sold + all_sold
  return db.join(touched, '\t', changed)
end

return counters
