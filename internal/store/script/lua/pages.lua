-- These queries read a catalog's keys for a copy, as the commands that would write them again.
--
-- The answer has four pieces: the journal's position, the next cursor or zero, how many members or events were read, and the commands.
local journal = require('journal')
local numbers = require('numbers')
local scans = require('scans')

local pages = {}

local text = numbers.text

local function header(ctx, cursor, count)
  return F.DONE .. table.concat({journal.position(ctx), cursor, text[count], ''}, F.PIECE)
end

-- members reads a page of a hash or a sorted set. kind names a function of scans.lua, and start is the command and the key's name.
function pages.members(ctx, key, kind, start, cursor)
  local after, texts, count = scans.page(ctx, scans[kind], key, cursor, F.COPY_PAGE)
  if count == 0 then return header(ctx, after, 0) end
  texts[1], texts[#texts + 1] = header(ctx, after, count) .. start, F.COMMAND_END
  return texts
end

-- ledger reads a page of the entries from a sequence on.
function pages.ledger(ctx, cursor)
  local from, texts = math.max(tonumber(cursor), ctx.head.settings.pruned + 1), {''}
  local after = require('entries').each(ctx, from, ctx.head.seq, 2 * F.PAGE_BYTES, function(values, id)
    texts[#texts + 1] = F.LEDGER_COMMAND .. id
    for _, value in ipairs(values) do
      texts[#texts + 1] = F.LIST
      texts[#texts + 1] = value
    end
    texts[#texts + 1] = F.COMMAND_END
  end)
  texts[1] = header(ctx, texts[2] and after <= ctx.head.seq and text[after] or '0', after - from)
  return texts
end

return pages
