-- The ledger has one stream entry for each call that logs an event.
--
-- An entry has a group of lines for each event: form, status, buyer, extras if there are any, and subjects. A form is an event's
-- kind and a record's content. A later event may refer to a form by its number, and a status that repeats the last one is left
-- empty. The lines are strings that the script already has, so logging allocates no new ones.
local numbers = require('numbers')

local ledger = {}

local text = numbers.text

-- These describe the current catalog's entry: its numbers of lines, events and forms, and its last status. They are upvalues, which
-- cost a quarter as much as table fields.
local size, events, forms, last_status

-- log adds count events that differ only in their subjects, which are joined by tabs. If a claim is given, it caches the number of
-- the form. An event about a SKU or the catalog has no content or status, and passes its record as the buyer.
function ledger.log(ctx, kind, content, claim, status, buyer, extras, subjects, count)
  local lines = ctx.entry
  if not lines then
    lines, size, events, forms, last_status = {F.COMPACT_MARK .. ctx.now_hex .. ctx.seq_hex, '', '', '', '', ''}, 1, 0, 0, ''
    ctx.entry = lines
  end
  local at = size
  if claim and claim.kind == kind then
    lines[at + 1] = text[claim.form]
  else
    if claim then claim.kind, claim.form = kind, forms end
    lines[at + 1] = kind
    lines[at + 2] = content
    forms, at = forms + 1, at + 1
  end
  if status == last_status then status = '' else last_status = status end
  lines[at + 2] = status
  lines[at + 3] = buyer
  if extras ~= '' then lines[at + 4], at = extras, at + 1 end
  lines[at + 4] = subjects
  size, events = at + 4, events + count
end

-- leave_room logs an event about a reservation whose texts are not known yet, and returns its position for fill_in. It must have
-- extras. The event gets a line for each text, and the next event spells out its status.
function ledger.leave_room(ctx, id)
  local start = ctx.entry and size or 1
  ledger.log(ctx, '', '', false, '', '', F.EXTRA, id, 1)
  last_status = nil
  return start
end

function ledger.fill_in(ctx, at, kind, content, status, buyer, extras)
  for i, line in ipairs({kind, content, status, buyer, extras}) do ctx.entry[at + i] = line end
end

-- sequence returns the sequence of the catalog's last event, including those logged in this call.
function ledger.sequence(ctx)
  return ctx.head.seq + (ctx.entry and events or 0)
end

-- close takes the SKUs that changed, and returns the arguments of XADD.
-- The lines go in several values, because table.concat copies a long result many times over.
function ledger.close(ctx, touched)
  local LINES = 128
  local lines, head = ctx.entry, ctx.head
  head.seq = head.seq + events
  local values = {text[head.seq] .. '-0', F.ENTRY_TOUCHED, touched, F.ENTRY_LINES, table.concat(lines, '\n', 1, math.min(LINES, size))}
  for from = LINES + 1, size, LINES do
    values[#values + 1] = F.ENTRY_LINES
    values[#values + 1] = table.concat(lines, '\n', from, math.min(from + LINES - 1, size))
  end
  if ctx.undo or ctx.queues or ctx.triggers then require('undo').close(ctx, values) end
  return values
end

return ledger
