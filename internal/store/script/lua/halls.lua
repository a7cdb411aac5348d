-- This module creates, deletes and reads whole seat maps. Creating or deleting one uses up the call's work, so that no later step
-- can touch it.
local db = require('db')
local numbers = require('numbers')
local rows = require('rows')
local seats = require('seats')

local halls = {}

-- create takes the layout as a flat list of row names and sizes.
function halls.create(ctx, sku, layout)
  local PAGE_SEATS, PAGE_ROWS = 250, 32
  local hall, size = {sku = sku, grades = {}, pages = {}, dirty = {}, regraded = true}, PAGE_SEATS
  for i = 1, #layout, 2 do
    if size >= PAGE_SEATS or #hall.pages[#hall.pages] == PAGE_ROWS then hall.pages[#hall.pages + 1], size = {}, 0 end
    table.insert(hall.pages[#hall.pages], {layout[i], layout[i + 1], 1, layout[i + 1]})
    db.put(ctx, 'HSET', F.KEY_SEATS, sku .. F.ROW .. layout[i], numbers.text[#hall.pages])
    size = size + layout[i + 1]
  end
  for number, page in ipairs(hall.pages) do hall.grades[number], hall.dirty[number] = rows.grade(page), true end
  ctx.seats = ctx.seats or {}
  ctx.seats[sku], ctx.work = hall, math.huge
end

function halls.delete(ctx, sku)
  local hall = seats.hall(ctx, sku)
  db.put(ctx, 'HDEL', F.KEY_SEATS, sku)
  for number = 1, #hall.grades do
    db.put(ctx, 'HDEL', F.KEY_SEATS, seats.page_field(sku, number))
    for _, row in ipairs(seats.page(ctx, hall, number)) do db.put(ctx, 'HDEL', F.KEY_SEATS, sku .. F.ROW .. row[1]) end
  end
  ctx.seats[sku], ctx.work = nil, math.huge
end

-- stored returns the text of each page of a hall.
function halls.stored(ctx, sku)
  local names = {}
  for number = 1, #seats.hall(ctx, sku).grades do names[number] = seats.page_field(sku, number) end
  return db.fetch(ctx, F.KEY_SEATS, names)
end

return halls
