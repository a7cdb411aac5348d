-- The context: all that the script knows of one catalog during one call.
local heads = require('heads')
local reply = require('reply')

local context = {}

local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local millis = math.floor(micros / 1000)

-- open returns a catalog's context, or the failure of one in a format that it cannot read.
function context.open(keys, seen_epoch, seen_seq, entry)
  local stored = redis.call('HMGET', KEYS[keys + F.KEY_META], F.FIELD_FORMAT, F.FIELD_HEAD)
  local format = stored[1]
  if format and format ~= F.FORMAT and format ~= F.FORMAT_1 then return nil, reply.failure(F.OTHER_FORMAT, format) end
  local upgrading = format == F.FORMAT_1 and stored[2]
  local head = heads.decode(upgrading and upgrading .. F.HEAD_SINCE_1 or stored[2] or F.NO_HEAD)

  -- While overdue holds wait to be swept, head.clock keeps time from stepping back
  -- over them. A hold that has been swept is dead whatever the clock says.
  local now = head.clock ~= '' and math.max(millis, tonumber(head.clock)) or millis
  local ctx = {
    keys = keys, head = head, format = format, seen_epoch = seen_epoch,
    now = now, micros = math.max(micros, now * 1000),
    now_hex = string.format(F.TIME_HEX, now), seq_hex = string.format('%x', head.seq + 1),
    arrival = now,    -- when the step being run was first seen
    work = 0,         -- cart lines moved, and the like. Past F.MAX_WORK the rest waits for the next call.
    spent = 0,        -- the work of the stages before this one
    changed = false,  -- set by a change that logs no event
    frees = 0,        -- rises whenever something that was refused might now pass
    sound = {nil, nil, nil}, writes = {nil, nil}, last_write = {nil, nil, nil}, -- db.lua, with room for a plain sale
    stocks = {}, unread = false, terms = {}, rules = {},  -- counters.lua, rules.lua
    claims = {}, records = {}, entry = false,             -- claims.lua, records.lua, ledger.lua
    -- Other modules add a field of their own name when they are first used.
  }
  local behind = head.epoch < seen_epoch or head.epoch == seen_epoch and head.seq < seen_seq
  if head.frozen == '' and (behind or entry and require('entries').is_lost(ctx, unpack(entry))) then
    head.frozen, ctx.changed = '1', true
  end
  if upgrading then require('upgrade').start(ctx) end
  return ctx
end

-- restart_work gives the next stage of the pipeline its own allowance, so that each makes progress.
function context.restart_work(ctx)
  ctx.spent, ctx.work = ctx.spent + ctx.work, 0
end

-- A guard returns the answer that stops a step, or nothing.

function context.no_catalog(ctx)
  if not ctx.head.live then return reply.failure(F.NO_CATALOG) end
end

function context.frozen_or_no_catalog(ctx)
  if ctx.head.frozen ~= '' then return reply.failure(F.FROZEN) end
  return context.no_catalog(ctx)
end

-- behind holds back an answer that depends on which units are free, while some are
-- still to come back from overdue holds or to go to waiters. Without waiters, only
-- holds that were overdue when the step arrived count, so that it cannot starve.
function context.behind(ctx)
  local head = ctx.head
  if ctx.unserved or head.holds > 0 and head.due <= (head.list and ctx.now or ctx.arrival) then return F.AGAIN end
end

-- untidy is behind, and also waits until no waiter is left whose wait is over.
-- Such waiters have no units, so the sale itself does not wait for them.
function context.untidy(ctx)
  local list = ctx.head.list
  if list and list.waiters > 0 and (ctx.closed_queues or list.lapse <= ctx.now) then return F.AGAIN end
  return context.behind(ctx)
end

return context
