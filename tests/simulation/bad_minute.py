"""Passing faults of Lambda, ECS, Fargate or a neighbouring service, at any point of a good run, leave it green."""

from collections import Counter
from functools import partial
from random import Random

from ebbtide_sandbox import AwsFault, LostReply
from tests.simulation import bakes, routes
from tests.simulation.good_runs import CLUSTER, NEIGHBOURS, GoodRun, disturb_calls, draw_moment, throttle
from tests.simulation.invariants import is_write
from tests.simulation.troubles import upset_lambda

_WRAPPED = (
    ("InvalidParameterException", "Error retrieving security group information for [sg-1]: Request limit exceeded"),
    ("InvalidParameterException", "Error retrieving subnet information for [subnet-1]: Rate exceeded"),
    ("ClientException", "Received throttling error when describing target group arn"),
)


def check(seed):
    """Return the run's outcome, counted. Raises a Violation."""
    random = Random(f"bad minute {seed}")
    faults = random.sample([_upset_lambda, _upset_ecs, _lag_reads, random.choice(_LAUNCH_FAULTS)], random.randint(1, 3))
    # ECS's circuit breaker counts every failed launch, and would rightly trip.
    run = GoodRun(seed, may_use_breaker=not set(faults) & set(_LAUNCH_FAULTS), has_kinds=seed % 2 == 1)
    faults += [_upset_kinds] * (run.has_kinds or run.has_routes)
    faults += [_upset_cloudwatch] * bool(run.bakes)
    spans = run.rehearse()
    in_the_bake = random.sample([_upset_cloudwatch, _interrupt_a_task, _scale_in], 2) if run.bakes else []
    story = []

    def begin(fault, step):
        story.append(f"{fault(run, random)}, {run.sandbox.now - sent_at:.1f} s in, near {step}")

    with run.prepared() as sandbox:
        sent_at = sandbox.now
        sandbox.scenario.guard_duty_unpullable = random.random() < 0.3
        for fault in faults:
            step, moment = draw_moment(random, _spans_for(fault, spans))
            sandbox.call_later(moment, partial(begin, fault, step))
        for fault in in_the_bake:
            sandbox.call_later(random.uniform(*run.bake_span), partial(begin, fault, "the bake"))
        try:
            result = run.play()
            _check_nothing_changed(run, result, sent_at)
            if _interrupt_a_task not in faults + in_the_bake:  # That may take a service's only task.
                _check_routes(run, result)
        except AssertionError as error:
            error.add_note(f"Seed {seed}: {'; '.join(story)}.")
            raise
    return Counter([str(result.outcome)])


def _check_nothing_changed(run, result, sent_at):
    sandbox = run.sandbox
    ending = result.outcome, sandbox.execution(run.execution_arn)["status"]
    evidence = [f"{each.code}: {each.evidence}" for each in result.problems]
    run.require(ending == ("SUCCEEDED", "SUCCEEDED"), "a bad minute changes nothing", f"{ending} {evidence}")
    run.check_serving(result)
    migrations = [each for each in sandbox.ecs.tasks() if each["group"] == "family:migrate"]
    ran = sum(each.get("startedAt", 0) > sent_at for each in migrations)
    run.require(ran == (run.migrates and run.action != "rollback"), "a migration runs once", f"it ran {ran} times")
    run.check_baked()
    ran = sum(each.get("startedAt", 0) > sent_at for each in bakes.smoke_tasks(sandbox))
    run.require(ran == bool(run.bakes and run.smoke), "a migration runs once", f"the after task ran {ran} times")
    held = run.held()
    run.require(held == run.rehearsed_kinds, "a bad minute changes nothing", f"{held}, not {run.rehearsed_kinds}")
    sandbox.advance(900)
    running = (each for each in sandbox.ecs.tasks() if each["lastStatus"] == "RUNNING")
    images = {container["image"] for each in running for container in each["containers"] if container["name"] == "app"}
    run.require(images == set(run.wanted.values()), "the release serves", images)


def _check_routes(run, result):
    run.check_answers(result)
    # A daemon stops its old task before it starts the new one.
    outages = {name: each.outages for name, each in run.watches.items() if run.capacities[name] != "DAEMON"}
    run.require(not any(outages.values()), "a route keeps answering", outages)


def _spans_for(fault, spans):
    if fault is _upset_kinds:
        return {"its start": [(0, 0)]}
    if fault not in _LAUNCH_FAULTS:
        return spans
    return {step: spans[step] for step in ("PlanChanges", "RunTasks", "ApplyServices", "CheckRollout") if step in spans}


def _upset_lambda(run, random):
    return upset_lambda(run.sandbox, random)


def _upset_ecs(run, random):
    sandbox = run.sandbox

    def err(_):
        raise AwsFault("ServerException", "Service Unavailable. Please try again later.", 500)

    def wrap_throttling(call):
        if call.operation in ("CreateService", "UpdateService", "RunTask"):
            raise AwsFault(*random.choice(_WRAPPED))

    def lose_replies(call):
        if is_write(call):
            raise LostReply

    def stall(_):
        sandbox.sleep(10)
        raise LostReply

    seconds = random.choice([5, 60, 120])
    fault = random.choice([throttle, err, wrap_throttling, lose_replies, stall])
    disturb_calls(sandbox, seconds, **{"after" if fault in (lose_replies, stall) else "before": fault})
    return f"ECS: {fault.__name__} for {seconds} s"


def _upset_kinds(run, random):
    """Their calls are few, so the fault waits for the first of one operation."""
    sandbox = run.sandbox

    def err(_):
        raise AwsFault("InternalServiceException", "Try again later.", 500)

    def collide(call):
        if is_write(call) and call.service != routes.API:
            code = "OperationAbortedException" if call.service == "logs" else "ConcurrentUpdateException"
            raise AwsFault(code, "Another update is in progress.")

    def lose_replies(call):
        if is_write(call):
            raise LostReply

    seconds = random.choice([5, 60, 120])
    fault = random.choice([throttle, err, collide, lose_replies])
    writes = [each for each in run.kind_operations if not each.startswith(("Describe", "List"))]
    operation = random.choice([*run.kind_operations, *writes * 3] or [None])

    def begin(call):
        if call.service in NEIGHBOURS and call.operation == operation:
            stop()
            disturb_calls(sandbox, seconds, apis=NEIGHBOURS, **{"after" if fault is lose_replies else "before": fault})
            if fault is not lose_replies:  # An interceptor that is added now misses this call.
                fault(call)

    stop = sandbox.intercept(before=begin)
    sandbox.scaling.lag(lag := random.choice([0, 0, 30]))
    return f"neighbours: {fault.__name__} for {seconds} s from {operation}, and new targets lag by {lag} s"


def _upset_cloudwatch(run, random):
    def err(_):
        raise AwsFault("InternalFailure", "Try again later.", 500)

    def slow_down(_):
        raise AwsFault("Throttling", "Rate exceeded")

    seconds, fault = random.choice([5, 60, 120]), random.choice([err, slow_down])
    disturb_calls(run.sandbox, seconds, before=fault, apis=["cloudwatch"])
    return f"CloudWatch: {fault.__name__} for {seconds} s"


def _scale_in(run, random):
    replicas = (run.sandbox.service(name) for name in run.names if run.capacities[name] != "DAEMON")
    names = [each["serviceName"] for each in replicas if each and each["desiredCount"] > 1]
    if not names:
        return "nothing to scale in"
    run.sandbox.ecs.scale(CLUSTER, name := random.choice(names), 1)
    return f"{name} scales in"


def _lag_reads(run, random):
    seconds = random.choice([3, 10, 30])
    run.sandbox.ecs.stale_reads(seconds, probability=0.5)
    return f"reads lag by up to {seconds} s"


def _fail_fargate(run, random):
    behaviour = random.choice(["storage-timeout", "interface-timeout", "fargate-capacity"])
    seconds = random.choice([20, 60, 120])
    for family in ["migrate", *(name for name in run.names if run.capacities[name].startswith("FARGATE"))]:
        run.sandbox.ecs.disturb(family, behaviour, seconds=seconds)
    return f"Fargate: {behaviour} for {seconds} s"


def _time_out_pulls(run, random):
    """Fail two pulls, after a task that shows the image and the network to be sound."""
    name = random.choice(run.names)
    run.sandbox.ecs.disturb(name, "pull-timeout", times=2, seconds=300, skip=1, after_seconds=120)
    return f"pulls of {name} time out"


def _interrupt_a_task(run, random):
    tasks = run.sandbox.ecs.tasks(CLUSTER)
    wanted = [each for each in tasks if each["desiredStatus"] == "RUNNING" and each["group"].startswith("service:")]
    if not wanted:
        return "nothing to interrupt"
    chosen = random.choice(wanted)
    run.sandbox.ecs.interrupt_task(chosen["taskArn"])
    return f"a task of {chosen['group']} is interrupted"


_LAUNCH_FAULTS = (_fail_fargate, _fail_fargate, _time_out_pulls, _interrupt_a_task)
