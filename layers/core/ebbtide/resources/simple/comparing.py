"""The three-way rule for a simple resource's settings, and whose the resource is. Nothing here calls AWS."""

from collections.abc import Collection
from typing import Any

from ebbtide.decisions.comparison import covers, three_way
from ebbtide.decisions.ownership import OWNER_TAG_KEYS, Owner
from ebbtide.model.base import Json
from ebbtide.model.records import _OwnedResource
from ebbtide.model.result import Drift
from ebbtide.resources.terms import Found, after

OWNER_FIELDS = [f"tags.{key}" for key in OWNER_TAG_KEYS]


def owner_fields(owner: Owner) -> Json:
    """Ownership is two more fields, so adopting, disowning and undoing either are changes like any other."""
    return dict(zip(OWNER_FIELDS, owner, strict=True))


def without_owner(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if name not in OWNER_FIELDS}


def tagged_owner(found: Found) -> Owner | None:
    values = [found.settings[name] for name in OWNER_FIELDS if name in found.settings]
    return Owner(*values) if len(values) == len(OWNER_FIELDS) else None


def applied_by(owned: _OwnedResource, found: Found) -> Json:
    """Return what Ebbtide has applied, with whatever AWS shows of a write that was cut off."""
    landed = {name: value for name, value in owned.attempted.items() if holds(found.settings.get(name), value)}
    return after(owned.applied, landed)


def live_settings(found: Found, applied: Json) -> Json:
    return {name: applied[name] for name in found.unreported if name in applied} | found.settings


def holds(live: Any, wanted: Any) -> bool:
    """AWS may add defaults to a structure, and leaves out a flag that is off."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return covers(live, wanted, "")
    return bool(live == wanted) or (live is None and wanted is False)


def standing_fields(tuned: Collection[str], desired: Json, applied: Json, owned: _OwnedResource) -> list[str]:
    """Return the tuned fields in which a deploy's request has not changed its own value. Leaving a flag out is off."""
    earlier = {name: [applied.get(name), *owned.rolled_back_from.get(name, [])] for name in tuned}
    return [name for name in tuned if any(holds(desired.get(name), value) for value in earlier[name])]


def changes_for(desired: Json, applied: Json, live: Json, standing: Collection[str]) -> Json:
    """What is named wins, what is no longer named is reset, and what was never named stays.

    So does a standing field that someone else has changed.
    """
    changes = {}
    for name in desired | applied:
        current = live.get(name)
        value = desired.get(name)
        has_drifted = not holds(current, applied.get(name))
        if name in standing and has_drifted:
            continue
        if isinstance(value, dict) and name in applied:
            merged = three_way(value, applied[name], current, "")
            if merged != current:
                # Someone may have made it into another thing altogether, whose members do not mix with ours.
                changes[name] = value if has_drifted else merged
        elif not holds(current, value):
            changes[name] = value
    return changes


def drift_of(resource: str, owned: _OwnedResource, found: Found | None) -> list[Drift]:
    if found is None:
        return [Drift(resource=resource, field="exists", applied=True, live=False)] if owned.applied else []
    applied = applied_by(owned, found)
    live = live_settings(found, applied)
    return [
        Drift(resource=resource, field=name, applied=value, live=live.get(name))
        for name, value in applied.items()
        if not holds(live.get(name), value) and name not in found.scheduled
    ]
