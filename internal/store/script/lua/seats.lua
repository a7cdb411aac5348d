-- This module picks and moves seats. A hall is one SKU's seat map. It has the rows in pages, best first, and a grade for each page
-- (see rows.grade), so that a party can find its page without reading the others.
--
-- The hash has the grades under the SKU's name, each page under the name and its
-- number, and each row's page number under the name and the row's.
local db = require('db')
local items = require('items')
local numbers = require('numbers')
local reply = require('reply')
local rows = require('rows')

local seats = {}

local function read(ctx, field)
  local raw = db.read(ctx, 'HGET', F.KEY_SEATS, field)
  if not raw then error('a part of a seat map is missing') end
  ctx.work = ctx.work + 1 + #raw / 32
  return cjson.decode(raw)
end

function seats.hall(ctx, sku)
  ctx.seats = ctx.seats or {}
  if not ctx.seats[sku] then
    ctx.seats[sku] = {sku = sku, grades = read(ctx, sku), pages = {}, rows = {}, page_of = {}, starts = {}, dirty = {}, regraded = false}
  end
  return ctx.seats[sku]
end

function seats.page_field(sku, number)
  return sku .. F.PAGE .. numbers.text[number]
end

function seats.page(ctx, hall, number)
  local page = hall.pages[number]
  if not page then
    page = read(ctx, seats.page_field(hall.sku, number))
    hall.pages[number] = page
    for _, row in ipairs(page) do hall.rows[row[1]], hall.page_of[row[1]] = row, number end
  end
  return page
end

local function row_named(ctx, hall, name)
  if not hall.rows[name] then
    local number = db.read(ctx, 'HGET', F.KEY_SEATS, hall.sku .. F.ROW .. name)
    if number then seats.page(ctx, hall, tonumber(number)) end
  end
  return hall.rows[name]
end

local function check_named(ctx, line)
  if line.stocks[1].terms.layout == '' then return reply.failure(F.NOT_SEATED, line.sku) end
  local hall, named = seats.hall(ctx, line.sku), line.seats
  for i = 1, #named, 3 do
    local row, last = row_named(ctx, hall, named[i]), named[i + 1] + named[i + 2] - 1
    if not row or last > row[2] then return reply.failure(F.NO_SEAT, numbers.text[last] .. '\t' .. named[i] .. '\t' .. line.sku) end
  end
end

-- check returns a failure if a cart's lines name seats that do not exist, or could take too many seats.
function seats.check(ctx, lines)
  local count = 0
  for _, line in ipairs(lines) do
    local failure = line.seats and check_named(ctx, line)
    if failure then return failure end
    for _, stock in ipairs(line.stocks) do
      if stock.terms.layout ~= '' then
        count = count + line.quantity
        break
      end
    end
  end
  return count > F.MAX_CART_SEATS and reply.failure(F.TOO_MANY_SEATS)
end

-- fits_without_single reports whether a page with this grade can seat a party without leaving a single seat. Only a run that is
-- exactly one seat longer leaves one.
local function fits_without_single(grade, party)
  return grade >= 2 * party and grade ~= 2 * party + 2
end

-- side_by_side returns the best block of seats for a party. hall.starts caches, for each party size, the first page that could fit
-- it without leaving a single seat. In a nearly full hall that halves the time of a plan.
local function side_by_side(ctx, hall, party)
  local grades, start = hall.grades, hall.starts[party] or 1
  local number = start
  while grades[number] and not fits_without_single(grades[number], party) do number = number + 1 end
  local no_single = grades[number] ~= nil
  hall.starts[party], ctx.work = number, ctx.work + (number - start) / 32
  if not no_single then
    number, ctx.work = 1, ctx.work + #grades / 64
    while grades[number] and grades[number] < 2 * party do number = number + 1 end
    if not grades[number] then return end
  end
  for _, row in ipairs(seats.page(ctx, hall, number)) do
    local first = row[3] and rows.block(row, party, no_single)
    if first then return {row[1], first, party} end
  end
end

local function scattered(ctx, hall, party)
  local picked = {}
  for number, grade in ipairs(hall.grades) do
    for _, row in ipairs(grade > 1 and seats.page(ctx, hall, number) or {}) do
      for at = 3, #row, 2 do
        local count = math.min(party, row[at + 1] - row[at] + 1)
        items.add_seats(picked, row[1], row[at], count)
        party = party - count
        if party == 0 then return picked end
      end
    end
  end
end

-- pick returns runs of seats for a party, without taking them. Named seats are returned only if all are free. Otherwise it picks the
-- best block, or failing that any seats if may_scatter is set.
function seats.pick(ctx, sku, party, named, may_scatter)
  local hall = seats.hall(ctx, sku)
  if not named then return side_by_side(ctx, hall, party) or may_scatter and scattered(ctx, hall, party) end
  for i = 1, #named, 3 do
    if not rows.is_free(row_named(ctx, hall, named[i]), named[i + 1], named[i + 2]) then return end
  end
  return named
end

-- pick_for returns a line with the best seats side by side, as a list of items.
function seats.pick_for(ctx, line)
  local picked = side_by_side(ctx, seats.hall(ctx, line.sku), line.quantity)
  return picked and {{sku = line.sku, quantity = line.quantity, seats = picked}}
end

local function regrade(hall, number)
  local grade = rows.grade(hall.pages[number])
  hall.dirty[number] = true
  if grade == hall.grades[number] then return end
  hall.grades[number], hall.regraded = grade, true
  for party, start in pairs(hall.starts) do
    if number < start and fits_without_single(grade, party) then hall.starts[party] = number end
  end
end

-- move takes the seats of a list of items, or with a sign of -1 frees them. The list may still be text.
function seats.move(ctx, list, sign)
  local change = sign < 0 and rows.free or rows.take
  for _, item in ipairs(type(list) == 'string' and items.decode(list) or list) do
    local hall, runs = seats.hall(ctx, item.sku), item.seats
    for i = 1, #runs, 3 do
      change(row_named(ctx, hall, runs[i]), runs[i + 1], runs[i + 2])
      local number = hall.page_of[runs[i]]
      if hall.page_of[runs[i + 3] or ''] ~= number then regrade(hall, number) end
    end
    ctx.work = ctx.work + 2 + #runs
  end
end

-- merged returns a list of items in which each SKU appears once.
local function merged(list)
  local result, by_sku = {}, {}
  for _, item in ipairs(list) do
    local sum = by_sku[item.sku] or {sku = item.sku, quantity = 0, seats = {}}
    if not by_sku[item.sku] then by_sku[item.sku], result[#result + 1] = sum, sum end
    sum.quantity = sum.quantity + item.quantity
    for i = 1, #item.seats, 3 do items.add_seats(sum.seats, unpack(item.seats, i, i + 2)) end
  end
  return result
end

-- assign writes a plan's seats into a reservation that is about to be applied.
function seats.assign(r, list)
  r.seats, r.extras = list, F.EXTRA_SEATS .. items.encode(list[2] and merged(list) or list) .. r.extras
end

function seats.stage_writes(ctx)
  for sku, hall in pairs(ctx.seats) do
    for number in pairs(hall.dirty) do db.put(ctx, 'HSET', F.KEY_SEATS, seats.page_field(sku, number), cjson.encode(hall.pages[number])) end
    if hall.regraded then
      local texts = {} -- cjson would format each number anew
      for number, grade in ipairs(hall.grades) do texts[number] = numbers.text[grade] end
      db.put(ctx, 'HSET', F.KEY_SEATS, sku, '[' .. db.join(texts, ',') .. ']')
    end
  end
end

return seats
