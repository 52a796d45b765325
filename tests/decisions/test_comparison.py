import pytest

from ebbtide.decisions.service_changes import plan_update
from ebbtide.decisions.task_definitions import definition_differences
from ebbtide.model.records import Baseline
from tests.stacks import definition


def connected(**endpoint):
    return {"serviceConnectConfiguration": {"enabled": True, "services": [{"portName": "http", **endpoint}]}}


def with_volume(**settings):
    return {"volumeConfigurations": [{"name": "data", "managedEBSVolume": {"sizeInGiB": 5, **settings}}]}


@pytest.mark.parametrize(
    ("before", "after"),
    [(connected(), connected(timeout={"idleTimeoutSeconds": 0})), (with_volume(), with_volume(encrypted=False))],
)
def test_switching_off_what_is_on_by_default_is_a_change_and_so_is_the_way_back(before, after):
    assert plan_update(after, Baseline(settings=before, applied=before)).arguments == after
    assert plan_update(before, Baseline(settings=after, applied=after)).arguments == before


def test_a_platform_version_is_not_reset_on_the_way_to_ec2():
    before = {"launchType": "FARGATE", "platformVersion": "1.4.0"}
    after = {"capacityProviderStrategy": [{"capacityProvider": "hosts", "weight": 1}]}

    assert plan_update(after, Baseline(settings=before, applied=before)).arguments == after


@pytest.mark.parametrize(
    ("before", "after", "differs"),
    [
        ({}, {"privileged": False, "essential": True, "cpu": 0}, False),
        ({}, {"essential": False}, True),
        ({}, {"linuxParameters": {"swappiness": 0}}, True),
        ({"dockerLabels": {"field": "Host"}}, {"dockerLabels": {"field": "host"}}, True),
        ({"dockerLabels": {"role": "/web"}}, {"dockerLabels": {"role": "web"}}, True),
        ({"command": ["a", "b"]}, {"command": ["b", "a"]}, True),
    ],
)
def test_definitions_differ_only_where_a_container_would_notice(before, after, differs):
    assert bool(definition_differences(definition(container=before), definition(container=after))) == differs
