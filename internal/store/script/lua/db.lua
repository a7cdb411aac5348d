-- Redis itself. Reads happen at once, and writes are noted for the commit. A key is a constant such as F.KEY_META.
--
-- ctx.used has, for each key that is known to be of the right type, true or else the last write to it.
local db = {}

local call, concat, min, unpack = redis.call, table.concat, math.min, unpack

-- How many values go on Lua's stack at once. It is even, to keep pairs whole.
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

-- write_alone notes a command, and returns it for its values to be appended. Whatever Redis would refuse
-- for the key's type or the user's rights fails now. Redis has checked the right to each key as the call began.
function db.write_alone(ctx, command, key, first, second)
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

-- put notes one field of a hash or one member of a sorted set, or the removal of one. It joins the key's last write if it can.
function db.put(ctx, command, key, first, second)
  local last = ctx.used[key]
  if last and last ~= true and last[1] == command then
    local count = #last
    last[count + 1] = first
    last[count + 2] = second
  else
    db.write_alone(ctx, command, key, first, second)
  end
end

-- send makes the writes, in the order in which they were noted.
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

function db.join(values, separator, count)
  count = count or #values
  if count <= SLICE then return concat(values, separator, 1, count) end
  local slices = {}
  for from = 1, count, SLICE do
    slices[#slices + 1] = concat(values, separator, from, min(from + SLICE - 1, count))
  end
  return concat(slices, separator)
end

-- raise_refusal fails the whole call if Redis takes no writes from this user, as a replica does. That is no fault of one catalog.
function db.raise_refusal()
  if refusal then error(refusal) end
end

-- has_room reports whether Redis is below maxmemory. Redis refuses only a script's first write, so this makes one that changes nothing.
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
