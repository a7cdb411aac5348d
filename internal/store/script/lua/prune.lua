-- Pruning folds the ledger's oldest entries into the checkpoint, which holds the state
-- as of head.pruned: each SKU's counts, a digest of the buyers' tallies, and the
-- record of each reservation that outlives its entries.
local context = require('context')
local db = require('db')
local numbers = require('numbers')

local prune = {}

local text = numbers.text

-- leases returns when the lease of each running audit ends. They need the ledger's
-- start to stay put. Each has its own, so that the others do not keep alive the
-- lease of one whose replica has died.
local function leases(ctx)
  if not ctx.leases then
    ctx.leases = {}
    for name, ends in string.gmatch(db.read(ctx, 'HGET', F.KEY_META, F.FIELD_AUDITS) or '', '(%w+):(%d+)') do
      if tonumber(ends) > ctx.now then ctx.leases[name] = ends end
    end
  end
  return ctx.leases
end

-- args: an audit's name, and the length of its lease from now, which is zero as it ends.
function prune.lease(ctx, args)
  local stop = context.no_catalog(ctx)
  if stop then return stop end
  local listed = {}
  leases(ctx)[args[1]] = args[2] > 0 and text[ctx.now + args[2]] or nil
  for name, ends in pairs(leases(ctx)) do listed[#listed + 1] = name .. ':' .. ends end
  db.put(ctx, 'HSET', F.KEY_META, F.FIELD_AUDITS, db.join(listed, ','))
  ctx.changed = true
  return F.DONE
end

-- add_counts adds lists of numbers to checkpoint fields. The last of each list is a digest.
local function add_counts(ctx, fields, changes)
  local stored = db.fetch(ctx, F.KEY_CHECKPOINT, fields)
  for i, field in ipairs(fields) do
    local counts, n, any = {}, 0, false
    for count in string.gmatch((stored[i] or '') .. ',', '([^,]*),') do
      n = n + 1
      counts[n] = numbers.value[count]
    end
    for k, change in ipairs(changes[i]) do
      local sum = (counts[k] or 0) + tonumber(change)
      if k == #changes[i] then sum = sum % F.DIGEST_RANGE end
      counts[k], any = text[sum], any or sum ~= 0
    end
    if field == F.CHECKPOINT_TALLIES then
      -- Format 1 pruned without it, and then it stays unknown.
      if stored[i] then db.put(ctx, 'HSET', F.KEY_CHECKPOINT, field, counts[1]) end
    elseif any then
      db.put(ctx, 'HSET', F.KEY_CHECKPOINT, field, table.concat(counts, ','))
    else
      db.put(ctx, 'HDEL', F.KEY_CHECKPOINT, field)
    end
  end
end

-- remove_records takes out those that have ended and not changed since. It returns the
-- set of their ids. Only the first `older` of them can be in the checkpoint.
local function remove_records(ctx, ids, logged, older)
  local stored, gone, removed, kept, dropped = db.fetch(ctx, F.KEY_RESERVATIONS, ids), {}, {}, {}, {}
  local held, waiting, sold = string.byte(F.HELD .. F.WAITING .. F.SOLD, 1, 3)
  local count, sales, record = 0, 0, nil
  for i = 1, #ids do
    record = logged[i] or record
    local id, state = ids[i], string.byte(record)
    if (ctx.records[id] or stored[i]) == record and state ~= held and state ~= waiting then
      count = count + 1
      gone[id], removed[count] = true, id
      if i <= older then dropped[#dropped + 1] = F.CHECKPOINT_RECORD .. id end
      if state == sold then sales = sales + 1 end
    else
      kept[#kept + 1] = F.CHECKPOINT_RECORD .. id
      kept[#kept + 1] = record
    end
  end
  ctx.head.live = ctx.head.live - sales
  db.write_alone(ctx, 'HDEL', F.KEY_RESERVATIONS, removed)
  for _, id in ipairs(removed) do db.put(ctx, 'HDEL', F.KEY_REQUESTS, F.GIVEN_UP .. id) end
  db.write_alone(ctx, 'HSET', F.KEY_CHECKPOINT, kept)
  db.write_alone(ctx, 'HDEL', F.KEY_CHECKPOINT, dropped)
  return gone
end

local function count_orders(ctx, buyer)
  local prefix = F.INDEX_ORDER .. buyer
  return db.read(ctx, 'ZLEXCOUNT', F.KEY_INDEX, '[' .. prefix, '(' .. prefix .. '\255')
end

-- unindex takes orders that are gone out of the index, and returns how many of each buyer's went.
local function unindex(ctx, ids, buyer_ids, gone)
  local counts, members = {}, {}
  for i = 1, count_orders(ctx, '') > 0 and #buyer_ids or 0 do
    local buyer = buyer_ids[i]
    if buyer ~= '' and gone[ids[i]] then
      members[#members + 1], counts[buyer] = F.INDEX_ORDER .. buyer .. '\t' .. ids[i], (counts[buyer] or 0) + 1
    end
  end
  db.write_alone(ctx, 'ZREM', F.KEY_INDEX, members)
  return counts
end

-- remove_tallies takes out those of some fields of the buyers' hash that say nothing any more.
-- A buyer's own record waits for the last of the orders, so that the further fields go before it.
local function remove_tallies(ctx, fields, gone, unindexed)
  local stored = db.fetch(ctx, F.KEY_BUYERS, fields)
  for i, field in ipairs(fields) do
    local total, _, first, waits = string.match(stored[i] or '', F.BUYER_PATTERN)
    if total == '0' and waits == '' and (first == '' or gone[first] or db.read(ctx, 'HEXISTS', F.KEY_RESERVATIONS, first) == 0) then
      local leaving = (unindexed[field] or 0) - (gone[first] and 1 or 0) -- the first order is not in the index
      if count_orders(ctx, field .. '\t') <= math.max(0, leaving) then db.put(ctx, 'HDEL', F.KEY_BUYERS, field) end
    end
  end
end

-- This step has its call to itself. The replica has read and summed the entries.
--
--   from, to         head.pruned before and after
--   retention        the setting by which the replica chose them
--   fields, changes  checkpoint fields, and what to add to each
--   ids, records     the reservations in those entries, as the entries left them. A record
--                    is false if it equals the one before, as most in a crowd do.
--   older            how many of them, which come first, were made before those entries
--   buyers           their buyers, or nothing if none has one
--   tallies          the fields of the buyers' hash that those entries lowered
--   requests         the fields of the first answers that they logged
--   page             the args of entries.read for the entries that follow, which are the answer
function prune.entries(ctx, args)
  local from, to, retention, fields, changes, ids, records, older, buyers, tallies, requests, page = unpack(args)
  local head = ctx.head
  if head.retention ~= text[retention] or head.pruned ~= text[from] or next(leases(ctx)) then return F.REPLAYED end
  if head.frozen ~= '' or head.slowest ~= '' and tonumber(head.slowest) < to then return F.REPLAYED end

  add_counts(ctx, fields, changes)
  local gone = remove_records(ctx, ids, records, older)
  remove_tallies(ctx, tallies, gone, unindex(ctx, ids, buyers, gone))
  db.write_alone(ctx, 'HDEL', F.KEY_REQUESTS, requests)
  db.write_alone(ctx, 'XTRIM', F.KEY_LEDGER, {'MINID', text[to + 1]})
  head.pruned, ctx.changed = text[to], true
  return require('entries').read(ctx, page)
end

-- refusals forgets some of the refused request ids that are past the retention. It answers F.REPLAYED if none are left.
function prune.refusals(ctx)
  local STEP, retention = 1000, tonumber(ctx.head.retention)
  if retention == 0 or retention >= ctx.now then return F.REPLAYED end
  local before = F.INDEX_REFUSAL .. string.format(F.TIME_HEX, ctx.now - retention + 1)
  local old = db.read(ctx, 'ZRANGEBYLEX', F.KEY_INDEX, '[' .. F.INDEX_REFUSAL, '(' .. before, 'LIMIT', '0', text[STEP])
  for _, member in ipairs(old) do
    db.put(ctx, 'ZREM', F.KEY_INDEX, member)
    local field = string.sub(member, #before + 1)
    -- The mark of a hold that was given up must last as long as its record.
    if string.sub(field, 1, 1) == F.GIVEN_UP and db.read(ctx, 'HEXISTS', F.KEY_RESERVATIONS, string.sub(field, 2)) == 1 then
      db.put(ctx, 'ZADD', F.KEY_INDEX, '0', F.INDEX_REFUSAL .. ctx.now_hex .. field)
    else
      db.put(ctx, 'HDEL', F.KEY_REQUESTS, field)
    end
    ctx.changed = true
  end
  return #old == STEP and F.DONE or F.REPLAYED
end

return prune
