-- The waiting list. Waiters who ask for the same lines share a queue, so that only
-- the heads are ever tried and a release costs the same however many wait.
--
-- A waiter's score in the sorted set is the queue's number, then the place. Places are
-- ordered across all queues. The directory, a field of the meta hash, has a line for each queue:
--
--   number, size  its number, and how many wait in it
--   touched       the SKUs and pools that it names, each between tabs
--   lines         what its waiters ask for
local buyers = require('buyers')
local carts = require('carts')
local counters = require('counters')
local db = require('db')
local ledger = require('ledger')
local numbers = require('numbers')
local records = require('records')

local queues = {}

local text = numbers.text

-- directory returns the list of queues, which also has them by_lines and by_number.
function queues.directory(ctx)
  if not ctx.queues then
    local directory = {by_lines = {}, by_number = {}, left = {}}
    local stored = ctx.head.list and db.read(ctx, 'HGET', F.KEY_META, F.FIELD_QUEUES) or ''
    for number, size, touched, lines in string.gmatch(stored, F.QUEUE_PATTERN) do
      local queue = {number = numbers.value[number], size = numbers.value[size], touched = touched, lines = lines}
      directory[#directory + 1], directory.by_lines[lines], directory.by_number[queue.number] = queue, queue, queue
    end
    ctx.queues = directory
  end
  return ctx.queues
end

function queues.of(ctx, content)
  return queues.directory(ctx).by_lines[string.match(content, '^[^\r]*')]
end

-- inspect gives each of some queues its cart.
function queues.inspect(ctx, list)
  for _, queue in ipairs(list) do queue.cart = queue.cart or carts.decode(ctx, queue.lines) end
  counters.load(ctx)
  for _, queue in ipairs(list) do
    if queue.cart.limited == nil then
      carts.inspect(ctx, queue.cart)
      queue.cart.claim, queue.cart.complex = false, true
    end
  end
end

function queues.touches(queue, stock)
  return string.find(queue.touched, '\t' .. stock.name .. '\t', 1, true) ~= nil
end

-- Choices are greedy, so a cart with several, or with a split, can come to fit when there is less.
local function is_fickle(lines)
  local several, splits, chooses = string.find(lines, '\t.*\t'), string.find(lines, F.SPLIT, 1, true), string.find(lines, F.NAME, 1, true)
  return several and (splits or chooses) or splits and chooses
end

-- fickle returns the queues of that kind that name any stock of a claim.
function queues.fickle(ctx, claim)
  local directory, found = queues.directory(ctx), {}
  if not directory.fickle or directory.fickle.of < #directory then
    directory.fickle = {of = #directory}
    for _, queue in ipairs(directory) do directory.fickle[#directory.fickle + 1] = is_fickle(queue.lines) and queue or nil end
  end
  for _, queue in ipairs(directory.fickle) do
    local touches = false
    for i = 1, claim.size, 2 do touches = touches or queues.touches(queue, claim[i]) end
    if touches and queue.size > 0 then found[#found + 1] = queue end
  end
  ctx.work = ctx.work + #directory.fickle * claim.size / 16
  return found
end

-- count changes the number of a queue's waiters, wherever that is kept.
local function count(ctx, queue, change)
  if not queue.stocks then
    queue.stocks = {}
    for name in string.gmatch(queue.touched, '[^\t]+') do queue.stocks[#queue.stocks + 1] = counters.want(ctx, name) end
    counters.load(ctx)
  end
  for _, stock in ipairs(queue.stocks) do
    local terms = counters.edit(stock)
    terms.waiting = terms.waiting + change
  end
  local head = ctx.head
  queue.size, head.list.waiters, head.live = queue.size + change, head.list.waiters + change, head.live + change
  if head.list.waiters == 0 then head.list.lapse = F.AT_ONCE end -- to clear out the deadlines
  if queue.size == 0 and head.list.draw > 0 then ctx.rules_changed = true end -- which may end the draw
  ctx.queues.dirty, ctx.work = true, ctx.work + 1 + #queue.stocks / 4
end

-- tag is the part of an event that says which counters gained or lost a waiter.
function queues.tag(queue)
  queue.tag = queue.tag or ledger.tagged(F.TAG_WAITED, queue.touched)
  return queue.tag
end

local NO_UNITS = {size = 0, units = 0}

function queues.enter(ctx, queue, id, buyer_id, place)
  count(ctx, queue, 1)
  queue.entered = true
  db.put(ctx, 'ZADD', F.KEY_QUEUE, string.format('%d', queue.number * F.PLACES + place), id)
  ctx.record_order(buyer_id, NO_UNITS, id, text[queue.number])
end

-- leave takes a waiter out of its queue, which it returns.
function queues.leave(ctx, r)
  local queue = queues.of(ctx, r.content)
  count(ctx, queue, -1)
  ctx.queues.left[r.id] = true
  db.put(ctx, 'ZREM', F.KEY_QUEUE, r.id)
  buyers.need(ctx, r.buyer)
  local buyer, own = buyers.edit(ctx, r.buyer), text[queue.number] .. ','
  buyer.queues = buyer.queues == own and '' or string.sub((string.gsub(',' .. buyer.queues, ',' .. own, ',')), 2)
  return queue
end

-- finish ends a waiter as released or expired.
function queues.finish(ctx, kind, r, state)
  local queue = queues.leave(ctx, r)
  r.state = state
  if state ~= F.EXPIRED then r.expires = '' end
  records.update(ctx, kind .. queues.tag(queue), r)
end

local function read_page(ctx, queue)
  local lowest, page = queue.number * F.PLACES, queue.page or {read = 0, step = 1}
  local found = db.read(ctx, 'ZRANGEBYSCORE', F.KEY_QUEUE, text[lowest], '(' .. text[lowest + F.PLACES],
    'WITHSCORES', 'LIMIT', text[page.read], text[page.step])
  page = {read = page.read + #found / 2, step = math.min(page.step * 4, 256), at = 1, ids = {}, places = {}}
  for i = 1, #found / 2 do page.ids[i], page.places[i] = found[2 * i - 1], tonumber(found[2 * i]) - lowest end
  queue.page = page
  return page
end

-- front returns the place of a queue's first waiter among those stored before this call, or nothing.
function queues.front(ctx, queue)
  local page = queue.page or read_page(ctx, queue)
  while page.ids[1] do
    while ctx.queues.left[page.ids[page.at] or ''] do page.at = page.at + 1 end
    if page.ids[page.at] then return page.places[page.at] end
    page = read_page(ctx, queue)
  end
end

-- first returns the record of that waiter. It reads the records and buyers of a whole page at once.
function queues.first(ctx, queue)
  local page = queue.page
  if not page.raws then
    local buyer_ids = {}
    page.raws = db.fetch(ctx, F.KEY_RESERVATIONS, page.ids)
    for i = 1, #page.ids do buyer_ids[i] = string.match(page.raws[i] or '', '\t([^\t]+)') or '\t' end
    buyers.load(ctx, buyer_ids)
    ctx.work = ctx.work + 4
  end
  local id = page.ids[page.at]
  local r = records.decode(ctx, id, page.raws[page.at] or '')
  if not r or r.state ~= F.WAITING then error('the record of waiter ' .. id .. ' is malformed') end
  return r
end

function queues.note_writes(ctx)
  if not ctx.queues.dirty then return end
  local lines = {}
  for _, queue in ipairs(ctx.queues) do
    if queue.size > 0 then lines[#lines + 1] = text[queue.number] .. ',' .. text[queue.size] .. queue.touched .. F.PART .. queue.lines end
  end
  db.put(ctx, 'HSET', F.KEY_META, F.FIELD_QUEUES, table.concat(lines, '\n'))
end

return queues
