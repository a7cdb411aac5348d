-- This module encodes the summary of the waiting list in a catalog's head. docs/storage.md describes each number.
local lists = {}

local NAMES = {'waiters', 'wait_due', 'wake_due', 'place', 'draw', 'unopened', 'closing', 'carts', 'names', 'bytes', 'converting'}

-- Format 2 has only the first five, and an empty list needs no more.
local SHORT = 5

-- A blank part is a time that never comes.
function lists.decode(text)
  local list, count = {}, 0
  for part in string.gmatch(text .. ',', '([^,]*),') do
    count = count + 1
    list[NAMES[count]] = part == '' and F.NEVER or part + 0
  end
  for i = count + 1, #NAMES do list[NAMES[i]] = 0 end
  if count == SHORT and list.waiters > 0 then list.converting = 1 end
  return list
end

function lists.encode(list)
  if list.waiters == 0 and list.wait_due == F.NEVER then return '' end
  local parts = {}
  for i = 1, list.waiters > 0 and #NAMES or SHORT do
    local number = list[NAMES[i]]
    parts[i] = number == F.NEVER and '' or string.format('%d', number)
  end
  return table.concat(parts, ',')
end

return lists
