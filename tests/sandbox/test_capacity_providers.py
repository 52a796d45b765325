import pytest

from tests.ecs_model.rig import Rig, refused
from tests.sandbox import probe as calls
from tests.sandbox.test_iam_for_scaling_and_logs import OWNED, TAGGING, allow, restrict

SCALING = {"managedScaling": {"status": "ENABLED"}}
OWNER = [{"key": "owner", "value": "shop"}]


@pytest.fixture
def rig():
    rig = Rig(rateLimits=False)
    rig.ecs.add_auto_scaling_group("hosts", cluster="shop", max_size=2)
    create(rig, tags=OWNER)
    attach(rig, "spot")
    return rig


def create(rig, name="spot", group="hosts", tags=None, **settings):
    provider = {"autoScalingGroupArn": group} | SCALING | settings
    return rig.call("CreateCapacityProvider", name=name, autoScalingGroupProvider=provider, tags=tags)


def attach(rig, *names):
    strategy = [{"capacityProvider": name, "weight": 1} for name in names]
    rig.shop("PutClusterCapacityProviders", capacityProviders=list(names), defaultCapacityProviderStrategy=strategy)
    rig.advance(10)


def provider(rig):
    return rig.call("DescribeCapacityProviders", capacityProviders=["spot"], include=["TAGS"])["capacityProviders"][0]


def instances(rig):
    arns = rig.shop("ListContainerInstances")["containerInstanceArns"]
    return rig.shop("DescribeContainerInstances", containerInstances=arns)["containerInstances"] if arns else []


def delete(rig):
    rig.call("DeleteCapacityProvider", capacityProvider="spot")
    rig.advance(10)
    return provider(rig)["status"], provider(rig)["updateStatus"], provider(rig).get("updateStatusReason", "")


def test_tasks_wait_for_the_group_to_grow_and_empty_instances_go(rig):
    rig.serve(fargate=False, container={"memory": 8000}, desiredCount=3)
    assert [task["lastStatus"] for task in rig.tasks()] == ["PROVISIONING"] * 3

    rig.advance(150)
    assert rig.rollout() == [("PRIMARY", "COMPLETED")]
    assert [each["capacityProviderName"] for each in instances(rig)] == ["spot"] * 2

    rig.delete()
    assert 900 < rig.until(lambda: not instances(rig)) < 960
    assert rig.ecs.auto_scaling_group("hosts").instances == []


def test_a_task_beyond_the_groups_maximum_gives_up(rig):
    rig.run_task("job:1", fargate=False, container={"memory": 20000})
    rig.create(fargate=False, container={"memory": 16000}, desiredCount=3)
    rig.advance(1810)

    assert [task["stoppedReason"] for task in rig.tasks("STOPPED")] == ["TaskFailedToStart: RESOURCE:MEMORY"] * 2
    assert len(instances(rig)) == 2


def test_a_detached_providers_instances_hold_the_cluster_and_outlive_it(rig):
    rig.run_task(fargate=False)
    rig.advance(300)
    attach(rig)
    rig.advance(3600)
    with refused("ClusterContainsContainerInstancesException"):
        rig.shop("DeleteCluster")

    [left] = instances(rig)
    rig.shop("DeregisterContainerInstance", containerInstance=left["containerInstanceArn"])
    rig.shop("DeleteCluster")
    assert rig.ecs.auto_scaling_group("hosts").instances == [left["ec2InstanceId"]]


def test_a_groups_minimum_joins_a_later_cluster(rig):
    rig.ecs.add_auto_scaling_group("more", cluster="blog", min_size=2)
    rig.call("CreateCluster", clusterName="blog")
    rig.advance(1)

    assert len(rig.call("ListContainerInstances", cluster="blog")["containerInstanceArns"]) == 2


def test_termination_protection_needs_managed_scaling_and_a_protecting_group(rig):
    rig.ecs.add_auto_scaling_group("open", cluster="shop")
    arn = rig.ecs.add_auto_scaling_group("safe", cluster="shop", protects_instances=True)
    with refused("ClientException", "protection from scale in"):
        create(rig, "b", "open", managedTerminationProtection="ENABLED")
    with refused("ClientException", "managed scaling"):
        create(rig, "b", "safe", managedTerminationProtection="ENABLED", managedScaling={})

    created = create(rig, "b", "safe", managedTerminationProtection="ENABLED")["capacityProvider"]
    assert created["autoScalingGroupProvider"]["autoScalingGroupArn"] == arn


def test_an_update_takes_time_and_a_failed_one_changes_nothing(rig):
    rig.ecs.fail_provider_update("spot", "no")
    for ending in (("UPDATE_FAILED", "no", "ENABLED"), ("UPDATE_COMPLETE", None, "DISABLED")):
        rig.call("UpdateCapacityProvider", name="spot", autoScalingGroupProvider={"managedDraining": "DISABLED"})
        with refused("UpdateInProgressException"):
            delete(rig)
        rig.advance(10)
        now = provider(rig)
        draining = now["autoScalingGroupProvider"]["managedDraining"]
        assert (now["updateStatus"], now.get("updateStatusReason"), draining) == ending


def test_a_refused_deletion_answers_success_and_a_deleted_name_is_free(rig):
    status, update, reason = delete(rig)
    assert (status, update) == ("ACTIVE", "DELETE_FAILED") and "associated with cluster: shop" in reason

    attach(rig)
    rig.ecs.refuse_provider_deletion("spot", "held")
    assert delete(rig) == ("ACTIVE", "DELETE_FAILED", "held")
    rig.ecs.allow_provider_deletion("spot")
    assert delete(rig) == ("INACTIVE", "DELETE_COMPLETE", "")

    rig.ecs.stale_reads(5, exact=True)
    create(rig)
    assert provider(rig)["status"] == "INACTIVE"
    rig.advance(6)
    assert (provider(rig)["status"], provider(rig)["tags"]) == ("ACTIVE", [])


def test_iam_bounds_providers_by_group_and_by_tag(probe):
    ecs, providers = probe.client("ecs"), "arn:aws:ecs:*:*:capacity-provider/*"
    group = probe.ecs.add_auto_scaling_group("hosts", cluster="shop")
    ecs.create_capacity_provider(name="theirs", autoScalingGroupProvider={"autoScalingGroupArn": "other"})
    request = {"name": "spot", "autoScalingGroupProvider": {"autoScalingGroupArn": "hosts"}, "tags": OWNER}
    grants = [
        allow("ecs:CreateCapacityProvider", providers, TAGGING),
        allow("ecs:TagResource", providers, {"ecs:CreateAction": "CreateCapacityProvider"}),
        allow("autoscaling:CreateOrUpdateTags", group),
    ]
    for left_out in grants:
        restrict(probe, *(each for each in grants if each is not left_out))
        with calls.refused("AccessDeniedException"):
            ecs.create_capacity_provider(**request)

    restrict(probe, *grants, allow("ecs:DeleteCapacityProvider", providers, OWNED))
    ecs.create_capacity_provider(**request)
    with calls.refused("AccessDeniedException"):
        ecs.delete_capacity_provider(capacityProvider="theirs")
    deleted = ecs.delete_capacity_provider(capacityProvider="spot")["capacityProvider"]
    assert deleted["updateStatus"] == "DELETE_IN_PROGRESS"
