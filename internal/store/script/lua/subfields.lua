-- Two fields of the meta hash are shared by several names: the readers, and the leases of audits. Each name has a subfield that
-- starts with the name and a number. A change guards and sets only one subfield, so changes to different names do not conflict. See
-- the Go type format.Subfield.
local fields = require('fields')

local subfields = {}

-- others returns the subfields of the other names, this name's number or -1, and the lowest of the others' numbers.
local function others(ctx, subfield)
  local kept, own, lowest = {}, -1, math.huge
  for text in string.gmatch(fields.get(ctx, F.KEY_META, subfield.field), '[^' .. subfield.separator .. ']+') do
    local name, number = string.match(text, '^([^,:]+).(%d+)')
    if name == subfield.name then own = tonumber(number) else kept[#kept + 1], lowest = text, math.min(lowest, tonumber(number)) end
  end
  ctx.work = ctx.work + #kept / 2
  return kept, own, lowest
end

function subfields.holds(ctx, subfield)
  local kept, own = others(ctx, subfield)
  return subfield.least <= own and own <= subfield.most and #kept < (subfield.limit or math.huge)
end

-- set also updates the head's slowest setting. That is the lowest sequence of any reader, past which nothing is pruned.
function subfields.set(ctx, subfield)
  local kept, _, lowest = others(ctx, subfield)
  if subfield.text then kept[#kept + 1], lowest = subfield.text, math.min(lowest, tonumber(string.match(subfield.text, '^[^,:]+.(%d+)'))) end
  fields.set(ctx, F.KEY_META, subfield.field, table.concat(kept, subfield.separator))
  if subfield.field == F.FIELD_READERS then require('settings').set(ctx, {slowest = kept[1] and string.format('%d', lowest) or ''}) end
end

return subfields
