-- The rules of a SKU or a catalog are stored as "limit,open,close,paused,min,max". Each part is empty when it is not set, and
-- empty parts after the fourth are left out.
local rules = {}

local function split(text)
  return string.match(text, '^(%d*),(%d*),(%d*),(%d*),?(%d*),?(%d*)$')
end

-- A gate is the refusal code that the opening time, the closing time and the pause give, or F.OPEN. Decoded rules have:
--
--   gate       as of now
--   once_open  as if the opening had come
--   pause      as if there were no times
--   next       when the gate next changes by itself
--
-- They also have limit, and size with the min and the max of one order. Each is false if it is not set.
local ALLOW_ALL = {text = F.NO_RULES, limit = false, size = false, gate = F.OPEN, once_open = F.OPEN, pause = F.OPEN, next = F.NEVER}

local function decode(text, now)
  local limit, open, close, paused, min, max = split(text)
  open, close = tonumber(open) or 0, tonumber(close) or F.NEVER
  local found = {text = text, limit = tonumber(limit) or false, gate = F.CLOSED, once_open = F.CLOSED, next = F.NEVER}
  found.size = min .. max ~= '' and {min = tonumber(min) or 0, max = tonumber(max) or math.huge}
  found.pause = paused ~= '' and F.PAUSED or F.OPEN
  if now < close then
    found.once_open = found.pause
    found.gate = now < open and F.NOT_OPEN or found.once_open
    found.next = now < open and math.min(open, close) or close
  end
  return found
end

function rules.of(ctx, text)
  if text == F.NO_RULES then return ALLOW_ALL end
  local found = ctx.decoded[text]
  if not found then
    found = decode(text, ctx.now)
    ctx.decoded[text] = found
  end
  return found
end

-- updated returns the rules with each part replaced by that of an update, unless that is F.UNCHANGED.
function rules.updated(ctx, old, update)
  local parts = {split(old.text)}
  for i = 1, #parts do parts[i] = update[i] ~= F.UNCHANGED and update[i] or parts[i] end
  while #parts > F.RULES_IN_FORMAT_2 and parts[#parts] == '' do parts[#parts] = nil end
  return rules.of(ctx, table.concat(parts, ','))
end

-- need_format_3 reports whether some rules have a part that format 2 lacks.
function rules.need_format_3(found)
  return select(2, string.gsub(found.text, ',', '')) >= F.RULES_IN_FORMAT_2
end

return rules
