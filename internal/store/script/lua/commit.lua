-- The commit, which cannot half happen. prepare does all that may fail, and the
-- first write is the only one that Redis may still refuse.
local counters = require('counters')
local db = require('db')
local heads = require('heads')
local reply = require('reply')

local commit = {}

-- check raises an error if Redis would refuse a write for the key's type or the user's rights.
local function check(ctx, write)
  local command, key = write.command, write.key
  if not ctx.sound[key] and key ~= F.KEY_META and key ~= F.KEY_LEDGER then
    db.read(ctx, string.sub(command, 1, 1) == 'Z' and 'ZCARD' or 'HLEN', key)
  end
  local allowed = redis.acl_check_cmd
  if allowed and not allowed(command, KEYS[ctx.keys + key], write[1], write[2] or write[1]) then
    db.refuse({err = 'NOPERM this Redis user may not run ' .. command .. ' on ' .. KEYS[ctx.keys + key]})
  end
end

function commit.prepare(ctx)
  local head = ctx.head
  ctx.changed = ctx.changed or ctx.entry
  if ctx.changed or ARGV[1] == '1' then db.has_room(ctx) end
  if not ctx.changed then return end
  if ctx.deleting then return require('catalog').prepare_delete(ctx) end

  local touched = counters.note_writes(ctx)
  if ctx.buyers then require('buyers').note_writes(ctx) end
  if ctx.expiry then require('expiry').note_writes(ctx) end
  if ctx.seats then require('seats').note_writes(ctx) end
  if ctx.queues then require('queues').note_writes(ctx) end
  if ctx.entry then ctx.xadd = ctx.entry.close(touched) end
  head.text = heads.encode(head)
  local writes = ctx.writes
  for i = 1, #writes do
    if writes[i][1] then check(ctx, writes[i]) end
  end
end

-- write returns a failure if it wrote nothing because the ledger is damaged.
function commit.write(ctx)
  if not ctx.changed and ARGV[1] ~= '1' then return end
  local meta = KEYS[ctx.keys + F.KEY_META]
  -- After any write, a full Redis lets a script finish.
  if not db.has_room(ctx) then redis.call('HDEL', meta, '') end
  if ctx.entry then
    local added = redis.pcall('XADD', KEYS[ctx.keys + F.KEY_LEDGER], unpack(ctx.xadd))
    if type(added) == 'table' and added.err then return reply.damage(added) end
  end
  if ctx.deleting then
    redis.call('HDEL', meta, F.FIELD_AUDITS, F.FIELD_QUEUES, F.FIELD_READERS)
    redis.call('UNLINK', unpack(KEYS, ctx.keys + F.KEY_META + 1, ctx.keys + F.KEYS_EACH))
  end
  if ctx.changed then
    if ctx.format ~= F.FORMAT then redis.call('HSET', meta, F.FIELD_FORMAT, F.FORMAT) end
    redis.call('HSET', meta, F.FIELD_HEAD, ctx.head.text)
    for i = 1, #ctx.writes do db.send(ctx, ctx.writes[i]) end
  else
    redis.call('HSET', meta, F.FIELD_FORMAT, F.FORMAT)
    if not ctx.format then redis.call('DEL', meta) end -- a name that is unknown leaves nothing behind
  end
end

return commit
