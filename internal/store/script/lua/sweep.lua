-- This module expires overdue holds and waits, a bounded number in each call.
local db = require('db')
local expiry = require('expiry')
local holds = require('holds')
local numbers = require('numbers')
local records = require('records')

local sweep = {}

local text = numbers.text

-- sweep_record checks a record that an index lists at a time. An index may list an id more than once, and may list a record that has
-- ended or is damaged.
--
-- A block must expire in its turn, after the holds that give it units back and before the one that it gives them to. So one that was
-- extended is indexed again even if it is overdue, and ctx.sweep_until stops this call's sweep at its time.
local function sweep_record(ctx, key, state, id, time)
  local raw = ctx.records[id] or ''
  ctx.work = ctx.work + 0.25
  if string.sub(raw, 1, 1) ~= state or not string.find(raw, F.RECORD_PATTERN) then return end
  local r = records.decode(ctx, id)
  local expires = tonumber(r.expires)
  if expires <= ctx.now and (expires <= tonumber(time) or not records.is_block(r)) then return holds.lapse(ctx, r) end
  expiry.add(ctx, key, r.expires, id)
  if key == F.KEY_EXPIRY then ctx.sweep_until = math.min(ctx.sweep_until or F.NEVER, expires) end
end

-- sweep_member checks the ids in one member of an index. Any that the call has no time for are indexed again.
local function sweep_member(ctx, key, state, member, time)
  local ids, read = {}, 0
  for id in string.gmatch(member, '[^\t]+') do ids[#ids + 1] = id end
  for index, id in ipairs(ids) do
    if index > 1 and ctx.work >= F.SWEEP_WORK then
      expiry.add(ctx, key, time, id)
    else
      if index > read then read = records.read_ahead(ctx, ids, index) end
      sweep_record(ctx, key, state, id, time)
    end
  end
end

-- due_after returns when the member that follows an index's first few is due.
local function due_after(ctx, key, members)
  ctx.changed = true
  return tonumber(db.read(ctx, 'ZRANGE', key, text[members], text[members], 'WITHSCORES')[2] or F.NEVER)
end

-- Members are removed by name or by time, never by rank, so that a copy which replays the write gets the same result.
local function sweep_index(ctx, key, state)
  local swept, page_size = 0, 2
  repeat
    local found = db.read(ctx, 'ZRANGEBYSCORE', key, '-inf', text[ctx.now], 'WITHSCORES', 'LIMIT', text[swept], text[page_size])
    for i = 1, #found, 2 do
      local time = tonumber(found[i + 1])
      if swept > 0 and (ctx.work >= F.SWEEP_WORK or key == F.KEY_EXPIRY and time > (ctx.sweep_until or F.NEVER)) then
        return due_after(ctx, key, swept)
      end
      db.put(ctx, 'ZREM', key, found[i])
      sweep_member(ctx, key, state, found[i], text[time])
      swept, ctx.work = swept + 1, ctx.work + 1
    end
    local more = #found == 2 * page_size
    page_size = math.min(page_size * 4, 64)
  until not more or ctx.work >= F.SWEEP_WORK
  return due_after(ctx, key, swept)
end

-- drop removes about a thousand due members without reading them. It is used when no live reservation can be in the index.
local function drop(ctx, key, time)
  local last = text[math.min(time, due_after(ctx, key, 1000))]
  db.stage(ctx, 'ZREMRANGEBYSCORE', key, '-inf', last)
  return due_after(ctx, key, db.read(ctx, 'ZCOUNT', key, '-inf', last))
end

function sweep.holds(ctx)
  local head = ctx.head
  head.due = F.NEVER
  local due = head.holds > 0 and sweep_index(ctx, F.KEY_EXPIRY, F.HELD) or drop(ctx, F.KEY_EXPIRY, ctx.now)
  head.due = math.min(head.due, due)
  local clock = head.holds > 0 and head.due <= ctx.now and text[ctx.now] or ''
  if clock ~= head.settings.clock then require('settings').set(ctx, {clock = clock}) end
end

function sweep.waiters(ctx)
  local list = ctx.head.list
  if list.waiters == 0 then
    list.wait_due = drop(ctx, F.KEY_DEADLINES, F.NEVER - 1) < F.NEVER and F.AT_ONCE or F.NEVER
    return
  end
  list.wait_due = F.NEVER
  local wait_due = sweep_index(ctx, F.KEY_DEADLINES, F.WAITING)
  list.wait_due = math.min(list.wait_due, wait_due)
end

return sweep
