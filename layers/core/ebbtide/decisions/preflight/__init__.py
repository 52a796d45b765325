"""What a request refers to outside ECS, and the verdict on what was found there."""

from ebbtide.decisions.preflight.terms import Account, Facts, Finding, Kind, Subject, Workload
from ebbtide.decisions.preflight.verdict import follow_ups, judge, subjects

__all__ = ["Account", "Facts", "Finding", "Kind", "Subject", "Workload", "follow_ups", "judge", "subjects"]
