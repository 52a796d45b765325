"""Each function's and state machine's role may hold only actions that it has itself used in some test."""

from tests.installation.definitions import actions_in, resources, values_of

CHECKED_BY_AWS = {
    "iam:CreateServiceLinkedRole": "ECS asks for it on the caller's behalf, in an account that has never used ECS.",
    "kms:DescribeKey": "ECS and CloudWatch Logs ask for it on the caller's behalf, for what a key encrypts.",
    "sqs:ReceiveMessage": "Lambda's poller reads the queue with the function's role.",
    "sqs:DeleteMessage": "Lambda's poller reads the queue with the function's role.",
    "sqs:GetQueueAttributes": "Lambda's poller reads the queue with the function's role.",
}


def grants():
    """Pairs of a holder and an action, whether its own or from a policy that it shares."""
    shared = resources("AWS::IAM::ManagedPolicy")
    return {
        (name, action)
        for name, holder in resources("AWS::Serverless::Function", "AWS::Serverless::StateMachine").items()
        for action in actions_in([holder["Policies"], *map(shared.get, values_of("Ref", holder["Policies"]))])
    }


def unused_grants(requests):
    used = {(request.caller, request.action) for request in requests if request.verdict == "Allowed"}
    # Without it, S3 tells a reader that a missing object is forbidden.
    used |= {(name, "s3:ListBucket") for name, action in used if action == "s3:GetObject"}
    return sorted(f"{name}: {action}" for name, action in grants() - used if action not in CHECKED_BY_AWS)


def test_no_role_holds_an_action_that_it_has_not_used(recorded):
    advice = "Remove each grant, or add the scenario that needs it to tests/simulation/test_rare_permissions.py."

    assert unused_grants(recorded) == [], advice
    assert CHECKED_BY_AWS.keys() <= {action for _, action in grants()}


def test_one_roles_use_of_a_shared_policy_does_not_count_for_another(recorded):
    others = [each for each in recorded if (each.caller, each.action) != ("DeleteCluster", "ecs:ListServices")]

    assert any(each.action == "ecs:ListServices" and each.caller == "PlanTeardown" for each in others)
    assert {*unused_grants(others)} - {*unused_grants(recorded)} == {"DeleteCluster: ecs:ListServices"}
