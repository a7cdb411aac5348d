-- An event shows what a change left, and not what it replaced. This module adds to a ledger entry the earlier texts that a rewind
-- could not work out from the events. The Go type format.Undo describes each kind. A plain sale needs none.
local undo = {}

-- note keeps an earlier text, unless this call has kept one of that kind and name. It is lost if the call logs no event.
function undo.note(ctx, kind, name, text)
  local notes = ctx.undo or {size = 0}
  local noted, at = notes[kind] or {}, notes.size
  if noted[name] then return end
  ctx.undo, notes[kind], noted[name], notes.size = notes, noted, true, at + 4
  notes[at + 1] = kind
  notes[at + 2] = name
  notes[at + 3] = F.UNDO_TEXT
  notes[at + 4] = text
end

-- set is fields.set for the requests hash or the meta hash, and keeps the earlier text.
function undo.set(ctx, key, field, text)
  local fields = require('fields')
  local old = fields.get(ctx, key, field)
  if old == text then return end
  undo.note(ctx, key == F.KEY_META and F.UNDO_META or F.UNDO_MARK, field, old)
  fields.set(ctx, key, field, text)
end

-- head keeps the head with which the call began.
function undo.head(ctx)
  undo.note(ctx, F.UNDO_HEAD, '', ctx.head_text)
end

-- close adds the notes to the arguments of XADD. They have a field of their own, which a program of format 2 passes over. Like the
-- entry's lines, many go in several values.
function undo.close(ctx, values)
  if ctx.queues or ctx.triggers then undo.head(ctx) end
  local PIECES = 256
  for from = 1, ctx.undo.size, PIECES do
    values[#values + 1] = F.ENTRY_UNDO
    values[#values + 1] = table.concat(ctx.undo, '', from, math.min(from + PIECES - 1, ctx.undo.size))
  end
end

return undo
