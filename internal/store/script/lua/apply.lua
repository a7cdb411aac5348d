-- The one function that changes a reservation, whoever decided the change.
--
-- A reservation goes from its stored state to its next one. The counters, the buyer's tallies, the seats, the
-- indexes of expiries and the waiting list all follow from the difference, so nothing can be given back twice.
local counters = require('counters')
local db = require('db')
local ledger = require('ledger')
local numbers = require('numbers')
local records = require('records')

local apply = {}

local sub, text, move, put, log = string.sub, numbers.text, counters.move, db.put, ledger.log

-- move_owner gives a claim to a reservation's buyer and takes its seats, or with a sign of -1 gives them back.
local function move_owner(ctx, r, claim, sign, is_new)
  if r.buyer ~= '' then require('buyers').add(ctx, r.buyer, claim, sign, is_new and r.id) end
  local seats = r.seats or r.extras ~= '' and records.extra(r.extras, F.EXTRA_SEATS)
  if seats and seats ~= '' then require('seats').move(ctx, seats, sign) end
end

local function head_of(ctx, r)
  if r.expires then return r.state .. r.created .. ctx.seq_hex .. ',' .. text[r.expires] end
  return r.state .. r.created .. ctx.seq_hex .. (r.returned or '')
end

-- reservation stores r, whose record must have been read, and logs it as an event of some kind. It returns the record.
-- r has the fields that records.decode gives, and may have
--
--   claim     the claim of its content, if the caller has it
--   place     its place, as it joins the waiting list
--   back      the units that come back, for a return
--   seats     the seats that move, if they are not all of its own, or if the caller has them decoded
--   returned  the end of its head, once any units have been returned
function apply.reservation(ctx, kind, r)
  local id, state, claim, head = r.id, r.state, r.claim, ctx.head
  local stored = ctx.records[id]
  local was = stored and sub(stored, 1, 1)
  local held = (state == F.HELD and 1 or 0) - (was == F.HELD and 1 or 0)
  local sold = (state == F.SOLD and 1 or 0) - (was == F.SOLD and 1 or 0)
  head.holds, head.live = head.holds + held, head.live + held + sold

  if (state == F.WAITING) ~= (was == F.WAITING) then kind = kind .. require('queues').move(ctx, r, state == F.WAITING and 1 or -1) end
  if r.back and was == F.SOLD then
    local part = require('claims').of(ctx, r.back)
    move(ctx, part, 0, -1)
    move_owner(ctx, r, part, -1)
  elseif held ~= 0 or sold ~= 0 then
    claim = claim or require('claims').of(ctx, r.content)
    move(ctx, claim, held, sold)
    if held + sold ~= 0 then move_owner(ctx, r, claim, held + sold, not stored) end
  end
  if held > 0 then require('expiry').add(ctx, F.KEY_EXPIRY, r.expires, id) end

  local record_head = head_of(ctx, r)
  local raw = record_head .. '\t' .. r.buyer .. '\t' .. r.content .. r.extras
  if #raw > ctx.largest then records.note_size(ctx, #raw) end
  ctx.records[id] = raw
  put(ctx, 'HSET', F.KEY_RESERVATIONS, id, raw)
  log(ctx, kind, r.content, claim, record_head, r.buyer, r.extras, id, 1)
  return raw
end

-- copies makes reservations just like r, which this call has made with no buyer, seats or extras. It takes the ids of
-- some rows, whose records must have been read, up to the first that has one, and returns how many it made.
function apply.copies(ctx, kind, r, ids, from, to)
  local known, writes, row = ctx.records, db.write(ctx, 'HSET', F.KEY_RESERVATIONS), from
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
