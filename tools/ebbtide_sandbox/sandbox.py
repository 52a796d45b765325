"""The sandbox: assembles the parts, and is all that a test needs to hold."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from random import Random
from types import TracebackType
from typing import Any, Self

import time_machine

from ebbtide_sandbox import _senders, backends, interception, process, stacks
from ebbtide_sandbox._alarms.api import Alarms, alarm_needs
from ebbtide_sandbox._alarms.states import States
from ebbtide_sandbox._balancers.api import Balancers
from ebbtide_sandbox._log_groups import LogGroups
from ebbtide_sandbox._registry import Registry, registry_needs
from ebbtide_sandbox._response_urls import ResponseUrls
from ebbtide_sandbox._schedules.api import Schedules
from ebbtide_sandbox.calls import CLIENT, Json, SandboxError
from ebbtide_sandbox.deliveries import Deliveries
from ebbtide_sandbox.ecs_world import EcsWorld
from ebbtide_sandbox.functions import Functions
from ebbtide_sandbox.gateway import Gateway, Interceptor
from ebbtide_sandbox.iam._balancer_needs import balancer_needs
from ebbtide_sandbox.iam._schedule_needs import schedule_needs
from ebbtide_sandbox.iam.authorizer import Authorizer, Principal
from ebbtide_sandbox.iam.logs_needs import logs_needs
from ebbtide_sandbox.iam.policy import read_policy
from ebbtide_sandbox.iam.scaling_needs import scaling_needs
from ebbtide_sandbox.patches import cloudformation, interpreter, neighbours, speed
from ebbtide_sandbox.patches.eventbridge import Bus
from ebbtide_sandbox.patches.executions import Executions
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.patches.sqs import Queues
from ebbtide_sandbox.scenario import Scenario
from ebbtide_sandbox.scheduler import Scheduler

STACK_NAME = "ebbtide"
EPOCH = 1_767_614_400.0  # 2026-01-05T12:00:00Z. A fixed start lets a run replay.
ALLOW_EVERYTHING = {
    "PassableRoleArns": "*",
    "AllowedClusters": "*",
    "AllowedLogGroups": "*",
    "AllowedListenerArns": "*",
    "AllowedAutoScalingGroups": "*",
}


class Sandbox:
    """An AWS account with the application installed, for the length of a `with` block. One can be open at a time."""

    def __init__(
        self,
        scenario: Scenario | Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
        parameters: Mapping[str, Any] | None = None,
        root: Path | None = None,
        enforce_iam: bool = True,
        start: float = EPOCH,
    ) -> None:
        self.scenario = scenario if isinstance(scenario, Scenario) else Scenario.model_validate(scenario or {})
        self.seed = seed
        self._template = (root or stacks.application_root()).resolve() / "template.yaml"
        self._parameters = tuple(sorted(stacks.as_text(parameters or {}).items()))
        self._enforce_iam = enforce_iam
        self._start = round(start, 3)

    def __enter__(self) -> Self:
        with Patcher() as patcher:
            self._open(patcher)
            self._patcher = patcher.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._patcher.close()
        crashes = self.scheduler.crashes
        problems = [f"Something crashed inside the sandbox: {crash!r}" for crash in crashes[:5]]
        problems += self._executions.runtime_errors()
        if problems and error is None:
            raise SandboxError("\n".join(problems)) from (crashes[0] if crashes else None)
        if error is not None:
            for problem in problems:
                error.add_note(problem)

    def _open(self, patcher: Patcher) -> None:
        interception.route_clients(patcher, lambda request: self.gateway.handle(request))
        process.isolate(patcher)
        speed.apply(patcher)
        cloudformation.apply(patcher)
        backends.forget_everything()
        patcher.callback(backends.forget_everything)
        stack, snapshot = _install(self._template, self._parameters)
        snapshot.restore()

        clock = patcher.enter_context(time_machine.travel(self._start, tick=False))
        shuffle = None if self.seed is None else self._random("scheduler")
        scheduler = self.scheduler = Scheduler(self._start, shuffle, clock.move_to)
        process.follow_clock(patcher, scheduler)
        process.seed_randomness(patcher, self.seed)

        events = self.scenario.events
        self.deliveries = Deliveries(self._random("deliveries"))
        for source in ("aws.ecs", "aws.cloudwatch"):
            self.deliveries.events(source, drop=events.drop, duplicate=events.duplicate, delay=events.delay_seconds)
        authorizer = self._authorizer = Authorizer(self._enforce_iam)
        functions = self._functions = Functions(scheduler, authorizer, self.scenario)
        bus = self._bus = Bus(scheduler, self.deliveries, functions, authorizer)
        lags = self._random("executions")
        executions = Executions(scheduler, bus, lambda: self.scenario.stale_reads.draw_lag("executions", lags))
        self._executions = executions
        bus.start_execution = executions.start_execution
        queues = Queues(scheduler, self.deliveries, functions)
        world = EcsWorld(scheduler, self._random("ecs"), bus, functions, self.scenario)
        queues.apply(patcher)
        interpreter.apply(patcher, scheduler, executions, functions, authorizer)
        neighbours.apply(patcher, functions)
        world.balancing.apply(patcher)
        self.response_urls = ResponseUrls(scheduler)
        self.response_urls.apply(patcher)
        patcher.callback(scheduler.close)

        gateway = self.gateway = Gateway(scheduler, authorizer, self.scenario)
        gateway.services = {"ecs": world.call, "stepfunctions": executions.call, "events": bus.call}
        gateway.services["ecr"] = neighbours.answer_for_ecr
        self.registry = Registry(world.ecs)
        gateway.regional["ecr"] = self.registry.call
        authorizer.needs["ecr"] = registry_needs
        self.scaling = world.scaling
        gateway.services["application-autoscaling"] = world.scaling.call
        authorizer.needs["application-autoscaling"] = functools.partial(scaling_needs, world.scaling_account)
        self.log_groups = LogGroups()
        gateway.services["logs"] = self.log_groups.call
        authorizer.needs["logs"] = functools.partial(logs_needs, self.log_groups)
        self.balancers = Balancers(world.balancing)
        self._balancing = world.balancing
        authorizer.needs["elbv2"] = balancer_needs
        self.schedules = Schedules(scheduler, self._random("schedules"), authorizer, bus.undelivered)
        gateway.services["scheduler"] = self.schedules.call
        authorizer.needs["scheduler"] = schedule_needs
        gateway.after_moto = {"events": bus.follow_schedules, "lambda": queues.wake_all}
        self.alarms = Alarms(States(scheduler, bus))
        gateway.services["cloudwatch"] = self.alarms.call
        gateway.after_moto["cloudwatch"] = self.alarms.notice
        authorizer.needs["cloudwatch"] = alarm_needs

        self.outputs = dict(stack.outputs)
        self.ecs = authorizer.ecs.model = world.ecs
        self.lambdas = functions.service
        self.calls = gateway.calls
        self.events = bus.events
        self.publish = bus.publish
        self.undelivered = bus.undelivered
        self.logs = functions.logs
        self.invocations = functions.invocations
        self.granted = authorizer.granted
        self.used_grants = authorizer.used_grants
        self._adopt(stack)

    def _random(self, purpose: str) -> Random:
        return Random(f"{self.seed}/{purpose}")

    def _adopt(self, stack: stacks.Stack) -> None:
        self._functions.code.update(stack.code)
        self._authorizer.add(stack.policies, stack.role_users)
        self._bus.follow_schedules()

    def deploy_template(
        self, path: Path | str, stack_name: str, parameters: Mapping[str, Any] | None = None
    ) -> dict[str, str]:
        """Create another stack from a SAM or CloudFormation template, and return its outputs."""
        stack = stacks.deploy(Path(path), stack_name, stacks.as_text(parameters or {}), ALLOW_EVERYTHING)
        self._adopt(stack)
        self._balancing.changed()
        return stack.outputs

    def client(self, service: str, role: str | None = None) -> Any:
        """With `role`, the client calls as that role. One that does not exist is created, and may do anything."""
        return _client(service) if role is None else _senders.client_as(service, role)

    @property
    def now(self) -> float:
        return self.scheduler.now

    def advance(self, seconds: float) -> None:
        """Let everything happen that is due in this time. `advance(0)` runs what is due now."""
        self.scheduler.wait(seconds)

    def sleep(self, seconds: float) -> None:
        """In an interceptor or a `call_later` action: hold the caller while everything else goes on."""
        self.scheduler.wait(seconds)

    def until(self, predicate: Callable[[], object], limit: float = 86_400) -> bool:
        """Advance until the predicate holds, or for `limit` seconds. Returns whether it holds."""
        return self.scheduler.until(predicate, limit)

    def call_later(self, delay: float, action: Callable[[], object]) -> None:
        self.scheduler.call_later(delay, action)

    def executions(self) -> list[Json]:
        """Every execution, oldest first, as DescribeExecution shows it. Dates are epoch seconds."""
        return self._executions.describe_all()

    def history(self, execution_arn: str) -> list[Json]:
        return self._executions.history(execution_arn)

    def intercept(self, before: Interceptor | None = None, after: Interceptor | None = None) -> Callable[[], None]:
        """Run functions around every call. They may sleep, or raise AwsFault, LostReply or Kill. Returns a remover."""
        added = [(chain, hook) for chain, hook in ((self.gateway.before, before), (self.gateway.after, after)) if hook]
        for chain, hook in added:
            chain.append(hook)

        def remove() -> None:
            while added:
                chain, hook = added.pop()
                chain.remove(hook)

        return remove

    def restrict_client(self, policy_document: Json | None) -> None:
        """From now on the caller `client` may do only what this policy allows. None lifts the restriction."""
        statements = None if policy_document is None else read_policy(policy_document)
        self._authorizer.client = Principal(CLIENT, statements=statements)
        self._authorizer.note_grants(self._authorizer.client)


@functools.lru_cache(maxsize=16)
def _install(template: Path, parameters: tuple[tuple[str, str], ...]) -> tuple[stacks.Stack, backends.Snapshot]:
    with Patcher() as patcher, time_machine.travel(EPOCH, tick=False):
        patcher.callback(backends.forget_everything)
        process.seed_randomness(patcher, "installation")
        return stacks.deploy(template, STACK_NAME, dict(parameters), ALLOW_EVERYTHING), backends.Snapshot()


@functools.cache
def _client(service: str) -> Any:
    return process.session().client(service)
