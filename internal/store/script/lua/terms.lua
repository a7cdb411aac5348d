-- What a plain sale never needs of a stock's terms: their pools, and changing them.
local counters = require('counters')
local numbers = require('numbers')

local terms = {}

local text = numbers.text

local NO_POOLS = {}

-- pools returns a list of {stock, units} for the pools of a stock that has been read. They are wanted, and may not be loaded yet.
function terms.pools(ctx, stock)
  if stock.terms.pools == '' then return NO_POOLS end
  if stock.pools_of ~= stock.terms.pools then
    stock.pools, stock.pools_of = {}, stock.terms.pools
    for name, units in string.gmatch(stock.terms.pools, F.POOL_PATTERN) do
      stock.pools[#stock.pools + 1] = {stock = counters.want(ctx, name), units = numbers.value[units]}
    end
  end
  return stock.pools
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

-- edit returns the terms of a stock that has been read, to be changed.
function terms.edit(stock)
  if stock.terms.text then
    local own = {}
    for name, term in pairs(stock.terms) do own[name] = term end
    stock.terms, own.text = own, false
  end
  stock.dirty = true
  return stock.terms
end

function terms.encode(own)
  local encoded = text[own.total] .. '\t' .. own.rules.text .. own.origin
  if own.waiting == 0 and own.shipped == 0 and own.drawers == 0 and own.plain then return encoded end
  return encoded .. F.PART .. text[own.waiting] .. ',' .. text[own.shipped] .. ',' .. text[own.drawers] .. ',' .. own.layout .. own.pools
end

return terms
