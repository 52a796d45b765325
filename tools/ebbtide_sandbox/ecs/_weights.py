"""How blue/green, canary and linear deployments share a listener rule's traffic between two target groups."""

from collections.abc import Iterator

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Deployment, Record

PRODUCTION, TEST = "productionListenerRule", "testListenerRule"


def alternate_is_live(account: Account, deployment: Deployment) -> bool | None:
    """Whether the production rule favours the alternate group. None when no known rule favours either."""
    for rule, first, alternate in _pairs(deployment, PRODUCTION):
        weights = account.world.rule_weights(rule)
        if weights.get(first, 0) != weights.get(alternate, 0):
            return weights.get(alternate, 0) > weights.get(first, 0)
    return None


def shift(account: Account, record: Record, *, test: float, production: float) -> None:
    """Send these percentages to the record's new revision, and the rest to the other group."""
    record.test_weight, record.production_weight = test, production
    for kind, percent in ((TEST, test), (PRODUCTION, production)):
        share = round(percent) if percent in (0, 100) else min(max(round(percent), 1), 99)
        to_alternate = share if record.target.on_alternate_target_group else 100 - share
        for rule, first, alternate in _pairs(record.target, kind):
            account.world.set_rule_weights(rule, {first: 100 - to_alternate, alternate: to_alternate})


def _pairs(deployment: Deployment, kind: str) -> Iterator[tuple[str, str, str]]:
    for balancer in deployment.revision["loadBalancers"]:
        advanced = balancer.get("advancedConfiguration", {})
        if kind in advanced and "alternateTargetGroupArn" in advanced and "targetGroupArn" in balancer:
            yield advanced[kind], balancer["targetGroupArn"], advanced["alternateTargetGroupArn"]
