import re
from collections import Counter
from pathlib import Path

import pytest

from ebbtide.decisions import preflight
from ebbtide.model._codes import Code
from ebbtide.model.errors import Pause


def naming_one_of_each(world, account="123456789012", region="us-east-1", name="web"):
    logging = {"logDriver": "awslogs", "options": {"awslogs-group": "/ecs/shop", "awslogs-region": region}}
    container = {
        "image": f"{account}.dkr.ecr.{region}.amazonaws.com/web:v1",
        "logConfiguration": logging,
        "secrets": [
            {"name": "A", "valueFrom": f"arn:aws:secretsmanager:{region}:{account}:secret:db-AbCdEf"},
            {"name": "B", "valueFrom": f"arn:aws:ssm:{region}:{account}:parameter/shop/{name}"},
        ],
    }
    group = f"arn:aws:elasticloadbalancing:{region}:{account}:targetgroup/web/0123456789abcdef"
    settings = {"loadBalancers": [{"targetGroupArn": group}]}
    role = f"arn:aws:iam::{account}:role/app"
    return world.workload(container, settings=settings, taskRoleArn=role, resource=f"service/{name}")


@pytest.mark.parametrize(
    ("place", "only_call"), [({"account": "999999999999"}, "DescribeLogGroups"), ({"region": "eu-west-1"}, "GetRole")]
)
def test_other_accounts_and_regions_are_not_checked(world, place, only_call):
    assert world.run(naming_one_of_each(world, **place)).count("NotChecked warns") == 5
    assert world.calls == [only_call]


def test_a_denied_look_up_never_rejects(world):
    assert [verdict.split()[1] for verdict in world.run(naming_one_of_each(world))] == ["rejects"] * 6
    for operation in world.calls:
        world.refuse(operation)

    assert world.run(naming_one_of_each(world)) == ["NotChecked warns"] * 6
    assert all(problem.evidence.startswith("not checked") for problem in world.problems)


def test_a_name_that_the_sdk_will_not_send_is_a_warning_and_no_crash(world):
    assert world.check(taskRoleArn="arn:aws:iam::123456789012:role/") == ["NotChecked warns"]


def test_five_hundred_services_look_up_each_thing_once(world):
    world.run(*(naming_one_of_each(world, name=f"s{index}") for index in range(500)))

    repeated = {operation: count for operation, count in Counter(world.calls).items() if count > 1}
    assert repeated == {"DescribeParameters": 20}
    assert len(world.problems) == 4 + 10  # What all share is said once, and the rest is cut short.
    assert "499 more" in world.problems[0].evidence


def test_one_gap_under_many_services_is_one_warning(world):
    role = "arn:aws:iam::999999999999:role/app"
    workloads = [world.workload(taskRoleArn=role, resource=f"service/s{index}") for index in range(3)]
    assert world.run(*workloads) == ["NotChecked warns"]
    assert "2 more" in world.problems[0].evidence


def test_a_paused_check_resumes_without_repeating_a_look_up(world):
    workload = naming_one_of_each(world)
    uninterrupted = world.run(workload)
    expected_calls = Counter([*world.calls, "DescribeLogGroups"])
    world.calls.clear()

    world.refuse("DescribeLogGroups", "ThrottlingException", "Rate exceeded")
    with pytest.raises(Pause):
        world.run(workload)
    del world.replies["DescribeLogGroups"]

    assert world.run(workload, resume=True) == uninterrupted
    assert Counter(world.calls) == expected_calls


def test_the_manual_lists_exactly_the_codes_that_the_checks_give(documented):
    source = "".join(path.read_text() for path in Path(preflight.__file__).parent.glob("*.py"))
    codes = {Code[name].value for name in re.findall(r"\bCode\.(\w+)", source)}
    assert codes == {code for code, _ in documented}
