-- A claim is the units that a reservation takes of each counter, including pools. It is a flat list of stock, units, stock, units,
-- with these fields:
--
--   content     the part of a record that lists those units
--   units       the sum of the reservation's own lines, without pools
--   tally       a cache of the record that buyers.lua writes for a new buyer
--   kind, form  a cache of the last event kind and form number that ledger.lua used for it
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

-- keep turns a list of stocks and units into the claim for a content, and caches it for the rest of the call.
function claims.keep(ctx, content, claim, units)
  ctx.claims = ctx.claims or {}
  claim.content, claim.units, ctx.claims[content] = content, units, claim
  return claim
end

-- of returns the claim of a record's content, or of a list of taken items. Its stocks may not be loaded yet.
function claims.of(ctx, content)
  if ctx.claims and ctx.claims[content] then return ctx.claims[content] end
  local taken, size, units = claims.taken(content), 0, 0
  local claim = {false, false, content = content, units = 0, kind = false, form = false}
  ctx.work = ctx.work + #taken / F.BYTES_PER_WORK
  if find(taken, F.NAME, 1, true) then return claims.keep(ctx, content, require('terms').pooled_claim(ctx, taken)) end
  for sku, quantity in gmatch(taken, '([^\t]+)\t(%d+)') do
    quantity = value[quantity]
    claim[size + 1] = want(ctx, sku)
    claim[size + 2] = quantity
    size, units = size + 2, units + quantity
  end
  return claims.keep(ctx, content, size > 0 and claim or {}, units)
end

return claims
