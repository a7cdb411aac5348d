-- This module keeps a day of each shelf's movements in the index, so that a count that arrives late can be corrected.
--
-- A member holds some movements in the order in which they arrived. It starts with the SKU, a time at or after all of them and a
-- sequence. Then come the sum of the shelf's earlier movements, and ";time,units" for each of its own. Format 2 lacks that list,
-- because there every movement happened as it arrived.
--
-- stock.movements lists the members that this call will add, and ctx.moved_stocks the stocks whose members it will change. Each of
-- those has in stock.last_stored the time of its last stored one.
local db = require('db')
local ledger = require('ledger')
local numbers = require('numbers')
local undo = require('undo')

local movements = {}

local match, text = string.match, numbers.text

-- A member takes more movements until its list has this many bytes. Sharing one saves nine tenths of their memory.
local LIST_BYTES = 250
-- One step reads at most this many members.
local PAGE = 200
-- A call removes up to MOST_REMOVED needless members of each stock. Its ledger entry notes them all, so many stocks share PAGE instead.
-- Each still loses LEAST_REMOVED, which is more than it gains.
local LEAST_REMOVED, MOST_REMOVED = 2, 16

local function hex(time)
  return string.format(F.MICROS_HEX, time)
end

movements.hex = hex

local function prefix_of(stock)
  return F.INDEX_SHELF .. stock.name .. '\t'
end

-- decode returns a member's sum of earlier movements, and its list.
local function decode(member)
  local before, list = match(member, '\t([-%d]+)([^\t]*)$')
  return {before = before + 0, list = list}
end

-- trim has the commit remove some of a stock's members that no count can need.
function movements.trim(ctx, stock, history)
  if stock.last_stored then return end
  ctx.moved_stocks, stock.last_stored, ctx.work = ctx.moved_stocks or {}, history.changed, ctx.work + 3
  table.insert(ctx.moved_stocks, stock)
end

-- add lists a movement, and adds it to the shelf's history.
function movements.add(ctx, stock, history, units, time)
  movements.trim(ctx, stock, history)
  local added = stock.movements or {}
  local last = added[#added]
  if not last or #last.list >= LIST_BYTES then
    last = {before = history.moved, list = '', sequence = ledger.sequence(ctx)}
    added[#added + 1] = last
  end
  history.moved, history.changed = history.moved + units, math.max(history.changed, ctx.micros, time)
  stock.movements, last.time, last.list = added, history.changed, last.list .. string.format(';%x,%d', time, units)
end

-- seen works out the sum of the movements that a count at a time has seen, one page at a time. sum and after are what the page
-- before returned. It returns the sum so far, which is nil if no member is later than the count, and a cursor if there is more.
function movements.seen(ctx, stock, time, sum, after)
  local prefix = prefix_of(stock)
  local from = after or prefix .. hex(time + 1)
  local members = db.read(ctx, 'ZRANGEBYLEX', F.KEY_INDEX, '(' .. from, '(' .. prefix .. '\255', 'LIMIT', '0', text[PAGE + 1])
  local function add(member)
    sum, ctx.work = sum or member.before, ctx.work + 0.25 + #member.list / 32
    for at, units in string.gmatch(member.list, ';(%x+),([^;]+)') do
      if tonumber(at, 16) <= time then sum = sum + units end
    end
  end
  for i = 1, math.min(#members, PAGE) do add(decode(members[i])) end
  if #members > PAGE then return sum, members[PAGE] end
  for _, member in ipairs(stock.movements or {}) do
    if member.time > time then add(member) end
  end
  return sum
end

-- join_last moves the movements of a stock's last stored member into its first new one, if there is room. That member has the given
-- time. It reports whether it did.
local function join_last(ctx, stock, time)
  local prefix, first = prefix_of(stock), stock.movements[1]
  local member = db.read(ctx, 'ZRANGE', F.KEY_INDEX, '(' .. prefix .. '\255', '(' .. prefix .. hex(time), 'BYLEX', 'REV', 'LIMIT', '0', '1')[1]
  local last = member and decode(member)
  if not last or last.list == '' or #last.list + #first.list > LIST_BYTES then return false end
  first.before, first.list = last.before, last.list .. first.list
  db.put(ctx, 'ZREM', F.KEY_INDEX, member)
  undo.note(ctx, F.UNDO_MOVED, stock.name, match(member, '\t(%x+)') .. ',' .. text[#member])
  return true
end

local function remove_until(ctx, stock, time, count)
  local prefix = prefix_of(stock)
  for _, member in ipairs(db.read(ctx, 'ZRANGEBYLEX', F.KEY_INDEX, '[' .. prefix, '(' .. prefix .. hex(time + 1), 'LIMIT', '0', text[count])) do
    db.put(ctx, 'ZREM', F.KEY_INDEX, member)
    undo.note(ctx, F.UNDO_REMOVED, member, '')
  end
end

-- note_all keeps for a rewind the members of a stock that is being deleted, unless they are too many.
function movements.note_all(ctx, stock)
  local prefix = prefix_of(stock)
  local members = db.read(ctx, 'ZRANGEBYLEX', F.KEY_INDEX, '[' .. prefix, '(' .. prefix .. '\255', 'LIMIT', '0', text[PAGE + 1])
  ctx.work = ctx.work + #members
  if #members > PAGE then return undo.note(ctx, F.UNDO_LOST, stock.name, '') end
  for _, member in ipairs(members) do undo.note(ctx, F.UNDO_REMOVED, member, '') end
end

function movements.stage_writes(ctx)
  local share = math.max(LEAST_REMOVED, math.min(MOST_REMOVED, math.floor(PAGE / #ctx.moved_stocks)))
  for _, stock in ipairs(ctx.moved_stocks) do
    local last_time = stock.last_stored
    if last_time > 0 then
      local needless = math.max(require('shelf').history(ctx, stock).counted, ctx.micros - F.MAX_COUNT_AGE - 1)
      local joined = ctx.in_format_3 and stock.movements and last_time > needless and join_last(ctx, stock, last_time)
      if not joined then remove_until(ctx, stock, needless, share) end
    end
  end
  for _, stock in ipairs(ctx.moved_stocks) do
    for _, member in ipairs(stock.movements or {}) do
      undo.note(ctx, F.UNDO_MOVED, stock.name, '')
      local start = prefix_of(stock) .. hex(member.time) .. hex(member.sequence)
      db.put(ctx, 'ZADD', F.KEY_INDEX, '0', start .. '\t' .. text[member.before] .. (ctx.in_format_3 and member.list or ''))
    end
  end
end

return movements
