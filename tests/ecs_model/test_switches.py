"""Each open question has a probe, and its switch changes what the probe sees."""

import pytest

from ebbtide_sandbox.ecs import EcsError
from ebbtide_sandbox.scenario import Switches
from tests.ecs_model.rig import BREAKER, Rig

IPE = "InvalidParameterException"


def create_again(rig, *, after=0, delete=False, **changes):
    request = {"taskDefinition": rig.register(), "clientToken": "t"}
    rig.create(**request)
    if delete:
        rig.delete()
    rig.advance(after)
    return rig.create(**request, **changes)["status"]


def create_cluster_again(rig):
    return rig.call("CreateCluster", clusterName="shop", tags=[{"key": "a"}])["cluster"]["status"]


def deleted(rig, after):
    rig.serve(tags=[{"key": "a"}])
    rig.delete()
    rig.advance(after)
    return rig.ecs.service("shop", "web") or {}


def delete_held_provider(rig):
    rig.call("CreateCapacityProvider", name="spot", autoScalingGroupProvider={"autoScalingGroupArn": "hosts"})
    rig.ecs.refuse_provider_deletion("spot", "held")
    return rig.call("DeleteCapacityProvider", capacityProvider="spot")["capacityProvider"]["updateStatus"]


def first_crash(rig):
    rig.create("app:crash", deploymentConfiguration=BREAKER)
    rig.advance(600)
    return rig.rollout()[0][1]


def threshold(rig):
    breaker = {"enable": True, "rollback": True, "thresholdConfiguration": {"type": "UNBOUNDED_PERCENT", "value": 50}}
    rig.create(desiredCount=5, deploymentConfiguration={"deploymentCircuitBreaker": breaker})
    return rig.record()["deploymentCircuitBreaker"]["threshold"]


def baking(rig):
    rig.serve(deploymentConfiguration={"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 5})
    return rig.rollout()[0][1]


def stopped(rig, deregister=False):
    old = rig.serve()["taskDefinition"]
    rig.update("app:2")
    if deregister:
        rig.call("DeregisterTaskDefinition", taskDefinition=old)
    rig.call("StopServiceDeployment", serviceDeploymentArn=rig.record()["serviceDeploymentArn"])
    rig.advance(90)
    return rig


def unchanged_update(rig):
    first_crash(rig)
    return rig.update(taskDefinition="web")["deployments"][0]["rolloutState"]


def no_surge(rig):
    return rig.create(deploymentConfiguration={"maximumPercent": 100, "minimumHealthyPercent": 0})["status"]


def deregister_twice(rig):
    arn = rig.register()
    return [rig.call("DeregisterTaskDefinition", taskDefinition=arn) for _ in range(2)][1]["taskDefinition"]["status"]


def delete_cluster(rig):
    return rig.shop("DeleteCluster")["cluster"]["status"]


def batch_message(rig):
    with pytest.raises(EcsError) as raised:
        rig.shop("DescribeServices", services=["web"] * 11)
    return "10" in raised.value.message


PROBES = {
    "service_token_expires": (lambda rig: create_again(rig, after=600), "ACTIVE", IPE),
    "service_token_ignores_changes": (lambda rig: create_again(rig, desiredCount=2), IPE, "ACTIVE"),
    "service_token_outlives_service": (lambda rig: create_again(rig, after=60, delete=True), "ACTIVE", "INACTIVE"),
    "create_cluster_refuses_differences": (create_cluster_again, "ACTIVE", IPE),
    "create_cluster_refuses_just_deleted_name": (
        lambda r: delete_cluster(r) and create_cluster_again(r),
        "ACTIVE",
        IPE,
    ),
    "cluster_deletes_while_draining": (
        lambda rig: deleted(rig, 1) and delete_cluster(rig),
        "ClusterContainsServicesException",
        "INACTIVE",
    ),
    "inactive_vanishes_at_once": (lambda rig: deleted(rig, 20).get("status"), "INACTIVE", None),
    "inactive_stays_forever": (lambda rig: deleted(rig, 86400).get("status"), None, "INACTIVE"),
    "inactive_keeps_tags": (lambda rig: len(deleted(rig, 20)["tags"]), 0, 1),
    "breaker_misses_exits": (first_crash, "FAILED", "IN_PROGRESS"),
    "unbounded_percent_rounds_down": (threshold, 3, 2),
    "failed_first_deployment_reads_in_progress": (first_crash, "FAILED", "IN_PROGRESS"),
    "blue_green_reads_completed_while_baking": (baking, "IN_PROGRESS", "COMPLETED"),
    "interrupted_deployments_are_silent": (lambda rig: len(stopped(rig).published("SERVICE_DEPLOYMENT_FAILED")), 1, 0),
    "rollback_needs_active_revision": (
        lambda rig: stopped(rig, deregister=True).record()["status"],
        "ROLLBACK_SUCCESSFUL",
        "ROLLBACK_FAILED",
    ),
    "unchanged_update_revives_failed": (unchanged_update, "FAILED", "IN_PROGRESS"),
    "omitted_rebalancing_is_refused": (no_surge, "ACTIVE", IPE),
    "repeated_deregister_is_refused": (deregister_twice, "INACTIVE", "ClientException"),
    "repeated_cluster_delete_is_refused": (
        lambda rig: delete_cluster(rig) and delete_cluster(rig),
        "INACTIVE",
        "ClusterNotFoundException",
    ),
    "refused_provider_delete_raises": (delete_held_provider, "DELETE_IN_PROGRESS", IPE),
    "limit_messages_are_terse": (batch_message, True, False),
}


@pytest.mark.parametrize("name", Switches.names())
def test_a_switch_gives_the_other_answer(name):
    probe, *expected = PROBES[name]

    def answer(on):
        rig = Rig()
        rig.ecs.switch(**{name: on})
        try:
            return probe(rig)
        except EcsError as error:
            return error.code

    assert [answer(False), answer(True)] == expected
