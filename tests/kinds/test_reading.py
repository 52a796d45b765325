"""Scaling and log groups in a request."""

import pytest

from ebbtide.decisions.intake.reader import read_request
from ebbtide.model.errors import Rejected
from tests.stacks import behind, web_stack

BOUNDS = {"minCapacity": 1, "maxCapacity": 4}
NIGHT = {"scheduledActionName": "at night", "schedule": "cron(0 20 * * ? *)", "scalableTargetAction": BOUNDS}


def problems_of(request):
    with pytest.raises(Rejected) as refusal:
        read_request(request)
    return [(problem.code, problem.resource) for problem in refusal.value.problems]


def test_a_short_form_is_spelled_out_and_then_reads_as_itself():
    request = read_request(web_stack(scaling=BOUNDS | {"cpu": "62.5"}))

    metric = {"predefinedMetricType": "ECSServiceAverageCPUUtilization"}
    configuration = {"targetValue": 62.5, "predefinedMetricSpecification": metric}
    policy = {"policyName": "cpu", "policyType": "TargetTrackingScaling"}
    assert request.services[0]["scaling"] == BOUNDS | {
        "policies": [policy | {"targetTrackingScalingPolicyConfiguration": configuration}]
    }
    assert read_request(request.to_wire()) == request


def test_awss_own_spelling_reads_the_same():
    action = {"ScheduledActionName": "at night", "Schedule": "cron(0 20 * * ? *)", "EndTime": "2030-01-01T01:00+01:00"}
    bounds = {"MinCapacity": "1", "MaxCapacity": 4}
    given = bounds | {"RoleARN": "arn:aws:iam::123456789012:role/x", "Tags": [{"Key": "Team", "Value": "a"}]}
    given |= {"ResourceId": "service/shop/web", "ScalableTargetARN": "arn:aws:application-autoscaling:::x"}
    given["ScheduledActions"] = [action | {"ScalableTargetAction": bounds, "CreationTime": "2026-01-01T00:00:00Z"}]

    assert read_request(web_stack(scaling=given)).services[0]["scaling"] == BOUNDS | {
        "tags": {"Team": "a"},
        "scheduledActions": [NIGHT | {"endTime": "2030-01-01T00:00:00+00:00"}],
    }


@pytest.mark.parametrize(
    ("keys", "code", "path"),
    [
        ({"maxCapacity": None}, "MissingField", ".maxCapacity"),
        ({"minCapacity": 5}, "InvalidValue", ".minCapacity"),
        ({"minCapacity": -1}, "InvalidValue", ".minCapacity"),
        ({"cpu": 0}, "InvalidValue", ".cpu"),
        ({"cpu": "70%"}, "WrongType", ".cpu"),
        ({"requestsPerTarget": 100}, "InvalidValue", ".requestsPerTarget"),
        ({"cpu": 0.7}, "InvalidValue", ".cpu"),
        ({"maximum": 3}, "UnknownKey", ".maximum"),
        ({"policies": [{"policyName": "p", "stepScalingPolicyConfiguration": {}}]}, "MissingField", ".policies[0]"),
        ({"scheduledActions": [NIGHT | {"timezone": "Europe/Olso"}]}, "InvalidValue", ".scheduledActions[0].timezone"),
        ({"tags": {"ebbtide:stack": "x"}}, "ReservedTag", ".tags['ebbtide:stack']"),
        ({"tags": {"team": ""}}, "InvalidValue", ".tags.team"),
        ({"policies": [{"policyName": "p"}]}, "InvalidValue", ".policies[0]"),
        ({"scheduledActions": [NIGHT, NIGHT]}, "DuplicateName", ".scheduledActions[1]"),
        (
            {"scheduledActions": [NIGHT | {"schedule": "cron(0 8 * * *)"}]},
            "InvalidValue",
            ".scheduledActions[0].schedule",
        ),
        ({"scheduledActions": [NIGHT | {"endTime": "2030-01-01"}]}, "InvalidValue", ".scheduledActions[0].endTime"),
    ],
)
def test_a_mistake_in_scaling_is_named_once(keys, code, path):
    assert problems_of(web_stack(scaling=BOUNDS | keys)) == [(code, f"services[0].scaling{path}")]


def test_requests_per_target_is_refused_where_it_would_watch_the_idle_group():
    swapping = [
        behind("blue")[0] | {"advancedConfiguration": {"alternateTargetGroupArn": behind("green")[0]["targetGroupArn"]}}
    ]

    found = problems_of(web_stack(scaling=BOUNDS | {"requestsPerTarget": 100}, loadBalancers=swapping))

    assert ("InvalidValue", "services[0].scaling.requestsPerTarget") in found


@pytest.mark.parametrize(
    ("keys", "code", "path"),
    [
        ({"logGroupName": None}, "MissingField", "logGroupName"),
        ({"logGroupName": "aws/x"}, "InvalidName", "logGroupName"),
        ({"retentionInDays": 10}, "InvalidValue", "retentionInDays"),
        ({"onTeardown": "remove"}, "InvalidValue", "onTeardown"),
        ({"kmsKeyId": "alias/logs"}, "InvalidArn", "kmsKeyId"),
        ({"tags": [{"key": "a"}]}, "WrongType", "tags"),
    ],
)
def test_a_mistake_in_a_log_group_is_named_once(keys, code, path):
    request = web_stack() | {"logGroups": [{"logGroupName": "/ecs/shop"} | keys]}

    assert problems_of(request) == [(code, f"logGroups[0].{path}")]


def test_an_exported_log_group_reads_like_a_clean_one():
    clean = {"logGroupName": "/ecs/shop", "retentionInDays": 7}
    exported = clean | {"creationTime": 1, "arn": "arn:aws:logs:::log-group:/ecs/shop:*", "storedBytes": 0}

    assert read_request(web_stack() | {"logGroups": [exported]}).log_groups == [clean]


@pytest.mark.parametrize(
    "schedule",
    ["cron(0/15 8-17 ? * MON-FRI *)", "cron(0 0 L * ? 2030)", "cron(0 9 ? JAN,JUL 6#3 *)", "rate(5 minutes)"],
)
def test_a_good_schedule_is_taken(schedule):
    request = read_request(web_stack(scaling=BOUNDS | {"scheduledActions": [NIGHT | {"schedule": schedule}]}))

    assert request.services[0]["scaling"]["scheduledActions"][0]["schedule"] == schedule


@pytest.mark.parametrize(
    "schedule",
    [
        "cron(0 8 * * * *)",
        "cron(0 25 * * ? *)",
        "cron(0 8 ? * 0 *)",
        "cron(0 8 ? * MONDAY *)",
        "at(2026-02-30T08:00:00)",
        "daily",
    ],
)
def test_a_bad_schedule_is_refused_before_any_rollout(schedule):
    request = web_stack(scaling=BOUNDS | {"scheduledActions": [NIGHT | {"schedule": schedule}]})

    assert problems_of(request) == [("InvalidValue", "services[0].scaling.scheduledActions[0].schedule")]
