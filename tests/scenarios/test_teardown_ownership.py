import pytest

from tests.driver import codes
from tests.scenarios.bystanders import deleted, named, service_names
from tests.stacks import NETWORK, behind, definition, role, service, stack, target_group, web_stack


def released(result):
    return {(each.type, each.id) for each in result.released}


@pytest.mark.parametrize("vanishes", [False, True])
def test_a_teardown_succeeds_when_everything_was_deleted_by_hand(sandbox, vanishes):
    sandbox.given(web_stack())
    sandbox.ecs.switch(inactive_vanishes_at_once=vanishes)
    ecs = sandbox.client("ecs")
    ecs.delete_service(cluster="shop", service="web", force=True)
    sandbox.advance(300)
    ecs.delete_cluster(cluster="shop")
    ecs.deregister_task_definition(taskDefinition="web:1")
    before = len(sandbox.calls)

    result = sandbox.teardown()

    assert (result.outcome, result.problems, sandbox.ecs_writes(before)) == ("SUCCEEDED", [], [])
    assert sandbox.store.claims.in_cluster("shop") == {}


def test_a_second_teardown_and_one_of_an_unknown_stack_succeed_and_write_nothing(sandbox):
    sandbox.given(web_stack())
    sandbox.teardown()
    before = len(sandbox.calls)

    results = [sandbox.teardown(), sandbox.teardown("never-was")]

    assert [(each.outcome, each.changes) for each in results] == [("SUCCEEDED", [])] * 2
    assert sandbox.ecs_writes(before) == []


def test_a_cluster_that_someone_made_again_under_the_same_name_stays(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.delete_cluster_while_draining("shop")
    sandbox.advance(60)
    sandbox.client("ecs").create_cluster(clusterName="shop")

    result = sandbox.teardown()

    assert (result.outcome, named(result.warnings)) == ("SUCCEEDED", [("NotOwned", "cluster/shop")])
    assert sandbox.ecs.active_clusters() == ["shop"]


def test_only_the_stacks_own_revisions_of_a_shared_family_are_deregistered(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.given(web_stack("v1", name="blog"))
    sandbox.client("ecs").register_task_definition(**definition("web", "by-hand"))
    sandbox.given(web_stack("v2"))

    assert sandbox.teardown().outcome == "SUCCEEDED"

    assert (sandbox.revisions(), sandbox.ecs.active_clusters()) == (["web:2", "web:3"], ["blog"])


def test_a_revision_that_another_stack_serves_stays_until_that_has_gone(sandbox):
    sandbox.given(web_stack())
    sandbox.given(stack("blog", services=[service("web", taskDefinition="web:1")]))

    for result in (sandbox.teardown(dryRun=True), sandbox.teardown()):
        assert named(result.warnings) == [("RevisionKept", "task-definition/web:1")]
        assert (result.problems, deleted(result)) == ([], ["cluster/shop", "service/web"])
    sandbox.teardown("blog")
    assert sandbox.revisions() == ["web:1"]

    assert (sandbox.teardown().outcome, sandbox.revisions()) == ("SUCCEEDED", [])


def test_a_revision_that_cannot_be_deregistered_is_named_and_a_repeat_takes_it(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.given(web_stack("v2"))
    sandbox.ecs.fail("DeregisterTaskDefinition", "ClientException", "No.")

    result = sandbox.teardown()

    assert (result.outcome, named(result.problems)) == ("BLOCKED", [("RefusedByAws", "task-definition/web:1")])
    assert sandbox.revisions() == ["web:1"]
    assert (sandbox.teardown().outcome, sandbox.revisions()) == ("SUCCEEDED", [])


def balanced_target_group(sandbox):
    ec2, elb = sandbox.client("ec2"), sandbox.client("elbv2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
    balancer = elb.create_load_balancer(Name="front", Subnets=[subnet])["LoadBalancers"][0]["LoadBalancerArn"]
    port = {"Protocol": "HTTP", "Port": 80}
    group = elb.create_target_group(Name="web", VpcId=vpc, TargetType="ip", **port)["TargetGroups"][0]["TargetGroupArn"]
    elb.create_listener(LoadBalancerArn=balancer, DefaultActions=[{"Type": "forward", "TargetGroupArn": group}], **port)
    return balancer, group


def test_resources_are_released_only_once_the_tasks_have_stopped(sandbox):
    balancer, group = balanced_target_group(sandbox)
    sandbox.client("ecs").create_cluster(clusterName="shop")
    sandbox.ecs.set_timing("web", stop_seconds=100)
    web = service(loadBalancers=[behind("web")[0] | {"targetGroupArn": group}])
    sandbox.given(stack(cluster="shop", taskDefinitions=[definition(taskRoleArn=role("app"))], services=[web]))

    early = sandbox.teardown(timeoutSeconds=60)
    assert (early.outcome, codes(early.problems), early.released) == ("BLOCKED", ["TaskNotStopped"] * 2, [])
    assert service_names(sandbox) == []

    result = sandbox.teardown()
    assert {task["lastStatus"] for task in sandbox.ecs.tasks()} == {"STOPPED"}
    assert released(result) == {
        ("loadBalancer", balancer),
        ("targetGroup", group),
        ("role", role("app")),
        ("role", role("execution")),
        ("securityGroup", "sg-0a1b2c3d"),
    }


def test_what_a_blocked_service_shares_with_a_deleted_one_is_not_released(sandbox):
    network = {
        "awsvpcConfiguration": NETWORK["awsvpcConfiguration"] | {"securityGroups": ["sg-0a1b2c3d", "sg-0aaaaaaa"]}
    }
    services = [
        service("web", loadBalancers=behind("web")),
        service("api", loadBalancers=behind("api"), networkConfiguration=network),
    ]
    sandbox.given(stack(taskDefinitions=[definition(), definition("api", taskRoleArn=role("api"))], services=services))
    sandbox.ecs.block_drain("web")

    result = sandbox.teardown()

    assert released(result) == {
        ("targetGroup", target_group("api")),
        ("role", role("api")),
        ("securityGroup", "sg-0aaaaaaa"),
    }
