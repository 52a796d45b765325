"""Errors, each named for the route that it takes."""

from ebbtide.model.result import Outcome, Problem


class Stop(Exception):
    """The run goes no further forward. What it changed is rolled back where the outcome calls for that."""

    outcome: Outcome

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(f"{problem.resource}: {problem.evidence}" for problem in problems))
        self.problems = list(problems)


class Rejected(Stop):
    outcome = Outcome.REJECTED


class Failed(Stop):
    outcome = Outcome.FAILED


class Superseded(Stop):
    outcome = Outcome.SUPERSEDED


class Cancelled(Stop):
    outcome = Outcome.CANCELLED


class Unreadable(Rejected):
    """The bytes are no JSON object at all. On the queue, such a message goes to the dead-letter queue."""


class Pause(Exception):
    """The step saves its progress and runs again: it is short of time, or AWS is throttling or faltering."""

    def __init__(self, message: str = "", code: str = "") -> None:
        super().__init__(message)
        self.code = code
        """AWS's error code, if AWS gave one."""


class AwsError(Exception):
    """AWS said no, and will say so again."""

    def __init__(self, operation: str, code: str, message: str) -> None:
        super().__init__(f"{operation}: {code}" if message in ("", code) else f"{operation}: {code}: {message}")
        self.operation = operation
        self.code = code
        self.message = message or code
        self.resource: str | None = None


class Denied(AwsError):
    """IAM does not let the installation make this call."""


class Gone(AwsError):
    """The resource no longer exists, or never did."""


class Busy(AwsError):
    """Something else must finish first; the same call will work later."""


class NotYetVisible(AwsError):
    """A new resource may not have reached ECS yet. Worth repeating for a few minutes, then a refusal."""


class NameTaken(AwsError):
    """A resource of that name exists: look at it, then decide."""
