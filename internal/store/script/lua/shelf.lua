-- This module records the movements on a SKU's shelf, so that the replica can correct a count that was made in the past.
--
-- stock.shelf has three parts: when the SKU was created or last counted, the sum of all movements, and the time of the last one. For
-- each call that moved units, the index has the sum before it. Times are in microseconds, because a count often follows a shipment
-- at once.
local db = require('db')
local numbers = require('numbers')

local shelf = {}

local function hex(time)
  return string.format(F.MICROS_HEX, time)
end

-- decode returns the three parts. A SKU of format 1 has no history, so no count from before now can be corrected.
function shelf.decode(ctx, stock)
  local counted, moved, changed = string.match(stock.shelf, '^.(%x+),?([-%d]*),?(%x*)$')
  if not counted then return ctx.micros, 0, 0 end
  return tonumber(counted, 16), numbers.value[moved], changed ~= '' and tonumber(changed, 16) or 0
end

local function encode(stock, counted, moved, changed)
  stock.shelf = F.EXTRA .. hex(counted) .. (changed > 0 and ',' .. numbers.text[moved] .. ',' .. hex(changed) or '')
  stock.dirty = true
end

-- restart records that a SKU was counted at a time, which is now by default.
function shelf.restart(ctx, stock, time)
  local _, moved, changed = shelf.decode(ctx, stock)
  encode(stock, time or ctx.micros, moved, changed)
end

-- move records units that arrive on the shelf, or leave it if negative. It also removes a few movements that are too old to matter.
function shelf.move(ctx, stock, units)
  local counted, moved, changed = shelf.decode(ctx, stock)
  local now, prefix = math.max(ctx.micros, changed), F.INDEX_SHELF .. stock.name .. '\t'
  if not stock.moved_in_call then
    local too_old = prefix .. hex(now - F.MAX_COUNT_AGE)
    -- Looking for old movements doubles the cost, so only one call in four does it.
    local old = changed > 0 and now % 4 == 0 and db.read(ctx, 'ZRANGEBYLEX', F.KEY_INDEX, '[' .. prefix, '(' .. too_old, 'LIMIT', '0', '16')
    for _, member in ipairs(old or {}) do db.put(ctx, 'ZREM', F.KEY_INDEX, member) end
    db.put(ctx, 'ZADD', F.KEY_INDEX, '0', prefix .. hex(now) .. hex(ctx.head.seq) .. '\t' .. numbers.text[moved])
    stock.moved_in_call, ctx.work = true, ctx.work + 2
  end
  encode(stock, counted, moved + units, now)
end

return shelf
