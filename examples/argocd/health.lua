-- An Argo CD health check for BerthPolicy and BerthPool.
local function current(kind)
  for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
    if condition.type == kind and condition.observedGeneration == obj.metadata.generation then
      return condition
    end
  end
end

local needed = { "Ready" }
if obj.spec.state == "Cordoned" or obj.spec.state == "Drained" then
  needed[#needed + 1] = "Drained"
end
if obj.spec.reservedFor ~= nil then
  needed[#needed + 1] = "Reserved"
end

local message
for _, kind in ipairs(needed) do
  local condition = current(kind)
  if condition == nil then
    return { status = "Progressing", message = "Waiting for Berth to report " .. kind }
  elseif condition.reason == "InProgress" then
    return { status = "Progressing", message = condition.message }
  elseif condition.status ~= "True" and condition.reason ~= "Cordoned" and condition.reason ~= "Audit" then
    return { status = "Degraded", message = condition.message }
  end
  message = condition.message
end
return { status = "Healthy", message = message }
