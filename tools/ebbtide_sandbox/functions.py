"""The Lambda runtime: handlers run in process, each with its own environment, log and time limit."""

import functools
import importlib.util
import json
import logging
import os
import sys
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ebbtide_sandbox._lambda_service import LambdaService
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import AwsFault, Kill
from ebbtide_sandbox.iam.authorizer import Authorizer, Principal
from ebbtide_sandbox.process import AWS_ENVIRONMENT, randomness_untouched
from ebbtide_sandbox.scenario import Scenario
from ebbtide_sandbox.scheduler import Scheduler, Signal

Handler = Callable[[Any, Any], Any]

PAYLOAD_LIMIT = 6 * 1024 * 1024
ASYNC_RETRY_DELAYS = (60, 120)
_ASYNC_EVENT_SECONDS = 6 * 3600
_LONGEST_BACKOFF_SECONDS = 300


@dataclass(frozen=True)
class Code:
    logical_id: str
    folder: Path | None


@dataclass
class Invocation:
    """`error` is Lambda's error type, and `reply` the JSON that the invoker got."""

    time: float
    function: str
    event: Any
    error: str | None = None
    reply: str = "null"
    seconds: float = 0
    logs: list[str] = field(default_factory=list)


class _Stream:
    """Stands in for stdout or stderr. A logger may keep it for good, so outside a function it passes text on."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.displaced: Any = None
        self.container: Container | None = None

    def _real(self) -> Any:
        return self.displaced if self.container else getattr(sys, self._name)

    def write(self, text: str) -> int:
        # Another thread's stderr is the host's progress display.
        if self.container and (self._name == "stdout" or self.container.scheduler.on_own_thread):
            self.container.write(text)
        else:
            self._real().write(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)


_STREAMS = {name: _Stream(name) for name in ("stdout", "stderr")}


class Container:
    """What a function sees of the process during each of its turns."""

    def __init__(
        self, scheduler: Scheduler, invocation: Invocation, principal: Principal, variables: dict[str, str]
    ) -> None:
        self.scheduler = scheduler
        self.invocation = invocation
        self.principal = principal
        self.output: list[str] = []
        self._variables = {os.environ.encodekey(k): os.environ.encodevalue(v) for k, v in variables.items()}

    def write(self, text: str) -> None:
        if not self.scheduler.current.doom:
            self.output.append(text)

    def __enter__(self) -> None:
        self._swap_environment()
        for name, stream in _STREAMS.items():
            stream.displaced, stream.container = getattr(sys, name), self
            setattr(sys, name, stream)

    def __exit__(self, *_: object) -> None:
        self._swap_environment()
        for name, stream in _STREAMS.items():
            setattr(sys, name, stream.displaced)
            stream.displaced = stream.container = None

    def _swap_environment(self) -> None:
        environ: Any = os.environ
        environ._data, self._variables = self._variables, environ._data


class Functions:
    def __init__(self, scheduler: Scheduler, authorizer: Authorizer, scenario: Scenario | None = None) -> None:
        self.service = LambdaService(scheduler, scenario or Scenario())
        self.code: dict[str, Code] = {}
        self.invocations: list[Invocation] = []
        self.logs: list[str] = []
        self._scheduler = scheduler
        self._authorizer = authorizer
        _capture_existing_loggers()

    def find(self, name_or_arn: str) -> Any:
        name = name_or_arn.split(":")[6] if name_or_arn.count(":") >= 6 else name_or_arn.partition(":")[0]
        versions = backend("lambda")._lambdas._functions.get(name)
        if not versions or name not in self.code:
            raise AwsFault("ResourceNotFoundException", f"Function not found: {name_or_arn}", 404)
        return versions["latest"]

    def invoke(self, name_or_arn: str, payload: str) -> Invocation:
        """Run the function, or raise Lambda's own error.

        The function is an activity of its own, so it outlives an invoker that is cancelled.
        """
        function = self.find(name_or_arn)
        if len(payload) > PAYLOAD_LIMIT:
            raise AwsFault("RequestTooLargeException", f"Request must be smaller than {PAYLOAD_LIMIT} bytes", 413)
        scheduler, code = self._scheduler, self.code[function.function_name]
        fault, moment = self.service.admit(code.logical_id)
        invocation = Invocation(scheduler.now, code.logical_id, json.loads(payload))
        self.invocations.append(invocation)
        principal = self._authorizer.assume(code.logical_id, function.role)
        container = Container(scheduler, invocation, principal, _environment(function))
        finished = Signal(scheduler)

        def run() -> None:
            try:
                with self.service.environment(code.logical_id, invocation.event):
                    limit = scheduler.timer(float(function.timeout), lambda: scheduler.cancel(activity, Kill))
                    try:
                        self._run_handler(function, code, json.loads(payload), invocation)
                    finally:
                        limit.cancel()
            finally:
                if activity.doom is Kill:
                    _fail(invocation, "Sandbox.Timedout", f"Task timed out after {float(function.timeout):.2f} seconds")
                invocation.seconds = round(scheduler.now - invocation.time, 3)
                invocation.logs = "".join(container.output).splitlines()
                self.logs += invocation.logs
                finished.set()

        activity = scheduler.spawn(run, container)
        if moment == "after":
            finished.wait()
        if fault:
            raise fault
        return invocation

    def invoke_with_backoff(
        self, name_or_arn: str, payload: str, until: float, retries: Callable[[AwsFault], bool]
    ) -> Invocation | None:
        """Invoke as Lambda's own queue and pollers do. Returns None if Lambda's errors outlast the time."""
        delay = 1
        while True:
            try:
                return self.invoke(name_or_arn, payload)
            except AwsFault as fault:
                if not retries(fault) or self._scheduler.now + delay >= until:
                    return None
            self._scheduler.wait(delay)
            delay = min(2 * delay, _LONGEST_BACKOFF_SECONDS)

    def invoke_async(self, name_or_arn: str, payload: str) -> None:
        expiry = self._scheduler.now + _ASYNC_EVENT_SECONDS

        def attempt() -> None:
            for delay in (0, *ASYNC_RETRY_DELAYS):
                if delay:
                    self._scheduler.wait(delay)
                invocation = self.invoke_with_backoff(name_or_arn, payload, expiry, lambda fault: fault.status > 404)
                if invocation is None or not invocation.error:
                    return

        self.find(name_or_arn)
        self._scheduler.spawn(attempt)

    def _run_handler(self, function: Any, code: Code, event: Any, invocation: Invocation) -> None:
        deadline = self._scheduler.now + float(function.timeout)
        context = SimpleNamespace(
            function_name=function.function_name,
            function_version="$LATEST",
            invoked_function_arn=function.function_arn,
            memory_limit_in_mb=function.memory_size,
            aws_request_id=str(uuid.uuid4()),
            log_group_name=function.logs_group_name,
            log_stream_name="sandbox",
            get_remaining_time_in_millis=lambda: max(0, round((deadline - self._scheduler.now) * 1000)),
        )
        error_type: str | None = "Runtime.ImportModuleError"
        try:
            handler = _load_handler(code.folder, function.handler)
            error_type = None
            result = handler(event, context)
            error_type = "Runtime.MarshalError"
            invocation.reply = json.dumps(result, default=_marshal)
        except SystemExit:
            _fail(invocation, "Runtime.ExitError", "Runtime exited without providing a reason")
        except Exception as error:
            _fail(invocation, error_type or type(error).__name__, str(error), traceback.format_tb(error.__traceback__))
            print(f"[ERROR] {traceback.format_exc()}", end="")
        if len(invocation.reply) > PAYLOAD_LIMIT:
            _fail(invocation, "Function.ResponseSizeTooLarge", "Response payload size exceeded the maximum.")


def _fail(invocation: Invocation, error_type: str, message: str, stack: list[str] | None = None) -> None:
    invocation.error = error_type
    invocation.reply = json.dumps({"errorMessage": message, "errorType": error_type, "stackTrace": stack or []})


def _marshal(value: object) -> float:
    if isinstance(value, Decimal):
        return float(value)
    raise TypeError(f"Unable to marshal response: Object of type {type(value).__name__} is not JSON serializable")


def _environment(function: Any) -> dict[str, str]:
    return {
        **AWS_ENVIRONMENT,
        "AWS_LAMBDA_FUNCTION_NAME": function.function_name,
        "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(function.memory_size),
        **{
            name: json.dumps(value) if isinstance(value, bool) else str(value)
            for name, value in function.environment_vars.items()
        },
    }


def _load_handler(folder: Path | None, handler: str) -> Handler:
    if folder is None:
        raise ImportError("The sandbox runs only code that a template names by a local CodeUri.")
    module, _, name = handler.rpartition(".")
    found: Handler = getattr(_load_module(folder / f"{module.replace('.', '/')}.py"), name)
    return found


@functools.cache
def _load_module(path: Path) -> Any:
    spec: Any = importlib.util.spec_from_file_location(f"sandboxed_{path.stem}_{len(sys.modules)}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with randomness_untouched():
        spec.loader.exec_module(module)
    return module


def _capture_existing_loggers() -> None:
    """A Powertools logger that was made outside a function holds on to the real stdout."""
    for logger in list(logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            if hasattr(handler.formatter, "append_keys") and isinstance(handler, logging.StreamHandler):
                handler.stream = _STREAMS["stdout"]
