import json
from functools import partial

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from moto import mock_aws

from ebbtide.aws import calls
from ebbtide.decisions.preflight import Account, Workload
from ebbtide.lifecycle.preflight import preflight

ACCOUNT = Account("aws", "us-east-1", "123456789012")
SERVICES = ("ecr", "iam", "secretsmanager", "ssm", "logs", "ec2", "elbv2")


class World:
    """An account in moto, with a journal, a record of preflight's calls, and canned replies."""

    def __init__(self, session, documented):
        self.session, self.documented = session, documented
        self.calls, self.journal = [], {}
        # moto does not implement this operation.
        self.replies = {"DescribePullThroughCacheRules": {"pullThroughCacheRules": []}}

    def __getattr__(self, service):
        if service not in SERVICES:
            raise AttributeError(service)
        setattr(self, service, self.session.client(service))
        return getattr(self, service)

    def answer(self, model, **_):
        self.calls.append(model.name)
        reply = self.replies.get(model.name)
        return reply and (AWSResponse("", 400 if "Error" in reply else 200, {}, None), dict(reply))

    def refuse(self, operation, code="AccessDeniedException", message="User is not authorized to perform this"):
        self.replies[operation] = {"Error": {"Code": code, "Message": message}}

    def remember(self, key, fetch):
        if key not in self.journal:
            self.journal[key] = json.dumps(fetch())
        return json.loads(self.journal[key])

    def workload(self, container=None, *, settings=None, resource="service/web", on_fargate=True, **definition):
        containers = [{"name": "app", "image": "nginx", **(container or {})}]
        definition = {"networkMode": "awsvpc", "containerDefinitions": containers, **definition}
        return Workload(resource, settings or {}, definition, on_fargate)

    def run(self, *workloads, resume=False):
        if not resume:
            self.journal.clear()
        findings = preflight(list(workloads), ACCOUNT, self.remember)
        self.problems = [finding.problem for finding in findings]
        verdicts = [(finding.problem.code, "rejects" if finding.certain else "warns") for finding in findings]
        assert set(verdicts) <= self.documented, "docs/preflight.md lacks a row"
        return [" ".join(verdict) for verdict in verdicts]

    def check(self, *args, **kwargs):
        return self.run(self.workload(*args, **kwargs))


@pytest.fixture(scope="session")
def documented(pytestconfig):
    lines = (pytestconfig.rootpath / "docs/preflight.md").read_text().splitlines()
    return {tuple(cell.strip(" `") for cell in line.split("|")[1:3]) for line in lines if line.startswith("| `")}


@pytest.fixture(scope="session")
def session():
    """Shared, because loading the service models takes longer than any test here."""
    return boto3.Session()


@pytest.fixture
def world(session, documented, monkeypatch):
    world = World(session, documented)

    def watched(client, *args, **kwargs):
        made = client(*args, **kwargs)
        made.meta.events.register("before-call", world.answer)
        return made

    with mock_aws():
        monkeypatch.setattr(boto3, "client", partial(watched, session.client))
        calls.client.cache_clear()
        yield world
    calls.client.cache_clear()
