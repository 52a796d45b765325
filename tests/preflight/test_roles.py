import json

import pytest

from ebbtide.decisions.preflight.roles import SCHEDULER, TASKS, trusted_principals


def allow(service=TASKS, **changes):
    return {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": service}, **changes}


def create_role(world, name, service, path="/"):
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allow(service)]})
    return world.iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=policy)["Role"]["Arn"]


def test_a_role_is_found_by_arn_or_name_and_under_its_path(world):
    arn = create_role(world, "app", TASKS, "/team/shop/")
    for role in (arn, "app", "/team/shop/app"):
        assert world.check(taskRoleArn=role) == []
    assert world.check(taskRoleArn=arn.replace("team/shop/", "")) == ["RoleNotAssumable warns"]
    assert arn in world.problems[0].evidence


def test_a_missing_role_is_rejected_with_a_word_on_new_ones(world):
    assert world.check(executionRoleArn="nobody") == ["RoleNotAssumable rejects"]
    assert "some seconds" in world.problems[0].remedy


def test_each_use_of_a_role_needs_its_own_principal(world):
    for_tasks, for_ecs = create_role(world, "tasks", TASKS), create_role(world, "ecs", SCHEDULER)

    def task_uses(role):
        return [{"taskRoleArn": role}, {"executionRoleArn": role}, {"settings": {"overrides": {"taskRoleArn": role}}}]

    def ecs_uses(role):
        held = {"roleArn": role}
        uses = [
            {"role": role},
            {"deploymentConfiguration": {"lifecycleHooks": [held]}},
            {"loadBalancers": [{"advancedConfiguration": held}]},
            {"volumeConfigurations": [{"managedEBSVolume": held}]},
            {"serviceConnectConfiguration": {"services": [{"tls": held}]}},
            {"vpcLatticeConfigurations": [held]},
        ]
        return [{"settings": settings} for settings in uses]

    for use in task_uses(for_tasks) + ecs_uses(for_ecs):
        assert world.check(**use) == [], use
    for use in task_uses(for_ecs) + ecs_uses(for_tasks):
        assert world.check(**use) == ["RoleNotAssumable rejects"], use


def test_the_service_linked_role_need_not_exist_yet(world):
    assert world.check(settings={"role": "aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS"}) == []


@pytest.mark.parametrize(
    ("statements", "trusted"),
    [
        (allow(), [TASKS]),
        ([allow([SCHEDULER, TASKS])], [TASKS, SCHEDULER]),
        ([allow("ec2.amazonaws.com")], []),
        ([allow(Action=["sts:TagSession", "STS:Assume*"])], [TASKS]),
        ([allow(Action="sts:AssumeRoleWithWebIdentity")], []),
        ([{"Effect": "Allow", "NotAction": "sts:TagSession", "Principal": {"Service": TASKS}}], [TASKS]),
        ([{"Effect": "Allow", "NotAction": "sts:*", "Principal": {"Service": TASKS}}], []),
        ([allow(Principal={"AWS": "*"})], [TASKS, SCHEDULER]),
        ([allow(Principal={"AWS": "arn:aws:iam::123456789012:root"})], []),
        ([allow(Condition={"StringEquals": {"aws:SourceAccount": "123456789012"}})], [TASKS]),
        ([allow(), allow(Effect="Deny")], []),
        ([allow(), allow(Effect="Deny", Condition={"StringNotEquals": {"aws:SourceAccount": "1"}})], [TASKS]),
    ],
)
def test_a_trust_policy_is_read_with_the_benefit_of_the_doubt(statements, trusted):
    assert trusted_principals({"Statement": statements}) == trusted
