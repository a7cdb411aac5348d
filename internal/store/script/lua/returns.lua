-- ReturnItems, and the returning half of an exchange.
local claims = require('claims')
local counters = require('counters')
local holds = require('holds')
local items = require('items')
local ledger = require('ledger')
local numbers = require('numbers')
local records = require('records')
local reply = require('reply')
local sold = require('sold')

local returns = {}

local function each_seat(item, visit)
  local seats = item and item.seats or {}
  for i = 1, #seats, 3 do
    for number = seats[i + 1], seats[i + 1] + seats[i + 2] - 1 do visit(seats[i] .. '\t' .. number, seats[i], number) end
  end
end

-- seats_back returns the seats that a line gives back, then all that it has given
-- back; or nothing and a failure. bought and earlier are items with its seats.
local function seats_back(line, bought, earlier)
  local gone, named, now, all, count = {}, {}, {}, {}, 0
  each_seat(earlier, function(key) gone[key] = true end)
  each_seat({seats = line.wanted_seats}, function(key) named[key] = true end)
  each_seat(bought, function(key, row, number)
    local returning = not gone[key] and (named[key] or not line.wanted_seats)
    if returning then items.add_seats(now, row, number, 1) end
    if returning or gone[key] then items.add_seats(all, row, number, 1) end
    count = count + (returning and 1 or 0)
  end)
  if count == line.wanted then return now, all end
  return nil, reply.failure(line.wanted_seats and F.SEATS_NOT_SOLD or F.NAME_THE_SEATS, line.sku)
end

-- plan_seats fills in a return's seats, and all_seats: those of every return so far.
local function plan_seats(r, returned)
  local bought = items.by_sku(items.decode((records.extra(r.extras, F.EXTRA_SEATS))))
  local earlier = items.by_sku(items.decode((records.extra(r.extras, F.EXTRA_RETURNED_SEATS))))
  local now, all = {}, {}
  for _, line in ipairs(returned.lines) do
    local sku = line.sku
    if line.wanted > 0 and (bought[sku] or line.wanted_seats) then
      local seats, all_or_failure = seats_back(line, bought[sku], earlier[sku])
      if not seats then return all_or_failure end
      now[#now + 1] = {sku = sku, quantity = line.wanted, seats = seats}
      all[#all + 1] = {sku = sku, quantity = line.returned + line.wanted, seats = all_or_failure}
    else
      all[#all + 1] = earlier[sku]
    end
  end
  returned.seats, returned.all_seats = items.encode(now), items.encode(all)
end

-- plan works out the return of a list of items, or of all that remain if it is empty.
-- It changes nothing, and returns nothing and a failure if they cannot come back.
function returns.plan(ctx, r, list, only_shipped)
  local lines = sold.lines(ctx, r)
  local excess = sold.select(lines, list, function(line) return only_shipped and line.shipped or line.quantity - line.returned end)
  local returned = {lines = lines, taken = sold.part(lines, 'wanted')}
  if excess or returned.taken == '' then return nil, reply.failure(only_shipped and F.NOT_SHIPPED or F.RETURN_EXCEEDS, excess) end
  for _, line in ipairs(lines) do
    local unshipped = only_shipped and 0 or line.quantity - line.returned - line.shipped
    line.from_shipped = math.max(0, line.wanted - unshipped)
  end
  local failure = plan_seats(r, returned)
  if failure then return nil, failure end
  return returned
end

-- write_off lowers the totals by a claim, and returns the list of how far.
local function write_off(ctx, claim)
  local list = {}
  counters.load(ctx)
  for i = 1, claim.size, 2 do
    local terms = require('stock').edit_terms(claim[i])
    local units = math.min(claim[i + 1], terms.total)
    terms.total, list[#list + 1] = terms.total - units, claim[i].name .. '\t' .. numbers.text[units]
    require('shelf').move(ctx, claim[i], -claim[i + 1])
  end
  return table.concat(list, '\t')
end

-- apply makes a planned return. notes has further tagged parts for its event.
function returns.apply(ctx, r, returned, request_id, notes, writing_off)
  local claim, lines, remaining = claims.of(ctx, returned.taken), returned.lines, false
  holds.give_back(ctx, r, claim, 0, -1, returned.seats)
  local shipped = sold.part(lines, 'from_shipped')
  if shipped ~= '' then require('shipping').move(ctx, shipped, -1) end
  for _, line in ipairs(lines) do
    line.returned, line.shipped = line.returned + line.wanted, line.shipped - line.from_shipped
    remaining = remaining or line.returned < line.quantity
  end
  if not remaining then r.state, ctx.head.live = F.RETURNED, ctx.head.live - 1 end
  r.returned = sold.encode_counts(lines, 'returned')
  r.extras = records.with_extra(r.extras, F.EXTRA_SHIPPED, sold.encode_counts(lines, 'shipped'))
  r.extras = records.with_extra(r.extras, F.EXTRA_RETURNED_SEATS, returned.all_seats)
  notes = notes .. ledger.tagged(F.TAG_SEATS, returned.seats) .. ledger.tagged(F.TAG_SHIPPED, shipped)
    .. ledger.tagged(F.TAG_WRITTEN_OFF, writing_off and write_off(ctx, claim) or '')
  records.update(ctx, F.UNITS_RETURNED .. request_id .. '\t' .. returned.taken .. notes, r)
end

-- args: as for sold.once, then the request id, the items, the event's tagged parts, write_off, shipped and unshipped.
function returns.return_items(ctx, args)
  local request_id, list, notes, writing_off, only_shipped, only_unshipped = unpack(args, 4)
  return sold.once(ctx, args, function(r)
    local returned, failure = returns.plan(ctx, r, list, only_shipped)
    if failure then return failure, not string.find(failure, F.NAME_THE_SEATS .. '\t', 1, true) end
    if writing_off and returned.seats ~= '' then return reply.failure(F.SEATED, string.match(returned.seats, '^[^\t]*')) end
    local shipped = only_unshipped and string.match(sold.part(returned.lines, 'from_shipped'), '^[^\t]+')
    if shipped then return reply.failure(F.ALREADY_SHIPPED, shipped), true end
    returns.apply(ctx, r, returned, request_id, notes, writing_off)
    return F.DONE .. r.raw, true
  end)
end

return returns
