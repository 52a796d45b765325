"""Each grant against AWS's Service Authorization Reference, for errors that the template and the sandbox share."""

import json

import pytest

from ebbtide_sandbox import Sandbox
from tests.iam.evaluator import evaluate
from tests.iam.recording import Request
from tests.installation.definitions import ROOT, TEMPLATE, actions_in, values_of

ALLOW_ALL = json.dumps([{"Effect": "Allow", "Action": "*", "Resource": "*"}])
NARROW = {
    "AllowedClusters": "shop-*,staging",
    "PassableRoleArns": "arn:aws:iam::123456789012:role/shop-*",
    "AllowedLogGroups": "/ecs/shop-*",
    "AllowedListenerArns": "arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/shop/*/*",
    "AllowedAutoScalingGroups": "shop-*",
}


def listed(value):
    return [value] if isinstance(value, str) else value


def misfits(statements):
    """Ask for each grant as if it were a request. The evaluator refuses what AWS could never be asked."""
    grants = set()
    for statement in statements:
        keys = json.dumps({key: "x" for keys in statement.get("Condition", {}).values() for key in keys})
        for action in listed(statement["Action"]):
            grants |= {Request("any", ALLOW_ALL, action, arn, keys) for arn in listed(statement["Resource"])}
    return sorted(
        f"{grant.action} {grant.resource}: {fault}"
        for grant, answer in evaluate(grants).items()
        for fault in (answer["misfit"], *answer["unsupportedKeys"])
        if fault
    )


@pytest.mark.parametrize("bounds", [{}, NARROW], ids=["wide", "narrow"])
def test_each_action_exists_and_takes_its_resources_and_condition_keys(bounds):
    with Sandbox(parameters=bounds | {"AccessRulesParameter": "/ebbtide/rules"}) as sandbox:
        outputs = {name: sandbox.outputs[name] for name in ("RequestQueueArn", "TableName", "BucketName")}
        sandbox.deploy_template(ROOT / "examples/client-policy.yaml", "client", outputs)
        iam = sandbox.client("iam")
        shared = [
            iam.get_policy_version(PolicyArn=policy["Arn"], VersionId="v1")
            for policy in iam.list_policies(Scope="Local")["Policies"]
        ]
        statements = [each.source for role in sandbox._authorizer._policies.values() for each in role]
    statements += [statement for each in values_of("Statement", shared) for statement in each]

    assert actions_in(TEMPLATE) - actions_in(statements) == {"s3:*", "sts:AssumeRole"}  # Of the bucket, and of trust.
    assert misfits(statements) == []


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"Action": "ecs:DescribeService"}, "invalid.action"),
        ({"Action": "ecs:DescribeClusters"}, "no.resource.types"),
        ({"Action": "ecs:DescribeTaskDefinition"}, "must.use.wildcard"),
        ({"Condition": {"StringEquals": {"ecs:CreateAction": "CreateService"}}}, "ecs:CreateAction"),
    ],
)
def test_a_mistaken_grant_is_found(mistake, complaint):
    statement = {"Action": "ecs:DescribeServices", "Resource": "arn:*:ecs:*:*:service/shop/*"} | mistake

    assert misfits([statement]) == [f"{statement['Action']} {statement['Resource']}: {complaint}"]
