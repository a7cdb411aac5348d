-- This module has the uses of a stock's terms that a plain sale never needs: reading their pools, and changing them.
local counters = require('counters')
local numbers = require('numbers')

local terms = {}

local text, value = numbers.text, numbers.value

local NO_POOLS = {}

-- split is ten times as fast as a pattern when the names are long.
local function split(joined, separator)
  local parts, from = {}, 1
  repeat
    local at = string.find(joined, separator, from, true) or #joined + 1
    parts[#parts + 1] = string.sub(joined, from, at - 1)
    from = at + 1
  until at > #joined
  return parts
end

-- pooled_claim returns the stocks and units of taken items that have pools, and the sum of the items' own units. A pool may belong
-- to several items or be an item itself, so its units are added up.
function terms.pooled_claim(ctx, taken)
  local claim, positions, units, lines = {}, {}, 0, split(taken, '\t')
  local function add(name, more)
    local at = positions[name] or #claim + 1
    claim[at] = claim[at] or counters.want(ctx, name)
    positions[name], claim[at + 1] = at, (claim[at + 1] or 0) + more
  end
  for i = 1, #lines, 2 do
    local parts = split(lines[i + 1], F.NAME)
    local quantity = value[parts[1]]
    units = units + quantity
    add(lines[i], quantity)
    for k = 2, #parts, 2 do add(parts[k], quantity * value[parts[k + 1]]) end
  end
  return claim, units
end

-- pools returns a list of {stock, units} for the pools of a stock that has been read. Call counters.load before using their counts.
function terms.pools(ctx, stock)
  if stock.terms.pools == '' then return NO_POOLS end
  if stock.pools_of ~= stock.terms.pools then
    stock.pools, stock.pools_of = {}, stock.terms.pools
    local parts = split(stock.terms.pools, F.NAME)
    for k = 2, #parts, 2 do
      stock.pools[k / 2] = {stock = counters.want(ctx, parts[k]), units = value[parts[k + 1]]}
      if parts[k + 1] == F.SEATED_POOL then stock.pools.seated = stock.pools[k / 2].stock end
    end
  end
  return stock.pools
end

-- hall returns the stock that has a stock's seats: itself, its seated pool, or nothing.
function terms.hall(ctx, stock)
  return stock.terms.layout ~= '' and stock or terms.pools(ctx, stock).seated
end

-- available is what could be reserved of a stock, pools considered.
function terms.available(ctx, stock)
  local available, pools = counters.free(stock), terms.pools(ctx, stock)
  if pools[1] then counters.load(ctx) end
  for _, pool in ipairs(pools) do available = math.min(available, math.floor(counters.free(pool.stock) / pool.units)) end
  return available
end

-- describe returns a stock's record for an answer or an event, which also says what its pools leave available.
function terms.describe(ctx, stock)
  return counters.encode(stock) .. (stock.terms.pools ~= '' and F.EXTRA .. text[terms.available(ctx, stock)] or '')
end

-- writable returns a private copy of a stock's terms that the caller may change, and marks the stock for writing.
function terms.writable(stock)
  if stock.terms.text then
    local old = stock.terms
    stock.terms = {
      total = old.total, rules = old.rules, origin = old.origin, waiting = old.waiting, shipped = old.shipped, dependents = old.dependents,
      layout = old.layout, pools = old.pools, plain = old.plain,
    }
  end
  stock.dirty = true
  return stock.terms
end

function terms.encode(own)
  local encoded = text[own.total] .. '\t' .. own.rules.text .. own.origin
  if own.waiting == 0 and own.shipped == 0 and own.dependents == 0 and own.plain then return encoded end
  return encoded .. F.PART .. text[own.waiting] .. ',' .. text[own.shipped] .. ',' .. text[own.dependents] .. ',' .. own.layout .. own.pools
end

return terms
