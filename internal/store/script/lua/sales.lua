-- This module applies a shipment or a return, both to its sale and to the shelves. See the Go type format.SaleEdit.
local apply = require('apply')
local edits = require('edits')
local numbers = require('numbers')

local sales = {}

local text = numbers.text

-- change stores a sale's next record and returns it. moves has an edit for each counter whose shelf changes.
--
-- A shelf decides how far its total changes, so the shelves go first. The sale's event says what a write-off took off the totals.
-- Any other change of a total is a correction, and gets an event of its own.
function sales.change(ctx, sale, moves)
  local written_off, corrections, old = {}, {}, ctx.records[sale.id]
  local is_pruned = tonumber(string.match(old, F.CHANGED_PATTERN), 16) <= tonumber(ctx.head.settings.pruned)
  if is_pruned then require('undo').note(ctx, F.UNDO_SALE, sale.id, old) end
  for i, edit in ipairs(moves) do
    local stock = ctx.stocks[edit.sku]
    local total = stock.terms.total
    edits.make(ctx, edit)
    local fall = sale.write_off and math.max(0, total - stock.terms.total) or 0
    written_off[i], corrections[i] = edit.sku .. '\t' .. text[fall], stock.terms.total - total + fall
  end
  local event = sale.write_off and sale.event .. F.WRITTEN_OFF .. table.concat(written_off, '\t') or sale.event
  local record = apply.reservation(ctx, event, sale)
  for i, edit in ipairs(moves) do
    if corrections[i] ~= 0 then edits.log(ctx, ctx.stocks[edit.sku], F.ADJUSTED .. text[corrections[i]] .. sale.correction) end
  end
  return record
end

return sales
