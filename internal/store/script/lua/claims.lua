-- A claim is what a reservation has of each counter, pools included. It is a list of stocks and their units, in turn, with
--
--   content     the text in a record that says so
--   units       the sum of the reservation's own lines, without pools
--   tally       what buyers.lua writes for a new buyer who has it
--   kind, form  the form that ledger.lua last gave it
local counters = require('counters')
local numbers = require('numbers')

local claims = {}

local find, gmatch, value, want = string.find, string.gmatch, numbers.value, counters.want

-- taken returns the items that a record's content says were taken.
function claims.taken(content)
  local at = find(content, F.PART, 1, true)
  if at then return string.sub(content, at + 1) end
  at = find(content, '\r', 1, true)
  return at and string.sub(content, 1, at - 1) or content
end

-- Each SKU stands once in what was taken, but a pool may also be a line, or belong to several.
local function add_pools(ctx, claim, taken)
  local positions = {}
  for i = 1, #claim, 2 do positions[claim[i]] = i + 1 end
  for _, quantity, pools in gmatch(taken, F.ITEM_PATTERN) do
    for name, units in gmatch(pools, F.POOL_PATTERN) do
      local stock = want(ctx, name)
      local at = positions[stock] or #claim + 2
      positions[stock], claim[at - 1] = at, stock
      claim[at] = (claim[at] or 0) + value[quantity] * value[units]
    end
  end
end

-- of returns the claim of a record's content, or of a list of taken items. Its stocks may not be loaded yet.
function claims.of(ctx, content)
  ctx.claims = ctx.claims or {}
  local claim = ctx.claims[content]
  if claim then return claim end
  local taken, size, units, pooled = claims.taken(content), 0, 0, false
  claim = {false, false, content = content, units = 0, kind = false, form = false}
  for sku, quantity, pools in gmatch(taken, F.ITEM_PATTERN) do
    quantity = value[quantity]
    claim[size + 1] = want(ctx, sku)
    claim[size + 2] = quantity
    size, units, pooled = size + 2, units + quantity, pooled or pools ~= ''
  end
  if pooled then add_pools(ctx, claim, taken) end
  claim.units, ctx.claims[content], ctx.work = units, claim, ctx.work + #taken / F.BYTES_PER_WORK
  return claim
end

return claims
