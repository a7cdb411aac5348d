-- This module wraps Redis's commands. Reads happen at once, and writes are staged until the commit. A key is a constant such as
-- F.KEY_META.
--
-- ctx.used marks the keys that are known to have the right type. Its value is the last write staged for the key, or true if there is
-- none.
local db = {}

local call, concat, min, unpack = redis.call, table.concat, math.min, unpack

-- SLICE is how many values go on Lua's stack at once. It is even, so that pairs stay together.
local SLICE = 2000

local room, refusal
local allowed = {}

function db.read(ctx, command, key, ...)
  ctx.used[key] = ctx.used[key] or true
  return call(command, KEYS[ctx.keys + key], ...)
end

-- fetch returns the values of a hash's fields, with false for those missing.
function db.fetch(ctx, key, fields)
  local count, name = #fields, KEYS[ctx.keys + key]
  if count == 0 then return {} end
  local values = call('HMGET', name, unpack(fields, 1, count < SLICE and count or SLICE))
  for from = SLICE + 1, count, SLICE do
    local more = call('HMGET', name, unpack(fields, from, min(from + SLICE - 1, count)))
    for i = 1, #more do values[from + i - 1] = more[i] end
  end
  ctx.used[key] = ctx.used[key] or true
  return values
end

-- stage adds a write command to the commit, and returns it so that the caller can append values. It checks the key's type and the
-- user's right to the command now, so that the write cannot fail later.
function db.stage(ctx, command, key, first, second)
  local name = KEYS[ctx.keys + key]
  if not ctx.used[key] then call(string.sub(command, 1, 1) == 'Z' and 'ZCARD' or 'HLEN', name) end
  if not allowed[command] then
    allowed[command] = not redis.acl_check_cmd or redis.acl_check_cmd(command, name, '0', '0')
    if not allowed[command] then refusal = {err = 'NOPERM this Redis user may not run ' .. command .. ' on ' .. name} end
  end
  local write = {command, name, first, second}
  ctx.writes[#ctx.writes + 1], ctx.used[key] = write, write
  return write
end

-- put stages the setting or removal of one hash field or sorted-set member. It extends the key's last staged write if that is the
-- same command.
function db.put(ctx, command, key, first, second)
  local last = ctx.used[key]
  if last and last ~= true and last[1] == command then
    local count = #last
    last[count + 1] = first
    last[count + 2] = second
  else
    db.stage(ctx, command, key, first, second)
  end
end

-- send makes the writes, in the order in which they were staged.
function db.send(ctx)
  local writes = ctx.writes
  for i = 1, #writes do
    local write = writes[i]
    local count = #write
    if count > SLICE then
      for from = 3, count, SLICE do call(write[1], write[2], unpack(write, from, min(from + SLICE - 1, count))) end
    elseif count > 2 then
      call(unpack(write))
    end
  end
end

-- join is table.concat for a list of any length. Both positions are optional.
function db.join(values, separator, last, first)
  first, last = first or 1, last or #values
  if last - first < SLICE then return concat(values, separator, first, last) end
  local slices = {}
  for from = first, last, SLICE do
    slices[#slices + 1] = concat(values, separator, from, min(from + SLICE - 1, last))
  end
  return concat(slices, separator)
end

-- raise_refusal fails the whole call if Redis accepts no writes from this user, for example because it is a read-only replica. That
-- error does not belong to any one catalog.
function db.raise_refusal()
  if refusal then error(refusal) end
end

-- has_room reports whether Redis is below maxmemory. Redis refuses only a script's first write, so this probes
-- with a write that changes nothing.
function db.has_room(ctx)
  if room == nil then
    local meta = KEYS[ctx.keys + F.KEY_META]
    local probe = redis.pcall('HSETNX', meta, F.FIELD_FORMAT, F.FORMAT_2)
    if probe == 1 then call('HDEL', meta, F.FIELD_FORMAT) end
    room = type(probe) ~= 'table'
    if not room and not string.find(probe.err, 'OOM', 1, true) then refusal = probe end
  end
  return room
end

return db
