-- This module reads what is printed on seats. The labels of a page have a field of their own, so that a sale does not rewrite them.
-- It has a line for each row of the page, with a mark before each label.
local db = require('db')
local numbers = require('numbers')

local labels = {}

function labels.field(sku, page_number)
  return sku .. F.LABELS .. numbers.text[page_number]
end

-- of_row returns the labels of a row that has been read, each with its mark.
local function of_row(ctx, hall, name)
  hall.labels = hall.labels or {}
  if not hall.labels[name] then
    local number, at = hall.page_of[name], 0
    local stored = db.read(ctx, 'HGET', F.KEY_SEATS, labels.field(hall.sku, number)) or ''
    for line in string.gmatch(stored, '([^\n]*)\n') do
      at = at + 1
      hall.labels[hall.pages[number][at][1]] = line
    end
    ctx.work = ctx.work + 1 + #stored / F.BYTES_PER_WORK
  end
  if type(hall.labels[name]) ~= 'table' then
    local list = {}
    for label in string.gmatch(hall.labels[name] or '', F.LABEL_PATTERN) do list[#list + 1] = label end
    hall.labels[name], ctx.work = list, ctx.work + #list / 16
  end
  return hall.labels[name]
end

-- of returns the text of the labels of a run of seats.
function labels.of(ctx, hall, name, first, count)
  return table.concat(of_row(ctx, hall, name), '', first, first + count - 1)
end

-- number returns the number of the seat in a row that has a label, or nothing.
function labels.number(ctx, hall, name, label)
  local list = of_row(ctx, hall, name)
  if not list.numbers then
    list.numbers = {}
    for number, each in ipairs(list) do list.numbers[each] = number end
  end
  return list.numbers[label]
end

return labels
