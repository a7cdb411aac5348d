-- This module ends holds and waits, and brings a reservation up to date before a step uses it.
local apply = require('apply')
local records = require('records')
local reply = require('reply')

local holds = {}

local decode = records.decode

-- finish gives a hold or a wait its last state. If it took from a block that was still held at the given time, the block gets its units
-- back.
local function finish(ctx, kind, r, state, time)
  local block = ctx.in_format_3 and r.state == F.HELD and records.options(r.content) and require('blocks').behind(ctx, r, tonumber(time))
  r.state = state
  if block then require('blocks').give_back(ctx, block, kind, r) else apply.reservation(ctx, kind, r) end
end

-- release ends a hold or a wait. detail is appended to the event: the id of the order that replaces it, or tagged parts.
function holds.release(ctx, r, detail)
  r.expires = ''
  finish(ctx, F.HOLD_RELEASED .. detail, r, F.RELEASED, ctx.now)
end

-- expire ends a hold or a wait as expired. A waiter's event includes the cause, such as F.CAUSE_CLOSED.
function holds.expire(ctx, r, cause)
  finish(ctx, F.HOLD_EXPIRED .. (r.state == F.WAITING and (cause or F.CAUSE_SOLD_OUT) or ''), r, F.EXPIRED, r.expires)
end

-- lapse ends a hold or a wait that is overdue. A hold from before a thaw is extended instead, if it has not yet had its own length or
-- F.THAW_GRACE since then, so that a payment which the freeze refused can still be made.
function holds.lapse(ctx, r)
  local thawed = ctx.head.settings.epoch + 0
  if r.state == F.HELD and thawed + F.THAW_GRACE > ctx.now and tonumber(r.created, 16) <= thawed then
    local expires = thawed + math.min(F.THAW_GRACE, tonumber(string.match(r.content, '\r(%d+)') or F.THAW_GRACE))
    if expires > ctx.now then
      r.expires = string.format('%d', expires)
      require('expiry').add(ctx, F.KEY_EXPIRY, r.expires, r.id)
      return apply.reservation(ctx, F.EXTENDED, r)
    end
  end
  holds.expire(ctx, r)
end

-- give_up marks an expired hold that has been released or replaced, so that a late payment can never sell it. The mark is pruned with
-- the record.
function holds.give_up(ctx, r)
  local fields, field = require('fields'), F.GIVEN_UP .. r.id
  if fields.get(ctx, F.KEY_REQUESTS, field) ~= r.created then fields.set(ctx, F.KEY_REQUESTS, field, r.created) end
end

-- end_id records an unused id as released, so that a delayed order with that id can never take stock.
function holds.end_id(ctx, id)
  local r = {id = id, state = F.RELEASED, created = ctx.now_hex, expires = '', buyer = '', content = '', extras = ''}
  return apply.reservation(ctx, F.ID_ENDED, r)
end

-- current is records.decode, but first ends a reservation whose time is over.
-- It returns nothing for a waiter who may be about to get an offer, or for a block while holds are overdue, since those may give it
-- units back.
function holds.current(ctx, id, r)
  r = decode(ctx, id, r)
  if r.state == F.WAITING then return require('waiters').current(ctx, id) end
  if ctx.head.due <= ctx.now and r.state == F.HELD and ctx.head.settings.frozen == '' then
    if records.is_block(r) then return end
    if tonumber(r.expires) <= ctx.now then holds.lapse(ctx, r) end
  end
  return r
end

function holds.wrong_state(r)
  return reply.failure(F.WRONG_STATE, r.state .. r.id)
end

-- each adds an answer for every id: known(ctx, r, index) if it has a record, and otherwise unknown(ctx, id). If stop is set, every
-- id gets that answer instead.
function holds.each(ctx, ids, stop, known, unknown)
  if stop then return reply.add_many(stop, #ids) end
  local stored, add, current, read = ctx.records, reply.add, holds.current, 0
  local reused = {id = '', state = '', created = '', expires = '', buyer = '', content = '', extras = ''}
  for index = 1, #ids do
    if index > read then read = records.read_ahead(ctx, ids, index) end
    local id = ids[index]
    local answer
    if stored[id] then
      local r = current(ctx, id, reused)
      answer = r and known(ctx, r, index) or F.AGAIN
    else
      answer = unknown and unknown(ctx, id) or reply.failure(F.NO_RESERVATION, id)
    end
    add(answer)
    ctx.work = ctx.work + #answer / F.BYTES_PER_WORK
    -- Ids are answered in order, so once one must be sent again, so must the rest.
    if answer == F.AGAIN or ctx.work > F.MAX_WORK then return reply.add_many(F.AGAIN, #ids - index) end
  end
end

return holds
