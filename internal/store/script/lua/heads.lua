-- A catalog's head is one field of its meta hash, and the start of every result. docs/storage.md says what each part means.
--
-- The parts that a sale does not change are the settings. They are kept as text, and catalogs with equal settings share one table.
local numbers = require('numbers')
local reply = require('reply')

local heads = {}

local match, format, max, text = string.match, string.format, math.max, numbers.text

local known_settings = {}

-- settings_of decodes the settings, which stand in two places in the head.
function heads.settings_of(front, back)
  local both = front .. '\t' .. back
  if not known_settings[both] then
    local clock, epoch, frozen, pruned, retention, rules, origin, slowest, unindexed, backfilling, sale_retention =
      match(both, F.SETTINGS_PATTERN)
    if not clock then error('the head of the catalog is malformed') end
    known_settings[both] = {
      front = front, back = back, clock = clock, epoch = epoch, frozen = frozen, pruned = pruned, retention = retention, rules = rules,
      origin = origin, slowest = slowest, unindexed = unindexed, backfilling = backfilling, sale_retention = sale_retention,
    }
  end
  return known_settings[both]
end

function heads.decode(raw)
  local seq, live, due, front, holds, available, held, sold, list, back = match(raw, F.HEAD_PATTERN)
  if not seq then error('the head of the catalog is malformed') end
  return {
    seq = seq + 0, settings = heads.settings_of(front, back),
    live = live ~= '' and live + 0, -- false if the catalog does not exist
    due = due ~= '' and due + 0 or F.NEVER,
    holds = holds + 0, available = available + 0, held = held + 0, sold = sold + 0,
    list = list ~= '' and require('lists').decode(list), -- false if nobody waits
  }
end

-- check fails if a catalog is being repaired, or has a negative number of reservations.
function heads.check(head)
  if head.settings.frozen == F.REPAIRING then reply.impossible('') end
  if head.holds < 0 or (head.live or 0) < 0 or head.list and head.list.waiters < 0 then reply.impossible('the number of reservations') end
end

function heads.encode(head)
  local settings, list = head.settings, head.list and require('lists').encode(head.list) or ''
  local live, due = head.live and text[head.live] or '', head.due < F.NEVER and text[head.due] or ''
  local sums = format('%d,%d,%d,%d', head.holds, max(0, head.available), max(0, head.held), max(0, head.sold))
  return text[head.seq] .. ',' .. live .. ',' .. due .. ',' .. settings.front .. '\t' .. sums .. '\t' .. list .. '\t' .. settings.back
end

return heads
