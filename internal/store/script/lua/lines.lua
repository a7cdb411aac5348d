-- Fields of the meta hash that have a line for each of some names: the readers, and the leases of audits. A line starts with a
-- name and a number. A change guards and sets one line, so that those of the others do not conflict with it. See format.Line.
local fields = require('fields')

local lines = {}

-- others returns the lines of the other names, the number on the name's own line or -1, and the lowest of the others' numbers.
local function others(ctx, line)
  local kept, own, lowest = {}, -1, math.huge
  for text in string.gmatch(fields.get(ctx, F.KEY_META, line.field), '[^' .. line.separator .. ']+') do
    local name, number = string.match(text, '^([^,:]+).(%d+)')
    if name == line.name then own = tonumber(number) else kept[#kept + 1], lowest = text, math.min(lowest, tonumber(number)) end
  end
  ctx.work = ctx.work + #kept / 2
  return kept, own, lowest
end

function lines.holds(ctx, line)
  local kept, own = others(ctx, line)
  return line.least <= own and own <= line.most and #kept < (line.limit or math.huge)
end

-- The setting slowest is the lowest sequence of any reader, past which nothing is pruned.
function lines.set(ctx, line)
  local kept, _, lowest = others(ctx, line)
  if line.text then kept[#kept + 1], lowest = line.text, math.min(lowest, tonumber(string.match(line.text, '^[^,:]+.(%d+)'))) end
  fields.set(ctx, F.KEY_META, line.field, table.concat(kept, line.separator))
  if line.field == F.FIELD_READERS then require('settings').set(ctx, {slowest = kept[1] and string.format('%d', lowest) or ''}) end
end

return lines
