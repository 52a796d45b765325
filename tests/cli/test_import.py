import json
import stat

import pytest
import yaml

from ebbtide_cli.request_files import load_request

AWKWARD = [
    *("no", "on", "null", "~", "1.10", "0755", "1:30", "1e3", "2026-01-05", "=", "<<", "", " padded ", "a: b # c"),
    *(
        "${env:HOME}",
        "$${env:HOME}",
        "${env:A:-${env:B}}",
        "${env:",
        "two\nlines\n",
        "\x1b[2J\x85\u2028",
        "é🚀",
        "x " * 200,
    ),
]
ENVIRONMENT = [{"name": f"V{number:02}", "value": value} for number, value in enumerate(AWKWARD)]


@pytest.fixture
def ecs(sandbox):
    """The cluster Legacy_Prod, made with plain boto3: `old` runs app:1, and `web` runs app:2."""
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="Legacy_Prod")
    for name in ("old", "web"):
        container = {"name": "app", "image": f"app:{name}", "environment": ENVIRONMENT, "dockerLabels": {"on": "1"}}
        ecs.register_task_definition(
            family="app",
            requiresCompatibilities=["FARGATE"],
            networkMode="awsvpc",
            cpu="256",
            memory="512",
            containerDefinitions=[container],
        )
        ecs.create_service(
            cluster="Legacy_Prod",
            serviceName=name,
            taskDefinition="app",
            desiredCount=2,
            launchType="FARGATE",
            networkConfiguration={"awsvpcConfiguration": {"subnets": ["subnet-0a1b2c3d"]}},
            tags=[{"key": "team", "value": "shop"}],
        )
    sandbox.advance(120)
    return ecs


def running(ecs):
    return set(ecs.list_tasks(cluster="Legacy_Prod")["taskArns"]), ecs.list_task_definitions()["taskDefinitionArns"]


def tags(ecs):
    (service,) = ecs.describe_services(cluster="Legacy_Prod", services=["web"], include=["TAGS"])["services"]
    return {tag["key"]: tag["value"] for tag in service["tags"]}


def test_a_service_is_imported_adopted_without_a_restart_updated_and_disowned(ecs, ebbtide, ebbtide_json, tmp_path):
    file, before = tmp_path / "legacy.yaml", running(ecs)
    assert "environment values" in ebbtide("import", "--cluster", "Legacy_Prod", "--output", file).stderr
    ebbtide("deploy", file, "--no-preflight", exits=2)

    ebbtide("deploy", file, "--no-preflight", "--adopt")
    assert running(ecs) == before
    assert tags(ecs)["ebbtide:stack"] == "legacy-prod"
    assert ebbtide_json("deploy", file, "--no-preflight")["outcome"] == "UNCHANGED"

    updated = ebbtide_json("deploy", "--stack", "legacy-prod", "--image", "app/app=app:new", "--no-preflight")
    assert {each["service"]: each["images"]["app"] for each in updated["serving"]} == {
        "old": "app:old",
        "web": "app:new",
    }

    before = running(ecs)
    ebbtide("disown", "legacy-prod")
    assert running(ecs) == before
    assert tags(ecs) == {"team": "shop"}


def test_every_value_survives_being_written_and_read_again(ecs, ebbtide, tmp_path):
    for file in (tmp_path / "legacy.yaml", tmp_path / "legacy.json"):
        ebbtide("import", "--cluster", "Legacy_Prod", "--output", file)

        request = load_request(file, {"HOME": "/filled-in"})

        environment = request.task_definitions[0]["containerDefinitions"][0]["environment"]
        assert sorted(environment, key=lambda variable: variable["name"]) == ENVIRONMENT
        assert [service["taskDefinition"].rpartition("/")[2] for service in request.services] == ["app:1", "app"]
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    as_yaml_1_1 = yaml.safe_load((tmp_path / "legacy.yaml").read_text())
    assert as_yaml_1_1 == json.loads((tmp_path / "legacy.json").read_text())


def test_import_takes_only_the_named_services_and_overwrites_nothing(ecs, ebbtide, ebbtide_json, tmp_path):
    request = ebbtide_json("import", "--cluster", "Legacy_Prod", "--service", "old", "--stack", "old")
    assert [(each["serviceName"], each["taskDefinition"]) for each in request["services"]] == [("old", "app")]
    assert request["taskDefinitions"][0]["containerDefinitions"][0]["image"] == "app:old"

    assert "named wbe" in ebbtide("import", "--cluster", "Legacy_Prod", "--service", "wbe", exits=2).stderr
    assert "no such cluster" in ebbtide("import", "--cluster", "absent", exits=2).stderr
    file = tmp_path / "mine.yaml"
    file.write_text("mine")
    ebbtide("import", "--cluster", "Legacy_Prod", "--output", file, exits=2)
    assert file.read_text() == "mine"


def test_import_takes_scaling_only_when_asked(sandbox, ebbtide, web_file):
    request = json.loads(web_file().read_text())
    request["services"][0]["scaling"] = {"minCapacity": 2, "maxCapacity": 9}
    ebbtide("deploy", web_file(**request))

    plain = ebbtide("import", "--cluster", "shop", "--json")
    whole = ebbtide("import", "--cluster", "shop", "--json", "--with", "scaling")

    assert "scaling" not in json.loads(plain.stdout)["services"][0]
    assert "scaling/web is left out" in plain.stderr
    assert json.loads(whole.stdout)["services"][0]["scaling"] == {"minCapacity": 2, "maxCapacity": 9}
