-- Choosing stock for an inspected cart, line by line. Pools, alternatives, seats, swaps, waiters
-- and late payments all plan through here.
--
-- A draft is a plan in the making:
--
--   used   units of each counter that earlier lines take, pools included
--   took   the same for the lines themselves, whose stocks are listed in order
--   seats  the items with seats that they take
--   swap   what is given back: back and lines like used and took, units, seats, same_buyer
--
-- If the mode has tables low and high, they get the bounds on each counter's free units within which the plan comes out the same.
local claims = require('claims')
local numbers = require('numbers')
local plan = require('plan')
local terms = require('terms')

local choose = {}

local NO_SWAP = {back = {}, lines = {}, units = 0, same_buyer = false}

local function note_bound(draft, stock, refusal, needed, free)
  local low, high = draft.mode.low, draft.mode.high
  if refusal == F.OPEN then low[stock] = math.max(low[stock] or 0, needed) end
  if refusal == F.SOLD_OUT then high[stock] = math.min(high[stock] or math.huge, draft.split and free + 1 or needed) end
end

-- counter_obstacle is plan.obstacle for some units of a line, each of which takes some of the counter.
local function counter_obstacle(draft, gate, stock, units, each)
  local swap, used = draft.swap, draft.used[stock] or 0
  local back, needed = swap.back[stock] or 0, used + units * each
  draft.ctx.work = draft.ctx.work + 0.5
  local refusal, allowed = plan.obstacle(draft.ctx, draft.mode, gate, draft.buyer, stock, needed, back, swap.same_buyer and back or 0)
  if draft.mode.high then note_bound(draft, stock, refusal, needed, allowed) end
  return refusal, allowed and math.floor((allowed - used) / each)
end

-- Giving up units is never refused: a line within what is given back passes every gate.
local function covered(draft, stock)
  return (draft.swap.lines[stock] or 0) - (draft.took[stock] or 0)
end

-- judge returns the worst obstacle to some units of a SKU, the stock that it is about, and how many units it would let through.
local function judge(draft, stock, units)
  local gate = units > covered(draft, stock) and draft.mode.gate
  local worst, culprit, most = gate and draft.ctx.rules[gate] or F.OPEN, nil, 0
  local refusal, allowed = counter_obstacle(draft, gate, stock, units, 1)
  if refusal > worst then worst, culprit, most = refusal, stock, allowed end
  for _, pool in ipairs(terms.pools(draft.ctx, stock)) do
    refusal, allowed = counter_obstacle(draft, gate, pool.stock, units, pool.units)
    if refusal > worst then worst, culprit, most = refusal, pool.stock, allowed end
  end
  return worst, culprit, worst > F.BUYER_LIMIT and covered(draft, stock) or most
end

-- share returns how many units of a SKU pass, given how many the first obstacle would let through.
local function share(draft, stock, units)
  while units > 0 do
    local refusal, _, fewer = judge(draft, stock, units)
    if refusal == F.OPEN then return units end
    units = fewer
  end
  return 0
end

-- Any seat that comes free may change a choice of seats, and any that is taken may change one that succeeded.
local function pick_seats(draft, line, stock, units)
  local seats = require('seats')
  local picked = seats.pick(draft.ctx, stock.name, units, line.seats, line.split or units <= covered(draft, stock))
  if draft.mode.high then draft.mode.high[stock], draft.mode.low[stock] = 0, picked and math.huge or draft.mode.low[stock] end
  if not picked then return false end
  local item = {sku = stock.name, quantity = units, seats = picked}
  draft.seats = draft.seats or {}
  draft.seats[#draft.seats + 1] = item
  if draft.marks then seats.move(draft.ctx, {item}, 1) end
  return true
end

local function take(draft, stock, units)
  local used, took = draft.used, draft.took
  if not took[stock] then draft[#draft + 1] = stock end
  took[stock], used[stock] = (took[stock] or 0) + units, (used[stock] or 0) + units
  for _, pool in ipairs(terms.pools(draft.ctx, stock)) do used[pool.stock] = (used[pool.stock] or 0) + units * pool.units end
end

-- fill takes a line from its stocks in order. If it cannot, it returns the mildest of their refusals.
local function fill(draft, line)
  local wanted, mildest, culprit = line.quantity, nil, nil
  draft.split = line.split
  for _, stock in ipairs(line.stocks) do
    local refusal, cause, most = judge(draft, stock, wanted)
    local units = refusal == F.OPEN and wanted or line.split and share(draft, stock, most) or 0
    if units > 0 and stock.terms.layout ~= '' and draft.mode.stock and not pick_seats(draft, line, stock, units) then
      refusal, cause, units = F.SOLD_OUT, stock, 0
    end
    if units > 0 then take(draft, stock, units) end
    wanted = wanted - units
    if wanted == 0 then return F.OPEN end
    if not mildest or refusal < mildest then mildest, culprit = refusal, cause end
  end
  return mildest, culprit
end

local function fill_all(draft, lines)
  local worst, culprit, units = F.OPEN, nil, 0
  for _, line in ipairs(lines) do
    local refusal, cause = fill(draft, line)
    if refusal > worst then worst, culprit = refusal, cause end
    units = units + line.quantity
  end
  local own_back = draft.swap.same_buyer and draft.swap.units or 0
  if worst <= F.BUYER_LIMIT and draft.mode.limits and plan.over_limit(draft.ctx, draft.buyer, units, own_back) then
    return F.BUYER_LIMIT
  end
  return worst, culprit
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

-- try plans some lines of a cart. It returns what stands in their way or F.OPEN, the stock that this is about, and the draft.
function choose.try(ctx, lines, buyer, mode, swap)
  swap = swap or NO_SWAP
  local draft = {
    ctx = ctx, buyer = buyer, mode = mode, swap = swap, used = {}, took = {}, split = false,
    -- Lines must see the seats that a swap frees and that other lines take, so the map is marked for the time of the plan.
    marks = #lines > 1,
  }
  if swap.seats then require('seats').move(ctx, swap.seats, -1) end
  local code, culprit = fill_all(draft, lines)
  if draft.marks and draft.seats then require('seats').move(ctx, draft.seats, -1) end
  if swap.seats then require('seats').move(ctx, swap.seats, 1) end
  return code, culprit, draft
end

-- cart plans a whole cart. It returns a claim and any items with seats, or nil and a refusal.
function choose.cart(ctx, cart, buyer, mode, swap)
  local code, culprit, draft = choose.try(ctx, cart.lines, buyer, mode, swap)
  if code ~= F.OPEN then return nil, {code = code, stock = culprit} end
  return cart.plain and cart or claim_of(ctx, cart, draft), draft.seats
end

-- sale is choose.cart with a short cut, which costs a tenth as much: a cart that has no
-- choices takes the same claim as last time if that passes every rule. One party gets new seats for it.
function choose.sale(ctx, cart, buyer)
  local last, line = cart.claim, cart.lines[1]
  if last and not cart.chooses and not (cart.seated and (cart.lines[2] or line.seats)) and plan.judge(ctx, last, buyer) == F.OPEN then
    local seats = cart.seated and require('seats').pick_for(ctx, line)
    if seats or not cart.seated then return last, seats end
  end
  local claim, seats = choose.cart(ctx, cart, buyer, plan.SALE)
  if claim and not (cart.chooses and buyer) then cart.claim = claim end
  return claim, seats
end

return choose
