-- An event shows what a change left, and not what it replaced. This module adds to a ledger entry the earlier texts that a rewind
-- could not work out from the events. The Go type format.Undo describes each kind. A plain sale needs none.
local db = require('db')

local undo = {}

-- note keeps an earlier text, unless this call has kept one of that kind and name. It is lost if the call logs no event.
function undo.note(ctx, kind, name, text)
  local notes, key = ctx.undo or {}, kind .. name
  if not notes[key] then notes[key], notes[#notes + 1] = true, key .. F.UNDO_TEXT .. text end
  ctx.undo = notes
end

-- mark sets a mark in the requests hash, and keeps the earlier one.
function undo.mark(ctx, field, text)
  local fields = require('fields')
  local old = fields.get(ctx, F.KEY_REQUESTS, field)
  if old == text then return end
  undo.note(ctx, F.UNDO_MARK, field, old)
  fields.set(ctx, F.KEY_REQUESTS, field, text)
end

-- head keeps the head with which the call began.
function undo.head(ctx)
  undo.note(ctx, F.UNDO_HEAD, '', ctx.head_text)
end

-- close adds the notes to the arguments of XADD. They have a field of their own, which a program of format 2 passes over.
function undo.close(ctx, values)
  if ctx.queues or ctx.triggers then undo.head(ctx) end
  values[#values + 1] = F.ENTRY_UNDO
  values[#values + 1] = db.join(ctx.undo, '')
end

return undo
