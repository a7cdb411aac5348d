-- A swap is what an order gives back in return for its cart: a hold that it replaces, or sold units that it exchanges. swaps.open
-- changes nothing, and swaps.close gives the units back once the new cart is certain.
local claims = require('claims')
local counters = require('counters')
local holds = require('holds')
local items = require('items')
local records = require('records')
local reply = require('reply')

local swaps = {}

local function describe(ctx, swap, taken, seats)
  local claim = claims.of(ctx, taken)
  swap.units, swap.seats, swap.back, swap.lines = claim.units, seats ~= '' and items.decode(seats), {}, {}
  for i = 1, #claim, 2 do swap.back[claim[i]] = claim[i + 1] end
  for sku, quantity in string.gmatch(taken, F.ITEM_PATTERN) do swap.lines[ctx.stocks[sku]] = tonumber(quantity) end
  counters.load(ctx)
  return swap
end

-- open returns a swap in the form that choose.lua takes, or nil and the answer that stops the order. For an exchange, the replica
-- has already decided the return and sent it as a change, which may hold a refusal.
function swaps.open(ctx, options, buyer_id)
  local change, id = options.exchange, options.replaces
  if change then
    local stop = require('change').check(ctx, change) or change.refusal
    if stop then return nil, stop end
    return describe(ctx, {change = change, same_buyer = change.sale.buyer == buyer_id}, change.sale.back, change.sale.seats)
  end

  records.read_ahead(ctx, {id}, 1)
  if not ctx.records[id] then return nil, reply.failure(F.NO_RESERVATION, id) end
  local r = holds.current(ctx, id)
  if not r or r.state ~= F.HELD then return nil, r and holds.wrong_state(r) or F.AGAIN end
  return describe(ctx, {r = r, same_buyer = r.buyer == buyer_id}, claims.taken(r.content), (records.extra(r.extras, F.EXTRA_SEATS)))
end

function swaps.close(ctx, swap, new_id)
  if swap.change then require('change').make(ctx, swap.change) else holds.release(ctx, swap.r, new_id) end
end

return swaps
