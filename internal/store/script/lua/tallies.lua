-- This module reads and updates the tallies of a known buyer. buyers.lua says how they are stored.
local buyers = require('buyers')
local db = require('db')
local numbers = require('numbers')
local reply = require('reply')

local tallies = {}

local find, match, sub, text, value = string.find, string.match, string.sub, numbers.text, numbers.value

-- Every order rewrites its buyer's record, so the record accepts no more counters once it has this many bytes of them.
local INLINE_BYTES = 1000

-- inline returns the units of a counter in a record, and the positions at which their digits start and end.
local function inline(raw, sku)
  local field = '\t' .. sku
  local at = find(raw, field, 1, true)
  while at and (string.byte(raw, at + #field) or 0) >= 32 do at = find(raw, field, at + 1, true) end
  if not at then return end
  -- The name was found as a whole field, but a SKU's name can look like a count, so the pairs are walked to be sure.
  for from, units, to, name in string.gmatch(raw, '\t()([^\t]+)()\t([^\t\r]+)') do
    if name == sku then return value[units], from, to end
  end
end

-- own_field returns the text of a counter's own field, which is empty if it has none.
local function own_field(ctx, field)
  if not ctx.buyers[field] then
    buyers.read(ctx, {field}, '')
    ctx.work = ctx.work + 1
  end
  return ctx.buyers[field]
end

-- A claim with more than MANY counters has their fields read with one command.
local MANY = 8

local function read_own_fields(ctx, id, claim)
  local fields = {}
  for i = 1, #claim, 2 do
    local field = id .. '\t' .. claim[i].name
    if not ctx.buyers[field] then fields[#fields + 1] = field end
  end
  buyers.read(ctx, fields, '')
end

-- owned returns what a buyer has of a counter, or of the whole catalog.
function tallies.owned(ctx, id, sku)
  local raw = ctx.buyers[id]
  if not sku then return value[match(raw, '^[^\t\r]*')] end
  return inline(raw, sku) or value[own_field(ctx, id .. '\t' .. sku)]
end

local function counted(id, units)
  if units < 0 then reply.impossible('the tallies of buyer ' .. id) end
  return text[units]
end

-- add does the work of buyers.add for a known buyer, and returns the record to store. A tally that falls to zero stays until
-- pruning, so that an audit's scan cannot miss it.
function tallies.add(ctx, id, claim, sign, order_id)
  local raw = ctx.buyers[id] or '0'
  local total, start = match(raw, '^(%-?%d+)()')
  if not total then error('the record of buyer ' .. id .. ' is malformed') end
  local finish = find(raw, '\r', start, true) or #raw + 1
  local counts, first = sub(raw, start, finish - 1), match(raw, '\r([^\r]*)', start) or ''
  local is_first = counts == ''
  if not is_first and #claim > 2 * MANY then read_own_fields(ctx, id, claim) end
  for i = 1, #claim, 2 do
    local sku, change = claim[i].name, sign * claim[i + 1]
    local units, from, to = inline(counts, sku)
    local field = not units and id .. '\t' .. sku
    local stored = field and (is_first and '' or own_field(ctx, field))
    if units then
      counts = sub(counts, 1, from - 1) .. counted(id, units + change) .. sub(counts, to)
    elseif stored == '' and #counts < INLINE_BYTES then
      counts = counts .. '\t' .. counted(id, change) .. '\t' .. sku
    else
      ctx.buyers[field] = counted(id, value[stored] + change)
      db.put(ctx, 'HSET', F.KEY_BUYERS, field, ctx.buyers[field])
    end
  end
  ctx.work = ctx.work + #claim / 4
  if order_id and first ~= '' then db.put(ctx, 'ZADD', F.KEY_INDEX, '0', F.INDEX_ORDER .. id .. '\t' .. order_id) end
  return counted(id, value[total] + sign * claim.units) .. counts .. '\r' .. (first == '' and order_id or first)
end

return tallies
