-- A swap is what an order gives back in return for its cart: a hold that it replaces, or sold units that it exchanges. swaps.open
-- changes nothing, and swaps.close gives the units back once the new cart is certain. A swap has these fields for choose.lua:
--
--   back                 the units that each counter gets back, and seats the items whose seats come free
--   own_back, own_units  the units of each counter, and in all, that no longer count for the new cart's buyer
--   lines                the units of each stock that the new cart may keep whatever the times or a pause
local claims = require('claims')
local counters = require('counters')
local holds = require('holds')
local items = require('items')
local numbers = require('numbers')
local records = require('records')
local reply = require('reply')

local swaps = {}

local function by_counter(claim)
  local units = {}
  for i = 1, #claim, 2 do units[claim[i]] = claim[i + 1] end
  return units
end

local function describe(ctx, swap, taken, seats)
  local claim = claims.of(ctx, taken)
  swap.seats, swap.back, swap.lines = seats ~= '' and items.decode(seats), by_counter(claim), {}
  swap.own_back, swap.own_units = swap.same_buyer and by_counter(claim) or {}, swap.same_buyer and claim.units or 0
  for sku, quantity in string.gmatch(taken, F.ITEM_PATTERN) do swap.lines[ctx.stocks[sku]] = tonumber(quantity) end
  counters.load(ctx)
  return swap
end

-- through_block changes the swap of a hold whose units will go back to a block. They help only a cart that takes from the same block.
local function through_block(ctx, swap, block, cart)
  local portion = require('blocks').portion(ctx, block, swap.r.content)
  if records.options(cart.content) == block.r.id then swap.portion, swap.block_seats = portion, swap.seats else swap.lines = {} end
  swap.back, swap.seats = by_counter(portion.free), false
  -- Units that go back to the buyer's own block still count against the buyer's limits.
  if swap.same_buyer and block.r.buyer == swap.r.buyer and not swap.portion then
    swap.own_back, swap.own_units = swap.back, math.max(0, swap.own_units - portion.claim.units)
  end
  return swap
end

-- suppose frees a swap's seats, and its units in a block, for the time of a plan. A sign of -1 takes them back.
function swaps.suppose(ctx, swap, sign)
  if swap.seats then require('seats').move(ctx, swap.seats, -sign) end
  if swap.portion then require('blocks').shift(ctx, swap.portion, swap.block_seats, sign) end
end

-- passing returns the shipped items of an exchange that pass to some lines, given by SKU. It also returns a SKU of which some do not.
local function passing(sale, lines)
  local passed, others = {}, nil
  for _, item in ipairs(items.decode(sale.shipped)) do
    local wanted = lines[item.sku] and lines[item.sku].quantity or 0
    others, item.quantity = others or item.quantity > wanted and item.sku, math.min(item.quantity, wanted)
    if item.quantity > 0 then passed[#passed + 1] = item end
  end
  return passed, others
end

-- leave_out_counted takes off an exchange's free units those that came back earlier and will not add to their shelves. The units that
-- are sure to pass to the new cart never reach a shelf.
local function leave_out_counted(ctx, swap, cart)
  local sure = {}
  for _, line in ipairs(items.decode(string.match(cart.content, '^[^\r]*'))) do
    if not line.names then sure[line.sku] = {quantity = line.quantity + (sure[line.sku] and sure[line.sku].quantity or 0)} end
  end
  local passed = by_counter(claims.of(ctx, items.encode((passing(swap.change.sale, sure)))))
  for _, edit in ipairs(swap.change.stocks) do
    local stock = ctx.stocks[edit.sku]
    swap.back[stock] = swap.back[stock] - require('shelf').not_added(ctx, stock, edit.move.units - (passed[stock] or 0), edit.move.time)
  end
end

-- open returns the swap of an order, or nil and the answer that stops the order. For an exchange, the replica
-- has already decided the return and sent it as a change, which may hold a refusal.
function swaps.open(ctx, options, buyer_id, cart)
  local change, id = options.exchange, options.replaces
  if change then
    local stop = require('change').check(ctx, change) or change.refusal
    if stop then return nil, stop end
    local swap = describe(ctx, {change = change, same_buyer = change.sale.buyer == buyer_id}, change.sale.back, change.sale.seats)
    if change.sale.shipped and change.not_before then leave_out_counted(ctx, swap, cart) end
    return swap
  end

  records.read_ahead(ctx, {id}, 1)
  if not ctx.records[id] then return nil, reply.failure(F.NO_RESERVATION, id) end
  local r = holds.current(ctx, id)
  if r and r.state == F.EXPIRED then return describe(ctx, {r = r}, '', '') end
  if not r or r.state ~= F.HELD then return nil, r and holds.wrong_state(r) or F.AGAIN end
  local swap = describe(ctx, {r = r, same_buyer = r.buyer == buyer_id}, claims.taken(r.content), (records.extra(r.extras, F.EXTRA_SEATS)))
  local block = records.options(r.content) and require('blocks').behind(ctx, r, ctx.now)
  return block and through_block(ctx, swap, block, cart) or swap
end

-- pass_shipped finds the shipped units of an exchange that the new claim takes too, and keeps them in swap.passed. It returns a
-- failure if any others were shipped and are not back.
local function pass_shipped(ctx, swap, claim)
  local taken = items.decode(claims.taken(claim.content))
  local passed, others = passing(swap.change.sale, items.by_sku(taken))
  if others and not swap.change.sale.shipped_back then return reply.failure(F.NOT_BACK, others) end
  if not passed[1] then return end
  local by_sku, text = items.by_sku(passed), items.encode(passed)
  for i, line in ipairs(taken) do taken[i] = numbers.text[by_sku[line.sku] and by_sku[line.sku].quantity or 0] end
  swap.passed = {items = text, counts = table.concat(taken, ',')}
  -- These units stay shipped, so they are no movement on the shelves.
  local units = by_counter(claims.of(ctx, text))
  for _, edit in ipairs(swap.change.stocks) do
    local staying = units[ctx.stocks[edit.sku]] or 0
    edit.move.units, edit.move.shipped = edit.move.units - staying, edit.move.shipped + staying
  end
end

-- close gives the swap's units back for a claim, or returns a failure and changes nothing.
function swaps.close(ctx, swap, new_id, claim)
  if swap.change then
    local stop = swap.change.sale.shipped and pass_shipped(ctx, swap, claim)
    if stop then return stop end
    require('change').make(ctx, swap.change)
  elseif swap.r.state == F.EXPIRED then
    holds.give_up(ctx, swap.r)
  else
    holds.release(ctx, swap.r, new_id)
  end
end

-- ship_passed marks the units in swap.passed as shipped in the new sale, and returns its record.
function swaps.ship_passed(ctx, swap, id)
  local sale = records.decode(ctx, id)
  sale.extras = sale.extras .. F.EXTRA_SHIPPED .. swap.passed.counts
  return require('apply').reservation(ctx, F.SHIPPED .. '\t' .. swap.passed.items, sale)
end

return swaps
