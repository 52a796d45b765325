"""The client: each method reads its arguments, enters its session, and leaves the work to a module beside this."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import boto3

from ebbtide.aws._clients import SessionClients
from ebbtide.client import _doctor, _exec, _following, _importing, _promotion, _requests, _status
from ebbtide.client._doctor import Check, DoctorReport
from ebbtide.client._errors import ConfigurationError, OperationError, OutcomeUnknown, plain_errors, refusal
from ebbtide.client._exec import ExecSession
from ebbtide.client._importing import ImportedRequest
from ebbtide.client._installation import Installation
from ebbtide.client._logs import LogReader
from ebbtide.client._releases import ReleaseSummary, releases_of
from ebbtide.client._request_guard import Guard, guard_of
from ebbtide.client._request_inputs import Inputs
from ebbtide.client._requests import Source, ValidatedRequest
from ebbtide.client._runs import RunDetails, RunHandle, RunSummary, history_of, summary_of
from ebbtide.client._status import StackStatus
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.request import STACK_NAME, Request
from ebbtide.model.result import Moment, Result

_Environ = Mapping[str, str] | None
_Variables = Mapping[str, Any] | None
_Path = str | os.PathLike[str] | None
_OnPoll = Callable[[], None] | None
_OnRun = Callable[[RunHandle], object] | None
_OnProgress = Callable[[Moment], object] | None
_P = ParamSpec("_P")
_R = TypeVar("_R")


class _AlsoOnTheClass(Generic[_P, _R]):
    """A method that can be called on the class too, and then uses a client of the default session."""

    def __init__(self, method: Callable[Concatenate["Client", _P], _R]) -> None:
        self._method = method

    def __get__(self, client: "Client | None", owner: type["Client"]) -> Callable[_P, _R]:
        return MethodType(self._method, client or Client())


class Client:
    """One installation, reached through one boto3 session. Threads may share it, and it prints nothing.

    A run that ends returns its Result, whatever the outcome. An `EbbtideError` means that there is no verdict.

    `options` are a request's options in snake_case, and `stack`, `request_id`, `requested_at`, `reason` and `labels`.
    They override the request's own. `on_run` hears of the request once it is sent, and again when its run has an id.
    `on_progress` hears of each moment of the run's timeline.

    `env`, `variables` and `env_file` are the command line's --env, --var and --env-file.
    """

    def __init__(self, installation: str = "ebbtide", *, session: boto3.Session | None = None) -> None:
        """Name the installation's CloudFormation stack. AWS is first called when a method needs it."""
        if session is not None and session.region_name is None:
            raise ConfigurationError("The session has no Region: give it a region_name, or its profile a region.")
        self._name = installation
        self._clients = SessionClients(session) if session else None
        self._installation: Installation | None = None

    @_AlsoOnTheClass
    def validate(
        self,
        /,
        request: Source,
        *,
        action: str | None = None,
        env: str | None = None,
        variables: _Variables = None,
        env_file: _Path = None,
        environ: _Environ = None,
        offline: bool = False,
        **options: Any,
    ) -> ValidatedRequest:
        """Check a mapping or a file. With `action`, refuse a request for any other.

        Only a look-up calls AWS, and `offline` refuses those.
        """
        session = None if offline else self._guarded_session
        inputs = Inputs(os.environ if environ is None else environ, env, variables or {}, env_file, session)
        return _requests.read(request, inputs, _requests.overrides_from(options), action)

    def plan(
        self,
        request: Source,
        *,
        env: str | None = None,
        variables: _Variables = None,
        env_file: _Path = None,
        environ: _Environ = None,
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
        **options: Any,
    ) -> Result:
        """Return what a deploy would change. Changes nothing."""
        options |= {"env": env, "variables": variables, "env_file": env_file, "environ": environ, "dry_run": True}
        return self.deploy(request, on_run=on_run, on_progress=on_progress, **options)

    def deploy(
        self,
        request: Source,
        *,
        env: str | None = None,
        variables: _Variables = None,
        env_file: _Path = None,
        environ: _Environ = None,
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
        **options: Any,
    ) -> Result:
        """Make a stack what a mapping or a file says, and wait for the verdict."""
        checked = self.validate(
            request, action="deploy", env=env, variables=variables, env_file=env_file, environ=environ, **options
        )
        return self.wait(self._send(checked.request), on_run=on_run, on_progress=on_progress)

    def deploy_images(
        self,
        stack: str,
        images: Mapping[str, str],
        *,
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
        **options: Any,
    ) -> Result:
        """Deploy the stack's current request with other images, under `FAMILY/CONTAINER` or `SERVICE/CONTAINER`."""
        if not images:
            raise refusal(Code.MISSING_FIELD, "images", "No image is given.", "Write it as {FAMILY/CONTAINER: IMAGE}.")
        return self._act("deploy", stack, options, on_run, on_progress, images=dict(images))

    def promote(
        self,
        source: str,
        stack: str,
        *,
        source_client: "Client | None" = None,
        soak: timedelta = timedelta(),
        release: str | None = None,
        without: Sequence[str] = (),
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
        **options: Any,
    ) -> Result:
        """Deploy the digests of the release of `source` to the same services, tasks and containers of `stack`.

        `source_client` reaches a source in another installation. An unproven source raises InvalidRequest.
        """
        _check_name(source)
        _check_name(stack)
        origin = source_client or self
        with origin._session():
            found = _promotion.read(origin._target(), source, soak, release, without)
        options["labels"] = found.labels | (options.get("labels") or {})
        return self.deploy_images(stack, found.images, on_run=on_run, on_progress=on_progress, **options)

    def teardown(self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any) -> Result:
        """Remove everything that the stack owns, without asking. `dry_run=True` shows what would go."""
        return self._act("teardown", stack, options, on_run, on_progress)

    def rollback(self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any) -> Result:
        """Return the stack to its previous successful release."""
        return self._act("rollback", stack, options, on_run, on_progress)

    def cancel(self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any) -> Result:
        """Stop the stack's running and waiting requests."""
        return self._act("cancel", stack, options, on_run, on_progress)

    def freeze(self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any) -> Result:
        """Refuse deploys, teardowns and expiry until the stack is unfrozen."""
        return self._act("freeze", stack, options, on_run, on_progress)

    def unfreeze(self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any) -> Result:
        """Let a frozen stack change again."""
        return self._act("unfreeze", stack, options, on_run, on_progress)

    def continue_(
        self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any
    ) -> Result:
        """End the stack's bake early, or continue the deployments that ECS has paused."""
        return self._act("continue", stack, options, on_run, on_progress)

    def disown(self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any) -> Result:
        """Forget the stack, and leave all of it running."""
        return self._act("disown", stack, options, on_run, on_progress)

    def run(
        self,
        stack: str,
        task: str | Mapping[str, Any],
        *,
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
        on_poll: _OnPoll = None,
        **options: Any,
    ) -> Result:
        """Run one of the stack's tasks by name, or a whole entry such as `{"like": "api", "command": [...]}`."""
        entry = task if isinstance(task, str) else dict(task)
        return self._act("run", stack, options, on_run, on_progress, on_poll, task=entry)

    def restart(self, stack: str, *, on_run: _OnRun = None, on_progress: _OnProgress = None, **options: Any) -> Result:
        """Replace the tasks of the stack's services, or of those in `only`, with new ones of what serves."""
        return self._act("restart", stack, options, on_run, on_progress)

    def scale(
        self,
        stack: str,
        counts: Mapping[str, int],
        *,
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
        **options: Any,
    ) -> Result:
        """Set services' counts, as an operator's change that later deploys keep."""
        return self._act("scale", stack, options, on_run, on_progress, counts=dict(counts))

    def submit(
        self,
        request: Source,
        *,
        env: str | None = None,
        variables: _Variables = None,
        env_file: _Path = None,
        environ: _Environ = None,
        **options: Any,
    ) -> RunHandle:
        """Send a request for any action, and return without waiting."""
        checked = self.validate(request, env=env, variables=variables, env_file=env_file, environ=environ, **options)
        return self._send(checked.request)

    def wait(
        self,
        run: RunHandle,
        *,
        timeout: float | None = None,
        poll_seconds: float | None = None,
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
        on_poll: _OnPoll = None,
    ) -> Result:
        """Wait for a run's verdict. Raises OutcomeUnknown if it cannot be seen, or after `timeout` seconds."""
        if on_run:
            on_run(run)
        with self._watching(run):
            store = self._target().store
        updates = _following.updates(
            store,
            run.execution_arn,
            poll_seconds=_following.usual_poll_seconds if poll_seconds is None else lambda _: poll_seconds,
            timeout=math.inf if timeout is None else timeout,
        )
        while True:
            # Callbacks run outside this block, so that their own AWS calls and errors stay theirs.
            with self._watching(run):
                update = next(updates)
            if isinstance(update, Result):
                return update
            if isinstance(update, _following.Started):
                run = run.model_copy(update={"run_id": update.run_id})
                if on_run:
                    on_run(run)
            elif isinstance(update, _following.Waiting):
                if on_poll:
                    on_poll()
            elif on_progress:
                on_progress(update)

    def follow(
        self,
        stack: str,
        run_id: str | None = None,
        *,
        timeout: float | None = None,
        on_run: _OnRun = None,
        on_progress: _OnProgress = None,
    ) -> Result:
        """Wait for a run that anyone started: by default the stack's newest open run, or else its last."""
        _check_name(stack)
        with self._session():
            record = self._target().find_run(stack, run_id)
        run = RunHandle(stack=stack, execution_arn=record.execution_arn, is_dry_run=record.is_dry_run)
        return self.wait(run, timeout=timeout, on_run=on_run, on_progress=on_progress)

    def status(self, stack: str) -> StackStatus:
        """Return the stack's services, health and drift."""
        _check_name(stack)
        with self._session():
            return _status.one_stack(self._target(), stack)

    def stacks(self, *, brief: bool = False) -> list[StackStatus]:
        """Return the status of every stack that holds something, is frozen, or has a run in progress.

        `brief` leaves out the drift that takes calls of its own, such as a route's.
        """
        with self._session():
            return _status.all_stacks(self._target(), brief=brief)

    def history(self, stack: str, *, limit: int = 20, plans: bool = True, jobs: bool = False) -> list[RunSummary]:
        """Return the stack's runs, newest first."""
        _check_name(stack)
        with self._session():
            return history_of(self._target().store, stack, limit, plans=plans, jobs=jobs)

    def releases(self, stack: str) -> list[ReleaseSummary]:
        """Return the current release, and then those before it."""
        _check_name(stack)
        with self._session():
            target = self._target()
            target.find_stack(stack)
            return releases_of(target.store, stack)

    def describe_run(self, stack: str, run_id: str) -> RunDetails:
        """Return a run's timeline and result as they are now, without waiting."""
        _check_name(stack)
        with self._session():
            target = self._target()
            record = target.find_run(stack, run_id)
            # The result is read first, so that the timeline is complete whenever there is one.
            result = target.store.documents.result(record.result_id)
            timeline = target.store.documents.timeline(record.result_id)
        return RunDetails(run=summary_of(record), timeline=timeline, result=result)

    def import_services(
        self, cluster: str, *, services: Sequence[str] = (), stack: str | None = None, also: Sequence[str] = ()
    ) -> ImportedRequest:
        """Write a request from what a cluster runs: by default, every service. Needs no installation.

        `also` takes `scaling` and `log-groups`.
        """
        if stack is not None:
            _check_name(stack)
        with self._session():
            return _importing.import_services(cluster, services, stack, also)

    def log_reader(
        self,
        stack: str,
        service: str | None = None,
        *,
        run_id: str | None = None,
        since: datetime | None = None,
        pattern: str | None = None,
    ) -> LogReader:
        """Return a reader of the containers' logs: by default from ten minutes ago, or from the run's start."""
        _check_name(stack)
        with self._session():
            return LogReader(self._session, self._target(), stack, service, run_id, since, pattern)

    def start_exec(
        self, stack: str, service: str, *, container: str | None = None, command: str = "/bin/sh"
    ) -> ExecSession:
        """Start a command in a running task, and return the session for `session-manager-plugin` to join."""
        _check_name(stack)
        with self._session():
            return _exec.start(self._target(), stack, service, container, command)

    def doctor(self, *, on_check: Callable[[Check], object] | None = None) -> DoctorReport:
        """Check that the installation works. Changes no stack. `on_check` hears of each check as it ends."""
        with self._session():
            target = self._target()
        pending = _doctor.run_checks(target)
        checks: list[Check] = []
        while True:
            with self._session():
                check = next(pending, None)
            if check is None:
                healthy = all(each.status != "failed" for each in checks)
                return DoctorReport(installation=target.name, healthy=healthy, checks=checks)
            checks.append(check)
            if on_check:
                on_check(check)

    def _act(
        self,
        action: str,
        stack: str,
        options: Json,
        on_run: _OnRun,
        on_progress: _OnProgress,
        on_poll: _OnPoll = None,
        **fields: Any,
    ) -> Result:
        overrides = {"stack": stack, **fields, **_requests.overrides_from(options)}
        checked = _requests.read({"action": action}, Inputs({}), overrides)
        return self.wait(self._send(checked.request), on_run=on_run, on_progress=on_progress, on_poll=on_poll)

    def _send(self, request: Request) -> RunHandle:
        with self._guarded_session(guard_of(request), request):
            execution_arn = self._target().submit(request)
        return RunHandle(stack=request.stack, execution_arn=execution_arn, is_dry_run=request.options.dry_run)

    def _target(self) -> Installation:
        if self._installation is None:
            self._installation = Installation(self._name)
        return self._installation

    @contextmanager
    def _session(self) -> Iterator[None]:
        """Send the block's AWS calls through this client's session, and raise their failures as OperationError."""
        with plain_errors():
            if self._clients is None:
                self._clients = SessionClients(_default_session())
            with self._clients.in_use():
                yield

    @contextmanager
    def _guarded_session(self, guard: Guard, request: Request | None = None) -> Iterator[None]:
        with self._session():
            guard.check(request)
            yield

    @contextmanager
    def _watching(self, run: RunHandle) -> Iterator[None]:
        """Enter the session for a request that has been sent, and raise any failure as OutcomeUnknown."""
        try:
            with self._session():
                yield
        except OperationError as error:
            raise OutcomeUnknown(str(error), run) from error


def _default_session() -> boto3.Session:
    # The AWS CLI prefers AWS_REGION, and boto3 does not read it.
    return boto3.DEFAULT_SESSION or boto3.Session(region_name=os.environ.get("AWS_REGION") or None)


def _check_name(name: str) -> None:
    if not re.fullmatch(STACK_NAME, name):
        remedy = "Use 1 to 40 lower-case letters, digits and hyphens, starting with a letter or digit."
        raise refusal(Code.INVALID_NAME, "stack", f"{name!r} is not a valid stack name.", remedy)
