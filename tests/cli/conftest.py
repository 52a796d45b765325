import json

import pytest
from click.testing import CliRunner

from ebbtide_cli import sandboxing
from ebbtide_cli.main import main


@pytest.fixture
def sandbox():
    with sandboxing.throw_away({"clusters": {"batch": {"instances": 2}}}) as running:
        yield running


@pytest.fixture
def ebbtide():
    """Runs a command line, and checks its exit code. An exception that would be a traceback fails the test."""

    def run(*arguments, exits=0, **options):
        ran = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert ran.exit_code == exits, ran.output
        return ran

    return run


@pytest.fixture
def ebbtide_json(ebbtide):
    """Parsing all of stdout proves that it is exactly one document."""
    return lambda *arguments, **options: json.loads(ebbtide(*arguments, "--json", **options).stdout)


@pytest.fixture
def web_file(tmp_path):
    """Writes a request for the stack `shop`, with one Fargate service."""

    def write(tag="1", password="hunter2", **fields):
        container = {"name": "web", "image": f"web:{tag}", "environment": [{"name": "PASSWORD", "value": password}]}
        fargate = {"requiresCompatibilities": ["FARGATE"], "networkMode": "awsvpc", "cpu": "256", "memory": "512"}
        service = {"serviceName": "web", "taskDefinition": "web", "desiredCount": 2, "launchType": "FARGATE"}
        network = {"awsvpcConfiguration": {"subnets": ["subnet-0a1b2c3d"]}}
        request = {
            "stack": "shop",
            "cluster": {"clusterName": "shop"},
            "taskDefinitions": [{"family": "web", **fargate, "containerDefinitions": [container]}],
            "services": [{**service, "networkConfiguration": network}],
            "options": {"preflight": False},
        }
        path = tmp_path / "request.json"
        path.write_text(json.dumps(request | fields))
        return path

    return write
