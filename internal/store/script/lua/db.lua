-- Redis itself. Reads happen at once, and writes are noted for the commit.
-- A key is one of the F.KEY_ constants.
local db = {}

local call, concat, min, unpack = redis.call, table.concat, math.min, unpack

-- How many values go on Lua's stack at once. It is even, to keep pairs whole.
local SLICE = 2000

-- A key that has been read is known to have the right type.
function db.read(ctx, command, key, ...)
  local result = call(command, KEYS[ctx.keys + key], ...)
  ctx.sound[key] = true
  return result
end

-- fetch returns the values of a hash's fields, with false for those missing.
function db.fetch(ctx, key, fields)
  local count, name = #fields, KEYS[ctx.keys + key]
  if count == 0 then return {} end
  local values = call('HMGET', name, unpack(fields, 1, min(SLICE, count)))
  for from = SLICE + 1, count, SLICE do
    local more = call('HMGET', name, unpack(fields, from, min(from + SLICE - 1, count)))
    for i = 1, #more do values[from + i - 1] = more[i] end
  end
  ctx.sound[key] = true
  return values
end

-- stream is fetch for values that may be large, where the work may stop early. It
-- returns a function that gives the value of fields[i], for rising i, and reads ahead in steps that grow.
function db.stream(ctx, key, fields)
  local values, from, to = nil, 1, 0
  return function(i)
    if i > to then
      from, to = i, min(i + min(i + 6, 63), #fields)
      values = db.read(ctx, 'HMGET', key, unpack(fields, from, to))
    end
    return values[i - from + 1]
  end
end

-- write notes a command that takes any number of values, and returns their list to
-- append to. The writes to one key happen in the order in which they were noted.
function db.write(ctx, command, key)
  local last = ctx.last_write[key]
  if last and last.command == command then return last end
  return db.write_alone(ctx, command, key, {nil, nil, command = command, key = key})
end

-- write_alone notes a command with exactly these values.
function db.write_alone(ctx, command, key, values)
  values.command, values.key = command, key
  ctx.writes[#ctx.writes + 1], ctx.last_write[key] = values, values
  return values
end

-- put notes one field of a hash or member of a sorted set, or the removal of one.
function db.put(ctx, command, key, first, second)
  local values = db.write(ctx, command, key)
  local count = #values
  values[count + 1], values[count + 2] = first, second
end

function db.send(ctx, write)
  local name, count = KEYS[ctx.keys + write.key], #write
  for from = 1, count, SLICE do
    call(write.command, name, unpack(write, from, min(from + SLICE - 1, count)))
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

local room, refusal

-- refuse notes that Redis takes no writes from this user at all, as a replica does.
-- That is no fault of one catalog, so raise_refusal fails the whole call.
function db.refuse(problem)
  refusal = problem
end

function db.raise_refusal()
  if refusal then error(refusal) end
end

-- has_room reports whether Redis is below maxmemory. Redis refuses only a
-- script's first write, so it makes one that changes nothing.
function db.has_room(ctx)
  if room == nil then
    local meta = KEYS[ctx.keys + F.KEY_META]
    local probe = redis.pcall('HSETNX', meta, F.FIELD_FORMAT, F.FORMAT)
    if probe == 1 then call('HDEL', meta, F.FIELD_FORMAT) end
    room = type(probe) ~= 'table'
    if not room and not string.find(probe.err, 'OOM', 1, true) then db.refuse(probe) end
  end
  return room
end

return db
