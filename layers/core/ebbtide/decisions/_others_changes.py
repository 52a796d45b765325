"""What becomes of other people's changes to a service when a run is undone."""

from ebbtide.decisions import live
from ebbtide.decisions.comparison import DEFAULTS, covers, tag_changes, three_way
from ebbtide.decisions.service_changes import plan_update
from ebbtide.model._ecs import Service
from ebbtide.model.journal import Rollout
from ebbtide.model.records import Baseline

_COUNT = "desiredCount"


def keep_others_count(back: Rollout, forward: Rollout, service: Service) -> None:
    """Keep a rollback from restoring the desired count if someone else has changed it since the run wrote it."""
    found = forward.found.settings if forward.found else {}
    written = (found | forward.desired | (forward.write.echo if forward.write else {})).get(_COUNT)
    count = live.settings_of(service).get(_COUNT, written)
    if _COUNT not in back.desired or count == written:
        return
    if back.kind == "replace":
        back.desired = back.desired | {_COUNT: count}
    else:
        del back.desired[_COUNT]
        back.applied.pop(_COUNT, None)


def dropped_changes(back: Rollout, forward: Rollout) -> list[str]:
    """Return the fields in which the way back loses a value that the run found and that no run had written."""
    found = forward.found
    target = back.restores
    if found is None or target is None or forward.found_healthy:
        return []
    lost = plan_update(back.desired, Baseline(settings=found.settings, applied=back.applied)).fields
    return [name for name in lost if name != _COUNT and not _is_from_a_run(name, found, target)]


def _is_from_a_run(name: str, found: Baseline, success: Baseline) -> bool:
    """Return whether the value that was found is the last successful run's, plus what runs have applied since."""
    current, earlier = (each.settings.get(name, DEFAULTS.get(("service", name))) for each in (found, success))
    if name not in found.applied:
        may_have_followed = name == "availabilityZoneRebalancing" and found.applied != success.applied
        return name in success.applied or may_have_followed or covers(current, earlier, name)
    if name == "tags":
        return not tag_changes(found.applied[name], [], current or [])[0]
    expected = three_way(found.applied[name], success.applied.get(name), earlier, name)
    return covers(current, found.echo.get(name, expected), name)
