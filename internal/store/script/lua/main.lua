-- One call of the script runs a batch of steps for each of one or more catalogs.
--
-- KEYS     each catalog's keys, in the order of the constants from F.KEY_META on
-- ARGV[1]  '1' if the call must write even when it only reads, so that a WAIT covers it
-- ARGV[2]  JSON: a request for each catalog, which is a list of
--            epoch, sequence  the highest position of the catalog that the replica has seen
--            entry            a ledger entry that the replica wrote and that must still exist, or false
--            mode             false, or the Go type format.Mode
--            changes          how many of the steps may write; the others are queries
--            steps...         each [module, function, arrival, ids or false, arguments...]
-- Result   answers, joined by NUL. A catalog that failed has one answer, the failure. One that the call had no time
--          for has only F.AGAIN. Otherwise its first answer is F.DONE if it logged events, the time, and its head.
--          Then each step has one answer, or one for each of its ids.
--
-- F has the constants of the Go package format. The bundler writes their values in place of their names.
local commit = require('commit')
local context = require('context')
local db = require('db')
local reply = require('reply')

local FIRST_STEP = 6

-- run runs one step. An operation that takes ids adds its own answer for each. Any other returns its single answer.
local function run(ctx, step)
  local module, name, first_seen, ids = unpack(step, 1, 4)
  local operation = require(module)[name]
  ctx.arrival = first_seen > 0 and first_seen < ctx.now and first_seen or ctx.now
  if ctx.work > F.MAX_WORK then
    reply.add_many(F.AGAIN, ids and #ids or 1)
  elseif ids then
    operation(ctx, unpack(step, 4))
  else
    reply.add_any(operation(ctx, unpack(step, 5)))
  end
end

-- catch_up does what has fallen due since the last call. Each stage has its own allowance of work. Nothing expires in
-- a frozen catalog.
local function catch_up(ctx)
  local head = ctx.head
  if head.list and head.list.converting > 0 then return require('upgrade').convert_waiters(ctx) end
  if head.settings.backfilling ~= '' then require('upgrade').backfill_totals(ctx) end
  if head.settings.frozen ~= '' then return end
  if head.due <= ctx.now then require('sweep').holds(ctx) end
  if ctx.blocks then require('blocks').close_all(ctx) end
  if head.list and (ctx.changed_stocks or math.min(head.list.wait_due, head.list.wake_due) <= ctx.now) then require('waiters').catch_up(ctx) end
  if ctx.work > 0 then context.restart_work(ctx) end
end

-- decide runs the steps that may write, but only stages their writes. A script cannot roll back, so everything that may fail comes
-- before the first write.
local function decide(keys, request)
  local epoch, sequence, entry, mode, changes = unpack(request, 1, FIRST_STEP - 1)
  local ctx = context.open(keys, epoch, sequence, entry, mode)
  if not (mode and mode.repairing) then catch_up(ctx) end
  for i = FIRST_STEP, FIRST_STEP + changes - 1 do
    run(ctx, request[i])
    if ctx.blocks then require('blocks').close_all(ctx) end
    if ctx.changed_stocks then require('waiters').serve(ctx) end
  end
  commit.prepare(ctx)
  return ctx
end

local function query(ctx, step)
  context.restart_work(ctx)
  if ctx.head.live then run(ctx, step) else reply.add(reply.failure(F.NO_CATALOG)) end
end

-- serve handles one catalog's request, and returns how much work it took. Damaged data fails only that catalog, or only the query
-- that reads it.
local function serve(keys, request)
  local start = reply.add('') -- This reserves the place of the head, which is known only after the commit.
  local decided, ctx = pcall(decide, keys, request)
  db.raise_refusal()
  local failure = not decided and reply.caught(ctx) or commit.write(ctx)
  if failure then
    reply.replace(start, failure, true)
    return 0
  end

  reply.replace(start, (ctx.entry and F.DONE or '') .. ctx.now_hex .. ctx.head_text)
  for i = FIRST_STEP + request[FIRST_STEP - 1], #request do
    local answered, problem = pcall(query, ctx, request[i])
    if not answered then reply.add(reply.caught(problem)) end
  end
  return ctx.spent + ctx.work
end

local requests, spent = cjson.decode(ARGV[2]), 0
for n = 1, #requests do
  if spent > F.MAX_WORK then reply.add(F.AGAIN) else spent = spent + serve((n - 1) * F.KEYS_EACH, requests[n]) end
end
return reply.all()
