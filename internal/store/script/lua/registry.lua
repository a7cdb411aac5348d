-- This is a separate script, for the sorted set of the catalogs' names. A blank member marks that the set has been filled from a
-- scan of the keys.
--
-- KEYS[1]  the set
-- ARGV[2]  JSON: [names to add, names to remove, the name to list after, how many to list]
-- Result   a list: '1' if the set has been filled, then the names
local add, remove, after, count = unpack(cjson.decode(ARGV[2]))

-- A full Redis refuses only a script's first write, and never one that removes.
if add[1] then redis.call('ZREM', KEYS[1], ' ') end
for _, name in ipairs(add) do redis.call('ZADD', KEYS[1], '0', name) end
for _, name in ipairs(remove) do redis.call('ZREM', KEYS[1], name) end

local names = count ~= '0' and redis.call('ZRANGEBYLEX', KEYS[1], '(' .. after, '+', 'LIMIT', '0', count) or {}
table.insert(names, 1, redis.call('ZSCORE', KEYS[1], '') and '1' or '0')
return table.concat(names, F.LIST)
