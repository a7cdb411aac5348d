-- Reservation records: "head TAB buyer TAB content extras".
--
--   head     the state, when it was made, the ledger entry that last changed it, and then its expiry or what was returned
--   content  what was asked, as the replica encoded it, then what was taken if that differs
--   extras   tagged parts that belong to this reservation alone: seats, metadata
--
-- ctx.records has the present text of each record that has been read or written.
-- ctx.largest is the size of the largest that the catalog is known to have had, which bounds how many are read at once.
local db = require('db')

local records = {}

local find, match, sub, min = string.find, string.match, string.sub, math.min

-- note_size keeps a size above ctx.largest. It is stored with the call's writes, if there are any.
function records.note_size(ctx, size)
  ctx.largest = size
  db.put(ctx, 'HSET', F.KEY_META, F.FIELD_LARGEST, string.format('%d', size))
end

-- start_writes returns ctx.record_writes, the one command that stores all of a call's records.
function records.start_writes(ctx)
  ctx.record_writes = db.write_alone(ctx, 'HSET', F.KEY_RESERVATIONS)
  return ctx.record_writes
end

-- at_once returns how many records or ledger entries one command may read.
function records.at_once(ctx)
  return math.ceil(F.READ_BYTES / ctx.largest)
end

-- read_ahead reads the records of some ids from a row on, and returns the last row that it has read.
-- Its steps start small, because the large records of an earlier release have not been noted.
function records.read_ahead(ctx, ids, from)
  local to = min(#ids, 4 * from + 4, from + records.at_once(ctx) - 1)
  local raws, known, bytes = db.read(ctx, 'HMGET', F.KEY_RESERVATIONS, unpack(ids, from, to)), ctx.records, 0
  for i = 1, #raws do
    local raw = raws[i]
    if raw then
      local id, size = ids[from + i - 1], #raw
      known[id], bytes = known[id] or raw, bytes + size
      if size > ctx.largest then records.note_size(ctx, size) end
    end
  end
  ctx.work = ctx.work + bytes / F.BYTES_PER_WORK
  return to
end

-- decode returns the reservation in a record that has been read. Its expiry stays in digits, and is empty if it has none.
-- What has been returned of a sale is left out, since only the replica changes that. A loop may give a table to fill again.
function records.decode(ctx, id, r)
  local raw = ctx.records[id]
  local state, created, expires, buyer, at = match(raw, F.RECORD_PATTERN)
  if not state then error('the record of reservation ' .. id .. ' is malformed') end
  local extras = find(raw, F.EXTRA, at, true)
  r = r or {}
  r.id, r.state, r.created, r.expires, r.buyer = id, state, created, expires, buyer
  if extras then r.content, r.extras = sub(raw, at, extras - 1), sub(raw, extras) else r.content, r.extras = sub(raw, at), '' end
  return r
end

-- asked returns the part of a record's content that a repeat must match.
function records.asked(content)
  local at = find(content, F.PART, 1, true)
  return at and sub(content, 1, at - 1) or content
end

-- extra returns a tagged part of some extras, and the extras without it.
function records.extra(extras, tag)
  local from = find(extras, tag, 1, true)
  if not from then return '', extras end
  local after = find(extras, F.EXTRA, from + 1, true) or #extras + 1
  return sub(extras, from + #tag, after - 1), sub(extras, 1, from - 1) .. sub(extras, after)
end

return records
