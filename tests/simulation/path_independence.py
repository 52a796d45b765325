"""The path does not matter: deploying A and then B leaves what deploying B alone leaves.

Otherwise the plan refused B, or named each field that stays. A plan that passes is not then refused by ECS.
"""

import json
from collections import Counter
from random import Random

from tests.driver import codes
from tests.simulation import providers
from tests.simulation.holdings import (
    LISTENERS,
    account,
    differences,
    holdings,
    two_requests,
    unnamed,
    with_options,
    without_leftovers,
    without_scalers_counts,
    without_second_groups,
)
from tests.simulation.invariants import Violation

NAME = "the path does not matter"


def check(seed):
    """Raise Violation, or return how the second request ended."""
    first, second = two_requests(seed, Random(seed))
    with account() as sandbox:
        sandbox.given(first)
        plan = sandbox.deploy(with_options(second, dryRun=True))
        if "ReplaceNotAllowed" in codes(plan.problems):
            second = with_options(second, allowReplace=True)
            plan = sandbox.deploy(with_options(second, dryRun=True))
        if plan.outcome == "REJECTED":
            return Counter(f"REJECTED, {code}" for code in codes(plan.problems)[:1])
        result = sandbox.deploy(second)
        if not result.outcome.is_green:
            raise Violation(NAME, f"the plan passed, and the deploy ended {result.outcome}: {result.problems}")
        after_both = holdings(sandbox, "shop")
        if again := sandbox.deploy(with_options(second, dryRun=True)).changes:
            raise Violation(NAME, f"the same request would change more: {again}")

        sandbox.given(_elsewhere(second))
        alone = holdings(sandbox, "fresh")
        found = without_leftovers(without_second_groups(differences(alone, after_both), first), alone, plan.warnings)
        if found := unnamed(without_scalers_counts(found, first, second), plan.warnings):
            raise Violation(NAME, f"(alone, after the first request) {found}")
        return Counter([result.outcome.value])


def _elsewhere(request):
    text = json.dumps(request).replace(LISTENERS["shop"], LISTENERS["fresh"])
    for name in providers.NAMES:
        text = text.replace(f"shop-{name}", f"fresh-{name}")
    request = json.loads(text)
    moved = request | {"stack": "fresh", "cluster": request["cluster"] | {"clusterName": "fresh"}}
    groups = request.get("logGroups", [])
    renamed = [each | {"logGroupName": each["logGroupName"].replace("/shop/", "/fresh/")} for each in groups]
    return moved | {"logGroups": renamed}
