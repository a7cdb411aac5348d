-- Reserve: a known id is replayed, and a new one is planned and then taken or refused.
local apply = require('apply')
local context = require('context')
local counters = require('counters')
local db = require('db')
local numbers = require('numbers')
local plan = require('plan')
local records = require('records')
local reply = require('reply')

local reserve = {}

local apply_reservation, has_room, sale, text = apply.reservation, db.has_room, plan.sale, numbers.text

-- A cart is what some orders ask for:
--
--   content  its text, as a record holds it
--   hold     for how long it is held, or false for a sale
--   plain    whether it takes just its lines, in which case it is its own claim; carts.lua inspects any other
local function make_carts(values, stocks)
  local carts, count, at = {false}, 0, 1
  while values[at] do
    local size = 2 * values[at + 2]
    local cart = {
      content = values[at], hold = values[at + 1], units = 0, plain = false, passed = false, tally = false, kind = false, form = false,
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

-- read_buyers reads the buyers with one command, and with another what those who have come before own of their carts.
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

local function replay(ctx, id, buyer_id, cart)
  local known = require('holds').current(ctx, id)
  if not known then return F.AGAIN end
  ctx.work = ctx.work + #known.content / F.BYTES_PER_WORK
  if known.content ~= '' and (records.asked(known.content) ~= cart.content or known.buyer ~= buyer_id) then return reply.failure(F.ID_REUSED) end
  return F.REPLAYED .. ctx.records[id]
end

-- The reservation that is being made. One table serves for all of them.
local r = {id = '', state = '', created = '', expires = '', buyer = '', content = '', extras = '', claim = false, seats = false}

-- take makes the reservation of a plan. It returns the answer, and true.
local function take(ctx, id, buyer_id, cart, extras, claim, seats)
  local hold = cart.hold
  r.id, r.buyer, r.content, r.extras, r.claim, r.seats = id, buyer_id, claim.content, extras, claim, false
  r.state, r.created, r.expires = hold and F.HELD or F.SOLD, ctx.now_hex, hold and text[ctx.now + hold] or ''
  if seats then require('seats').assign(r, seats) end
  local raw = apply_reservation(ctx, hold and F.MADE_HOLD or F.MADE_SALE, r)
  return claim == cart and F.AS_ASKED or raw, true
end

-- admit decides an order whose id is new. It returns the answer, and whether it made a reservation.
local function admit(ctx, id, buyer_id, cart, extras, options)
  local swap, stop
  if options and (options.replaces or options.exchange) then swap, stop = require('swaps').open(ctx, options, buyer_id) end
  stop = stop or (swap or not cart.plain) and require('carts').inspect(ctx, cart)
  if stop then return stop end
  if buyer_id == '' and plan.needs_buyer(ctx, cart) then return reply.failure(F.BUYER_REQUIRED) end
  if ctx.head.list then
    if ctx.stirred then require('waiters').serve(ctx) end
    if context.units_pending(ctx) then return F.AGAIN end
  end

  local claim, detail = sale(ctx, cart, buyer_id ~= '' and ctx.buyers[buyer_id] and buyer_id, swap)
  if not claim then return require('refusals').answer(ctx, id, buyer_id, cart, extras, options, detail) end
  if not has_room(ctx) then return reply.failure(F.FULL) end
  if swap then require('swaps').close(ctx, swap, id) end
  return take(ctx, id, buyer_id, cart, extras, claim, detail)
end

-- repeat_order is a short cut for the anonymous orders that follow r and are just like it. They would pass every
-- rule that it has passed, so only the stock can stop them. It saves two thirds of their time, and returns how many it took.
local function repeat_order(ctx, ids, from, to)
  local claim = r.claim
  for i = 1, #claim, 2 do to = math.min(to, from - 1 + math.floor(counters.free(claim[i]) / claim[i + 1])) end
  local count = apply.copies(ctx, r.state == F.HELD and F.MADE_HOLD or F.MADE_SALE, r, ids, from, to)
  reply.add_many(F.AS_ASKED, count)
  return count
end

-- The replica has prepared the arguments, in which a SKU, a buyer or a cart is given by its position:
--
--   skus, buyer_ids  what to read
--   carts            for each: its content, its hold, how many lines follow, and each line's SKU and quantity.
--                    Only a cart that has no choices, seats or wait has its lines here.
--   runs             for each run of like orders: how many ids it covers, the cart, the buyer or zero, the record's
--                    extras, and false or else options: retry, wait and lot, replaces, exchange
function reserve.orders(ctx, ids, skus, buyer_ids, carts, runs)
  local stop = context.cannot_sell(ctx)
  if stop then return reply.add_many(stop, #ids) end
  carts = make_carts(carts, counters.read(ctx, skus))
  if buyer_ids[1] then read_buyers(ctx, buyer_ids, carts, runs) end

  local stored, add, row, read = ctx.records, reply.add, 0, 0
  for i = 1, #runs, F.RUN_SIZE do
    local last, cart, buyer_id, extras, options = row + runs[i], carts[runs[i + 1]], buyer_ids[runs[i + 2]] or '', runs[i + 3], runs[i + 4]
    while row < last do
      row = row + 1
      if row > read then read = records.read_ahead(ctx, ids, row) end
      local id = ids[row]
      local answer, made
      if stored[id] then answer = replay(ctx, id, buyer_id, cart) else answer, made = admit(ctx, id, buyer_id, cart, extras, options) end
      add(answer)
      if made and row < last and r.claim == cart and buyer_id == '' and extras == '' and not options and not ctx.head.list then
        row = row + repeat_order(ctx, ids, row + 1, math.min(last, read))
      end
      -- Orders apply in order, so all that follow one that must wait, wait too.
      if answer == F.AGAIN or answer == F.CONFLICT or ctx.work > F.MAX_WORK then return reply.add_many(F.AGAIN, #ids - row) end
    end
  end
end

return reserve
