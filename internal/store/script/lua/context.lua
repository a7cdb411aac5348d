-- The context is all that the script knows of one catalog during one call.
local heads = require('heads')
local reply = require('reply')
local rules = require('rules')

local context = {}

local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local millis = math.floor(micros / 1000)

-- Rules and terms are decoded once for all the catalogs that go by Redis's own clock.
local shared_clock = {now = millis, hex = string.format(F.TIME_HEX, millis), decoded = {}}

-- While overdue holds wait to be swept, the setting clock keeps time from stepping back
-- over them. A hold that has been swept is dead whatever the time is.
local function clock_of(settings)
  local stopped = settings.clock ~= '' and tonumber(settings.clock)
  return stopped and stopped > millis and {now = stopped, hex = string.format(F.TIME_HEX, stopped), decoded = {}} or shared_clock
end

-- open takes the start of a request, as main.lua describes it. It freezes a catalog that has lost what the replica saw.
function context.open(keys, seen_epoch, seen_seq, entry, recounting)
  local format, stored, largest = unpack(redis.call('HMGET', KEYS[keys + F.KEY_META], F.FIELD_FORMAT, F.FIELD_HEAD, F.FIELD_LARGEST))
  if format and format ~= F.FORMAT_2 and format ~= F.FORMAT_3 and format ~= F.FORMAT_1 then error(reply.failure(F.OTHER_FORMAT, format), 0) end
  local upgrading = format == F.FORMAT_1 and stored
  stored = upgrading and stored .. F.HEAD_SINCE_1 or stored or F.NO_HEAD
  local head = heads.decode(stored)
  local settings = head.settings
  if not recounting then heads.check(head) end

  local clock = clock_of(settings)
  local ctx = {
    keys = keys, format = format, head = head, head_text = stored, decoded = clock.decoded,
    now = clock.now, now_hex = clock.hex, micros = clock == shared_clock and micros or clock.now * 1000,
    seq_hex = string.format('%x', head.seq + 1), -- the first sequence of this call's entry
    arrival = clock.now, -- when the step that is running was first seen
    work = 0,            -- cart lines moved, and the like; past F.MAX_WORK the rest waits for the next call
    spent = 0,           -- the work of the stages before this one
    changed = false,     -- set by a change that logs no event
    -- Each of the other fields belongs to one module. Those that a sale does not need add theirs when first used.
    rules = false,                                                        -- settings.lua
    used = {true, false, false, true, false, false}, writes = {},         -- db.lua
    stocks = {}, unread = false, moves = 0, frees = 0, stirred = false,   -- counters.lua
    records = {}, record_writes = false,                                  -- records.lua
    largest = largest and largest + 0 or F.SMALL_RECORD,
    claims = false, buyers = false, endings = false, entry = false,       -- claims.lua, buyers.lua, expiry.lua, ledger.lua
  }
  ctx.rules = rules.of(ctx, settings.rules)

  local epoch = settings.epoch + 0
  local lost = epoch < seen_epoch or epoch == seen_epoch and head.seq < seen_seq
  if settings.frozen == '' and (lost or entry and require('entries').is_lost(ctx, unpack(entry))) then
    require('settings').set(ctx, {frozen = F.LOST_DATA})
  end
  if upgrading then require('upgrade').from_format_1(ctx) end
  return ctx
end

-- restart_work gives the next stage its own allowance, so that each stage makes progress.
function context.restart_work(ctx)
  ctx.spent, ctx.work = ctx.spent + ctx.work, 0
end

-- cannot_sell returns the failure of a catalog that is frozen or does not exist.
function context.cannot_sell(ctx)
  if ctx.head.settings.frozen ~= '' then return reply.failure(F.FROZEN) end
  if not ctx.head.live then return reply.failure(F.NO_CATALOG) end
end

-- units_pending returns F.AGAIN while some units are still to come back from overdue holds or to go to waiters.
-- An answer that depends on which units are free must wait for that. Without waiters, only the holds that were
-- overdue when the step arrived count, so that it cannot starve.
function context.units_pending(ctx)
  local head = ctx.head
  if head.settings.frozen == F.RECOUNTING then return end
  if ctx.unserved or head.holds > 0 and head.due <= (head.list and ctx.now or ctx.arrival) then return F.AGAIN end
end

-- closings_pending also waits until the waiters of closed sales have been ended, which a frozen catalog leaves until its thaw.
function context.closings_pending(ctx)
  local head = ctx.head
  return head.list and head.list.closing > 0 and head.settings.frozen == '' and F.AGAIN or context.units_pending(ctx)
end

-- anything_pending also waits for the waiters whose wait is over. They have no units, so a sale does not wait for them.
function context.anything_pending(ctx)
  local list = ctx.head.settings.frozen ~= F.RECOUNTING and ctx.head.list
  return list and list.waiters > 0 and list.lapse <= ctx.now and F.AGAIN or context.closings_pending(ctx)
end

return context
