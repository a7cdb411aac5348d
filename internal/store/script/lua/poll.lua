-- This is a separate script. It reports which of many idle ledgers have grown, with one command.
--
-- KEYS     the ledgers
-- ARGV[2]  JSON: the id of the last entry that is known of each
-- Result   a list of the keys that have a later entry
local arguments = {'XREAD', 'COUNT', '1', 'STREAMS', unpack(KEYS)}
for _, id in ipairs(cjson.decode(ARGV[2])) do arguments[#arguments + 1] = id end

local grown = {}
for i, stream in ipairs(redis.call(unpack(arguments)) or {}) do grown[i] = stream[1] end
return table.concat(grown, F.LIST)
