-- A late payment: an expired hold takes the same units again, as a sale.
local carts = require('carts')
local choose = require('choose')
local claims = require('claims')
local context = require('context')
local counters = require('counters')
local holds = require('holds')
local items = require('items')
local plan = require('plan')
local records = require('records')
local reply = require('reply')

local late = {}

local ANY_TIME = {gate = false, limits = true, stock = true}

-- same_units returns a cart for exactly what a hold had, or nothing for a waiter who had no offer.
local function same_units(ctx, r)
  if records.asked(r.content) == r.content and carts.decode(ctx, r.content).options.wait then return end
  local lines, seats = items.decode(claims.taken(r.content)), items.by_sku(items.decode((records.extra(r.extras, F.EXTRA_SEATS))))
  for _, line in ipairs(lines) do line.options, line.seats = '', seats[line.sku] and seats[line.sku].seats end
  local cart = carts.decode(ctx, items.encode(lines))
  counters.load(ctx)
  carts.inspect(ctx, cart)
  return not cart.failure and cart
end

function late.reacquire(ctx, r, metadata)
  if ctx.head.list then require('waiters').serve(ctx) end
  if context.behind(ctx) then return F.AGAIN end
  local cart = require('requests').first(ctx, F.GIVEN_UP .. r.id) ~= r.created and same_units(ctx, r)
  if not cart or cart.limited and r.buyer == '' then return holds.wrong_state(r) end
  local buyers, buyer = require('buyers'), nil
  if r.buyer ~= '' then
    buyers.need(ctx, r.buyer)
    buyer = buyers.find(ctx, r.buyer)
  end

  local claim, seats = choose.cart(ctx, cart, buyer, plan.SALE)
  -- Behind a shut gate, units can be free although a waiter will get them as it opens.
  if not claim and not (ctx.head.list and require('waiters').are_owed(ctx, carts.counters(cart))) then
    claim, seats = choose.cart(ctx, cart, buyer, ANY_TIME)
  end
  if not claim then return holds.wrong_state(r) end
  if metadata ~= '' then r.extras = require('metadata').add(r.extras, metadata) end
  if not r.extras then return reply.failure(F.TOO_MUCH_METADATA) end

  claims.move(ctx, claim, 0, 1)
  if ctx.head.list then require('waiters').took(ctx, claim) end
  if r.buyer ~= '' then buyers.add(ctx, r.buyer, claim, 1) end
  if seats then r.extras = require('seats').take(ctx, seats) .. records.with_extra(r.extras, F.EXTRA_SEATS, '') end
  -- A SKU may have been made again since, with other pools.
  if claims.taken(claim.content) ~= claims.taken(r.content) then r.content = records.asked(r.content) .. F.PART .. claims.taken(claim.content) end
  r.state, r.expires, ctx.head.live = F.SOLD, '', ctx.head.live + 1
  records.update(ctx, F.REACQUIRED, r)
  return r.raw
end

return late
