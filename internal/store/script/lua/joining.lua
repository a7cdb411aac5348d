-- This module adds orders to the waiting list, and runs the draw.
--
-- Places count up as waiters join. A draw reserves a range of places when the first cart arrives that names an unopened SKU, and
-- gives each entrant a random place in that range. Entrants are therefore behind those who were already waiting, and ahead of all
-- who join later. A draw ends when nobody is waiting for an opening.
local apply = require('apply')
local carts = require('carts')
local choose = require('choose')
local context = require('context')
local db = require('db')
local fields = require('fields')
local lists = require('lists')
local numbers = require('numbers')
local plan = require('plan')
local queues = require('queues')
local reply = require('reply')
local terms = require('terms')
local triggers = require('triggers')
local waiters = require('waiters')

local joining = {}

local ELIGIBLE = plan.mode({gate = 'once_open', stock = false})
local LIMITS_ONLY = plan.mode({gate = false, sizes = false, stock = false})

-- ineligible returns a refusal if the cart may not wait. It may wait only if a lack of stock or a future opening is all that stops
-- it.
local function ineligible(ctx, cart, buyer, refusal)
  if refusal.code ~= F.SOLD_OUT and refusal.code ~= F.NOT_OPEN then return refusal end
  local claim, other = choose.cart(ctx, cart, buyer, ELIGIBLE)
  if not claim then return other end
  -- An alternative may be in stock and blocked only by this buyer's limit. Waiting would not help with that.
  claim = cart.chooses and choose.cart(ctx, cart, false, waiters.IGNORE_LIMITS)
  for i = 1, claim and #claim or 0, 2 do
    if plan.obstacle(ctx, LIMITS_ONLY, buyer, claim[i], claim[i + 1]) ~= F.OPEN then
      return {code = F.BUYER_LIMIT, stock = claim[i]}
    end
  end
end

local function already_waiting(ctx, cart, buyer_id)
  for _, stock in ipairs(cart.counters) do
    if stock.terms.waiting > 0 and fields.get(ctx, F.KEY_META, queues.wait_field(buyer_id, stock)) ~= '' then
      return {code = F.BUYER_LIMIT, stock = stock, already_waiting = true}
    end
  end
end

-- has_room_for checks the limits of the waiting list. Places run out only after 8,000 draws during which the list is never empty.
local function has_room_for(ctx, queue)
  local list, count, names, bytes = ctx.head.list, 0, 0, 0
  if queue.size == 0 then count, names, bytes = queues.usage(ctx, queue) end
  local fits = list.carts + count <= F.MAX_QUEUES and list.names + names <= F.MAX_QUEUE_NAMES and list.bytes + bytes <= F.MAX_QUEUE_BYTES
  return (count == 0 or fits) and list.place + F.DRAW_PLACES < F.PLACES
end

-- could_overtake reports whether a place in the draw could let a cart take an open SKU ahead of an earlier waiter. That is one who
-- joined after the draw began, and waits only for open SKUs. It may return F.AGAIN.
local function could_overtake(ctx, cart)
  if not cart.open then
    cart.open = {}
    for _, line in ipairs(cart.lines) do
      for _, stock in ipairs(line.stocks) do
        if not carts.is_unopened(ctx, stock) then
          table.insert(cart.open, stock)
          for _, pool in ipairs(terms.pools(ctx, stock)) do table.insert(cart.open, pool.stock) end
        end
      end
    end
  end
  local found = triggers.any_queue(ctx, cart.open, function(queue)
    return queue.unopened == 0 and queues.has_place_from(ctx, queue, ctx.head.list.draw)
  end)
  return found and (context.anything_pending(ctx) or found)
end

-- next_place returns a new waiter's place, or nothing if the order must be sent again. A cart that could overtake a waiter is placed
-- after the draw.
local function next_place(ctx, cart, draw_place)
  local list = ctx.head.list
  if list.unopened == 0 then list.draw = 0 end
  cart.unopened = cart.unopened or carts.unopened(ctx, cart)
  if cart.unopened > 0 then
    local behind = list.draw > 0 and could_overtake(ctx, cart)
    if behind == F.AGAIN then return end
    if list.draw == 0 then list.draw, list.place = list.place + 1, list.place + F.DRAW_PLACES end
    if not behind then return list.draw + draw_place end
  end
  list.place = list.place + 1
  return list.place
end

local function start_list(ctx)
  local head = ctx.head
  if not head.list and db.read(ctx, 'ZCARD', F.KEY_QUEUE) > 1 then reply.impossible('the number of waiters') end
  local wait_due = head.list and head.list.wait_due or F.NEVER
  head.list = lists.decode(F.NO_LIST)
  head.list.wait_due = wait_due
end

-- join tries to put a refused order on the waiting list. It returns the answer, or nil and the refusal to report.
function joining.join(ctx, id, buyer_id, cart, extras, options, refusal)
  if context.units_pending(ctx) then return F.AGAIN end
  if refusal.obstacle == nil then refusal.obstacle = ineligible(ctx, cart, ctx.buyers[buyer_id] and buyer_id, refusal) or false end
  if refusal.obstacle then return nil, refusal.obstacle end
  local waiting = already_waiting(ctx, cart, buyer_id)
  if waiting then return context.anything_pending(ctx), waiting end
  if not db.has_room(ctx) then return reply.failure(F.FULL) end

  if not ctx.head.list or ctx.head.list.waiters == 0 then start_list(ctx) end
  local queue = cart.queue or queues.of(ctx, cart.content)
  cart.queue = queue
  if not has_room_for(ctx, queue) then return context.anything_pending(ctx) or reply.failure(F.LIST_FULL) end
  local place = next_place(ctx, cart, options.draw_place)
  if not place then return F.AGAIN end
  apply.reservation(ctx, F.JOINED, {
    id = id, state = F.WAITING, created = ctx.now_hex, expires = numbers.text[ctx.now + options.wait], buyer = buyer_id,
    content = cart.content, extras = extras, place = place, queue = queue,
  })
  if queue.size == 1 then triggers.add(ctx, queue, waiters.obstacle(ctx, queue)) end
  return F.ON_THE_LIST
end

return joining
