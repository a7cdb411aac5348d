-- The indexes of when holds and waits end, which sweep.lua reads.
--
-- One member lists all the ids of a call that end at the same time. Nothing is taken
-- out when a hold is paid or extended: the member's records are looked at once, when
-- it falls due. A payment thus touches no index, which saves a third of a checkout.
local db = require('db')

local expiry = {}

-- add files an id under a time in digits, in the index with a key.
function expiry.add(ctx, key, time, id)
  local by_time = ctx.endings and ctx.endings[key]
  local ids = by_time and by_time[time]
  if ids then
    ids[#ids + 1] = id
    return
  end
  if by_time then
    by_time[time] = {id}
  elseif ctx.endings then
    ctx.endings[key] = {[time] = {id}}
  else
    ctx.endings = {[key] = {[time] = {id}}}
  end
  local head = ctx.head
  if key == F.KEY_EXPIRY then head.due = math.min(head.due, time + 0) else head.list.lapse = math.min(head.list.lapse, time + 0) end
end

function expiry.note_writes(ctx)
  for key, by_time in pairs(ctx.endings) do
    for time, ids in pairs(by_time) do
      for from = 1, #ids, F.GROUP_IDS do
        db.put(ctx, 'ZADD', key, time, table.concat(ids, '\t', from, math.min(from + F.GROUP_IDS - 1, #ids)))
      end
    end
  end
end

return expiry
