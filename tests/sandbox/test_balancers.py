import pytest
from botocore.exceptions import ClientError

from tests.sandbox.probe import refused

HOST = "shop.example.com"
OURS = [{"Key": "owner", "Value": "us"}]
DELAY = "deregistration_delay.timeout_seconds"


def forward(*groups):
    weights = [{"TargetGroupArn": arn, "Weight": int(arn == groups[0])} for arn in groups]
    return [{"Type": "forward", "ForwardConfig": {"TargetGroups": weights}}]


def hosts(*names):
    return [{"Field": "host-header", "HostHeaderConfig": {"Values": list(names)}}]


class Edge:
    def __init__(self, probe):
        self.probe, self.elb, self.ecs = probe, probe.client("elbv2"), probe.client("ecs")
        self.listener = probe.balancers.create_listener()
        self.vpc = self.elb.describe_load_balancers()["LoadBalancers"][0]["VpcId"]

    def group(self, name="web", **more):
        settings = {"Protocol": "HTTP", "Port": 80, "VpcId": self.vpc, "TargetType": "ip"} | more
        return self.elb.create_target_group(Name=name, **settings)["TargetGroups"][0]["TargetGroupArn"]

    def rule(self, group, priority=1, **more):
        settings = {"ListenerArn": self.listener, "Conditions": hosts(HOST), "Actions": forward(group)} | more
        return self.elb.create_rule(Priority=priority, **settings)["Rules"][0]["RuleArn"]

    def read(self, rule):
        return self.elb.describe_rules(RuleArns=[rule])["Rules"][0]

    def weights(self, rule):
        return [each["Weight"] for each in self.read(rule)["Actions"][0]["ForwardConfig"]["TargetGroups"]]

    def register(self, image="web:1"):
        container = {"name": "web", "image": image, "portMappings": [{"containerPort": 80}]}
        size = {"networkMode": "awsvpc", "cpu": "256", "memory": "512"}
        self.ecs.register_task_definition(family="web", containerDefinitions=[container], **size)

    def serve(self, group, configuration=None, **balancer):
        self.ecs.create_cluster()
        self.register()
        self.ecs.create_service(
            serviceName="web",
            taskDefinition="web",
            desiredCount=2,
            launchType="FARGATE",
            networkConfiguration={"awsvpcConfiguration": {"subnets": ["subnet-1"]}},
            loadBalancers=[{"targetGroupArn": group, "containerName": "web", "containerPort": 80, **balancer}],
            deploymentConfiguration=configuration or {},
        )

    def release(self):
        self.register()
        self.ecs.update_service(service="web", taskDefinition="web")

    def service(self):
        return self.probe.ecs.service("default", "web")

    def answer(self):
        return self.probe.balancers.answer(self.listener, HOST)


@pytest.fixture
def edge(probe):
    return Edge(probe)


def test_a_group_is_shared_by_name_and_keeps_its_first_tags(edge):
    elb, group = edge.elb, edge.group(Tags=OURS)
    assert edge.group(Tags=[{"Key": "owner", "Value": "them"}], HealthCheckIntervalSeconds=30) == group
    assert elb.describe_tags(ResourceArns=[group])["TagDescriptions"][0]["Tags"] == OURS
    with refused("DuplicateTargetGroupName"):
        edge.group(HealthCheckPath="/up")
    for wrong in ({"name": "-web"}, {"name": "w" * 33}, {"HealthCheckIntervalSeconds": 5}):
        with refused("ValidationError"):
            edge.group(**wrong)

    elb.modify_target_group(TargetGroupArn=group, HealthyThresholdCount=2)
    expected = {"HealthyThresholdCount": 2, "HealthCheckTimeoutSeconds": 5, "Matcher": {"HttpCode": "200"}}
    expected |= {"ProtocolVersion": "HTTP1", "IpAddressType": "ipv4", "HealthCheckPath": "/", "LoadBalancerArns": []}
    assert expected.items() <= elb.describe_target_groups(Names=["web"])["TargetGroups"][0].items()
    with refused("ValidationError"):
        elb.modify_target_group_attributes(TargetGroupArn=group, Attributes=[{"Key": "delay", "Value": "1"}])
    assert {"Key": DELAY, "Value": "300"} in elb.describe_target_group_attributes(TargetGroupArn=group)["Attributes"]


def test_a_rule_ties_its_groups_to_one_balancer(edge, probe):
    elb, group, idle = edge.elb, edge.group(), edge.group("idle")
    rule = edge.rule(group, Actions=forward(group, idle))
    with refused("ResourceInUse"):
        elb.delete_target_group(TargetGroupArn=idle)
    with refused("TargetGroupAssociationLimit"):
        edge.rule(idle, ListenerArn=probe.balancers.create_listener("other"))
    made_up = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:listener/app/far/1/2"
    probe.balancers.make_up_listener(made_up, vpc_id="vpc-0123")
    with refused("InvalidConfigurationRequest"):
        edge.rule(edge.group("near"), ListenerArn=made_up)
    assert ":listener-rule/app/far/1/2/" in edge.rule(edge.group("far", VpcId="vpc-0123"), ListenerArn=made_up)
    assert elb.describe_listeners(ListenerArns=[made_up])["Listeners"][0]["Port"] == 443

    elb.modify_rule(RuleArn=rule, Actions=forward(group))
    elb.delete_target_group(TargetGroupArn=idle)
    read = edge.read(rule)
    assert (read["Actions"][0]["TargetGroupArn"], read["Conditions"][0]["Values"]) == (group, [HOST])
    for conditions in (read["Conditions"], hosts(*"abcdef"), []):
        with refused("ValidationError"):
            edge.rule(group, 2, Conditions=conditions)
    elb.delete_rule(RuleArn=rule)
    with refused("RuleNotFound"):
        elb.delete_rule(RuleArn=rule)
    with refused("RuleNotFound"):
        elb.describe_tags(ResourceArns=[group, rule])


def test_priorities_and_quotas(edge, probe, monkeypatch):
    elb, group = edge.elb, edge.group()
    first, second = edge.rule(group, 9), edge.rule(group, 10)
    with refused("PriorityInUse"):
        edge.rule(group, 9)
    elb.set_rule_priorities(RulePriorities=[{"RuleArn": first, "Priority": 10}, {"RuleArn": second, "Priority": 9}])
    pages = elb.get_paginator("describe_rules").paginate(ListenerArn=edge.listener, PaginationConfig={"PageSize": 2})
    assert [[rule["Priority"] for rule in page["Rules"]] for page in pages] == [["9", "10"], ["default"]]
    assert edge.read(first)["Priority"] == "10"

    monkeypatch.setattr("ebbtide_sandbox._balancers.rules.GROUP_QUOTA", 1)
    with refused("TooManyUniqueTargetGroupsPerLoadBalancer"):
        edge.rule(edge.group("more"))
    probe.balancers.set_rule_quota(2)
    with refused("TooManyRules"):
        edge.rule(group)
    assert {"Name": "rules-per-application-load-balancer", "Max": "2"} in elb.describe_account_limits()["Limits"]


def test_ecs_refuses_a_group_that_cannot_serve(edge):
    group = edge.group(TargetType="instance")
    with pytest.raises(ClientError, match="does not have an associated load balancer"):
        edge.serve(group)
    edge.rule(group)
    with pytest.raises(ClientError, match="incompatible with the awsvpc network mode"):
        edge.serve(group)


def test_traffic_follows_rules_late_and_targets_at_once(edge, probe):
    group, watch = edge.group(), probe.balancers.watch(edge.listener, HOST)
    rule = edge.rule(group)
    edge.serve(group)
    statuses = []
    for seconds in (9, 30, 1):
        probe.advance(seconds)
        statuses.append(edge.answer().status)
    assert statuses == [404, 503, 200]

    edge.release()
    probe.advance(300)
    assert (edge.answer().revisions, edge.answer().services) == ({"web:2"}, {"web"})
    assert edge.service()["deployments"][0]["rolloutState"] == "IN_PROGRESS"  # The old targets are still draining.

    start = probe.now
    edge.elb.delete_rule(RuleArn=rule)
    probe.advance(3)
    edge.rule(group)
    probe.advance(60)
    edge.ecs.update_service(service="web", desiredCount=0)
    probe.advance(60)
    assert watch.outages == [(start + 10, start + 13, 404), (start + 63, None, 503)]


def test_a_group_that_goes_first_stalls_deployments_and_draining(edge, probe):
    group = edge.group()
    rule = edge.rule(group)
    edge.serve(group)
    probe.advance(60)
    edge.elb.delete_rule(RuleArn=rule)
    edge.elb.delete_target_group(TargetGroupArn=group)
    edge.release()
    probe.advance(900)
    assert edge.service()["deployments"][0]["rolloutState"] == "IN_PROGRESS"
    edge.ecs.delete_service(service="web", force=True)
    probe.advance(900)
    assert edge.service()["status"] == "DRAINING"


def test_a_rule_that_lacks_the_alternate_group_is_refused(edge):
    blue = edge.group()
    advanced = {"alternateTargetGroupArn": edge.group("green"), "productionListenerRule": edge.rule(blue)}

    with pytest.raises(ClientError, match="testListenerRule is required"):
        edge.serve(blue, {"strategy": "BLUE_GREEN"}, advancedConfiguration=advanced)


@pytest.mark.parametrize(("seconds", "weights"), [(60, [5, 95]), (700, [100, 0]), (800, [100, 0])])
def test_a_canary_swaps_groups_and_a_rollback_swaps_back(edge, probe, seconds, weights):
    blue, green = edge.group(), edge.group("green")
    rule, watch = edge.rule(blue), probe.balancers.watch(edge.listener, HOST)
    advanced = {"alternateTargetGroupArn": green, "productionListenerRule": rule}
    edge.elb.modify_rule(RuleArn=rule, Actions=forward(blue, green))
    edge.serve(blue, {"strategy": "CANARY", "bakeTimeInMinutes": 2}, advancedConfiguration=advanced)
    probe.advance(900)
    assert (edge.weights(rule), "TargetGroupArn" in edge.read(rule)["Actions"][0]) == ([0, 100], False)

    edge.release()
    probe.advance(seconds)
    assert edge.weights(rule) == weights
    newest = edge.ecs.list_service_deployments(service="web")["serviceDeployments"][0]["serviceDeploymentArn"]
    edge.ecs.stop_service_deployment(serviceDeploymentArn=newest, stopType="ROLLBACK")
    probe.advance(900)
    assert (edge.weights(rule), edge.answer().revisions, watch.outages) == ([0, 100], {"web:1"}, [])

    edge.elb.modify_rule(RuleArn=rule, Actions=forward(blue, green))
    probe.advance(10)
    assert edge.answer().status == 503


def test_a_policy_can_confine_a_caller_to_what_it_tagged(edge, probe):
    theirs = edge.rule(edge.group("theirs"))

    def allow(actions, resource, key, value):
        actions = [f"elasticloadbalancing:{each}" for each in actions]
        condition = {"StringLike": {key: value}}
        return {"Effect": "Allow", "Action": actions, "Resource": resource, "Condition": condition}

    statements = [
        allow(["Create*"], [edge.listener, "arn:*:*:*:*:targetgroup/web/*"], "aws:RequestTag/owner", "us"),
        allow(["DeleteRule"], "arn:*:*:*:*:listener-rule/*", "aws:ResourceTag/owner", "us"),
        allow(["AddTags"], "*", "elasticloadbalancing:CreateAction", "Create*"),
    ]
    probe.restrict_client({"Statement": statements[:2]})
    with refused("AccessDenied"):
        edge.group(Tags=OURS)
    probe.restrict_client({"Statement": statements})
    edge.elb.delete_rule(RuleArn=edge.rule(edge.group(Tags=OURS), 2, Tags=OURS))
    with refused("AccessDenied"):
        edge.elb.add_tags(ResourceArns=[theirs], Tags=OURS)
    with refused("AccessDenied"):
        edge.elb.delete_rule(RuleArn=theirs)
