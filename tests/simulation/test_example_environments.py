"""Each environment of the shipped example, deployed with its look-ups."""

import json

import pytest
from click.testing import CliRunner

from ebbtide_cli import demo
from ebbtide_cli.main import main
from tests.stacks import ACCOUNT, LISTENER


def give_foundation(sandbox, env):
    sandbox.balancers.make_up_listener(LISTENER)
    name = f"/{env}/network/private-subnets"
    sandbox.client("ssm").put_parameter(Name=name, Type="StringList", Value=f"subnet-{env}1,subnet-{env}2")
    outputs = {"ListenerArn": {"Value": LISTENER}, "TaskSecurityGroups": {"Value": "sg-1,sg-2"}}
    template = {"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}, "Outputs": outputs}
    sandbox.client("cloudformation").create_stack(StackName=f"edge-{env}", TemplateBody=json.dumps(template))


@pytest.mark.parametrize(
    ("env", "host", "bounds", "counts", "days", "mailer"),
    [
        ("dev", "dev.library.example.com", [], (1, 1), 14, ("debug", "false")),
        ("staging", "staging.library.example.com", [(1, 4)], (1, 1), 14, ("info", "false")),
        ("prod", "library.example.com", [(3, 20)], (3, 3), 90, ("info", "true")),
    ],
)
def test_each_environment_of_the_example_deploys(sandbox, tmp_path, env, host, bounds, counts, days, mailer):
    give_foundation(sandbox, env)
    cluster = f"library-{env}"

    file = tmp_path / "library.yaml"  # The sandbox has one account.
    file.write_text((demo.examples() / "environments.yaml").read_text().replace("111122223333", ACCOUNT))

    ran = CliRunner().invoke(main, ["deploy", str(file), "--env", env, "--var", "tag=1.10", "--no-preflight", "--json"])

    assert ran.exit_code == 0, ran.output
    result = json.loads(ran.stdout)
    services = {name: sandbox.service(name, cluster) for name in ("web", "api", "indexer", "covers", "mailer")}
    assert [each["runningCount"] for each in services.values()] == [*counts, 1, 1, 1]
    for name, service in services.items():
        assert sandbox.images(name, cluster) == {f"{ACCOUNT}.dkr.ecr.us-east-1.amazonaws.com/library/{name}:1.10"}
        network = service["networkConfiguration"]["awsvpcConfiguration"]
        if env != "dev":
            assert (network["subnets"], network["securityGroups"]) == (
                [f"subnet-{env}1", f"subnet-{env}2"],
                ["sg-1", "sg-2"],
            )
    rules = sandbox.client("elbv2").describe_rules(ListenerArn=LISTENER)["Rules"]
    assert {each["HostHeaderConfig"]["Values"][0] for rule in rules for each in rule["Conditions"]} == {
        host,
        f"api.{host}",
    }
    targets = sandbox.client("application-autoscaling").describe_scalable_targets(ServiceNamespace="ecs")
    assert [(each["MinCapacity"], each["MaxCapacity"]) for each in targets["ScalableTargets"]] == bounds
    [group] = sandbox.client("logs").describe_log_groups(logGroupNamePrefix="/ecs/")["logGroups"]
    assert (group["logGroupName"], group["retentionInDays"]) == (f"/ecs/{cluster}", days)
    definition = sandbox.client("ecs").describe_task_definition(taskDefinition=f"mailer-{env}")["taskDefinition"]
    settings = {each["name"]: each["value"] for each in definition["containerDefinitions"][0]["environment"]}
    assert settings == {"STAGE": env, "LOG_LEVEL": mailer[0], "DELIVER": mailer[1]}
    assert [command for _, command in sandbox.started()] == ["bin/migrate"]
    nightly = [each["ScheduleExpression"] for each in sandbox.schedules.all().values()]
    assert (result["outcome"], nightly) == ("SUCCEEDED", [] if env == "dev" else ["cron(0 3 * * ? *)"])
