-- This module chooses stock for an inspected cart, line by line. It plans every cart with pools, alternatives or seats, and all
-- swaps, offers to waiters and late payments.
--
-- A draft is a plan under construction:
--
--   1..n   the stocks that the lines have taken so far, in order
--   took   the units taken of each of those stocks
--   used   the units taken of each counter, including pools
--   seats  the items with seats that have been taken
--   mode   its own copy of the plan's mode, and gate that mode's gate
--   later  the units that the lines after the current one could take of each counter, if any has a minimum
--   swap   what the order gives back: back (like used), lines (like took), units, seats and same_buyer
--
-- If the mode has tables low and high, planning fills them with the range of each counter's free units in which the result would be
-- the same. triggers.lua uses that to decide when to try a queue again.
local claims = require('claims')
local numbers = require('numbers')
local plan = require('plan')
local terms = require('terms')

local choose = {}

local NO_SWAP = {back = {}, lines = {}, units = 0, same_buyer = false}

local function record_bound(draft, stock, refusal, needed, free)
  local low, high = draft.mode.low, draft.mode.high
  if refusal == F.OPEN then low[stock] = math.max(low[stock] or 0, needed) end
  if refusal == F.SOLD_OUT then high[stock] = math.min(high[stock] or math.huge, draft.split and free + 1 or needed) end
end

-- add_possible adds to draft.later what a line could take of each counter, or subtracts it if sign is -1.
local function add_possible(draft, line, sign)
  local most = {}
  for _, stock in ipairs(line.stocks) do
    most[stock] = math.max(most[stock] or 0, 1)
    for _, pool in ipairs(terms.pools(draft.ctx, stock)) do most[pool.stock] = math.max(most[pool.stock] or 0, pool.units) end
  end
  for stock, each in pairs(most) do draft.later[stock] = (draft.later[stock] or 0) + sign * each * line.quantity end
end

local function later_units(draft)
  if not draft.later then
    draft.later = {}
    for i = draft.at + 1, #draft.lines do add_possible(draft, draft.lines[i], 1) end
  end
  return draft.later
end

-- counter_obstacle calls plan.obstacle for units of a line, where one unit of the line takes each units of the counter.
local function counter_obstacle(draft, gate, stock, units, each)
  local mode, swap, used = draft.mode, draft.swap, draft.used[stock] or 0
  local back, needed = swap.back[stock] or 0, used + units * each
  draft.ctx.work = draft.ctx.work + 0.5
  mode.gate, mode.back, mode.own_back = gate, back, swap.same_buyer and back or 0
  mode.more = stock.terms.rules.size and later_units(draft)[stock] or 0
  local refusal, allowed = plan.obstacle(draft.ctx, mode, draft.buyer, stock, needed)
  if draft.mode.high then record_bound(draft, stock, refusal, needed, allowed) end
  return refusal, allowed and math.floor((allowed - used) / each)
end

-- covered returns how many more units of a stock the swap gives back. Keeping units that the buyer already has is allowed even when
-- the sale is paused or closed.
local function covered(draft, stock)
  return (draft.swap.lines[stock] or 0) - (draft.took[stock] or 0)
end

-- worst_obstacle checks some units of a SKU and its pools. It returns the highest refusal code, the stock that caused it, and how
-- many units that stock would allow.
local function worst_obstacle(draft, stock, units)
  local gate = units > covered(draft, stock) and draft.gate
  local worst, blocker, most = gate and draft.ctx.rules[gate] or F.OPEN, nil, 0
  local refusal, allowed = counter_obstacle(draft, gate, stock, units, 1)
  if refusal > worst then worst, blocker, most = refusal, stock, allowed end
  for _, pool in ipairs(terms.pools(draft.ctx, stock)) do
    refusal, allowed = counter_obstacle(draft, gate, pool.stock, units, pool.units)
    if refusal > worst then worst, blocker, most = refusal, pool.stock, allowed end
  end
  return worst, blocker, worst >= F.PAUSED and covered(draft, stock) or most
end

-- most_allowed returns the largest number of units, up to the given one, that no obstacle refuses.
local function most_allowed(draft, stock, units)
  while units > 0 do
    local refusal, _, fewer = worst_obstacle(draft, stock, units)
    if refusal == F.OPEN then return units end
    units = fewer
  end
  return 0
end

-- pick_seats chooses seats for a line. Any freed seat could change the result, and so could any taken seat if it succeeded, so the
-- bounds are set to match every change.
local function pick_seats(draft, line, stock, units)
  local seats = require('seats')
  local picked = seats.pick(draft.ctx, stock.name, units, line.seats, line.split or units <= covered(draft, stock))
  if draft.mode.high then draft.mode.high[stock], draft.mode.low[stock] = 0, picked and math.huge or draft.mode.low[stock] end
  if not picked then return false end
  local item = {sku = stock.name, quantity = units, seats = picked}
  draft.seats = draft.seats or {}
  draft.seats[#draft.seats + 1] = item
  if draft.marks_seats then seats.move(draft.ctx, {item}, 1) end
  return true
end

local function take(draft, stock, units)
  local used, took = draft.used, draft.took
  if not took[stock] then draft[#draft + 1] = stock end
  took[stock], used[stock] = (took[stock] or 0) + units, (used[stock] or 0) + units
  for _, pool in ipairs(terms.pools(draft.ctx, stock)) do used[pool.stock] = (used[pool.stock] or 0) + units * pool.units end
end

-- fill takes a line from its stocks in order. If it cannot, it returns the lowest of their refusal codes and the stock that gave it.
local function fill(draft, line)
  local wanted, lowest, blocker = line.quantity, nil, nil
  draft.split = line.split
  for _, stock in ipairs(line.stocks) do
    local refusal, cause, most = worst_obstacle(draft, stock, wanted)
    local units = refusal == F.OPEN and wanted or line.split and most_allowed(draft, stock, most) or 0
    if units > 0 and stock.terms.layout ~= '' and draft.mode.stock and not pick_seats(draft, line, stock, units) then
      refusal, cause, units = F.SOLD_OUT, stock, 0
    end
    if units > 0 then take(draft, stock, units) end
    wanted = wanted - units
    if wanted == 0 then return F.OPEN end
    if not lowest or refusal < lowest then lowest, blocker = refusal, cause end
  end
  return lowest, blocker
end

-- too_small returns the first counter of which a whole cart takes less than the minimum.
local function too_small(draft)
  local function is_short(stock)
    return stock.terms.rules.size and draft.used[stock] < stock.terms.rules.size.min
  end
  for _, stock in ipairs(draft) do
    if is_short(stock) then return stock end
    for _, pool in ipairs(terms.pools(draft.ctx, stock)) do
      if is_short(pool.stock) then return pool.stock end
    end
  end
end

local function fill_all(draft)
  local worst, blocker, units = F.OPEN, nil, 0
  for at, line in ipairs(draft.lines) do
    draft.at = at
    if draft.later then add_possible(draft, line, -1) end
    local refusal, cause = fill(draft, line)
    if refusal > worst then worst, blocker = refusal, cause end
    units = units + line.quantity
  end
  local short = worst == F.OPEN and draft.later and draft.mode.sizes and too_small(draft)
  if short then worst, blocker = F.ORDER_SIZE, short end
  local whole = plan.catalog_obstacle(draft.ctx, draft.mode, draft.buyer, units, draft.swap.same_buyer and draft.swap.units or 0)
  if whole ~= F.OPEN and whole >= worst then return whole end
  return worst, blocker
end

-- claim_of returns the claim of a cart whose draft has passed.
local function claim_of(ctx, cart, draft)
  local lines, claim, units = {}, {}, 0
  for i, stock in ipairs(draft) do lines[i] = stock.name .. '\t' .. numbers.text[draft.took[stock]] .. stock.terms.pools end
  local content = cart.content .. F.PART .. table.concat(lines, '\t')
  if ctx.claims and ctx.claims[content] then return ctx.claims[content] end
  local function add(stock)
    if draft.used[stock] then
      claim[#claim + 1] = stock
      claim[#claim + 1], draft.used[stock] = draft.used[stock], nil
    end
  end
  for _, stock in ipairs(draft) do
    units = units + draft.took[stock]
    add(stock)
    for _, pool in ipairs(terms.pools(ctx, stock)) do add(pool.stock) end
  end
  return claims.keep(ctx, content, claim, units)
end

-- try plans some lines of a cart. It returns a refusal code or F.OPEN, the stock that caused the refusal, and the draft.
function choose.try(ctx, lines, buyer, mode, swap)
  swap = swap or NO_SWAP
  local draft = {
    ctx = ctx, buyer = buyer, lines = lines, at = 0, mode = plan.mode({}, mode), gate = mode.gate, swap = swap,
    used = {}, took = {}, split = false,
    -- Each line must see the seats that earlier lines took, so those are marked as taken until the plan is finished.
    marks_seats = #lines > 1,
  }
  if swap.seats then require('seats').move(ctx, swap.seats, -1) end
  local code, blocker = fill_all(draft)
  if draft.marks_seats and draft.seats then require('seats').move(ctx, draft.seats, -1) end
  if swap.seats then require('seats').move(ctx, swap.seats, 1) end
  return code, blocker, draft
end

-- cart plans a whole cart. It returns a claim and any items with seats, or nil and a refusal.
function choose.cart(ctx, cart, buyer, mode, swap)
  local code, blocker, draft = choose.try(ctx, cart.lines, buyer, mode, swap)
  if code ~= F.OPEN then return nil, {code = code, stock = blocker} end
  return cart.plain and cart or claim_of(ctx, cart, draft), draft.seats
end

-- sale is choose.cart with a fast path that costs a tenth as much. A cart without choices reuses its last claim if that still passes
-- every rule. If it is a single seated line, only its seats are picked again.
function choose.sale(ctx, cart, buyer)
  local last, line = cart.claim, cart.lines[1]
  if last and not cart.chooses and not (cart.seated and (cart.lines[2] or line.seats))
    and plan.worst_obstacle(ctx, plan.SALE, buyer, last) == F.OPEN then
    local seats = cart.seated and require('seats').pick_for(ctx, line)
    if seats or not cart.seated then return last, seats end
  end
  local claim, seats = choose.cart(ctx, cart, buyer, plan.SALE)
  if claim and not (cart.chooses and buyer) then cart.claim = claim end
  return claim, seats
end

return choose
