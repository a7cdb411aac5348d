-- This is a separate script. It loads a copy into keys beside a catalog's own, and later puts those in their place.
--
-- KEYS     the catalog's keys, then the copy's
-- ARGV[2]  JSON: an action, the state that the copy must have, its next state, and the action's arguments. A state is a text that
--          only the replicas read.
-- Result   an answer, as a step of the main script gives
local db = require('db')
local heads = require('heads')
local reply = require('reply')

local call = redis.call

local request = cjson.decode(ARGV[2])
local action, expected, next_state = unpack(request, 1, 3)
local meta = KEYS[F.KEYS_EACH + F.KEY_META]
local state, rest = unpack(call('HMGET', meta, F.FIELD_RESTORE, F.FIELD_REST))

local actions = {}

-- read answers with the state, and the start of a command whose end has yet to come.
function actions.read()
  return F.DONE .. (state or '') .. '\n' .. (rest or '')
end

function actions.discard()
  call('UNLINK', unpack(KEYS, F.KEYS_EACH + 1))
  return F.DONE
end

local function make_stream(key)
  call('XADD', KEYS[F.KEYS_EACH + key], 'MAXLEN', '0', '0-1', '', '')
end

function actions.begin()
  if not db.has_room({keys = 0}) then return reply.failure(F.FULL) end
  actions.discard()
  make_stream(F.KEY_LEDGER)
  make_stream(F.KEY_JOURNAL)
  call('HSET', meta, F.FIELD_RESTORE, next_state, F.FIELD_JOURNAL, F.NO_JOURNAL)
  return F.DONE
end

-- write takes the next unfinished command or false, and then commands that name their keys by number. The copy has no state while
-- they run, so one that fails leaves a copy that nothing accepts.
function actions.write(next_rest)
  if not db.has_room({keys = 0}) then return reply.failure(F.FULL) end
  call('HDEL', meta, F.FIELD_RESTORE)
  local writes = {}
  for i = 5, #request do
    request[i][2], writes[i - 4] = KEYS[F.KEYS_EACH + request[i][2]], request[i]
  end
  db.send({writes = writes})
  call('HSET', meta, F.FIELD_RESTORE, next_state, F.FIELD_REST, next_rest or rest or '')
  return F.DONE
end

-- swap puts the copy in the catalog's place, provided that the catalog is still sealed, and has the given sequence and note of a loss.
function actions.swap(sequence, loss)
  local head, noted = unpack(call('HMGET', KEYS[F.KEY_META], F.FIELD_HEAD, F.FIELD_LOSS))
  head = heads.decode(head or F.NO_HEAD)
  if head.settings.frozen ~= F.IS_SEALED or head.seq ~= sequence or (noted or '') ~= loss then return F.CONFLICT end
  -- Renaming a key to itself shows, before anything is lost, whether this user may rename at all.
  if redis.pcall('RENAME', meta, meta).err then return reply.failure(F.NO_RENAME) end
  call('HDEL', meta, F.FIELD_REST, F.FIELD_COPIED, F.FIELD_JOURNAL) -- The next call on the catalog starts its journal afresh.
  for key = 1, F.KEYS_EACH do
    call('UNLINK', KEYS[key])
    if call('EXISTS', KEYS[F.KEYS_EACH + key]) == 1 then call('RENAME', KEYS[F.KEYS_EACH + key], KEYS[key]) end
  end
  return F.DONE
end

if expected and expected ~= (state or '') then return F.CONFLICT end
local answer = actions[action](unpack(request, 4, 5))
db.raise_refusal()
return answer
