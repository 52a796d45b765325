import pytest
from botocore.exceptions import ClientError

from tests.sandbox.probe import refused
from tests.sandbox.test_ecs_neighbours import TARGET, create_service

BOUNDS = {"MinCapacity": 1, "MaxCapacity": 4}
GROUPS = "arn:aws:logs:us-east-1:123456789012:log-group:"
TARGETS = "arn:aws:application-autoscaling:us-east-1:123456789012:scalable-target/*"
FOR_ECS = {
    "application-autoscaling:service-namespace": "ecs",
    "application-autoscaling:scalable-dimension": "ecs:service:DesiredCount",
}
TAGGING, OWNED = {"aws:RequestTag/owner": "shop"}, {"aws:ResourceTag/owner": "shop"}


def allow(actions, resource="*", equals=None):
    return {"Effect": "Allow", "Action": actions, "Resource": resource, "Condition": {"StringEquals": equals or {}}}


REGISTERING = {
    "register": allow("application-autoscaling:RegisterScalableTarget", TARGETS, FOR_ECS | TAGGING),
    "tag": allow("application-autoscaling:TagResource", TARGETS, TAGGING),
    "role": allow(
        "iam:CreateServiceLinkedRole",
        "arn:aws:iam::*:role/aws-service-role/ecs.application-autoscaling.amazonaws.com/*",
        {"iam:AWSServiceName": "ecs.application-autoscaling.amazonaws.com"},
    ),
    "ecs": allow(["ecs:DescribeServices", "ecs:UpdateService"], "arn:aws:ecs:*:*:service/shop/*"),
    "alarms": allow(["cloudwatch:PutMetricAlarm", "cloudwatch:DescribeAlarms", "cloudwatch:DeleteAlarms"]),
}


@pytest.fixture
def api(probe):
    create_service(probe)
    return probe.client("application-autoscaling")


def restrict(probe, *statements):
    probe.restrict_client({"Statement": list(statements)})


def register(api, **more):
    return api.register_scalable_target(**TARGET, **BOUNDS, **{"Tags": {"owner": "shop"}} | more)["ScalableTargetARN"]


def test_a_first_registration_needs_and_uses_every_one_of_these_grants(probe, api):
    for left_out in REGISTERING:
        restrict(probe, *(statement for name, statement in REGISTERING.items() if name != left_out))
        with refused("ValidationException" if left_out in ("ecs", "alarms") else "AccessDeniedException"):
            register(api)
    assert probe.scaling.targets() == []

    probe.used_grants.clear()
    restrict(probe, *REGISTERING.values())
    register(api)
    assert probe.used_grants == {grant for grant in probe.granted if grant[0] == "client"}


def test_the_probe_names_what_is_lacking_and_is_not_met_by_a_grant_on_some_alarms(probe, api):
    narrow = REGISTERING["alarms"] | {"Resource": "arn:aws:cloudwatch:*:*:alarm:TargetTracking-*"}
    restrict(probe, *(REGISTERING | {"alarms": narrow}).values())
    with pytest.raises(ClientError, match="missing the following permissions: cloudwatch:PutMetricAlarm, cloudwatch"):
        register(api)


def test_the_linked_role_is_asked_for_once_and_a_named_role_must_be_passable(probe, api):
    register(api)
    api.deregister_scalable_target(**TARGET)
    restrict(probe, *(statement for name, statement in REGISTERING.items() if name != "role"))
    with pytest.raises(ClientError, match="iam:PassRole"):
        register(api, RoleARN="arn:aws:iam::123456789012:role/scaler")
    assert register(api)


def test_a_targets_tags_decide_who_may_change_it(probe, api):
    arn = register(api, Tags={"owner": "other"})
    restrict(probe, allow("application-autoscaling:*", TARGETS, OWNED))
    with refused("AccessDeniedException"):
        api.deregister_scalable_target(**TARGET)
    probe.restrict_client(None)
    api.tag_resource(ResourceARN=arn, Tags={"owner": "shop"})

    restrict(probe, allow("application-autoscaling:*", TARGETS, OWNED))
    with refused("AccessDeniedException"):
        api.describe_scalable_targets(ServiceNamespace="ecs")
    api.deregister_scalable_target(**TARGET)
    with refused("AccessDeniedException"):  # A target that is gone has no tags to meet the condition.
        api.deregister_scalable_target(**TARGET)


def test_tag_calls_and_describes_carry_no_namespace(probe, api):
    arn = register(api)
    restrict(probe, allow("application-autoscaling:*", equals=FOR_ECS))
    with refused("AccessDeniedException"):
        api.list_tags_for_resource(ResourceARN=arn)
    with refused("AccessDeniedException"):
        api.describe_scaling_policies(**TARGET)
    api.deregister_scalable_target(**TARGET)


def test_tagging_a_new_log_group_needs_its_own_grant_on_the_arn_without_a_star(probe):
    logs = probe.client("logs")
    create = allow("logs:CreateLogGroup", f"{GROUPS}shop:*", TAGGING)
    for tagging in ([], [allow("logs:TagResource", f"{GROUPS}shop:*")]):
        restrict(probe, create, *tagging)
        with pytest.raises(ClientError, match="logs:TagResource"):
            logs.create_log_group(logGroupName="shop", tags={"owner": "shop"})
    restrict(probe, create, allow("logs:TagResource", f"{GROUPS}shop", TAGGING))
    logs.create_log_group(logGroupName="shop", tags={"owner": "shop"})
    assert probe.log_groups.group("shop")["tags"] == {"owner": "shop"}


def test_a_log_groups_name_and_tags_bound_changes_but_not_describing(probe):
    logs = probe.client("logs")
    for name, owner in (("/ecs/shop", "shop"), ("/ecs/other", "other"), ("/else/shop", "shop")):
        logs.create_log_group(logGroupName=name, tags={"owner": owner})
    restrict(probe, allow("logs:*", f"{GROUPS}/ecs/*", OWNED))

    logs.put_log_group_deletion_protection(logGroupIdentifier=f"{GROUPS}/ecs/shop", deletionProtectionEnabled=False)
    assert logs.list_tags_for_resource(resourceArn=f"{GROUPS}/ecs/shop")["tags"] == {"owner": "shop"}
    for name in ("/ecs/other", "/else/shop"):
        with refused("AccessDeniedException"):
            logs.delete_log_group(logGroupName=name)
    with refused("AccessDeniedException"):
        logs.describe_log_groups(logGroupIdentifiers=["/ecs/shop"])
