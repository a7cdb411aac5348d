-- This module serves the waiting list: free units go to the earliest waiter whose whole cart fits.
--
-- A call that cannot finish sets ctx.offers_pending. A waiter may then still be owed units, so no new order gets any.
local apply = require('apply')
local buyers = require('buyers')
local carts = require('carts')
local choose = require('choose')
local claims = require('claims')
local context = require('context')
local db = require('db')
local holds = require('holds')
local numbers = require('numbers')
local plan = require('plan')
local queues = require('queues')
local records = require('records')
local triggers = require('triggers')

local waiters = {}

-- A queue can be served when its cart fits. Its first waiter's own limits are checked only for the offer.
waiters.IGNORE_LIMITS = plan.mode({limits = false})
local ONCE_OPEN = plan.mode({gate = false, limits = false})

-- obstacle returns the refusal code of a queue's cart, or F.OPEN.
function waiters.obstacle(ctx, queue)
  return (choose.try(ctx, queues.cart(ctx, queue).lines, false, waiters.IGNORE_LIMITS))
end

local function read_waiter(ctx, id)
  if not ctx.records[id] then records.read_ahead(ctx, {id}, 1) end
  if string.sub(ctx.records[id] or '', 1, 1) ~= F.WAITING then error('the record of waiter ' .. id .. ' is malformed') end
  return records.decode(ctx, id)
end

-- hold gives a waiter its cart, and reports whether it could.
local function hold(ctx, queue, r)
  local claim, seats = plan.sale(ctx, queues.cart(ctx, queue), buyers.find(ctx, r.buyer))
  if not claim then return false end
  if seats then require('seats').assign(ctx, r, seats) end
  r.state, r.expires = F.HELD, numbers.text[ctx.now + numbers.value[string.match(r.content, '\r(%d+)')]]
  r.content = r.content .. F.PART .. claims.taken(claim.content)
  return apply.reservation(ctx, F.OFFERED, r)
end

-- offer holds a waiter's cart, or ends a waiter whose time is over or who is past a limit.
local function offer(ctx, queue, r)
  if tonumber(r.expires) <= ctx.now then return holds.expire(ctx, r) end
  if not hold(ctx, queue, r) then holds.expire(ctx, r, F.CAUSE_BUYER_LIMIT) end
end

-- try handles the earliest ready queue, and parks it if its cart does not fit. Its first waiter gets an offer only if that
-- waiter's place is ready_place. Otherwise another queue may be earlier, so this one is made ready again with its true place.
-- It returns false if a waiter has joined the queue in this call, because it cannot then tell who is first.
local function try(ctx, queue, ready_place)
  if queue.size == 0 then return true end
  local obstacle = waiters.obstacle(ctx, queue)
  if obstacle ~= F.OPEN then
    triggers.park(ctx, queue, obstacle)
    return true
  end
  if queue.entered then
    triggers.make_ready(ctx, queue, 0)
    return false
  end
  local place, id = queues.front(ctx, queue)
  if not place then error('a queue of waiters is missing') end
  if place == ready_place then
    offer(ctx, queue, read_waiter(ctx, id))
    place = queues.front(ctx, queue)
  end
  if place then triggers.make_ready(ctx, queue, place) end
  return true
end

-- offer_in_order makes offers until its allowance runs out, and reports whether it finished. It always tries once.
local function offer_in_order(ctx)
  local budget = ctx.work + F.SWEEP_WORK
  repeat
    if not triggers.wake(ctx) then return false end
    local queue, place = triggers.next_ready(ctx)
    if not queue then return not triggers.pending(ctx) end
    if not try(ctx, queue, place) then return false end
    if not triggers.pending(ctx) then return true end
  until ctx.work > budget
  return false
end

-- empty_closed expires the waiters of closed sales. They are owed no units, so this gets only a small allowance.
local function empty_closed(ctx)
  local budget = ctx.work + F.SWEEP_WORK / 2
  for _, queue in ipairs(ctx.triggers.closed) do
    while queue.size > 0 and ctx.work <= budget do
      local _, id = queues.front(ctx, queue)
      if not id then break end
      holds.expire(ctx, read_waiter(ctx, id), F.CAUSE_CLOSED)
    end
  end
  ctx.triggers.closed = {}
end

local function serve(ctx)
  if triggers.pending(ctx) and not offer_in_order(ctx) then ctx.offers_pending = true else empty_closed(ctx) end
end

-- serve offers freed units to waiters. It runs before anyone else can take units.
-- Overdue holds go first, since their units may complete an earlier waiter's cart.
function waiters.serve(ctx)
  if not triggers.pending(ctx) or ctx.head.settings.frozen ~= '' then return end
  if context.units_pending(ctx) or ctx.work > F.MAX_WORK then ctx.offers_pending = true else serve(ctx) end
end

-- catch_up expires overdue waiters, handles openings and closings, and finishes what the last call left undone.
function waiters.catch_up(ctx)
  local list = ctx.head.list
  context.restart_work(ctx)
  if list.wait_due <= ctx.now then require('sweep').waiters(ctx) end
  context.restart_work(ctx)
  if list.wake_due > ctx.now or list.waiters == 0 then return waiters.serve(ctx) end
  triggers.pending(ctx)
  if context.units_pending(ctx) or not triggers.resume(ctx) then ctx.offers_pending = true else serve(ctx) end
end

-- current is holds.current for a waiter.
function waiters.current(ctx, id)
  if ctx.changed_stocks then waiters.serve(ctx) end
  if context.units_pending(ctx) then return end
  local r = records.decode(ctx, id)
  if r.state ~= F.WAITING or ctx.head.settings.frozen ~= '' then return r end
  if tonumber(r.expires) <= ctx.now then
    holds.expire(ctx, r)
  elseif queues.of(ctx, r.content).members == F.INDEX_CLOSED then
    holds.expire(ctx, r, F.CAUSE_CLOSED)
  end
  return r
end

-- grant repeats, in a frozen catalog, offers that were lost. It answers with each record.
function waiters.grant(ctx, ids)
  holds.each(ctx, ids, context.cannot_sell(ctx), function(_, r)
    if r.state == F.WAITING and ctx.head.settings.frozen ~= '' then hold(ctx, queues.of(ctx, r.content), r) end
    return ctx.records[r.id]
  end)
end

-- are_owed reports whether some waiter would get units of these stocks but for a pause or an opening time, or returns F.AGAIN.
function waiters.are_owed(ctx, stocks)
  return triggers.any_queue(ctx, stocks, function(queue)
    return choose.try(ctx, queues.cart(ctx, queue).lines, false, ONCE_OPEN) == F.OPEN
  end)
end

-- ahead is a query. Its answer is how many wait ahead of a waiter in the same queue, or empty before the opening.
function waiters.ahead(ctx, id)
  records.read_ahead(ctx, {id}, 1)
  local stop = context.units_pending(ctx)
  if stop or string.sub(ctx.records[id] or '', 1, 1) ~= F.WAITING then return stop or F.DONE end
  local r = records.decode(ctx, id)
  local queue = queues.of(ctx, r.content)
  if carts.unopened(ctx, queues.cart(ctx, queue)) > 0 then return F.DONE end
  return F.DONE .. numbers.text[db.read(ctx, 'ZLEXCOUNT', F.KEY_QUEUE, '[' .. queue.name, '(' .. queues.member(ctx, queue, r))]
end

return waiters
