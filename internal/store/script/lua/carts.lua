-- This module inspects a cart that is not plain: one with choices, pools or seats, or one that waits, swaps, takes from a
-- hold or overrides. Inspection adds these fields to it:
--
--   lines     its items, each with the stocks that it may take, in order
--   counters  those stocks and their pools, each once
--   chooses   whether any line has alternatives or may split
--   seated    whether it may take seats
--   mode      the checks that an order for it must pass; from_hold and override are as the order gave them
--   failure   the error, if the cart is invalid
local counters = require('counters')
local items = require('items')
local plan = require('plan')
local records = require('records')
local reply = require('reply')
local terms = require('terms')

local carts = {}

local function list_counters(ctx, cart)
  local all, listed = {}, {}
  local function add(stock)
    if not listed[stock] then all[#all + 1], listed[stock] = stock, true end
  end
  for _, line in ipairs(cart.lines) do
    for _, stock in ipairs(line.stocks) do
      if not stock.terms then return reply.failure(F.NO_SKU, stock.name) end
      add(stock)
      for _, pool in ipairs(#all <= F.MAX_CART_COUNTERS and terms.pools(ctx, stock) or {}) do add(pool.stock) end
    end
  end
  cart.counters, ctx.work = all, ctx.work + #all
  return #all > F.MAX_CART_COUNTERS and reply.failure(F.TOO_MANY_POOLS)
end

local function find_failure(ctx, cart)
  cart.lines = items.decode(string.match(cart.content, '^[^\r]*'))
  cart.from_hold, cart.override = records.options(cart.content)
  cart.mode = cart.override and plan.OVERRIDE or cart.from_hold and plan.FROM_HOLD or plan.SALE
  for _, line in ipairs(cart.lines) do
    line.stocks = {counters.want(ctx, line.sku)}
    for i, name in ipairs(line.names or {}) do line.stocks[i + 1] = counters.want(ctx, name) end
    cart.chooses, cart.seated = cart.chooses or line.names or line.split, cart.seated or line.seats
  end
  counters.load(ctx)
  local failure = list_counters(ctx, cart)
  if failure then return failure end
  counters.load(ctx)
  for _, stock in ipairs(cart.counters) do cart.seated = cart.seated or stock.terms.layout ~= '' end
  return cart.seated and require('seating').check(ctx, cart.lines)
end

-- inspect returns the cart's failure, if it has one.
function carts.inspect(ctx, cart)
  if not cart.lines then cart.failure = find_failure(ctx, cart) end
  return cart.failure
end

-- of returns the inspected cart of a text.
function carts.of(ctx, content)
  local cart = {content = content}
  carts.inspect(ctx, cart)
  return cart
end

-- is_unopened reports whether the catalog, a SKU or one of its pools has yet to open.
function carts.is_unopened(ctx, stock)
  local unopened = ctx.rules.gate == F.NOT_OPEN or stock.terms.rules.gate == F.NOT_OPEN
  for _, pool in ipairs(terms.pools(ctx, stock)) do unopened = unopened or pool.stock.terms.rules.gate == F.NOT_OPEN end
  return unopened
end

-- unopened returns how many of a cart's SKUs have yet to open, and whether some line has no open SKU at all.
function carts.unopened(ctx, cart)
  local count, needs_opening = 0, false
  for _, line in ipairs(cart.lines) do
    local before = count
    for _, stock in ipairs(line.stocks) do count = count + (carts.is_unopened(ctx, stock) and 1 or 0) end
    needs_opening = needs_opening or count - before == #line.stocks
  end
  return count, needs_opening
end

return carts
