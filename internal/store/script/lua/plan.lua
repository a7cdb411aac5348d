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

-- sale plans a cart, which must be plain or inspected. It returns a claim and any items with seats, or nil and a refusal.
-- New buyers who ask the same get the same refusal until a stock changes, which is most of a crowd that loses.
function plan.sale(ctx, cart, buyer, swap)
  if swap then return require('choose').cart(ctx, cart, buyer, SALE, swap) end
  local claim, detail = nil, cart.refusal
  if detail and not buyer and detail.moves == ctx.moves then return nil, detail end
  if cart.plain then
    local code, culprit = judge(ctx, cart, buyer)
    if code == F.OPEN then return cart end
    detail = {code = code, stock = culprit, moves = 0, answer = false}
  else
    claim, detail = require('choose').sale(ctx, cart, buyer)
  end
  if not claim and not buyer then cart.refusal, detail.moves = detail, ctx.moves end
  return claim, detail
end

return plan
