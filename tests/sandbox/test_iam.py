import pytest

from ebbtide_sandbox.iam.policy import Condition
from tests.sandbox.probe import Probe, refused

ROLES = "arn:aws:iam::123456789012:role"


def definition(role):
    containers = [{"name": "web", "image": "web", "memory": 128}]
    return {"family": "web", "taskRoleArn": f"{ROLES}/{role}", "containerDefinitions": containers}


def test_a_call_outside_the_role_is_denied_in_aws_words_and_has_no_effect(probe):
    service, method, params = probe.put("a")
    denial = probe.attempt(service, method, "Listener", **params)
    assert denial["Code"] == "AccessDeniedException"
    assert "is not authorized to perform: dynamodb:PutItem on resource: arn:aws:dynamodb:" in denial["Message"]
    assert probe.attempt(service, method, **params | {"TableName": "other"})["Code"] == "AccessDeniedException"
    assert probe.keys() == []


def test_enforcement_can_be_switched_off():
    with Probe(enforce_iam=False) as probe:
        assert probe.invoke({"calls": [probe.put("a")]}, "Listener")["results"] == ["ok"]


def test_grants_are_reported_as_used_only_when_a_call_needs_them(probe):
    probe.finish(probe.start(order={"calls": [probe.put("a")]}))
    assert probe.used_grants == {("Machine", "lambda:InvokeFunction"), ("Worker", "dynamodb:PutItem")}
    assert probe.granted > probe.used_grants | {("Worker", "dynamodb:DeleteItem"), ("Listener", "s3:GetObject")}


def test_a_machine_invokes_only_what_its_role_allows(probe):
    assert "lambda:InvokeFunction" in probe.finish(probe.start("forbidden"))["cause"]


def test_a_missing_object_is_forbidden_to_a_role_that_may_not_list(probe):
    params = {"Bucket": probe.outputs["Bucket"], "Key": "missing"}
    assert probe.attempt("s3", "get_object", **params)["Code"] == "NoSuchKey"
    assert probe.attempt("s3", "get_object", "Listener", **params)["Code"] == "AccessDenied"


def test_conditions_bound_the_cluster_the_tags_and_the_event_source(probe):
    def create(name, owner):
        return probe.attempt("ecs", "create_cluster", clusterName=name, tags=[{"key": "owner", "value": owner}])

    def emit(source):
        return probe.attempt("events", "put_events", Entries=[{"Source": source, "DetailType": "x", "Detail": "{}"}])

    assert create("shop-1", "me") == probe.attempt("ecs", "list_services", cluster="shop-1") == emit("worker") == "ok"
    assert "ecs:TagResource" in create("shop-2", "you")["Message"]
    assert "ecs:ListServices" in probe.attempt("ecs", "list_services", cluster="bank")["Message"]
    assert "events:PutEvents" in emit("other")["Message"]


def test_registering_or_running_a_task_definition_passes_its_roles():
    with Probe(parameters={"PassableRoleArns": [f"{ROLES}/shop-*"]}) as probe:
        assert probe.attempt("ecs", "register_task_definition", **definition("shop-web")) == "ok"
        assert "iam:PassRole" in probe.attempt("ecs", "register_task_definition", **definition("admin"))["Message"]
        probe.client("ecs").register_task_definition(**definition("admin"))
        assert "iam:PassRole" in probe.attempt("ecs", "run_task", cluster="shop-1", taskDefinition="web")["Message"]


def test_the_client_can_be_held_to_a_policy(probe):
    probe.restrict_client(
        {
            "Statement": [
                {"Effect": "Allow", "Action": "sqs:*", "Resource": "arn:aws:sqs:*:*:ebbtide-*"},
                {"Effect": "Deny", "Action": "sqs:Receive*", "Resource": "*"},
            ]
        }
    )
    probe.send("allowed")
    with refused("AccessDenied"):
        probe.receive(probe.outputs["Queue"])
    with refused("AccessDenied"):
        probe.client("cloudformation").describe_stacks(StackName="ebbtide")
    with refused("AccessDenied"):
        probe.client("cloudwatch").describe_alarms()
    probe.restrict_client(None)
    assert probe.receive(probe.outputs["Queue"]) == ["allowed"]


@pytest.mark.parametrize(
    ("operator", "wanted", "values", "holds"),
    [
        ("StringEquals", "a", [], False),
        ("StringEqualsIfExists", "a", [], True),
        ("StringNotEquals", "a", [], True),
        ("StringNotLike", "a*", "ab", False),
        ("StringEquals", "a", ["a"], False),
        ("StringLike", "a.?", "abc", False),
        ("ForAllValues:StringLike", "a*", ["ab", "b"], False),
        ("ForAllValues:StringLike", "a*", [], True),
        ("ForAnyValue:StringLike", "a*", ["ab", "b"], True),
        ("ForAnyValue:StringNotEquals", "a", [], False),
        ("Null", "false", ["a"], True),
        ("ArnLike", "arn:*:ecs:*:*:cluster/shop", "arn:aws:ecs:us-east-1:123456789012:cluster/shop", True),
        ("ArnLike", "arn:*:cluster/shop", "arn:aws:ecs:us-east-1:123456789012:cluster/shop", False),
    ],
)
def test_condition_operators_follow_iam(operator, wanted, values, holds):
    assert Condition(operator, "aws:tagkeys", [wanted]).holds({"aws:TagKeys": values}) is holds
