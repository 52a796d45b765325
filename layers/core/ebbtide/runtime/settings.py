"""The installation, as the template describes it to each function."""

import os
from dataclasses import dataclass, fields
from typing import Any

from ebbtide.store import Store


@dataclass(frozen=True)
class Settings:
    installation: str
    table: str
    bucket: str
    step_seconds: int
    """The functions' time-out."""
    deploy_machine: str
    teardown_machine: str
    allowed_clusters: str
    passable_roles: str
    allowed_log_groups: str = ""
    allowed_listeners: str = ""
    allowed_auto_scaling_groups: str = ""
    queue: str = ""
    dead_letter_queue: str = ""
    scheduler_role: str = ""
    access_rules: str = ""
    """The name of the SSM parameter that holds them."""

    @classmethod
    def load(cls) -> "Settings":
        values: dict[str, Any] = {each.name: os.environ[f"EBBTIDE_{each.name.upper()}"] for each in fields(cls)}
        values["step_seconds"] = int(values["step_seconds"])
        return cls(**values)

    @property
    def store(self) -> Store:
        return Store(self.table, self.bucket)

    @property
    def cluster_patterns(self) -> list[str]:
        return self.allowed_clusters.split(",")

    @property
    def role_patterns(self) -> list[str]:
        return self.passable_roles.split(",")

    @property
    def log_group_patterns(self) -> list[str]:
        return _patterns(self.allowed_log_groups)

    @property
    def listener_patterns(self) -> list[str]:
        return _patterns(self.allowed_listeners)

    @property
    def auto_scaling_group_patterns(self) -> list[str]:
        return _patterns(self.allowed_auto_scaling_groups)

    def machine_for(self, action: object) -> str:
        return self.teardown_machine if action == "teardown" else self.deploy_machine


def _patterns(text: str) -> list[str]:
    return [pattern for pattern in text.split(",") if pattern]
