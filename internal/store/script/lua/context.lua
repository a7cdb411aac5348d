-- The context, ctx, holds everything that the script knows about one catalog during one call.
local heads = require('heads')
local reply = require('reply')
local rules = require('rules')

local context = {}

local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local millis = math.floor(micros / 1000)

-- Rules and terms are decoded once for all the catalogs that go by Redis's own clock.
local shared_clock = {now = millis, hex = string.format(F.TIME_HEX, millis), decoded = {}}

-- clock_of returns a catalog's time. While overdue holds are waiting for the sweep, the head's clock setting stops time from going
-- back and reviving them. A hold that has been swept stays expired whatever the time is.
local function clock_of(settings)
  local stopped = settings.clock ~= '' and tonumber(settings.clock)
  return stopped and stopped > millis and {now = stopped, hex = string.format(F.TIME_HEX, stopped), decoded = {}} or shared_clock
end

local function has_lost(ctx, seen_epoch, seen_seq, entry)
  local epoch = ctx.head.settings.epoch + 0
  return epoch < seen_epoch or epoch == seen_epoch and ctx.head.seq < seen_seq or entry and require('entries').is_lost(ctx, unpack(entry))
end

-- open reads a catalog's head and returns its context. main.lua describes the arguments. If the catalog has lost data that the
-- replica has seen, open freezes it.
function context.open(keys, seen_epoch, seen_seq, entry, mode)
  local meta = KEYS[keys + F.KEY_META]
  if mode and mode.restore and redis.call('HGET', meta, F.FIELD_RESTORE) ~= mode.restore then error(reply.failure(F.OTHER_RESTORE), 0) end
  local format, stored, largest, journal = unpack(redis.call('HMGET', meta, F.FIELD_FORMAT, F.FIELD_HEAD, F.FIELD_LARGEST, F.FIELD_JOURNAL))
  if format and format ~= F.FORMAT_2 and format ~= F.FORMAT_3 and format ~= F.FORMAT_1 then error(reply.failure(F.OTHER_FORMAT, format), 0) end
  local upgrading = format == F.FORMAT_1 and stored
  stored = upgrading and stored .. F.HEAD_SINCE_1 or stored or F.NO_HEAD
  local head = heads.decode(stored)
  local settings = head.settings
  if not (mode and mode.repairing) then heads.check(head) end

  local clock = clock_of(settings)
  local ctx = {
    keys = keys, format = format, head = head, head_text = stored, decoded = clock.decoded,
    now = clock.now, now_hex = clock.hex, micros = clock == shared_clock and micros or clock.now * 1000,
    seq_hex = string.format('%x', head.seq + 1), -- the first sequence of this call's entry
    arrival = clock.now, -- when the step that is running was first seen
    work = 0,            -- cart lines moved, and the like; past F.MAX_WORK the rest waits for the next call
    spent = 0,           -- the work of the stages before this one
    in_format_3 = format == F.FORMAT_3, -- also set by a change that needs that format
    changed = not journal and head.live, -- set by a change that logs no event; a catalog that lacks its journal's key gets it at once
    exempt = mode and mode.exempt,
    -- Each remaining field is written by the module named beside it. Modules that a plain sale does not need add their fields on
    -- first use.
    rules = false,                                                        -- settings.lua
    used = {true, false, false, true, false, false}, writes = {},         -- db.lua
    stocks = {}, unread = false, changed_stocks = false,                  -- counters.lua
    stock_changes = 0, stock_frees = 0,
    records = {}, record_writes = false,                                  -- records.lua
    largest = largest and largest + 0 or F.SMALL_RECORD,
    journal = journal ~= F.NO_JOURNAL and {stored = journal, head = stored}, -- journal.lua
    blocks = false,                                                       -- blocks.lua
    claims = false, buyers = false, new_expiries = false, entry = false,  -- claims.lua, buyers.lua, expiry.lua, ledger.lua
  }
  ctx.rules = rules.of(ctx, settings.rules)

  if has_lost(ctx, seen_epoch, seen_seq, entry) then require('freeze').note_loss(ctx, seen_seq) end
  if upgrading then require('upgrade').from_format_1(ctx) end
  return ctx
end

-- restart_work gives the next stage its own allowance, so that each stage makes progress.
function context.restart_work(ctx)
  ctx.spent, ctx.work = ctx.spent + ctx.work, 0
end

-- cannot_sell returns the failure of a catalog that is frozen or does not exist.
function context.cannot_sell(ctx)
  local frozen = ctx.head.settings.frozen
  if frozen ~= '' and not (ctx.exempt and frozen == F.IS_FROZEN) then return reply.failure(F.FROZEN, frozen) end
  if not ctx.head.live then return reply.failure(F.NO_CATALOG) end
end

-- units_pending returns F.AGAIN while overdue holds have yet to give back their units, or waiters have yet to get their offers. Any
-- answer that depends on the free units must wait for that. If nobody is waiting, only holds that were overdue when the step first
-- arrived count, so that a steady flow of expiries cannot starve it.
function context.units_pending(ctx)
  local head = ctx.head
  if head.settings.frozen == F.REPAIRING then return end
  if ctx.offers_pending then return F.AGAIN end
  if head.holds > 0 and head.due <= (head.list and ctx.now or ctx.arrival) and head.settings.frozen == '' then return F.AGAIN end
end

-- closings_pending is units_pending, and also waits until the waiters of closed sales have been expired. A frozen catalog postpones
-- that until it is thawed.
function context.closings_pending(ctx)
  local head = ctx.head
  return head.list and head.list.closing > 0 and head.settings.frozen == '' and F.AGAIN or context.units_pending(ctx)
end

-- anything_pending is closings_pending, and also waits until overdue waiters have been expired. They hold no units, so a sale need
-- not wait for them.
function context.anything_pending(ctx)
  local list = ctx.head.settings.frozen == '' and ctx.head.list
  return list and list.waiters > 0 and list.wait_due <= ctx.now and F.AGAIN or context.closings_pending(ctx)
end

return context
