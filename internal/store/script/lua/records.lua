-- Reservation records: "head TAB buyer TAB content extras".
--
--   head     the state, when it was made, the ledger entry that last changed it, and
--            then its expiry and what was returned
--   content  what was asked, as the replica encoded it, then what was taken if that differs
--   extras   tagged parts that belong to this reservation alone: seats, metadata
--
-- ctx.records has those that this call has written.
local db = require('db')
local ledger = require('ledger')

local records = {}

-- writer gives the context two functions, for a step that is about to store a record, and returns it.
-- put stores a record, logs it as an event of some kind, and returns it. put_run does so for the
-- anonymous orders in some rows, up to the first whose id is known, and returns that row.
function records.writer(ctx)
  if ctx.put then return ctx end
  local writes, count, written, log = db.write(ctx, 'HSET', F.KEY_RESERVATIONS), 0, ctx.records, ledger.entry(ctx).log

  function ctx.put(kind, id, head, buyer, content, extras)
    local raw, at = head .. '\t' .. buyer .. '\t' .. content .. extras, count
    writes[at + 1] = id
    writes[at + 2] = raw
    written[id], count = raw, at + 2
    log(kind, head, buyer, content, extras, id, 1)
    return raw
  end

  function ctx.put_run(kind, ids, stored, from, to, head, content)
    local raw, row, at = head .. '\t\t' .. content, from, count
    while row <= to do
      local id = ids[row]
      if written[id] or stored[row] then break end
      writes[at + 1] = id
      writes[at + 2] = raw
      written[id], row, at = raw, row + 1, at + 2
    end
    count = at
    log(kind, head, '', content, '', table.concat(ids, '\t', from, row - 1), row - from)
    return row
  end
  return ctx
end

function records.read(ctx, id)
  return ctx.records[id] or db.read(ctx, 'HGET', F.KEY_RESERVATIONS, id)
end

-- decode returns nothing for a record that is malformed.
function records.decode(ctx, id, raw)
  ctx.work = ctx.work + #raw / F.BYTES_PER_WORK
  local state, created, expires, returned, buyer, content, extras = string.match(raw, F.RECORD_PATTERN)
  return state and {
    id = id, raw = raw, state = state, created = created, expires = expires, returned = returned,
    buyer = buyer, content = content, extras = extras,
  }
end

-- update stores a decoded record that has changed.
function records.update(ctx, kind, r)
  local head = r.state .. r.created .. ctx.seq_hex
  if r.returned ~= '' then
    head = head .. ',,' .. r.returned
  elseif r.expires ~= '' then
    head = head .. ',' .. r.expires
  end
  r.raw = records.writer(ctx).put(kind, r.id, head, r.buyer, r.content, r.extras)
end

-- end_id records an id that took nothing, so that it never will.
function records.end_id(ctx, id)
  return records.writer(ctx).put(F.ID_ENDED, id, F.RELEASED .. ctx.now_hex .. ctx.seq_hex, '', '', '')
end

-- asked returns the part of a record's content that a repeat must match.
function records.asked(content)
  local at = string.find(content, F.PART, 1, true)
  return at and string.sub(content, 1, at - 1) or content
end

-- extra returns a tagged part of some extras, and the extras without it.
function records.extra(extras, tag)
  local from = string.find(extras, tag, 1, true)
  if not from then return '', extras end
  local after = string.find(extras, F.EXTRA, from + 1, true) or #extras + 1
  return string.sub(extras, from + #tag, after - 1), string.sub(extras, 1, from - 1) .. string.sub(extras, after)
end

function records.with_extra(extras, tag, part)
  local _, others = records.extra(extras, tag)
  return part ~= '' and others .. tag .. part or others
end

return records
