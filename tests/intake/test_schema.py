"""The JSON Schema against the files that users write."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from ebbtide_cli.request_schema import request_schema

ROOT = Path(__file__).parents[2]
VALIDATOR = jsonschema.Draft7Validator(request_schema())


@pytest.mark.parametrize("file", [*ROOT.glob("events/*.*"), ROOT / "examples/hello.yaml"], ids=lambda file: file.name)
def test_every_example_fits(file):
    VALIDATOR.validate(yaml.load(file.read_text(), yaml.CSafeLoader))


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("variables: {a: {cloudformation: edge, %: Arn}}", "output", "outptu"),
        ("variables: {%: 1}", "a", "a b"),
        ("defaults: {%: {desiredCount: 1}}", "service", "services"),
        ("defaults: {container: {%: 128}}", "memory", "memroy"),
        ("environments: {prod: {account: '%'}}", "111122223333", "1111"),
        ("environments: {prod: {%: us-east-1}}", "region", "regoin"),
        ("environments: {prod: {services: {web: {scaling: {minCapacity: %}}}}}", "4", "four"),
        ("environments: {prod: {services: {web: %}}}", "null", "gone"),
        ("{variables: {}, services: [{dependsOn: '%'}]}", "${var:others}", "api"),
        ("{stack: shop, %shared: {}}", "x-", "y-"),
        ("{%, services: [{desiredCount: 1}]}", "defaults: {}", "stack: shop"),
        ("{stack: shop, taskDefinitions: [{family: a, containerDefinitions: [{%: a}]}]}", "file", "name"),
        ("{stack: shop, services: [{serviceName: web, tags: {team: %}}]}", "shop", "[shop]"),
    ],
)
def test_a_wrong_file_is_told_from_the_right_one(text, right, wrong):
    VALIDATOR.validate(yaml.safe_load(text.replace("%", right)))

    assert not VALIDATOR.is_valid(yaml.safe_load(text.replace("%", wrong)))
