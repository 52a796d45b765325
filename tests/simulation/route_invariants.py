"""What must hold of routes. Judged from the balancer's traffic and the requests sent, never from the records."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from tests.simulation import routes
from tests.stacks import LISTENER

_OWNER = "ebbtide:stack"


@dataclass
class _Excuse:
    """An outage may begin from `since` until the stack is green again, or the run that gave cause is rolled back."""

    run_id: str | None
    since: float
    until: float = inf


def _hosts(request):
    """Return the service that each of the request's hosts leads to."""
    entries = request.get("services", [])
    return {host: each["serviceName"] for each in entries for host in each.get("route", {}).get("hosts", [])}


class RouteWatch:
    """A part of `Watch`, which calls it. A host is only ever of one service of one stack."""

    def __init__(self, sandbox, requests, require, bad_tags):
        self._sandbox, self._requests, self._require, self._bad_tags = sandbox, requests, require, bad_tags
        self._watches, self._services = {}, defaultdict(dict)
        self._excuses = defaultdict(list)
        self._runs, self._deployed = set(), defaultdict(list)

    def note_run(self, run):
        """Call this as a run writes anything."""
        if run.run_id in self._runs:
            return
        self._runs.add(run.run_id)
        request = self._requests.get(run.request_id, {})
        self._services[run.stack] |= _hosts(request)
        self._deployed[run.stack] += [request] if "services" in request else []
        for host, name in self._services[run.stack].items():
            if host not in self._watches:
                self._watches[host] = self._sandbox.balancers.watch(LISTENER, host)
            if self._answer(host).status != 200 or self._removes(run, request, host, name):
                self._excuse(host, run.run_id)

    def note_call(self, call, run):
        """Call this after each write that succeeded. The operator's have no run."""
        params = call.params
        may_replace = run and self._requests.get(run.request_id, {}).get("options", {}).get("allowReplace")
        if call.operation == "DeleteService" and (run is None or may_replace):
            for host, name in (pair for each in self._services.values() for pair in each.items()):
                if name == params["service"].rpartition("/")[2] and self._is_in(host, params["cluster"]):
                    self._excuse(host, run and run.run_id)
        elif call.operation == "CreateRule" and may_replace:
            for host in (each for each in self._services[run.stack] if routes.count_rules(each) > 1):
                self._excuse_service(run, self._services[run.stack][host])
        elif call.operation == "DeleteTargetGroup" and run:
            group = params["TargetGroupArn"]
            users = [each["serviceArn"] for each in self._sandbox.ecs.services() if group in str(each["loadBalancers"])]
            targets = routes.count_targets(self._sandbox, group)
            detail = f"{run.request_id} deleted {group}, which has {targets} targets and the services {users}"
            self._require(not users and not targets, "a group outlives its service", detail)

    def check_write(self, call, run):
        params = call.params
        arns = [params.get("TargetGroupArn"), params.get("RuleArn"), *params.get("ResourceArns", [])]
        arns += [each["RuleArn"] for each in params.get("RulePriorities", [])]
        may_adopt = self._requests.get(run.request_id, {}).get("options", {}).get("adopt")
        tags = routes.all_tags()
        for owner in (tags[arn].get(_OWNER) for arn in arns if arn in tags):
            # Without the tags it can only be taken, or lose them once more.
            is_tagging = call.operation == "AddTags" and may_adopt
            is_untagging = call.operation == "RemoveTags" and _OWNER in params["TagKeys"]
            detail = f"{call.operation} {params} in {run.request_id} of {run.stack}, on a route of {owner}"
            is_allowed = owner == run.stack or (owner is None and (is_tagging or is_untagging))
            self._require(is_allowed, "nothing foreign", detail)

    def note_result(self, result):
        is_green = result.outcome in ("SUCCEEDED", "UNCHANGED") and result.action in ("deploy", "rollback")
        # Whatever a run does not mention may still be on its way out, or be no longer the stack's.
        served = {each.service for each in result.serving if each.url}
        for host, name in self._services[result.stack].items():
            for excuse in self._excuses[host]:
                is_undone = result.outcome == "ROLLED_BACK" and excuse.run_id == result.run_id
                if is_undone or (is_green and (name in served or excuse.run_id == result.run_id)):
                    excuse.until = min(excuse.until, self._sandbox.now)

    def check_green(self, result, was_meddled_with):
        if result.action in ("teardown", "disown"):
            left = self.owned(result.stack)
            self._require(not left, f"a green {result.action} leaves nothing", f"{result.run_id}: {left}")
            return
        asked = _hosts(self._requests.get(result.request_id, {}))
        for each in (each for each in result.serving if not was_meddled_with(each.service)):
            hosts = {host for host, name in asked.items() if name == each.service}
            self._require(each.url or not hosts, "green means answering", f"{result.request_id} has no URL for {hosts}")
            for host in hosts | ({each.url.split("/")[2]} if each.url else set()):
                answer = self._answer(host)
                is_true = (answer.status, answer.revisions) == (200, {each.task_definition.rpartition("/")[2]})
                detail = f"{result.request_id} promised {each.task_definition} at {host}, which gives {answer}"
                self._require(is_true, "green means answering", detail)

    def check_outages(self):
        for host, watch in self._watches.items():
            ends = {each.end for each in watch.outages}  # One that only changes its status is listed anew.
            for outage in (each for each in watch.outages if each.start not in ends):
                is_excused = any(each.since <= outage.start <= each.until for each in self._excuses[host])
                self._require(is_excused, "a route keeps answering", f"{host}: {outage}")

    def owned(self, stack=None):
        return [arn for arn, tags in routes.all_tags().items() if _OWNER in tags and stack in (None, tags[_OWNER])]

    def _removes(self, run, request, host, name):
        """Return whether the run is asked to remove the address, or to stop looking after it."""
        if run.action in ("teardown", "disown"):
            return True
        # A requested rollback goes to one of the releases that were deployed before.
        releases = self._deployed[run.stack] if run.action == "rollback" else [request] * ("services" in request)
        prunes = request.get("options", {}).get("prune")
        return any(
            host not in _hosts(each) and (prunes or name in _hosts(each).values()) and self._can_succeed(each, name)
            for each in releases
        )

    def _can_succeed(self, request, name):
        """A release that fails loses no address, unless a service whose route it prunes rolls out of its group."""
        leaving = [each for each in request["services"] if each["serviceName"] == name and "route" not in each]
        families = {each["taskDefinition"] for each in leaving or request["services"]}
        definitions = (each for each in request["taskDefinitions"] if each["family"] in families)
        return not any(each["containerDefinitions"][0]["image"].endswith(self._bad_tags) for each in definitions)

    def _is_in(self, host, cluster):
        stack = next(stack for stack, hosts in self._services.items() if host in hosts)
        named = self._deployed[stack][-1]["cluster"]
        return cluster.rpartition("/")[2] == (named if isinstance(named, str) else named["clusterName"])

    def _excuse_service(self, run, name):
        for host in (host for host, each in self._services[run.stack].items() if each == name):
            self._excuse(host, run.run_id)

    def _excuse(self, host, run_id):
        self._excuses[host].append(_Excuse(run_id, self._sandbox.now))

    def _answer(self, host):
        return self._sandbox.balancers.answer(LISTENER, host)
