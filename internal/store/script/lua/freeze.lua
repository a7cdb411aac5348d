-- This module keeps the notes that say why a catalog is frozen. The Go type format.Notes decodes them.
local fields = require('fields')

local freeze = {}

-- forget removes the notes of the last freeze. It runs at a thaw, and again at a freeze, because a replica of format 2 leaves them.
function freeze.forget(ctx)
  for _, name in ipairs({F.FIELD_FREEZE, F.FIELD_LOSS}) do
    if fields.get(ctx, F.KEY_META, name) ~= '' then fields.set(ctx, F.KEY_META, name, '') end
  end
end

-- note_loss freezes a catalog that lacks acknowledged events, and records the latest of those.
function freeze.note_loss(ctx, acknowledged)
  if ctx.head.settings.frozen == '' then
    freeze.forget(ctx)
    require('settings').set(ctx, {frozen = F.IS_FROZEN})
  end
  local known, rest = string.match(fields.get(ctx, F.KEY_META, F.FIELD_LOSS), '^(%d+)(.*)$')
  if known and tonumber(known) >= acknowledged then return end
  if not known then
    local since = string.match(require('entries').stamps(ctx, {ctx.head.seq}), F.STAMP_PATTERN)
    rest = string.format(',%d,%d,%d', ctx.head.seq, tonumber(since or '0', 16), ctx.now)
  end
  fields.set(ctx, F.KEY_META, F.FIELD_LOSS, string.format('%d', acknowledged) .. rest)
end

-- after_deletion returns the frozen setting of a catalog that is being deleted, and its note of a loss. A freeze that was made on
-- purpose goes with the catalog. Any other stays, so that a new catalog of that name cannot sell the lost orders' units.
function freeze.after_deletion(ctx)
  local loss, on_purpose = fields.get(ctx, F.KEY_META, F.FIELD_LOSS), fields.get(ctx, F.KEY_META, F.FIELD_FREEZE) ~= ''
  if ctx.head.settings.frozen == '' or on_purpose and loss == '' then return '', '' end
  return F.IS_FROZEN, loss
end

-- notes answers with the notes, and the journal's offset. It works for a catalog that does not exist too.
function freeze.notes(ctx)
  local notes = fields.get_all(ctx, F.KEY_META, {F.FIELD_FREEZE, F.FIELD_LOSS, F.FIELD_DELETED, F.FIELD_RESTORE})
  notes[#notes + 1] = ctx.journal and string.match(ctx.journal.stored or '', '^%d+') or ''
  return F.DONE .. table.concat(notes, F.LIST)
end

return freeze
