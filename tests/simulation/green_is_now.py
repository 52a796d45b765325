"""Trouble that begins at any moment between the plan and the verdict makes it red, and `serving` is what ECS shows."""

from collections import Counter
from contextlib import suppress
from random import Random

from botocore.exceptions import ClientError

from tests.simulation import bakes
from tests.simulation.good_runs import CLUSTER, GoodRun, disturb_calls, draw_moment, throttle

TROUBLES = ("crashes", "crashes slowly", "cannot start", "is moved back", "is deleted", "crashes and is zeroed")
_ALARM = "sets off the alarm"
_FAILED_TASK = ("EssentialContainerExited", "TaskFailedToStart", "InfrastructureHealth")


def check(seed):
    """Return the run's outcome, counted. Raises a Violation."""
    random = Random(f"trouble {seed}")
    run = GoodRun(seed)
    spans = run.rehearse()
    # A service that was already failing when the run planned is another matter.
    planned = spans["PlanChanges"][-1][1] + 0.01
    latest = spans["FinishRun"][-1][1] - run.look_seconds
    # The waits that follow the rollouts are the easiest to forget, so they get more than their share.
    after_rollouts = _between(spans, spans["CheckRollout"][-1][0], latest) if random.random() < 0.7 else None
    step, moment = draw_moment(random, after_rollouts or _between(spans, planned, latest))
    trouble = Trouble(run, random)
    if run.bakes and random.random() < 0.7:
        step, moment = "the bake", random.uniform(*run.bake_span)
    with run.prepared() as sandbox:
        if run.bakes and random.random() < 0.4:
            sandbox.call_later(moment + random.choice([3, 20]), run.send_continue)
        sandbox.call_later(moment, trouble.begin)
        if random.random() < 0.3:
            sandbox.call_later(max(moment - random.uniform(0, 10), planned), lambda: _hold_up(sandbox, random))
        try:
            result = run.play()
            if result.outcome.is_green:
                run.check_baked()
                for name in run.names:
                    trouble.check_is_well(name)
                run.check_answers(result, spared=trouble.victim)  # The victim may have failed since the last look.
            run.check_serving(result)
        except AssertionError as error:
            error.add_note(f"Seed {seed}: {trouble.victim} {trouble.kind}, {moment:.1f} s in, at or after {step}.")
            raise
    return Counter([str(result.outcome)])


def _between(spans, earliest, latest):
    return {
        step: kept
        for step, each in spans.items()
        if (
            kept := [
                (max(begin, earliest), min(end, latest)) for begin, end in each if earliest < end and begin < latest
            ]
        )
    }


def _hold_up(sandbox, random):
    """Add a wait of the kind that throttling makes."""
    if random.random() < 0.5:
        sandbox.lambdas.throttle(40)
    else:
        disturb_calls(sandbox, 40, before=throttle)


class Trouble:
    """It lasts, unless the run's own deployment comes later and replaces the one in trouble."""

    def __init__(self, run, random):
        self.kind = _ALARM if run.bakes and random.random() < 0.4 else random.choice(TROUBLES)
        self.victim = None
        self._run = run
        self._random = random
        self._failing_deployment = None

    def begin(self):
        sandbox = self._run.sandbox
        existing = [name for name in self._run.names if sandbox.service(name)]
        if not existing:
            sandbox.call_later(self._random.uniform(1, 30), self.begin)
            return
        self.victim = self._random.choice(existing)
        if self.kind == _ALARM:
            bakes.fire(sandbox)
        elif self.kind == "is moved back":
            self._update(taskDefinition=self._other_revision())
        elif self.kind == "is deleted":
            sandbox.client("ecs").delete_service(cluster=CLUSTER, service=self.victim, force=True)
        else:
            self._fail_tasks()

    def check_is_well(self, name):
        run = self._run
        seen = run.last_look(name)
        is_well = any(
            shown and shown.image == run.wanted[name] and not self._has_failed(shown.deployment_id, since)
            for since, shown in seen
        )
        run.require(is_well, "green is now", f"{name} is not well: {seen}")

    def _fail_tasks(self):
        sandbox = self._run.sandbox
        self._failing_deployment = sandbox.service(self.victim)["deployments"][0]["id"]
        if self.kind == "cannot start":
            sandbox.ecs.degrade(self.victim, self._random.choice(["missing", "secret-denied", "vcpu-quota"]))
        else:
            sandbox.ecs.degrade(self.victim, "crash", after_seconds=60 if self.kind == "crashes slowly" else None)
        if self.kind == "crashes and is zeroed":
            sandbox.call_later(self._random.choice([1, 10, 70]), lambda: self._update(desiredCount=0))

    def _has_failed(self, deployment_id, by):
        tasks = (each for each in self._run.sandbox.ecs.tasks(CLUSTER) if each["startedBy"] == deployment_id)
        failed = (each for each in tasks if each.get("stopCode") in _FAILED_TASK and each["stoppingAt"] <= by)
        return deployment_id == self._failing_deployment and any(failed)

    def _other_revision(self):
        sandbox = self._run.sandbox
        for revision in reversed(sandbox.ecs.task_definitions()):
            is_other = revision["containerDefinitions"][0]["image"] != self._run.wanted[self.victim]
            if revision["family"] == self.victim and is_other:
                return revision["taskDefinitionArn"]
        registered = sandbox.client("ecs").register_task_definition(**self._run.definition(self.victim, "by-hand"))
        return registered["taskDefinition"]["taskDefinitionArn"]

    def _update(self, **fields):
        # A daemon takes no count, and a rollback may have deleted the service.
        with suppress(ClientError):
            self._run.sandbox.client("ecs").update_service(cluster=CLUSTER, service=self.victim, **fields)
