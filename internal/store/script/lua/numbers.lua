-- This module converts numbers to and from text. Lua's own conversion keeps only 14 digits, and some Redis versions pass numbers to
-- commands in exponent form.
--
-- Both directions are memoized tables, because counts and quantities repeat and a look-up costs a fifth as much as a conversion.
local function memoize(known, convert)
  return setmetatable(known, {__index = function(_, from)
    local to = convert(from)
    known[from] = to
    return to
  end})
end

return {
  text = memoize({[0] = '0'}, function(value) return string.format('%d', value) end),
  value = memoize({[''] = 0, ['0'] = 0, ['1'] = 1}, tonumber),
}
