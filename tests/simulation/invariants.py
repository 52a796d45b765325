"""What must hold whatever goes wrong. Judged from the ECS model's own state, never from Ebbtide's records of it."""

import json
import re
from collections import defaultdict
from fnmatch import fnmatchcase

from ebbtide.model.result import Result
from tests.simulation import bake_invariants, providers, routes
from tests.simulation.guard_invariants import GuardWatch
from tests.simulation.kind_invariants import KindWatch
from tests.simulation.kinds import APIS
from tests.simulation.on_call_invariants import OnCallWatch
from tests.simulation.route_invariants import RouteWatch
from tests.simulation.task_invariants import TaskWatch, one_off_tasks, stack_of
from tests.stacks import LISTENER

SECRET = "s3cr3t-environment-value"
BAD_TAGS = ("missing", "crash", "oom", "unhealthy")
OWNED_APIS = ("ecs", "scheduler", routes.API, *APIS)
_WITHOUT_LOCK = ("run", "scale")
_READS = ("Describe", "List", "Get", "Query", "Head")


class Violation(AssertionError):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


def is_write(call):
    return call.caller != "client" and not call.operation.startswith(_READS)


def runs_in(sandbox):
    """The custom resource's executions are no runs."""
    machines = sandbox.machine("deploy"), sandbox.machine("teardown")
    return [each for each in sandbox.executions() if each["stateMachineArn"] in machines]


def owner_of(resource):
    return next((tag["value"] for tag in resource.get("tags", []) if tag["key"] == "ebbtide:stack"), None)


class Watch:
    """Checks every call as it happens. `requests` holds what was sent, by requestId."""

    def __init__(self, sandbox, staleness=0):
        self.sandbox, self.staleness = sandbox, staleness
        self.requests, self.sent = {}, {}
        self._newest_applied, self._written = defaultdict(float), defaultdict(set)
        self.violations = []
        self._run_of_activity, self._records = {}, {}
        self._writers = defaultdict(list)
        self.results, self._pushes = {}, defaultdict(list)
        self._bake_steps = defaultdict(list)
        self._before_operator = defaultdict(list)
        self._kinds = KindWatch(sandbox, self.requests, self._require)
        self._routes = RouteWatch(sandbox, self.requests, self._require, BAD_TAGS)
        self._tasks = TaskWatch(sandbox, self.requests, self._require)
        self._guards = GuardWatch(sandbox, self.requests, self.sent, self._require)
        self._on_call = OnCallWatch(sandbox, self._require, staleness)
        sandbox.intercept(before=self._before, after=self._after)

    def note_operator(self, cluster, name):
        """No tool can know of a change that is made after its last look."""
        self._before_operator[cluster, name].append((self.sandbox.now, self._serving(cluster, name)))

    def push(self, image):
        """Push new bytes under a tag in ECR."""
        self._pushes[image].append((self.sandbox.now, self.sandbox.registry.push(image)))

    def raise_first(self):
        self._routes.check_outages()
        if self.violations:
            raise self.violations[0]

    def check_quiet(self):
        """Once every execution has ended and the sweep has had its turn."""
        sandbox = self.sandbox
        announced = defaultdict(list)
        for detail in sandbox.published("Run Finished") + sandbox.published("Job Finished"):
            announced[detail["runId"]].append(detail)
        for execution in runs_in(sandbox):
            record = sandbox.store.runs.of_execution(execution["executionArn"])
            copies = announced[record.result_id] if record else []
            is_one = record and record.result_id in self.results and copies and all(c == copies[0] for c in copies)
            self._require(is_one, "one result", f"{execution['name']} has {len(copies)} announced")
            if "requestUri" in execution["input"]:
                self._require_no_secret(sandbox.history(execution["executionArn"]), "an execution's history")
        locked = [head.stack for head in sandbox.store.stacks.all() if head.is_locked(sandbox.now)]
        self._require(not locked and not sandbox.store.runs.open_runs(), "no lock outlives its run", locked)
        self._require_no_secret([event for event in sandbox.events if event["source"] == "ebbtide"], "an event")
        self._require_no_secret(sandbox.logs, "a log")
        crashes = {(each.function, each.error) for each in sandbox.invocations if each.error}
        crashes -= {("OnTerraform", "EbbtideError")}  # That is how an apply fails.
        unexpected = [each for each in crashes if not re.search("Pause|Timedout|Kill", str(each[1]))]
        self._require(not unexpected, "no step crashes by itself", unexpected)
        self.raise_first()

    def check_nothing_owned(self, clusters):
        ecs = self.sandbox.ecs
        left = [each["serviceArn"] for each in ecs.services() if owner_of(each) and each["status"] == "ACTIVE"]
        left += [each["taskDefinitionArn"] for each in ecs.task_definitions() if owner_of(each)]
        left += [name for name in ecs.active_clusters() if owner_of(self._cluster(name))]
        left += [task["taskArn"] for task in one_off_tasks(self.sandbox) if task["lastStatus"] != "STOPPED"]
        left += self._kinds.owned() + self._routes.owned() + list(self._tasks.schedules())
        left += [name for name, each in providers.existing(self.sandbox).items() if owner_of(each)]
        scopes = [*clusters, LISTENER, "region:logs", "region:target-groups", "region:capacity-providers"]
        left += [f"claim {name}" for scope in scopes for name in self.sandbox.store.claims.in_cluster(scope)]
        self._require(not left, "a last teardown leaves nothing", left)
        self.raise_first()

    def _before(self, call):
        activity = self.sandbox.scheduler.current
        journal = re.fullmatch("runs/(.+)/journal.json", call.params.get("Key", "") if call.service == "s3" else "")
        # A step reads its own journal first, and may then read others. Only the sweep works for several runs.
        if journal and (activity not in self._run_of_activity or call.caller.startswith("Sweep")):
            self._run_of_activity[activity] = journal[1]
        if call.operation in ("UpdateService", "DeleteService", "RegisterScalableTarget"):
            self._on_call.note_counts()

    def _after(self, call):
        self._kinds.note_call(call)
        if call.error:
            return
        if call.caller == "client":
            self._routes.note_call(call, None)
            return
        key = call.params.get("Key", "") if (call.service, call.operation) == ("s3", "PutObject") else ""
        if key.startswith("results/"):
            self._require_no_secret(call.params["Body"].decode(), key)
        if key.endswith("/result.json"):
            self._check_result(Result.model_validate_json(call.params["Body"]))
        if key.startswith("stacks/") or (call.service in OWNED_APIS and is_write(call)):
            self._note_write(call, self._current_run())
        if call.operation == "DescribeServices" and call.caller.startswith("ScaleServices"):
            self._on_call.note_counts()
        if call.operation in ("CreateService", "UpdateService"):
            self._written[self._current_run().run_id].add(call.params.get("service") or call.params["serviceName"])
        if call.operation == "RunTask":
            self._tasks.check_start(self._current_run())
        if bake_invariants.is_step(call):
            self._bake_steps[self._current_run().run_id].append(call.time)

    def _note_write(self, call, run):
        if run.action in _WITHOUT_LOCK and call.service != "s3":
            return
        for part in (self._kinds, self._routes, self._tasks):
            part.note_run(run)
        self._routes.note_call(call, run)
        writers = self._writers[run.stack]
        is_in_turn = run.run_id not in writers[:-1] and run.action not in _WITHOUT_LOCK
        self._require(is_in_turn, "one writer", f"{run.run_id} wrote after {writers[-1:]}")
        writers += [] if run.run_id in writers else [run.run_id]

    def check_target(self, call):
        """For a `before` hook that runs after any injected delay."""
        is_state = call.service == "s3" and call.params.get("Key", "").startswith("stacks/")
        if is_write(call) and (call.service in OWNED_APIS or (is_state and call.operation == "PutObject")):
            self._guards.check_write(call, self._current_run())
        if call.service in APIS and is_write(call):
            self._kinds.check_write(call, self._current_run())
        if call.service == routes.API and is_write(call):
            self._routes.check_write(call, self._current_run())
        if call.operation == "PutClusterCapacityProviders" and is_write(call):
            self._check_detached(call.params, self._current_run())
        if call.service != "ecs" or not is_write(call) or (target := self._target(call.params)) is None:
            return
        run = self._current_run()
        options = self.requests.get(run.request_id, {}).get("options", {})
        is_evicted = any(fnmatchcase(target.get("serviceName", ""), each) for each in options.get("evict", []))
        is_evicted = is_evicted and owner_of(self._cluster(target["clusterArn"])) == run.stack
        is_taken = owner_of(target) is None and (options.get("adopt") or is_evicted)
        is_create = call.operation.startswith(("Create", "Register", "Run"))
        detail = f"{call.operation} {call.params} by {run.stack}, on a resource of {owner_of(target)}"
        is_disowning = call.operation == "UntagResource" and owner_of(target) is None
        self._require(owner_of(target) == run.stack or is_taken or is_create or is_disowning, "nothing foreign", detail)

    def _check_detached(self, params, run):
        """No request that is watched lists its cluster's providers, so a run may detach only the stack's own."""
        existing = providers.existing(self.sandbox)
        detached = set(providers.attached(self.sandbox, params["cluster"])) - set(params["capacityProviders"])
        foreign = [name for name in detached if name in existing and owner_of(existing[name]) != run.stack]
        self._require(not foreign, "nothing foreign", f"{run.request_id} detaches {foreign}")

    def _target(self, params):
        arn = params.get("resourceArn") or params.get("serviceDeploymentArn") or ""
        if ":capacity-provider/" in arn or params.keys() & {"capacityProvider", "autoScalingGroupProvider"}:
            name = arn or params.get("capacityProvider") or params["name"]
            return providers.existing(self.sandbox).get(name.rpartition("/")[2])
        if "task" in params:
            task = next(each for each in self.sandbox.ecs.tasks() if each["taskArn"] == params["task"])
            return {"tags": [{"key": "ebbtide:stack", "value": stack_of(task)}]}
        kind, *names = arn.split(":", 5)[-1].split("/")
        if "service" in params or kind.startswith("service"):
            service = self.sandbox.ecs.service(*(names[:2] or (params["cluster"], params["service"])))
            return service if service and service["status"] == "ACTIVE" else None
        if kind == "task-definition" or params.keys() == {"taskDefinition"}:
            revisions = self.sandbox.ecs.task_definitions()
            return next((r for r in revisions if r["taskDefinitionArn"] == (arn or params["taskDefinition"])), None)
        if kind == "cluster" or ("cluster" in params and not params.keys() & {"serviceName", "task", "taskDefinition"}):
            return self._cluster(arn or params["cluster"]) or None
        return None

    def _check_result(self, result):
        self._require(result.run_id not in self.results, "one result", f"{result.run_id} was stored twice")
        self.results[result.run_id] = result
        request = self.requests.get(result.request_id, {})
        self._guards.check_result(result, request)
        self._tasks.look()
        if request.get("options", {}).get("dryRun"):
            return
        self._routes.note_result(result)
        if result.outcome == "ROLLED_BACK":
            self._check_rolled_back(result)
        if result.outcome not in ("SUCCEEDED", "UNCHANGED"):
            return
        self._check_order(result, request)
        self._check_kinds(result)
        self._check_bake(result, request)
        self._tasks.check_green(result, request)
        if result.action == "teardown":
            left = [each["serviceArn"] for each in self.sandbox.ecs.services() if owner_of(each) == result.stack]
            left += [
                name for name in self.sandbox.ecs.active_clusters() if owner_of(self._cluster(name)) == result.stack
            ]
            left += [name for name, each in providers.existing(self.sandbox).items() if owner_of(each) == result.stack]
            # ECS may delete a cluster while one of its services still reads DRAINING.
            left = [
                each for each in left if ":" not in each or each.split("/")[1] in self.sandbox.ecs.active_clusters()
            ]
            self._require(not left, "a green teardown leaves nothing", f"{result.run_id}: {left}")
        elif result.action in ("deploy", "rollback"):
            for name, image in self._promised(result, request).items():
                self._check_serving(result, name, self._pinned(result, request, image))
        elif result.action == "restart":
            self._check_restarted(result, request)
        elif result.action == "scale":
            self._on_call.check_scaled(result, self._cluster_of(result), request["counts"])

    def _check_restarted(self, result, request):
        cluster, images = self._cluster_of(result), self._promised(result, request)
        for name in request.get("options", {}).get("only", images):
            self._check_serving(result, name, [images[name]])
            if len(self._moments(result, cluster, name)) == 1:
                self._on_call.check_restarted(result, cluster, name)

    def _cluster_of(self, result):
        return self.sandbox.store.documents.journal(result.run_id).cluster

    def _check_bake(self, result, request):
        if seconds := request.get("options", {}).get("bakeSeconds"):
            # A `continue` may arrive long after it was sent, so any earlier one may have ended this bake.
            sent = ((self.requests[identity], at) for identity, at in self.sent.items())
            continued = [at for each, at in sent if (each.get("action"), each["stack"]) == ("continue", result.stack)]
            bake_invariants.check_green(
                self.sandbox, self._require, seconds, self._bake_steps[result.run_id], continued
            )

    def _check_kinds(self, result):
        if result.action not in ("deploy", "rollback", "teardown", "disown"):
            return
        journal = self.sandbox.store.documents.journal(result.run_id)

        def was_meddled_with(name):
            return len(self._moments(result, journal.cluster, name)) > 1

        self._routes.check_green(result, was_meddled_with)
        if result.action != "rollback":
            self._kinds.note_run(journal.run)
            self._kinds.check_green(result, journal.cluster, was_meddled_with)

    def _check_order(self, result, request):
        """`sent` holds when each request was first sent."""
        if result.action not in ("deploy", "rollback", "teardown", "disown") or result.request_id not in self.sent:
            return
        sent_at = self.sent[result.request_id]
        self._require(sent_at >= self._newest_applied[result.stack], "no older request wins", result.run_id)
        if "images" not in request:
            self._newest_applied[result.stack] = sent_at

    def _check_rolled_back(self, result):
        """Each service that the run wrote to is gone again, or serves an image that works."""
        cluster = self._cluster_of(result)
        for name in self._written[result.run_id]:
            service, moments = self.sandbox.ecs.service(cluster, name), self._moments(result, cluster, name)
            works = any(serving and not serving[1].endswith(BAD_TAGS) for serving in moments)
            is_gone = service is None or service["status"] == "INACTIVE"
            self._require(works or is_gone or len(moments) > 1, "rolled back means serving", f"{result.run_id} {name}")

    def _moments(self, result, cluster, name):
        since = result.started_at.timestamp() - self.staleness
        earlier = [serving for at, serving in self._before_operator[cluster, name] if at >= since]
        return [self._serving(cluster, name), *earlier]

    def _promised(self, result, request):
        promised = {each.service: each.images["app"] for each in result.serving}
        images = {
            each["family"]: each["containerDefinitions"][0]["image"] for each in request.get("taskDefinitions", [])
        }
        promised |= {each["serviceName"]: images[each["taskDefinition"]] for each in request.get("services", [])}
        asked = {key.partition("/")[0]: image for key, image in request.get("images", {}).items()}
        options = request.get("options", {})
        if release := self.results.get(options.get("to")):
            named = {each["serviceName"] for each in self.requests[release.request_id]["services"]}
            named &= set(options.get("only", named))
            asked = {each.service: each.images["app"] for each in release.serving if each.service in named}
        return promised | {name: image for name, image in asked.items() if name in promised}

    def _pinned(self, result, request, image):
        """Return what the image may stand for: with `pinImages`, each digest that its tag has had during the run."""
        if not request.get("options", {}).get("pinImages") or image not in self._pushes:
            return [image]
        earlier = sum(at < result.started_at.timestamp() for at, _ in self._pushes[image])
        return [digest for _, digest in self._pushes[image][max(earlier - 1, 0) :]]

    def _check_serving(self, result, name, images):
        moments = self._moments(result, self._cluster_of(result), name)
        is_true = any((result.stack, image) in moments and not image.endswith(BAD_TAGS) for image in images)
        self._require(is_true, "green means serving", f"{result.run_id} promised {name}={images}, ECS has {moments}")

    def _serving(self, cluster, name):
        service = self.sandbox.ecs.service(cluster, name)
        if not service or service["status"] != "ACTIVE" or service["deployments"][0].get("rolloutState") != "COMPLETED":
            return None
        if service["deployments"][0]["runningCount"] == 0:
            return None
        described = self.sandbox.ecs.peek("DescribeTaskDefinition", {"taskDefinition": service["taskDefinition"]})
        return owner_of(service), described["taskDefinition"]["containerDefinitions"][0]["image"]

    def _cluster(self, name):
        found = self.sandbox.ecs.peek("DescribeClusters", {"clusters": [name], "include": ["TAGS"]})["clusters"]
        return next((each for each in found if each["status"] != "INACTIVE"), {})

    def _current_run(self):
        run_id = self._run_of_activity[self.sandbox.scheduler.current]
        if run_id not in self._records:
            self._records[run_id] = self.sandbox.store.documents.journal(run_id).run
        return self._records[run_id]

    def _require_no_secret(self, value, where):
        self._require(SECRET not in json.dumps(value, default=str), "no environment value", where)

    def _require(self, holds, invariant, detail):
        if not holds:
            self.violations.append(Violation(invariant, detail))
