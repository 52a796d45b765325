"""The one door through which every AWS call passes: interceptors, IAM, the service, the record."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from ebbtide_sandbox import _senders
from ebbtide_sandbox.calls import AwsFault, Call, Json, Kill, LostReply
from ebbtide_sandbox.functions import Container
from ebbtide_sandbox.iam.authorizer import Authorizer, Principal
from ebbtide_sandbox.patches.shortcuts import Shortcuts
from ebbtide_sandbox.scenario import Scenario
from ebbtide_sandbox.scheduler import Scheduler
from ebbtide_sandbox.wire import Reply, Request, fault_reply, json_reply

Interceptor = Callable[[Call], object]
JsonService = Callable[[str, Json], Json | None]


class Gateway:
    def __init__(self, scheduler: Scheduler, authorizer: Authorizer, scenario: Scenario | None = None) -> None:
        self.calls: list[Call] = []
        self.before: list[Interceptor] = []
        self.after: list[Interceptor] = []
        self.services: dict[str, JsonService] = {}  # These go before moto, which gets what they answer with None.
        self.regional: dict[str, Callable[[Call], Json | None]] = {}  # Likewise, and before those.
        self.after_moto: dict[str, Callable[[], None]] = {}
        self._scheduler = scheduler
        self._authorizer = authorizer
        self._scenario = scenario or Scenario()
        self._moto = Shortcuts()
        self._other_threads = threading.RLock()

    def handle(self, request: Request) -> Reply:
        with nullcontext() if self._scheduler.on_own_thread else self._other_threads:
            try:
                return self._handle(request)
            except LostReply:
                raise
            except Exception as crash:
                # The caller may well swallow the error, so the sandbox also raises it when it closes.
                self._scheduler.crashes.append(crash)
                return fault_reply(request.protocol, AwsFault("SandboxError", repr(crash)))

    def _handle(self, request: Request) -> Reply:
        self._scheduler.preempt()
        activity = self._scheduler.current
        container = activity.surroundings
        principal = container.principal if isinstance(container, Container) else self._authorizer.client
        if role := request.headers.get(_senders.ROLE_HEADER):
            principal = _senders.assumed(self._authorizer, role)
        call = Call(self._scheduler.now, principal.name, request.service, request.operation, request.params)
        call.region = request.region
        if activity.in_interceptor:
            principal = Principal(principal.name)

        self._travel()
        early = self._intercept(self.before, call)
        call.time = self._scheduler.now
        self.calls.append(call)
        if isinstance(early, AwsFault):
            reply = fault_reply(request.protocol, early)
        else:
            reply = self._answer(principal, call, request)
        call.error = reply.error

        fault = self._intercept(self.after, call) or early
        self._travel()
        if isinstance(fault, LostReply):
            call.error = "LostReply"
            raise fault
        if fault:
            call.error = fault.code
            return fault_reply(request.protocol, fault)
        return reply

    def _travel(self) -> None:
        """Charge a function half of a call's latency, so that a reply is already a little old when it arrives."""
        if self._scenario.call_seconds and self._scheduler.on_own_thread and self._scheduler.current.surroundings:
            self._scheduler.wait(self._scenario.call_seconds / 2)

    def _answer(self, principal: Principal, call: Call, request: Request) -> Reply:
        try:
            self._authorizer.authorize(principal, call)
            if (regional := self.regional.get(request.service)) and (answer := regional(call)) is not None:
                return json_reply(answer)
            # CloudWatch speaks three protocols. moto answers the two that boto3 does not use.
            modelled = request.service != "cloudwatch" or request.protocol == "json"
            if modelled and (service := self.services.get(request.service)):
                params = json.loads(request.body or b"{}")
                if request.protocol == "rest-json":
                    params = request.params | params  # Some travel in the path and the query.
                document = service(request.operation, params)
                if document is not None:
                    self._authorizer.observe(call, document)
                    return json_reply(document)
            with _senders.sending_as(_senders.id_of(principal)) if request.service == "sqs" else nullcontext():
                reply = self._moto.ask(request)
            if reply.status == 404:
                self._authorizer.authorize_not_found(principal, call)
        except AwsFault as fault:
            return fault_reply(request.protocol, fault)
        if react := self.after_moto.get(request.service):
            react()
        return reply

    def _intercept(self, interceptors: list[Interceptor], call: Call) -> AwsFault | LostReply | None:
        if not interceptors or self._scheduler.current.in_interceptor:
            return None
        try:
            with self._as_the_test():
                for interceptor in list(interceptors):
                    interceptor(call)
        except (AwsFault, LostReply) as fault:
            return fault
        return None

    @contextmanager
    def _as_the_test(self) -> Iterator[None]:
        """An interceptor runs on its victim's stack, but with neither its role, environment nor log."""
        activity = self._scheduler.current
        container, activity.surroundings = activity.surroundings, None
        activity.in_interceptor = True
        if container:
            container.__exit__(None, None, None)
        try:
            yield
        except Kill:
            if container:
                activity.doom = Kill
            raise
        finally:
            activity.in_interceptor = False
            activity.surroundings = container
            if container:
                container.__enter__()
