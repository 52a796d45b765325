from tests.sandbox.probe import Probe, refused

GROUP = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef"
TARGET = {"ServiceNamespace": "ecs", "ResourceId": "service/shop/web", "ScalableDimension": "ecs:service:DesiredCount"}


def create_service(probe, image="web:1", **fields):
    ecs = probe.client("ecs")
    ecs.create_cluster(clusterName="shop")
    log = {"awslogs-group": "shop", "awslogs-region": "us-east-1", "awslogs-stream-prefix": "ecs"}
    container = {"name": "web", "image": image, "portMappings": [{"containerPort": 80}]}
    ecs.register_task_definition(
        family="web",
        networkMode="awsvpc",
        requiresCompatibilities=["FARGATE"],
        cpu="256",
        memory="512",
        executionRoleArn="arn:aws:iam::123456789012:role/run",
        containerDefinitions=[container | {"logConfiguration": {"logDriver": "awslogs", "options": log}}],
    )
    ecs.create_service(
        cluster="shop",
        serviceName="web",
        taskDefinition="web",
        desiredCount=2,
        launchType="FARGATE",
        networkConfiguration={"awsvpcConfiguration": {"subnets": ["subnet-1"]}},
        **fields,
    )
    return ecs


def test_a_waiter_sees_a_service_settle_and_its_targets_turn_healthy(probe):
    balancer = {"targetGroupArn": GROUP, "containerName": "web", "containerPort": 80}
    create_service(probe, loadBalancers=[balancer]).get_waiter("services_stable").wait(cluster="shop", services=["web"])
    probe.advance(120)
    targets = probe.client("elbv2").describe_target_health(TargetGroupArn=GROUP)["TargetHealthDescriptions"]
    assert [target["TargetHealth"]["State"] for target in targets] == ["healthy"] * 2
    assert probe.invoked("Listener")[0].event["detail-type"] == "ECS Task State Change"


def test_a_scenario_can_drop_ecs_events():
    with Probe({"events": {"drop": 1}}) as probe:
        create_service(probe)
        probe.advance(60)
        assert probe.events
        assert probe.invocations == []


def test_a_scalable_target_needs_its_service_and_goes_with_it(probe):
    scaling = probe.client("application-autoscaling")
    with refused("ValidationException"):
        scaling.register_scalable_target(**TARGET, MinCapacity=1, MaxCapacity=4)
    ecs = create_service(probe)
    scaling.register_scalable_target(**TARGET, MinCapacity=1, MaxCapacity=4)
    assert len(scaling.describe_scalable_targets(ServiceNamespace="ecs")["ScalableTargets"]) == 1
    ecs.delete_service(cluster="shop", service="web", force=True)
    probe.advance(120)
    assert scaling.describe_scalable_targets(ServiceNamespace="ecs")["ScalableTargets"] == []


def test_a_crashed_containers_log_can_be_read(probe):
    logs = probe.client("logs")
    create_service(probe, image="web:crash")
    probe.advance(60)
    stream = logs.describe_log_streams(logGroupName="shop")["logStreams"][0]["logStreamName"]
    assert logs.get_log_events(logGroupName="shop", logStreamName=stream)["events"]


def test_the_models_refusals_arrive_as_typed_errors(probe):
    with refused("ClusterNotFoundException"):
        probe.client("ecs").list_services(cluster="missing")
    assert probe.calls[-1].error == "ClusterNotFoundException"


def test_a_firing_alarm_fails_a_deployment(probe):
    alarms = {"alarmNames": [probe.outputs["Alarm"]], "enable": True, "rollback": False}
    ecs = create_service(probe, deploymentConfiguration={"alarms": alarms})
    probe.advance(600)
    ecs.update_service(cluster="shop", service="web", forceNewDeployment=True)
    probe.advance(10)
    probe.client("cloudwatch").set_alarm_state(AlarmName=probe.outputs["Alarm"], StateValue="ALARM", StateReason="x")
    probe.advance(120)
    assert probe.ecs.service("shop", "web")["deployments"][0]["rolloutState"] == "FAILED"


def test_a_lifecycle_hook_invokes_its_function(probe):
    function = probe.client("lambda").get_function(FunctionName=probe.outputs["Worker"])["Configuration"]
    hook = {"hookTargetArn": function["FunctionArn"], "roleArn": function["Role"], "lifecycleStages": ["PRE_SCALE_UP"]}
    ecs = create_service(probe, deploymentConfiguration={"strategy": "BLUE_GREEN", "lifecycleHooks": [hook]})
    probe.advance(600)
    ecs.update_service(cluster="shop", service="web", forceNewDeployment=True)
    probe.advance(60)
    assert probe.invoked("Worker")[0].event["lifecycleStage"] == "PRE_SCALE_UP"
