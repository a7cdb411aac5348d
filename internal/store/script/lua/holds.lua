-- The end of a hold or a wait, and what a record means at this moment.
local apply = require('apply')
local numbers = require('numbers')
local records = require('records')
local reply = require('reply')

local holds = {}

local decode = records.decode

-- release takes the rest of the event's kind: the order that replaces it, or tagged parts.
function holds.release(ctx, r, detail)
  r.state, r.expires = F.RELEASED, ''
  apply.reservation(ctx, F.HOLD_RELEASED .. detail, r)
end

-- A waiter's event has the refusal that it ended on.
function holds.expire(ctx, r, cause)
  local detail = r.state == F.WAITING and numbers.text[cause or F.SOLD_OUT] or ''
  r.state = F.EXPIRED
  apply.reservation(ctx, F.HOLD_EXPIRED .. detail, r)
end

-- end_id records an id that took nothing, so that it never will.
function holds.end_id(ctx, id)
  local r = {id = id, state = F.RELEASED, created = ctx.now_hex, expires = '', buyer = '', content = '', extras = ''}
  return apply.reservation(ctx, F.ID_ENDED, r)
end

-- current is records.decode, but first ends a reservation whose time is over.
-- It returns nothing for a waiter who may be about to get an offer.
function holds.current(ctx, id, r)
  r = decode(ctx, id, r)
  if r.state == F.WAITING then return require('waiters').current(ctx, id) end
  if ctx.head.due <= ctx.now and r.state == F.HELD and tonumber(r.expires) <= ctx.now then holds.expire(ctx, r) end
  return r
end

function holds.wrong_state(r)
  return reply.failure(F.WRONG_STATE, r.state .. r.id)
end

-- each answers for every id with known(ctx, r, row), or with unknown(ctx, id) if it has no record. All get the answer stop, if there is one.
function holds.each(ctx, ids, stop, known, unknown)
  if stop then return reply.add_many(stop, #ids) end
  local stored, add, current, read = ctx.records, reply.add, holds.current, 0
  local reused = {id = '', state = '', created = '', expires = '', buyer = '', content = '', extras = ''}
  for row = 1, #ids do
    if row > read then read = records.read_ahead(ctx, ids, row) end
    local id = ids[row]
    local answer
    if stored[id] then
      local r = current(ctx, id, reused)
      answer = r and known(ctx, r, row) or F.AGAIN
    else
      answer = unknown and unknown(ctx, id) or reply.failure(F.NO_RESERVATION, id)
    end
    add(answer)
    ctx.work = ctx.work + #answer / F.BYTES_PER_WORK
    -- Ids are answered in order, so all that follow one that must wait, wait too.
    if answer == F.AGAIN or ctx.work > F.MAX_WORK then return reply.add_many(F.AGAIN, #ids - row) end
  end
end

return holds
