-- This module finds seats for the lines of a draft (see choose.lua), without taking them. It adds these fields to the draft:
--
--   seats    the items that have their seats: those that name them, and those that are seated alone
--   parties  the other lines, which sit together if they share a hall. A party has its hall's name, its size, its members and its run.
--   taken    for each line that names seats, those that are not free
--
-- Later lines must not get the seats in draft.seats. So where there may be any, those are marked as taken until seating.finish.
local items = require('items')
local reply = require('reply')
local rows = require('rows')
local seats = require('seats')
local terms = require('terms')

local seating = {}

-- check_named makes sure that the seats that a line names exist, and fills in the numbers of those that it names by label. named has
-- the seats that the cart has named so far.
local function check_named(ctx, line, named)
  local stock = terms.hall(ctx, line.stocks[1])
  if not stock then return reply.failure(F.NOT_SEATED, line.sku) end
  local hall, runs = seats.hall(ctx, stock.name), line.seats
  for i = 1, #runs, 3 do
    local name, row, count = runs[i], seats.row(ctx, hall, runs[i]), 0
    local function no_seat(seat) return reply.failure(F.NO_SEAT, seat .. '\t' .. name .. '\t' .. line.sku) end
    for label in string.gmatch(line.labels and line.labels[i] or '', F.LABEL_PATTERN) do
      local number = row and require('labels').number(ctx, hall, name, label)
      if number and runs[i + 1] == 0 then runs[i + 1] = number end
      if number ~= runs[i + 1] + count then return no_seat(label) end
      count = count + 1
    end
    local last = runs[i + 1] + runs[i + 2] - 1
    if not row or last > rows.size(row) then return no_seat(string.format('%d', last)) end
    named[row] = named[row] or {}
    for number = runs[i + 1], last do
      if named[row][number] then return reply.failure(F.SEAT_TWICE, string.format('%d,', number) .. name) end
      named[row][number] = true
    end
  end
end

-- check returns a failure if a cart's lines name seats that do not exist, name one twice, or could take too many seats.
function seating.check(ctx, lines)
  local count, named = 0, {}
  for _, line in ipairs(lines) do
    local failure = line.seats and check_named(ctx, line, named)
    if failure then return failure end
    for _, stock in ipairs(line.stocks) do
      if terms.hall(ctx, stock) then
        count = count + line.quantity
        break
      end
    end
  end
  return count > F.MAX_CART_SEATS and reply.failure(F.TOO_MANY_SEATS)
end

-- source returns the stock whose seats a SKU's line takes: its hall, or with a block the block's line. It may be nothing.
function seating.source(draft, stock)
  if not draft.block then return terms.hall(draft.ctx, stock) end
  local sources = require('blocks').sources_of(draft.block, stock)
  return sources and sources.seated and draft.ctx.stocks[sources.seated.sku]
end

local function hall_named(ctx, block, name)
  return block and require('blocks').hall(ctx, block.by_sku[name]) or seats.hall(ctx, name)
end

local function mark(draft, hall, runs, sign)
  if draft.marks_seats and runs then seats.change(draft.ctx, hall, runs, sign) end
end

local function seat_alone(draft, hall, sku, units, runs)
  draft.seats[#draft.seats + 1] = {sku = sku, quantity = units, seats = runs, hall = hall}
  mark(draft, hall, runs, 1)
end

-- start sets aside the seats that lines name, so that no other line gets them.
function seating.start(draft)
  local lines = draft.lines
  draft.seats, draft.parties, draft.taken = {}, {}, {}
  draft.marks_seats = #lines > 1 or #lines[1].stocks > 1
  for _, line in ipairs(lines) do
    if line.seats then
      local source = seating.source(draft, line.stocks[1])
      local hall = source and hall_named(draft.ctx, draft.block, source.name)
      draft.taken[line] = not hall and line.seats or seats.not_free(draft.ctx, hall, line.seats)
      if not draft.taken[line] then seat_alone(draft, hall, line.sku, line.quantity, line.seats) end
    end
  end
end

-- join_party finds a block for a line together with the earlier lines in its hall, and reports whether there is one.
local function join_party(draft, hall, name, sku, units)
  local party = draft.parties[name] or {name = name, hall = hall, size = 0}
  local row, first = seats.side_by_side(draft.ctx, hall, party.size + units)
  if row then
    if party.size == 0 then draft.parties[#draft.parties + 1], draft.parties[name] = party, party end
    party[#party + 1], party.size = {sku = sku, quantity = units}, party.size + units
    party.run = {row, first, party.size}
  end
  return row ~= nil
end

-- pick finds seats in a source for some units of a line, and reports whether it did. If they do not fit beside the rest of the cart,
-- they may be seated alone, and scattered if need be, only with may_part.
function seating.pick(draft, line, sku, source, units, may_part)
  if line.seats then return not draft.taken[line] end
  local ctx = draft.ctx
  local hall = hall_named(ctx, draft.block, source.name)
  if join_party(draft, hall, source.name, sku, units) then return true end
  if not may_part then return false end
  local others = draft.parties[source.name] and draft.parties[source.name].run
  mark(draft, hall, others, 1)
  local row, first = seats.side_by_side(ctx, hall, units)
  local runs, lacking = {row, first, units}, 0
  if not row then runs, lacking = seats.first_free(ctx, hall, units) end
  mark(draft, hall, others, -1)
  if lacking == 0 then seat_alone(draft, hall, sku, units, runs) end
  return lacking == 0
end

local function deal(list, party, hall, row, first)
  for _, member in ipairs(party) do
    list[#list + 1] = {sku = member.sku, quantity = member.quantity, seats = {row, first, member.quantity}, hall = hall}
    first = first + member.quantity
  end
end

-- merged returns a list of items in which each SKU appears once.
local function merged(list)
  local result, by_sku = {}, {}
  for _, item in ipairs(list) do
    local sum = by_sku[item.sku] or {sku = item.sku, quantity = 0, seats = {}, hall = item.hall}
    if not by_sku[item.sku] then by_sku[item.sku], result[#result + 1] = sum, sum end
    sum.quantity = sum.quantity + item.quantity
    for i = 1, #item.seats, 3 do items.add_seats(sum.seats, unpack(item.seats, i, i + 2)) end
  end
  return result
end

-- finish removes the marks, and leaves in draft.seats one item for each SKU that has seats, if any has. It leaves draft.parties only
-- if they are all of those items.
function seating.finish(draft)
  local list, parties = draft.seats, draft.parties
  for _, item in ipairs(list) do mark(draft, item.hall, item.seats, -1) end
  if list[1] then draft.parties = nil end
  for _, party in ipairs(parties) do deal(list, party, party.hall, party.run[1], party.run[2]) end
  draft.seats = list[1] and (list[2] and merged(list) or list)
end

-- again seats anew the parties of a cart without choices, and returns the items, or nothing if one does not fit.
function seating.again(ctx, parties, block)
  local list = {}
  for _, party in ipairs(parties) do
    local hall = hall_named(ctx, block, party.name)
    local row, first = seats.side_by_side(ctx, hall, party.size)
    if not row then return end
    deal(list, party, hall, row, first)
  end
  return list
end

-- taken_of returns the named seats that were not free, of the lines that take a stock or sit in it. It may be nothing.
function seating.taken_of(draft, stock)
  local list = {}
  for _, line in ipairs(draft.lines) do
    local own = line.stocks[1]
    if draft.taken[line] and (own == stock or seating.source(draft, own) == stock) then
      list[#list + 1] = {sku = line.sku, quantity = 0, seats = draft.taken[line]}
    end
  end
  return list[1] and list
end

return seating
