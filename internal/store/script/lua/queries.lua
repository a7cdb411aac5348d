-- Queries run after the call's writes, and answer with a list of stored texts.
-- main.lua has checked that the catalog exists.
local context = require('context')
local counters = require('counters')
local db = require('db')
local numbers = require('numbers')
local reply = require('reply')

local queries = {}

local find, text = string.find, numbers.text

local function list(ctx, values)
  for i = 1, #values do values[i] = values[i] or '' end
  local answer = F.DONE .. db.join(values, F.LIST)
  ctx.work = ctx.work + #values / 4 + #answer / (4 * F.BYTES_PER_WORK)
  return answer
end

-- Every result starts with the catalog's head, so these two queries return no text. settled_head first waits for all overdue work.

function queries.head()
  return F.DONE
end

function queries.settled_head(ctx)
  return context.anything_pending(ctx) or F.DONE
end

-- fields answers with the values of a hash's fields. If they are large, it answers with only the first few.
function queries.fields(ctx, key, names)
  local stop = context.units_pending(ctx)
  if stop or key ~= F.KEY_RESERVATIONS then return stop or list(ctx, db.fetch(ctx, key, names)) end
  local values, bytes, read = {}, 0, 0
  for i, id in ipairs(names) do
    if i > read then read = require('records').read_ahead(ctx, names, i) end
    values[i] = ctx.records[id] or ''
    bytes = bytes + #values[i]
    if bytes >= F.PAGE_BYTES then break end
  end
  return list(ctx, values)
end

-- scan answers with the next cursor of a hash, then fields and values.
function queries.scan(ctx, key, cursor, count)
  local pending = context.anything_pending(ctx)
  if pending then return pending end
  local scans = require('scans')
  local after, texts = scans.page(ctx, scans.hash, key, cursor, count)
  texts[1] = F.DONE .. after
  return texts
end

local function members(ctx, key, prefix, after, count)
  local from = after ~= '' and '(' .. after or prefix ~= '' and '[' .. prefix or '('
  return db.read(ctx, 'ZRANGEBYLEX', key, from, '(' .. prefix .. '\255', 'LIMIT', '0', text[count])
end

-- members answers with up to count of a sorted set's members that have a prefix, after one if it is given.
function queries.members(ctx, key, prefix, after, count)
  return list(ctx, members(ctx, key, prefix, after, count))
end

-- described returns the records of some SKUs. It decodes one only to compute what its pools leave available, or to report a negative
-- count.
local function described(ctx, skus)
  local raws, decoded = db.fetch(ctx, F.KEY_STOCK, skus), {}
  for i = 1, #skus do
    local raw = raws[i]
    if raw and (find(raw, F.NAME, 1, true) or find(raw, '^%-') or find(raw, F.PART .. '-', 1, true)) then decoded[i] = counters.want(ctx, skus[i]) end
  end
  counters.load(ctx)
  for _, stock in pairs(decoded) do require('terms').pools(ctx, stock) end
  for i, stock in pairs(decoded) do raws[i] = require('terms').describe(ctx, stock) end
  return raws
end

function queries.stock(ctx, skus)
  return context.units_pending(ctx) or list(ctx, described(ctx, skus))
end

-- list_stock answers with a page of SKUs, then their records.
function queries.list_stock(ctx, prefix, after, count)
  local stop = context.units_pending(ctx)
  if stop then return stop end
  local values = members(ctx, F.KEY_SKUS, prefix, after, count)
  local size, raws = #values, described(ctx, values)
  for i = 1, size do values[size + i] = raws[i] end
  return list(ctx, values)
end

-- view reads what a replica needs to decide a change. fields is a flat list of keys and names, and any further arguments select
-- members of the index. It answers with the time in microseconds, the SKUs' records, the fields' values and the members.
function queries.view(ctx, skus, fields, ...)
  local stop = skus[1] and context.units_pending(ctx)
  if stop then return stop end
  local values = {text[ctx.micros], unpack(skus[1] and described(ctx, skus) or skus)}
  for i = 1, #fields, 2 do values[#values + 1] = db.read(ctx, 'HGET', fields[i], fields[i + 1]) end
  for _, member in ipairs(... and members(ctx, F.KEY_INDEX, ...) or {}) do values[#values + 1] = member end
  return list(ctx, values)
end

-- seen answers with what movements.seen returns for one page. The cost of a page cannot be told in advance, so all of a call's share
-- one allowance, ctx.seen_work.
function queries.seen(ctx, sku, time, sum, after)
  if (ctx.seen_work or 0) > F.MAX_WORK then return F.AGAIN end
  sum, after = require('movements').seen(ctx, {name = sku}, time, sum, after)
  ctx.seen_work = (ctx.seen_work or 0) + ctx.work
  return list(ctx, {sum and text[sum] or '', after or ''})
end

-- seats answers with a SKU's record, then the pages of its seat map.
function queries.seats(ctx, sku)
  local stop, stock = context.units_pending(ctx), counters.read(ctx, {sku})[1]
  if stop or not stock.terms then return stop or reply.failure(F.NO_SKU, sku) end
  if stock.terms.layout == '' then return reply.failure(F.NOT_SEATED, sku) end
  local values = require('halls').stored(ctx, sku)
  table.insert(values, 1, require('terms').describe(ctx, stock))
  return list(ctx, values)
end

-- sizes answers with how many counters, listed SKUs, records, checkpoint fields, buyers' fields and waiters there are.
function queries.sizes(ctx)
  local sizes = {}
  for i, key in ipairs({F.KEY_STOCK, F.KEY_SKUS, F.KEY_RESERVATIONS, F.KEY_CHECKPOINT, F.KEY_BUYERS, F.KEY_QUEUE}) do
    sizes[i] = text[db.read(ctx, (key == F.KEY_SKUS or key == F.KEY_QUEUE) and 'ZCARD' or 'HLEN', key) - 1]
  end
  return list(ctx, sizes)
end

return queries
