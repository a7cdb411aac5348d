-- This module pages through a hash or a sorted set, and joins what it finds into a few texts.
local db = require('db')
local numbers = require('numbers')
local records = require('records')

local scans = {}

local function hscan(ctx, key, cursor, count)
  return unpack(db.read(ctx, 'HSCAN', key, cursor, 'COUNT', count))
end

-- Each of these reads a few members. It returns the next cursor, which is '0' after the last, the arguments of the HSET or ZADD that
-- would write the members again, and how many they are.

function scans.hash(ctx, key, cursor, count)
  local after, values = hscan(ctx, key, cursor, count)
  return after, db.join(values, F.LIST), #values / 2
end

-- meta leaves out the state of copies and restores.
function scans.meta(ctx, key, cursor, count)
  local after, values = hscan(ctx, key, cursor, count)
  local kept = {}
  for i = 1, #values, 2 do
    if values[i] ~= F.FIELD_JOURNAL and values[i] ~= F.FIELD_RESTORE then kept[#kept + 1] = values[i] .. F.LIST .. values[i + 1] end
  end
  return after, db.join(kept, F.LIST), #kept
end

function scans.scored(ctx, key, cursor, count)
  local after, values = unpack(db.read(ctx, 'ZSCAN', key, cursor, 'COUNT', count))
  local members = {}
  for i = 1, #values, 2 do members[#members + 1] = values[i + 1] .. F.LIST .. values[i] end
  return after, db.join(members, F.LIST), #members
end

-- sorted is for a set whose scores are all zero. Reading it in order is several times as fast as ZSCAN.
function scans.sorted(ctx, key, cursor, count)
  local members = db.read(ctx, 'ZRANGEBYLEX', key, cursor == '0' and '-' or cursor, '+', 'LIMIT', '0', count)
  local score = '0' .. F.LIST
  return #members == count + 0 and '(' .. members[#members] or '0', score .. db.join(members, F.LIST .. score), #members
end

-- page calls one of those functions until it has about count members, or enough bytes. It returns the next cursor, an answer (see
-- reply.lua) with an empty first text for the caller to fill in, and how many members it has. Each value comes after a separator.
function scans.page(ctx, read, key, cursor, count)
  local texts, members, bytes, step = {''}, 0, 0, math.min(32, records.at_once(ctx))
  for left = count, 1, -step do
    local after, joined, found = read(ctx, key, cursor, numbers.text[math.min(left, step)])
    if found > 0 then
      texts[#texts + 1] = F.LIST
      texts[#texts + 1], members, bytes = joined, members + found, bytes + #joined
    end
    cursor = after
    if cursor == '0' or bytes >= F.PAGE_BYTES then break end
  end
  ctx.work = ctx.work + members / 2 + bytes / (4 * F.BYTES_PER_WORK)
  return cursor, texts, members
end

return scans
