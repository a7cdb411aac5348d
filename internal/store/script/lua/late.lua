-- This module handles a late payment, in which an expired hold takes the same units again as a sale.
local apply = require('apply')
local buyers = require('buyers')
local carts = require('carts')
local choose = require('choose')
local claims = require('claims')
local context = require('context')
local fields = require('fields')
local holds = require('holds')
local items = require('items')
local plan = require('plan')
local records = require('records')
local reply = require('reply')

local late = {}

local ANY_TIME = plan.mode({gate = false, sizes = false})

-- any_deleted reports whether one of a hold's SKUs was deleted after the hold expired. A SKU that was recreated since is a different
-- SKU.
local function any_deleted(ctx, r, lines)
  local names, expired = {}, tonumber(string.match(ctx.records[r.id], F.CHANGED_PATTERN), 16)
  for i, line in ipairs(lines) do names[i] = F.DELETED .. line.sku end
  for _, deleted in ipairs(fields.get_all(ctx, F.KEY_REQUESTS, names)) do
    if deleted ~= '' and tonumber(deleted) >= expired then return true end
  end
  return false
end

-- same_units returns a cart for exactly what a hold had, or nothing if that may not be sold. A waiter who never got an offer had no
-- units.
local function same_units(ctx, r)
  if records.asked(r.content) == r.content and string.find(r.content, F.WAIT_PATTERN) then return end
  local lines, seats = items.decode(claims.taken(r.content)), items.by_sku(items.decode((records.extra(r.extras, F.EXTRA_SEATS))))
  if fields.get(ctx, F.KEY_REQUESTS, F.GIVEN_UP .. r.id) == r.created or any_deleted(ctx, r, lines) then return end
  local pools = {}
  for i, line in ipairs(lines) do pools[i], line.options, line.seats = line.options, '', seats[line.sku] and seats[line.sku].seats end
  local cart = carts.of(ctx, items.encode(lines))
  cart.override = select(2, records.options(r.content))
  if cart.failure or r.buyer == '' and plan.needs_buyer(ctx, cart) then return end
  -- Format 2 did not mark deletions, but different pools or new seats reveal one.
  for i, line in ipairs(cart.lines) do
    local terms = line.stocks[1].terms
    if terms.pools ~= pools[i] or terms.layout ~= '' and not line.seats then return end
  end
  return cart
end

-- from_free_stock returns nothing if a cart may take its units from the free stock, and otherwise the answer. A hold that came from a
-- block never had a claim on that, so it gets them only if anybody could.
local function from_free_stock(ctx, r, cart, buyer, mode)
  if choose.try(ctx, cart.lines, buyer, plan.SALE) == F.OPEN then return end
  if records.options(r.content) and not cart.override then return holds.wrong_state(r) end
  if choose.try(ctx, cart.lines, buyer, mode) ~= F.OPEN then return holds.wrong_state(r) end
  -- While a sale is paused or unopened, free units may already be owed to a waiter.
  local owed = ctx.head.list and require('waiters').are_owed(ctx, cart.counters)
  if owed then return owed == F.AGAIN and owed or holds.wrong_state(r) end
end

function late.reacquire(ctx, r, metadata)
  if ctx.changed_stocks then require('waiters').serve(ctx) end
  if context.units_pending(ctx) then return F.AGAIN end
  local cart = same_units(ctx, r)
  if not cart then return holds.wrong_state(r) end
  local buyer, mode = r.buyer ~= '' and buyers.find(ctx, r.buyer), cart.override and plan.OVERRIDE or ANY_TIME
  local block = records.options(r.content) and require('blocks').behind(ctx, r, ctx.now)
  block = block and choose.try(ctx, cart.lines, buyer, mode, nil, block) == F.OPEN and block
  local stop = not block and from_free_stock(ctx, r, cart, buyer, mode)
  if stop then return stop end

  if metadata ~= '' then r.extras = require('metadata').add(r.extras, metadata) end
  if not r.extras then return reply.failure(F.TOO_MUCH_METADATA) end
  r.state, r.expires = F.SOLD, ''
  if block then return require('blocks').take(ctx, block, F.REACQUIRED, r) end
  return apply.reservation(ctx, F.REACQUIRED, r)
end

return late
