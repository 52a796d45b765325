import pytest

from tests.ecs_model.rig import BREAKER, Rig, invalid, refused

FIXED_PORT = {"portMappings": [{"containerPort": 80, "hostPort": 80}]}


@pytest.mark.parametrize(
    ("container", "complaint"),
    [
        ({"memory": 9000}, "has insufficient memory available"),
        ({"cpu": 3000}, "has insufficient CPU units available"),
        (FIXED_PORT, "is already using a port required by your task"),
    ],
)
def test_a_task_that_does_not_fit_waits_for_another_instance(rig, container, complaint):
    rig.ecs.add_instances("shop", 1)
    assert rig.serve(fargate=False, container=container, desiredCount=2)["runningCount"] == 1
    assert rig.said(complaint)

    rig.ecs.add_instances("shop", 1)
    rig.advance(20)
    assert rig.rollout() == [("PRIMARY", "COMPLETED")]


def test_an_empty_cluster_trips_the_breaker(rig):
    rig.create(fargate=False, deploymentConfiguration=BREAKER)
    rig.advance(600)

    assert rig.said("No Container Instances were found in your cluster.")
    assert rig.rollout() == [("PRIMARY", "FAILED")]


@pytest.mark.parametrize(("least", "state"), [(0, "COMPLETED"), (100, "IN_PROGRESS")])
def test_a_fixed_port_rolls_only_if_the_old_task_may_stop_first(rig, least, state):
    rig.ecs.add_instances("shop", 1)
    rig.serve(fargate=False, container=FIXED_PORT, deploymentConfiguration={"minimumHealthyPercent": least})
    rig.update("app:2", fargate=False, container=FIXED_PORT)
    rig.advance(600)

    assert rig.rollout()[0] == ("PRIMARY", state)


def test_a_draining_instance_keeps_its_task_until_a_replacement_is_healthy(rig):
    (first,) = rig.ecs.add_instances("shop", 1)
    rig.serve(fargate=False)
    rig.shop("UpdateContainerInstancesState", containerInstances=[first], status="DRAINING")
    rig.advance(600)
    with invalid("Found running tasks on the instance."):
        rig.shop("DeregisterContainerInstance", containerInstance=first)

    (second,) = rig.ecs.add_instances("shop", 1)
    rig.advance(30)
    rig.shop("DeregisterContainerInstance", containerInstance=first)

    assert [task["containerInstanceArn"] for task in rig.tasks()] == [second]
    assert rig.shop("ListContainerInstances")["containerInstanceArns"] == [second]


def test_a_daemon_runs_once_on_each_instance_and_needs_no_force(rig):
    assert rig.serve(fargate=False, schedulingStrategy="DAEMON", desiredCount=None)["desiredCount"] == 0
    arns = rig.ecs.add_instances("shop", 3)
    rig.advance(30)
    rig.update("app:2", fargate=False)
    rig.advance(30)

    placed = [(task["containerInstanceArn"], task["containers"][0]["image"]) for task in rig.tasks()]
    assert (placed, rig.rollout()) == ([(arn, "app:2") for arn in arns], [("PRIMARY", "COMPLETED")])
    with invalid("does not support a desired count"):
        rig.update(desiredCount=0)
    assert rig.shop("DeleteService", service="web")["service"]["status"] == "DRAINING"


def test_instances_from_the_scenario_hold_their_cluster_even_when_drained():
    rig = Rig(clusters={"sh*": {"instances": 2}})
    arns = rig.shop("ListContainerInstances")["containerInstanceArns"]
    rig.shop("UpdateContainerInstancesState", containerInstances=arns, status="DRAINING")

    described = rig.shop("DescribeContainerInstances", containerInstances=arns)["containerInstances"]
    assert [each["status"] for each in described] == ["DRAINING"] * 2
    with refused("ClusterContainsContainerInstancesException"):
        rig.shop("DeleteCluster")
