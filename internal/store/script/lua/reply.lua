-- This module collects the call's answers.
--
-- A long answer is a list of texts, which the replica joins. Lua hashes every byte of each text that it makes, and makes a long one
-- several times over, so joining a page here would cost more than reading it.
local db = require('db')

local reply = {}

-- lists has the positions of the answers that are lists.
local answers, count, lists = {'', '', '', ''}, 0, {}

-- add returns the answer's position.
function reply.add(answer)
  count = count + 1
  answers[count] = answer
  return count
end

-- add_any adds an answer that may be a list.
function reply.add_any(answer)
  local position = reply.add(answer)
  if type(answer) == 'table' then lists[#lists + 1] = position end
end

-- add_many adds the same answer some times.
function reply.add_many(answer, times)
  for at = count + 1, count + times do answers[at] = answer end
  count = count + times
end

-- replace changes an answer, and drops those after it if it is a failure.
function reply.replace(position, answer, failed)
  answers[position], count = answer, failed and position or count
  while lists[1] and lists[#lists] > count do lists[#lists] = nil end
end

-- all returns the script's result, which is a text or a list of them.
function reply.all()
  local texts, from = {}, 1
  for _, position in ipairs(lists) do
    local list = answers[position]
    answers[position] = ''
    texts[#texts + 1], from = db.join(answers, F.ANSWER_END, position, from), position
    for _, text in ipairs(list) do texts[#texts + 1] = text end
  end
  texts[#texts + 1] = db.join(answers, F.ANSWER_END, count, from)
  return texts[2] and texts or texts[1]
end

function reply.failure(cause, detail)
  return F.FAILED .. cause .. '\t' .. (detail or '')
end

-- caught returns the failure for what pcall caught. A failure that was raised with error(failure, 0) stays as it is.
function reply.caught(problem)
  problem = type(problem) == 'table' and problem.err or tostring(problem)
  return string.sub(problem, 1, 1) == F.FAILED and problem or reply.failure(F.SCRIPT_ERROR, problem)
end

-- impossible aborts a catalog whose counts cannot be right, before anything is written. The replica then repairs it. what is empty
-- if the repair has already begun.
function reply.impossible(what)
  error(reply.failure(F.IMPOSSIBLE, what), 0)
end

return reply
