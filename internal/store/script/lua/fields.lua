-- This module reads and writes single fields of a catalog's hashes. Reads see this call's staged writes, and a missing field is the
-- empty text.
local db = require('db')

local fields = {}

local function known(ctx, key)
  if key == F.KEY_RESERVATIONS then return ctx.records end
  if key == F.KEY_BUYERS and ctx.buyers then return ctx.buyers end
  ctx.fields = ctx.fields or {}
  ctx.fields[key] = ctx.fields[key] or {}
  return ctx.fields[key]
end

function fields.get(ctx, key, name)
  return known(ctx, key)[name] or db.read(ctx, 'HGET', key, name) or ''
end

-- get_all is get for many small fields.
function fields.get_all(ctx, key, names)
  local values, written = db.fetch(ctx, key, names), known(ctx, key)
  for i = 1, #names do values[i] = written[names[i]] or values[i] or '' end
  return values
end

function fields.set(ctx, key, name, text)
  known(ctx, key)[name], ctx.changed, ctx.work = text, true, ctx.work + 0.25
  if text == '' then db.put(ctx, 'HDEL', key, name) else db.put(ctx, 'HSET', key, name, text) end
end

return fields
