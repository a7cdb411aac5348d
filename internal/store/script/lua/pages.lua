-- These queries read a catalog's keys for a copy, as the commands that would write them again.
--
-- The answer has four pieces: the journal's position, the next cursor or zero, how many members or events were read, and the commands.
local db = require('db')
local journal = require('journal')
local numbers = require('numbers')

local pages = {}

local text = numbers.text

local function answer(ctx, cursor, count, commands)
  return F.DONE .. table.concat({journal.position(ctx), cursor, text[count], commands}, F.PIECE)
end

-- members reads a page of a hash or a sorted set.
function pages.members(ctx, key, name, is_hash, cursor)
  local found = require('queries').scan_page(ctx, is_hash and 'HSCAN' or 'ZSCAN', key, cursor, F.COPY_PAGE)
  local values, count = {is_hash and 'HSET' or 'ZADD', name}, 2
  for i = 2, #found, 2 do
    local field, value = found[i], found[i + 1]
    if key ~= F.KEY_META or field ~= F.FIELD_JOURNAL and field ~= F.FIELD_RESTORE then
      values[count + 1], values[count + 2], count = is_hash and field or value, is_hash and value or field, count + 2
    end
  end
  ctx.work = ctx.work + count / 4
  return answer(ctx, found[1], count / 2 - 1, count > 2 and db.join(values, F.LIST) .. F.COMMAND_END or '')
end

-- ledger reads a page of the entries from a sequence on.
function pages.ledger(ctx, cursor)
  local from, commands = math.max(tonumber(cursor), ctx.head.settings.pruned + 1), {}
  local after = require('entries').each(ctx, from, ctx.head.seq, 2 * F.PAGE_BYTES, function(values, id)
    commands[#commands + 1] = F.LEDGER_COMMAND .. id .. F.LIST .. table.concat(values, F.LIST) .. F.COMMAND_END
  end)
  return answer(ctx, commands[1] and after <= ctx.head.seq and text[after] or '0', after - from, db.join(commands, ''))
end

return pages
