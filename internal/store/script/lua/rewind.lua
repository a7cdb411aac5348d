-- This module makes the writes of a rewind that need the script's own bookkeeping. The Go package ledger decides them. Nobody else
-- uses the catalog meanwhile, and it is thrown away if the rewind fails.
local counters = require('counters')
local db = require('db')
local expiry = require('expiry')
local heads = require('heads')
local journal = require('journal')
local lists = require('lists')
local numbers = require('numbers')
local queues = require('queues')
local records = require('records')
local seats = require('seats')
local settings = require('settings')
local terms = require('terms')
local triggers = require('triggers')

local rewind, edits = {}, {}

local text = numbers.text

local function count(ctx, r, sign)
  local head = ctx.head
  if r.state == F.HELD then head.holds = head.holds + sign end
  if r.state == F.HELD or r.state == F.SOLD then head.live = head.live + sign end
end

-- remove_record takes a reservation out of the head's counts and the waiting list. A waiter's SKUs must still exist.
function edits.remove_record(ctx, id)
  records.read_ahead(ctx, {id}, 1)
  local r = records.decode(ctx, id)
  if r.state == F.WAITING then queues.move(ctx, r, -1) else count(ctx, r, -1) end
  db.put(ctx, 'HDEL', F.KEY_RESERVATIONS, id)
end

-- put_record is the reverse, except that it leaves the SKUs' counts to put_stock. place is in hex, and is empty unless it waits.
function edits.put_record(ctx, id, raw, place)
  ctx.records[id], ctx.work = raw, ctx.work + #raw / F.BYTES_PER_WORK
  local head, r = ctx.head, records.decode(ctx, id)
  db.put(ctx, 'HSET', F.KEY_RESERVATIONS, id, raw)
  count(ctx, r, 1)
  if r.state == F.HELD then expiry.add(ctx, F.KEY_EXPIRY, r.expires, id) end
  if r.state ~= F.WAITING then return end
  local queue = queues.of(ctx, r.content)
  head.list = head.list or lists.decode(F.NO_LIST)
  head.list.waiters, head.live = head.list.waiters + 1, head.live + 1
  queues.enter(ctx, queue, r, tonumber(place, 16))
  expiry.add(ctx, F.KEY_DEADLINES, r.expires, id)
  ctx.work = ctx.work + 2 + #queue.cart.counters
end

-- put_stock replaces a SKU's record, or removes the SKU if raw is empty.
function edits.put_stock(ctx, sku, raw)
  local stock = counters.read(ctx, {sku})[1]
  local held, sold, own, shelf = string.match(raw, F.STOCK_PATTERN)
  stock.held, stock.sold, stock.shelf, stock.dirty = tonumber(held or 0), tonumber(sold or 0), shelf or '', true
  stock.terms, ctx.work = own and counters.terms_of(ctx, own) or false, ctx.work + 2
  if not own then return db.put(ctx, 'ZREM', F.KEY_SKUS, sku) end
  stock.ceiling = math.max(terms.writable(stock).total, stock.held + stock.sold)
  db.put(ctx, 'ZADD', F.KEY_SKUS, '0', sku)
end

-- move_seat takes a seat, or frees it if sign is -1.
function edits.move_seat(ctx, sku, row, number, sign)
  seats.change(ctx, seats.hall(ctx, sku), {row, number, 1}, sign)
end

-- cut_hall removes all but the first pages of a seat map.
function edits.cut_hall(ctx, sku, pages)
  require('halls').cut(ctx, sku, tonumber(pages))
end

-- put_page puts back a page of a deleted seat map, and its labels.
function edits.put_page(ctx, sku, number, page, labels)
  db.put(ctx, 'HSET', F.KEY_SEATS, seats.page_field(sku, number), page)
  if labels ~= '' then db.put(ctx, 'HSET', F.KEY_SEATS, require('labels').field(sku, number), labels) end
  for _, row in ipairs(cjson.decode(page)) do db.put(ctx, 'HSET', F.KEY_SEATS, sku .. F.ROW .. row[1], text[number]) end
  ctx.work = ctx.work + #page / 16
end

-- wake_queue has a queue tried again after the thaw, whatever it was parked for.
function edits.wake_queue(ctx, name)
  triggers.add(ctx, queues.named(ctx, name), F.OPEN)
end

-- put_head takes from an earlier head its rules, its retentions and the places that the waiting list gives next.
function edits.put_head(ctx, raw)
  local old, list = heads.decode(raw), ctx.head.list
  settings.set(ctx, {rules = old.settings.rules, retention = old.settings.retention, sale_retention = old.settings.sale_retention})
  if list and old.list then list.place, list.draw = old.list.place, old.list.draw end
end

-- edit makes one kind of edit for each list of arguments. It answers with how many it had time for.
function rewind.edit(ctx, name, calls)
  local done = 0
  repeat
    done, ctx.work = done + 1, ctx.work + 1
    edits[name](ctx, unpack(calls[done]))
  until done == #calls or ctx.work > F.MAX_WORK
  ctx.changed = true
  return F.DONE .. text[done]
end

-- cut_ledger ends the ledger at the sequence last. A stream's last id cannot be lowered, so the entries up to there are moved to the
-- journal, which then takes the ledger's place. Each call moves a page, and answers with the sequence at which the next starts. The
-- first call passes zero.
function rewind.cut_ledger(ctx, from, last)
  local ledger, copy = KEYS[ctx.keys + F.KEY_LEDGER], KEYS[ctx.keys + F.KEY_JOURNAL]
  if from == 0 then
    journal.clear(copy)
    from = ctx.head.settings.pruned + 1
  end
  from = require('entries').each(ctx, from, last, F.PAGE_BYTES, function(values, id) redis.call('XADD', copy, id, unpack(values)) end)
  if from <= last then
    redis.call('XTRIM', ledger, 'MINID', text[from])
  else
    redis.call('UNLINK', ledger) -- RENAME would free it while Redis waits.
    redis.call('RENAME', copy, ledger)
    journal.clear(copy)
    ctx.head.seq = last
    settings.set(ctx, {epoch = text[ctx.head.settings.epoch + 1]}) -- In the same epoch, a lower sequence would count as a loss.
  end
  return F.DONE .. text[from]
end

return rewind
