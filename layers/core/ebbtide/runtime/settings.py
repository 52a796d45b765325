"""The installation, as the template describes it to each function."""

import os
from typing import NamedTuple

from ebbtide.store import Store


class Settings(NamedTuple):
    installation: str
    table: str
    bucket: str
    step_seconds: int
    """The functions' time-out."""
    deploy_machine: str
    teardown_machine: str
    allowed_clusters: str
    passable_roles: str

    @classmethod
    def load(cls) -> "Settings":
        texts = cls._make(os.environ[f"EBBTIDE_{name.upper()}"] for name in cls._fields)
        return texts._replace(step_seconds=int(texts.step_seconds))

    @property
    def store(self) -> Store:
        return Store(self.table, self.bucket)

    @property
    def cluster_patterns(self) -> list[str]:
        return self.allowed_clusters.split(",")

    @property
    def role_patterns(self) -> list[str]:
        return self.passable_roles.split(",")

    def machine_for(self, action: object) -> str:
        return self.teardown_machine if action == "teardown" else self.deploy_machine
