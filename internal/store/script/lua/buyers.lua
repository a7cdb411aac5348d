-- What each buyer has, for limits, and where the buyer's orders are.
--
-- A buyer's record has the units in the catalog, those of each counter in the first order, and that order's id. Most
-- buyers never come back, so only further counters have fields of their own, and only further orders are in the index.
--
-- ctx.buyers has the present text of the fields that have been read or written. A new buyer has none.
local db = require('db')
local numbers = require('numbers')
local reply = require('reply')

local buyers = {}

local find, match, text, value, put = string.find, string.match, numbers.text, numbers.value, db.put

-- A cart with its pools is usually within this many counters.
local INLINE = 1 + F.MAX_POOLS

-- read reads some fields with one command, and reports whether any of them exists. Those that do not become missing, if that is given.
function buyers.read(ctx, names, missing)
  local raws, known, any = db.fetch(ctx, F.KEY_BUYERS, names), ctx.buyers or {}, false
  for i = 1, #names do
    local raw = raws[i] or missing
    if raw then known[names[i]], any = known[names[i]] or raw, true end
  end
  ctx.buyers = known
  return any
end

-- find returns a buyer's id, or false if the buyer is new. It reads the record unless that has been done.
function buyers.find(ctx, id)
  return (ctx.buyers and ctx.buyers[id] or buyers.read(ctx, {id})) and id
end

-- inline returns the units of a counter among the tallies of a record, and the positions at which their digits start and end.
local function inline(tallies, sku)
  if not find(tallies, sku, 1, true) then return end
  for from, units, after, name in string.gmatch(tallies, '\t()([^\t]+)()\t([^\t]+)') do
    if name == sku then return value[units], from, after end
  end
end

local function further(ctx, field)
  if not ctx.buyers[field] then
    buyers.read(ctx, {field}, '0')
    ctx.work = ctx.work + 1
  end
  return value[ctx.buyers[field]]
end

-- owned returns what a buyer who is not new has of a counter, or of the whole catalog.
function buyers.owned(ctx, id, sku)
  local raw = ctx.buyers[id]
  if not sku then return value[match(raw, '^[^\t\r]*')] end
  return find(raw, sku, 1, true) and inline(match(raw, '^[^\r]*'), sku) or further(ctx, id .. '\t' .. sku)
end

local function store(ctx, field, raw)
  ctx.buyers[field] = raw
  put(ctx, 'HSET', F.KEY_BUYERS, field, raw)
end

local function counted(id, units)
  if units < 0 then reply.impossible('the tallies of buyer ' .. id) end
  return text[units]
end

-- first_tallies returns the tallies of a record for a buyer's first claim, with its units so many times.
local function first_tallies(claim, times)
  local tallies = ''
  for i = 1, math.min(#claim, 2 * INLINE), 2 do tallies = tallies .. '\t' .. text[times * claim[i + 1]] .. '\t' .. claim[i].name end
  return tallies
end

-- add gives a claim to a buyer, or with a sign of -1 takes it back. It takes the id of an order that is new, for
-- which the buyer's record must have been read. A tally that falls to zero stays until pruning, so that an audit's scan misses none.
function buyers.add(ctx, id, claim, sign, order_id)
  if not order_id then buyers.find(ctx, id) end
  local raw = ctx.buyers[id]
  if not raw and order_id and #claim <= 2 * INLINE then
    claim.tally = claim.tally or text[claim.units] .. first_tallies(claim, 1) .. '\r'
    return store(ctx, id, claim.tally .. order_id)
  end

  local total, tallies, first = match(raw or '0', F.BUYER_PATTERN)
  if not total then error('the record of buyer ' .. id .. ' is malformed') end
  if tallies == '' then tallies = first_tallies(claim, 0) end
  for i = 1, #claim, 2 do
    local sku, change = claim[i].name, sign * claim[i + 1]
    local units, from, after = inline(tallies, sku)
    if units then
      tallies = string.sub(tallies, 1, from - 1) .. counted(id, units + change) .. string.sub(tallies, after)
    else
      local field = id .. '\t' .. sku
      store(ctx, field, counted(id, further(ctx, field) + change))
    end
  end
  if order_id and first ~= '' then put(ctx, 'ZADD', F.KEY_INDEX, '0', F.INDEX_ORDER .. id .. '\t' .. order_id) end
  store(ctx, id, counted(id, value[total] + sign * claim.units) .. tallies .. '\r' .. (first == '' and order_id or first))
end

return buyers
