"""What the CLI does before it reaches an installation, or when it cannot."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import boto3
import pytest
from pydantic.alias_generators import to_snake

from ebbtide.aws import calls
from ebbtide.decisions.intake.reader import OPTIONS_BY_ACTION
from ebbtide.model.request import Options
from ebbtide.model.result import Result
from ebbtide_cli import flags, sandboxing
from ebbtide_cli.main import main


@pytest.fixture(autouse=True)
def closed_endpoint(monkeypatch):
    """Every call goes to a port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{held.getsockname()[1]}")
        monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
        monkeypatch.setattr(time, "sleep", lambda _: None)
        calls.client.cache_clear()
        yield
        calls.client.cache_clear()


@pytest.fixture
def cloudformation_refuses(monkeypatch):
    class Refusal(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.server.signers.append(
                re.search(r"Credential=(\w+)/\d+/([^/]+)/", self.headers["Authorization"]).groups()
            )
            self.send_response(400)
            self.end_headers()
            self.wfile.write(self.server.body.encode())

        def log_message(self, *_):
            pass

    def answer(code, message):
        server.body = f"<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        return server.signers

    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        server.signers = []  # The key and the Region of each call.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield answer
        server.shutdown()


def test_version_is_the_packages(ebbtide):
    assert version("ebbtide") in ebbtide("--version").stdout


@pytest.mark.parametrize("action", ["deploy", "teardown", "rollback", "cancel", "freeze", "unfreeze", "disown"])
def test_a_command_has_a_flag_for_just_the_options_of_its_action(action):
    names = {parameter.name for parameter in main.commands[action].params}

    assert names & set(Options.model_fields) == set(map(to_snake, OPTIONS_BY_ACTION.get(action, ())))
    assert {"request_id", "reason", "installation", "as_json"} <= names


def test_only_the_flags_that_were_given_are_sent():
    context = main.commands["deploy"].make_context("deploy", ["--no-prune", "--preserve", "", "--reason", "why"])
    given = {
        name: value
        for name, value in context.params.items()
        if name not in ("installation", "as_json", "sandbox", "markdown")
    }

    assert flags.given(given) == {"reason": "why", "options": {"prune": False, "preserve": []}}


def test_the_manual_names_every_command_and_flag():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    words = [f"ebbtide {name}" for name in main.commands]
    words += [each.opts[0] for command in main.commands.values() for each in command.params if each.opts[0][0] == "-"]

    assert [word for word in words if word not in manual and word.replace("--", "--no-") not in manual] == []


def test_validate_prints_the_normalised_request(ebbtide_json, web_file):
    request = ebbtide_json("validate", web_file(options={"timeoutSeconds": "60"}), "--stack", "other")

    assert (request["stack"], request["options"]) == ("other", {"timeoutSeconds": 60})


def test_validate_reads_standard_input(ebbtide, web_file):
    assert "1 service" in ebbtide("validate", "-", input=web_file().read_text()).stdout


def test_the_schema_describes_a_request(ebbtide):
    assert "taskDefinitions" in json.loads(ebbtide("schema").stdout)["properties"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("validate absent.yaml", "cannot be read"),
        ("deploy absent.yaml", "cannot be read"),
        ("deploy", "Give a FILE"),
        ("deploy --image web/web=web:2", "--stack NAME"),
        ("deploy file.yaml --image web/web=web:2", "without a FILE"),
        ("deploy --stack shop --image web:2", "FAMILY/CONTAINER=IMAGE"),
        ("deploy --stack shop --image web=web:2", "does not name a container"),
        ("deploy --stack shop --image a/b=web:2 --image a/b=web:3", "two different images"),
        ("deploy --stack shop --image a/b=web:2 --sandbox", "starts empty"),
        ("deploy events/teardown.json", "ebbtide teardown shop"),
        ("plan events/shop.yaml --markdown", "Choose one"),
        ("teardown Shop_1 --yes", "lower-case"),
        ("teardown shop --yes --timeout-seconds 0", "timeoutSeconds"),
        ("teardown shop --adopt", "--adopt"),
        ("status Shop", "lower-case"),
        ("teardown shop --yes --profile=", "It is empty"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_a_rejected_result(ebbtide, monkeypatch, arguments, cause):
    monkeypatch.chdir(Path(__file__).parents[2])

    ran = ebbtide(*arguments.split(), "--json", exits=2)

    assert Result.model_validate_json(ran.stdout).outcome == "REJECTED"
    assert cause in ran.stdout
    assert cause in ran.stderr


def one_sentence(ebbtide, *arguments):
    ran = ebbtide("status", *arguments, "--json", exits=1)
    (sentence,) = ran.stderr.splitlines()
    assert json.loads(ran.stdout) == {"error": sentence}
    return sentence


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({}, "could not be reached"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "No AWS credentials"),
        ({"AWS_DEFAULT_REGION": None}, "No AWS Region"),
        ({"AWS_PROFILE": "absent"}, "(absent) could not be found"),
        ({"AWS_ENDPOINT_URL": "nonsense"}, "AWS_ENDPOINT_URL"),
    ],
)
def test_a_broken_aws_configuration_is_one_sentence(ebbtide, monkeypatch, environment, cause):
    for name, value in environment.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)

    assert cause in one_sentence(ebbtide)


@pytest.mark.parametrize(
    ("code", "message", "cause"),
    [
        ("AccessDenied", "User ci is not authorized", "may not call DescribeStacks"),
        ("ExpiredToken", "The token is expired", "sign in again"),
        ("ValidationError", "Stack with id staging does not exist", "no installation named staging"),
    ],
)
def test_a_refusal_by_aws_is_one_sentence(ebbtide, monkeypatch, cloudformation_refuses, code, message, cause):
    monkeypatch.setenv("EBBTIDE_INSTALLATION", "staging")
    cloudformation_refuses(code, message)

    assert cause in one_sentence(ebbtide)


def test_aws_region_wins_as_it_does_in_the_aws_cli(ebbtide, monkeypatch, cloudformation_refuses):
    signers = cloudformation_refuses("AccessDenied", "No")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")

    ebbtide("status", exits=1)

    assert signers == [("testing", "eu-west-1")]
    assert os.environ["AWS_DEFAULT_REGION"] == "us-east-1"


@pytest.fixture
def profiles(monkeypatch, tmp_path):
    keys = "aws_access_key_id = prodkey\naws_secret_access_key = testing\n"
    (tmp_path / "config").write_text(f"[profile prod]\n{keys}region = eu-north-1\n[profile nowhere]\n{keys}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_DEFAULT_REGION")


@pytest.mark.parametrize(
    ("arguments", "environment", "signer"),
    [
        ("--profile prod", {}, ("prodkey", "eu-north-1")),
        ("--profile prod", {"AWS_PROFILE": "absent", "AWS_REGION": "eu-west-1"}, ("prodkey", "eu-west-1")),
        ("--region us-west-2", {"AWS_REGION": "eu-west-1"}, ("testing", "us-west-2")),
    ],
)
def test_profile_and_region_win_over_the_environment(
    ebbtide, profiles, cloudformation_refuses, arguments, environment, signer
):
    signers = cloudformation_refuses("AccessDenied", "No")

    ebbtide("status", *arguments.split(), env=environment, exits=1)

    assert signers == [signer]


@pytest.mark.parametrize("name", sorted(set(main.commands) - {"validate", "schema", "demo", "sandbox"}))
def test_every_command_that_reaches_aws_uses_the_profile_and_region(
    ebbtide, profiles, cloudformation_refuses, web_file, name, monkeypatch
):
    monkeypatch.setattr("shutil.which", lambda program: program)  # `exec` looks for its plugin first.
    signers = cloudformation_refuses("AccessDenied", "No")
    arguments = {
        "promote": ["staging", "shop"],
        "plan": [web_file()],
        "deploy": [web_file()],
        "import": ["--cluster", "shop"],
        "doctor": [],
    }
    arguments |= {"exec": ["shop", "web"], "run": ["shop", "report"], "scale": ["shop", "web=1"]}

    ebbtide(name, *arguments.get(name, ["shop"]), "--profile", "prod", "--region", "us-west-2", exits=1)

    assert signers == [("prodkey", "us-west-2")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--profile prdo", "no AWS profile named prdo"),
        ("--profile nowhere", "No AWS Region"),
        ("--region eu_west", "eu_west"),
    ],
)
def test_a_wrong_profile_or_region_is_one_sentence(ebbtide, profiles, arguments, cause):
    assert cause in one_sentence(ebbtide, *arguments.split())


def test_the_cli_loads_neither_the_sandbox_nor_powertools():
    code = "import sys, ebbtide_cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "ebbtide_cli.demo" in loaded
    assert not {"ebbtide_sandbox", "moto", "aws_lambda_powertools"} & set(loaded)


@pytest.mark.parametrize("command", ["demo", "sandbox"])
def test_without_the_extra_a_sandbox_command_says_how_to_get_it(ebbtide, monkeypatch, command):
    monkeypatch.setattr(sandboxing, "find_spec", lambda _: None)

    assert "pip install '.[sandbox]'" in ebbtide(command, exits=1).stderr


def test_a_mistake_in_a_scenario_is_named(ebbtide, tmp_path):
    scenario = tmp_path / "scenario.yaml"
    scenario.write_text("services: {web: {drainSecs: 5}}")

    assert "services.web.drainSecs" in ebbtide("sandbox", "--port", 0, "--scenario", scenario, exits=2).stderr
