-- This module collects the call's answers.
local reply = {}

local answers, count = {'', '', '', ''}, 0

-- add returns the answer's position.
function reply.add(answer)
  count = count + 1
  answers[count] = answer
  return count
end

-- add_many adds the same answer some times.
function reply.add_many(answer, times)
  for at = count + 1, count + times do answers[at] = answer end
  count = count + times
end

-- replace changes an answer, and drops those after it if it is a failure.
function reply.replace(position, answer, failed)
  answers[position], count = answer, failed and position or count
end

function reply.all()
  return answers, count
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
