"""Undo is exact: after A and a failing B, and after A, B and a rollback, AWS holds what it held after A."""

import copy
from collections import Counter
from random import Random

from tests.driver import codes
from tests.simulation import bakes, kinds
from tests.simulation.holdings import (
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
from tests.stacks import definition, service

NAME = "undo is exact"


def check(seed):
    """Raise Violation, or return how the two ways back ended."""
    return check_failure(seed) + check_rollback(seed) + (check_bake(seed) if bakes.are_drawn(seed) else Counter())


def check_failure(seed):
    random = Random(seed)
    first, second = two_requests(seed, random)
    with account() as sandbox:
        sandbox.given(first)
        before = holdings(sandbox, "shop")
        is_late = seed % 4 == 1 and any("scaling" in each for each in second["services"])
        failing = _failing_late(sandbox, second) if is_late else _failing(random, first, second)
        result = sandbox.deploy(with_options(failing, allowReplace=True))
        if result.outcome.is_green or "RollbackFailed" in codes(result.problems):
            raise Violation(NAME, f"the failing deploy ended {result.outcome}: {result.problems}")
        _compare(sandbox, first, before, result)
        return Counter([result.outcome.value])


def check_bake(seed):
    """Every rollout of B succeeds, and then its `after` task fails, its alarm fires or someone cancels it."""
    first, second = two_requests(seed, Random(seed))
    ending = ("alarm", "task", "cancel")[seed // 10 % 3]
    with account() as sandbox:
        bakes.add_alarm(sandbox)
        sandbox.given(first)
        before = holdings(sandbox, "shop")
        if ending == "alarm":
            bakes.in_the_bake(sandbox, 90, lambda: bakes.fire(sandbox))
        elif ending == "cancel":
            bakes.in_the_bake(sandbox, 90, lambda: sandbox.send({"action": "cancel", "stack": "shop"}))
        baking = bakes.with_bake(second, 600, "crash" if ending == "task" else "v1")
        result = sandbox.deploy(with_options(baking, allowReplace=True))
        if result.outcome.is_green or "RollbackFailed" in codes(result.problems):
            raise Violation(NAME, f"after the {ending}, the deploy ended {result.outcome}: {result.problems}")
        _compare(sandbox, first, before, result)
        return Counter([result.outcome.value])


def check_rollback(seed):
    first, second = two_requests(seed, Random(seed))
    with account() as sandbox:
        sandbox.given(first)
        before = holdings(sandbox, "shop")
        if (deployed := sandbox.deploy(with_options(second, allowReplace=True))).outcome != "SUCCEEDED":
            return Counter([deployed.outcome.value])
        result = sandbox.act("rollback")
        if "ReplaceNotAllowed" in codes(result.problems):
            result = sandbox.act("rollback", allowReplace=True)
        # A service returns to being a DAEMON, or to a network mode that a route added since does not fit.
        if {"ScalingConflict", "RouteConflict"} & {*codes(result.problems)}:
            result = sandbox.act("rollback", allowReplace=True, prune=True)
        # The way there was a replacement, and the way back is an update, which only CodeDeploy may make.
        is_forbidden = (result.outcome, codes(result.problems)) == ("REJECTED", ["ControllerForbidsChange"])
        if is_forbidden and _is_replaced_under_code_deploy(first, deployed, result.problems[0].resource):
            return Counter([result.outcome.value])
        if result.outcome != "SUCCEEDED":
            raise Violation(NAME, f"the rollback ended {result.outcome}: {result.problems}")
        _compare(sandbox, first, before, result, scaled_by=(first, second))
        return Counter([result.outcome.value])


def _is_replaced_under_code_deploy(first, deployed, resource):
    (entry,) = (each for each in first["services"] if resource == f"service/{each['serviceName']}")
    is_replaced = any((each.resource, each.change) == (resource, "replace") for each in deployed.changes)
    return is_replaced and entry.get("deploymentController") == {"type": "CODE_DEPLOY"}


def _failing_late(sandbox, request):
    """AWS refuses the last write to the last scaling, once every rollout has succeeded."""
    request = copy.deepcopy(request)
    *_, scaling = (each["scaling"] for each in request["services"] if "scaling" in each)
    scaling.setdefault("scheduledActions", []).append(kinds.scheduled("refused"))
    kinds.refuse_action(sandbox, "refused")
    return request


def _failing(random, earlier, request):
    """Either one service's own rollout fails, or a new service fails once all the others have succeeded."""
    request = copy.deepcopy(request)
    tag = random.choice(["missing", "crash"])
    index = random.randrange(len(request["services"]))
    entry = request["services"][index]
    counts = {each["serviceName"]: each.get("desiredCount") for each in earlier["services"]}
    if random.random() < 0.5 and entry.get("desiredCount", counts.get(entry["serviceName"])) != 0:
        request["taskDefinitions"][index]["containerDefinitions"][0]["image"] = f"example/broken:{tag}"
    else:
        others = [each["serviceName"] for each in request["services"]]
        request["taskDefinitions"].append(definition("last", tag))
        request["services"].append(service("last", dependsOn=others))
    return request


def _compare(sandbox, first, before, result, scaled_by=()):
    added = ("task-definition/last", f"task-definition/{bakes.SMOKE}")
    after = {key: value for key, value in holdings(sandbox, "shop").items() if key[0] not in added}
    found = without_scalers_counts(without_leftovers(differences(before, after), before, result.warnings), *scaled_by)
    # A second group may stay after a requested rollback, and after a failed run that says so.
    found = without_second_groups(found, *scaled_by)
    not_undone = {each.resource for each in result.warnings if each.code == "NotUndone"}
    found = {
        key: pair for key, pair in found.items() if key[0] not in not_undone or key[1] not in ("alternates", "swapping")
    }
    # Only a new task can get other tags, and they are not worth a restart. So those may be named instead.
    # So may a count that the target of a requested rollback does not name, which is never reset.
    recounted = {resource for resource, field in found if field == "desiredCount" and result.action == "rollback"}
    counts = [key for key in found if key[0] in recounted and key[1].startswith(("desiredCount", "tasks."))]
    stayed = {key: found.pop(key) for key in list(found) if key[1] == "tasks.tags" or key in counts}
    if found := found | unnamed(stayed, result.warnings):
        raise Violation(NAME, f"(before, after {result.action} ended {result.outcome}) {found}")
    if again := sandbox.deploy(with_options(first, dryRun=True)).changes:
        raise Violation(NAME, f"after {result.action}, the first request would change something: {again}")
