"""The part of Lambda that stands before a function's code: throttling, Lambda's own errors and cold starts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase

from ebbtide_sandbox.calls import AwsFault
from ebbtide_sandbox.scenario import FaultMoment, LambdaError, Scenario
from ebbtide_sandbox.scheduler import Scheduler

THROTTLED = "TooManyRequestsException"
IDLE_SECONDS = 600
"""How long an environment stays warm. AWS does not say."""

_REPLIES = {
    THROTTLED: ("Rate Exceeded.", 429),
    "ClientExecutionTimeoutException": ("Client execution did not complete before the specified timeout.", 504),
    "CodeArtifactUserPendingException": ("Lambda is initializing your function. It will be ready shortly.", 409),
    "ResourceNotReadyException": ("Resources for the function are being restored.", 502),
}
_OTHER_REPLY = ("The service encountered an internal error.", 500)


class LambdaService:
    """A control's `function` is a logical id or a shell-style pattern. `refusals` lists (time, function, error)."""

    def __init__(self, scheduler: Scheduler, scenario: Scenario) -> None:
        self.refusals: list[tuple[float, str, str]] = []
        self.before_start: Callable[[str, object], None] = lambda _function, _event: None
        """Runs before each invocation's code, and may sleep."""
        self._scheduler = scheduler
        self._scenario = scenario
        self._running = 0
        self._idle_since: dict[str, list[float]] = {}
        self._errors = [(error.model_copy(), scheduler.now) for error in scenario.lambda_errors]

    def fail(
        self,
        function: str,
        error: str,
        times: int | None = 1,
        when: FaultMoment = "before",
        seconds: float | None = None,
    ) -> None:
        """Fail the function's next `times` invocations (all of them with None), for at most `seconds`."""
        rule = LambdaError(function=function, error=error, times=times, when=when, seconds=seconds)
        self._errors.append((rule, self._scheduler.now))

    def throttle(self, seconds: float, function: str = "*") -> None:
        self.fail(function, f"Lambda.{THROTTLED}", times=None, seconds=seconds)

    def stop_failing(self) -> None:
        self._errors.clear()

    def admit(self, function: str) -> tuple[AwsFault | None, FaultMoment]:
        """Raise if the invocation is refused. Otherwise return the error, if any, that takes its reply's place."""
        limit = self._scenario.lambda_concurrency
        if limit is not None and self._running >= limit:
            raise self._refuse(function, THROTTLED)
        for rule, since in self._errors:
            has_lapsed = rule.times == 0 or (rule.seconds is not None and self._scheduler.now >= since + rule.seconds)
            if has_lapsed or not fnmatchcase(function, rule.function):
                continue
            if rule.times is not None:
                rule.times -= 1
            fault = self._refuse(function, rule.error.removeprefix("Lambda."))
            if rule.when == "before":
                raise fault
            self._running += 1
            return fault, rule.when
        self._running += 1
        return None, "after"

    @contextmanager
    def environment(self, function: str, event: object) -> Iterator[None]:
        """Hold an environment for one admitted invocation. If none is warm and free, wait for a new one."""
        idle = self._idle_since.setdefault(function, [])
        is_warm = bool(idle) and self._scheduler.now - idle.pop() < IDLE_SECONDS
        try:
            if not is_warm and self._scenario.cold_start_seconds:
                self._scheduler.wait(self._scenario.cold_start_seconds)
            self.before_start(function, event)
            yield
            # Lambda starts the runtime afresh after a time-out.
            if not self._scheduler.current.doom:
                idle.append(self._scheduler.now)
        finally:
            self._running -= 1

    def _refuse(self, function: str, code: str) -> AwsFault:
        self.refusals.append((self._scheduler.now, function, f"Lambda.{code}"))
        return AwsFault(code, *_REPLIES.get(code, _OTHER_REPLY))
