-- A catalog's head is one field of its meta hash, and the start of every result. docs/storage.md says what each part means.
--
-- The parts that a sale does not change are its settings. They stay text, and catalogs that have the same ones share them.
local reply = require('reply')

local heads = {}

local match, format, max = string.match, string.format, math.max

local known_settings = {}

-- settings_of decodes the settings, which stand in two places in the head.
function heads.settings_of(front, back)
  local text = front .. '\t' .. back
  if not known_settings[text] then
    local clock, epoch, frozen, pruned, retention, rules, origin, slowest, unindexed, adopting = match(text, F.SETTINGS_PATTERN)
    if not clock then error('the head of the catalog is malformed') end
    known_settings[text] = {
      front = front, back = back, clock = clock, epoch = epoch, frozen = frozen, pruned = pruned, retention = retention, rules = rules,
      origin = origin, slowest = slowest, unindexed = unindexed, adopting = adopting,
    }
  end
  return known_settings[text]
end

function heads.decode(text)
  local seq, live, due, front, holds, available, held, sold, list, back = match(text, F.HEAD_PATTERN)
  if not seq then error('the head of the catalog is malformed') end
  return {
    text = text, seq = seq + 0, settings = heads.settings_of(front, back),
    live = live ~= '' and live + 0, -- false if the catalog does not exist
    due = due ~= '' and due + 0 or F.NEVER,
    holds = holds + 0, available = available + 0, held = held + 0, sold = sold + 0,
    list = list ~= '' and require('lists').decode(list), -- false if nobody waits
  }
end

-- check stops a catalog that counts fewer than no reservations, or is being recounted.
function heads.check(head)
  if head.holds < 0 or (head.live or 0) < 0 or head.list and head.list.waiters < 0 or head.settings.frozen == F.RECOUNTING then
    reply.impossible('the number of reservations')
  end
end

function heads.encode(head)
  local settings = head.settings
  return (head.live and format('%d,%d,', head.seq, head.live) or format('%d,,', head.seq)) .. (head.due < F.NEVER and format('%d,', head.due) or ',')
    .. settings.front .. format('\t%d,%d,%d,%d\t', head.holds, max(0, head.available), max(0, head.held), max(0, head.sold))
    .. (head.list and require('lists').encode(head.list) or '') .. '\t' .. settings.back
end

return heads
