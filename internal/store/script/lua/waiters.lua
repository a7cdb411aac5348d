-- Serving the waiting list: free units go to the earliest waiter whose whole cart fits.
--
-- A call that cannot finish sets ctx.unserved. A waiter may then still be owed units, so nobody else gets any.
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

-- It is a queue's turn when its cart fits, whatever the limits of its first waiter.
waiters.TURN = {gate = 'gate', limits = false, stock = true}
local ONCE_OPEN = {gate = false, limits = false, stock = true}

-- obstacle returns what keeps a queue from its turn, or F.OPEN.
function waiters.obstacle(ctx, queue)
  return (choose.try(ctx, queues.cart(ctx, queue).lines, false, waiters.TURN))
end

local function read_waiter(ctx, id)
  if not ctx.records[id] then records.read_ahead(ctx, {id}, 1) end
  if string.sub(ctx.records[id] or '', 1, 1) ~= F.WAITING then error('the record of waiter ' .. id .. ' is malformed') end
  return records.decode(ctx, id)
end

-- offer holds a waiter's cart, or ends a waiter whose time is over or who is past a limit.
local function offer(ctx, queue, r)
  if tonumber(r.expires) <= ctx.now then return holds.expire(ctx, r) end
  local claim, seats = plan.sale(ctx, queue.cart, buyers.find(ctx, r.buyer))
  if not claim then return holds.expire(ctx, r, F.BUYER_LIMIT) end
  if seats then require('seats').assign(r, seats) end
  r.state, r.expires = F.HELD, numbers.text[ctx.now + numbers.value[string.match(r.content, '\r(%d+)')]]
  r.content = r.content .. F.PART .. claims.taken(claim.content)
  apply.reservation(ctx, F.OFFERED, r)
end

-- try serves the first waiter of a ready queue if its place is the one that it was lined up with, or else lines
-- it up again or puts it to sleep. It returns false if the call cannot tell who is first.
local function try(ctx, queue, lined_up_at)
  if queue.size == 0 then return true end
  local obstacle = waiters.obstacle(ctx, queue)
  if obstacle ~= F.OPEN then
    triggers.file(ctx, queue, obstacle)
    return true
  end
  if queue.entered then
    triggers.line_up(ctx, queue, 0)
    return false
  end
  local place, id = queues.front(ctx, queue)
  if not place then error('a queue of waiters is missing') end
  if place == lined_up_at then
    offer(ctx, queue, read_waiter(ctx, id))
    place = queues.front(ctx, queue)
  end
  if place then triggers.line_up(ctx, queue, place) end
  return true
end

-- offer_in_order reports whether nobody is left who could have an offer. It always takes one step.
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

-- Nobody is owed units in a closed queue, so it gets only a part of a call.
local function empty_closed(ctx)
  local budget = ctx.work + F.SWEEP_WORK / 2
  for _, queue in ipairs(ctx.triggers.closed) do
    while queue.size > 0 and ctx.work <= budget do
      local _, id = queues.front(ctx, queue)
      if not id then break end
      holds.expire(ctx, read_waiter(ctx, id), F.CLOSED)
    end
  end
  ctx.triggers.closed = {}
end

local function serve(ctx)
  if triggers.pending(ctx) and not offer_in_order(ctx) then ctx.unserved = true else empty_closed(ctx) end
end

-- serve hands on what has come free. It runs before anyone else can take units.
-- Overdue holds go first, since their units may complete an earlier waiter's cart.
function waiters.serve(ctx)
  if not triggers.pending(ctx) or ctx.head.settings.frozen ~= '' then return end
  if context.units_pending(ctx) or ctx.work > F.MAX_WORK then ctx.unserved = true else serve(ctx) end
end

-- catch_up does what time has brought since the last call, and what that call left undone.
function waiters.catch_up(ctx)
  local list = ctx.head.list
  context.restart_work(ctx)
  if list.lapse <= ctx.now then require('sweep').waiters(ctx) end
  context.restart_work(ctx)
  if list.turn > ctx.now or list.waiters == 0 or ctx.head.settings.frozen ~= '' then return waiters.serve(ctx) end
  triggers.pending(ctx)
  if context.units_pending(ctx) or not triggers.resume(ctx) then ctx.unserved = true else serve(ctx) end
end

-- current is holds.current for a waiter.
function waiters.current(ctx, id)
  if ctx.stirred then waiters.serve(ctx) end
  if context.units_pending(ctx) then return end
  local r = records.decode(ctx, id)
  if r.state ~= F.WAITING then return r end
  if tonumber(r.expires) <= ctx.now then
    holds.expire(ctx, r)
  elseif queues.of(ctx, r.content).members == F.INDEX_CLOSED then
    holds.expire(ctx, r, F.CLOSED)
  end
  return r
end

-- are_owed reports whether only a pause or an opening time keeps a waiter from some stocks, or returns F.AGAIN.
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
