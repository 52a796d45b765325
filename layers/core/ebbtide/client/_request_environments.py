"""Reads the keys that only a file has: `variables`, `defaults` and `environments`."""

import re
from collections.abc import Iterable
from typing import Any

from ebbtide.client._request_guard import Expected, Guard
from ebbtide.client._request_inputs import NAME, Inputs, Values
from ebbtide.client._request_lookups import kind_of
from ebbtide.client._request_merging import KINDS, Merger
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
    definitions: Values = {}
    for layer in layers:
        for name, value in _mapping(layer, "variables", findings).items():
            place = place_of(name, findings.root)
            if not re.fullmatch(NAME, name):
                remedy = "Use letters, digits, _ and -, and start with a letter."
                findings.add_at(Code.INVALID_NAME, place, f"{shown(name)} cannot name a variable.", remedy)
            earlier, _ = definitions.get(name, (None, place))
            merges = _are_of_one_kind(earlier, value)
            definitions[name] = Merger(variables, {}).mapping(earlier, value, place, {}) if merges else value, place
    variables.definitions = definitions


def _are_of_one_kind(earlier: object, later: object) -> bool:
    if not isinstance(earlier, dict) or not isinstance(later, dict):
        return False
    return kind_of(earlier) == kind_of(later) or later.keys() == {"output"}


def check_given(inputs: Inputs, variables: Variables) -> None:
    """Refuse a value that nothing can use. With a misspelt name, the file's own value would be deployed."""
    findings = variables.findings
    known = sorted({*(variables.definitions or {}), *variables.set_in, *variables.used})
    for name in (name for name in inputs.variables if name not in known):
        remedy = "Declare it under variables, and use it as ${var:NAME}."
        if meant := nearest(name, known):
            remedy = f"Did you mean {meant}?"
        evidence = f"The file has no variable named {shown(name)}."
        findings.add_at(Code.UNKNOWN_REFERENCE, findings.root, evidence, remedy, "--var")


def read_guard(layer: Json, variables: Variables) -> Guard:
    findings = variables.findings
    expected = {}
    for key in (key for key in layer if key in GUARDS):
        place = place_of(key, findings.root)
        pattern, remedy = GUARDS[key]
        text = variables.text(layer[key], place)
        if text and not re.fullmatch(pattern, text):
            findings.add_at(Code.INVALID_VALUE, place, f"{shown(text)} is not a valid {key}.", remedy)
        expected[str(key)] = Expected(text or "", f"{findings.where(place)}: {key}")
    return Guard(**expected)


def read_defaults(layers: list[Json], findings: FileFindings) -> dict[str, list[Json]]:
    defaults: dict[str, list[Json]] = {}
    for layer in layers:
        if is_null(layer.get("defaults", {})):
            defaults.clear()
        kinds = _mapping(layer, "defaults", findings)
        _check_keys(kinds, KINDS, findings)
        for kind, value in kinds.items():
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
