"""Seeded property tests of the reader."""

import json
import string

import pytest
import yaml
from botocore.validate import ParamValidator
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ebbtide.decisions.intake.cleaning import required_members
from ebbtide.decisions.intake.documents import parse_document
from ebbtide.decisions.intake.reader import read_request
from ebbtide.decisions.shapes import input_shape
from ebbtide.model.errors import Rejected
from ebbtide_cli.request_files import load_request
from tests.intake.samples import NETWORK, container, definition, fargate, request, service, task

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
SECTIONS = {"taskDefinitions": "RegisterTaskDefinition", "services": "CreateService", "tasks": "RunTask"}
VALID = request(
    fargate(container(environment=[{"name": "A", "value": "b"}], portMappings=[{"containerPort": 80}])),
    services=[service(launchType="FARGATE", networkConfiguration=NETWORK, dependsOn=[])],
    tasks=[task(networkConfiguration=NETWORK)],
    options={"force": True},
    requestedAt="2026-01-05T10:00:00+01:00",
)
JUNK = [
    *(None, True, 0, -1, 80, 1.5, 10**400, float("nan"), "", "web", "app", "-5", "1e999", "\ud800", "\x1b[0m", "arn:"),
    *([], {}, [None], [[]], [{}], ["web"], {"Ref": 1}, {"Resources": 1}, {"services": [1, {}]}, {"status": 1}),
    *({"deployments": [1, {"status": "PRIMARY"}], "roleArn": [1]}, {"taskDefinition": {}}, {"clusters": [1]}),
]
SYNTAX = [
    *"{}[],:\"'\n\t -?&*!|>%#\\\x00\xe9",
    "<<: ",
    "&a ",
    "*a",
    "---\n",
    "${env:",
    "!Ref ",
    "!%ff ",
    "NaN",
    "file: ",
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("requests") / "request.yaml"


def accepts(read):
    """Whatever the input, the answer is a request that ECS's client would send, or problems fit to show."""
    try:
        result = read()
    except Rejected as rejected:
        assert rejected.problems
        for problem in rejected.problems:
            assert problem.resource and problem.evidence and problem.remedy
            assert (problem.resource + problem.evidence + problem.remedy).isprintable()
        return False
    wire = result.to_wire()
    assert read_request(parse_document(json.dumps(wire, allow_nan=False))) == result
    for section, operation in SECTIONS.items():
        for entry in wire.get(section, []):
            parameters = {key: value for key, value in entry.items() if key not in ("dependsOn", "name", "container")}
            assert not ParamValidator().validate(parameters, input_shape(operation)).has_errors()
    return True


@st.composite
def damaged_files(draw):
    data = draw(st.sampled_from([json.dumps(VALID), yaml.safe_dump(VALID)])).encode()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        piece = draw(st.sampled_from(SYNTAX).map(str.encode) | st.binary(max_size=3))
        data = data[:at] + piece + data[at + draw(st.integers(0, 6)) :]
    return data


@settings(seeded, max_examples=500)
@given(data=st.binary() | damaged_files())
def test_any_bytes_give_a_request_or_a_clear_refusal(file, data):
    file.write_bytes(data)

    accepts(lambda: read_request(parse_document(data)))
    accepts(lambda: load_request(file, {}))


def example(shape, field="", full=False):
    """A value of the right type for the shape."""
    if shape.type_name == "structure":
        members = shape.members if full and not shape.is_tagged_union else required_members(shape)
        return {key: example(shape.members[key], key, full) for key in members}
    if shape.type_name == "list":
        return [example(shape.member, full=full)]
    text = shape.metadata.get("enum", ["512" if field in ("cpu", "memory") else "web"])[0]
    return {"string": text, "map": {"a": "b"}, "boolean": True}.get(shape.type_name, 30)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


EVERY_FIELD = VALID | {section: [example(input_shape(operation), full=True)] for section, operation in SECTIONS.items()}


@settings(seeded, max_examples=400)
@given(base=st.sampled_from([VALID, VALID, EVERY_FIELD]), random=st.randoms(use_true_random=True))
def test_any_value_anywhere_gives_a_request_or_a_clear_refusal(base, random):
    document = json.loads(json.dumps(base))
    for owner, key in random.sample(list(places(document)), 1 if base is VALID else 30):
        owner[key] = random.choice(JUNK)

    accepts(lambda: read_request(document))


def test_the_request_that_these_tests_damage_is_valid():
    assert accepts(lambda: read_request(VALID))


texts = st.text(max_size=20) | st.sampled_from(
    ["Ref", "null", "TRUE", "1.10", " x ", "<a>", "{{.Name}}", "arn:", "cpu"]
)
free_form = st.recursive(
    texts | st.none() | st.booleans() | st.integers(-9, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


@settings(seeded, max_examples=100)
@given(
    command=st.lists(texts, max_size=3),
    labels=st.dictionaries(texts, texts, max_size=3),
    name=st.text(string.ascii_letters, min_size=1, max_size=5),
    value=texts,
    details=st.dictionaries(texts, free_form, max_size=3),
)
def test_cleaning_never_alters_the_users_data(file, command, labels, name, value, details):
    own = container(command=command, dockerLabels=labels, environment=[{"name": name, "value": value}])
    hooked = service(deploymentConfiguration={"lifecycleHooks": [{"hookDetails": details}]})
    document = request(definition(own), services=[hooked], action="deploy")
    file.write_text(yaml.safe_dump(document))

    assert read_request(parse_document(json.dumps(document))).to_wire() == document
    assert load_request(file, {}).to_wire() == document
