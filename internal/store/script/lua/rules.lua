-- The rules of a SKU or a catalog are stored as "limit,open,close,paused". Each part is empty when it is not set.
local rules = {}

local PATTERN = '^(%d*),(%d*),(%d*),(%d*)$'

-- A gate is the refusal code that the opening time, the closing time and the pause give, or F.OPEN. Decoded rules have:
--
--   gate       as of now
--   once_open  as if the opening had come
--   next       when the gate next changes by itself
local ALLOW_ALL = {text = F.NO_RULES, limit = false, gate = F.OPEN, once_open = F.OPEN, next = F.NEVER}

local function decode(text, now)
  local limit, open, close, paused = string.match(text, PATTERN)
  open, close = tonumber(open) or 0, tonumber(close) or F.NEVER
  local found = {text = text, limit = tonumber(limit) or false, gate = F.CLOSED, once_open = F.CLOSED, next = F.NEVER}
  if now < close then
    found.once_open = paused ~= '' and F.PAUSED or F.OPEN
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

return rules
