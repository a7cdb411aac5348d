-- This module tracks each buyer's units, for limits, and the ids of the buyer's orders.
--
-- A buyer's record holds the total units, the units of some counters, and the id of the first order. A counter that does not fit
-- gets a field of its own, and later orders go in the index. This suits a sale, in which most buyers order only once.
--
-- ctx.buyers caches the fields that this call has read or written. A new buyer is absent from it.
local db = require('db')
local numbers = require('numbers')

local buyers = {}

local put, text = db.put, numbers.text

-- read loads some fields with one command, and reports whether any was cached. Absent fields are cached as missing, if that is
-- given.
function buyers.read(ctx, names, missing)
  local raws, known, any = db.fetch(ctx, F.KEY_BUYERS, names), ctx.buyers or {}, false
  for i = 1, #names do
    local raw = raws[i] or missing
    if raw then
      any = true
      if not known[names[i]] then known[names[i]] = raw end
    end
  end
  ctx.buyers = known
  return any
end

-- find returns a buyer's id, or false if the buyer is new. It reads the record unless that has been done.
function buyers.find(ctx, id)
  return (ctx.buyers and ctx.buyers[id] or buyers.read(ctx, {id})) and id
end

local function first_tallies(claim)
  local tallies = text[claim.units]
  for i = 1, #claim, 2 do tallies = tallies .. '\t' .. text[claim[i + 1]] .. '\t' .. claim[i].name end
  claim.tally = tallies .. '\r'
  return claim.tally
end

-- add adds a claim to a buyer's tallies, or subtracts it if sign is -1. order_id is set for a new order, and the buyer's record must
-- then have been read. A new buyer's record is built directly, which is faster than updating an empty one.
function buyers.add(ctx, id, claim, sign, order_id)
  if not order_id then buyers.find(ctx, id) end
  local known = ctx.buyers
  local raw
  if order_id and not known[id] and #claim <= 2 * (1 + F.MAX_POOLS) then
    raw = (claim.tally or first_tallies(claim)) .. order_id
  else
    raw = require('tallies').add(ctx, id, claim, sign, order_id)
  end
  known[id] = raw
  put(ctx, 'HSET', F.KEY_BUYERS, id, raw)
end

return buyers
