"""Who may do what: the rules in the parameter that `AccessRulesParameter` names."""

from typing import Literal, get_args

from pydantic import ConfigDict

from ebbtide.model.base import Document
from ebbtide.model.request import Action

ACTIONS = (*get_args(Action), "plan", "adopt", "evict", "overrideFreeze", "reveal", "unprotect")
RULES_PARAMETER = "AccessRulesParameter"
WAYS_IN = ("@events", "@cloudformation", "@terraform")


class Rule(Document):
    """Each key is a list of patterns. One that is left out allows nothing."""

    model_config = ConfigDict(extra="forbid", validate_by_name=False)

    roles: list[str] = []
    users: list[str] = []
    stacks: list[str] = []
    actions: list[str] = []
    clusters: list[str] = []
    pass_roles: list[str] = []
    hosts: list[str] = []
    uses: list[str] = []


class Sender(Document):
    kind: Literal["role", "user", "way in", "sender"]
    """`sender` is an id that no role or user of the account has."""
    name: str
    unique_id: str = ""


class Access(Document):
    """What a run's sender may do."""

    sender: Sender
    rules: list[Rule] = []
    """Those that name the sender, and allow all that the run has asked for so far."""
    is_scheduler: bool = False
