-- This module implements Confirm, which turns a hold into a sale.
local apply = require('apply')
local context = require('context')
local holds = require('holds')
local reply = require('reply')

local confirm = {}

-- holds confirms each id, and answers with its record. notes is false, or has a text for each id: F.REACQUIRE if the payment may be
-- late, followed by any metadata.
function confirm.holds(ctx, ids, notes)
  holds.each(ctx, ids, context.cannot_sell(ctx), function(_, r, index)
    local metadata = notes and notes[index] or ''
    local reacquire = metadata ~= '' and string.sub(metadata, 1, 1) == F.REACQUIRE
    if reacquire then metadata = string.sub(metadata, 2) end
    if r.state == F.EXPIRED and reacquire then return require('late').reacquire(ctx, r, metadata) end
    if r.state ~= F.HELD then return r.state == F.SOLD and ctx.records[r.id] or holds.wrong_state(r) end

    if metadata ~= '' then r.extras = require('metadata').add(r.extras, metadata) end
    if not r.extras then return reply.failure(F.TOO_MUCH_METADATA) end
    r.state, r.expires = F.SOLD, ''
    return apply.reservation(ctx, F.CONFIRMED, r)
  end)
end

return confirm
