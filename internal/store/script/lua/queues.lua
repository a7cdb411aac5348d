-- This module stores the waiting list. Waiters who ask for the same lines share a queue, so only the first of them needs to be
-- tried.
--
-- A queue is named by a digest of its lines, and has a field in the meta hash:
--
--   size      how many wait in it
--   unopened  how many of its SKUs had yet to open when it was last tried
--   lines     what its waiters ask for
--   members   where triggers.lua has put it in the index, each without the trailing name
--
-- The sorted set of waiters has a queue's name, a place and an id for each. Places are ordered across all queues.
-- The meta hash has a waiter's place under the buyer and each counter, so that a buyer waits only once for any.
local buyers = require('buyers')
local carts = require('carts')
local db = require('db')
local expiry = require('expiry')
local fields = require('fields')
local numbers = require('numbers')
local reply = require('reply')
local terms = require('terms')

local queues = {}

local text = numbers.text

local NO_UNITS = {units = 0}

local function split(joined)
  local parts = {}
  for part in string.gmatch(joined, '[^\n]+') do parts[#parts + 1] = part end
  return parts
end

-- named returns the queue with a name, which is empty if it does not exist. queue.stored keeps its members as they were read.
function queues.named(ctx, name)
  ctx.queues = ctx.queues or {}
  if not ctx.queues[name] then
    local raw = db.read(ctx, 'HGET', F.KEY_META, F.FIELD_QUEUE .. name) or '0,0\n\n'
    local size, unopened, lines, members = string.match(raw, '^(%d+),(%d+)\n([^\n]*)\n(.*)$')
    ctx.queues[name] = {
      name = name, raw = raw, size = tonumber(size), unopened = tonumber(unopened), lines = lines, stored = members, members = members,
    }
    ctx.work = ctx.work + 2 + #raw / F.BYTES_PER_WORK
  end
  return ctx.queues[name]
end

-- of returns the queue for a record's content.
function queues.of(ctx, content)
  local lines = string.match(content, '^[^\r]*')
  ctx.queue_names = ctx.queue_names or {}
  ctx.queue_names[lines] = ctx.queue_names[lines] or string.sub(redis.sha1hex(lines), 1, F.QUEUE_NAME_BYTES)
  local queue = queues.named(ctx, ctx.queue_names[lines])
  queue.lines = lines
  return queue
end

function queues.cart(ctx, queue)
  queue.cart = queue.cart or carts.of(ctx, queue.lines)
  if queue.cart.failure then error('a SKU that somebody waits for is missing') end
  return queue.cart
end

-- usage returns what a queue counts against the list's three limits: carts, names (SKUs, pools and runs of seats), and bytes. A wait
-- for units of a single SKU counts as nothing, because it is tried only when those units are free.
function queues.usage(ctx, queue)
  if string.find(queue.lines, '^[^\t]+\t%d+$') then return 0, 0, 0 end
  local stocks, bytes = queues.cart(ctx, queue).counters, #queue.lines
  for _, stock in ipairs(stocks) do bytes = bytes + #stock.name + 1 end
  return 1, #stocks + select(2, string.gsub(queue.lines, F.SEAT, '')) / 3, bytes
end

function queues.wait_field(buyer_id, stock)
  return F.FIELD_WAIT .. buyer_id .. '\t' .. stock.name
end

-- member returns a waiter's member of the sorted set, and its place.
function queues.member(ctx, queue, r)
  local place = fields.get(ctx, F.KEY_META, queues.wait_field(r.buyer, queues.cart(ctx, queue).counters[1]))
  if place == '' then reply.impossible('the number of waiters') end
  return queue.name .. place .. r.id, place
end

local function resize(ctx, queue, change)
  queue.size = queue.size + change
  if queue.size == (change > 0 and 1 or 0) then
    local list, count, names, bytes = ctx.head.list, queues.usage(ctx, queue)
    list.carts, list.names, list.bytes = list.carts + change * count, list.names + change * names, list.bytes + change * bytes
  end
end

-- enter gives a waiter a place in a queue. The write is only staged, so queue.entered records the highest place given in this call.
function queues.enter(ctx, queue, r, place)
  queue.entered = math.max(queue.entered or 0, place)
  place = string.format(F.PLACE_HEX, place)
  for _, stock in ipairs(queues.cart(ctx, queue).counters) do fields.set(ctx, F.KEY_META, queues.wait_field(r.buyer, stock), place) end
  db.put(ctx, 'ZADD', F.KEY_QUEUE, '0', queue.name .. place .. r.id)
  resize(ctx, queue, 1)
end

local function leave(ctx, queue, r)
  local member, place = queues.member(ctx, queue, r)
  db.put(ctx, 'ZREM', F.KEY_QUEUE, member)
  require('undo').note(ctx, F.UNDO_PLACE, r.id, place)
  for _, stock in ipairs(queue.cart.counters) do fields.set(ctx, F.KEY_META, queues.wait_field(r.buyer, stock), '') end
  queue.left = true
  resize(ctx, queue, -1)
  if queue.size == 0 then require('triggers').remove(ctx, queue) end
end

-- move adds a reservation to the list, or removes it if change is -1. Only apply.lua calls it. It returns the part of the event that
-- names the counters that gained or lost a waiter.
function queues.move(ctx, r, change)
  local queue, head = r.queue or queues.of(ctx, r.content), ctx.head
  local stocks = queues.cart(ctx, queue).counters
  if not head.list then reply.impossible('the number of waiters') end
  if change > 0 then
    queues.enter(ctx, queue, r, r.place)
    expiry.add(ctx, F.KEY_DEADLINES, r.expires, r.id)
    buyers.add(ctx, r.buyer, NO_UNITS, 1, r.id)
  else
    leave(ctx, queue, r)
  end
  for _, stock in ipairs(stocks) do terms.writable(stock).waiting = stock.terms.waiting + change end
  head.list.waiters, head.live, ctx.work = head.list.waiters + change, head.live + change, ctx.work + 1 + #stocks
  if head.list.waiters == 0 then head.list.wait_due = F.AT_ONCE end -- The sweep will clear the deadlines.

  if not queue.tag then
    local names = {}
    for i, stock in ipairs(stocks) do names[i] = stock.name end
    queue.tag = F.PART .. F.TAG_WAITED .. '\t' .. table.concat(names, '\t') .. '\t'
  end
  return queue.tag
end

local function read_page(ctx, queue)
  local last = queue.page or {queue.name, page_size = 1}
  local page = db.read(ctx, 'ZRANGEBYLEX', F.KEY_QUEUE, '(' .. last[#last], '(' .. queue.name .. '~', 'LIMIT', '0', text[last.page_size])
  page.at, page.page_size, queue.page = 1, math.min(4 * last.page_size, 256), page
  return page
end

-- front returns the place and the id of a queue's first waiter among those stored before this call, or nothing.
function queues.front(ctx, queue)
  local page, id_at = queue.page or read_page(ctx, queue), F.QUEUE_NAME_BYTES + F.PLACE_BYTES + 1
  while page[1] do
    local member = page[page.at]
    local id = member and string.sub(member, id_at)
    if not member then
      page = read_page(ctx, queue)
    elseif string.sub(ctx.records[id] or F.WAITING, 1, 1) == F.WAITING then
      return tonumber(string.sub(member, F.QUEUE_NAME_BYTES + 1, id_at - 1), 16), id
    else
      page.at = page.at + 1
    end
  end
end

-- has_place_from reports whether a queue has a waiter at or behind a place.
-- It returns F.AGAIN if that waiter may have left in this call.
function queues.has_place_from(ctx, queue, place)
  if queue.from ~= place then
    local from = queue.name .. string.format(F.PLACE_HEX, place)
    queue.from, queue.stored_from = place, db.read(ctx, 'ZLEXCOUNT', F.KEY_QUEUE, '[' .. from, '(' .. queue.name .. '~') > 0
  end
  return (queue.stored_from or (queue.entered or 0) >= place) and (queue.left and F.AGAIN or true)
end

local function reindex(ctx, queue)
  local kept = {}
  for _, member in ipairs(split(queue.members)) do kept[member] = true end
  for _, member in ipairs(split(queue.stored)) do
    if kept[member] then kept[member] = nil else db.put(ctx, 'ZREM', F.KEY_INDEX, member .. queue.name) end
  end
  for member in pairs(kept) do db.put(ctx, 'ZADD', F.KEY_INDEX, '0', member .. queue.name) end
end

function queues.stage_writes(ctx)
  for name, queue in pairs(ctx.queues) do
    local raw = queue.size > 0 and text[queue.size] .. ',' .. text[queue.unopened] .. '\n' .. queue.lines .. '\n' .. queue.members or ''
    if raw ~= queue.raw then fields.set(ctx, F.KEY_META, F.FIELD_QUEUE .. name, raw) end
    if queue.members ~= queue.stored then reindex(ctx, queue) end
  end
end

return queues
