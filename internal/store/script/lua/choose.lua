-- This module chooses stock for an inspected cart, line by line. It plans every cart with pools, alternatives or seats, and all
-- swaps, orders from a block, offers to waiters and late payments.
--
-- A draft is a plan under construction:
--
--   1..n   the stocks that the lines have taken so far, in order
--   took   the units taken of each of those stocks
--   used   the units taken of each counter, including pools
--   at     the position of the current line, choice that of its stock, and wanted the units that the line still needs
--   later  the units that the lines after the current one could take of each counter, once any has an order size
--   mode   the plan's mode, and check a copy that is set for each counter
--   swap   what the order gives back; see swaps.lua
--   block  the block that it takes from, and from_block the units taken of each of its lines
--
-- seating.lua adds the seats.
--
-- If the mode has tables low and high, planning fills them with the range of each counter's free units in which the result would be
-- the same. triggers.lua uses that to decide when to try a queue again.
local claims = require('claims')
local numbers = require('numbers')
local plan = require('plan')
local terms = require('terms')

local choose = {}

local NO_SWAP = {back = {}, own_back = {}, lines = {}, own_units = 0}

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

-- rest_of_line returns what a split line could take of a counter through its further stocks, if the current one gives it some units.
local function rest_of_line(draft, counter, units)
  local line, most = draft.lines[draft.at], 0
  for i = draft.choice + 1, line.split and #line.stocks or 0 do
    if line.stocks[i] == counter then most = math.max(most, 1) end
    for _, pool in ipairs(terms.pools(draft.ctx, line.stocks[i])) do
      if pool.stock == counter then most = math.max(most, pool.units) end
    end
    draft.ctx.work = draft.ctx.work + 0.05
  end
  return most * (draft.wanted - units)
end

-- counter_obstacle calls plan.obstacle for units of a line, where one unit of the line takes each units of the counter. Units that are
-- in_block need not be free, and do not count again for the block's own buyer.
local function counter_obstacle(draft, stock, units, each, in_block)
  local mode, check, used = draft.mode, draft.check, draft.used[stock] or 0
  local needed = used + units * each
  draft.ctx.work = draft.ctx.work + 0.5
  check.stock, check.limits = mode.stock and not in_block, mode.limits and not (in_block and draft.own_block)
  check.back, check.own_back = draft.swap.back[stock] or 0, draft.swap.own_back[stock] or 0
  check.more = stock.terms.rules.size and (later_units(draft)[stock] or 0) + rest_of_line(draft, stock, units) or 0
  local refusal, allowed = plan.obstacle(draft.ctx, check, draft.buyer, stock, needed)
  if mode.high then record_bound(draft, stock, refusal, needed, allowed) end
  return refusal, allowed and math.floor((allowed - used) / each)
end

-- covered returns how many more units of a stock the swap gives back. Keeping units that the buyer already has is allowed even when
-- the sale is paused or closed.
local function covered(draft, stock)
  return (draft.swap.lines[stock] or 0) - (draft.took[stock] or 0)
end

local function sources_of(draft, stock)
  return require('blocks').sources_of(draft.block, stock)
end

-- left_in_block returns how many more units of a stock the draft's block can give, and the stock that limits them.
local function left_in_block(draft, stock)
  local sources = sources_of(draft, stock)
  local most, scarcest = sources and math.huge or 0, stock
  for _, source in ipairs(sources or {}) do
    local units = math.floor((source.line.quantity - (draft.from_block[source.line] or 0)) / source.units)
    if units < most then most, scarcest = units, draft.ctx.stocks[source.line.sku] end
  end
  return most, scarcest
end

-- worst_obstacle checks some units of a SKU and its pools. It returns the highest refusal code, the stock that caused it, and how
-- many units that stock would allow.
local function worst_obstacle(draft, stock, units)
  local gate, block = units > covered(draft, stock) and draft.mode.gate, draft.block
  local worst, blocker, most = gate and draft.ctx.rules[gate] or F.OPEN, nil, 0
  if block and worst == F.OPEN then
    local left, scarcest = left_in_block(draft, stock)
    if units > left then worst, blocker, most = F.SOLD_OUT, scarcest, left end
  end
  draft.check.gate = gate
  local refusal, allowed = counter_obstacle(draft, stock, units, 1, block and block.by_sku[stock.name])
  if refusal > worst then worst, blocker, most = refusal, stock, allowed end
  for _, pool in ipairs(terms.pools(draft.ctx, stock)) do
    refusal, allowed = counter_obstacle(draft, pool.stock, units, pool.units, block)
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

-- takes_all reports whether the first choices of a cart's lines add up to all the seats of one line of its block.
local function takes_all(draft, source)
  if not draft.asked_of then
    draft.asked_of = {}
    for _, line in ipairs(draft.lines) do
      local own = require('seating').source(draft, line.stocks[1])
      if own then draft.asked_of[own] = (draft.asked_of[own] or 0) + line.quantity end
    end
  end
  return draft.asked_of[source] == draft.block.by_sku[source.name].quantity
end

-- no_seats finds seats for some units of a line. If there are none, it returns the stock that lacks them. A line need not sit with
-- the others if it may split, keeps seats that it gives back, or the cart takes all that a block has left.
--
-- Any freed seat could change the result, and so could any taken seat if it succeeded, so the bounds are set to match every change.
local function no_seats(draft, line, stock, units)
  local seating, mode = require('seating'), draft.mode
  local source = seating.source(draft, stock)
  local may_part = line.split or units <= covered(draft, stock) or draft.block and (units == left_in_block(draft, stock) or takes_all(draft, source))
  local found = seating.pick(draft, line, stock.name, source, units, may_part)
  if mode.high then mode.high[source], mode.low[source] = 0, found and math.huge or mode.low[source] end
  return not found and source
end

local function take(draft, stock, units)
  local used, took = draft.used, draft.took
  if not took[stock] then draft[#draft + 1] = stock end
  took[stock], used[stock] = (took[stock] or 0) + units, (used[stock] or 0) + units
  for _, pool in ipairs(terms.pools(draft.ctx, stock)) do used[pool.stock] = (used[pool.stock] or 0) + units * pool.units end
  if not draft.block then return end
  for _, source in ipairs(sources_of(draft, stock)) do
    draft.from_block[source.line] = (draft.from_block[source.line] or 0) + units * source.units
    draft.own_units = draft.own_units + (draft.own_block and units * source.units or 0)
  end
end

-- fill takes a line from its stocks in order. If it cannot, it returns the lowest of their refusal codes and the stock that gave it.
local function fill(draft, line)
  local wanted, lowest, blocker = line.quantity, nil, nil
  draft.split = line.split
  for choice, stock in ipairs(line.stocks) do
    draft.choice, draft.wanted = choice, wanted
    local refusal, cause, most = worst_obstacle(draft, stock, wanted)
    local units = refusal == F.OPEN and wanted or line.split and most_allowed(draft, stock, most) or 0
    local full = units > 0 and draft.seats and terms.hall(draft.ctx, stock) and no_seats(draft, line, stock, units)
    if full then refusal, cause, units = F.SOLD_OUT, full, 0 end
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
  local whole = plan.catalog_obstacle(draft.ctx, draft.mode, draft.buyer, units, draft.own_units)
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

local function has_seats(ctx, lines)
  for _, line in ipairs(lines) do
    for _, stock in ipairs(line.stocks) do
      if terms.hall(ctx, stock) then return true end
    end
  end
end

-- try plans some lines of a cart. It returns a refusal code or F.OPEN, the stock that caused the refusal, and the draft.
function choose.try(ctx, lines, buyer, mode, swap, block)
  swap = swap or NO_SWAP
  local draft = {
    ctx = ctx, buyer = buyer, lines = lines, at = 0, choice = 0, wanted = 0, mode = mode,
    check = plan.mode({}, mode), used = {}, took = {}, split = false, swap = swap, own_units = swap.own_units,
  }
  if block then draft.block, draft.from_block, draft.own_block = block, {}, block.r.buyer == buyer end
  local seating = mode.stock and has_seats(ctx, lines) and require('seating')
  if swap ~= NO_SWAP then require('swaps').suppose(ctx, swap, 1) end
  if seating then seating.start(draft) end
  local code, blocker = fill_all(draft)
  if seating then seating.finish(draft) end
  if swap ~= NO_SWAP then require('swaps').suppose(ctx, swap, -1) end
  return code, blocker, draft
end

local function refusal_of(draft, code, blocker)
  local refusal = {code = code, stock = blocker}
  if code ~= F.SOLD_OUT then return refusal end
  refusal.seats = draft.taken and require('seating').taken_of(draft, blocker)
  if draft.block then
    draft.from_block = {}
    refusal.available = left_in_block(draft, blocker)
    if not draft.block.by_sku[blocker.name] then refusal.available = math.min(refusal.available, require('counters').free(blocker)) end
  end
  return refusal
end

-- cart plans a whole cart. It returns a claim, any items with seats and the draft, or nil and a refusal.
function choose.cart(ctx, cart, buyer, mode, swap)
  local code, blocker, draft = choose.try(ctx, cart.lines, buyer, mode, swap, cart.block)
  if code ~= F.OPEN then return nil, refusal_of(draft, code, blocker) end
  return cart.plain and cart or claim_of(ctx, cart, draft), draft.seats, draft
end

-- still_passes reports whether a cart's last claim passes every rule again, seats aside.
local function still_passes(ctx, cart, buyer)
  if not cart.block then return plan.worst_obstacle(ctx, cart.mode, buyer, cart.claim) == F.OPEN end
  local blocks = require('blocks')
  local portion = blocks.portion(ctx, cart.block, cart.claim.content)
  cart.rules_only = cart.rules_only or plan.mode({stock = false}, cart.mode)
  return blocks.has(portion) and plan.in_stock(portion.free) and plan.worst_obstacle(ctx, cart.rules_only, buyer, cart.claim) == F.OPEN
end

-- sale is choose.cart with a fast path that costs a tenth as much. A cart without choices reuses its last claim if that still passes
-- every rule, and only its parties are seated again.
function choose.sale(ctx, cart, buyer)
  if cart.claim and not cart.chooses and (cart.parties or not cart.seated) and still_passes(ctx, cart, buyer) then
    local seats = cart.seated and require('seating').again(ctx, cart.parties, cart.block)
    if seats or not cart.seated then return cart.claim, seats end
  end
  local claim, seats, draft = choose.cart(ctx, cart, buyer, cart.mode)
  if claim and not (cart.chooses and buyer) then cart.claim, cart.parties = claim, draft.parties end
  return claim, seats
end

return choose
