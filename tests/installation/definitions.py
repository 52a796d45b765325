"""The template and the state machines, as plain data."""

from pathlib import Path

from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).resolve().parents[2]
TEMPLATE = yaml_parse((ROOT / "template.yaml").read_text())
MACHINE_FILES = {path.name.partition(".")[0]: path for path in sorted(ROOT.glob("statemachines/*.asl.yaml"))}
MACHINES = {name: yaml_parse(path.read_text()) for name, path in MACHINE_FILES.items()}
RUN_MACHINES = ["deploy", "teardown"]


def resources(*kinds):
    """Properties by logical id."""
    return {name: each.get("Properties", {}) for name, each in TEMPLATE["Resources"].items() if each["Type"] in kinds}


FUNCTIONS = resources("AWS::Serverless::Function")


def values_of(key, document):
    """Every value of this key, at any depth."""
    if isinstance(document, dict):
        for name, value in document.items():
            yield from [value] if name == key else values_of(key, value)
    elif isinstance(document, list):
        for item in document:
            yield from values_of(key, item)


def actions_in(document):
    return {
        action for value in values_of("Action", document) for action in ([value] if isinstance(value, str) else value)
    }
