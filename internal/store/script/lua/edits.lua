-- This module checks and applies the parts of a change that are about one SKU. See the Go types format.Bound and format.StockEdit.
local counters = require('counters')
local ledger = require('ledger')
local numbers = require('numbers')
local rules = require('rules')
local shelf = require('shelf')
local terms = require('terms')
local undo = require('undo')

local edits = {}

local text = numbers.text

local function kind_of(own)
  if not own then return F.KIND_MISSING end
  if own.layout == '' then return own.plain and F.KIND_PLAIN or F.KIND_POOLED end
  return own.pools == '' and F.KIND_SEATED or F.KIND_SEATED_POOLED
end

local function count_of(ctx, stock, name)
  local own = stock.terms
  if name == 'kind' then return kind_of(own) end
  if not own then return end
  if name == 'free' then return counters.free(stock) end
  if name == 'available' then return terms.available(ctx, stock) end
  if name == 'counted' then return shelf.history(ctx, stock).counted end
  if name == 'latest' then return shelf.latest(ctx, stock) end
  if name == 'uses' then return stock.held + stock.sold + own.waiting + own.dependents end
  return own[name]
end

-- A version may be too large for a Lua number, so versions are compared as digits.
local function is_above(version, stock)
  local last = string.match(stock.terms.origin, '^\t?(%d*)')
  return #version > #last or #version == #last and version > last
end

function edits.within(ctx, bound)
  local stock = ctx.stocks[bound.sku]
  local count = count_of(ctx, stock, bound.count)
  return count and bound.least <= count and count <= bound.most and (not bound.below_version or is_above(bound.below_version, stock))
end

-- catch_up adds to a count of a shelf the movements that have arrived since the replica read them. It reports whether it got to
-- their end.
function edits.catch_up(ctx, sku, count)
  local more
  count.seen, more = require('movements').seen(ctx, ctx.stocks[sku], count.time, count.seen, count.after)
  return not more
end

-- rules_changed wakes the waiters of a stock, or of the catalog, unless only a buyer limit has changed.
function edits.rules_changed(ctx, old, new, stock)
  local awaited = ctx.head.list and (stock and stock.terms.waiting or ctx.head.list.waiters) > 0
  ctx.in_format_3 = ctx.in_format_3 or rules.need_format_3(new)
  if awaited and (old.gate ~= new.gate or old.next ~= new.next or old.size ~= new.size) then require('triggers').rules_changed(ctx, stock) end
end

-- keep_origin saves a SKU's first total and rules before they change, so that a repeated InitStock can be recognized. The origin is
-- "version, first total, first rules", each after a tab. It is left out until needed, because every sale rewrites the record.
local function keep_origin(stock, version)
  local own = terms.writable(stock)
  if own.origin == '' then own.origin = '\t\t' .. text[own.total] .. '\t' .. own.rules.text end
  if version then own.origin = '\t' .. version .. string.match(own.origin, '^\t%d*(.*)') end
  return own
end

-- change_shelf applies a count or a movement. The total follows: it is the units on the shelf plus those shipped.
local function change_shelf(ctx, stock, edit)
  counters.check(stock)
  local move = edit.move
  local on_hand = move and shelf.move(ctx, stock, move) or shelf.count(ctx, stock, edit.count)
  if move and move.shipped ~= 0 then terms.writable(stock).shipped = stock.terms.shipped + move.shipped end
  local total = math.min(on_hand + stock.terms.shipped, F.MAX_QUANTITY)
  if edit.count or total ~= stock.terms.total then
    keep_origin(stock, edit.version).total = total
    stock.ceiling = math.max(total, stock.held + stock.sold)
  end
end

local function change_rules(ctx, stock, update)
  local old = stock.terms.rules
  local new = rules.updated(ctx, old, update)
  if new.text == old.text then return false end
  keep_origin(stock).rules = new
  edits.rules_changed(ctx, old, new, stock)
  return true
end

-- A deletion leaves a mark with its entry's sequence, for late payments, until that entry is pruned.
local function delete(ctx, stock)
  if stock.terms.layout ~= '' then
    require('halls').note(ctx, stock.name)
    require('halls').cut(ctx, stock.name, 0)
  end
  undo.set(ctx, F.KEY_REQUESTS, F.DELETED .. stock.name, text[ctx.head.seq + 1])
  shelf.forget(ctx, stock)
  stock.terms, stock.ceiling, stock.dirty = false, nil, true
end

-- log logs an event about a SKU, and returns the SKU's record.
function edits.log(ctx, stock, kind)
  local record = terms.describe(ctx, stock)
  ledger.log(ctx, kind, '', false, '', record, '', stock.name, 1)
  return record
end

-- make returns the SKU's record, or nothing if there is no such SKU.
function edits.make(ctx, edit)
  local stock = ctx.stocks[edit.sku]
  undo.note(ctx, F.UNDO_STOCK, stock.name, stock.terms and counters.encode(stock) or '')
  if edit.create then
    stock.terms = counters.terms_of(ctx, edit.create)
    ctx.in_format_3 = ctx.in_format_3 or rules.need_format_3(stock.terms.rules)
    shelf.start(ctx, stock)
  end
  if not stock.terms then return end
  if edit.rows then require('halls').add_rows(ctx, stock.name, edit.rows, edit.create) end
  ctx.work = ctx.work + 3
  if edit.rules and not change_rules(ctx, stock, edit.rules) then return terms.describe(ctx, stock) end

  local total = stock.terms.total
  if edit.move or edit.count then change_shelf(ctx, stock, edit) end
  if edit.dependents then terms.writable(stock).dependents = stock.terms.dependents + edit.dependents end
  counters.mark_changed(ctx, stock, edit.rules ~= nil or stock.terms.total > total)
  if not edit.event then return end

  local difference = (edit.move or edit.count) and text[stock.terms.total - total] or ''
  local record = edits.log(ctx, stock, edit.event .. difference .. (edit.note or ''))
  if edit.delete then delete(ctx, stock) end
  return record
end

return edits
