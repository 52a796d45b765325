"""Capacity providers: the order in which ECS needs things, and its refusals that answer "success"."""

import pytest

from tests.driver import codes
from tests.stacks import ec2_definition, ec2_service, provider, stack


@pytest.fixture(autouse=True)
def groups(sandbox):
    for name in ("spot", "newer"):
        sandbox.ecs.add_auto_scaling_group(name, cluster="shop")


def on(name, tag="v1", *, options=None, **scaling):
    web = ec2_service(launchType=None, capacityProviderStrategy=[{"capacityProvider": name, "weight": 1}])
    sections = {"taskDefinitions": [ec2_definition(tag=tag)], "services": [web]}
    return stack(options=options, capacityProviders=[provider(name, **scaling)], **sections)


def providers(sandbox):
    listed = sandbox.client("ecs").describe_capacity_providers()["capacityProviders"]
    return sorted(each["name"] for each in listed if "autoScalingGroupProvider" in each)


def attached(sandbox):
    return sandbox.client("ecs").describe_clusters(clusters=["shop"])["clusters"][0]["capacityProviders"]


def test_a_cluster_deploys_from_one_request_and_its_teardown_leaves_no_instance(sandbox):
    sandbox.given(on("spot"))
    assert (sandbox.images(), attached(sandbox)) == ({"example/web:v1"}, ["spot"])
    assert sandbox.teardown(dryRun=True).problems == []

    result = sandbox.teardown()

    assert (result.outcome, result.warnings, providers(sandbox)) == ("SUCCEEDED", [], [])
    assert not sandbox.ecs.auto_scaling_group("spot").instances


def test_instances_that_managed_scaling_does_not_remove_are_released_and_named(sandbox):
    sandbox.ecs.add_auto_scaling_group("fixed", cluster="shop", min_size=1)
    sandbox.given(on("fixed"))

    result = sandbox.teardown()

    assert (result.outcome, codes(result.warnings), providers(sandbox)) == ("SUCCEEDED", ["InstancesLeftRunning"], [])


def test_services_move_to_a_new_provider_before_the_old_is_detached_and_deleted(sandbox):
    sandbox.given(on("spot"))
    listed = {"capacityProviders": ["spot", "FARGATE"], "defaultCapacityProviderStrategy": []}
    sandbox.client("ecs").put_cluster_capacity_providers(cluster="shop", **listed)
    sandbox.ecs.set_image("example/web:bad", "crash")

    failed = sandbox.deploy(on("newer", "bad", options={"prune": True}))
    assert (failed.outcome, providers(sandbox), sorted(attached(sandbox))) == (
        "ROLLED_BACK",
        ["spot"],
        ["FARGATE", "spot"],
    )

    sandbox.given(on("newer", options={"prune": True}))
    assert (providers(sandbox), sorted(attached(sandbox))) == (["newer"], ["FARGATE", "newer"])


def test_a_deletion_that_answers_success_and_fails_blocks_the_teardown(sandbox):
    sandbox.given(on("spot"))
    sandbox.ecs.refuse_provider_deletion("spot", "Something holds it.")

    blocked = sandbox.teardown(releaseInstances=True)

    assert (blocked.outcome, [each.resource for each in blocked.problems]) == ("BLOCKED", ["capacity-provider/spot"])
    assert "Something holds it." in blocked.problems[0].evidence
    assert "capacity-provider/spot" not in [each.resource for each in blocked.changes]
    sandbox.ecs.allow_provider_deletion("spot")
    assert (sandbox.teardown().outcome, providers(sandbox)) == ("SUCCEEDED", [])


def test_an_update_that_answers_success_and_fails_is_not_green(sandbox):
    sandbox.given(on("spot"))
    sandbox.ecs.fail_provider_update("spot", "The group is gone.")

    result = sandbox.deploy(on("spot", "v2", targetCapacity=80))

    assert (result.outcome.is_green, sandbox.images()) == (False, {"example/web:v1"})
    assert "The group is gone." in result.problems[0].evidence


def test_its_group_cannot_change(sandbox):
    sandbox.given(on("spot"))
    request = on("spot")
    request["capacityProviders"][0]["autoScalingGroupProvider"]["autoScalingGroupArn"] = "newer"

    assert codes(sandbox.deploy(request).problems) == ["CannotChange"]


def test_a_provider_is_neither_renamed_on_its_group_nor_left_on_a_cluster_that_is_given_up(sandbox):
    sandbox.given(on("spot"))
    renamed = on("newer", options={"prune": True})
    renamed["capacityProviders"][0]["autoScalingGroupProvider"]["autoScalingGroupArn"] = "spot"

    assert codes(sandbox.deploy(renamed).problems) == ["CannotChange"]
    assert codes(sandbox.deploy(on("spot") | {"cluster": "shop", "capacityProviders": []}).problems) == ["StillInUse"]
