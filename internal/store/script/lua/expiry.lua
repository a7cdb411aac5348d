-- This module writes the indexes of when holds and waits expire. sweep.lua reads them.
--
-- One member lists all the ids of a call that expire at the same time. Nothing is removed when a hold is paid or extended. Instead
-- the sweep checks the member's records once, when it falls due. A payment therefore touches no index, which saves a third of a
-- checkout's time.
local db = require('db')

local expiry = {}

-- add indexes an id under an expiry time, given as digits. key is F.KEY_EXPIRY for a hold, or F.KEY_DEADLINES for a waiter.
function expiry.add(ctx, key, time, id)
  local by_time = ctx.new_expiries and ctx.new_expiries[key]
  local ids = by_time and by_time[time]
  if ids then
    ids[#ids + 1] = id
    return
  end
  if by_time then
    by_time[time] = {id}
  elseif ctx.new_expiries then
    ctx.new_expiries[key] = {[time] = {id}}
  else
    ctx.new_expiries = {[key] = {[time] = {id}}}
  end
  local head = ctx.head
  if key == F.KEY_EXPIRY then
    head.due = math.min(head.due, time + 0)
  else
    head.list.wait_due = math.min(head.list.wait_due, time + 0)
  end
end

function expiry.stage_writes(ctx)
  for key, by_time in pairs(ctx.new_expiries) do
    for time, ids in pairs(by_time) do
      for from = 1, #ids, F.GROUP_IDS do
        db.put(ctx, 'ZADD', key, time, table.concat(ids, '\t', from, math.min(from + F.GROUP_IDS - 1, #ids)))
      end
    end
  end
end

return expiry
