-- While a catalog is being copied, its journal has the writes of every call, until each copy has read them.
--
-- A position in the journal is an offset and a time. The offset grows by each entry's size, and is the entry's id. Every entry names
-- the position before it, so a copy notices if entries were trimmed, or lost and replaced.
--
-- ctx.journal is false while no copy is being read. context.open gives it the stored text of the journal's state and the stored head,
-- and journal.state adds:
--
--   offset, time  the position of the last entry
--   copies        for each copy, the latest first: its id, the offset that it has read, and since when it has been behind, or zero
--   is_new        whether the stream must be started afresh
--   trim          whether some entries may no longer be needed
local db = require('db')
local reply = require('reply')

local journal = {}

local call, format, concat = redis.call, string.format, table.concat

function journal.state(ctx)
  local state = ctx.journal or {head = ctx.head_text}
  if state.copies then return state end
  local offset, time, copies, head = string.match(state.stored or '', '^(%d+),(%d+)\t([^\t]*)\t(.*)$')
  -- A replica of format 2 keeps no journal. If one has changed the head, no copy can go on.
  if head ~= state.head then offset, time, copies, state.is_new = ctx.now, ctx.now, '', true end
  state.offset, state.time, state.copies, ctx.journal = offset + 0, time + 0, {}, state
  for id, read, since in string.gmatch(copies, '(%w+):(%d+):(%d+)') do
    state.copies[#state.copies + 1] = {id = id, offset = read + 0, since = since + 0}
  end
  return state
end

function journal.position(ctx)
  local state = journal.state(ctx)
  return format('%d,%d', state.offset, state.time)
end

-- remove takes a copy off the list, and returns it.
local function remove(state, id)
  for i, copy in ipairs(state.copies) do
    if copy.id == id then return table.remove(state.copies, i) end
  end
end

-- open starts a copy at the journal's end, and answers with that position. The copy that has been idle longest may have to make room.
function journal.open(ctx, id)
  if not ctx.head.live then return reply.failure(F.NO_CATALOG) end
  local state = journal.state(ctx)
  table.insert(state.copies, 1, {id = id, offset = state.offset, since = 0})
  state.copies[F.MAX_COPIES + 1], state.trim, ctx.changed = nil, true, true
  return F.DONE .. journal.position(ctx)
end

function journal.close(ctx, id)
  if ctx.head.live and ctx.journal and remove(journal.state(ctx), id) then ctx.journal.trim, ctx.changed = true, true end
  return F.DONE
end

-- entries_after returns about a page of the entries after a position, or nothing if they do not continue from there.
local function entries_after(ctx, state, offset, time)
  if offset == state.offset and time == state.time then return {} end
  local from = format('%d', offset + 1)
  local found = db.read(ctx, 'XRANGE', F.KEY_JOURNAL, from, format('%d', offset + F.JOURNAL_PAGE))
  if not found[1] then found = db.read(ctx, 'XRANGE', F.KEY_JOURNAL, from, '+', 'COUNT', '1') end
  return found[1] and found[1][2][1] == format('%d,%d', offset, time) and found
end

-- read records that a copy no longer needs the entries up to the offset kept. It answers with the journal's position, and then with
-- the entries after the given one. Those up to the offset ledger_from come without their ledger entries.
function journal.read(ctx, id, kept, offset, time, ledger_from)
  local state = ctx.journal and journal.state(ctx)
  local copy = state and remove(state, id)
  if copy then table.insert(state.copies, 1, copy) end
  local entries = copy and entries_after(ctx, state, offset, time)
  if not entries then return reply.failure(F.COPY_ENDED) end
  if kept > copy.offset then copy.offset, copy.since, state.trim, ctx.changed = kept, kept < state.offset and ctx.now or 0, true, true end

  local parts, count = {F.DONE .. journal.position(ctx)}, 1
  local bytes = 0
  for _, entry in ipairs(entries) do
    local values, ends = entry[2], string.match(entry[1], '^%d+')
    parts[count + 1] = F.PIECE .. ends .. ',' .. values[3] .. F.COMMAND_END
    parts[count + 2] = ends + 0 > ledger_from and values[2] or ''
    parts[count + 3], count = values[4], count + 3
    bytes = bytes + #parts[count - 1] + #parts[count]
  end
  ctx.work = ctx.work + #entries / 2 + bytes / (4 * F.BYTES_PER_WORK)
  return parts
end

-- append adds the call's writes, unless all that it did was to store the same head again.
local function append(ctx, state, key)
  local writes, commands = ctx.writes, {}
  if #writes == 1 and #writes[1] == 4 and ctx.head_text == state.head then return true end
  local name_at = #key - #F.JOURNAL_NAME + 1
  for _, write in ipairs(writes) do
    if write[3] then
      write[2] = string.sub(write[2], name_at)
      commands[#commands + 1] = db.join(write, F.LIST)
    end
  end
  commands[#commands + 1] = ''
  local written, logged = concat(commands, F.COMMAND_END), ctx.entry and F.LEDGER_COMMAND .. concat(ctx.xadd, F.LIST) .. F.COMMAND_END or ''
  local before = journal.position(ctx)
  state.offset, state.time = state.offset + #written + #logged, ctx.now
  return type(redis.pcall('XADD', key, format('%d-0', state.offset), before, logged, format('%d,%d', ctx.now, ctx.head.seq), written)) == 'string'
end

-- keep_up ends the copies that are too far behind. It returns the texts of the others, and the lowest offset that they have read.
local function keep_up(ctx, state)
  local texts, lowest, most = {}, state.offset, db.has_room(ctx) and F.JOURNAL_BYTES or F.JOURNAL_BYTES_IF_FULL
  for _, copy in ipairs(state.copies) do
    local since = copy.since == 0 and copy.offset < state.offset and ctx.now or copy.since
    if state.offset - copy.offset > most or since > 0 and ctx.now - since > F.JOURNAL_AGE then
      state.trim = true
    else
      texts[#texts + 1], lowest = format('%s:%d:%d', copy.id, copy.offset, since), math.min(lowest, copy.offset)
    end
  end
  return texts, lowest
end

-- clear leaves the stream empty. It must exist even then, as every key of a catalog must.
function journal.clear(key)
  call('UNLINK', key)
  call('XADD', key, 'MAXLEN', '0', '0-1', '', '')
end

-- write runs after the call's other writes.
function journal.write(ctx)
  if not ctx.head.live then return end
  local state, key, meta = journal.state(ctx), KEYS[ctx.keys + F.KEY_JOURNAL], KEYS[ctx.keys + F.KEY_META]
  if state.is_new then journal.clear(key) end
  if state.copies[1] and not append(ctx, state, key) then state.copies = {} end
  local copies, lowest = keep_up(ctx, state)
  if not copies[1] then
    if not state.is_new then journal.clear(key) end
    return call('HSET', meta, F.FIELD_JOURNAL, F.NO_JOURNAL)
  end
  if state.trim then call('XTRIM', key, 'MINID', format('%d', lowest + 1)) end
  call('HSET', meta, F.FIELD_JOURNAL, journal.position(ctx) .. '\t' .. concat(copies, ',') .. '\t' .. ctx.head_text)
end

return journal
