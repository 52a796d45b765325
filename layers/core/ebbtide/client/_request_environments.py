"""Reads the keys that only a file has: `variables`, `defaults` and `environments`."""

import re
from collections.abc import Iterable
from typing import Any

from ebbtide.client._request_guard import Expected, Guard
from ebbtide.client._request_inputs import NAME, Inputs, Values
from ebbtide.client._request_merging import KINDS, check_removal
from ebbtide.client._request_problems import FileFindings
from ebbtide.client._request_sources import place_of, place_of_key
from ebbtide.client._request_variables import Variables
from ebbtide.decisions.intake.findings import listed, nearest, shown
from ebbtide.decisions.intake.scalars import is_null, wrong_type
from ebbtide.model._codes import Code
from ebbtide.model.base import Json, to_camel
from ebbtide.model.request import Request

GUARDS = {
    "account": (r"[0-9]{12}", "Write the account's 12 digits, in quotes."),
    "region": (r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", "Write a Region, such as us-east-1."),
}
_IN_AN_ENVIRONMENT = [*GUARDS, "variables", "defaults", *map(to_camel, Request.model_fields)]


def without_extensions(mapping: Json) -> Json:
    return {key: value for key, value in mapping.items() if not key.startswith("x-")}


def choose_layers(document: Json, name: str | None, findings: FileFindings) -> list[Json]:
    """Return the file's top level, and then the chosen environment."""
    environments = _mapping(document, "environments", findings)
    base = {key: value for key, value in document.items() if key != "environments"}
    for key in (key for key in base if key in GUARDS):
        remedy = "Move it into an entry of environments."
        findings.add_at(Code.UNKNOWN_KEY, place_of(key, findings.root), f"Only an environment has {key}.", remedy)
    for key in without_extensions(environments):
        if key in _IN_AN_ENVIRONMENT:
            evidence = f"{key} belongs inside an environment, and cannot name one."
            findings.add_at(Code.INVALID_NAME, place_of(key, findings.root), evidence, "Indent it further.")
        else:
            _mapping(environments, key, findings)
    if name is None:
        return [base]
    if name not in environments:
        remedy = f"Use one of: {listed(environments)}." if environments else "The file has none, so leave --env out."
        place = place_of_key(document, "environments", findings.root)
        findings.add_at(Code.UNKNOWN_REFERENCE, place, f"There is no environment named {shown(name)}.", remedy)
        return [base]
    findings.environment = name
    environment = without_extensions(_mapping(environments, name, findings))
    _check_keys(environment, _IN_AN_ENVIRONMENT, findings)
    return [base, environment]


def define_variables(document: Json, layers: list[Json], variables: Variables) -> None:
    findings = variables.findings
    environments = _mapping(document, "environments", findings)
    with_variables = {
        name: each for name, each in environments.items() if isinstance(each, dict) and "variables" in each
    }
    if "variables" not in document and not with_variables:
        return
    for environment, layer in with_variables.items():
        for name, value in _mapping(layer, "variables", findings).items():
            if not is_null(value):
                variables.set_in.setdefault(name, []).append(environment)
    for layer in layers:
        for name in (name for name in _mapping(layer, "variables", findings) if not re.fullmatch(NAME, name)):
            remedy = "Use letters, digits, _ and -, and start with a letter."
            evidence = f"{shown(name)} cannot name a variable."
            findings.add_at(Code.INVALID_NAME, place_of(name, findings.root), evidence, remedy)
    variables.definitions = _definitions(layers, findings)
    variables.note_mentions(str(document))


def _definitions(layers: list[Json], findings: FileFindings) -> Values:
    return {
        name: (value, place_of(name, findings.root))
        for layer in layers
        for name, value in _mapping(layer, "variables", findings).items()
    }


def check_values(inputs: Inputs, layers: list[Json], variables: Variables) -> None:
    """Refuse a value that nothing can use. With a misspelt name, the file's own value would be deployed."""
    findings = variables.findings
    known = sorted({*_definitions(layers[:1], findings), *variables.mentioned})
    chosen = _definitions(layers[1:], findings)
    places = {name: (place, None) for name, (_, place) in chosen.items()}
    for name, (place, path) in (dict.fromkeys(inputs.variables, (findings.root, "--var")) | places).items():
        if name not in known:
            meant = nearest(name, known)
            remedy = f"Did you mean {meant}?" if meant else "Declare it under variables, and use it as ${var:NAME}."
            evidence = f"The file has no variable named {shown(name)}."
            findings.add_at(Code.UNKNOWN_REFERENCE, place, evidence, remedy, path)
    for name, value in inputs.variables.items():
        if value is None or isinstance(value, float):  # 1.10 would be deployed as 1.1.
            evidence = f"The value of {shown(name)} is {'None' if value is None else 'a float'}."
            findings.add_at(Code.WRONG_TYPE, findings.root, evidence, "Give it as text, or leave it out.", "--var")
    for name, (value, place) in variables.env_file.items():
        own, origin = chosen.get(name, (None, place))
        if not is_null(own) and str(own) != value and name not in inputs.variables:
            evidence = f"The environment gives {name} another value, at {origin}."
            remedy = "Check that this is the environment's file. Only --var overrides an environment."
            findings.add_at(Code.INVALID_VALUE, place, evidence, remedy, name)


def check_stack(stack: object, document: Json, variables: Variables) -> None:
    """Refuse a stack that a flag or an env file has turned into another environment's, past that one's guard."""
    findings = variables.findings
    environments = without_extensions(_mapping(document, "environments", findings))

    def stack_of(name: str | None) -> str | None:
        layers = [document, _mapping(environments, name, findings) if name else {}]
        own = variables.as_in_the_file(_definitions(layers, findings))
        return own.text(layers[1].get("stack", document.get("stack")), findings.root)

    if not environments or not stack or stack_of(findings.environment) == str(stack):
        return
    for name in (*environments, None):
        if stack_of(name) == str(stack):
            owner = f"the environment {name}" if name else "the file without an environment"
            remedy = f"Use --env {name}." if name else "Leave --env out."
            remedy += " Otherwise, check --var, --env-file and --stack."
            place = place_of_key(document, "stack", findings.root)
            findings.add_at(Code.INVALID_VALUE, place, f"{shown(str(stack))} is the stack of {owner}.", remedy)
            return


def read_guard(layer: Json, findings: FileFindings) -> Guard:
    """Read it as it is written. A variable in it would let a flag or a left-over file move it."""
    expected = {}
    for key in (key for key in layer if key in GUARDS):
        place = place_of(key, findings.root)
        pattern, remedy = GUARDS[key]
        text = str(layer[key])
        if not re.fullmatch(pattern, text):
            remedy += " A guard takes no variables." if "${" in text else ""
            findings.add_at(Code.INVALID_VALUE, place, f"{shown(text)} is not a valid {key}.", remedy)
        expected[str(key)] = Expected(text, f"{findings.where(place)}: {key}")
    return Guard(**expected)


def read_defaults(layers: list[Json], findings: FileFindings) -> dict[str, list[Json]]:
    defaults: dict[str, list[Json]] = {}
    for layer in layers:
        if is_null(layer.get("defaults", {})) and defaults:
            check_removal(layer["defaults"], place_of_key(layer, "defaults", findings.root), [], True, findings)
            defaults.clear()
        kinds = _mapping(layer, "defaults", findings)
        _check_keys(kinds, KINDS, findings)
        for kind, value in kinds.items():
            if is_null(value) and defaults.get(kind):
                check_removal(value, place_of(kind, findings.root), [], True, findings)
            defaults[kind] = [] if is_null(value) else [*defaults.get(kind, []), _mapping(kinds, kind, findings)]
    return defaults


def _mapping(parent: Json, key: str, findings: FileFindings) -> Json:
    value: Any = parent.get(key)
    if not isinstance(value, dict) and not is_null(value):
        unfit = wrong_type(value, "a mapping")
        findings.add_at(unfit.code, place_of_key(parent, key, findings.root), unfit.evidence, unfit.remedy)
    return value if isinstance(value, dict) else {}


def _check_keys(keys: Iterable[str], known: list[str], findings: FileFindings) -> None:
    for key in (key for key in keys if key not in known):
        place = place_of(key, findings.root)
        meant = nearest(key, known)
        remedy = f"Did you mean {meant}?" if meant else f"Remove it. Known here: {listed(known, 30)}."
        findings.add_at(Code.UNKNOWN_KEY, place, f"{shown(key)} is not a known key here.", remedy)
