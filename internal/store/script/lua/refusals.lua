-- This module answers an order whose plan was refused.
local context = require('context')
local counters = require('counters')
local db = require('db')
local reply = require('reply')

local refusals = {}

-- rule_of returns what a refusal says about its rule: the buyer limit, what the buyer has, and the min and the max of an order.
local function rule_of(ctx, buyer, refusal)
  local stock = refusal.stock
  local rules = stock and stock.terms.rules or ctx.rules
  if refusal.code == F.ORDER_SIZE then return 0, 0, rules.size.min, rules.size.max < math.huge and rules.size.max or 0 end
  if refusal.code ~= F.BUYER_LIMIT or refusal.already_waiting then return 0, 0, 0, 0 end
  return rules.limit or 0, buyer and require('tallies').owned(ctx, buyer, stock and stock.name) or 0, 0, 0
end

local function encode(ctx, buyer, refusal, final)
  local stock, available, limit, owned, min, max = refusal.stock, 0, rule_of(ctx, buyer, refusal)
  if stock then available = refusal.available or stock.terms.plain and counters.free(stock) or require('terms').available(ctx, stock) end
  local text = string.format(F.REFUSAL_TEMPLATE, refusal.code, final and 1 or 0, refusal.already_waiting and 1 or 0, limit, owned, min, max,
    available, stock and stock.held or 0, stock and stock.name or '')
  return refusal.seats and text .. '\t' .. require('seats').encode(ctx, refusal.seats) or text
end

-- is_certain reports whether a refusal would stand even after overdue holds expire. It does if the cart has no choices, and is short
-- of a SKU with no pools and nothing held.
local function is_certain(cart, refusal)
  local stock = refusal.stock
  return refusal.code == F.SOLD_OUT and not cart.chooses and stock.held == 0 and stock.terms.pools == ''
end

-- answer returns the refusal's text, or puts the order on the waiting list if it asked to wait. Refusing a retry also ends its id,
-- because the first attempt may still arrive and must not then succeed.
function refusals.answer(ctx, id, buyer_id, cart, extras, options, refusal)
  if refusal.answer and not options then return refusal.answer end
  if options and options.wait then
    local answer
    answer, refusal = require('joining').join(ctx, id, buyer_id, cart, extras, options, refusal)
    if answer then return answer end
  end
  if context.units_pending(ctx) and not is_certain(cart, refusal) then return F.AGAIN end
  local buyer = buyer_id ~= '' and ctx.buyers[buyer_id] and buyer_id
  if options and options.retry then
    if not db.has_room(ctx) then return reply.failure(F.FULL) end
    require('holds').end_id(ctx, id)
    return encode(ctx, buyer, refusal, true)
  end
  refusal.answer = encode(ctx, buyer, refusal, false)
  return refusal.answer
end

return refusals
