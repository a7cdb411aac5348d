-- Reserve: a known id is replayed, and a new one is planned and then applied or refused.
local carts = require('carts')
local claims = require('claims')
local context = require('context')
local counters = require('counters')
local db = require('db')
local numbers = require('numbers')
local plan = require('plan')
local records = require('records')
local reply = require('reply')

local reserve = {}

local move, sale, has_room = claims.move, plan.sale, db.has_room

-- prepare gives a cart's options, for this catalog, the head of its records and, for a hold, the expiry group that their ids join.
local function prepare(ctx, options)
  local stamp, expires = ctx.now_hex .. ctx.seq_hex, options.hold and ctx.now + options.hold
  options.head = expires and F.HELD .. stamp .. ',' .. numbers.text[expires] or F.SOLD .. stamp
  options.group = expires and require('expiry').group(ctx, F.KEY_EXPIRY, expires)
  options.prepared = ctx
  records.writer(ctx)
end

-- apply makes a reservation of a plan, and returns its answer.
local function apply(ctx, id, buyer_id, cart, extras, claim, seats)
  local options, head, kind = cart.options, ctx.head, F.MADE_SALE
  if options.prepared ~= ctx then prepare(ctx, options) end
  local group = options.group
  if group then
    group[#group + 1], head.holds, kind = id, head.holds + 1, F.MADE_HOLD
    move(ctx, claim, 1, 0)
  else
    move(ctx, claim, 0, 1)
  end
  head.live = head.live + 1
  if head.list then require('waiters').took(ctx, claim) end
  if buyer_id ~= '' then ctx.record_order(buyer_id, claim, id) end
  if seats then extras = require('seats').take(ctx, seats) .. extras end
  local raw = ctx.put(kind, id, options.head, buyer_id, claim.content, extras)
  return claim == cart and F.AS_ASKED or raw
end

local function replay(ctx, id, raw, buyer_id, cart)
  local r, again = require('holds').current(ctx, id, raw)
  if not r then return again end
  if r.content ~= '' and (records.asked(r.content) ~= cart.content or r.buyer ~= buyer_id) then return reply.failure(F.ID_REUSED) end
  return F.REPLAYED .. r.raw
end

-- admit decides an order whose id is new.
local function admit(ctx, id, buyer_id, cart, extras, retry, lot)
  local options, swap = cart.options, nil
  if options.swaps then
    local stop
    swap, stop = require('swaps').open(ctx, options, buyer_id)
    if stop then return stop end
  end
  if cart.failure then return cart.failure end
  if buyer_id == '' and cart.limited then return reply.failure(F.BUYER_REQUIRED) end
  if ctx.head.list then
    require('waiters').serve(ctx)
    if context.behind(ctx) then return F.AGAIN end
  end

  local buyer = buyer_id ~= '' and ctx.buyers[buyer_id] and require('buyers').find(ctx, buyer_id)
  local claim, detail
  if swap then
    claim, detail = require('choose').cart(ctx, cart, buyer, plan.SALE, swap)
  else
    claim, detail = sale(ctx, cart, buyer)
  end
  if claim then
    if not has_room(ctx) then return reply.failure(F.FULL) end
    if swap then require('swaps').close(ctx, swap, id) end
    return apply(ctx, id, buyer_id, cart, extras, claim, detail)
  end

  if options.wait then
    local answer
    answer, detail = require('joining').join(ctx, id, buyer_id, cart, extras, lot, detail)
    if answer then return answer end
  end
  return require('refusals').answer(ctx, id, buyer, cart, detail, retry)
end

-- take_run is a short cut for a run of anonymous orders for the same plain cart, which
-- it judges and takes as one, at a third of admit's cost. The property test holds the
-- two equal. It stops at an id that is known, and returns the first row that it leaves.
local function take_run(ctx, ids, stored, from, to, cart)
  local options = cart.options
  if cart.claim ~= cart or cart.failure or cart.limited or options.swaps or ctx.head.list then return from end
  if ctx.records[ids[from]] or stored[from] or not plan.fits(ctx, cart, nil, to - from + 1) or not has_room(ctx) then return from end

  if options.prepared ~= ctx then prepare(ctx, options) end
  local head, group = ctx.head, options.group
  local row = ctx.put_run(group and F.MADE_HOLD or F.MADE_SALE, ids, stored, from, to, options.head, cart.content)
  local orders = row - from
  for at = from, group and row - 1 or 0 do group[#group + 1] = ids[at] end
  head.live, head.holds = head.live + orders, head.holds + (group and orders or 0)
  move(ctx, cart, group and orders or 0, group and 0 or orders)
  reply.add_many(F.AS_ASKED, orders)
  return row
end

-- read_ahead decodes the carts, and reads their stocks and the buyers with one command each.
local function read_ahead(ctx, runs)
  local known, buyer_ids, buyer_count = {}, {}, 0
  for i = 1, #runs, F.RUN_SIZE do
    local buyer_id, cart = runs[i + 1], runs[i + 2]
    if buyer_id ~= '' then
      buyer_count = buyer_count + 1
      buyer_ids[buyer_count] = buyer_id
    end
    if not known[cart] then known[cart] = carts.decode(ctx, cart) end
  end
  counters.load(ctx)
  if buyer_count > 0 then
    require('buyers').load(ctx, buyer_ids)
    ctx.record_order = require('buyers').recorder(ctx)
  end
  return known
end

-- runs has six values for each run of like orders: how many ids it covers, the
-- buyer, the cart, the extras, whether they are retries, and a waiter's lot.
function reserve.orders(ctx, runs, ids)
  local stop = context.frozen_or_no_catalog(ctx) or ctx.work > F.MAX_WORK and F.AGAIN
  if stop then return reply.add_many(stop, #ids) end
  local known, stored = read_ahead(ctx, runs), db.fetch(ctx, F.KEY_RESERVATIONS, ids)
  local written, add, last = ctx.records, reply.add, 0
  for i = 1, #runs, F.RUN_SIZE do
    local first, buyer_id, cart, extras = last + 1, runs[i + 1], known[runs[i + 2]], runs[i + 3]
    last = last + runs[i]
    if cart.limited == nil then carts.inspect(ctx, cart) end
    if last > first and buyer_id == '' and extras == '' then first = take_run(ctx, ids, stored, first, last, cart) end
    for row = first, last do
      local id = ids[row]
      local raw = written[id] or stored[row]
      local answer = raw and replay(ctx, id, raw, buyer_id, cart) or admit(ctx, id, buyer_id, cart, extras, runs[i + 4], runs[i + 5])
      add(answer)
      -- Orders apply in order, so all that follow one that must wait, wait too.
      if answer == F.AGAIN or ctx.work > F.MAX_WORK then return reply.add_many(F.AGAIN, #ids - row) end
    end
  end
end

return reserve
