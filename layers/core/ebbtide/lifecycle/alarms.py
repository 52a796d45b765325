"""A deploy's `alarms`, from its plan to the end of its bake."""

from contextlib import suppress

from ebbtide.aws._alarms import describe_alarms, state_changes
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import Failed, Pause
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run

_HISTORY_LAG_SECONDS = 600


def watched(run: Run) -> list[str]:
    """A rollback inherits the option only to pass it on."""
    return list(dict.fromkeys(run.options.alarms)) if run.record.action == "deploy" else []


def refusals(run: Run) -> list[Problem]:
    names = watched(run)
    found = describe_alarms(names) if names else {}
    override = "To deploy without alarms, give an empty list (--alarms '')."
    problems = [_missing(name, f"Check its name and Region. {override}") for name in names if name not in found]
    for name in (name for name, alarm in found.items() if alarm["StateValue"] == "ALARM"):
        evidence = f"It is firing already, so it could not judge this release. {found[name].get('StateReason', '')}"
        remedy = f"Wait for it to clear. {override}"
        problems.append(
            Problem(code=Code.ALARM_ALREADY_FIRING, resource=f"alarm/{name}", evidence=evidence.strip(), remedy=remedy)
        )
    return problems


def glance(run: Run) -> None:
    """As `check`, without waiting for CloudWatch. The bake's last look finds what this one misses."""
    with suppress(Pause):
        check(run)


def check(run: Run) -> bool:
    """Fail the run if an alarm has fired since its plan. Return False while that cannot be told."""
    since = run.journal.alarms_since
    if since is None or "bake" not in run.journal.pending:
        return True
    found = describe_alarms(watched(run))
    remedy = "Find out what deleted it, then deploy again."
    if missing := [_missing(name, remedy) for name in watched(run) if name not in found]:
        raise Failed(*missing)
    firing = [
        _fired(name, alarm.get("StateReason", "")) for name, alarm in found.items() if alarm["StateValue"] == "ALARM"
    ]
    if firing:
        raise Failed(*firing)
    unsure = [name for name, alarm in found.items() if not _has_stayed_quiet(run, name, alarm, since)]
    return not unsure


def _has_stayed_quiet(run: Run, name: str, alarm: Json, since: float) -> bool:
    changed_at = alarm.get("StateTransitionedTimestamp") or alarm.get("StateUpdatedTimestamp") or 0
    if changed_at < since:
        return True
    changes = state_changes(name, since)
    for state in (each.get(side, {}) for each in changes for side in ("newState", "oldState")):
        if state.get("stateValue") == "ALARM":
            raise Failed(_fired(name, f"It has cleared since. {state.get('stateReason', '')}"))
    is_up_to_date = any(each["Timestamp"] >= changed_at - 1 for each in changes)
    return is_up_to_date or run.now - changed_at > _HISTORY_LAG_SECONDS


def _fired(name: str, reason: str) -> Problem:
    evidence = f"It fired during the run. {reason}".strip()
    remedy = "Look at its metric, and at `ebbtide logs` with --run."
    return Problem(code=Code.ALARM_TRIGGERED, resource=f"alarm/{name}", evidence=evidence, remedy=remedy)


def _missing(name: str, remedy: str) -> Problem:
    evidence = "CloudWatch has no alarm of this name."
    return Problem(code=Code.ALARM_NOT_FOUND, resource=f"alarm/{name}", evidence=evidence, remedy=remedy)
