-- The ledger has one stream entry for each call that logs an event.
--
-- An entry is rows of lines: form, head, buyer, extras if there are any, and subjects. A form is an event's kind and a
-- record's content, which a later row may give by its number, and a head that repeats the last is left empty.
-- The lines are strings that the script already has, so that logging makes no new ones.
local numbers = require('numbers')

local ledger = {}

local text = numbers.text

-- The entry of the catalog that is being served: how many lines, events and forms it has, and its last head.
-- These are upvalues, which cost a quarter of what fields do.
local size, events, forms, last_head

-- log adds a count of events that differ only in their subjects, which tabs join. If the content has a claim, that keeps its form.
-- An event about a SKU or the catalog has no content or head, and its record in place of a buyer.
function ledger.log(ctx, kind, content, claim, head, buyer, extras, subjects, count)
  local lines = ctx.entry
  if not lines then
    lines, size, events, forms, last_head = {F.ROWS .. ctx.now_hex .. ctx.seq_hex, '', '', '', '', ''}, 1, 0, 0, ''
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
  if head == last_head then head = '' else last_head = head end
  lines[at + 2] = head
  lines[at + 3] = buyer
  if extras ~= '' then lines[at + 4], at = extras, at + 1 end
  lines[at + 4] = subjects
  size, events = at + 4, events + count
end

-- sequence returns that of the catalog's last event, with those of this call.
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
  return values
end

return ledger
