"""Proof that the checks on tasks, jobs, schedules, guards and on-call actions can fail."""

from collections import Counter

import pytest

from ebbtide.decisions import order, releases
from ebbtide.lifecycle import (
    jobs,
    on_call_plans,
    pinning,
    protection,
    reviewed_plans,
    teardown_plan,
    teardown_tasks,
)
from ebbtide.model.journal import Rollout
from ebbtide.resources import schedules
from ebbtide.resources.services import resizing
from ebbtide.resources.tasks import planning, running
from tests.promoted import ECR
from tests.simulation import soak, usage
from tests.simulation.invariants import Watch
from tests.stacks import NETWORK, definition, like, service, stack, task, web_stack

IMAGE = f"{ECR}/web:v1"
SCHEDULED = web_stack() | {"tasks": [like("report", schedule="rate(1 day)")]}
WITH_TEARDOWN_TASKS = web_stack() | {
    "taskDefinitions": [definition("web"), definition("drop", "crash")],
    "tasks": [like("export", when="teardown"), task("drop", when="teardown")],
}
EXPORTING = web_stack() | {"tasks": [like("export", when="teardown")]}


def act(action, **options):
    return {"action": action, "stack": "shop", "options": options}


def migrating(tag="v1", count=2, **options):
    return web_stack(tag, desiredCount=count, options=options) | {"tasks": [like("migrate", ifChanged=["web"])]}


def pair(**options):
    definitions = [definition("web"), definition("api")]
    return stack(options=options, taskDefinitions=definitions, services=[service("web"), service("api")])


def job(name="report"):
    return act("run") | {"task": name}


def slow_tasks_down(sandbox, watch):
    sandbox.scenario.task_seconds = 300


def start_a_long_job(sandbox, watch):
    slow_tasks_down(sandbox, watch)
    sandbox.send(job())
    sandbox.advance(30)


def delete_api(sandbox, watch):
    sandbox.client("ecs").delete_service(cluster="shop", service="api", force=True)
    sandbox.advance(400)


def add_a_service(sandbox, watch):
    settings = {"taskDefinition": "web", "launchType": "FARGATE", "networkConfiguration": NETWORK}
    sandbox.client("ecs").create_service(cluster="shop", serviceName="by-hand", desiredCount=1, **settings)


def as_planned(watch):
    plan = next(each.plan_id for each in watch.results.values() if each.plan_id)
    return pair(plan=plan)


def to_the_first(watch):
    return act("rollback", to=next(iter(watch.results)))


def replacing(owner, name, value=lambda *_, **__: None):
    return lambda patch: patch.setattr(owner, name, value)


def wrapping(owner, name, change):
    """Call `change` with the arguments first."""

    def fault(patch):
        original = getattr(owner, name)
        patch.setattr(owner, name, lambda *given, **keys: (change(*given), original(*given, **keys))[1])

    return fault


def with_options(**options):
    def change(holder, *_):
        run = getattr(holder, "run", holder)
        run.journal.options = run.options.model_copy(update=options)

    return change


def restart_nothing(patch):
    patch.setattr(on_call_plans, "Rollout", lambda **fields: Rollout(**fields | {"force": False}))


def scale_nothing(patch):
    patch.setattr(resizing, "write_counts", lambda _: None)
    patch.setattr(resizing, "are_serving", lambda _: True)


def forget_what_is_done(run):
    run.state.teardown_done.clear()
    run.state.teardown_started.clear()


FAULTS = {
    "a named task never runs twice at once": (replacing(jobs, "_claim"), [SCHEDULED, start_a_long_job, job()]),
    "a green job has exited with 0": (
        replacing(running, "_has_succeeded", lambda *_: True),
        [SCHEDULED, slow_tasks_down, job()],
    ),
    "a teardown task that succeeded is not repeated": (
        wrapping(teardown_tasks, "make_plan", forget_what_is_done),
        [WITH_TEARDOWN_TASKS, act("teardown"), act("teardown")],
    ),
    "a green teardown has run its tasks": (
        replacing(teardown_tasks, "make_plan", lambda _: teardown_tasks.TaskPlan()),
        [EXPORTING, act("teardown")],
    ),
    "teardown tasks follow the services": (
        wrapping(teardown_plan, "commit", lambda _, plan: plan.deletions.clear()),
        [EXPORTING, act("teardown", timeoutSeconds=100)],
    ),
    "skipTasks runs no task": (
        wrapping(teardown_tasks, "make_plan", with_options(skip_tasks=False)),
        [EXPORTING, act("teardown", skipTasks=True)],
    ),
    "a new image is migrated": (
        replacing(planning, "_changed_families", lambda *_: set()),
        [migrating(), migrating("v2")],
    ),
    "ifChanged spares a task": (
        replacing(planning, "_changed_families", lambda *_: {"web"}),
        [migrating(), migrating(count=3)],
    ),
    "a green teardown leaves nothing": (
        wrapping(teardown_plan, "commit", lambda _, plan: plan.removals.clear()),
        [SCHEDULED, act("teardown")],
    ),
    "green means as requested": (
        wrapping(schedules, "put", lambda _, name, changes, found: changes.update(schedule="rate(2 days)")),
        [SCHEDULED],
    ),
    "a dry run writes nothing": (
        wrapping(on_call_plans, "_report", with_options(dry_run=False)),
        [web_stack(), act("scale", dryRun=True) | {"counts": {"web": 4}}],
    ),
    "a reviewed plan is the one that runs": (
        replacing(reviewed_plans, "_compare"),
        [pair(), pair(dryRun=True), delete_api, as_planned],
    ),
    "a protected stack loses nothing": (
        replacing(protection, "check_may_go"),
        [web_stack(options={"protect": True}), act("teardown")],
    ),
    "a freeze holds": (replacing(order, "check_not_frozen"), [web_stack(), act("freeze"), web_stack("v2")]),
    "nothing foreign": (
        replacing(teardown_plan, "fnmatchcase", lambda *_: True),
        [web_stack(), add_a_service, act("teardown", evict=["other-*"])],
    ),
    "green means scaled": (
        replacing(resizing, "are_serving", lambda _: True),
        [web_stack(), act("scale") | {"counts": {"web": 4}}],
    ),
    "green means scaled: down": (
        scale_nothing,
        [web_stack(), act("scale") | {"counts": {"web": 0}}],
    ),
    "green means restarted": (restart_nothing, [web_stack(), act("restart")]),
    "green means serving: the release that was named": (
        replacing(releases, "_named"),
        [web_stack(), web_stack("v2"), web_stack("v3"), to_the_first],
    ),
    "green means serving: the digest": (
        replacing(pinning, "with_digests", lambda _, request: request),
        [lambda _, watch: watch.push(IMAGE), web_stack(container={"image": IMAGE}, options={"pinImages": True})],
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_invariants_catch(sandbox, monkeypatch, name):
    fault, (*story, last) = FAULTS[name]
    watch = Watch(sandbox)
    sandbox.intercept(before=watch.check_target)

    def play(request):
        identity = str(len(watch.requests))
        sandbox.advance(1)
        watch.requests[identity] = request
        watch.sent[identity] = sandbox.now
        sandbox.deploy(request | {"requestId": identity})

    for step in story:
        step(sandbox, watch) if callable(step) else play(step)
    watch.raise_first()
    fault(monkeypatch)
    play(last(watch) if callable(last) else last)

    assert name.partition(":")[0] in {each.invariant for each in watch.violations}


@pytest.mark.parametrize(("histories", "left_out", "code"), [(500, None, 0), (500, "evict", 1), (499, "evict", 0)])
def test_a_long_soak_fails_if_an_option_was_never_used(capsys, histories, left_out, code):
    totals = soak.Totals(histories)
    for seed in range(histories):
        totals.add("histories", (seed,), Counter(each for each in usage.offered() if each[1] != left_out), None, 1)

    assert totals.report() == code
    assert ("green outcome: option evict" in capsys.readouterr().out) == bool(left_out)
