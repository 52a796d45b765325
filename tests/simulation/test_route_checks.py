"""Proof that the checks on routes and capacity providers can fail."""

from dataclasses import replace

import pytest

from ebbtide.resources import capacity_providers, routes
from ebbtide.resources.routes import writing
from ebbtide.resources.simple import planning, removing, undoing
from tests.kinds.routed import HOST, add_group, routed
from tests.simulation import exact_undo, path_independence, providers
from tests.simulation.invariants import Violation, Watch
from tests.stacks import LISTENER, provider, route, web_stack

TEARDOWN = {"action": "teardown", "stack": "shop"}
PROVIDING = web_stack() | {"capacityProviders": [provider("shop-spot")]}
PRUNE_OR_REPLACE = {"prune": True, "allowReplace": True}


def make_group(sandbox):
    add_group(sandbox, "by-hand")


def make_provider(sandbox):
    sandbox.client("ecs").create_capacity_provider(**provider("shop-spot"))


def move_hosts_before_the_rollout(patch):
    patch.setattr(routes, "TRAITS", replace(routes.TRAITS, late_fields=()))


def lose_a_host(patch):
    conditions = writing._conditions
    patch.setattr(writing, "_conditions", lambda settings: conditions(settings | {"hosts": settings["hosts"][:1]}))


def do_not_wait_for_the_rule(patch):
    patch.setattr(routes, "TRAITS", replace(routes.TRAITS, settle_seconds=0))


def delete_under_a_blocked_service(patch):
    patch.setattr(removing, "_must_stay", lambda *_: False)
    patch.setattr("ebbtide.aws.neighbours.target_health", lambda *_: [])


def block_the_service(sandbox):
    sandbox.ecs.fail("DeleteService", "AccessDeniedException", "Not this one.", times=100)


def take_everything(patch):
    patch.setattr(planning, "_refusal", lambda *_: None)


def forget_to_delete(patch):
    patch.setattr(removing, "_remove", lambda *_: 0)


FAULTS = [
    (
        move_hosts_before_the_rollout,
        [routed(), routed("missing", host="new.example.com")],
        "a route keeps answering",
    ),
    (
        lose_a_host,
        [routed(), routed(hosts=["a.example.com", HOST], options=PRUNE_OR_REPLACE)],
        "a route keeps answering",
    ),
    (do_not_wait_for_the_rule, [routed(), routed(host="new.example.com")], "green means answering"),
    (delete_under_a_blocked_service, [routed(), block_the_service, TEARDOWN], "a group outlives its service"),
    (take_everything, [make_group, routed(targetGroup={"name": "by-hand"})], "nothing foreign"),
    (take_everything, [make_provider, PROVIDING], "nothing foreign"),
    (forget_to_delete, [routed(), TEARDOWN], "a green teardown leaves nothing"),
    (forget_to_delete, [PROVIDING, TEARDOWN], "a green teardown leaves nothing"),
]


@pytest.mark.parametrize(("fault", "story", "invariant"), FAULTS)
def test_the_invariants_catch(sandbox, monkeypatch, fault, story, invariant):
    sandbox.balancers.make_up_listener(LISTENER)
    providers.add_groups(sandbox, "shop")
    watch = Watch(sandbox)
    sandbox.intercept(before=watch.check_target)

    for index, step in enumerate(story):
        if index == len(story) - 1:
            watch.raise_first()
            fault(monkeypatch)
        if callable(step):
            step(sandbox)
        else:
            watch.requests[str(index)] = step
            sandbox.deploy(step | {"requestId": str(index)})

    with pytest.raises(Violation):
        watch.raise_first()
    assert invariant in {each.invariant for each in watch.violations}


def undo_nothing(patch):
    patch.setattr(undoing, "_put_back", lambda *_: None)


def keep_what_is_no_longer_named(patch):
    compare = capacity_providers.compare

    def without_resets(proposal):
        changes = {name: value for name, value in proposal.changes.items() if value is not None}
        return compare(replace(proposal, changes=changes))

    patch.setattr(capacity_providers, "compare", without_resets)


@pytest.mark.parametrize(
    ("fault", "check", "seed", "message"),
    [
        (undo_nothing, exact_undo.check_failure, 4, "undo is exact.*route/"),
        (keep_what_is_no_longer_named, path_independence.check, 13, "the path does not matter.*capacity-provider/"),
    ],
)
def test_the_oracles_catch(monkeypatch, fault, check, seed, message):
    fault(monkeypatch)

    with pytest.raises(Violation, match=message):
        check(seed)


def test_an_undone_creation_keeps_its_group_until_the_last_target_has_left(sandbox):
    sandbox.balancers.make_up_listener(LISTENER)
    sandbox.ecs.set_timing("web", start_seconds=200, stop_seconds=300)
    watch = Watch(sandbox)
    run = sandbox.send(web_stack(route=route()))
    sandbox.until(lambda: any(each["lastStatus"] == "RUNNING" for each in sandbox.ecs.tasks()))

    sandbox.act("cancel")

    assert sandbox.result(run).outcome == "CANCELLED"
    assert [call.error for call in sandbox.calls if call.operation == "DeleteTargetGroup"] == [None]
    watch.raise_first()
