"""One run, as a step sees it: its journal, its stack, and the time that is left."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar

from aws_lambda_powertools.utilities.typing import LambdaContext

from ebbtide.decisions.boundaries import _with_widening_command
from ebbtide.decisions.ownership import Owner
from ebbtide.decisions.pacing import EVENTS_PER_STEP
from ebbtide.decisions.preflight.terms import Account
from ebbtide.decisions.redaction import Redactor, environment_values
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Pause, Rejected, Stop
from ebbtide.model.journal import Journal, Stage, Status
from ebbtide.model.records import StackHead, StackState
from ebbtide.model.request import Options, Request
from ebbtide.model.result import Moment, Outcome, Problem, _SeenTask
from ebbtide.runtime.settings import Settings
from ebbtide.runtime.telemetry import logger

T = TypeVar("T")

_RESERVE_MILLISECONDS = 20_000
_MOST_MOMENTS = 2000
_MOST_TASKS = 200
_EVENTS_PER_RETRY = 3


class Run:
    def __init__(self, journal: Journal, context: LambdaContext, *, is_stored: bool = True) -> None:
        self.settings = Settings.load()
        self.store = self.settings.store
        self.journal = journal
        self.record = journal.run
        self.id = journal.run.run_id
        self.stack = journal.run.stack or ""
        self.owner = Owner(self.settings.installation, self.stack)
        self.steps = 0
        self.retries = 0
        self.can_turn_back = False
        """Whether the execution's definition can go from the plan to the lock, and from the finish to a rollout."""
        self.step_began_at = self.now
        self.resource = f"stack/{self.stack}"
        """What the step is working on, to name in an error."""
        self.refill_seconds: Callable[[], int] = lambda: 0
        self._definition_reads = 0
        self._context = context
        self._stored_journal = journal.model_dump_json() if is_stored else ""
        self._stored_state: str | None = None
        self._has_news = False

    @classmethod
    def load(cls, run_id: str, context: LambdaContext) -> "Run":
        journal = Settings.load().store.documents.journal(run_id)
        if journal is None:
            raise LookupError(f"The run {run_id} has no journal.")
        return cls(journal, context)

    @cached_property
    def head(self) -> StackHead:
        return self.store.stacks.head(self.stack)

    @cached_property
    def state(self) -> StackState:
        state = self.store.documents.state(self.stack)
        self._stored_state = state.model_dump_json()
        return state

    @cached_property
    def request(self) -> Request:
        return self._request("request")

    @cached_property
    def desired(self) -> Request:
        """Return the whole stack that the request comes to. It is known once the run is planned."""
        return self._request("desired") if self.journal.is_expanded else self.request

    @property
    def options(self) -> Options:
        return self.journal.options

    @property
    def cluster(self) -> str:
        assert self.journal.cluster, "only a planned run has a cluster"
        return self.journal.cluster

    @property
    def account(self) -> Account:
        _, partition, _, region, account, *_ = self.record.execution_arn.split(":")
        return Account(partition, region, account)

    @property
    def role_prefix(self) -> str:
        return f"arn:{self.account.partition}:iam::{self.account.id}:role/"

    @property
    def now(self) -> float:
        return time.time()

    @property
    def holds_lock(self) -> bool:
        return self.journal.locked_at is not None and self.head.is_held_by(self.id)

    @property
    def timeout_seconds(self) -> int:
        return self.options.timeout_seconds + self.journal.bake_seconds

    @property
    def is_going_back(self) -> bool:
        """Return whether the run rolls back, after a failure or on request.

        One service's failure then does not stop the others.
        """
        return self.journal.undo is not None or self.record.action == "rollback"

    @property
    def past_deadline(self) -> bool:
        return self.journal.deadline is not None and self.now >= self.journal.deadline

    @property
    def has_time_to_spare(self) -> bool:
        return self._context.get_remaining_time_in_millis() > 2 * _RESERVE_MILLISECONDS

    def note_invocation(self, event: Json, status: Status) -> None:
        self.retries = event.get("retries", 0)
        self.can_turn_back = "retries" in event
        # Retries fill the history too, so the run's pacing counts them as steps.
        self.steps = status.steps + math.ceil(self.retries * _EVENTS_PER_RETRY / EVENTS_PER_STEP)
        # Time in which Ebbtide could not work is not the release's to answer for.
        if self.retries and status.due_at and self.journal.deadline is not None:
            self.journal.deadline += max(0, self.now - status.due_at)

    def require_stages(self, *stages: Stage) -> None:
        """Refuse a plan that needs a stage which the execution's definition lacks."""
        if not self.journal.can_run(*stages):
            evidence = "The execution began before Ebbtide was upgraded, and lacks a step that this stack needs."
            remedy = "Send the request again, under a new requestId."
            problem = Problem(
                code=Code.STARTED_BEFORE_UPGRADE, resource=self.resource, evidence=evidence, remedy=remedy
            )
            raise Rejected(problem)

    def check_time(self) -> None:
        if self._context.get_remaining_time_in_millis() < _RESERVE_MILLISECONDS:
            raise Pause("The step is short of time.")

    def note_locked(self) -> None:
        """Record that the run has taken its stack's lock, and start its time."""
        self.head = self.store.stacks.head(self.stack)
        self.journal.locked_at = self.now
        self.set_deadline()

    def set_deadline(self, bake_seconds: int = 0, *, since: float | None = None) -> None:
        """Give the run its time-out and the bake times, counted from the lock unless `since` says otherwise."""
        self.journal.bake_seconds = bake_seconds
        if (start := since or self.journal.locked_at) is not None:
            self.journal.deadline = start + self.timeout_seconds

    def allow_at_least(self, seconds: int) -> None:
        self.journal.deadline = max(self.journal.deadline or 0, self.now + seconds)

    def note_all_serving(self, at: float) -> None:
        self.journal.looked_at = at

    def aim_at(self, desired: Request) -> None:
        self.desired = desired

    def when_throttled(self, refill_seconds: Callable[[], int]) -> None:
        """Say how long the step should wait, once throttled, for ECS to take the writes that it has left."""
        self.refill_seconds = refill_seconds

    def count_definition_read(self) -> int:
        """Return how many task definitions the step has read before this one."""
        self._definition_reads += 1
        return self._definition_reads - 1

    def seconds_waited(self) -> float:
        """Return how long ago the pending stage first asked this."""
        scratch = self.journal.scratch
        scratch.waiting_since = scratch.waiting_since or self.now
        return self.now - scratch.waiting_since

    def remember(self, key: str, fetch: Callable[[], T]) -> T:
        """Make a read once for the pending stage, however often it pauses. `fetch` must return plain JSON."""
        if key not in self.journal.memo:
            self.check_time()
            self.journal.memo[key] = fetch()
            self.note_progress()
        known: T = self.journal.memo[key]
        return known

    def remembers(self, key: str) -> bool:
        return key in self.journal.memo

    def forget(self, prefix: str) -> None:
        self.journal.memo = {key: value for key, value in self.journal.memo.items() if not key.startswith(prefix)}

    def note_progress(self) -> None:
        self.journal.progress += 1

    @contextmanager
    def working_on(self, resource: str) -> Iterator[None]:
        outer = self.resource
        self.resource = resource
        self.check_time()
        try:
            yield
        except AwsError as error:
            error.resource = error.resource or resource
            raise
        self.resource = outer

    def work_on_stack(self) -> None:
        """Call this after dealing with an error from `working_on`, which leaves its resource named."""
        self.resource = f"stack/{self.stack}"

    def note(self, resource: str, text: str) -> None:
        timeline = self.journal.timeline
        timeline.moments.append(Moment(at=datetime.fromtimestamp(self.now, UTC), resource=resource, text=text))
        if len(timeline.moments) > _MOST_MOMENTS:
            del timeline.moments[0]
            timeline.dropped += 1
        self._has_news = True
        logger.info(text, resource=resource)

    def note_task(self, resource: str, arn: str, task_definition: str) -> None:
        """Record a task that the run has started or seen fail, so that its logs can be found."""
        tasks = self.journal.timeline.tasks
        if len(tasks) < _MOST_TASKS and all(each.arn != arn for each in tasks):
            tasks.append(_SeenTask(resource=resource, arn=arn, task_definition=task_definition))
            self._has_news = True

    def note_deployment(self, service: str, deployment_id: str) -> None:
        if deployment_id not in (known := self.journal.timeline.deployments.setdefault(service, [])):
            known.append(deployment_id)

    def redacted(self, text: str) -> str:
        return self._redactor.hide(text)

    def warn(self, warning: Problem) -> None:
        if warning not in self.journal.warnings:
            self.journal.warnings.append(warning)

    def replace_warnings(self, warnings: list[Problem]) -> None:
        """Replace all warnings, so that a plan that is made again does not keep those of its last try."""
        self.journal.warnings = warnings

    def report(self, *problems: Problem) -> None:
        for problem in problems:
            safe = problem.model_copy(update={"evidence": self.redacted(problem.evidence)})
            if safe not in (each for each in self.journal.problems if each.resource == safe.resource):
                self.journal.problems.append(safe)
                first_line = safe.evidence.partition("\n")[0]
                self.note(safe.resource, f"{safe.code}: {first_line}")

    def stop(self, reason: Stop) -> None:
        """Go no further forward, and turn to the rollback if there is anything to undo."""
        journal = self.journal
        self.report(*_with_widening_command(reason.problems, self.settings.installation, self.account.region))
        if journal.undo is not None or journal.stage == "rollBack":
            journal.outcome = Outcome.FAILED
            journal.rollback_failed = True
            journal.drop_pending()
            return
        journal.verified = journal.is_past_rollout
        wants_undo = reason.outcome in (Outcome.FAILED, Outcome.CANCELLED) and self.options.on_failure == "rollback"
        can_undo = journal.may_undo and journal.has_anything_to_undo and not journal.verified
        # `REJECTED` says that nothing was touched, which no longer holds once a deploy has been cancelled.
        is_too_late = reason.outcome == Outcome.REJECTED and bool(journal.cancelled_runs)
        journal.outcome = Outcome.FAILED if is_too_late else reason.outcome
        if journal.stage == "teardownTasks" and reason.outcome == Outcome.FAILED:
            journal.outcome = Outcome.BLOCKED  # All that the tasks need stays, for a repeat to try again.
        journal.drop_pending(then="rollBack" if wants_undo and can_undo else None)

    def end_abruptly(self, outcome: Outcome, problem: Problem) -> None:
        """Record the outcome of a run whose execution has died."""
        self.journal.outcome = outcome
        self.journal.rollback_failed = False
        self.report(problem)

    def save(self) -> None:
        """Write what has changed. The journal goes last: it says that the rest is done."""
        documents = self.store.documents
        is_state_loaded = self._stored_state is not None
        if is_state_loaded and self.holds_lock and (state := self.state.model_dump_json()) != self._stored_state:
            documents.put_state(self.stack, state)
            self._stored_state = state
        if self._has_news:
            documents.put_timeline(self.id, self.journal.timeline)
            self._has_news = False
        if (journal := self.journal.model_dump_json()) != self._stored_journal:
            documents.put_journal(self.id, journal)
            self._stored_journal = journal

    def _request(self, name: str) -> Request:
        request = self.store.documents.request(self.id, name)
        if request is None:
            raise LookupError(f"The run {self.id} has no {name} document.")
        return request

    @cached_property
    def _redactor(self) -> Redactor:
        try:
            return Redactor(environment_values(self.desired.to_wire(), self.options.reveal))
        except LookupError:  # A request that was rejected as it arrived is not stored.
            return Redactor([])
