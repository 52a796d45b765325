"""The stages of a run. A test holds both state machines against this table, order included."""

from dataclasses import dataclass
from typing import Literal

Stage = Literal[
    "join",
    "control",
    "job",
    "scale",
    "lock",
    "plan",
    "beforeServices",
    "cluster",
    "taskDefinitions",
    "tasks",
    "services",
    "rollout",
    "afterServices",
    "afterTasks",
    "bake",
    "rollBack",
    "removeFirst",
    "deleteServices",
    "stopTasks",
    "teardownTasks",
    "settleCluster",
    "instances",
    "deleteCluster",
    "removeResources",
    "revisions",
    "disown",
    "finish",
]


@dataclass(frozen=True)
class StageRule:
    machines: tuple[str, ...]
    rolls_back: bool = False
    """A failure here undoes what the run has changed."""
    is_woken_by_events: bool = False
    """An ECS event ends its waits early."""
    since: int = 1
    """The first version of the machines that has it. An execution keeps the version that it began with."""


_DEPLOY = ("deploy",)
_TEARDOWN = ("teardown",)
_BOTH = ("deploy", "teardown")

STAGES: dict[Stage, StageRule] = {
    "join": StageRule(_BOTH),
    "control": StageRule(_DEPLOY),
    "job": StageRule(_DEPLOY, is_woken_by_events=True, since=3),
    "scale": StageRule(_DEPLOY, since=3),
    "lock": StageRule(_BOTH),
    "plan": StageRule(_BOTH),
    "beforeServices": StageRule(_DEPLOY, rolls_back=True, since=2),
    "cluster": StageRule(_DEPLOY, rolls_back=True),
    "taskDefinitions": StageRule(_DEPLOY, rolls_back=True),
    "tasks": StageRule(_DEPLOY, rolls_back=True, is_woken_by_events=True),
    "services": StageRule(_DEPLOY, rolls_back=True),
    "rollout": StageRule(_DEPLOY, rolls_back=True, is_woken_by_events=True),
    "afterServices": StageRule(_DEPLOY, rolls_back=True, since=2),
    "afterTasks": StageRule(_DEPLOY, rolls_back=True, is_woken_by_events=True, since=3),
    "bake": StageRule(_DEPLOY, rolls_back=True, is_woken_by_events=True, since=3),
    "rollBack": StageRule(_DEPLOY),
    "removeFirst": StageRule(_TEARDOWN, since=3),
    "deleteServices": StageRule(_BOTH),
    "stopTasks": StageRule(_TEARDOWN),
    "teardownTasks": StageRule(_TEARDOWN, since=3),
    "settleCluster": StageRule(_DEPLOY),
    "instances": StageRule(_TEARDOWN),
    "deleteCluster": StageRule(_TEARDOWN),
    "removeResources": StageRule(_BOTH, since=2),
    "revisions": StageRule(_BOTH),
    "disown": StageRule(_DEPLOY),
    "finish": StageRule(_BOTH),
}
"""In the order in which they run."""


def position(stage: Stage) -> int:
    return list(STAGES).index(stage)


def is_after_rollout(stage: Stage) -> bool:
    """Return whether the stage comes after the last one whose failure rolls back."""
    return position(stage) > max(position(name) for name, rule in STAGES.items() if rule.rolls_back)
