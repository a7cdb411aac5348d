-- The ledger has one stream entry for each call that logs an event.
--
-- An entry is rows of lines: form, head, buyer, extras if there are any, and subjects. A form is an event's kind and a
-- record's content, which a later row may give by its number, and a head that repeats the last is left empty.
-- The lines are strings that the script already has, so that logging makes no new ones.
local numbers = require('numbers')

local ledger = {}

local text = numbers.text

-- log adds a count of events that differ only in their subjects, which tabs join. If the content has a claim, that keeps its form.
-- An event about a SKU or the catalog has no content or head, and its record in place of a buyer.
function ledger.log(ctx, kind, content, claim, head, buyer, extras, subjects, count)
  local entry = ctx.entry
  if not entry then
    entry = {F.ROWS .. ctx.now_hex .. ctx.seq_hex, '', '', '', '', '', size = 1, events = 0, forms = 0, head = ''}
    ctx.entry = entry
  end
  local at = entry.size
  if claim and claim.kind == kind then
    entry[at + 1] = text[claim.form]
  else
    if claim then claim.kind, claim.form = kind, entry.forms end
    entry[at + 1] = kind
    entry[at + 2] = content
    entry.forms, at = entry.forms + 1, at + 1
  end
  if head == entry.head then head = '' else entry.head = head end
  entry[at + 2] = head
  entry[at + 3] = buyer
  if extras ~= '' then entry[at + 4], at = extras, at + 1 end
  entry[at + 4] = subjects
  entry.size, entry.events = at + 4, entry.events + count
end

-- close takes the SKUs that changed, and returns the arguments of XADD.
-- The lines go in several values, because table.concat copies a long result many times over.
function ledger.close(ctx, touched)
  local LINES = 128
  local entry, head = ctx.entry, ctx.head
  head.seq = head.seq + entry.events
  local first = table.concat(entry, '\n', 1, math.min(LINES, entry.size))
  local values = {text[head.seq] .. '-0', F.ENTRY_TOUCHED, touched, F.ENTRY_LINES, first}
  for from = LINES + 1, entry.size, LINES do
    values[#values + 1] = F.ENTRY_LINES
    values[#values + 1] = table.concat(entry, '\n', from, math.min(from + LINES - 1, entry.size))
  end
  return values
end

return ledger
