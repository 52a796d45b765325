"""All the checks together: what to look up, what to look up next, and what it means."""

from collections.abc import Callable, Iterator

from ebbtide.decisions.preflight import alarms, images, logs, namespaces, network, roles, routes, secrets
from ebbtide.decisions.preflight.terms import Account, Doubt, Facts, Finding, Reference, Subject, Workload, not_checked
from ebbtide.model.result import Problem

_MOST_OF_A_KIND = 10
_Verdict = Callable[[Reference, Facts], Iterator[Doubt]]
_CHECKS: list[tuple[Callable[[Workload, Account], Iterator[Reference]], _Verdict]] = [
    (images.references, images.verdict),
    (roles.references, roles.verdict),
    (secrets.references, secrets.verdict),
    (logs.references, logs.verdict),
    (network.references, network.verdict),
    (namespaces.references, namespaces.verdict),
    (alarms.references, alarms.verdict),
]


def subjects(workloads: list[Workload], account: Account) -> set[Subject]:
    """Return everything that the workloads name and that can be looked up."""
    return {
        reference.subject
        for workload in workloads
        for references, _ in _CHECKS
        for reference in references(workload, account)
        if not reference.out_of_reach
    }


def follow_ups(workloads: list[Workload], facts: Facts) -> set[Subject]:
    """Return the further look-ups that the first ones make necessary."""
    further = {subject for workload in workloads for subject in routes.subjects(workload, facts)}
    return further | images.follow_ups(facts)


def judge(workloads: list[Workload], account: Account, facts: Facts) -> list[Finding]:
    created = {group for workload in workloads for group in logs.created_by(workload)} & facts.keys()
    facts = {**facts, **{group: {**facts[group], "createdByRequest": True} for group in created}}
    doubts = [
        (workload.resource, doubt)
        for workload in workloads
        for doubt in dict.fromkeys(_doubts(workload, account, facts))
    ]
    return [
        Finding(Problem(code=code, resource=resource, evidence=evidence, remedy=remedy), certain)
        for resource, (code, evidence, remedy, certain) in _folded(doubts)
    ]


def _doubts(workload: Workload, account: Account, facts: Facts) -> Iterator[Doubt]:
    for references, verdict in _CHECKS:
        for reference in references(workload, account):
            if why := reference.out_of_reach or facts[reference.subject].get("unchecked"):
                yield not_checked(reference.label, why)
            else:
                yield from verdict(reference, facts)
    yield from network.one_vpc(workload, account, facts)
    yield from routes.verdict(workload, account, facts)


def _folded(doubts: list[tuple[str, Doubt]]) -> Iterator[tuple[str, Doubt]]:
    """Merge equal findings, and yield only a few of each kind.

    One bad subnet under 500 services is then one finding, and no kind of finding buries another.
    """
    kinds: dict[tuple[str, bool], dict[Doubt, list[str]]] = {}
    for resource, doubt in doubts:
        kinds.setdefault((doubt.code, doubt.certain), {}).setdefault(doubt, []).append(resource)
    for kind in kinds.values():
        for count, (doubt, resources) in enumerate(list(kind.items())[:_MOST_OF_A_KIND], 1):
            evidence = doubt.evidence
            if len(resources) > 1:
                evidence += f" (also used by {len(resources) - 1} more in this request)"
            if count == _MOST_OF_A_KIND < len(kind):
                evidence += f"; {len(kind) - count} more findings of this kind are not listed"
            yield resources[0], doubt._replace(evidence=evidence)
