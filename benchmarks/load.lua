-- Traffic for wrk. Arguments: requests in a body (0 for a single one), and what each request holds.
-- Every twentieth decision is rewarded, so that the experiment learns while it is timed.
local size, holds, path, unrewarded, seen = 0, "", "", {}, 0
local countries, devices = { "US", "DE", "FR", "IN", "BR" }, { "phone", "desk" }

function init(arguments)
  size, holds, path = tonumber(arguments[1]), arguments[2], wrk.path
  math.randomseed(tonumber(arguments[3]))
  wrk.method, wrk.headers["Authorization"] = "POST", "Bearer client"
  wrk.headers["Content-Type"] = "application/json"
end

local function ask()
  local fields = {}
  if holds ~= "nothing" then
    fields[1] = ('"unit":"%08x%08x"'):format(math.random(2 ^ 30), math.random(2 ^ 30))
  end
  if holds == "context" then
    fields[2] = ('"context":{"country":"%s","device":"%s","age":%d,"visits":%d,"cart":%.2f}'):format(
      countries[math.random(5)], devices[math.random(2)], math.random(18, 80), math.random(30),
      200 * math.random())
  end
  return "{" .. table.concat(fields, ",") .. "}"
end

local function post(route, items)
  if size == 0 then return wrk.format(nil, path .. route, nil, items[1]) end
  return wrk.format(nil, path .. route .. "/batch", nil, "[" .. table.concat(items, ",") .. "]")
end

function request()
  local items = {}
  if #unrewarded >= math.max(size, 1) then
    for at = 1, math.max(size, 1) do
      items[at] = ('{"id":"%s","reward":1}'):format(table.remove(unrewarded))
    end
    return post("/rewards", items)
  end
  for at = 1, math.max(size, 1) do items[at] = ask() end
  return post("/decisions", items)
end

function response(_, _, body)
  for id in body:gmatch('"id":"([^"]+)"') do
    seen = seen + 1
    if seen % 20 == 0 then unrewarded[#unrewarded + 1] = id end
  end
end

function done(summary, latency)
  local errors = summary.errors
  print("result", summary.duration, summary.requests, latency:percentile(50), latency:percentile(99),
    errors.status + errors.timeout + errors.read + errors.write)
end
