-- This module upgrades catalogs of earlier formats.
local counters = require('counters')
local db = require('db')
local numbers = require('numbers')
local settings = require('settings')

local upgrade = {}

-- Every text of format 1 means the same in format 2, so nothing is rewritten: the first call adds the new keys and the rest of the head.
function upgrade.from_format_1(ctx)
  local head, catalog = ctx.head, require('catalog')
  ctx.changed = true
  if not head.live then return end
  catalog.make_keys(ctx)
  head.holds = db.read(ctx, 'ZCARD', F.KEY_EXPIRY) - 1 -- format 1 has one member for each live hold
  settings.set(ctx, {backfilling = '0', unindexed = db.read(ctx, 'HLEN', F.KEY_RESERVATIONS) > 1 and '1' or ''})
  -- If the checkpoint is empty, any pruned sequences belonged to a deleted catalog of the same name.
  if db.read(ctx, 'HLEN', F.KEY_CHECKPOINT) <= 1 then catalog.start_ledger(ctx) end
end

-- backfill_totals adds a page of format 1's SKUs to the catalog's totals, by rewriting their records in format 2. The head's
-- backfilling setting is the cursor of its scan.
function upgrade.backfill_totals(ctx)
  local page = db.read(ctx, 'HSCAN', F.KEY_STOCK, ctx.head.settings.backfilling, 'COUNT', F.BACKFILL_PAGE)
  for i = 1, #page[2], 2 do
    if string.match(page[2][i + 1], '^%d+,%d+,%d+\t[^' .. F.EXTRA .. ']+$') then counters.want(ctx, page[2][i]).dirty = true end
  end
  ctx.spent = ctx.spent + #page[2]
  settings.set(ctx, {backfilling = page[1] ~= '0' and page[1] or ''})
end

-- convert_waiters moves some waiters of format 2 into their queues, and makes every step wait until all have been moved. Format 2
-- stored a waiter as its id, with a score of its queue's number times F.PLACES plus its place.
function upgrade.convert_waiters(ctx)
  local queues, records, list = require('queues'), require('records'), ctx.head.list
  if db.read(ctx, 'ZCARD', F.KEY_QUEUE) - 1 ~= list.waiters then require('reply').impossible('the number of waiters') end
  local found = db.read(ctx, 'ZRANGEBYSCORE', F.KEY_QUEUE, '1', '+inf', 'WITHSCORES', 'LIMIT', '0', numbers.text[F.SWEEP_WORK])
  for i = 1, #found, 2 do
    records.read_ahead(ctx, {found[i]}, 1)
    local r, place = records.decode(ctx, found[i]), tonumber(found[i + 1]) % F.PLACES
    local queue = queues.of(ctx, r.content)
    db.put(ctx, 'ZREM', F.KEY_QUEUE, r.id)
    queues.enter(ctx, queue, r, place)
    if queue.size == 1 then require('triggers').add(ctx, queue, F.OPEN) end
    list.place, ctx.work = math.max(list.place, place), ctx.work + 2 + #queue.cart.counters
    if ctx.work > F.MAX_WORK then break end
  end
  if not found[1] then
    db.put(ctx, 'HDEL', F.KEY_META, F.FIELD_QUEUES_2)
    list.converting = 0
  end
  list.wake_due, ctx.changed, ctx.offers_pending, ctx.work = F.AT_ONCE, true, true, math.huge
end

return upgrade
