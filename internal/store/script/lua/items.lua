-- This module encodes and decodes lists of items, such as a cart's lines. An item has a sku and a quantity, and optionally these:
--
--   split  true
--   names  its alternatives; in what was taken, each pool and the units drawn for one
--   seats  a row, a first number and a count for each run of seats
--   labels the text of a run's labels, at the run's position in seats
local numbers = require('numbers')

local items = {}

local gmatch, text, value = string.gmatch, numbers.text, numbers.value

local function decode_options(item, options)
  item.split = string.sub(options, 1, 1) == F.SPLIT
  for name in gmatch(options, F.NAME_PATTERN) do
    item.names = item.names or {}
    item.names[#item.names + 1] = name
  end
  for row, first, count, labels in gmatch(options, F.SEATS_PATTERN) do
    local seats = item.seats or {}
    local at = #seats + 1
    item.seats, seats[at], seats[at + 1], seats[at + 2] = seats, row, value[first], value[count]
    if labels ~= '' then
      item.labels = item.labels or {}
      item.labels[at] = labels
    end
  end
end

function items.decode(list)
  local decoded = {}
  for sku, quantity, options in gmatch(list, F.ITEM_PATTERN) do
    local item = {sku = sku, quantity = value[quantity], options = options}
    if options ~= '' then decode_options(item, options) end
    decoded[#decoded + 1] = item
  end
  return decoded
end

function items.add_seats(seats, row, first, count)
  local size = #seats
  if size > 0 and seats[size - 2] == row and seats[size - 1] + seats[size] == first then
    seats[size] = seats[size] + count
  else
    seats[size + 1], seats[size + 2], seats[size + 3] = row, first, count
  end
end

local NO_LABELS = {}

local function encode_item(item)
  local sku, quantity, seats, labels = item.sku, text[item.quantity], item.seats, item.labels or NO_LABELS
  if not seats then return sku .. '\t' .. quantity .. (item.options or '') end
  if #seats == 3 then
    return sku .. '\t' .. quantity .. F.SEAT .. seats[1] .. F.SEAT .. text[seats[2]] .. F.SEAT .. text[seats[3]] .. (labels[1] or '')
  end
  local runs = {sku .. '\t' .. quantity}
  for i = 1, #seats, 3 do runs[#runs + 1] = seats[i] .. F.SEAT .. text[seats[i + 1]] .. F.SEAT .. text[seats[i + 2]] .. (labels[i] or '') end
  return table.concat(runs, F.SEAT)
end

-- encode writes each item with its seats, or else with the options that it was decoded with.
function items.encode(list)
  if not list[2] then return list[1] and encode_item(list[1]) or '' end
  local encoded = {}
  for n, item in ipairs(list) do encoded[n] = encode_item(item) end
  return table.concat(encoded, '\t')
end

-- by_sku indexes a list in which each SKU appears once.
function items.by_sku(list)
  local indexed = {}
  for _, item in ipairs(list) do indexed[item.sku] = item end
  return indexed
end

return items
