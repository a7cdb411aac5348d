-- Planning turns a cart into either a claim or a refusal, and changes no count. A new rule goes into plan.obstacle, with its data in
-- rules.lua.
--
-- A refusal is {code, stock}. It has no stock if the catalog's own rules refuse. When several codes apply, the highest is reported.
-- In this module a buyer is an id, or false for a new or anonymous buyer, who owns nothing.
local plan = {}

-- A mode says which checks a plan makes:
--
--   gate                  the field of the rules to check (see rules.lua), or false
--   sizes, limits, stock  whether to check the order sizes, the per-buyer limits and the free units
--
-- choose.lua sets these for each counter that it checks:
--
--   back, own_back  how many units the counter gets back in a swap, and how many of those were this buyer's
--   more            how many units the cart's later lines may yet take of it
local SALE = {gate = 'gate', sizes = true, limits = true, stock = true, back = 0, own_back = 0, more = 0}
plan.SALE = SALE
plan.FROM_HOLD = {gate = 'pause', sizes = true, limits = true, stock = true, back = 0, own_back = 0, more = 0}
plan.OVERRIDE = {gate = false, sizes = false, limits = false, stock = true, back = 0, own_back = 0, more = 0}

-- mode fills in a mode from another, which is that of a sale by default.
function plan.mode(mode, base)
  for name, value in pairs(base or SALE) do
    if mode[name] == nil then mode[name] = value end
  end
  return mode
end

-- A buyer's total must stay a number that Lua counts exactly.
local MAX_BUYER_TOTAL = 8e15

local function wrong_size(size, units, more)
  return units > size.max or units + more < size.min
end

-- obstacle checks whether a buyer may take some units of one counter. It returns F.OPEN, or a refusal code and how many fewer units
-- might pass.
function plan.obstacle(ctx, mode, buyer, stock, units)
  local terms, gate = stock.terms, mode.gate
  local own_rules = terms.rules
  if gate and own_rules[gate] ~= F.OPEN then return own_rules[gate], 0 end
  local size = own_rules.size
  if size and mode.sizes and wrong_size(size, units, mode.more) then return F.ORDER_SIZE, units > size.max and size.max or 0 end
  if own_rules.limit and mode.limits then
    local allowed = own_rules.limit - (buyer and require('tallies').owned(ctx, buyer, stock.name) or 0)
    allowed = mode.own_back + (allowed > 0 and allowed or 0)
    if units > allowed then return F.BUYER_LIMIT, allowed end
  end
  local free = terms.total - stock.held - stock.sold
  free = mode.back + (free > 0 and free or 0)
  if units > free and mode.stock then return F.SOLD_OUT, free end
  return F.OPEN
end

-- catalog_obstacle checks an order's units against the catalog's order size and buyer limit, which count lines but not pools.
function plan.catalog_obstacle(ctx, mode, buyer, units, own_back)
  local own_rules = ctx.rules
  if own_rules.size and mode.sizes and wrong_size(own_rules.size, units, 0) then return F.ORDER_SIZE end
  local owned = buyer and require('tallies').owned(ctx, buyer) or 0
  return units > own_back and owned - own_back + units > (mode.limits and own_rules.limit or MAX_BUYER_TOTAL) and F.BUYER_LIMIT or F.OPEN
end

local obstacle, catalog_obstacle = plan.obstacle, plan.catalog_obstacle

-- worst_obstacle checks a whole claim. It returns F.OPEN, or the highest refusal code and the first stock that gave it.
function plan.worst_obstacle(ctx, mode, buyer, claim)
  local own_rules, blocker = ctx.rules, nil
  local worst = mode.gate and own_rules[mode.gate] or F.OPEN
  if worst == F.OPEN and (buyer or own_rules.limit or own_rules.size) then worst = catalog_obstacle(ctx, mode, buyer, claim.units, 0) end
  for i = 1, #claim, 2 do
    local code = obstacle(ctx, mode, buyer, claim[i], claim[i + 1])
    if code > worst then worst, blocker = code, claim[i] end
  end
  return worst, blocker
end

local worst_obstacle = plan.worst_obstacle

-- needs_buyer reports whether any limit applies to a cart, which must be plain or inspected.
function plan.needs_buyer(ctx, cart)
  if cart.override then return false end
  local stocks, limited = cart.counters or cart, ctx.rules.limit
  for i = 1, #stocks, cart.counters and 1 or 2 do limited = limited or stocks[i].terms.rules.limit end
  return limited
end

function plan.in_stock(claim)
  for i = 1, #claim, 2 do
    local stock = claim[i]
    if stock.held + stock.sold + claim[i + 1] > stock.terms.total then return false end
  end
  return true
end

local in_stock = plan.in_stock

-- plan_anew plans a cart without the fast paths. A plain cart is its own claim.
local function plan_anew(ctx, cart, buyer)
  if not cart.plain then return require('choose').sale(ctx, cart, buyer) end
  local code, blocker = worst_obstacle(ctx, SALE, buyer, cart)
  if code == F.OPEN then return cart end
  return nil, {code = code, stock = blocker, stock_changes = 0, answer = false}
end

-- sale plans a cart, which must be plain or inspected. It returns a claim and any items with seats, or nil and a refusal.
--
-- New buyers with the same cart get the same result from every rule, which allows two fast paths. Each saves a tenth of a checkout's
-- time. Once the cart has passed, only its stock is checked again, until some units are freed. Once it is refused, the refusal is
-- reused until some stock changes.
function plan.sale(ctx, cart, buyer, swap)
  if swap then return require('choose').cart(ctx, cart, buyer, cart.mode, swap) end
  if buyer then return plan_anew(ctx, cart, buyer) end
  if cart.passed_at == ctx.stock_frees then
    local claim = cart.claim or cart
    if in_stock(claim) then return claim end
  end
  local refusal = cart.refusal
  if refusal and refusal.stock_changes == ctx.stock_changes then return nil, refusal end
  local claim, detail = plan_anew(ctx, cart, false)
  cart.passed_at = claim and not cart.seated and not cart.block and ctx.stock_frees
  if not claim then cart.refusal, detail.stock_changes = detail, ctx.stock_changes end
  return claim, detail
end

return plan
