-- This module changes the settings in a catalog's head.
local heads = require('heads')
local rules = require('rules')

local settings = {}

-- set takes the new texts by the names that heads.lua gives them.
function settings.set(ctx, texts)
  local old = ctx.head.settings
  local new = setmetatable(texts, {__index = old})
  ctx.head.settings = heads.settings_of(
    table.concat({new.clock, new.epoch, new.frozen, new.pruned, new.retention}, ',') .. '\t' .. new.rules,
    table.concat({new.origin, new.slowest, new.unindexed, new.backfilling}, ',')
      .. (new.sale_retention ~= '' and ',' .. new.sale_retention or ''))
  ctx.rules, ctx.changed = rules.of(ctx, new.rules), true
end

return settings
