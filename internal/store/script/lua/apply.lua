-- Every change to a reservation goes through this module, whether Go or Lua decided it.
--
-- It compares the stored state with the next one. The changes to the counters, the buyer's tallies, the seats, the expiry indexes
-- and the waiting list all follow from that difference, so nothing can be given back twice.
local counters = require('counters')
local ledger = require('ledger')
local records = require('records')

local apply = {}

local byte, move, log = string.byte, counters.move, ledger.log

-- These are the first bytes of live records.
local HELD, SOLD, WAITING = byte(F.HELD .. F.SOLD .. F.WAITING, 1, 3)

-- Reservations that change together usually get the same status text, so the last one is cached.
local last_state, last_created, last_expires, last_sequence, last_status

local function status_of(ctx, r)
  local state, created, expires = r.state, r.created, r.expires
  if expires == '' then return state .. created .. ctx.seq_hex .. (r.returned or '') end
  if expires ~= last_expires or created ~= last_created or state ~= last_state or ctx.seq_hex ~= last_sequence then
    last_state, last_created, last_expires, last_sequence = state, created, expires, ctx.seq_hex
    last_status = state .. created .. ctx.seq_hex .. ',' .. expires
  end
  return last_status
end

-- move_units updates the counters, the buyer's tallies and the seats for the items in the text units. held and sold are each -1, 0
-- or 1. It returns the items' claim.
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

local function store(ctx, id, raw)
  local writes = ctx.record_writes or records.start_writes(ctx)
  local at = #writes
  writes[at + 1] = id
  writes[at + 2] = raw
  ctx.records[id] = raw
  if #raw > ctx.largest then records.mark_largest(ctx, #raw) end
end

-- reservation stores r, logs an event of the given kind, and returns the new record. The old record must have been read. r has the
-- fields that records.decode returns, and optionally these:
--
--   claim     the claim of its content, if the caller has it
--   place     its place on the waiting list, if it is joining; queue is then the queue that it joins
--   back      the units that come back, for a return
--   seats     the seats to move, if they are only some of its seats or are already decoded; empty if they stay taken
--   returned  the end of its status, once any units have been returned
function apply.reservation(ctx, kind, r)
  local id, state, buyer, content, extras, claim, head = r.id, r.state, r.buyer, r.content, r.extras, r.claim, ctx.head
  local stored = ctx.records[id]
  local was = stored and byte(stored, 1)
  -- held and sold are 1 if r enters that state, -1 if it leaves it, and otherwise 0.
  local held = (state == F.HELD and 1 or 0) - (was == HELD and 1 or 0)
  local sold = (state == F.SOLD and 1 or 0) - (was == SOLD and 1 or 0)
  head.holds, head.live = head.holds + held, head.live + held + sold
  if (state == F.WAITING) ~= (was == WAITING) then kind = kind .. require('queues').move(ctx, r, was == WAITING and -1 or 1) end

  local moving = content
  if was == SOLD and r.back then moving, sold = r.back, -1 end
  if held ~= 0 or sold ~= 0 then claim = move_units(ctx, r, moving, held, sold, not stored) end

  local status = status_of(ctx, r)
  local raw = status .. '\t' .. buyer .. '\t' .. content .. extras
  store(ctx, id, raw)
  log(ctx, kind, content, moving == content and claim, status, buyer, extras, id, 1)
  return raw
end

-- held_units adds a claim to what a hold has, or takes it away if sign is -1. Only blocks.lua calls it, and it stores the record later.
function apply.held_units(ctx, buyer, claim, sign)
  move(ctx, claim, sign, 0)
  if buyer ~= '' then require('buyers').add(ctx, buyer, claim, sign) end
end

-- amend stores a hold that stays held, and fills in the event for which ledger.leave_room gave a position.
function apply.amend(ctx, position, kind, r)
  local status = status_of(ctx, r)
  store(ctx, r.id, status .. '\t' .. r.buyer .. '\t' .. r.content .. r.extras)
  ledger.fill_in(ctx, position, kind, r.content, status, r.buyer, r.extras)
end

-- copies creates more reservations identical to r, which this call has just made with no buyer, seats or extras. It uses
-- ids[from..to], whose records must have been read, and stops at the first id that exists. It returns how many it made.
function apply.copies(ctx, kind, r, ids, from, to)
  local known, writes, index = ctx.records, ctx.record_writes, from
  local raw, at = known[r.id], #writes
  while index <= to and not known[ids[index]] do
    local id = ids[index]
    writes[at + 1] = id
    writes[at + 2] = raw
    known[id], index, at = raw, index + 1, at + 2
  end
  local count, head = index - from, ctx.head
  if count == 0 then return 0 end
  local held = r.state == F.HELD and count or 0
  head.holds, head.live = head.holds + held, head.live + count
  move(ctx, r.claim, held, count - held)
  for i = from, from + held - 1 do require('expiry').add(ctx, F.KEY_EXPIRY, r.expires, ids[i]) end
  log(ctx, kind, r.content, r.claim, status_of(ctx, r), '', '', table.concat(ids, '\t', from, index - 1), count)
  return count
end

return apply
