-- This module works out how many units are on a SKU's shelf after a count or a movement. Messages about a shelf arrive late and in
-- any order, so each is judged by the time at which it happened. Times are in microseconds, because a count often follows a shipment
-- at once.
--
-- A shelf's history has these fields:
--
--   counted    when the SKU was created, counted or given a total
--   of_shelf   true if that was a count of the shelf
--   withdrawn  the time of the latest count, if that has been taken back, or false
--   moved      the sum of all movements
--   changed    a time at or after every movement, and at or after the arrival of its message
--   left       a time at or after every movement off the shelf
local fields = require('fields')
local movements = require('movements')
local numbers = require('numbers')

local shelf = {}

local hex, max, text, value = movements.hex, math.max, numbers.text, numbers.value

-- A count of the shelf has one more leading zero than a total, which is a mark that format 2 can read.
local OF_SHELF = '0'

-- history decodes stock.shelf. A SKU of format 1 has none, so no count from before now can be corrected.
function shelf.history(ctx, stock)
  local counted, moved, changed, left, withdrawn = string.match(stock.shelf, '^.(%x+),?([-%d]*),?(%x*),?(%x*);?(%x*)$')
  if not counted then return {counted = ctx.micros, moved = 0, changed = 0, left = 0} end
  changed = changed ~= '' and tonumber(changed, 16) or 0
  return {
    counted = tonumber(counted, 16), of_shelf = #counted > F.MICROS_BYTES, moved = value[moved], changed = changed,
    left = left ~= '' and tonumber(left, 16) or changed, withdrawn = withdrawn ~= '' and tonumber(withdrawn, 16),
  }
end

-- latest returns the time that a new count must be after.
function shelf.latest(ctx, stock)
  local history = shelf.history(ctx, stock)
  return history.withdrawn or history.counted
end

local function store(ctx, stock, history)
  local stored = F.EXTRA .. (history.of_shelf and OF_SHELF or '') .. hex(history.counted)
  if history.changed > 0 then stored = stored .. ',' .. text[history.moved] .. ',' .. hex(history.changed) end
  if history.left < history.changed and ctx.in_format_3 then stored = stored .. ',' .. hex(history.left) end
  if history.withdrawn then stored = stored .. ';' .. hex(history.withdrawn) end
  stock.shelf, stock.dirty = stored, true
end

-- start begins the history of a SKU that has none.
function shelf.start(ctx, stock)
  store(ctx, stock, shelf.history(ctx, stock))
end

-- If more units leave than the shelf was known to have, the message of a delivery may be late. So the missing units are remembered
-- until the next count, with the time by which they had left. Only a delivery up to that time makes them up, and a later one can be
-- sold whole.

local function missing_of(ctx, stock, history)
  local units, time = string.match(fields.get(ctx, F.KEY_REQUESTS, F.MISSING .. stock.name), '^(%d+),(%x+)$')
  time = time and tonumber(time, 16) or 0
  return units and time >= history.counted and value[units] or 0, time
end

local function set_missing(ctx, stock, units, time)
  require('undo').set(ctx, F.KEY_REQUESTS, F.MISSING .. stock.name, units > 0 and text[units] .. ',' .. hex(time) or '')
end

-- after returns the units on a shelf once some have arrived or left. time is nil if that is now.
local function after(ctx, stock, history, units, time)
  local on_hand = max(0, stock.terms.total - stock.terms.shipped)
  if on_hand + units < 0 then
    set_missing(ctx, stock, missing_of(ctx, stock, history) - on_hand - units, max(history.left, history.counted))
  elseif units > 0 and time then
    local missing, left = missing_of(ctx, stock, history)
    if missing > 0 and time <= left then
      set_missing(ctx, stock, missing - units, left)
      units = max(0, units - missing)
    end
  end
  return max(0, on_hand + units)
end

-- count records a count or a total, which the Go type format.Recount describes. It returns the units on the shelf.
function shelf.count(ctx, stock, count)
  local history = shelf.history(ctx, stock)
  local units = count.units + (count.time and history.moved - (count.seen or history.moved) or -stock.terms.shipped)
  if history.changed > history.counted then movements.trim(ctx, stock, history) end
  history.counted, history.of_shelf, history.withdrawn = count.time or ctx.micros, count.time ~= nil, false
  set_missing(ctx, stock, -units, max(history.left, history.counted))
  store(ctx, stock, history)
  return max(0, units)
end

-- revert puts an earlier count in the place of the last one. Any missing units were missing only from the wrong count.
local function revert(ctx, stock, history, earlier)
  history.withdrawn = history.withdrawn or history.counted
  history.counted, history.of_shelf = math.min(earlier.time, history.counted), earlier.of_shelf
  set_missing(ctx, stock, 0)
  store(ctx, stock, history)
end

-- move records a movement, which the Go type format.Move describes. It returns the units on the shelf.
function shelf.move(ctx, stock, move)
  local history, units = shelf.history(ctx, stock), move.units
  local is_counted = move.time and move.time <= history.counted
  if move.revert_to and not is_counted then revert(ctx, stock, history, move.revert_to) end
  if is_counted then
    -- The last count has this movement already. A total includes shipped units, so it does not say whether they had left.
    units = history.of_shelf and 0 or -move.shipped
  elseif units ~= 0 then
    local time = move.time or max(ctx.micros, history.counted + 1)
    movements.add(ctx, stock, history, units, time)
    if units < 0 then history.left = max(history.left, time) end
    store(ctx, stock, history)
  end
  return after(ctx, stock, history, units, move.time)
end

-- not_added returns how many of some shipped units that came back at a time would not add to the shelf, because a count has them already
-- or they make up missing ones.
function shelf.not_added(ctx, stock, units, time)
  local history = shelf.history(ctx, stock)
  if history.of_shelf and time <= history.counted then return units end
  local missing, left = missing_of(ctx, stock, history)
  return time <= left and math.min(units, missing) or 0
end

-- forget ends the history of a SKU that is being deleted. The replica removes its movements.
function shelf.forget(ctx, stock)
  set_missing(ctx, stock, 0)
  movements.note_all(ctx, stock)
  stock.shelf, stock.movements, stock.last_stored = '', nil, stock.last_stored and 0
end

return shelf
