-- This module decides when a queue of waiters is tried again, so that a change pays only for the queues that it could unblock.
--
-- A queue that cannot be served is parked in the index, under the conditions that could unblock it. Each member ends with the
-- queue's name:
--
--   F.INDEX_RISE, counter, units   the counter has at least that many free. Every counter of the cart has such a member, so that a
--                                  change of its rules finds the queue. If no rise would help, a letter stands for the units.
--   F.INDEX_FALL, counter, units   the counter has fewer free. Choices are greedy, so a cart can come to fit when there is less.
--   F.INDEX_TIME, time             an opening or a closing
--
-- A change to a counter selects a range of those members. The queues in that range become ready, and are tried in order of their
-- first waiters. A call that runs out of time stores its ranges under F.INDEX_RANGE, and its ready queues under F.INDEX_READY. A
-- queue whose sale has closed stays under F.INDEX_CLOSED until its waiters have been expired.
local carts = require('carts')
local choose = require('choose')
local counters = require('counters')
local db = require('db')
local numbers = require('numbers')
local plan = require('plan')
local queues = require('queues')

local triggers = {}

local text = numbers.text

-- This letter comes after every number.
local NO_HELP = 'y'

local function hex(number)
  return string.format(F.PLACE_HEX, math.min(number, F.PLACES))
end

-- state_of returns this module's state for the call:
--
--   ranges         the ranges that have yet to be woken. One whose counter is in reindexed must wait for the next call.
--   ready, closed  the queues to try, and those whose sale has closed
--   reindexed      the counters whose members this call has changed but not yet written, and ANY if there are any
--   floors         for each counter, the highest units among its members under F.INDEX_FALL
--   last_servable  the last place that may be served; ready queues that are stored but unread may come before later places
local function state_of(ctx)
  ctx.triggers = ctx.triggers or {ranges = {}, ready = {}, closed = {}, reindexed = {}, floors = {}, last_servable = math.huge}
  return ctx.triggers
end

-- ANY stands for every counter. No SKU has an empty name.
local ANY = ''

local function members(ctx, from, to, count)
  return db.read(ctx, 'ZRANGEBYLEX', F.KEY_INDEX, '[' .. from, '(' .. to, 'LIMIT', '0', text[count])
end

local function queue_of(ctx, member)
  return queues.named(ctx, string.sub(member, -F.QUEUE_NAME_BYTES))
end

local function floor_of(ctx, stock)
  local floors, prefix = state_of(ctx).floors, F.INDEX_FALL .. stock.name .. '\t'
  if not floors[stock] then
    local top = db.read(ctx, 'ZREVRANGEBYLEX', F.KEY_INDEX, '(' .. prefix .. '~', '[' .. prefix, 'LIMIT', '0', '1')[1]
    floors[stock] = top and tonumber(string.sub(top, #prefix + 1, #prefix + F.PLACE_BYTES), 16) or 0
  end
  return floors[stock]
end

local function set_members(ctx, queue, list, unopened)
  local summary, state, joined = ctx.head.list, state_of(ctx), table.concat(list, '\n')
  summary.closing = summary.closing + (joined == F.INDEX_CLOSED and 1 or 0) - (queue.members == F.INDEX_CLOSED and 1 or 0)
  summary.unopened = summary.unopened + math.min(unopened, 1) - math.min(queue.unopened, 1)
  -- A new opening time for an open SKU starts a new draw. Its entrants must not pass those who have waited since the last one began.
  if unopened > queue.unopened and queue.members ~= '' then summary.draw = 0 end
  queue.members, queue.unopened, ctx.changed = joined, unopened, true
  if joined == queue.stored then return end
  state.reindexed[ANY] = true
  for _, stock in ipairs(queue.cart and queue.cart.counters or {}) do state.reindexed[stock.name] = true end
end

-- remove takes a queue that is empty out of the index.
function triggers.remove(ctx, queue)
  set_members(ctx, queue, {}, 0)
end

-- bounds plans a cart that does not fit, and returns a mode whose low and high say when that could change. If one line does not fit
-- even alone, only its bounds are used, so that changes to the other lines' counters wake nobody.
local function bounds(ctx, cart)
  local function try(lines)
    -- A line by itself may be too small where the whole cart is not.
    local mode = plan.mode({limits = false, sizes = lines == cart.lines, low = {}, high = {}})
    return choose.try(ctx, lines, false, mode) ~= F.OPEN and mode
  end
  for _, line in ipairs(cart.lines) do
    local mode = try({line})
    if mode then return mode end
  end
  return try(cart.lines)
end

-- park indexes a queue that cannot be served, given the refusal code of its cart.
function triggers.park(ctx, queue, obstacle)
  local cart, state = queues.cart(ctx, queue), state_of(ctx)
  if obstacle == F.CLOSED then
    state.closed[#state.closed + 1] = queue
    return set_members(ctx, queue, {F.INDEX_CLOSED}, 0)
  end
  local unopened, needs_opening = carts.unopened(ctx, cart)
  local list, time, mode = {}, ctx.rules.next, needs_opening and {low = {}, high = {}} or bounds(ctx, cart)
  for _, stock in ipairs(cart.counters) do
    local low, high = mode.low[stock], mode.high[stock]
    list[#list + 1] = F.INDEX_RISE .. stock.name .. '\t' .. (high and hex(high) or NO_HELP)
    if low then
      list[#list + 1], state.floors[stock] = F.INDEX_FALL .. stock.name .. '\t' .. hex(low), math.max(floor_of(ctx, stock), low)
    end
    time = math.min(time, stock.terms.rules.next)
  end
  if time < F.NEVER then
    list[#list + 1], ctx.head.list.wake_due = F.INDEX_TIME .. string.format(F.FAR_TIME_HEX, time), math.min(ctx.head.list.wake_due, time)
  end
  set_members(ctx, queue, list, unopened)
end

-- make_ready adds a queue to the ready list, which is sorted with the earliest place last. place must be at or before that of the
-- queue's first waiter.
function triggers.make_ready(ctx, queue, place)
  local ready = state_of(ctx).ready
  local low, high = 1, #ready + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if ready[middle].place >= place then low = middle + 1 else high = middle end
  end
  queue.place = place
  table.insert(ready, low, queue)
end

-- add registers a new queue, given the refusal code of its cart. If that is F.OPEN, the queue is ready at once.
function triggers.add(ctx, queue, obstacle)
  if obstacle ~= F.OPEN then return triggers.park(ctx, queue, obstacle) end
  set_members(ctx, queue, {F.INDEX_READY .. hex(0)}, (carts.unopened(ctx, queues.cart(ctx, queue))))
  if not queue.place then triggers.make_ready(ctx, queue, 0) end
  ctx.offers_pending = true
end

local function add_range(ctx, counter, from, to)
  local ranges = state_of(ctx).ranges
  ranges[#ranges + 1] = {counter = counter, from = from, to = to}
end

-- rules_changed wakes the queues that name a stock. Without a stock, it wakes every queue.
function triggers.rules_changed(ctx, stock)
  local prefix = F.INDEX_RISE .. (stock and stock.name .. '\t' or '')
  add_range(ctx, ANY, prefix, prefix .. '\255')
  ctx.changed_stocks = ctx.changed_stocks or {}
end

-- collect turns the stocks that have changed into ranges.
local function collect(ctx)
  local changed_stocks = ctx.changed_stocks
  ctx.changed_stocks = false
  counters.load(ctx)
  for stock, freed in pairs(changed_stocks) do
    if stock.terms and stock.terms.waiting > 0 then
      local free, prefix = counters.free(stock), stock.name .. '\t'
      if freed then add_range(ctx, stock.name, F.INDEX_RISE .. prefix, F.INDEX_RISE .. prefix .. hex(free + 1)) end
      if free < floor_of(ctx, stock) then add_range(ctx, stock.name, F.INDEX_FALL .. prefix .. hex(free + 1), F.INDEX_FALL .. prefix .. '~') end
    end
  end
end

-- pending reports whether any range or queue is still to be looked at.
function triggers.pending(ctx)
  if ctx.changed_stocks then collect(ctx) end
  local state = state_of(ctx)
  return state.ranges[1] or state.ready[1] or state.last_servable < math.huge
end

-- wake makes the queues in the pending ranges ready, and reports whether it finished.
function triggers.wake(ctx)
  local state, left = state_of(ctx), {}
  local room = F.WAKE_PAGE - #state.ready
  for _, range in ipairs(state.ranges) do
    local found = not state.reindexed[range.counter] and members(ctx, range.from, range.to, math.max(0, room) + 1)
    if not found or #found > math.max(0, room) then left[#left + 1] = range end
    for i = 1, found and math.min(#found, room) or 0 do
      local queue = queue_of(ctx, found[i])
      if queue.size > 0 and not queue.place then triggers.make_ready(ctx, queue, 0) end
    end
    room = room - (found and #found or 0)
    ctx.work = ctx.work + 1
  end
  state.ranges = left
  return not left[1] and state.last_servable >= 0
end

-- next_ready takes the earliest ready queue, if no other can be ahead of it.
function triggers.next_ready(ctx)
  local state = state_of(ctx)
  local queue = state.ready[#state.ready]
  if not queue or queue.place > state.last_servable then return end
  local place = queue.place
  state.ready[#state.ready], queue.place = nil, nil
  return queue, place
end

-- resume continues the work that earlier calls left, and wakes the queues whose time has come. It reports whether it finished.
function triggers.resume(ctx)
  local state, stored = state_of(ctx), members(ctx, F.INDEX_RANGE, F.INDEX_RANGE .. '\255', F.WAKE_PAGE + 1)
  for i = 1, math.min(#stored, F.WAKE_PAGE) do
    add_range(ctx, false, string.match(stored[i], '^.(.*)\n(.*)$'))
    db.put(ctx, 'ZREM', F.KEY_INDEX, stored[i])
  end
  if stored[F.WAKE_PAGE + 1] then state.last_servable = -1 end
  local later = F.INDEX_TIME .. string.format(F.FAR_TIME_HEX, ctx.now + 1)
  add_range(ctx, false, F.INDEX_TIME, later)
  local first = members(ctx, later, F.INDEX_TIME .. '~', 1)[1]
  ctx.head.list.wake_due, ctx.changed = first and tonumber(string.sub(first, 2, -F.QUEUE_NAME_BYTES - 1), 16) or F.NEVER, true
  if not triggers.wake(ctx) then return false end

  local ready = members(ctx, F.INDEX_READY, F.INDEX_READY .. '~', F.WAKE_PAGE + 1)
  for i, member in ipairs(ready) do
    local place, queue = tonumber(string.sub(member, 2, F.PLACE_BYTES + 1), 16), queue_of(ctx, member)
    if i > F.WAKE_PAGE then state.last_servable = place elseif queue.size > 0 then triggers.make_ready(ctx, queue, place) end
  end
  for _, member in ipairs(members(ctx, F.INDEX_CLOSED, F.INDEX_CLOSED .. '~', F.WAKE_PAGE)) do
    state.closed[#state.closed + 1] = queue_of(ctx, member)
  end
  return true
end

-- any_queue reports whether test passes for any queue that names one of the stocks, or returns F.AGAIN. It must be called with no
-- queue ready. If there are too many queues to try, it assumes that one passes.
function triggers.any_queue(ctx, stocks, test)
  local state, tried, room = state_of(ctx), {}, F.MAX_QUEUES
  for _, stock in ipairs(stocks) do
    if stock.terms.waiting > 0 and state.reindexed[stock.name] then return F.AGAIN end
    local prefix = F.INDEX_RISE .. stock.name .. '\t'
    for _, member in ipairs(stock.terms.waiting > 0 and members(ctx, prefix, prefix .. '~', F.MAX_QUEUES + 1) or {}) do
      local queue = queue_of(ctx, member)
      ctx.work = ctx.work + 0.25
      if not tried[queue] then
        tried[queue], room = true, room - 1
        local passed = room < 0 or test(queue)
        if passed then return passed end
      end
    end
  end
  return false
end

-- stage_writes stores the work that this call left unfinished. A frozen catalog needs no ranges, because its thaw wakes every queue.
function triggers.stage_writes(ctx)
  local state, list = ctx.triggers, ctx.head.list
  for _, range in ipairs(ctx.head.settings.frozen == '' and state.ranges or {}) do
    db.put(ctx, 'ZADD', F.KEY_INDEX, '0', F.INDEX_RANGE .. range.from .. '\n' .. range.to)
  end
  for _, queue in ipairs(state.ready) do
    if queue.size > 0 then set_members(ctx, queue, {F.INDEX_READY .. hex(queue.place)}, queue.unopened) end
  end
  if ctx.offers_pending or list.closing > 0 then list.wake_due = F.AT_ONCE end
end

return triggers
