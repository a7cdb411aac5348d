-- The ledger: one stream entry for each call that logs an event.
--
-- An entry is rows of lines: form, head, buyer, extras if there are any, and subjects. A form is
-- an event's kind and a record's content, written out on first use and numbered after
-- that, and a head that repeats the last is left empty. The lines are the strings that
-- the script already has, so that logging makes no new ones.
local db = require('db')
local numbers = require('numbers')

local ledger = {}

local text = numbers.text

-- close makes the arguments of XADD. The lines go in several values, because
-- table.concat copies a long result many times over.
local function close(head, lines, size, touched)
  local LINES = 128
  local values = {string.format('%d-0', head.seq), F.ENTRY_TOUCHED, db.join(touched, '\t'), nil, nil}
  for from = 1, size, LINES do
    values[#values + 1] = F.ENTRY_LINES
    values[#values + 1] = table.concat(lines, '\n', from, math.min(from + LINES - 1, size))
  end
  return values
end

-- entry returns the call's entry, for a step that is about to log an event:
--
--   log(kind, head, own, content, extras, subjects, count)  adds events that differ only in their subjects, which tabs join
--   close(touched)                                          ends it, given the SKUs that changed, and returns the arguments of XADD
--
-- Its state is in upvalues, which cost a quarter of what fields do.
function ledger.entry(ctx)
  if ctx.entry then return ctx.entry end
  local lines, size, events = {F.ROWS .. ctx.now_hex .. ctx.seq_hex, nil, nil, nil, nil, nil, nil, nil}, 1, 0
  local forms_of, form_count, last_kind, forms, last_head = {}, 0, nil, nil, ''

  local function log(kind, head, own, content, extras, subjects, count)
    if kind ~= last_kind then
      last_kind, forms = kind, forms_of[kind] or {}
      forms_of[kind] = forms
    end
    local at, form = size, forms[content]
    if form then
      form = text[form]
    else
      forms[content], form_count, at, form = form_count, form_count + 1, at + 1, content
      lines[at] = kind
    end
    if head == last_head then head = '' else last_head = head end
    lines[at + 1] = form
    lines[at + 2] = head
    lines[at + 3] = own
    if extras ~= '' then lines[at + 4], at = extras, at + 1 end
    lines[at + 4] = subjects
    size, events = at + 4, events + count
  end

  ctx.entry = {log = log, close = function(touched)
    ctx.head.seq = ctx.head.seq + events
    return close(ctx.head, lines, size, touched)
  end}
  return ctx.entry
end

-- log_change adds an event whose subject is a SKU or the catalog. Its record is where a buyer would be.
function ledger.log_change(ctx, kind, subject, record)
  ledger.entry(ctx).log(kind, '', record, '', '', subject, 1)
end

-- tagged is an optional part of an event's kind, or nothing if it is empty.
function ledger.tagged(tag, detail)
  return detail ~= '' and F.PART .. tag .. detail or ''
end

return ledger
