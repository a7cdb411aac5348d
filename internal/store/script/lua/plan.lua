-- Planning turns a cart into either a claim or a refusal, and changes no count. A new rule goes into plan.obstacle, with its data in
-- rules.lua.
--
-- A refusal is {code, stock}. It has no stock if the catalog's own rules refuse. When several codes apply, the highest is reported.
-- In this module a buyer is an id, or false for a new or anonymous buyer, who owns nothing.
local plan = {}

-- A mode says which checks a plan makes. gate names the field of the rules to check (see rules.lua), or is false. limits and stock
-- turn on the per-buyer limits and the check of free units.
local SALE = {gate = 'gate', limits = true, stock = true}
plan.SALE = SALE

-- A buyer's total must stay a number that Lua counts exactly.
local MAX_BUYER_TOTAL = 8e15

-- obstacle checks whether a buyer may take some units of one counter. It returns F.OPEN, or a refusal code and how many units would
-- be allowed. In a swap, back is how many units the counter gets back, and own_back how many of those were this buyer's.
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

-- over_limit reports whether an order exceeds the catalog's per-buyer limit, which counts lines but not pools.
function plan.over_limit(ctx, buyer, units, own_back)
  local owned = buyer and require('tallies').owned(ctx, buyer) or 0
  return units > own_back and owned - own_back + units > (ctx.rules.limit or MAX_BUYER_TOTAL)
end

local obstacle, over_limit = plan.obstacle, plan.over_limit

-- worst_obstacle checks a whole claim. It returns F.OPEN, or the highest refusal code and the first stock that gave it.
function plan.worst_obstacle(ctx, claim, buyer)
  local worst, blocker = ctx.rules.gate, nil
  if worst == F.OPEN and (buyer or ctx.rules.limit) and over_limit(ctx, buyer, claim.units, 0) then worst = F.BUYER_LIMIT end
  for i = 1, #claim, 2 do
    local code = obstacle(ctx, SALE, 'gate', buyer, claim[i], claim[i + 1], 0, 0)
    if code > worst then worst, blocker = code, claim[i] end
  end
  return worst, blocker
end

local worst_obstacle = plan.worst_obstacle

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

-- plan_anew plans a cart without the fast paths. A plain cart is its own claim.
local function plan_anew(ctx, cart, buyer)
  if not cart.plain then return require('choose').sale(ctx, cart, buyer) end
  local code, blocker = worst_obstacle(ctx, cart, buyer)
  if code == F.OPEN then return cart end
  return nil, {code = code, stock = blocker, stock_changes = 0, answer = false}
end

-- sale plans a cart, which must be plain or inspected. It returns a claim and any items with seats, or nil and a refusal.
--
-- New buyers with the same cart get the same result from every rule, which allows two fast paths. Each saves a tenth of a checkout's
-- time. Once the cart has passed, only its stock is checked again, until some units are freed. Once it is refused, the refusal is
-- reused until some stock changes.
function plan.sale(ctx, cart, buyer, swap)
  if swap then return require('choose').cart(ctx, cart, buyer, SALE, swap) end
  if buyer then return plan_anew(ctx, cart, buyer) end
  if cart.passed_at == ctx.stock_frees then
    local claim = cart.claim or cart
    if in_stock(claim) then return claim end
  end
  local refusal = cart.refusal
  if refusal and refusal.stock_changes == ctx.stock_changes then return nil, refusal end
  local claim, detail = plan_anew(ctx, cart, false)
  cart.passed_at = claim and not cart.seated and ctx.stock_frees
  if not claim then cart.refusal, detail.stock_changes = detail, ctx.stock_changes end
  return claim, detail
end

return plan
