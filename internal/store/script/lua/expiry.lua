-- The indexes of when holds and waits end.
--
-- One member lists all the ids of a call that end at the same time. Nothing is taken
-- out when a hold is paid or extended: the member's records are looked at once, when
-- it falls due. A payment thus touches no index, which saves a third of a checkout.
local db = require('db')
local numbers = require('numbers')
local records = require('records')

local expiry = {}

local text = numbers.text

-- group returns the list of ids that end at a time, to append to.
function expiry.group(ctx, key, time)
  ctx.expiry = ctx.expiry or {[F.KEY_EXPIRY] = {}, [F.KEY_DEADLINES] = {}}
  local groups = ctx.expiry[key]
  if not groups[time] then
    groups[time] = {}
    local head = ctx.head
    if key == F.KEY_EXPIRY then head.due = math.min(head.due, time) else head.list.lapse = math.min(head.list.lapse, time) end
  end
  return groups[time]
end

function expiry.add(ctx, key, time, id)
  local ids = expiry.group(ctx, key, time)
  ids[#ids + 1] = id
end

function expiry.note_writes(ctx)
  for key, groups in pairs(ctx.expiry) do
    for time, ids in pairs(groups) do
      for from = 1, #ids, F.GROUP_IDS do
        db.put(ctx, 'ZADD', key, text[time], table.concat(ids, '\t', from, math.min(from + F.GROUP_IDS - 1, #ids)))
      end
    end
  end
end

-- A record that has ended, or was tampered with, is passed over.
local function sweep_member(ctx, key, member, state, expire)
  local ids, overdue, buyer_ids = {}, {}, {}
  local listed = {}
  for id in string.gmatch(member, '[^\t]+') do
    if not listed[id] then ids[#ids + 1], listed[id] = id, true end
  end
  local raws, letter = db.fetch(ctx, F.KEY_RESERVATIONS, ids), string.byte(state)
  for i = 1, #ids do
    local raw = ctx.records[ids[i]] or raws[i] or ''
    local r = string.byte(raw) == letter and records.decode(ctx, ids[i], raw)
    if not r then
      ctx.work = ctx.work + 0.25 + #raw / (8 * F.BYTES_PER_WORK)
    elseif numbers.value[r.expires] > ctx.now then
      expiry.add(ctx, key, numbers.value[r.expires], r.id)
    else
      overdue[#overdue + 1] = r
      if r.buyer ~= '' then buyer_ids[#buyer_ids + 1] = r.buyer end
    end
  end
  if buyer_ids[1] then require('buyers').load(ctx, buyer_ids) end
  for _, r in ipairs(overdue) do expire(ctx, r) end
end

local function first_time_after(ctx, key, members)
  return tonumber(db.read(ctx, 'ZRANGE', key, text[members], text[members], 'WITHSCORES')[2] or F.NEVER)
end

local function remove_first(ctx, key, members)
  if members > 0 then db.write_alone(ctx, 'ZREMRANGEBYRANK', key, {'0', text[members - 1]}) end
  ctx.changed = true
  return first_time_after(ctx, key, members)
end

-- sweep calls expire for a bounded number of the overdue records in a state. It
-- returns when the first member that it leaves is due.
function expiry.sweep(ctx, key, state, expire)
  local swept, step = 0, 2
  repeat
    local members = db.read(ctx, 'ZRANGEBYSCORE', key, '-inf', text[ctx.now], 'LIMIT', text[swept], text[step])
    for _, member in ipairs(members) do
      if ctx.work >= F.SWEEP_WORK then break end
      sweep_member(ctx, key, member, state, expire)
      swept, ctx.work = swept + 1, ctx.work + 1
    end
    local more = #members == step
    step = math.min(step * 4, 64)
  until not more or ctx.work >= F.SWEEP_WORK
  return remove_first(ctx, key, swept)
end

-- drop is sweep, up to a time, for an index that is known to list nothing that is still live.
function expiry.drop(ctx, key, time)
  return remove_first(ctx, key, math.min(db.read(ctx, 'ZCOUNT', key, '-inf', text[time]), 1000))
end

return expiry
