-- This module applies the part of a change that is about the whole catalog. See the Go type format.CatalogEdit.
local db = require('db')
local heads = require('heads')
local ledger = require('ledger')
local numbers = require('numbers')
local settings = require('settings')

local catalog = {}

local text = numbers.text

-- Every key holds a blank member from the start, because Redis drops an empty
-- key, and a slot that is migrating turns away scripts with a key missing.
function catalog.make_keys(ctx)
  for _, key in ipairs({F.KEY_STOCK, F.KEY_RESERVATIONS, F.KEY_BUYERS, F.KEY_REQUESTS, F.KEY_CHECKPOINT, F.KEY_SEATS}) do
    db.put(ctx, 'HSET', key, '', '')
  end
  for key, score in pairs({[F.KEY_SKUS] = 0, [F.KEY_INDEX] = 0, [F.KEY_QUEUE] = -1, [F.KEY_EXPIRY] = F.NEVER, [F.KEY_DEADLINES] = F.NEVER}) do
    db.put(ctx, 'ZADD', key, text[score], '')
  end
end

-- start_ledger marks the start of a new catalog's ledger, with an empty checkpoint.
function catalog.start_ledger(ctx)
  settings.set(ctx, {origin = ctx.head.settings.pruned})
  db.put(ctx, 'HSET', F.KEY_CHECKPOINT, F.CHECKPOINT_TALLIES, '0')
end

-- set_counts stores the sums from a repair. The repair has rebuilt both expiry indexes, so the sweep must check them at once.
local function set_counts(ctx, counts)
  local head = ctx.head
  head.live, head.holds, head.available, head.held, head.sold = counts.live, counts.holds, counts.available, counts.held, counts.sold
  head.due, head.list = F.AT_ONCE, head.list or require('lists').decode(F.NO_LIST)
  head.list.waiters, head.list.wait_due, head.list.converting = counts.waiters, F.AT_ONCE, math.min(counts.waiters, 1)
end

-- change returns the catalog's retentions and rules. It logs its event only if a setting has changed, or the catalog is new.
function catalog.change(ctx, edit)
  local head, before, old_rules = ctx.head, ctx.head.settings, ctx.rules
  local is_new = edit.create and not head.live
  if is_new then
    head.live = 0
    catalog.make_keys(ctx)
    catalog.start_ledger(ctx)
  end
  if edit.settings then settings.set(ctx, edit.settings) end
  if (before.frozen == '') ~= (head.settings.frozen == '') then require('freeze').forget(ctx) end
  if edit.lost then require('freeze').note_loss(ctx, edit.lost) end
  if edit.rules then
    settings.set(ctx, {rules = require('rules').updated(ctx, old_rules, edit.rules).text})
    require('edits').rules_changed(ctx, old_rules, ctx.rules)
  end
  if before.frozen ~= '' and head.settings.frozen == '' and head.list then require('triggers').rules_changed(ctx) end
  if edit.counts then set_counts(ctx, edit.counts) end
  if edit.pruned_sales then head.live = head.live - edit.pruned_sales end
  if edit.delete then ctx.deleting, ctx.changed = edit.delete, true end

  local record = head.settings.retention .. '\t' .. head.settings.rules
  if head.settings.sale_retention ~= '' then record = record .. '\t' .. head.settings.sale_retention end
  if edit.event and head.live and (is_new or head.settings ~= before) then
    ledger.log(ctx, edit.event, '', false, '', edit.rules and record or '', '', '', 1)
    ctx.stock_changes, ctx.stock_frees = ctx.stock_changes + 1, ctx.stock_frees + 1
  end
  return record
end

-- prepare_delete replaces the call's writes with those that leave only an empty head and its notes. The sequence continues and skips
-- one, so that no earlier cursor stays valid.
function catalog.prepare_delete(ctx)
  local old, frozen, loss = ctx.head, require('freeze').after_deletion(ctx)
  ctx.head, ctx.entry, ctx.writes = heads.decode(F.NO_HEAD), false, {}
  settings.set(ctx, {epoch = old.settings.epoch, frozen = frozen, pruned = text[old.seq + 1]})
  ctx.head.seq = old.seq + 1
  ctx.head_text = heads.encode(ctx.head)
  db.stage(ctx, 'HSET', F.KEY_META, F.FIELD_FORMAT, F.FORMAT_2)
  db.put(ctx, 'HSET', F.KEY_META, F.FIELD_HEAD, ctx.head_text)
  db.put(ctx, 'HSET', F.KEY_META, F.FIELD_DELETED, string.format('%d\t', ctx.now) .. ctx.deleting)
  if loss ~= '' then db.put(ctx, 'HSET', F.KEY_META, F.FIELD_LOSS, loss) end
end

return catalog
