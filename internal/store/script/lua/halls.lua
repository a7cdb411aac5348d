-- This module builds, deletes and reads whole seat maps. Building or deleting one uses up the call's work, so that no later step can
-- touch it.
local db = require('db')
local labels = require('labels')
local numbers = require('numbers')
local rows = require('rows')
local seats = require('seats')
local undo = require('undo')

local halls = {}

local PAGE_SEATS, PAGE_ROWS = 250, 32

-- add_page adds the rows of a layout from a position on, until a page is full. It returns the position of the next row.
local function add_page(ctx, hall, layout, at)
  local number, page, lines, size, labelled = #hall.grades + 1, {}, {}, 0, false
  while layout[at] and size < PAGE_SEATS and #page < PAGE_ROWS do
    local row, line = {layout[at], layout[at + 1]}, ''
    if type(row[2]) == 'table' then
      line = row[2][2]
      row[2][2], labelled = line ~= '' and 1 or 0, labelled or line ~= ''
    end
    rows.free_all(row)
    db.put(ctx, 'HSET', F.KEY_SEATS, hall.sku .. F.ROW .. row[1], numbers.text[number])
    page[#page + 1], lines[#lines + 1] = row, line
    size, at = size + rows.size(row), at + 2
  end
  if labelled then db.put(ctx, 'HSET', F.KEY_SEATS, labels.field(hall.sku, number), table.concat(lines, '\n') .. '\n') end
  hall.pages[number], hall.grades[number], hall.dirty[number] = page, rows.grade(page), true
  return at
end

-- add_rows appends a layout to a SKU's hall, which may be new. The Go type format.Layout describes it.
function halls.add_rows(ctx, sku, layout, is_new)
  local hall, at = is_new and seats.new_hall(sku, {}) or seats.hall(ctx, sku), 1
  undo.note(ctx, F.UNDO_PAGES, sku, numbers.text[#hall.grades])
  while layout[at] do at = add_page(ctx, hall, layout, at) end
  ctx.seats = ctx.seats or {}
  ctx.seats[sku], hall.regraded, ctx.work = hall, true, math.huge
end

-- cut removes all but some first pages of a hall. If there are none, it deletes the hall.
function halls.cut(ctx, sku, pages)
  local hall = seats.hall(ctx, sku)
  for number = #hall.grades, pages + 1, -1 do
    hall.grades[number] = nil
    db.put(ctx, 'HDEL', F.KEY_SEATS, seats.page_field(sku, number), labels.field(sku, number))
    for _, row in ipairs(seats.page(ctx, hall, number)) do db.put(ctx, 'HDEL', F.KEY_SEATS, sku .. F.ROW .. row[1]) end
  end
  if pages == 0 then db.put(ctx, 'HDEL', F.KEY_SEATS, sku) end
  ctx.seats[sku], hall.regraded, ctx.work = pages > 0 and hall or nil, true, math.huge
end

-- note keeps for a rewind a hall that is being deleted, unless it is too large.
function halls.note(ctx, sku)
  local hall = seats.hall(ctx, sku)
  local parts, bytes = {cjson.encode(hall.grades)}, 0
  for number = 1, #hall.grades do
    local page = cjson.encode(seats.page(ctx, hall, number))
    local labelled = db.read(ctx, 'HGET', F.KEY_SEATS, labels.field(sku, number)) or ''
    parts[number + 1], bytes = page .. F.UNDO_LABELS .. labelled, bytes + #page + #labelled
    if bytes > F.UNDO_HALL_BYTES then return undo.note(ctx, F.UNDO_LOST, sku, '') end
  end
  undo.note(ctx, F.UNDO_HALL, sku, db.join(parts, F.UNDO_PAGE))
end

-- stored returns the text of each page of a hall, each followed by that of its labels.
function halls.stored(ctx, sku)
  local names = {}
  for number = 1, #seats.hall(ctx, sku).grades do
    names[2 * number - 1] = seats.page_field(sku, number)
    names[2 * number] = labels.field(sku, number)
  end
  return db.fetch(ctx, F.KEY_SEATS, names)
end

return halls
