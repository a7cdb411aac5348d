-- Serving the waiting list: free units go to the earliest waiter whose whole cart fits.
--
-- head.list.turn is when every queue must be tried again: at an opening or a closing,
-- or at once if a call ran out of work. Such a call sets one of these:
--
--   ctx.unserved       a waiter may still be owed units, so nobody else gets any
--   ctx.closed_queues  the queues of closed sales that still have waiters
local buyers = require('buyers')
local carts = require('carts')
local choose = require('choose')
local claims = require('claims')
local context = require('context')
local counters = require('counters')
local db = require('db')
local expiry = require('expiry')
local numbers = require('numbers')
local plan = require('plan')
local queues = require('queues')
local records = require('records')

local waiters = {}

-- It is a queue's turn when its cart fits, whatever the limits of its first waiter.
waiters.TURN = {gate = 'gate', limits = false, stock = true}
local ONCE_OPEN = {gate = false, limits = false, stock = true}

-- obstacle returns what keeps a queue from its turn, or F.OPEN.
function waiters.obstacle(ctx, queue)
  return (choose.try(ctx, queue.cart, nil, waiters.TURN))
end

local function expire(ctx, r, cause)
  queues.finish(ctx, F.HOLD_EXPIRED .. numbers.text[cause or F.SOLD_OUT], r, F.EXPIRED)
end

local function offer(ctx, r, claim, seats)
  local queue, head = queues.leave(ctx, r), ctx.head
  local expires = ctx.now + numbers.value[string.match(r.content, '\r(%d+)')]
  claims.move(ctx, claim, 1, 0)
  buyers.add(ctx, r.buyer, claim, 1)
  expiry.add(ctx, F.KEY_EXPIRY, expires, r.id)
  if seats then r.extras = require('seats').take(ctx, seats) .. r.extras end
  head.live, head.holds = head.live + 1, head.holds + 1
  r.state, r.expires, r.content = F.HELD, numbers.text[expires], r.content .. F.PART .. claims.taken(claim.content)
  records.update(ctx, F.OFFERED .. queues.tag(queue), r)
end

-- serve_first makes an offer to a queue's first waiter, or ends that waiter. It reports whether
-- it was the queue's turn, and returns the claim of an offer.
local function serve_first(ctx, queue)
  local r = queues.first(ctx, queue)
  local claim, seats = plan.sale(ctx, queue.cart, buyers.find(ctx, r.buyer))
  if not claim and waiters.obstacle(ctx, queue) ~= F.OPEN then return false end
  if numbers.value[r.expires] <= ctx.now then
    expire(ctx, r)
  elseif claim then
    offer(ctx, r, claim, seats)
    return true, claim
  else
    expire(ctx, r, F.BUYER_LIMIT)
  end
  return true
end

-- line_up puts a queue among those whose turn it is, by its first waiter's place, earliest last.
-- Those who entered in this call are not stored yet, so such a queue comes first and ends the call's serving.
local function line_up(ctx, fitting, queue)
  local place = queue.entered and -1 or queue.size > 0 and queues.front(ctx, queue)
  if not place then return end
  local low, high = 1, #fitting + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if fitting[fitting[middle]] > place then low = middle + 1 else high = middle end
  end
  table.insert(fitting, low, queue)
  fitting[queue] = place
end

-- add_fitting lines up those of some queues whose turn it is. It returns those that are closed.
local function add_fitting(ctx, fitting, list)
  local closed = {}
  if list[1] then queues.inspect(ctx, list) end
  for _, queue in ipairs(list) do
    local obstacle = not fitting[queue] and waiters.obstacle(ctx, queue)
    if obstacle == F.OPEN then line_up(ctx, fitting, queue) end
    if obstacle == F.CLOSED then closed[#closed + 1] = queue end
  end
  return closed
end

-- offer_in_order serves the queues that are lined up, earliest waiter first. It reports whether it finished.
local function offer_in_order(ctx, fitting, budget)
  while fitting[1] do
    local queue = table.remove(fitting)
    if queue.entered then return false end
    local served, claim = serve_first(ctx, queue)
    fitting[queue] = nil
    if served then line_up(ctx, fitting, queue) end
    if claim then add_fitting(ctx, fitting, queues.fickle(ctx, claim)) end
    if served and ctx.work > budget then return not fitting[1] end
  end
  return true
end

local function empty_closed(ctx, closed, budget)
  for _, queue in ipairs(closed) do
    while queue.size > 0 and ctx.work <= budget and queues.front(ctx, queue) do expire(ctx, queues.first(ctx, queue), F.CLOSED) end
    if queue.size > 0 then
      ctx.closed_queues = ctx.closed_queues or {}
      ctx.closed_queues[queue] = true
    end
  end
end

-- watch_rules brings the list's turn forward to the next time at which a cart's gates change.
function waiters.watch_rules(ctx, cart)
  local list = ctx.head.list
  for _, rules in ipairs(carts.rules(ctx, cart)) do list.turn = math.min(list.turn, rules.next) end
end

-- touching returns the queues that name any of some stocks, or all for no list.
local function touching(ctx, stocks)
  local found = {}
  for _, queue in ipairs(queues.directory(ctx)) do
    local touches = not stocks or #stocks > 16
    for i = 1, touches and 0 or #stocks do touches = touches or queues.touches(queue, stocks[i]) end
    if touches and queue.size > 0 then found[#found + 1] = queue end
  end
  queues.inspect(ctx, found)
  ctx.work = ctx.work + #ctx.queues / 8
  return found
end

local function stirred_with_waiters(ctx)
  local stocks = {}
  counters.load(ctx)
  for stock in pairs(ctx.stirred) do
    if stock.terms and stock.terms.waiting > 0 then stocks[#stocks + 1] = stock end
  end
  return stocks
end

-- review notes when all the queues must next be tried, and ends a draw that nobody waits for.
local function review(ctx, all)
  local list, drawing = ctx.head.list, false
  list.turn, ctx.changed = F.NEVER, true
  for _, queue in ipairs(all) do
    waiters.watch_rules(ctx, queue.cart)
    drawing = drawing or list.draw > 0 and carts.awaits_opening(ctx, queue.cart)
  end
  if not drawing then list.draw = 0 end
end

-- pass tries the queues that name some stocks, or all, and reports whether nobody is left who could have an offer.
local function pass(ctx, stocks)
  local spent = ctx.work
  local fitting, tried = {}, touching(ctx, stocks)
  if not stocks then review(ctx, tried) end
  local closed = add_fitting(ctx, fitting, tried)
  -- Trying the queues is bounded by their limits, and must leave room for progress.
  local tried_work, allowance = ctx.work, math.min(F.SWEEP_WORK, F.MAX_WORK - spent)
  if not offer_in_order(ctx, fitting, tried_work + allowance) then return false end
  empty_closed(ctx, closed, tried_work + allowance / 2) -- nobody is owed units there, so other catalogs come first
  return true
end

-- serve hands on what has come free since it last ran. It runs before anyone else can take units.
function waiters.serve(ctx)
  if not ctx.stirred and not ctx.rules_changed or ctx.unserved or ctx.head.frozen ~= '' then return end
  local stocks = not ctx.rules_changed and stirred_with_waiters(ctx)
  ctx.stirred, ctx.rules_changed = nil, nil
  if stocks and not stocks[1] then return end
  -- Overdue holds go first, since their units may complete an earlier waiter's cart.
  ctx.unserved = context.behind(ctx) or ctx.work > F.MAX_WORK or not pass(ctx, stocks)
  if ctx.unserved or ctx.closed_queues or ctx.rules_changed then ctx.head.list.turn, ctx.changed = F.AT_ONCE, true end
end

-- count_unopened returns how many of the SKUs that waiters name have yet to open. A draw ends if a new rule raises it.
function waiters.count_unopened(ctx)
  local count, work = 0, ctx.work
  for _, queue in ipairs(touching(ctx)) do
    for i = 1, queue.cart.size, 2 do count = count + (carts.is_unopened(ctx, queue.cart[i]) and 1 or 0) end
  end
  ctx.work = work
  return count
end

-- took notes that a sale has taken a claim.
function waiters.took(ctx, claim)
  local waited = false
  for i = 1, claim.size, 2 do waited = waited or claim[i].terms.waiting > 0 end
  if not waited or not queues.fickle(ctx, claim)[1] then return end
  for i = 1, claim.size, 2 do counters.stir(ctx, claim[i]) end
end

-- catch_up does what time has brought since the last call.
function waiters.catch_up(ctx)
  local list = ctx.head.list
  if list.waiters == 0 then
    list.lapse = expiry.drop(ctx, F.KEY_DEADLINES, F.NEVER - 1) < F.NEVER and F.AT_ONCE or F.NEVER
  elseif list.lapse <= ctx.now then
    list.lapse = F.NEVER
    local lapse = expiry.sweep(ctx, F.KEY_DEADLINES, F.WAITING, expire)
    list.lapse = math.min(list.lapse, lapse)
  end
  context.restart_work(ctx)
  ctx.rules_changed = list.turn <= ctx.now
  waiters.serve(ctx)
end

-- current is holds.current for a waiter.
function waiters.current(ctx, r)
  waiters.serve(ctx)
  if context.behind(ctx) then return nil, F.AGAIN end
  if ctx.records[r.id] then r = records.decode(ctx, r.id, ctx.records[r.id]) end
  if r.state ~= F.WAITING then return r end
  if numbers.value[r.expires] <= ctx.now then
    expire(ctx, r)
  elseif ctx.closed_queues and ctx.closed_queues[queues.of(ctx, r.content)] then
    expire(ctx, r, F.CLOSED)
  end
  return r
end

-- are_owed reports whether only a pause or an opening time keeps a waiter from some stocks.
function waiters.are_owed(ctx, stocks)
  for _, queue in ipairs(touching(ctx, stocks)) do
    local touches = false
    for _, stock in ipairs(stocks) do touches = touches or queues.touches(queue, stock) end
    if touches and waiters.obstacle(ctx, queue) ~= F.CLOSED and choose.try(ctx, queue.cart, nil, ONCE_OPEN) == F.OPEN then return true end
  end
  return false
end

-- A query. args: a waiter's id. The answer is how many wait ahead in its queue, or empty before the opening.
function waiters.ahead(ctx, args)
  local stop, score = context.behind(ctx), db.read(ctx, 'ZSCORE', F.KEY_QUEUE, args[1])
  if stop or not score then return stop or F.DONE end
  local number = math.floor(tonumber(score) / F.PLACES)
  local queue = queues.directory(ctx).by_number[number]
  queues.inspect(ctx, {queue})
  if carts.awaits_opening(ctx, queue.cart) then return F.DONE end
  local others = db.read(ctx, 'ZCOUNT', F.KEY_QUEUE, '-inf', '(' .. numbers.text[number * F.PLACES])
  return F.DONE .. numbers.text[db.read(ctx, 'ZRANK', F.KEY_QUEUE, args[1]) - others]
end

return waiters
