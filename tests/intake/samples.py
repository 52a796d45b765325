"""Small requests, and ways to look at their refusal."""

import pytest

from ebbtide.decisions.intake.reader import read_request
from ebbtide.model.errors import Rejected

ROLE = "arn:aws:iam::123456789012:role/run"
NETWORK = {"awsvpcConfiguration": {"subnets": ["subnet-1"]}}


def container(**fields):
    return {"name": "app", "image": "nginx:1", "memory": 128} | fields


def definition(*containers, **fields):
    return {"family": "web", "containerDefinitions": list(containers) or [container()]} | fields


def fargate(*containers, **fields):
    sized = {"requiresCompatibilities": ["FARGATE"], "networkMode": "awsvpc", "cpu": "256", "memory": "512"}
    return definition(*containers, **sized | fields)


def service(**fields):
    return {"serviceName": "web", "taskDefinition": "web"} | fields


def task(**fields):
    return {"name": "migrate", "taskDefinition": "web"} | fields


def request(*definitions, **fields):
    return {"stack": "shop", "cluster": "main", "taskDefinitions": list(definitions)} | fields


def refusal(*arguments, read=read_request):
    with pytest.raises(Rejected) as raised:
        read(*arguments)
    return raised.value.problems


def causes(*arguments, read=read_request):
    return [(problem.code, problem.resource) for problem in refusal(*arguments, read=read)]
