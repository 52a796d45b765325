"""What each tool is put through. A grade compares its exit status with what ECS really did."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from benchmarks.comparison.cells import Cell, Process
from ebbtide.model.base import Json

Grade = Literal["right", "gives up", "wrong"]
"""To give up is to report a true failure where waiting would have succeeded."""

_OWN_FAULTS = ("TaskFailedToStart", "EssentialContainerExited")
_ALARM_SECONDS = 60


@dataclass
class Finding:
    grade: Grade
    statuses: list[int]
    remark: str = ""
    lag: float | None = None
    overhead: float | None = None
    """How much longer the whole command took than ECS did."""
    calls: int | None = None
    names_reason: bool | None = None


@dataclass(frozen=True)
class Situation:
    title: str
    play: Callable[[Cell], Finding]
    needs: str = "update"
    services: int = 1
    is_timed: bool = False
    is_repeat: bool = False
    """It repeats another with a different timing, and so has no grade of its own."""


def _finish(cell: Cell, *processes: Process) -> float:
    cell.is_waiting = True
    return cell.await_end(*processes)


def _judge(cell: Cell, process: Process, tag: str) -> Finding:
    """Exit status 0 must mean that this tag had been rolled out by then, and any other that it had not."""
    completed_at = cell.completed_at(tag)
    is_deployed = completed_at is not None and completed_at <= (process.ended_at or 0)
    if is_deployed == (process.status == 0):
        return Finding("right", [process.status])
    return Finding("wrong", [process.status], "it was deployed" if is_deployed else "it was not deployed")


def _must_succeed(cell: Cell, process: Process, tag: str) -> Finding:
    _finish(cell, process)
    finding = _judge(cell, process, tag)
    return Finding("gives up", finding.statuses) if finding.grade == "right" and process.status != 0 else finding


def _update(seconds: float, cell: Cell) -> Finding:
    cell.rollouts_take(seconds)
    process = cell.deploy("v2")
    finding = _must_succeed(cell, process, "v2")
    if finding.grade == "right":
        finding.lag, finding.calls = (process.ended_at or 0) - (cell.completed_at("v2") or 0), len(cell.calls)
        finding.overhead = (process.ended_at or 0) - process.started_at - seconds
    return finding


def _judge_failure(cell: Cell, process: Process, tag: str) -> Finding:
    finding = _judge(cell, process, tag)
    if process.status < 0:
        finding.grade, finding.remark = "gives up", "it had to be killed"
    if not cell.revisions("v1"):
        finding.grade, finding.remark = "wrong", "deregistered the serving revision"
    return finding


def _failed_tasks(cell: Cell) -> list[Json]:
    return [task for task in cell.ecs.tasks(cell.name) if task.get("stopCode") in _OWN_FAULTS]


def _failing(tag: str, cell: Cell) -> Finding:
    cell.rollouts_take(25)
    process = cell.deploy(tag)
    _finish(cell, process)
    failed = _failed_tasks(cell)
    if not failed:
        raise RuntimeError(f"{cell.tool.name} ended before any task failed in {cell.name}, which proves nothing.")
    finding = _judge_failure(cell, process, tag)
    finding.names_reason = any(task["stoppedReason"].partition(":")[0] in process.output for task in failed)
    return finding


def _crashing_late(cell: Cell) -> Finding:
    """Right is a failure, with v1 put back by the tool or by ECS. The alarm takes one period to see the first crash."""
    sandbox = cell.stage.sandbox
    cell.rollouts_take(25)
    cell.bake_for(10)
    cell.ecs.set_image(f"example/{cell.services[0]}:late", "crash", after_seconds=300)
    process = cell.deploy("late")
    cell.is_waiting = True
    cell.stage.until(lambda: _failed_tasks(cell) or (process.ended_at and not cell.writes()))
    if not cell.writes():
        raise RuntimeError(f"{cell.tool.name} deployed nothing:\n{process.output}")
    sandbox.sleep(_ALARM_SECONDS)
    sandbox.alarms.set(cell.name, "ALARM")
    sandbox.sleep(30)  # ECS has then seen the alarm and turned back.
    cell.await_end(process)
    if (cell.service() or {})["taskDefinition"] not in cell.revisions("v1"):
        return Finding("wrong", [process.status], "it was not rolled back")
    if process.status == 0:
        return Finding("wrong", [0], "ECS rolled it back")
    if process.status < 0 or cell.ended_at < min(task["stoppingAt"] for task in _failed_tasks(cell)):
        return Finding("gives up", [process.status])
    return Finding("right", [process.status])


def _drain(ends: Literal["INACTIVE", "MISSING"], stop_seconds: int, cell: Cell) -> Finding:
    cell.ecs.set_timing(cell.services[0], stop_seconds=stop_seconds)
    cell.ecs.drain(cell.services[0], seconds=20, ends=ends)
    process = cell.delete()
    ended_at = _finish(cell, process)
    deletions = [call.time for call in cell.calls if call.operation == "DeleteService" and not call.error]
    is_gone = (cell.service() or {"status": "MISSING"})["status"] == ends
    if is_gone != (process.status == 0):
        return Finding("wrong", [process.status], "it was gone" if is_gone else "it was not gone")
    if not is_gone:
        return Finding("gives up", [process.status])
    overhead = ended_at - process.started_at - 20
    return Finding("right", [0], lag=ended_at - deletions[0] - 20, overhead=overhead, calls=len(cell.calls))


def _check_in_time(cell: Cell, began: float, over_at: float) -> None:
    """A tool that starts after the situation has passed would be graded right for nothing."""
    if not any(began <= call.time < over_at - 20 for call in cell.calls):
        raise RuntimeError(f"The machine is too busy: {cell.tool.name} took too long to start in {cell.name}.")


def _create_while_draining(cell: Cell) -> Finding:
    cell.rollouts_take(25)
    cell.ecs.drain(cell.services[0], seconds=60)
    cell.stage.until(lambda: cell.stage.free_cores > 0)
    cell.ecs.call("DeleteService", {"cluster": cell.name, "service": cell.services[0], "force": True})
    drained_at = cell.stage.sandbox.now + 60
    finding = _must_succeed(cell, cell.deploy("v2", is_new=True, at_once=True), "v2")
    _check_in_time(cell, drained_at - 60, drained_at)
    return finding


def _kill_a_deploy(cell: Cell, tag: str) -> float:
    process = cell.deploy(tag)
    cell.stage.sandbox.sleep(3)
    process.kill()
    return cell.await_end(process)


def _killed_while_failing(cell: Cell) -> Finding:
    cell.rollouts_take(45)
    killed_at = _kill_a_deploy(cell, "crash")
    process = cell.deploy("crash", at_once=True)
    _finish(cell, process)
    _check_in_time(cell, killed_at + 1, cell.writes()[0].time + 80)
    finding = _judge_failure(cell, process, "crash")
    has_seen_a_failure = any(task["stoppingAt"] <= cell.ended_at for task in _failed_tasks(cell))
    return finding if finding.grade != "right" or has_seen_a_failure else Finding("gives up", finding.statuses)


def _killed(cell: Cell) -> Finding:
    cell.rollouts_take(120)
    killed_at = _kill_a_deploy(cell, "v2")
    finding = _must_succeed(cell, cell.deploy("v2", at_once=True), "v2")
    _check_in_time(cell, killed_at + 1, cell.writes()[0].time + 120)
    if finding.grade == "right" and len(cell.revisions("v2")) > 1:
        finding.remark = "a duplicate revision"
    return finding


def _two_at_once(cell: Cell) -> Finding:
    cell.rollouts_take(60)
    first, second = cell.deploy("v2"), cell.deploy("v3", at_once=True)
    _finish(cell, first, second)
    statuses = [first.status, second.status]
    for name, finding in (("first", _judge(cell, first, "v2")), ("second", _judge(cell, second, "v3"))):
        if finding.grade == "wrong":
            return Finding("wrong", statuses, finding.remark.replace("it", f"the {name}", 1))
    return Finding("right" if 0 in statuses else "gives up", statuses)


def _migration(cell: Cell) -> Finding:
    cell.rollouts_take(25)
    process = cell.deploy("v2", migration=True)
    _finish(cell, process)
    cell.stage.sandbox.sleep(30)  # A tool that does not wait may have ended before its task.
    tasks = (task for task in cell.ecs.tasks(cell.name) if not task["group"].startswith("service:"))
    if [task["containers"][0].get("exitCode") for task in tasks] != [1]:
        raise RuntimeError(f"{cell.tool.name} ran no migration that exited 1:\n{process.output}")
    if cell.writes():
        return Finding("wrong", [process.status], "deployed all the same")
    return Finding("right" if process.status else "wrong", [process.status])


def _tuned(cell: Cell) -> Finding:
    tuning = {"desiredCount": 5, "deploymentConfiguration": {"minimumHealthyPercent": 50}}
    cell.ecs.call("UpdateService", {"cluster": cell.name, "service": cell.services[0]} | tuning)
    cell.rollouts_take(25)
    finding = _must_succeed(cell, cell.deploy("v2"), "v2")
    service = cell.service() or {}
    if (service["desiredCount"], service["deploymentConfiguration"]["minimumHealthyPercent"]) != (5, 50):
        finding.grade, finding.remark = "wrong", "reset them"
    return finding


# A tool that polls lags by where in its interval ECS settles, so these cover Terraform's 10 s.
SLOW_UPDATES = [
    Situation(f"Update, stable after {seconds} s", partial(_update, seconds), is_timed=True, is_repeat=seconds > 120)
    for seconds in (120, 122.5, 125, 127.5)
]

SITUATIONS = [
    *SLOW_UPDATES,
    Situation("Update, stable after 20 s", partial(_update, 20), is_timed=True),
    Situation("Update of three services", partial(_update, 20), services=3, is_timed=True),
    Situation("DRAINING, then INACTIVE", partial(_drain, "INACTIVE", 0), needs="delete", is_timed=True),
    Situation("INACTIVE, tasks stop 5 s later", partial(_drain, "INACTIVE", 5), needs="delete", is_timed=True),
    Situation("DRAINING, then MISSING", partial(_drain, "MISSING", 0), needs="delete"),
    Situation("Crashing image, breaker on", partial(_failing, "crash")),
    Situation("Missing image, breaker on", partial(_failing, "missing")),
    Situation("Crashes after five minutes", _crashing_late),
    Situation("Create while DRAINING", _create_while_draining, needs="create"),
    Situation("Killed in a good rollout, run again", _killed),
    Situation("Killed in a failing rollout, run again", _killed_while_failing),
    Situation("Two at once", _two_at_once),
    Situation("Migration exits 1", _migration, needs="migration"),
    Situation("Operator's count and percentage", _tuned),
]
GRADED = [each.title for each in SITUATIONS if not each.is_repeat]
