"""Check what a request refers to, before anything is written."""

from collections.abc import Callable, Collection
from functools import partial
from hashlib import sha256

from ebbtide.aws import references
from ebbtide.aws.calls import batches
from ebbtide.decisions.preflight import Account, Finding, Kind, Subject, Workload, follow_ups, judge, subjects
from ebbtide.model.base import Json

Remember = Callable[[str, Callable[[], Json]], Json]
"""Returns what is stored under a key, fetching it the first time, so that a paused step repeats no look-up."""


def preflight(
    workloads: list[Workload], account: Account, remember: Remember, coming: Collection[Subject] = ()
) -> list[Finding]:
    """`coming` is what the run itself will have created by the time that it is needed."""
    facts = _gather(subjects(workloads, account).difference(coming), remember)
    facts |= {each: {} for each in coming}
    facts |= _gather(follow_ups(workloads, facts), remember)
    return judge(workloads, account, facts)


def _gather(wanted: set[Subject], remember: Remember) -> dict[Subject, Json]:
    facts = {}
    for kind in Kind:
        # Sorted, so that a resumed step forms the same batches and finds them under the same keys.
        names = sorted(subject.name for subject in wanted if subject.kind is kind)
        for batch in batches(names, references.batch_size(kind)):
            key = f"preflight/{kind}/{sha256(ascii(batch).encode()).hexdigest()[:16]}"
            found = remember(key, partial(references.look_up, kind, batch))
            facts.update({Subject(kind, name): found[name] for name in batch})
    return facts
