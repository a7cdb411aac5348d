-- A row of seats is a list: its name, its size, and then the first and last number of each run of free seats.
local rows = {}

local FIRST_RUN = 3

-- run_at returns the position of the first run that ends at or after a number.
local function run_at(row, number)
  local at = FIRST_RUN
  while row[at] and row[at + 1] < number do at = at + 2 end
  return at
end

function rows.is_free(row, first, count)
  local at = run_at(row, first)
  return row[at] ~= nil and row[at] <= first and first + count - 1 <= row[at + 1]
end

function rows.take(row, first, count)
  local at, last = run_at(row, first), first + count - 1
  if not rows.is_free(row, first, count) then error('seats of row ' .. row[1] .. ' are taken already') end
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
end

function rows.free(row, first, count)
  local at, last = run_at(row, first - 1), first + count - 1
  -- Runs that touch these seats join them.
  while row[at] and row[at] <= last + 1 do
    first = math.min(first, table.remove(row, at))
    last = math.max(last, table.remove(row, at))
  end
  table.insert(row, at, last)
  table.insert(row, at, first)
end

-- block returns the first seat of the block nearest the middle that fits a party, or nothing. With no_single, the block must not
-- leave a single free seat at either end of its run. A tie goes to the lower number.
function rows.block(row, party, no_single)
  local middle, best, nearest = (row[2] - party) / 2 + 1, nil, math.huge
  for at = FIRST_RUN, #row, 2 do
    local lowest, highest = row[at], row[at + 1] - party + 1
    if lowest <= highest then
      local near = math.max(lowest, math.min(highest, math.floor(middle)))
      for first = math.max(lowest, near - 2), math.min(highest, near + 2) do
        local distance = math.abs(first - middle)
        if distance < nearest and not (no_single and (first == lowest + 1 or first == highest - 1)) then best, nearest = first, distance end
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
