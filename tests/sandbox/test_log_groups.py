import pytest

from tests.sandbox.probe import refused
from tests.sandbox.test_ecs_neighbours import create_service

NAME = "/ecs/shop"
ARN = f"arn:aws:logs:us-east-1:123456789012:log-group:{NAME}"
KEY = "arn:aws:kms:us-east-1:123456789012:key/1"


@pytest.fixture
def logs(probe):
    client = probe.client("logs")
    client.create_log_group(logGroupName=NAME, tags={"owner": "shop"})
    return client


def described(logs, **filters):
    return logs.describe_log_groups(**filters or {"logGroupIdentifiers": [NAME]})["logGroups"]


def test_a_group_is_created_once_under_a_valid_name(probe, logs):
    for name in ("aws/shop", "a b", "a:b", "a" * 513):
        with refused("InvalidParameterException"):
            logs.create_log_group(logGroupName=name)
    with refused("ResourceAlreadyExistsException"):
        logs.create_log_group(logGroupName=NAME, logGroupClass="INFREQUENT_ACCESS")

    (group,) = described(logs)
    assert (group["arn"], group["logGroupArn"], group["logGroupClass"]) == (f"{ARN}:*", ARN, "STANDARD")
    assert probe.log_groups.group(NAME) == group | {"tags": {"owner": "shop"}}
    assert NAME in probe.log_groups.names()


def test_retention_takes_only_the_listed_days_and_can_be_cleared(logs):
    with refused("InvalidParameterException"):
        logs.put_retention_policy(logGroupName=NAME, retentionInDays=10)
    logs.put_retention_policy(logGroupName=NAME, retentionInDays=14)
    assert described(logs)[0]["retentionInDays"] == 14
    logs.delete_retention_policy(logGroupName=NAME)
    assert "retentionInDays" not in described(logs)[0]


def test_an_account_policy_hides_the_groups_own_retention(probe, logs):
    def shown():
        return [described(logs)[0].get(key) for key in ("retentionInDays", "retentionPolicyName")]

    probe.log_groups.override_retention(365)
    logs.put_retention_policy(logGroupName=NAME, retentionInDays=7)
    assert shown() == [365, "account-retention"]
    probe.log_groups.override_retention(0)
    assert shown() == [None, "account-retention"]
    probe.log_groups.override_retention(None)
    assert shown() == [7, None]


def test_protection_blocks_deletion_until_it_is_lifted(probe, logs):
    logs.create_log_group(logGroupName="kept", deletionProtectionEnabled=True)
    logs.put_log_group_deletion_protection(logGroupIdentifier=ARN, deletionProtectionEnabled=True)
    for name in ("kept", NAME):
        with refused("ValidationException"):
            logs.delete_log_group(logGroupName=name)
        logs.put_log_group_deletion_protection(logGroupIdentifier=name, deletionProtectionEnabled=False)
        logs.delete_log_group(logGroupName=name)
        assert probe.log_groups.group(name) is None
    with refused("ResourceNotFoundException"):
        logs.delete_log_group(logGroupName=NAME)


def test_a_group_that_is_created_again_inherits_nothing(probe, logs):
    logs.delete_log_group(logGroupName=NAME)
    logs.create_log_group(logGroupName=NAME, logGroupClass="INFREQUENT_ACCESS")
    group = probe.log_groups.group(NAME)
    assert (group["tags"], group["logGroupClass"]) == ({}, "INFREQUENT_ACCESS")


def test_a_key_is_associated_by_its_arn(logs):
    with refused("InvalidParameterException"):
        logs.associate_kms_key(logGroupName=NAME, kmsKeyId="alias/logs")
    logs.associate_kms_key(logGroupName=NAME, kmsKeyId=KEY)
    assert described(logs)[0]["kmsKeyId"] == KEY
    logs.disassociate_kms_key(logGroupName=NAME)
    assert "kmsKeyId" not in described(logs)[0]


def test_tag_calls_take_the_arn_without_its_star(logs):
    with refused("ValidationException"):
        logs.tag_resource(resourceArn=f"{ARN}:*", tags={"team": "a"})
    with refused("ResourceNotFoundException"):
        logs.list_tags_for_resource(resourceArn=f"{ARN}-gone")
    with refused("InvalidParameterException"):
        logs.tag_resource(resourceArn=ARN, tags={"team": "a,b"})
    logs.tag_resource(resourceArn=ARN, tags={"team": "a"})
    logs.untag_resource(resourceArn=ARN, tagKeys=["owner"])
    assert logs.list_tags_for_resource(resourceArn=ARN)["tags"] == {"team": "a"}


def test_groups_are_described_by_prefix_or_by_name(logs):
    logs.create_log_group(logGroupName=f"{NAME}-prod")
    pages = logs.get_paginator("describe_log_groups").paginate(logGroupNamePrefix=NAME, limit=1)
    assert [[group["logGroupName"] for group in page["logGroups"]] for page in pages] == [[NAME], [f"{NAME}-prod"]]
    assert [group["logGroupName"] for group in described(logs, logGroupIdentifiers=[NAME, "absent"])] == [NAME]
    for wrong in (
        {"logGroupIdentifiers": [NAME], "logGroupNamePrefix": NAME},
        {"logGroupIdentifiers": [f"group-{number}" for number in range(51)]},
        {"logGroupIdentifiers": [ARN]},
    ):
        with refused("InvalidParameterException"):
            described(logs, **wrong)


def test_a_starting_task_creates_a_bare_group_only_when_told_to(probe):
    ecs = create_service(probe)
    probe.advance(60)
    assert probe.log_groups.group("shop") is None

    definition = ecs.describe_task_definition(taskDefinition="web")["taskDefinition"]
    definition["containerDefinitions"][0]["logConfiguration"]["options"]["awslogs-create-group"] = "true"
    keys = ("family", "networkMode", "requiresCompatibilities", "cpu", "memory", "executionRoleArn")
    ecs.register_task_definition(**{key: definition[key] for key in (*keys, "containerDefinitions")})
    ecs.update_service(cluster="shop", service="web", taskDefinition="web")
    probe.advance(60)
    group = probe.log_groups.group("shop")
    assert (group["tags"], group.get("retentionInDays")) == ({}, None)
