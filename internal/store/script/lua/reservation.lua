-- This module implements Release, Extend and GetReservation. Each answers with the record.
local apply = require('apply')
local context = require('context')
local db = require('db')
local holds = require('holds')
local reply = require('reply')

local reservation = {}

local function end_unknown(ctx, id)
  return db.has_room(ctx) and holds.end_id(ctx, id) or reply.failure(F.FULL)
end

-- notes is false, or has the tagged parts of each id's event.
function reservation.release(ctx, ids, notes)
  holds.each(ctx, ids, context.cannot_sell(ctx), function(_, r, index)
    if r.state == F.HELD or r.state == F.WAITING then holds.release(ctx, r, notes and notes[index] or '') end
    if r.state == F.EXPIRED then holds.give_up(ctx, r) end
    return (r.state == F.RELEASED or r.state == F.EXPIRED) and ctx.records[r.id] or holds.wrong_state(r)
  end, end_unknown)
end

-- expire repeats, in a copy that is being restored, expiries that only the catalog has.
function reservation.expire(ctx, ids)
  holds.each(ctx, ids, context.cannot_sell(ctx), function(_, r)
    if (r.state == F.HELD or r.state == F.WAITING) and tonumber(r.expires) <= ctx.now then holds.expire(ctx, r) end
    return ctx.records[r.id]
  end, end_unknown)
end

-- times has each id's new expiry, as digits. The index keeps the old expiry, and the sweep indexes the hold again when that time
-- comes.
function reservation.extend(ctx, ids, times)
  holds.each(ctx, ids, context.cannot_sell(ctx), function(_, r, index)
    local expires = tonumber(times[index])
    if expires > ctx.now + F.MAX_HOLD then return reply.failure(F.EXPIRY_TOO_FAR) end
    if r.state ~= F.HELD then return holds.wrong_state(r) end
    if expires <= tonumber(r.expires) then return ctx.records[r.id] end
    r.expires = times[index]
    return db.has_room(ctx) and apply.reservation(ctx, F.EXTENDED, r) or reply.failure(F.FULL)
  end)
end

function reservation.get(ctx, ids)
  holds.each(ctx, ids, not ctx.head.live and reply.failure(F.NO_CATALOG), function(_, r) return ctx.records[r.id] end)
end

return reservation
