-- This module commits a change that a replica has decided. The Go type format.Change describes its parts.
--
-- Its guards are checked first. If one fails the answer is F.CONFLICT, and the replica reads and decides again.
local context = require('context')
local counters = require('counters')
local db = require('db')
local fields = require('fields')
local records = require('records')
local reply = require('reply')

local change = {}

local NONE = {}

local function head_holds(ctx, expected)
  local head = ctx.head
  for name, text in pairs(expected) do
    local part = head.settings[name]
    if name == 'selling' then part = not context.cannot_sell(ctx) end
    if name == 'exists' then part = head.live and '1' or '' end
    if name == 'sequence' then part = string.format('%d', require('ledger').sequence(ctx)) end
    if name == 'read_up_to' then part = (tonumber(head.settings.slowest) or math.huge) >= tonumber(text) and text end
    if part ~= text then return false end
  end
  return true
end

local function texts_hold(ctx, expected)
  local names, read = expected.fields or NONE, 0
  local found = expected.key ~= F.KEY_RESERVATIONS and fields.get_all(ctx, expected.key, names)
  for i = 1, #names do
    if not found and i > read then read = records.read_ahead(ctx, names, i) end
    if (found and found[i] or ctx.records[names[i]] or '') ~= expected.texts[i] then return false end
  end
  return true
end

local function count_caught_up(ctx, edit)
  return not (edit.count and edit.count.time) or require('edits').catch_up(ctx, edit.sku, edit.count)
end

local function all_hold(ctx, guards, holds)
  for _, guard in ipairs(guards) do
    if not holds(ctx, guard) then return false end
  end
  return true
end

-- check returns nothing if a change may be made, and otherwise the answer to give.
function change.check(ctx, c)
  if ctx.head.settings.frozen == F.IS_SEALED and not (c.subfield or c.if_sealed) then return context.cannot_sell(ctx) end
  local stop = c.after and context[c.after](ctx)
  if stop then return stop end
  for _, bound in ipairs(c.bounds or NONE) do counters.want(ctx, bound.sku) end
  for _, edit in ipairs(c.stocks or NONE) do counters.want(ctx, edit.sku) end
  counters.load(ctx)
  local holds = ctx.micros >= (c.not_before or 0) and head_holds(ctx, c.head or NONE) and all_hold(ctx, c.expect or NONE, texts_hold)
    and (not c.bounds or all_hold(ctx, c.bounds, require('edits').within)) and (not c.subfield or require('subfields').holds(ctx, c.subfield))
    and all_hold(ctx, c.stocks or NONE, count_caught_up)
  if not holds then return F.CONFLICT end
end

local function put_all(ctx, c)
  for _, set in ipairs(c.set or NONE) do
    for i, name in ipairs(set.fields or NONE) do fields.set(ctx, set.key, name, set.texts and set.texts[i] or '') end
  end
  for _, drop in ipairs(c.drop or NONE) do
    for i, text in ipairs(fields.get_all(ctx, drop.key, drop.fields or NONE)) do
      if text == drop.texts[i] then fields.set(ctx, drop.key, drop.fields[i], drop.new and drop.new[i] or '') end
    end
  end
  for _, command in ipairs(c.commands or NONE) do
    local write = db.stage(ctx, command.name, command.key)
    for i, value in ipairs(command.values or NONE) do write[i + 2] = value end
    ctx.changed = true
  end
end

local function forget(ctx, sales)
  local buyers = require('buyers')
  buyers.read(ctx, sales.buyers)
  for i, id in ipairs(sales.buyers) do buyers.add(ctx, id, require('claims').of(ctx, sales.items[i]), -1) end
end

local function edit_stocks(ctx, c)
  local record
  for _, edit in ipairs(c.stocks or NONE) do record = require('edits').make(ctx, edit) or record end
  if not c.list_stocks then return record end
  local all = {}
  for i, edit in ipairs(c.stocks) do all[i] = require('terms').describe(ctx, ctx.stocks[edit.sku]) end
  return db.join(all, '\n')
end

-- make applies a change whose guards hold. It returns the record of its sale, or else of its SKUs or of the catalog's settings.
function change.make(ctx, c)
  ctx.in_format_3 = ctx.in_format_3 or c.format_3
  local settings = c.catalog and require('catalog').change(ctx, c.catalog)
  local record = c.sale and require('sales').change(ctx, c.sale, c.stocks or NONE) or edit_stocks(ctx, c)
  if c.subfield then require('subfields').set(ctx, c.subfield) end
  if c.forget then forget(ctx, c.forget) end
  put_all(ctx, c)
  return record or settings or ''
end

-- spend_ration charges some bytes to the catalog's daily quota for a full Redis, and reports whether any quota was left.
local function spend_ration(ctx, bytes)
  local today = string.format('%d', math.floor(ctx.now / 86400000))
  local spent = tonumber(string.match(fields.get(ctx, F.KEY_META, F.FIELD_RATION), '^' .. today .. ',(%d+)') or 0)
  if spent < F.RATION_BYTES then fields.set(ctx, F.KEY_META, F.FIELD_RATION, today .. string.format(',%d', spent + bytes)) end
  return spent < F.RATION_BYTES
end

function change.commit(ctx, c, bytes)
  local stop = change.check(ctx, c)
  if not stop and c.if_full and not db.has_room(ctx) and not (c.if_full == F.RATIONED and spend_ration(ctx, bytes)) then
    stop = reply.failure(F.FULL)
  end
  if stop then return stop end
  local record = change.make(ctx, c)
  local answer = c.refusal or F.DONE .. record
  if c.keep then fields.set(ctx, F.KEY_REQUESTS, c.keep.field, c.keep.prefix .. answer) end
  return answer
end

return change
