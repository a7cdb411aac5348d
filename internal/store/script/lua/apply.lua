-- The one function that changes a reservation, whoever decided the change.
--
-- A reservation goes from its stored state to its next one. The counters, the buyer's tallies, the seats, the
-- indexes of expiries and the waiting list all follow from the difference, so nothing can be given back twice.
local counters = require('counters')
local ledger = require('ledger')
local records = require('records')

local apply = {}

local byte, move, log = string.byte, counters.move, ledger.log

-- The first bytes of the records that are live.
local HELD, SOLD, WAITING = byte(F.HELD .. F.SOLD .. F.WAITING, 1, 3)

-- Reservations that change together mostly get the same head, so the last is kept.
local last_state, last_created, last_expires, last_sequence, last_head

local function head_of(ctx, r)
  local state, created, expires = r.state, r.created, r.expires
  if expires == '' then return state .. created .. ctx.seq_hex .. (r.returned or '') end
  if expires ~= last_expires or created ~= last_created or state ~= last_state or ctx.seq_hex ~= last_sequence then
    last_state, last_created, last_expires, last_sequence = state, created, expires, ctx.seq_hex
    last_head = state .. created .. ctx.seq_hex .. ',' .. expires
  end
  return last_head
end

-- move_units adds some units of r to what is held and sold, and so to its buyer and its seats. It returns their claim.
local function move_units(ctx, r, units, held, sold, is_new)
  local claim, gained = r.claim or ctx.claims and ctx.claims[units] or require('claims').of(ctx, units), held + sold
  move(ctx, claim, held, sold)
  if gained ~= 0 and r.buyer ~= '' then require('buyers').add(ctx, r.buyer, claim, gained, is_new and r.id) end
  if gained ~= 0 and r.extras ~= '' then
    local seats = r.seats or records.extra(r.extras, F.EXTRA_SEATS)
    if seats ~= '' then require('seats').move(ctx, seats, gained) end
  end
  if held > 0 then require('expiry').add(ctx, F.KEY_EXPIRY, r.expires, r.id) end
  return claim
end

-- reservation stores r, whose record must have been read, and logs it as an event of some kind. It returns the record.
-- r has the fields that records.decode gives, and may have
--
--   claim     the claim of its content, if the caller has it
--   place     its place in its queue, which it has too, as it joins the waiting list
--   back      the units that come back, for a return
--   seats     the seats that move, if they are not all of its own, or if the caller has them decoded
--   returned  the end of its head, once any units have been returned
function apply.reservation(ctx, kind, r)
  local id, state, buyer, content, extras, claim, head = r.id, r.state, r.buyer, r.content, r.extras, r.claim, ctx.head
  local stored = ctx.records[id]
  local was = stored and byte(stored, 1)
  local held = (state == F.HELD and 1 or 0) - (was == HELD and 1 or 0)
  local sold = (state == F.SOLD and 1 or 0) - (was == SOLD and 1 or 0)
  head.holds, head.live = head.holds + held, head.live + held + sold
  if (state == F.WAITING) ~= (was == WAITING) then kind = kind .. require('queues').move(ctx, r, was == WAITING and -1 or 1) end

  local moving = content
  if was == SOLD and r.back then moving, sold = r.back, -1 end
  if held ~= 0 or sold ~= 0 then claim = move_units(ctx, r, moving, held, sold, not stored) end

  local record_head = head_of(ctx, r)
  local raw, writes = record_head .. '\t' .. buyer .. '\t' .. content .. extras, ctx.record_writes or records.start_writes(ctx)
  local at = #writes
  writes[at + 1] = id
  writes[at + 2] = raw
  ctx.records[id] = raw
  if #raw > ctx.largest then records.note_size(ctx, #raw) end
  log(ctx, kind, content, moving == content and claim, record_head, buyer, extras, id, 1)
  return raw
end

-- copies makes reservations just like r, which this call has made with no buyer, seats or extras. It takes the ids of
-- some rows, whose records must have been read, up to the first that has one, and returns how many it made.
function apply.copies(ctx, kind, r, ids, from, to)
  local known, writes, row = ctx.records, ctx.record_writes, from
  local raw, at = known[r.id], #writes
  while row <= to and not known[ids[row]] do
    local id = ids[row]
    writes[at + 1] = id
    writes[at + 2] = raw
    known[id], row, at = raw, row + 1, at + 2
  end
  local count, head = row - from, ctx.head
  if count == 0 then return 0 end
  local held = r.state == F.HELD and count or 0
  head.holds, head.live = head.holds + held, head.live + count
  move(ctx, r.claim, held, count - held)
  for i = from, from + held - 1 do require('expiry').add(ctx, F.KEY_EXPIRY, r.expires, ids[i]) end
  log(ctx, kind, r.content, r.claim, head_of(ctx, r), '', '', table.concat(ids, '\t', from, row - 1), count)
  return count
end

return apply
