-- A reservation's metadata is its keys and values joined by tabs, with control characters escaped.
local records = require('records')

local metadata = {}

local PAIR = '([^\t]+)\t([^\t]*)'

-- add merges more metadata into extras, and returns nothing if the result is over a limit. An existing key takes the new value.
function metadata.add(extras, more)
  local old, others = records.extra(extras, F.EXTRA_METADATA)
  if old == '' then return others .. F.EXTRA_METADATA .. more end
  local added, keys, merged = {}, 0, more
  for key in string.gmatch(more, PAIR) do added[key], keys = true, keys + 1 end
  for key, value in string.gmatch(old, PAIR) do
    if not added[key] then merged, keys = merged .. '\t' .. key .. '\t' .. value, keys + 1 end
  end
  local bytes = #merged - (2 * keys - 1)
  if bytes > F.MAX_METADATA_BYTES then bytes = bytes - select(2, string.gsub(merged, F.ESCAPE, '')) end
  if keys <= F.MAX_METADATA_KEYS and bytes <= F.MAX_METADATA_BYTES then return others .. F.EXTRA_METADATA .. merged end
end

return metadata
