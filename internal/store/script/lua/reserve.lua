-- This module implements Reserve. A known id is replayed, and a new one is planned and then taken or refused. Start reading at
-- reserve.orders, at the end.
local apply = require('apply')
local context = require('context')
local counters = require('counters')
local db = require('db')
local numbers = require('numbers')
local plan = require('plan')
local records = require('records')
local reply = require('reply')

local reserve = {}

local apply_reservation, has_room, plan_sale, text = apply.reservation, db.has_room, plan.sale, numbers.text

-- make_carts builds the batch's carts from the flat list that reserve.orders describes. A cart is a list of stock, units, stock,
-- units, with these fields:
--
--   content  its text, as a record holds it
--   hold     how long it is held, or false for a sale
--   units    the sum of its quantities
--   plain    true if it has no choices, pools or seats, so that it can serve as its own claim (see claims.lua)
--
-- The other fields are caches for plan.lua, buyers.lua and ledger.lua. Listing them here sizes the table once.
local function make_carts(values, stocks)
  local carts, count, at = {false}, 0, 1
  while values[at] do
    local size = 2 * values[at + 2]
    local cart = {
      content = values[at], hold = values[at + 1], units = 0, plain = false, passed_at = false, tally = false, kind = false, form = false,
      unpack(values, at + 3, at + 2 + size),
    }
    local plain, units = size > 0, 0
    for i = 1, size, 2 do
      local stock = stocks[cart[i]]
      cart[i] = stock
      if not (stock.terms and stock.terms.plain) then plain = false end
      units = units + cart[i + 1]
    end
    cart.plain, cart.units = plain, units
    count, at = count + 1, at + 3 + size
    carts[count] = cart
  end
  return carts
end

-- read_buyers reads the buyers' records with one command. If any buyer is known, a second command reads those buyers' tallies for
-- the SKUs in their carts.
local function read_buyers(ctx, buyer_ids, carts, runs)
  local buyers = require('buyers')
  if not buyers.read(ctx, buyer_ids) then return end
  local fields, count = {}, 0
  for i = 1, #runs, F.RUN_SIZE do
    local cart, id = carts[runs[i + 1]], buyer_ids[runs[i + 2]]
    for k = 1, id and ctx.buyers[id] and #cart or 0, 2 do
      count = count + 1
      fields[count] = id .. '\t' .. cart[k].name
    end
  end
  buyers.read(ctx, fields, '')
end

-- replay answers an order whose id exists. The order must match the first one, unless the id was ended without a cart. If one of
-- the two was sent by staff in place of a lost order, it cannot match exactly, so the replica compares them.
local function replay(ctx, id, buyer_id, cart, is_resent)
  local known = require('holds').current(ctx, id)
  if not known then return F.AGAIN end
  ctx.work = ctx.work + #known.content / F.BYTES_PER_WORK
  if known.content == '' or records.asked(known.content) == cart.content and known.buyer == buyer_id then return F.REPLAYED .. ctx.records[id] end
  if known.buyer == buyer_id and (is_resent or string.find(known.extras, F.EXTRA_RESENT, 1, true)) then return F.ALIKE .. ctx.records[id] end
  return reply.failure(F.ID_REUSED)
end

-- r is the reservation that is being made. All orders reuse this table, to save an allocation each.
local r = {id = '', state = '', created = '', expires = '', buyer = '', content = '', extras = '', claim = false, seats = false}

-- take makes the reservation for a claim, and returns the answer. note ends its event.
local function take(ctx, id, buyer_id, cart, extras, note, claim, seats)
  local hold = cart.hold
  local kind = hold and F.MADE_HOLD or F.MADE_SALE
  r.id, r.buyer, r.content, r.extras, r.claim, r.seats = id, buyer_id, claim.content, extras, claim, false
  r.state, r.created, r.expires = hold and F.HELD or F.SOLD, ctx.now_hex, hold and text[ctx.now + hold] or ''
  if seats then require('seats').assign(ctx, r, seats) end
  if note then kind = kind .. note end
  if claim == cart then
    apply_reservation(ctx, kind, r)
    return F.AS_ASKED
  end
  if cart.override then ctx.in_format_3 = true end
  return cart.block and require('blocks').take(ctx, cart.block, kind, r) or apply_reservation(ctx, kind, r)
end

-- prepare reads all that an order needs beyond a plain cart. It returns its swap, if it has one, and any answer that stops it.
local function prepare(ctx, buyer_id, cart, options)
  local swap, stop
  if options and (options.replaces or options.exchange) then swap, stop = require('swaps').open(ctx, options, buyer_id, cart) end
  stop = stop or (swap or not cart.plain) and require('carts').inspect(ctx, cart)
  if not stop and cart.from_hold then cart.block, stop = require('blocks').open(ctx, cart.from_hold) end
  return swap, stop
end

-- decide_new decides an order whose id is new. It returns the answer, and whether it made a reservation.
local function decide_new(ctx, id, buyer_id, cart, extras, options)
  local swap, stop
  if options or not cart.plain then swap, stop = prepare(ctx, buyer_id, cart, options) end
  if stop then return stop end
  if buyer_id == '' and plan.needs_buyer(ctx, cart) then return reply.failure(F.BUYER_REQUIRED) end
  -- Waiters get any free units before a new order can.
  if ctx.head.list then
    if ctx.changed_stocks then require('waiters').serve(ctx) end
    if context.units_pending(ctx) then return F.AGAIN end
  end

  local known_buyer = buyer_id ~= '' and ctx.buyers[buyer_id] and buyer_id
  -- detail is the seats if there is a claim, and the refusal if there is none.
  local claim, detail = plan_sale(ctx, cart, known_buyer, swap)
  if not claim then return require('refusals').answer(ctx, id, buyer_id, cart, extras, options, detail) end
  if not has_room(ctx) then return reply.failure(F.FULL) end
  stop = swap and require('swaps').close(ctx, swap, id, claim)
  if stop then return stop end
  local answer = take(ctx, id, buyer_id, cart, extras, options and options.note, claim, detail)
  return swap and swap.passed and require('swaps').ship_passed(ctx, swap, id) or answer, true
end

-- repeat_order is a fast path for anonymous orders identical to r that directly follow it. They would pass every rule that r passed,
-- so only the stock is checked. That saves two thirds of their time. It returns how many it took.
local function repeat_order(ctx, ids, from, to)
  local claim = r.claim
  for i = 1, #claim, 2 do to = math.min(to, from - 1 + math.floor(counters.free(claim[i]) / claim[i + 1])) end
  local count = apply.copies(ctx, r.state == F.HELD and F.MADE_HOLD or F.MADE_SALE, r, ids, from, to)
  reply.add_many(F.AS_ASKED, count)
  return count
end

-- orders decides a batch of orders, and adds an answer for each id. The Go type format.Orders prepares the arguments, which refer to
-- a SKU, a buyer or a cart by its position in these lists:
--
--   ids              the orders' ids
--   skus, buyer_ids  the SKUs and the buyers to read
--   carts            for each distinct cart: its content, its hold, its number of lines, and each line's SKU and quantity.
--                    A cart with choices, seats, a wait, from_hold or override lists no lines, and carts.lua parses its content.
--   runs             for each run of orders that differ only in their ids: its length, the cart, the buyer or zero,
--                    the record's extras, and the options (format.OrderOptions) or false
function reserve.orders(ctx, ids, skus, buyer_ids, carts, runs)
  -- A frozen catalog takes orders with override, which is how staff send lost orders again.
  local stop, frozen = context.cannot_sell(ctx), ctx.head.live and ctx.head.settings.frozen == F.IS_FROZEN
  if stop and not frozen then return reply.add_many(stop, #ids) end
  carts = make_carts(carts, counters.read(ctx, skus))
  if buyer_ids[1] then read_buyers(ctx, buyer_ids, carts, runs) end

  local stored, add, index, read = ctx.records, reply.add, 0, 0
  for i = 1, #runs, F.RUN_SIZE do
    local last, cart, buyer_id = index + runs[i], carts[runs[i + 1]], buyer_ids[runs[i + 2]] or ''
    local extras, options = runs[i + 3], runs[i + 4]
    local is_resent = frozen and options and options.override
    if is_resent then
      extras = extras .. F.EXTRA_RESENT
    elseif stop then
      reply.add_many(stop, last - index)
      index = last
    end
    while index < last do
      index = index + 1
      if index > read then read = records.read_ahead(ctx, ids, index) end
      local id = ids[index]
      local answer, made
      if stored[id] then
        answer = replay(ctx, id, buyer_id, cart, is_resent)
      else
        answer, made = decide_new(ctx, id, buyer_id, cart, extras, options)
      end
      add(answer)
      -- The rest of the run may be copied if this order was plain and anonymous, and nobody is waiting.
      if made and index < last and r.claim == cart and buyer_id == '' and extras == '' and not options and not ctx.head.list then
        index = index + repeat_order(ctx, ids, index + 1, math.min(last, read))
      end
      -- Orders apply in order, so once one must be sent again, so must the rest.
      if answer == F.AGAIN or answer == F.CONFLICT or ctx.work > F.MAX_WORK then return reply.add_many(F.AGAIN, #ids - index) end
    end
  end
end

return reserve
