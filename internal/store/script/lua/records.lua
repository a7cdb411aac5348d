-- A reservation's record is "status TAB buyer TAB content extras".
--
--   status   the state, the creation time, the ledger entry that last changed it, and then its expiry or what was returned
--   content  what was asked, as the replica encoded it, then what was taken if that differs
--   extras   tagged parts that belong to this reservation alone: seats, metadata
--
-- ctx.records caches each record that this call has read or written. ctx.largest is the size of the catalog's largest known record,
-- which limits how many are read at once.
local db = require('db')

local records = {}

local find, match, sub, min = string.find, string.match, string.sub, math.min

-- mark_largest raises ctx.largest. The new size is stored only if the call writes anyway.
function records.mark_largest(ctx, size)
  ctx.largest = size
  db.put(ctx, 'HSET', F.KEY_META, F.FIELD_LARGEST, string.format('%d', size))
end

-- start_writes returns ctx.record_writes, the one command that stores all of a call's records.
function records.start_writes(ctx)
  ctx.record_writes = db.stage(ctx, 'HSET', F.KEY_RESERVATIONS)
  return ctx.record_writes
end

-- at_once returns how many records or ledger entries one command may read.
function records.at_once(ctx)
  return math.ceil(F.READ_BYTES / ctx.largest)
end

-- read_ahead reads the records of some ids, starting at ids[from], and returns the index of the last one read. The first pages are
-- small, because an earlier release may have left large records that ctx.largest does not reflect.
function records.read_ahead(ctx, ids, from)
  local to = min(#ids, 4 * from + 4, from + records.at_once(ctx) - 1)
  local raws, known, bytes = db.read(ctx, 'HMGET', F.KEY_RESERVATIONS, unpack(ids, from, to)), ctx.records, 0
  for i = 1, #raws do
    local raw = raws[i]
    if raw then
      local id, size = ids[from + i - 1], #raw
      known[id], bytes = known[id] or raw, bytes + size
      if size > ctx.largest then records.mark_largest(ctx, size) end
    end
  end
  ctx.work = ctx.work + bytes / F.BYTES_PER_WORK
  return to
end

-- decode returns the reservation in a record that has been read. Its expiry stays as digits, and is empty if there is none. Returned
-- units are left out, because only Go changes those. A loop may pass a table r to reuse.
function records.decode(ctx, id, r)
  if ctx.blocks and ctx.blocks[id] then require('blocks').close(ctx, id) end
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

-- options returns the from_hold in a content or nothing, and whether it has override.
function records.options(content)
  local from_hold, override = match(content, F.OPTIONS_PATTERN)
  return from_hold ~= '' and from_hold, override == '1'
end

-- is_block reports whether other orders have ever taken from a decoded record.
function records.is_block(r)
  return find(r.extras, F.EXTRA_EMPTIED, 1, true) ~= nil
end

-- extra returns a tagged part of some extras, and the extras without it.
function records.extra(extras, tag)
  local from = find(extras, tag, 1, true)
  if not from then return '', extras end
  local after = find(extras, F.EXTRA, from + 1, true) or #extras + 1
  return sub(extras, from + #tag, after - 1), sub(extras, 1, from - 1) .. sub(extras, after)
end

return records
