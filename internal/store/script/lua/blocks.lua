-- A block is a live hold that other orders take their units from. This module moves units between a block and those orders. Their
-- seats stay taken in the hall throughout.
--
-- A call keeps each block that it uses in ctx.blocks, and stores it once for a whole run of orders, with one event. It has:
--
--   r       its record
--   lines   its items, including those that have been emptied, and by_sku the same by SKU. A line has its seats in runs, or once
--           any have been looked for, in hall.
--   sign    -1 while units are leaving it, and 1 while they are coming back. moved has the items that did, and logged the position of
--           the event of those that left, which must come before the orders that take them.
local apply = require('apply')
local claims = require('claims')
local holds = require('holds')
local items = require('items')
local ledger = require('ledger')
local records = require('records')
local reply = require('reply')

local blocks = {}

local NONE = {}

local function decode(ctx, r)
  local seated, extras = records.extra(r.extras, F.EXTRA_SEATS)
  local emptied, others = records.extra(extras, F.EXTRA_EMPTIED)
  local lines = items.decode(claims.taken(r.content) .. '\t' .. emptied)
  local block = {r = r, lines = lines, by_sku = items.by_sku(lines), others = others, portions = {}, sources = {}}
  for _, item in ipairs(items.decode(seated)) do block.by_sku[item.sku].runs = item.seats end
  ctx.work = ctx.work + 4 + 2 * #lines + #seated / 32
  return block
end

-- find returns the block of a reservation that is held until after a time, or nothing. No hold ends in a frozen catalog.
local function find(ctx, id, time)
  local block = ctx.blocks and ctx.blocks[id]
  if not block then
    if not ctx.records[id] then records.read_ahead(ctx, {id}, 1) end
    if string.sub(ctx.records[id] or '', 1, 1) ~= F.HELD then return end
    block = decode(ctx, records.decode(ctx, id))
    ctx.blocks, ctx.block_ids = ctx.blocks or {}, ctx.block_ids or {}
    ctx.blocks[id], ctx.block_ids[#ctx.block_ids + 1], block.expires = block, id, tonumber(block.r.expires)
  end
  return (block.expires > time or ctx.head.settings.frozen ~= '') and block
end

-- open returns the block for an order, or nil and the answer that stops the order.
function blocks.open(ctx, id)
  local block = find(ctx, id, ctx.now)
  if block then return block end
  if not ctx.records[id] then return nil, reply.failure(F.NO_RESERVATION, id) end
  local r = holds.current(ctx, id)
  return nil, r and r.state ~= F.HELD and holds.wrong_state(r) or F.AGAIN
end

-- behind returns the block that a reservation took from, if that was still held at a time. The id of a pruned block may have
-- been used again, so a hold that is younger than the reservation does not count.
function blocks.behind(ctx, r, time)
  local id = records.options(r.content)
  local block = id and find(ctx, id, time)
  return block and tonumber(block.r.created, 16) <= tonumber(r.created, 16) and block
end

-- sources returns the lines of a block that one unit of a SKU takes from, as a list of {line, units}, or false if it lacks one. That
-- is the SKU's own line, and then is_own is set, or else the line of each of its pools. seated is the line that has any seats.
function blocks.sources(block, sku, pools)
  local list, own = block.sources[sku], block.by_sku[sku]
  if list ~= nil then return list end
  list = own and {{line = own, units = 1}, is_own = true, seated = own} or pools ~= '' and {}
  for name, units in string.gmatch(own and '' or pools, F.POOL_PATTERN) do
    local line = list and block.by_sku[name]
    if line then list[#list + 1], list.seated = {line = line, units = tonumber(units)}, units == F.SEATED_POOL and line or list.seated end
    list = line and list or false
  end
  block.sources[sku] = list
  return list
end

-- sources_of is sources for a stock. Seats cannot come from a hold of the pools of the SKU that has them.
function blocks.sources_of(block, stock)
  return blocks.sources(block, stock.name, stock.terms.layout == '' and stock.terms.pools or '')
end

-- portion returns what the items of an order's content take from a block, as a list of {line, units}. It also has:
--
--   claim   the counters of those units
--   free    the claim of what the order takes from the free stock: its own units, where the block has only its pools
--   seated  the block's line with the seats of each of the order's SKUs
function blocks.portion(ctx, block, content)
  if block.portions[content] then return block.portions[content] end
  local portion, parts, lines = {free = {}, seated = {}}, {}, {}
  for _, item in ipairs(items.decode(claims.taken(content))) do
    local sources = blocks.sources(block, item.sku, item.options)
    for _, source in ipairs(sources) do
      local part = parts[source.line] or {line = source.line, units = 0}
      if part.units == 0 then portion[#portion + 1], parts[source.line] = part, part end
      part.units = part.units + item.quantity * source.units
    end
    if not sources.is_own then
      table.insert(portion.free, require('counters').want(ctx, item.sku))
      table.insert(portion.free, item.quantity)
    end
    portion.seated[item.sku] = sources.seated
  end
  for i, part in ipairs(portion) do lines[i] = {sku = part.line.sku, quantity = part.units, options = part.line.options} end
  portion.claim, block.portions[content] = claims.of(ctx, items.encode(lines)), portion
  return portion
end

-- has reports whether a block has a portion, seats aside.
function blocks.has(portion)
  for _, part in ipairs(portion) do
    if part.units > part.line.quantity then return false end
  end
  return true
end

-- hall returns a line's seats as a hall.
function blocks.hall(ctx, line)
  if not line.hall then
    local seats = require('seats')
    line.hall, line.runs = seats.part(ctx, seats.hall_of(ctx, line.sku), line.runs or NONE), nil
  end
  return line.hall
end

local function runs_of(ctx, line)
  return (require('seats').first_free(ctx, blocks.hall(ctx, line), math.huge))
end

local function append(runs, more)
  for i = 1, #more, 3 do items.add_seats(runs, unpack(more, i, i + 2)) end
  return runs
end

-- shift adds a portion and its items with seats to a block's lines, or removes them if sign is -1. Nothing else changes.
function blocks.shift(ctx, portion, seated, sign)
  for _, part in ipairs(portion) do part.line.quantity = part.line.quantity + sign * part.units end
  for _, item in ipairs(seated or NONE) do
    local line = portion.seated[item.sku]
    if sign < 0 then
      require('seats').change(ctx, blocks.hall(ctx, line), item.seats, 1)
    else -- The line's hall may lack these rows, so it is built again when it is next needed.
      line.runs, line.hall = append(line.runs or line.hall and runs_of(ctx, line) or {}, item.seats), nil
    end
  end
end

-- encode returns the texts of some items and of their seats, and the items that have no units.
local function encode(ctx, lines, runs)
  local kept, seated, emptied = {}, {}, {}
  for _, line in ipairs(lines) do
    table.insert(line.quantity > 0 and kept or emptied, line)
    if line.quantity > 0 and (line.runs or line.hall) then seated[#seated + 1] = {sku = line.sku, quantity = line.quantity, seats = runs(line)} end
  end
  return items.encode(kept), seated[1] and require('seats').encode(ctx, seated) or '', emptied
end

local function tagged(tag, text)
  return text ~= '' and tag .. text or ''
end

-- store writes a block's record, and the event for the units that have moved since it was last stored.
local function store(ctx, block)
  if not block.sign then return end
  local r, moved, moved_seats = block.r, encode(ctx, block.moved, function(line) return line.runs end)
  local taken, seated, emptied = encode(ctx, block.lines, function(line) return runs_of(ctx, line) end)
  r.content = records.asked(r.content) .. F.PART .. taken
  r.extras = tagged(F.EXTRA_SEATS, seated) .. F.EXTRA_EMPTIED .. items.encode(emptied) .. block.others
  local detail = moved .. tagged(F.PART .. F.TAG_SEATS, moved_seats)
  if block.sign < 0 then apply.amend(ctx, block.logged, F.REDUCED .. detail, r) else apply.reservation(ctx, F.REFILLED .. detail, r) end
  block.sign, ctx.work = nil, ctx.work + #block.lines / 2 + (#r.content + #r.extras) / 64
end

-- move gives a block the units and the seats of an order, or takes them from it if sign is -1.
local function move(ctx, block, r, sign)
  local portion, seated = blocks.portion(ctx, block, r.content), r.seats or items.decode((records.extra(r.extras, F.EXTRA_SEATS)))
  if not portion[1] then return end
  if block.sign ~= sign then
    store(ctx, block)
    block.sign, block.moved = sign, {}
    ctx.in_format_3 = true
    if sign < 0 then block.logged = ledger.leave_room(ctx, block.r.id) end
  end
  local moved = block.moved
  blocks.shift(ctx, portion, seated, sign)
  apply.held_units(ctx, block.r.buyer, portion.claim, sign)
  for _, part in ipairs(portion) do
    local line = part.line
    if not moved[line] then
      moved[line] = {sku = line.sku, quantity = 0, options = line.options}
      moved[#moved + 1] = moved[line]
    end
    moved[line].quantity = moved[line].quantity + part.units
  end
  for _, item in ipairs(seated) do
    local sum = moved[portion.seated[item.sku]]
    sum.runs = append(sum.runs or {}, item.seats)
  end
end

-- apply_in_place is apply.reservation for an order whose seats stay taken in the hall.
local function apply_in_place(ctx, kind, r)
  r.seats = ''
  local record = apply.reservation(ctx, kind, r)
  r.seats = nil
  return record
end

-- take is apply.reservation for an order that gets its units from a block.
function blocks.take(ctx, block, kind, r)
  move(ctx, block, r, -1)
  return apply_in_place(ctx, kind, r)
end

-- give_back is apply.reservation for a hold that ends, and whose units go back to a block.
function blocks.give_back(ctx, block, kind, r)
  apply_in_place(ctx, kind, r)
  move(ctx, block, r, 1)
end

-- close stores a block and forgets it. That must come before anything else reads or changes its record.
function blocks.close(ctx, id)
  local block = ctx.blocks[id]
  ctx.blocks[id] = nil
  if block then store(ctx, block) end
end

function blocks.close_all(ctx)
  for _, id in ipairs(ctx.block_ids) do blocks.close(ctx, id) end
  ctx.blocks, ctx.block_ids = false, false
end

return blocks
