-- Joining the waiting list, and the draw.
--
-- Places count up as waiters join. A draw sets aside a range of them when its first
-- entrant comes, and gives each entrant a random one of that range. Entrants are thus
-- behind those who were waiting already, and ahead of all who join later. A draw ends
-- when nobody waits for an opening.
local buyers = require('buyers')
local carts = require('carts')
local choose = require('choose')
local context = require('context')
local db = require('db')
local expiry = require('expiry')
local numbers = require('numbers')
local plan = require('plan')
local queues = require('queues')
local records = require('records')
local reply = require('reply')
local waiters = require('waiters')

local joining = {}

local ELIGIBLE = {gate = 'once_open', limits = true, stock = false}

-- ineligible returns the refusal of a cart that more than the stock or the opening stands in the way of.
local function ineligible(ctx, cart, buyer, refusal)
  if refusal.code ~= F.SOLD_OUT and refusal.code ~= F.NOT_OPEN then return refusal end
  local claim, other = choose.cart(ctx, cart, buyer, ELIGIBLE)
  if not claim then return other end
  -- An alternative may be there to be had, and only this buyer's limit in the way.
  claim = cart.options.chooses and choose.cart(ctx, cart, nil, waiters.TURN)
  for i = 1, claim and claim.size or 0, 2 do
    if plan.obstacle(ctx, ELIGIBLE, false, buyer, claim[i], claim[i + 1], 0, 0) ~= F.OPEN then
      return {code = F.BUYER_LIMIT, stock = claim[i]}
    end
  end
end

local function already_waiting(ctx, cart, buyer)
  for number in string.gmatch(buyer.queues, '%d+') do
    local queue = queues.directory(ctx).by_number[numbers.value[number]]
    for _, stock in ipairs(carts.counters(cart)) do
      if queues.touches(queue, stock) then return {code = F.BUYER_LIMIT, stock = stock, already_waiting = true} end
    end
  end
end

-- size_of is what a queue counts against the list's limits: its SKUs, pools and runs of seats, and its bytes.
local function size_of(queue)
  local _, tabs = string.gsub(queue.touched, '\t', '')
  local _, seat_marks = string.gsub(queue.lines, F.SEAT, '')
  return tabs - 1 + seat_marks / 3, #queue.touched + #queue.lines
end

local function has_room_for(directory, queue)
  local count, names, bytes = 1, size_of(queue)
  for _, other in ipairs(directory) do
    if other.size > 0 then
      if not other.names then other.names, other.bytes = size_of(other) end
      count, names, bytes = count + 1, names + other.names, bytes + other.bytes
    end
  end
  return count <= F.MAX_QUEUES and names <= F.MAX_QUEUE_NAMES and bytes <= F.MAX_QUEUE_BYTES
end

-- queue_for returns a cart's queue, which it makes if there is room for another.
local function queue_for(ctx, cart)
  local directory, queue = queues.directory(ctx), queues.of(ctx, cart.content)
  if queue and queue.size > 0 then return queue end
  local names = {}
  for i, stock in ipairs(carts.counters(cart)) do names[i] = stock.name end
  queue = {number = 0, size = 0, touched = '\t' .. table.concat(names, '\t') .. '\t', lines = string.match(cart.content, '^[^\r]*')}
  ctx.work = ctx.work + #directory / 8
  if not has_room_for(directory, queue) then return end
  while directory.by_number[queue.number] and directory.by_number[queue.number].size > 0 do queue.number = queue.number + 1 end
  directory[#directory + 1], directory.by_lines[queue.lines], directory.by_number[queue.number] = queue, queue, queue
  return queue
end

-- next_place returns nothing once the places have run out, which takes 8,000 draws with the list never empty.
local function next_place(ctx, draws, lot)
  local list = ctx.head.list
  if list.place + F.DRAW_PLACES >= F.PLACES then return end
  if draws and list.draw == 0 then list.draw, list.place = list.place + 1, list.place + F.DRAW_PLACES end
  if draws and lot then return list.draw + lot end
  list.place = list.place + 1
  return list.place
end

-- could_overtake reports whether a cart names an open SKU for which somebody waits who needs no opening.
local function could_overtake(ctx, cart)
  for i = 1, cart.size, 2 do
    local counters = not carts.is_unopened(ctx, cart[i]) and carts.counters({cart[i], 0, size = 2}) or {}
    for _, queue in ipairs(counters[1] and queues.directory(ctx) or {}) do
      for _, stock in ipairs(counters) do
        if queue.size > 0 and queues.touches(queue, stock) then
          queues.inspect(ctx, {queue})
          if not carts.needs_opening(ctx, queue.cart) then return true end
        end
      end
    end
  end
  return false
end

-- join answers an order with a wait that has a refusal, or returns nothing and the refusal that stands.
-- lot is the order's random number for a draw.
function joining.join(ctx, id, buyer_id, cart, extras, lot, refusal)
  if context.behind(ctx) then return F.AGAIN end
  local buyer = buyers.find(ctx, buyer_id)
  if refusal.obstacle == nil then refusal.obstacle = ineligible(ctx, cart, buyer, refusal) or false end
  if refusal.obstacle then return nil, refusal.obstacle end
  local waiting = buyer and already_waiting(ctx, cart, buyer)
  if waiting then return context.untidy(ctx), waiting end
  if not db.has_room(ctx) then return reply.failure(F.FULL) end

  local head = ctx.head
  local queue = cart.queue and cart.queue.size > 0 and cart.queue or queue_for(ctx, cart)
  if not head.list or head.list.waiters == 0 then
    head.list = {waiters = 0, lapse = head.list and head.list.lapse or F.NEVER, turn = F.NEVER, place = 0, draw = 0}
  end
  if cart.queue ~= queue then cart.draws = carts.awaits_opening(ctx, cart) end
  local place = queue and next_place(ctx, cart.draws, cart.draws and not could_overtake(ctx, cart) and lot)
  if not place then return context.untidy(ctx) or reply.failure(F.LIST_FULL) end
  if cart.queue ~= queue then waiters.watch_rules(ctx, cart) end
  cart.queue = queue

  local expires = ctx.now + cart.options.wait
  queues.enter(ctx, queue, id, buyer_id, place)
  expiry.add(ctx, F.KEY_DEADLINES, expires, id)
  local record_head = F.WAITING .. ctx.now_hex .. ctx.seq_hex .. ',' .. numbers.text[expires]
  records.writer(ctx).put(F.JOINED .. queues.tag(queue), id, record_head, buyer_id, cart.content, extras)
  return F.ON_THE_LIST
end

return joining
