-- A cart is what an order asks for, decoded once for all the orders that ask the same.
-- It is laid out like a claim on every SKU that it names, and a plain cart is its own claim.
--
--   content  its text
--   options  hold, wait, replaces and exchange, and whether any line has a choice or seats
--   claim    what it takes, if it takes just its lines; else the last claim planned for it
local claims = require('claims')
local counters = require('counters')
local numbers = require('numbers')
local reply = require('reply')
local rules = require('rules')

local carts = {}

local match, value = string.match, numbers.value

-- A tail is all of a cart after its first SKU, so "one of anything" is decoded once for all of a call's catalogs.
local tails = {}

local function decode_tail(tail)
  local lines, hold, replaces, wait, exchange, returns = match(tail, F.TAIL_PATTERN)
  return {
    quantity = value[match(lines, '^\t(%d+)$') or '0'], -- of its only line, or zero
    chooses = string.find(lines, F.CHOICE_PATTERN) ~= nil,
    hold = hold ~= '' and value[hold], wait = wait ~= '' and value[wait],
    swaps = replaces ~= '' or exchange ~= '', prepared = false, head = false, group = false,
    replaces = replaces ~= '' and replaces, exchange = exchange ~= '' and exchange, returns = returns,
  }
end

-- lines returns a cart's items, each with the stocks that it may take, in order.
function carts.lines(ctx, cart)
  if not cart.lines then
    cart.lines = require('items').decode(match(cart.content, '^[^\r]*'))
    for _, line in ipairs(cart.lines) do
      line.stocks = {counters.want(ctx, line.sku)}
      for i, name in ipairs(line.names or {}) do line.stocks[i + 1] = counters.want(ctx, name) end
    end
  end
  return cart.lines
end

-- decode wants the cart's stocks, which must be loaded before it is inspected.
function carts.decode(ctx, text)
  local sku, tail = match(text, '^([^\t]+)(.*)')
  local options = tails[tail]
  if not options then
    options = decode_tail(tail)
    tails[tail] = options
  end
  local quantity = options.quantity
  local cart = {
    nil, quantity, size = 2, units = quantity, content = text, options = options, claim = false, limited = nil, tally = false, passed = false,
  }
  if quantity > 0 then
    cart[1], cart.claim = counters.want(ctx, sku), cart
  elseif options.chooses then
    cart.size = 0
    for _, line in ipairs(carts.lines(ctx, cart)) do
      for _, stock in ipairs(line.stocks) do cart[cart.size + 1], cart[cart.size + 2], cart.size = stock, 0, cart.size + 2 end
    end
  else
    cart.claim = claims.fill(ctx, cart)
  end
  return cart
end

-- counters lists the stocks that a cart names and their pools, each once.
function carts.counters(cart)
  local list, listed = {}, {}
  local function add(stock)
    if not listed[stock] then list[#list + 1], listed[stock] = stock, true end
  end
  for i = 1, cart.size, 2 do
    add(cart[i])
    for _, draw in ipairs(cart[i].terms.draws or {}) do add(draw.stock) end
  end
  return list
end

-- rules lists those of the catalog and of all that an inspected cart names.
function carts.rules(ctx, cart)
  local list = {rules.of(ctx, ctx.head.rules)}
  for i, stock in ipairs(carts.counters(cart)) do list[i + 1] = stock.terms.rules end
  return list
end

-- awaits_opening holds even if only an alternative is yet to open, or a cart could skip a draw by naming one that is sold out.
function carts.awaits_opening(ctx, cart)
  for _, each in ipairs(carts.rules(ctx, cart)) do
    if each.gate == F.NOT_OPEN then return true end
  end
  return false
end

function carts.is_unopened(ctx, stock)
  local unopened = rules.of(ctx, ctx.head.rules).gate == F.NOT_OPEN or stock.terms.rules.gate == F.NOT_OPEN
  for _, draw in ipairs(stock.terms.draws or {}) do unopened = unopened or draw.stock.terms.rules.gate == F.NOT_OPEN end
  return unopened
end

-- needs_opening reports whether some line of a cart can get nothing before an opening.
function carts.needs_opening(ctx, cart)
  for _, line in ipairs(carts.lines(ctx, cart)) do
    local unopened = true
    for _, stock in ipairs(line.stocks) do unopened = unopened and carts.is_unopened(ctx, stock) end
    if unopened then return true end
  end
  return false
end

local function inspect_pools_and_seats(ctx, cart)
  local all = carts.counters(cart)
  ctx.work = ctx.work + #all
  if #all > F.MAX_CART_COUNTERS then return reply.failure(F.TOO_MANY_POOLS) end
  local seated = false
  for _, stock in ipairs(all) do
    cart.limited, seated = cart.limited or stock.terms.rules.limit, seated or stock.terms.layout ~= ''
  end
  for _, line in ipairs(carts.lines(ctx, cart)) do seated = seated or line.seats end
  return seated and require('seats').check(ctx, cart.lines)
end

-- inspect finds what does not depend on the counts: cart.failure if it can never be
-- taken, cart.limited if it needs a buyer, and cart.complex if it may take other than its lines.
function carts.inspect(ctx, cart)
  local options = cart.options
  local limited, plain = rules.of(ctx, ctx.head.rules).limit, not options.chooses and not options.wait
  for i = 1, cart.size, 2 do
    local terms = cart[i].terms
    if not terms then
      cart.limited, cart.failure = false, reply.failure(F.NO_SKU, cart[i].name)
      return
    end
    limited, plain = limited or terms.rules.limit, plain and not terms.draws and terms.layout == ''
  end
  cart.limited = limited
  if not plain then
    cart.claim, cart.complex = false, true
    cart.failure = inspect_pools_and_seats(ctx, cart)
  end
end

return carts
