-- This module reads seat maps, and finds, takes and frees their seats. Seats are passed as runs: a flat list of a row's name, a first
-- number and a count for each.
--
-- A hall is one SKU's seat map. It has the rows in pages, best first, and a grade for each page (see rows.grade), so that a party can
-- find its page without reading the others. The hash has the grades under the SKU's name, each page under the name and its number,
-- and each row's page number under the name and the row's.
local db = require('db')
local items = require('items')
local numbers = require('numbers')
local rows = require('rows')

local seats = {}

local function read(ctx, field)
  local raw = db.read(ctx, 'HGET', F.KEY_SEATS, field)
  if not raw then error('a part of a seat map is missing') end
  ctx.work = ctx.work + 1 + #raw / 32
  return cjson.decode(raw)
end

function seats.new_hall(sku, grades)
  return {sku = sku, grades = grades, pages = {}, rows = {}, page_of = {}, starts = {}, dirty = {}, regraded = false}
end

function seats.hall(ctx, sku)
  ctx.seats = ctx.seats or {}
  if not ctx.seats[sku] then ctx.seats[sku] = seats.new_hall(sku, read(ctx, sku)) end
  return ctx.seats[sku]
end

-- hall_of returns the hall that has a SKU's seats: its own, or that of its seated pool.
function seats.hall_of(ctx, sku)
  if ctx.in_format_3 and not (ctx.seats and ctx.seats[sku]) then
    local counters = require('counters')
    local stock = counters.want(ctx, sku)
    if not stock.terms then counters.load(ctx) end
    sku = require('terms').hall(ctx, stock).name
  end
  return seats.hall(ctx, sku)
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

-- row returns a hall's row with a name, or nothing.
function seats.row(ctx, hall, name)
  if not hall.rows[name] and not hall.whole then
    local number = db.read(ctx, 'HGET', F.KEY_SEATS, hall.sku .. F.ROW .. name)
    if number then seats.page(ctx, hall, tonumber(number)) end
  end
  return hall.rows[name]
end

-- part returns a hall in which only some runs of another are free. It is never stored.
function seats.part(ctx, whole, runs)
  local part, pages, listed = seats.new_hall(whole.sku, {}), {}, {}
  for i = 1, #runs, 3 do
    local name = runs[i]
    part.rows[name] = part.rows[name] or {name, seats.row(ctx, whole, name)[2]}
    rows.free(part.rows[name], runs[i + 1], runs[i + 2])
    local number = whole.page_of[name]
    if not listed[number] then pages[#pages + 1], listed[number] = number, true end
  end
  table.sort(pages)
  for at, number in ipairs(pages) do
    local page = {}
    for _, row in ipairs(whole.pages[number]) do
      if part.rows[row[1]] then page[#page + 1], part.page_of[row[1]] = part.rows[row[1]], at end
    end
    part.pages[at], part.grades[at] = page, rows.grade(page)
  end
  part.whole, ctx.work = whole, ctx.work + #runs / 3
  return part
end

-- fits_without_single reports whether a page with this grade can seat a party without leaving a single seat. Only a run that is
-- exactly one seat longer leaves one.
local function fits_without_single(grade, party)
  return grade >= 2 * party and grade ~= 2 * party + 2
end

-- side_by_side returns the row and the first seat of the best block for a party, or nothing. hall.starts caches, for each party
-- size, the first page that could fit it without leaving a single seat. In a nearly full hall that halves the time of a plan.
function seats.side_by_side(ctx, hall, party)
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
    if first then return row[1], first end
  end
end

-- first_free returns up to some number of a hall's free seats, wherever they are, and how many it lacks.
function seats.first_free(ctx, hall, wanted)
  local runs = {}
  for number, grade in ipairs(hall.grades) do
    for _, row in ipairs(grade > 1 and seats.page(ctx, hall, number) or {}) do
      for at = 3, #row, 2 do
        local count = math.min(wanted, row[at + 1] - row[at] + 1)
        items.add_seats(runs, row[1], row[at], count)
        wanted = wanted - count
        if wanted == 0 then return runs, 0 end
      end
    end
  end
  return runs, wanted
end

-- not_free returns those of some runs' seats that are not free, or nothing if all are.
function seats.not_free(ctx, hall, runs)
  local taken = {}
  for i = 1, #runs, 3 do
    local row, first, count = seats.row(ctx, hall, runs[i]), runs[i + 1], runs[i + 2]
    for number = first, row and rows.is_free(row, first, count) and 0 or first + count - 1 do
      if not (row and rows.is_free(row, number, 1)) then items.add_seats(taken, runs[i], number, 1) end
    end
  end
  return taken[1] and taken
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

-- change_runs takes some runs of a hall, or with a sign of -1 frees them. Grading a page is slow, so it is put off while the next run
-- is on the same page. The page that still needs a grade is passed in as pending, and returned.
local function change_runs(ctx, hall, runs, sign, pending)
  local change = sign < 0 and rows.free or rows.take
  for i = 1, #runs, 3 do
    local name = runs[i]
    change(hall.rows[name] or seats.row(ctx, hall, name), runs[i + 1], runs[i + 2])
    if pending and pending ~= hall.page_of[name] then regrade(hall, pending) end
    pending = hall.page_of[name]
  end
  ctx.work = ctx.work + 2 + #runs + #hall.rows[runs[1]] / 32
  return pending
end

-- change takes some runs of a hall, or with a sign of -1 frees them.
function seats.change(ctx, hall, runs, sign)
  regrade(hall, change_runs(ctx, hall, runs, sign))
end

-- move is change for a list of items with seats. The list may still be text.
function seats.move(ctx, list, sign)
  local hall, pending
  for _, item in ipairs(type(list) == 'string' and items.decode(list) or list) do
    local own = item.hall or seats.hall_of(ctx, item.sku)
    if hall and own ~= hall then regrade(hall, pending) end
    hall, pending = own, change_runs(ctx, own, item.seats, sign, own == hall and pending)
  end
  if hall then regrade(hall, pending) end
end

-- encode returns the text of a list of items with seats, and adds their labels.
function seats.encode(ctx, list)
  for i = 1, ctx.in_format_3 and #list or 0 do
    local item = list[i]
    local hall, runs = item.hall and (item.hall.whole or item.hall) or seats.hall_of(ctx, item.sku), item.seats
    for k = 1, #runs, 3 do
      if rows.has_labels(hall.rows[runs[k]] or seats.row(ctx, hall, runs[k])) then
        item.labels = item.labels or {}
        item.labels[k] = require('labels').of(ctx, hall, unpack(runs, k, k + 2))
      end
    end
  end
  return items.encode(list)
end

-- assign writes a plan's seats into a reservation that is about to be applied.
function seats.assign(ctx, r, list)
  r.seats, r.extras = list, F.EXTRA_SEATS .. seats.encode(ctx, list) .. r.extras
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
