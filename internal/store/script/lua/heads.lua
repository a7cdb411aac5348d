-- A catalog's head: one field of its meta hash, and the start of every result.
-- docs/storage.md says what each part means. Those that seldom matter stay text.
local heads = {}

local match, format, max, tonumber = string.match, string.format, math.max, tonumber

local function time_text(time)
  return time < F.NEVER and format('%d', time) or ''
end

local function decode_list(text)
  local waiters, lapse, turn, place, draw = match(text, '^(%d+),(%d*),(%d*),(%d+),(%d+)$')
  return {
    waiters = tonumber(waiters), lapse = tonumber(lapse) or F.NEVER, turn = tonumber(turn) or F.NEVER,
    place = tonumber(place), draw = tonumber(draw),
  }
end

function heads.decode(text)
  local seq, live, due, clock, epoch, frozen, pruned, retention, rules,
    holds, available, held, sold, list, origin, slowest, unindexed, adopting = match(text, F.HEAD_PATTERN)
  if not seq then error('the head of the catalog is malformed') end
  return {
    text = text, seq = seq + 0, epoch = epoch + 0, -- adding parses the digits once, and tonumber twice
    live = live ~= '' and live + 0, -- false if the catalog does not exist
    due = due ~= '' and due + 0 or F.NEVER,
    holds = holds + 0, available = available + 0, held = held + 0, sold = sold + 0,
    list = list ~= '' and decode_list(list), -- false if nobody waits
    clock = clock, frozen = frozen, pruned = pruned, retention = retention, rules = rules,
    origin = origin, slowest = slowest, unindexed = unindexed, adopting = adopting,
  }
end

function heads.encode(head)
  local list = head.list
  list = list and (list.waiters > 0 or list.lapse < F.NEVER)
    and format('%d,%s,%s,%d,%d', list.waiters, time_text(list.lapse), time_text(list.turn), list.place, list.draw)
  -- Texts are joined, because Lua's format passes each through sprintf.
  return format('%d,', head.seq) .. (head.live and format('%d,', head.live) or ',') .. time_text(head.due)
    .. ',' .. head.clock .. format(',%d,', head.epoch) .. head.frozen .. ',' .. head.pruned .. ',' .. head.retention .. '\t' .. head.rules
    .. format('\t%d,%d,%d,%d\t', head.holds, max(0, head.available), max(0, head.held), max(0, head.sold)) .. (list or '')
    .. '\t' .. head.origin .. ',' .. head.slowest .. ',' .. head.unindexed .. ',' .. head.adopting
end

return heads
