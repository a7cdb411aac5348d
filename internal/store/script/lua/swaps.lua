-- A swap is what an order gives back in return for its cart: a hold that it replaces, or sold units that it exchanges. swaps.open
-- changes nothing, and swaps.close gives the units back once the new cart is certain.
local claims = require('claims')
local counters = require('counters')
local holds = require('holds')
local items = require('items')
local numbers = require('numbers')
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
  if r and r.state == F.EXPIRED then return describe(ctx, {r = r}, '', '') end
  if not r or r.state ~= F.HELD then return nil, r and holds.wrong_state(r) or F.AGAIN end
  return describe(ctx, {r = r, same_buyer = r.buyer == buyer_id}, claims.taken(r.content), (records.extra(r.extras, F.EXTRA_SEATS)))
end

-- pass_shipped finds the shipped units of an exchange that the new claim takes too, and keeps them in swap.passed. It returns a
-- failure if any others were shipped and are not back.
local function pass_shipped(swap, claim)
  local sale = swap.change.sale
  local shipped, taken = items.decode(sale.shipped), items.decode(claims.taken(claim.content))
  local wanted, passed = items.by_sku(taken), {}
  for _, item in ipairs(shipped) do
    local line = wanted[item.sku] or {quantity = 0}
    if item.quantity > line.quantity and not sale.shipped_back then return reply.failure(F.NOT_BACK, item.sku) end
    item.quantity = math.min(item.quantity, line.quantity)
    if item.quantity > 0 then passed[#passed + 1], line.shipped = item, item.quantity end
  end
  for i, line in ipairs(taken) do taken[i] = numbers.text[line.shipped or 0] end
  swap.passed = passed[1] and {items = items.encode(passed), counts = table.concat(taken, ',')}
end

-- keep_off_shelves takes the passed units out of an exchange's movements, because they stay shipped.
local function keep_off_shelves(ctx, swap)
  local passed, claim = {}, claims.of(ctx, swap.passed.items)
  for i = 1, #claim, 2 do passed[claim[i].name] = claim[i + 1] end
  for _, edit in ipairs(swap.change.stocks) do
    local units = passed[edit.sku] or 0
    edit.move.units, edit.move.shipped = edit.move.units - units, edit.move.shipped + units
  end
end

-- close gives the swap's units back for a claim, or returns a failure and changes nothing.
function swaps.close(ctx, swap, new_id, claim)
  if swap.change then
    local stop = swap.change.sale.shipped and pass_shipped(swap, claim)
    if stop then return stop end
    if swap.passed then keep_off_shelves(ctx, swap) end
    require('change').make(ctx, swap.change)
  elseif swap.r.state == F.EXPIRED then
    holds.give_up(ctx, swap.r)
  else
    holds.release(ctx, swap.r, new_id)
  end
end

-- ship_passed marks the units in swap.passed as shipped in the new sale, and returns its record.
function swaps.ship_passed(ctx, swap, id)
  local sale = records.decode(ctx, id)
  sale.extras = sale.extras .. F.EXTRA_SHIPPED .. swap.passed.counts
  return require('apply').reservation(ctx, F.SHIPPED .. '\t' .. swap.passed.items, sale)
end

return swaps
