-- Planning goes from what a cart asks for to a claim, or to a refusal. It changes no count.
-- A new rule goes into obstacle, with its data in rules.lua.
--
-- A refusal is {code, stock}, without a stock if the catalog's rules refuse. The codes are numbered so that
-- the highest is the one to report. A buyer is an id, or false for one who is new or anonymous and so owns nothing.
local plan = {}

-- A mode says what a plan heeds: which gate of the rules, if any, the limits, the stock.
local SALE = {gate = 'gate', limits = true, stock = true}
plan.SALE = SALE

-- A buyer's total must stay a number that Lua counts exactly.
local MAX_BUYER_TOTAL = 8e15

-- obstacle returns what keeps a buyer from some units of one counter and how many it would let
-- through, or F.OPEN. In a swap, back is what the counter gets back, and own_back how much of it was this buyer's.
function plan.obstacle(ctx, mode, gate, buyer, stock, units, back, own_back)
  local terms = stock.terms
  local own_rules = terms.rules
  if gate and own_rules[gate] ~= F.OPEN then return own_rules[gate], 0 end
  if own_rules.limit and mode.limits then
    local allowed = own_rules.limit - (buyer and require('tallies').owned(ctx, buyer, stock.name) or 0)
    allowed = own_back + (allowed > 0 and allowed or 0)
    if units > allowed then return F.BUYER_LIMIT, allowed end
  end
  local free = terms.total - stock.held - stock.sold
  free = back + (free > 0 and free or 0)
  if mode.stock and units > free then return F.SOLD_OUT, free end
  return F.OPEN
end

-- over_limit is the same for the catalog's limit, which counts a cart's own lines.
function plan.over_limit(ctx, buyer, units, own_back)
  local owned = buyer and require('tallies').owned(ctx, buyer) or 0
  return units > own_back and owned - own_back + units > (ctx.rules.limit or MAX_BUYER_TOTAL)
end

local obstacle, over_limit = plan.obstacle, plan.over_limit

-- judge returns the first of the worst obstacles to a claim, or F.OPEN, and the stock that it is about.
function plan.judge(ctx, claim, buyer)
  local worst, culprit = ctx.rules.gate, nil
  if worst == F.OPEN and (buyer or ctx.rules.limit) and over_limit(ctx, buyer, claim.units, 0) then worst = F.BUYER_LIMIT end
  for i = 1, #claim, 2 do
    local code = obstacle(ctx, SALE, 'gate', buyer, claim[i], claim[i + 1], 0, 0)
    if code > worst then worst, culprit = code, claim[i] end
  end
  return worst, culprit
end

local judge = plan.judge

-- needs_buyer reports whether any limit applies to a cart, which must be plain or inspected.
function plan.needs_buyer(ctx, cart)
  local stocks, limited = cart.counters or cart, ctx.rules.limit
  for i = 1, #stocks, cart.counters and 1 or 2 do limited = limited or stocks[i].terms.rules.limit end
  return limited
end

local function in_stock(claim)
  for i = 1, #claim, 2 do
    local stock = claim[i]
    if stock.held + stock.sold + claim[i + 1] > stock.terms.total then return false end
  end
  return true
end

local function plan_anew(ctx, cart, buyer)
  if not cart.plain then return require('choose').sale(ctx, cart, buyer) end
  local code, culprit = judge(ctx, cart, buyer)
  if code == F.OPEN then return cart end
  return nil, {code = code, stock = culprit, moves = 0, answer = false}
end

-- sale plans a cart, which must be plain or inspected. It returns a claim and any items with seats, or nil and a refusal.
--
-- New buyers who ask the same fare the same under every rule, so a crowd has two short cuts. Once a claim has passed, only the
-- stock can stop the next, until something comes free. And a refusal stands until a stock changes. Each saves a tenth of a checkout.
function plan.sale(ctx, cart, buyer, swap)
  if swap then return require('choose').cart(ctx, cart, buyer, SALE, swap) end
  if buyer then return plan_anew(ctx, cart, buyer) end
  if cart.passed == ctx.frees then
    local claim = cart.claim or cart
    if in_stock(claim) then return claim end
  end
  local refusal = cart.refusal
  if refusal and refusal.moves == ctx.moves then return nil, refusal end
  local claim, detail = plan_anew(ctx, cart, false)
  cart.passed = claim and not cart.seated and ctx.frees
  if not claim then cart.refusal, detail.moves = detail, ctx.moves end
  return claim, detail
end

return plan
