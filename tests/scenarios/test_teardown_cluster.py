import pytest

from tests.driver import codes
from tests.scenarios.bystanders import calls_of, deleted, foreign_service, foreign_task, named, seconds, service_names
from tests.stacks import ACCOUNT, definition, ec2_definition, ec2_service, role, service, stack, task, web_stack


def on_instances(sandbox, count=2):
    sandbox.ecs.add_instances("shop", count)
    sandbox.given(stack(taskDefinitions=[ec2_definition()], services=[ec2_service()]))


def instances(sandbox):
    """The status of each, by resource."""
    ecs = sandbox.client("ecs")
    arns = ecs.list_container_instances(cluster="shop")["containerInstanceArns"]
    found = ecs.describe_container_instances(cluster="shop", containerInstances=arns)["containerInstances"]
    return {f"container-instance/{each['containerInstanceArn'].rpartition('/')[2]}": each["status"] for each in found}


def add_managed_provider(sandbox):
    launch = {
        "ec2InstanceProfileArn": f"arn:aws:iam::{ACCOUNT}:instance-profile/pool",
        "networkConfiguration": {"subnets": ["subnet-0a1b2c3d"]},
    }
    managed = {"infrastructureRoleArn": role("pool"), "instanceLaunchTemplate": launch}
    sandbox.client("ecs").create_capacity_provider(name="pool", cluster="shop", managedInstancesProvider=managed)


def neighbour(name="blog"):
    return stack(name, cluster="shop", taskDefinitions=[definition(name)], services=[service(name)])


def test_each_passing_refusal_to_delete_the_cluster_is_waited_out(sandbox):
    sandbox.given(web_stack())
    refusals = [f"ClusterContains{what}Exception" for what in ("Services", "Tasks", "ContainerInstances")]
    for code in [*refusals, "UpdateInProgressException"]:
        sandbox.ecs.fail("DeleteCluster", code, "Not yet.", times=2)

    assert (sandbox.teardown().outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert {call.error for call in calls_of(sandbox, "DeleteCluster")} == {*refusals, "UpdateInProgressException", None}


def test_a_refusal_that_lasts_until_the_deadline_is_quoted(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.fail("DeleteCluster", "ClusterContainsTasksException", "Tasks are active.", times=None)

    result = sandbox.teardown(timeoutSeconds=70)

    assert (result.outcome, named(result.problems)) == ("BLOCKED", [("ClusterBusy", "cluster/shop")])
    assert "Tasks are active." in result.problems[0].evidence
    assert deleted(result) == ["service/web", "task-definition/web:1"]


def test_a_capacity_provider_that_holds_the_cluster_is_named_at_once(sandbox):
    sandbox.given(web_stack())
    add_managed_provider(sandbox)

    result = sandbox.teardown()

    assert (result.outcome, named(result.problems)) == (
        "BLOCKED",
        [("CapacityProviderHoldsCluster", "capacity-provider/pool")],
    )
    assert seconds(result) < 60
    sandbox.client("ecs").delete_capacity_provider(capacityProvider="pool")
    sandbox.advance(15)
    assert (sandbox.teardown().outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])


def test_an_auto_scaling_capacity_provider_outlives_the_cluster_and_is_named_only_if_ecs_objects(sandbox):
    ecs, group = (
        sandbox.client("ecs"),
        f"arn:aws:autoscaling:us-east-1:{ACCOUNT}:autoScalingGroup:1:autoScalingGroupName/a",
    )
    ecs.create_capacity_provider(name="spot", autoScalingGroupProvider={"autoScalingGroupArn": group})
    sandbox.given(web_stack() | {"cluster": {"clusterName": "shop", "capacityProviders": ["FARGATE", "spot"]}})
    sandbox.ecs.fail("DeleteCluster", "ClusterContainsCapacityProviderException")

    assert named(sandbox.teardown().problems) == [("CapacityProviderHoldsCluster", "capacity-provider/spot")]
    assert (sandbox.teardown().outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert ecs.describe_capacity_providers(capacityProviders=["spot"])["capacityProviders"][0]["status"] == "ACTIVE"


def test_foreign_services_keep_running_and_are_named_with_their_owners(sandbox):
    sandbox.given(web_stack())
    sandbox.given(neighbour())
    foreign_service(sandbox)

    result = sandbox.teardown()

    owners = {problem.resource: problem.evidence for problem in result.problems}
    assert (result.outcome, codes(result.problems)) == ("BLOCKED", ["ForeignService"] * 2)
    assert "stack blog" in owners["service/blog"] and "no stack" in owners["service/stray"]
    assert service_names(sandbox) == ["blog", "stray"] and sandbox.revisions() == ["blog:1", "stray:1"]
    assert sandbox.images("stray") == {"example/stray:v1"}

    assert sandbox.teardown("blog").outcome == "SUCCEEDED"
    assert (sandbox.teardown(evict=["stray"]).outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert sandbox.revisions() == ["stray:1"]


def test_evict_takes_only_what_matches_and_no_stack_owns(sandbox):
    sandbox.given(web_stack())
    sandbox.given(neighbour("job-blog"))
    elsewhere = [{"key": "ebbtide:installation", "value": "other"}, {"key": "ebbtide:stack", "value": "shop"}]
    foreign_service(sandbox, "job-theirs", tags=elsewhere)
    foreign_service(sandbox, "job-1")
    foreign_service(sandbox, "stray")

    result = sandbox.teardown(evict=["job-*"])

    assert service_names(sandbox) == ["job-blog", "job-theirs", "stray"]
    assert named(result.problems) == [("ForeignService", f"service/{name}") for name in service_names(sandbox)]


def test_a_service_that_took_the_name_of_an_owned_one_goes_only_when_evicted(sandbox):
    sandbox.given(web_stack())
    sandbox.client("ecs").delete_service(cluster="shop", service="web", force=True)
    sandbox.advance(30)
    foreign_service(sandbox, "web", taskDefinition="web:1")

    left = sandbox.teardown()
    assert (codes(left.problems), codes(left.warnings)) == (["ForeignService"], ["NotOwned", "RevisionKept"])
    assert (left.released, deleted(left), sandbox.revisions()) == ([], [], ["web:1"])

    evicted = sandbox.teardown(evict=["web"])
    assert (evicted.outcome, evicted.warnings, sandbox.revisions()) == ("SUCCEEDED", [], [])


def test_a_foreign_service_whose_drain_is_stuck_is_named_although_no_listing_shows_it(sandbox):
    sandbox.given(web_stack())
    foreign_service(sandbox)
    sandbox.ecs.block_drain("stray")
    sandbox.call_later(20, lambda: sandbox.client("ecs").delete_service(cluster="shop", service="stray", force=True))

    result = sandbox.teardown()

    assert (result.outcome, named(result.problems)) == ("BLOCKED", [("DrainStuck", "service/stray")])
    assert seconds(result) < 400


def test_registered_instances_block_until_they_are_released(sandbox):
    on_instances(sandbox, 12)

    blocked = sandbox.teardown()
    assert (blocked.outcome, set(instances(sandbox).values())) == ("BLOCKED", {"ACTIVE"})
    assert named(blocked.problems) == [("InstanceRegistered", each) for each in sorted(instances(sandbox))]
    assert "releaseInstances" in blocked.problems[0].remedy

    before = len(sandbox.calls)
    assert (sandbox.teardown(releaseInstances=True).outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert [call.operation for call in sandbox.ecs_writes(before) if not call.error] == (
        ["UpdateContainerInstancesState"] * 2 + ["DeregisterContainerInstance"] * 12 + ["DeleteCluster"]
    )
    assert not any(call.params.get("force") for call in calls_of(sandbox, "DeregisterContainerInstance"))


def test_an_instance_that_still_has_tasks_is_waited_for(sandbox):
    on_instances(sandbox)
    sandbox.ecs.fail("DeregisterContainerInstance", "InvalidParameterException", "Found running tasks on it.", times=3)

    result = sandbox.teardown(releaseInstances=True)

    assert (result.outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert "Wait while instances drain" in sandbox.states(result.execution_arn)


def test_an_instance_that_cannot_be_deregistered_keeps_nothing_else(sandbox):
    on_instances(sandbox)
    sandbox.ecs.fail("DeregisterContainerInstance", "ClientException", "It is managed.")

    result = sandbox.teardown(releaseInstances=True)

    [left] = instances(sandbox)
    assert (result.outcome, named(result.problems), sandbox.revisions()) == ("BLOCKED", [("RefusedByAws", left)], [])


@pytest.mark.parametrize(("add", "code"), [(foreign_service, "ForeignService"), (foreign_task, "ForeignTask")])
def test_instances_are_not_touched_while_anything_foreign_runs(sandbox, add, code):
    on_instances(sandbox, 1)
    add(sandbox)

    result = sandbox.teardown(releaseInstances=True)

    assert (result.outcome, codes(result.problems)) == ("BLOCKED", [code, "InstanceRegistered"])
    assert list(instances(sandbox).values()) == ["ACTIVE"]


def test_nothing_else_is_touched_in_a_cluster_that_the_stack_only_names(sandbox):
    sandbox.client("ecs").create_cluster(clusterName="shop")
    sandbox.ecs.add_instances("shop")
    foreign_service(sandbox)
    foreign_task(sandbox)
    sandbox.given(web_stack() | {"cluster": "shop"})
    before = len(sandbox.calls)

    result = sandbox.teardown(evict=["*"], releaseInstances=True)

    assert (result.outcome, service_names(sandbox), sandbox.ecs.active_clusters()) == ("SUCCEEDED", ["stray"], ["shop"])
    assert [call.operation for call in sandbox.ecs_writes(before)] == ["DeleteService", "DeregisterTaskDefinition"]


def leave_migration_running(sandbox, behaviour="long-running"):
    sandbox.ecs.set_image("example/migrate:v1", behaviour)
    deploy = sandbox.send(stack(taskDefinitions=[definition("migrate")], tasks=[task()]))
    sandbox.advance(40)
    sandbox.abort(deploy)
    sandbox.advance(70)


@pytest.mark.parametrize("behaviour", ["long-running", "stuck-pending"])
def test_the_stacks_own_task_is_stopped_and_awaited_and_anothers_is_named(sandbox, behaviour):
    leave_migration_running(sandbox, behaviour)
    theirs = foreign_task(sandbox, behaviour=behaviour)

    result = sandbox.teardown()

    assert (result.outcome, named(result.problems)) == ("BLOCKED", [("ForeignTask", theirs)])
    assert "cron" in result.problems[0].evidence
    own, other = sandbox.ecs.tasks()
    assert (own["lastStatus"], other["desiredStatus"]) == ("STOPPED", "RUNNING")


def test_a_task_that_cannot_be_stopped_is_named_and_holds_what_it_uses(sandbox):
    leave_migration_running(sandbox)
    sandbox.ecs.fail("StopTask", "ClientException", "No.")

    blocked = sandbox.teardown()
    assert (blocked.outcome, codes(blocked.problems), blocked.released) == ("BLOCKED", ["RefusedByAws"], [])

    finished = sandbox.teardown()
    assert (finished.outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])
    assert {each.id for each in finished.released} == {role("execution"), "sg-0a1b2c3d"}


def test_a_dry_run_lists_what_would_go_and_foresees_every_blocker(sandbox):
    on_instances(sandbox, 1)
    sandbox.given(neighbour())
    foreign_service(sandbox, "job-1")
    chore = foreign_task(sandbox)
    add_managed_provider(sandbox)
    before = len(sandbox.calls)

    plan = sandbox.teardown(dryRun=True, evict=["job-*"])

    assert (plan.outcome, plan.released, sandbox.ecs_writes(before)) == ("PLANNED", [], [])
    assert deleted(plan) == ["cluster/shop", "service/job-1", "service/web", "task-definition/web:1"]
    assert named(plan.problems) == [
        ("CapacityProviderHoldsCluster", "capacity-provider/pool"),
        ("ForeignService", "service/blog"),
        ("ForeignTask", chore),
        ("InstanceRegistered", *instances(sandbox)),
    ]
    assert named(sandbox.teardown(evict=["job-*"]).problems) == named(plan.problems)


def test_a_dry_run_without_blockers_lists_exactly_what_then_goes(sandbox):
    on_instances(sandbox)
    expected = ["cluster/shop", *sorted(instances(sandbox)), "service/web", "task-definition/web:1"]

    plan, result = sandbox.teardown(dryRun=True, releaseInstances=True), sandbox.teardown(releaseInstances=True)

    assert (plan.problems, result.outcome) == ([], "SUCCEEDED")
    assert deleted(plan) == deleted(result) == expected
