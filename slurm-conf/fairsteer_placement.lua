-- Gives a new batch job a soft preference for the pool that suits its class. docs/placement.md explains it.
-- It only reads the table that the daemon writes, as data. On any doubt or error the job stays as it came.
--
-- In job_submit.lua:
--
--   local loaded, placement = pcall(dofile, "/etc/slurm/fairsteer_placement.lua")
--
-- and last in slurm_job_submit, before it returns slurm.SUCCESS:
--
--   if loaded then placement.advise(job_desc, part_list, "/var/lib/fairsteer/placement.table") end

local M = {}

local MOST_BYTES = 8 * 1024 * 1024
local KEPT_SECONDS = 2
local UNSET = { [65534] = true, [4294967294] = true }

-- A job that gives any of these has chosen its nodes, or has needs that the table cannot vouch for.
local OWN_TEXTS = {
	"features", "prefer", "batch_features", "req_nodes", "exc_nodes", "reservation",
	"tres_per_task", "tres_per_socket", "cpus_per_tres", "mem_per_tres",
}
local OWN_NUMBERS = {
	"het_job_offset", "sockets_per_node", "cores_per_socket", "threads_per_core", "pn_min_tmp_disk",
}

local kept = {}

local function given(number)
	return number ~= nil and not UNSET[number] and number or nil
end

local function has(text)
	return text ~= nil and text ~= ""
end

local function parse(text)
	local expires = text:match("^fairsteer%-placement 1 (%d+)\n")
	if not expires or text:sub(-5) ~= "\nend\n" then
		return nil
	end
	local found = { expires = tonumber(expires), user = {}, account = {}, rules = {} }
	for line in text:gmatch("[^\n]+") do
		local kind, name, class = line:match("^(%l+) (%S+) (%l+)$")
		local key, features, gpus, cpus, memory =
			line:match("^prefer (%S+ %l+ %l+) ([%w_.|-]+) (%d+) (%d+) (%d+)$")
		if kind == "user" or kind == "account" then
			found[kind][name] = class
		elseif key then
			found.rules[key] =
				{ features = features, gpus = tonumber(gpus), cpus = tonumber(cpus), memory = tonumber(memory) }
		elseif line:match("^small ") then
			local small_gpus, small_cpus, minutes = line:match("^small (%d+) (%d+) (%d+)$")
			found.small = { gpus = tonumber(small_gpus), cpus = tonumber(small_cpus), minutes = tonumber(minutes) }
		end
	end
	return found
end

local function current(path)
	local now = os.time()
	if kept.path ~= path or math.abs(now - kept.at) >= KEPT_SECONDS then
		kept = { path = path, at = now }
		local file = io.open(path, "rb")
		if file then
			local text = file:read(MOST_BYTES)
			file:close()
			kept.table = text and parse(text)
		end
	end
	return kept.table and now < kept.table.expires and kept.table or nil
end

-- Nil for anything but GPUs of no particular type.
local function gpus_of(job)
	local most = 0
	for _, field in ipairs({ "tres_per_job", "tres_per_node" }) do
		if has(job[field]) then
			local rest = job[field]:match("^gres[:/]gpu(.*)$")
			local count = rest == "" and 1 or tonumber(rest and rest:match("^[:=](%d+)$") or "")
			if not count then
				return nil
			end
			most = math.max(most, count)
		end
	end
	return most
end

local function is_plain(job)
	for _, field in ipairs(OWN_TEXTS) do
		if has(job[field]) then
			return false
		end
	end
	for _, field in ipairs(OWN_NUMBERS) do
		if given(job[field]) then
			return false
		end
	end
	return has(job.script) and (given(job.min_nodes) or 1) <= 1 and (given(job.immediate) or 0) == 0
		and not (job.comment or ""):lower():find("hint ?:")
end

local function partition_of(job, partitions)
	if has(job.partition) then
		return job.partition
	end
	for name, partition in pairs(partitions) do
		if partition.flag_default == 1 then
			return name
		end
	end
	return ""
end

local function class_of(job, found, gpus, cpus)
	local usual = found.user[job.user_name or ""] or found.account[job.account or job.default_account or ""]
	local small = gpus <= found.small.gpus and cpus <= found.small.cpus
	local short = (given(job.time_limit) or math.huge) <= found.small.minutes
	if usual == "abnormal" then
		return usual
	elseif small and (usual == "light" or short) then
		return "light"
	end
	return gpus > 0 and "ai" or "compute"
end

local function advise(job, partitions, path)
	local found = current(path)
	local gpus = found and found.small and is_plain(job) and gpus_of(job)
	if not gpus then
		return
	end
	local cpus = math.max(given(job.min_cpus) or 1, given(job.pn_min_cpus) or 1)
	local memory = job.min_mem_per_node or (job.min_mem_per_cpu or 0) * cpus
	local key = { partition_of(job, partitions), class_of(job, found, gpus, cpus), gpus > 0 and "gpu" or "cpu" }
	local rule = found.rules[table.concat(key, " ")]
	if rule and gpus <= rule.gpus and cpus <= rule.cpus and memory <= rule.memory then
		job.prefer = rule.features
	end
end

function M.advise(job_desc, part_list, path)
	local ok, trouble = pcall(advise, job_desc, part_list, path)
	if not ok then
		pcall(slurm.log_info, "fairsteer_placement: the job is left as it came: %s", tostring(trouble))
	end
end

return M
