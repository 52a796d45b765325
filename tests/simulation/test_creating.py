import pytest

from ebbtide_sandbox.calls import LostReply
from tests.driver import codes
from tests.stacks import NETWORK, behind, definition, ec2_definition, ec2_service, role, service, stack, web_stack


def assert_repeats_unchanged(sandbox, request):
    before = len(sandbox.calls)
    result = sandbox.deploy(request)
    assert (result.outcome, result.changes, result.drift) == ("UNCHANGED", [], [])
    assert sandbox.ecs_writes(before) == []


def calls_to(sandbox, operation):
    return [call for call in sandbox.ecs_writes() if call.operation == operation]


def test_one_run_registers_a_new_image_and_moves_the_service_to_it(sandbox):
    sandbox.given(web_stack("v1"))

    result = sandbox.given(web_stack("v2"))

    assert [(each.resource, each.change, each.fields) for each in result.changes] == [
        ("task-definition/web", "update", ["containerDefinitions[app].image"]),
        ("service/web", "update", ["taskDefinition"]),
    ]
    assert sandbox.service()["taskDefinition"].endswith("/web:2")
    assert sandbox.images() == {"example/web:v2"}


def test_a_family_a_revision_and_an_arn_name_the_same_thing(sandbox):
    arn = sandbox.client("ecs").register_task_definition(**definition())["taskDefinition"]["taskDefinitionArn"]
    sandbox.given(stack(services=[service(taskDefinition="web")]))

    for reference in ("web", "web:1", arn):
        assert_repeats_unchanged(sandbox, stack(services=[service(taskDefinition=reference)]))


def test_a_bare_family_never_means_another_stacks_revision(sandbox):
    sandbox.client("ecs").register_task_definition(**definition(tag="plain"))
    sandbox.given(web_stack("theirs", name="other"))

    sandbox.given(stack(services=[service()]))

    assert sandbox.images() == {"example/web:plain"}


@pytest.mark.parametrize("reference", ["nothing", "web:9", "web:1"])
def test_a_missing_or_deregistered_revision_is_rejected(sandbox, reference):
    sandbox.client("ecs").register_task_definition(**definition())
    sandbox.client("ecs").deregister_task_definition(taskDefinition="web:1")

    result = sandbox.deploy(stack(services=[service(taskDefinition=reference)]))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["TaskDefinitionMissing"])
    assert sandbox.ecs_writes() == []


def test_an_empty_host_volume_is_kept_as_given(sandbox):
    sandbox.ecs.add_instances("shop")
    volumes = [{"name": "scratch", "host": {}}]
    request = stack(taskDefinitions=[ec2_definition(volumes=volumes)], services=[ec2_service()])

    sandbox.given(request)

    assert calls_to(sandbox, "RegisterTaskDefinition")[0].params["volumes"] == volumes
    assert_repeats_unchanged(sandbox, request)


def test_every_fargate_setting_reaches_ecs(sandbox):
    network = {"subnets": ["subnet-0a", "subnet-0b"], "securityGroups": ["sg-0a"], "assignPublicIp": "ENABLED"}

    sandbox.given(web_stack(networkConfiguration={"awsvpcConfiguration": network}))

    (registered,) = sandbox.ecs.task_definitions()
    wanted = {"networkMode": "awsvpc", "cpu": "256", "memory": "512", "executionRoleArn": role("execution")}
    assert {key: registered[key] for key in wanted} == wanted
    assert sandbox.service()["launchType"] == "FARGATE"
    assert sandbox.service()["networkConfiguration"] == {"awsvpcConfiguration": network}


def test_a_size_that_fargate_lacks_is_rejected_with_the_nearest_ones(sandbox):
    result = sandbox.deploy(stack(taskDefinitions=[definition(memory="4096")], services=[service()]))

    (problem,) = result.problems
    assert (result.outcome, sandbox.ecs_writes()) == ("REJECTED", [])
    assert "2048" in problem.remedy
    assert "512" in problem.remedy


def test_spelling_out_the_default_launch_type_changes_nothing(sandbox):
    sandbox.ecs.add_instances("shop")
    implied = stack(taskDefinitions=[ec2_definition()], services=[ec2_service(launchType=None)])
    spelled = implied | {"services": [ec2_service(schedulingStrategy="REPLICA")]}
    sandbox.given(implied)

    for request in (implied, spelled, implied):
        assert_repeats_unchanged(sandbox, request)


def test_values_that_ecs_respells_deploy_and_then_repeat_unchanged(sandbox):
    sandbox.ecs.add_instances("shop", 2)
    entry = ec2_service(
        networkConfiguration={"awsvpcConfiguration": NETWORK["awsvpcConfiguration"] | {"assignPublicIp": "false"}},
        loadBalancers=behind("web"),
        placementStrategy=[{"type": "binpack", "field": "cpu"}],
    )
    request = stack(taskDefinitions=[ec2_definition(networkMode="awsvpc")], services=[entry])

    sandbox.given(request)

    assert sandbox.service()["networkConfiguration"]["awsvpcConfiguration"]["assignPublicIp"] == "DISABLED"
    assert sandbox.service()["placementStrategy"] == [{"type": "binpack", "field": "CPU"}]
    assert_repeats_unchanged(sandbox, request)


def test_one_service_listed_once_per_subnet_is_rejected_before_any_call(sandbox):
    entries = [service(networkConfiguration={"awsvpcConfiguration": {"subnets": [f"subnet-0{n}"]}}) for n in range(3)]

    result = sandbox.deploy(stack(taskDefinitions=[definition()], services=entries))

    (problem,) = result.problems
    assert (result.outcome, problem.code) == ("REJECTED", "DuplicateName")
    assert all(f"services[{index}]" in problem.evidence for index in range(3))
    assert "subnets" in problem.remedy
    assert [call for call in sandbox.calls if call.service == "ecs"] == []


@pytest.mark.parametrize("was_owned", [True, False])
def test_a_name_that_still_drains_is_waited_for_and_then_created(sandbox, was_owned):
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="shop")
    if was_owned:
        sandbox.given(web_stack("old") | {"cluster": "shop"})
    else:
        ecs.register_task_definition(**definition(tag="old"))
        ecs.create_service(cluster="shop", **service())
    sandbox.ecs.drain("web", seconds=200)
    ecs.delete_service(cluster="shop", service="web", force=True)
    deleted_at = sandbox.now

    sandbox.given(web_stack("v1") | {"cluster": "shop"})

    assert sandbox.service()["createdAt"] >= deleted_at + 200
    assert sandbox.images() == {"example/web:v1"}


@pytest.mark.parametrize("operation", ["CreateCluster", "RegisterTaskDefinition", "CreateService"])
def test_a_creation_whose_reply_was_lost_is_recognised_as_the_stacks_own(sandbox, operation):
    def lose_reply(call):
        if call.operation == operation:
            remove()
            raise LostReply

    remove = sandbox.intercept(after=lose_reply)

    sandbox.given(web_stack())

    assert [len(each["deployments"]) for each in sandbox.ecs.services()] == [1]
    assert_repeats_unchanged(sandbox, web_stack())
    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert (sandbox.ecs.active_clusters(), sandbox.revisions()) == ([], [])


def test_a_region_without_fargate_fails_at_once_with_that_cause(sandbox):
    sandbox.ecs.fail("CreateService", "UnsupportedFeatureException", "FARGATE is not supported here.", times=None)

    result = sandbox.deploy(web_stack())

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["UnsupportedInRegion"])
    assert "FARGATE is not supported here." in result.problems[0].evidence
    assert len(calls_to(sandbox, "CreateService")) == 1
    assert (result.finished_at - result.started_at).total_seconds() < 30


def test_a_daemon_is_never_sent_a_count_or_a_replicas_defaults(sandbox):
    def daemon(tag, **fields):
        entry = ec2_service(schedulingStrategy="DAEMON", desiredCount=None, **fields)
        return stack(cluster="hosts", taskDefinitions=[ec2_definition(tag=tag)], services=[entry])

    sandbox.client("ecs").create_cluster(clusterName="hosts")
    sandbox.ecs.add_instances("hosts", 3)
    sandbox.given(daemon("v1", deploymentConfiguration={"maximumPercent": 100, "minimumHealthyPercent": 50}))

    result = sandbox.given(daemon("v2"))

    configuration = sandbox.service(cluster="hosts")["deploymentConfiguration"]
    assert (configuration["maximumPercent"], configuration["minimumHealthyPercent"]) == (100, 0)
    assert [(each.images, each.running) for each in result.serving] == [({"app": "example/web:v2"}, 3)]
    assert_repeats_unchanged(sandbox, daemon("v2"))
    assert (sandbox.teardown().outcome, sandbox.ecs.services()) == ("SUCCEEDED", [])
    assert [call for call in sandbox.ecs_writes() if {"desiredCount", "placementStrategy"} & call.params.keys()] == []


def test_two_stacks_that_register_in_one_family_at_once_each_deploy_their_own_revision(sandbox):
    message = "Too many concurrent attempts to create a new revision of the specified family."
    sandbox.ecs.fail("RegisterTaskDefinition", "ClientException", message, times=3)

    arns = [sandbox.send(web_stack(name, name=name)) for name in ("red", "blue")]

    assert [sandbox.result(arn).outcome for arn in arns] == ["SUCCEEDED", "SUCCEEDED"]
    assert (sandbox.images(cluster="red"), sandbox.images(cluster="blue")) == (
        {"example/web:red"},
        {"example/web:blue"},
    )
    assert sandbox.revisions() == ["web:1", "web:2"]


def test_a_launch_type_gives_way_to_a_capacity_provider_in_place_and_back(sandbox):
    cluster = {"cluster": {"clusterName": "shop", "capacityProviders": ["FARGATE", "FARGATE_SPOT"]}}
    spot = web_stack(launchType=None, capacityProviderStrategy=[{"capacityProvider": "FARGATE_SPOT", "weight": 1}])
    sandbox.given(web_stack() | cluster)
    created_at = sandbox.service()["createdAt"]

    (change,) = sandbox.given(spot | cluster).changes

    assert (change.change, change.fields, change.restarts_tasks) == ("update", ["capacityProviderStrategy"], True)
    running = [task for task in sandbox.ecs.tasks() if task["desiredStatus"] == "RUNNING"]
    assert [task.get("capacityProviderName") for task in running] == ["FARGATE_SPOT"] * 2
    assert_repeats_unchanged(sandbox, spot | cluster)

    sandbox.given(web_stack() | cluster)
    assert (sandbox.service()["launchType"], sandbox.service()["createdAt"]) == ("FARGATE", created_at)


@pytest.mark.parametrize("controller", ["CODE_DEPLOY", "EXTERNAL"])
def test_a_change_that_the_controller_forbids_is_rejected_before_anything_is_registered(sandbox, controller):
    def controlled(tag, **fields):
        return web_stack(tag, deploymentController={"type": controller}, loadBalancers=behind("web"), **fields)

    sandbox.given(controlled("v1"))
    assert_repeats_unchanged(sandbox, controlled("v1"))
    before = len(sandbox.calls)

    result = sandbox.deploy(controlled("v2"))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["ControllerForbidsChange"])
    assert controller in result.problems[0].evidence
    assert "taskDefinition" in result.problems[0].evidence
    assert sandbox.ecs_writes(before) == []
    sandbox.given(controlled("v1", desiredCount=3))
    assert sandbox.service()["desiredCount"] == 3


def test_a_service_that_began_on_a_capacity_provider_needs_replacing_to_get_a_launch_type(sandbox):
    cluster = {"cluster": {"clusterName": "shop", "capacityProviders": ["FARGATE_SPOT"]}}
    strategy = [{"capacityProvider": "FARGATE_SPOT", "weight": 1}]
    sandbox.given(web_stack(launchType=None, capacityProviderStrategy=strategy) | cluster)

    result = sandbox.deploy(web_stack(options={"dryRun": True}) | cluster)

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["ReplaceNotAllowed"])
