-- This module writes a call's changes. A script cannot roll back, so prepare does everything that may fail. After that, Redis can
-- refuse only the first write.
local counters = require('counters')
local db = require('db')
local heads = require('heads')
local reply = require('reply')

local commit = {}

-- A catalog stays in format 2 until it has something that a program of that format would misread.
local function format_of(ctx)
  local list = ctx.head.list
  return (ctx.in_format_3 or list and list.waiters > 0) and F.FORMAT_3 or F.FORMAT_2
end

function commit.prepare(ctx)
  local head = ctx.head
  ctx.changed = ctx.changed or ctx.entry
  if ctx.changed or ARGV[1] == '1' then db.has_room(ctx) end
  if not ctx.changed then return end
  if ctx.deleting then return require('catalog').prepare_delete(ctx) end

  if ctx.triggers then require('triggers').stage_writes(ctx) end
  if ctx.queues then require('queues').stage_writes(ctx) end
  if ctx.new_expiries then require('expiry').stage_writes(ctx) end
  if ctx.seats then require('seats').stage_writes(ctx) end
  if ctx.moved_stocks then require('movements').stage_writes(ctx) end
  local touched = counters.stage_writes(ctx)
  if head.settings.frozen ~= F.REPAIRING then heads.check(head) end
  if ctx.entry then ctx.xadd = require('ledger').close(ctx, touched) end
  ctx.head_text = heads.encode(head)
  db.put(ctx, 'HSET', F.KEY_META, F.FIELD_HEAD, ctx.head_text)
  local format = format_of(ctx)
  if format ~= ctx.format then db.put(ctx, 'HSET', F.KEY_META, F.FIELD_FORMAT, format) end
end

-- write makes the staged writes. If the ledger is damaged, it writes nothing and returns a failure.
function commit.write(ctx)
  if not ctx.changed and ARGV[1] ~= '1' then return end
  local meta = KEYS[ctx.keys + F.KEY_META]
  -- A full Redis lets a script finish once it has made any write, and it never refuses a deletion.
  if not db.has_room(ctx) then redis.call('HDEL', meta, '') end
  if ctx.entry then
    local added = redis.pcall('XADD', KEYS[ctx.keys + F.KEY_LEDGER], unpack(ctx.xadd))
    if type(added) == 'table' and added.err then return reply.caught(added) end
  end
  if ctx.deleting then redis.call('UNLINK', unpack(KEYS, ctx.keys + 1, ctx.keys + F.KEYS_EACH)) end
  if ctx.changed then
    db.send(ctx)
    if ctx.journal then require('journal').write(ctx) end
    return
  end
  -- A WAIT covers only a connection's writes, so a call that changed nothing makes a write that has no effect.
  redis.call('HSET', meta, F.FIELD_FORMAT, ctx.format or F.FORMAT_2)
  if not ctx.format then redis.call('DEL', meta) end -- A call for an unknown catalog must leave no key behind.
end

return commit
