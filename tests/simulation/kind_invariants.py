"""What must hold of scaling and log groups. Judged from AWS's state and the requests sent, never from the records."""

from collections import defaultdict

from tests.simulation.kinds import APIS, OPERATORS_POLICY, TRACKING, TUNED

_BOUNDS = {"MinCapacity": "minCapacity", "MaxCapacity": "maxCapacity"}
_OWNER = "ebbtide:stack"


def _named(request):
    """Return the request's entries by (kind, name)."""
    scaled = {
        ("scaling", each["serviceName"]): each["scaling"] for each in request.get("services", []) if "scaling" in each
    }
    return scaled | {("group", each["logGroupName"]): each for each in request.get("logGroups", [])}


class KindWatch:
    """A part of `Watch`, which calls it."""

    def __init__(self, sandbox, requests, require):
        self._sandbox, self._requests, self._require = sandbox, requests, require
        self._seen_owners = {}
        # By (stack, kind, name): each entry that may be in force, since a run that did not end green may have got far.
        self._in_force, self._ever = defaultdict(list), defaultdict(list)
        self._taken, self._kept_by = set(), {}
        self._runs, self._last_read = set(), {}
        self._tuned_at = defaultdict(float)

    def note_run(self, run):
        """Call this as a run writes anything."""
        if run.run_id in self._runs:
            return
        self._runs.add(run.run_id)
        for (kind, name), entry in _named(self._requests.get(run.request_id, {})).items():
            self._in_force[run.stack, kind, name].append(entry)
            self._ever[run.stack, kind, name].append(entry)
        if run.action == "rollback":
            for key in (key for key in self._ever if key[0] == run.stack):
                self._in_force[key] += self._ever[key]

    def note_call(self, call):
        """No tool can know of a change that is made after its last look."""
        if call.operation == "DescribeScalableTargets":
            for each in call.params.get("ResourceIds", []):
                self._last_read[self._sandbox.scheduler.current, each] = self._sandbox.scaling.target(
                    *each.split("/")[1:]
                )
        elif call.operation == "RegisterScalableTarget" and call.caller == "client":
            self._tuned_at[call.params["ResourceId"]] = self._sandbox.now

    def check_write(self, call, run):
        self.note_run(run)
        request = self._requests.get(run.request_id, {})
        detail = f"{call.operation} {call.params} in {run.action} {run.request_id} of {run.stack}"
        (self._check_scaling if call.service == APIS[0] else self._check_group)(call, run, request, detail)

    def check_green(self, result, cluster, was_meddled_with):
        request = self._requests.get(result.request_id, {})
        if result.action in ("teardown", "disown"):
            left = self.owned(result.stack)
            self._require(not left, f"a green {result.action} leaves nothing", f"{result.run_id}: {left}")
        for (kind, name), entry in _named(request).items():
            key = result.stack, kind, name
            if kind == "group":
                found = self._group_differences(key, entry)
            else:
                found = {} if was_meddled_with(name) else self._scaling_differences(key, entry, cluster, result)
            self._require(not found, "green means as requested", f"{result.request_id} {name} (asked, held): {found}")
            self._in_force[key] = [entry]

    def owned(self, stack=None):
        tags = {each["ResourceId"]: each["Tags"] for each in self._sandbox.scaling.targets()}
        tags |= {name: self._sandbox.log_groups.group(name)["tags"] for name in self._sandbox.log_groups.names()}
        return [name for name, each in tags.items() if _OWNER in each and stack in (None, each[_OWNER])]

    def _check_scaling(self, call, run, request, detail):
        params = call.params
        targets = self._sandbox.scaling.targets()
        wanted = params.get("ResourceId") or params["ResourceARN"]
        target = next((each for each in targets if wanted in (each["ResourceId"], each["ScalableTargetARN"])), None)
        if target is None:
            if call.operation == "RegisterScalableTarget":
                self._check_new_target(params["ResourceId"], run, detail)
            return
        key = run.stack, "scaling", target["ResourceId"].rpartition("/")[2]
        seen = self._last_read.get((self._sandbox.scheduler.current, target["ResourceId"]), target)
        if seen is None:  # It has come since the last look.
            return
        owner = target["Tags"].get(_OWNER)
        if owner is None and call.operation == "UntagResource" and run.action == "disown":
            return  # The SDK repeats a call whose reply is lost.
        if owner is None and request.get("options", {}).get("adopt"):
            self._note_taken(key)
        else:
            self._require(owner == run.stack, "nothing foreign", f"{detail}, on scaling of {owner}")
        is_there = OPERATORS_POLICY in self._sandbox.scaling.policies(*target["ResourceId"].split("/")[1:])
        self._require(params.get("PolicyName") != OPERATORS_POLICY or not is_there, "nothing foreign", detail)
        if call.operation != "RegisterScalableTarget":
            return
        if run.action == "scale":  # It is an operator's change.
            self._tuned_at[target["ResourceId"]] = self._sandbox.now
            return
        for field, name in _BOUNDS.items():
            is_reset = seen[field] in TUNED[field] and params.get(field, seen[field]) != seen[field]
            has_changed = run.action == "deploy" and len({each.get(name) for each in self._in_force[key]}) > 1
            # What a schedule has set returns when its last action goes. Only the maximum is ever scheduled.
            is_unscheduled = (
                field == "MaxCapacity" and len({"scheduledActions" in each for each in self._in_force[key]}) > 1
            )
            self._require(not is_reset or has_changed or is_unscheduled, "an operator's bound stays", detail)
        is_resumed = params.get("SuspendedState", {}).get("DynamicScalingInSuspended") is False
        self._require(not is_resumed, "an operator's bound stays", detail)

    def _check_new_target(self, resource_id, run, detail):
        _, cluster, name = resource_id.split("/")
        self._in_force[run.stack, "scaling", name].append({})
        if (service := self._sandbox.ecs.service(cluster, name)) and service["status"] == "ACTIVE":
            is_own = {"key": _OWNER, "value": run.stack} in service["tags"]
            may_adopt = self._requests.get(run.request_id, {}).get("options", {}).get("adopt")
            self._require(is_own or may_adopt, "nothing foreign", f"{detail}, on a service of another")

    def _check_group(self, call, run, request, detail):
        params = call.params
        name = params.get("logGroupName") or params.get("logGroupIdentifier") or params["resourceArn"].split(":")[6]
        if call.operation == "CreateLogGroup" or not (group := self._sandbox.log_groups.group(name)):
            return
        key = run.stack, "group", name
        owner = group["tags"].get(_OWNER) or self._seen_owners.get((run.run_id, call.operation, name))
        if call.operation == "UntagResource":  # The SDK repeats a call whose reply is lost.
            self._seen_owners[run.run_id, call.operation, name] = owner
        options = request.get("options", {})
        if owner is None and self._kept_by.get(name) != run.stack and options.get("adopt"):
            self._note_taken(key)
        else:
            self._require((owner or self._kept_by.get(name)) == run.stack, "nothing foreign", f"{detail}, of {owner}")
        is_pruning = run.action == "deploy" and options.get("prune") and key[1:] not in _named(request)
        is_removing = run.action == "teardown" or is_pruning
        fates = {each.get("onTeardown", "keep") for each in self._in_force[key]}
        if call.operation == "DeleteLogGroup":
            self._require(is_removing, "no rollback deletes a log group", detail)
            self._require("delete" in fates, "a group goes as onTeardown says", detail)
        elif _OWNER in params.get("tagKeys", []) and is_removing:
            # It is also kept for a service that someone has taken from the stack, and that may still log to it.
            active = (each for each in self._sandbox.ecs.services() if each["status"] == "ACTIVE")
            is_any_lost = any(_OWNER not in [tag["key"] for tag in each.get("tags", [])] for each in active)
            self._require("keep" in fates or is_any_lost, "a group goes as onTeardown says", detail)
            self._kept_by[name] = run.stack
        elif _OWNER in params.get("tagKeys", []) and run.action == "disown":
            self._kept_by.pop(name, None)

    def _note_taken(self, key):
        self._taken.add(key)
        self._in_force[key].append({})

    def _scaling_differences(self, key, entry, cluster, result):
        stack, _, name = key
        scaling = self._sandbox.scaling
        if not (target := scaling.target(cluster, name)):
            return {"exists": (True, False)}
        asked = {"owner": stack} | {field: entry[each] for field, each in _BOUNDS.items()}
        asked |= {f"policy {each}": entry[each] for each in ("cpu", "memory") if each in entry}
        asked |= {
            f"action {each['scheduledActionName']}": each["schedule"] for each in entry.get("scheduledActions", [])
        }
        asked |= {"suspended": True} if entry.get("suspendedState", {}).get("dynamicScalingOutSuspended") else {}
        held = {"owner": target["Tags"].get(_OWNER)} | {field: target[field] for field in _BOUNDS}
        policies = scaling.policies(cluster, name).items()
        held |= {f"policy {each}": policy[TRACKING]["TargetValue"] for each, policy in policies if TRACKING in policy}
        held |= {f"action {each}": action["Schedule"] for each, action in scaling.actions(cluster, name).items()}
        held |= {"suspended": True} if target["SuspendedState"]["DynamicScalingOutSuspended"] else {}
        found = self._differences(key, asked, held, entry, target["Tags"])
        # The operator's minimum may stay if the request may have said the same before. A schedule fires at any time.
        is_repeated = sum(each.get("minCapacity") == entry["minCapacity"] for each in self._in_force[key]) > 1
        is_recent = self._tuned_at[target["ResourceId"]] >= result.started_at.timestamp()
        excused = ["MaxCapacity", *["MinCapacity"] * (is_repeated or is_recent)]
        return {field: pair for field, pair in found.items() if field not in excused or pair[1] not in TUNED[field]}

    def _group_differences(self, key, entry):
        if not (group := self._sandbox.log_groups.group(key[2])):
            return {"exists": (True, False)}
        asked = {"owner": key[0], "retention": entry.get("retentionInDays")}
        held = {"owner": group["tags"].get(_OWNER), "retention": group.get("retentionInDays")}
        return self._differences(key, asked, held, entry, group["tags"])

    def _differences(self, key, asked, held, entry, tags):
        """What was there before an adoption, and was never named, stays."""
        asked = asked | {f"tag {name}": value for name, value in entry.get("tags", {}).items()}
        held = held | {f"tag {name}": value for name, value in tags.items() if not name.startswith("ebbtide:")}
        is_taken = any(each[1:] == key[1:] for each in self._taken)
        fields = [field for field in asked | held if asked.get(field) is not None or not is_taken]
        return {field: (asked.get(field), held.get(field)) for field in fields if asked.get(field) != held.get(field)}
