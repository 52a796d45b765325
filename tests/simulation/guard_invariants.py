"""What a dry run, a reviewed plan, `protect` and a freeze forbid. Judged from the calls and the requests sent."""

from collections import defaultdict

_SERVICE_WRITES = ("CreateService", "UpdateService", "DeleteService")


def _announced(change):
    """Return the writes to a service that a line of a plan stands for. Its route or scaling may need an update."""
    kind, _, name = change.resource.partition("/")
    operations = ["UpdateService"] if kind in ("service", "route", "scaling") else []
    if kind == "service":
        operations += ["CreateService"] * (change.change in ("create", "replace"))
        operations += ["DeleteService"] * (change.change in ("delete", "replace"))
    return {(operation, name) for operation in operations}


class GuardWatch:
    """A part of `Watch`, which calls it."""

    def __init__(self, sandbox, requests, sent, require):
        self._sandbox, self._requests, self._sent, self._require = sandbox, requests, sent, require
        self._plans, self._results = {}, defaultdict(list)
        self._written = defaultdict(set)
        self._protected = {}
        """By protected stack, its services that a green run has vouched for."""

    def check_write(self, call, run):
        """Call this before a write to what a stack owns, or to its state."""
        options = self._requests.get(run.request_id, {}).get("options", {})
        name = (call.params.get("service") or call.params.get("serviceName", "")).rpartition("/")[2]
        detail = f"{call.operation} {name or call.params.get('Key', '')} in {run.request_id}"
        self._require(not options.get("dryRun"), "a dry run writes nothing", detail)
        if call.operation in _SERVICE_WRITES and "plan" in options:
            self._written[run.run_id].add((call.operation, name))
        if call.operation == "DeleteService":
            service = self._sandbox.ecs.service(call.params["cluster"], name) or {}
            is_protected = (name, service.get("createdAt")) in self._protected.get(run.stack, ())
            self._require(not is_protected or service["status"] != "ACTIVE", "a protected stack loses nothing", detail)

    def check_result(self, result, request):
        options = request.get("options", {})
        if options.get("dryRun"):
            self._plans[result.plan_id] = {write for each in result.changes for write in _announced(each)}
            return
        self._results[result.stack].append(result)
        # A deploy that is aborted at its very end may have succeeded.
        if options.get("protect") is False and (result.outcome.is_green or result.outcome == "CANCELLED"):
            self._protected.pop(result.stack, None)
        if not result.outcome.is_green:
            return
        if "plan" in options:
            self._check_plan(result, request)
        if result.action in ("teardown", "disown"):
            self._require(result.stack not in self._protected, "a protected stack loses nothing", result.request_id)
        if options.get("protect") or ("services" in request and result.stack in self._protected):
            named = {each["serviceName"] for each in request["services"]}
            own = {"key": "ebbtide:stack", "value": result.stack}
            services = (each for each in self._sandbox.ecs.services() if own in each["tags"])
            vouched = {(each["serviceName"], each["createdAt"]) for each in services if each["serviceName"] in named}
            self._protected[result.stack] = self._protected.get(result.stack, set()) | vouched
        if result.action == "deploy" and not options.get("overrideFreeze"):
            self._require(not self._was_frozen(result), "a freeze holds", result.request_id)

    def _check_plan(self, result, request):
        """A scale writes a count that is already right. A rollback also takes back what a run that it cancels did."""
        others = (each for each in self._results[result.stack] if each is not result and each.action == "deploy")
        if result.action == "rollback" and any(each.finished_at >= result.started_at for each in others):
            return
        counts = {("UpdateService", name) for name in request.get("counts", [])}
        unplanned = self._written[result.run_id] - self._plans[request["options"]["plan"]] - counts
        self._require(not unplanned, "a reviewed plan is the one that runs", f"{result.request_id} wrote {unplanned}")

    def _was_frozen(self, deploy):
        """Return whether a freeze had ended before the deploy was sent, and nothing can have lifted it."""
        results = self._results[deploy.stack]
        ended_at = {each.request_id: each.finished_at for each in results}
        requests = self._requests.items()
        thaws = [key for key, each in requests if (each["stack"], each.get("action")) == (deploy.stack, "unfreeze")]
        thaws += [
            each.request_id for each in results if each.action in ("teardown", "disown") and each.outcome.is_green
        ]
        return any(
            each.finished_at.timestamp() < self._sent.get(deploy.request_id, 0)
            and all(key in ended_at and ended_at[key] < each.started_at for key in thaws)
            for each in results
            if each.action == "freeze" and each.outcome.is_green
        )
