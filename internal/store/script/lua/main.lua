-- One call of the script decides a batch of steps for each of some catalogs.
--
-- KEYS     each catalog's keys, in the order of the F.KEY_ constants
-- ARGV[1]  '1' if the call must write even when it only reads, so that a WAIT covers it
-- ARGV[2]  JSON: for each catalog [epoch, sequence, changes, queries, entry]. The first two are the furthest
--          that the replica has seen it, and the last, if any, is an entry that it wrote.
--          A step is [module, function, arrival, args, ids].
-- Result   answers, joined by NUL. For each catalog: a failure; or F.AGAIN, if those before it have
--          taken the call's time; or F.DONE if it logged events, the time and its head, and then one
--          answer for each id of a step that has ids, or for the step.
--
-- Every F.NAME is a constant of the Go package format, which the bundler writes in its place.
local commit = require('commit')
local context = require('context')
local db = require('db')
local reply = require('reply')

-- A step that has ids answers for each of them. Any other returns its answer.
local function run(ctx, step)
  local module, name, first_seen, args, ids = unpack(step)
  ctx.arrival = first_seen > 0 and math.min(first_seen, ctx.now) or ctx.now
  local operation = require(module)[name]
  if ids[1] then
    operation(ctx, args, ids)
  else
    reply.add(ctx.work > F.MAX_WORK and F.AGAIN or operation(ctx, args))
  end
end

-- decide is the pipeline. It writes nothing: a script cannot roll back, so all
-- that may fail comes before the first write.
local function decide(ctx, steps)
  local head = ctx.head
  if head.adopting ~= '' then require('upgrade').adopt_stock(ctx) end
  if head.due <= ctx.now then require('holds').expire_overdue(ctx) end
  context.restart_work(ctx)
  if head.list then require('waiters').catch_up(ctx) end
  context.restart_work(ctx)
  for i = 1, #steps do
    local sets_rules = steps[i][2] == 'set_rules' or steps[i][2] == 'update'
    local unopened = sets_rules and head.list and head.list.draw > 0 and require('waiters').count_unopened(ctx)
    run(ctx, steps[i])
    if unopened and require('waiters').count_unopened(ctx) > unopened then head.list.draw = 0 end
    if head.list then require('waiters').serve(ctx) end
  end
  commit.prepare(ctx)
end

local function open_and_decide(keys, request)
  local ctx, unreadable = context.open(keys, request[1], request[2], request[5])
  if ctx then decide(ctx, request[3]) end
  return ctx, unreadable
end

local function query(ctx, step)
  context.restart_work(ctx)
  if ctx.head.live then run(ctx, step) else reply.add(reply.failure(F.NO_CATALOG)) end
end

-- A catalog with damaged data fails alone, and so does a query that meets some.
-- It returns how much work the catalog took.
local function serve(keys, request)
  local start = reply.add('')
  local decided, ctx, failure = pcall(open_and_decide, keys, request)
  db.raise_refusal()
  if not decided then failure = reply.damage(ctx) end
  failure = failure or commit.write(ctx)
  if failure then
    reply.replace(start, failure, true)
    return 0
  end

  reply.replace(start, (ctx.entry and F.DONE or '') .. ctx.now_hex .. ctx.head.text)
  local queries = request[4]
  for i = 1, #queries do
    local answered, problem = pcall(query, ctx, queries[i])
    if not answered then reply.add(reply.damage(problem)) end
  end
  return ctx.spent + ctx.work
end

local requests, spent = cjson.decode(ARGV[2]), 0
for n = 1, #requests do
  if spent > F.MAX_WORK then reply.add(F.AGAIN) else spent = spent + serve((n - 1) * F.KEYS_EACH, requests[n]) end
end
local answers, count = reply.all()
return db.join(answers, F.ANSWER_END, count)
