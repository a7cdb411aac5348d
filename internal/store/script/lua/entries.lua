-- This module queries the ledger. An entry's id is its last sequence.
local db = require('db')
local numbers = require('numbers')
local records = require('records')

local entries = {}

local text = numbers.text

-- each calls visit with the fields and values, and the id, of each entry that covers the sequences from..last, stopping early after most_bytes.
-- It returns the next sequence. Entries vary in size, so the first pages are small.
function entries.each(ctx, from, last, most_bytes, visit)
  local count, bytes, page_size = 0, 0, 1
  while from <= last and bytes < most_bytes do
    local page = db.read(ctx, 'XRANGE', F.KEY_LEDGER, text[from], '+', 'COUNT', text[page_size])
    if #page == 0 then break end
    for _, entry in ipairs(page) do
      if from > last or bytes >= most_bytes then break end
      local values = entry[2]
      for i = 2, #values, 2 do bytes = bytes + #values[i] + 32 end
      visit(values, entry[1])
      from, count = string.match(entry[1], '^%d+') + 1, count + 1
    end
    page_size = math.max(1, math.min(page_size * 4, 64, records.at_once(ctx), math.floor((most_bytes - bytes) * count / bytes / 2)))
  end
  ctx.work = ctx.work + bytes / (4 * F.BYTES_PER_WORK)
  return from
end

-- read answers with the entries from a sequence on, up to about the given number of events or bytes. Their notes may follow them.
function entries.read(ctx, from, events, bytes, with_notes)
  local last = math.min(ctx.head.seq, math.max(from, ctx.head.settings.pruned + 1) + events - 1)
  local pieces = {F.DONE}
  entries.each(ctx, from, last, bytes, function(values)
    local separator = pieces[2] and F.LIST or ''
    for i = 2, #values, 2 do
      if values[i - 1] == F.ENTRY_LINES then
        pieces[#pieces + 1] = separator
        pieces[#pieces + 1], separator = values[i], '\n'
      elseif with_notes and values[i - 1] == F.ENTRY_UNDO then
        pieces[#pieces + 1] = values[i]
      end
    end
  end)
  return pieces
end

-- touched answers with the next sequence to ask for, then lists of the SKUs whose
-- records have changed from a sequence on. The answer is empty if the ledger cannot tell.
function entries.touched(ctx, from)
  local lists, known = {''}, from > tonumber(ctx.head.settings.pruned)
  lists[1] = text[entries.each(ctx, from, known and ctx.head.seq or 0, 4 * F.PAGE_BYTES, function(values)
    known = known and values[1] == F.ENTRY_TOUCHED
    if values[2] ~= lists[#lists] or #lists == 1 then lists[#lists + 1] = values[2] end
  end)]
  return F.DONE .. (known and db.join(lists, F.LIST) or '')
end

-- stamps answers with the first line of the entry that contains each sequence. It stops early if the entries are large.
function entries.stamps(ctx, sequences)
  local stamps, bytes = {}, 0
  for i = 1, #sequences do
    stamps[i] = ''
    entries.each(ctx, sequences[i], sequences[i], 1, function(values)
      stamps[i] = string.match(values[values[1] == F.ENTRY_TOUCHED and 4 or 2], '^[^\n]*')
      for k = 2, #values, 2 do bytes = bytes + #values[k] end
    end)
    if bytes >= F.READ_BYTES then break end
  end
  return F.DONE .. table.concat(stamps, F.LIST)
end

-- is_lost reports whether the entry that a replica wrote at a sequence and time is missing or has been replaced. Entries that were
-- pruned, or written before a thaw, do not count.
function entries.is_lost(ctx, epoch, seq, time)
  if epoch ~= tonumber(ctx.head.settings.epoch) or seq <= tonumber(ctx.head.settings.pruned) then return false end
  local found = db.read(ctx, 'XRANGE', F.KEY_LEDGER, text[seq], text[seq])[1]
  local stamp = F.COMPACT_MARK .. string.format(F.TIME_HEX, time)
  return not found or string.sub(found[2][4] or '', 1, #stamp) ~= stamp
end

return entries
