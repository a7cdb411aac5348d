-- A row of seats is a list: its name, its shape, and then the first and last number of each run of free seats. A run ends at an aisle.
--
-- The shape is the row's size. If the row has labels or aisles, it is a list of the size, 1 if it has labels, and the seats that an
-- aisle follows.
local rows = {}

local FIRST_RUN, FIRST_AISLE = 3, 3

function rows.size(row)
  local shape = row[2]
  return type(shape) == 'table' and shape[1] or shape
end

function rows.has_labels(row)
  return type(row[2]) == 'table' and row[2][2] == 1
end

-- run_at returns the position of the first run that ends at or after a number.
local function run_at(row, number)
  local at = FIRST_RUN
  while row[at] and row[at + 1] < number do at = at + 2 end
  return at
end

-- is_free reports whether some seats are all in one run of free seats.
function rows.is_free(row, first, count)
  local at = run_at(row, first)
  return row[at] ~= nil and row[at] <= first and first + count - 1 <= row[at + 1]
end

-- by_section returns a function that calls change for the part of some seats in each section of their row. A section lies between
-- two aisles, and change also gets its first and last seat.
local function by_section(change)
  return function(row, first, count)
    local shape, last, start = row[2], first + count - 1, 1
    if type(shape) ~= 'table' then return change(row, first, last, 1, shape) end
    for i = FIRST_AISLE, #shape + 1 do
      local finish = shape[i] or shape[1]
      if first <= finish then
        change(row, math.max(first, start), math.min(last, finish), start, finish)
        if last <= finish then return end
      end
      start = finish + 1
    end
  end
end

rows.take = by_section(function(row, first, last)
  local at = run_at(row, first)
  if not row[at] or row[at] > first or row[at + 1] < last then error('seats of row ' .. row[1] .. ' are taken already') end
  if row[at] == first and row[at + 1] == last then
    table.remove(row, at)
    table.remove(row, at)
  elseif row[at] == first then
    row[at] = last + 1
  elseif row[at + 1] == last then
    row[at + 1] = first - 1
  else
    table.insert(row, at + 1, last + 1)
    table.insert(row, at + 1, first - 1)
  end
end)

rows.free = by_section(function(row, first, last, start, finish)
  local at = run_at(row, math.max(start, first - 1))
  -- Runs of the same section that touch these seats join them.
  while row[at] and row[at] <= math.min(finish, last + 1) do
    first = math.min(first, table.remove(row, at))
    last = math.max(last, table.remove(row, at))
  end
  table.insert(row, at, last)
  table.insert(row, at, first)
end)

-- free_all gives a row that has no runs yet one for each section.
function rows.free_all(row)
  local shape, start = row[2], 1
  for i = FIRST_AISLE, type(shape) == 'table' and #shape or 0 do
    row[#row + 1] = start
    row[#row + 1], start = shape[i], shape[i] + 1
  end
  row[#row + 1] = start
  row[#row + 1] = rows.size(row)
end

-- block returns the first seat of the block nearest the middle that fits a party, or nothing. A tie goes to the lower number. With
-- no_single, the block must not leave a single free seat at either end of its run.
--
-- An even party must not cut an even run into two odd ones, because in a house of couples each of those strands a seat.
function rows.block(row, party, no_single)
  local middle, best, nearest = (rows.size(row) - party) / 2 + 1, nil, math.huge
  for at = FIRST_RUN, #row, 2 do
    local lowest, highest = row[at], row[at + 1] - party + 1
    if lowest <= highest then
      local near = math.max(lowest, math.min(highest, math.floor(middle)))
      local in_pairs = party % 2 == 0 and (highest - lowest) % 2 == 0
      for first = math.max(lowest, near - 2), math.min(highest, near + 2) do
        local distance = math.abs(first - middle)
        local strands = in_pairs and (first - lowest) % 2 == 1 or no_single and (first == lowest + 1 or first == highest - 1)
        if distance < nearest and not strands then best, nearest = first, distance end
      end
    end
  end
  return best
end

-- grade summarizes a page of rows as one number: twice its longest run, plus one if another run is exactly one seat shorter.
function rows.grade(page)
  local longest, shorter = 0, 0
  for _, row in ipairs(page) do
    for at = FIRST_RUN, #row, 2 do
      local length = row[at + 1] - row[at] + 1
      if length > longest then
        shorter = length == longest + 1 and 1 or 0
        longest = length
      elseif length == longest - 1 then
        shorter = 1
      end
    end
  end
  return 2 * longest + shorter
end

return rows
