"""Puts a plain request together from JSON, YAML or a mapping: choose the environment, load, merge, then fill in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ebbtide.client import _request_environments as environments
from ebbtide.client._request_guard import Guard
from ebbtide.client._request_includes import Includes
from ebbtide.client._request_inputs import Inputs
from ebbtide.client._request_merging import Merger
from ebbtide.client._request_problems import FileFindings
from ebbtide.client._request_sources import File, Place, placed
from ebbtide.client._request_variables import Variables
from ebbtide.decisions.intake import documents
from ebbtide.decisions.intake.findings import _FILE_KEYS
from ebbtide.decisions.intake.scalars import Unquoted
from ebbtide.model.base import Json
from ebbtide.model.errors import Rejected


def load_document(path: Path) -> object:
    """Return any JSON or YAML file as plain values, within a request's limits, or raise Rejected."""
    try:
        return _guessed(File(path).parse())
    except Rejected as rejected:
        raise Rejected(*FileFindings(Place(File(path))).traced(rejected.problems)) from None


def _guessed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _guessed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_guessed(item) for item in value]
    return value.guess() if isinstance(value, Unquoted) else value


class Assembly:
    def __init__(self, origin: Path | Mapping[str, Any], inputs: Inputs) -> None:
        self.origin = origin
        self.inputs = inputs
        self.root = Place(File(origin if isinstance(origin, Path) else None))
        self.findings = FileFindings(self.root)
        self.guard = Guard()

    def assemble(self, overrides: Json) -> object:
        """Return the document that the reader takes. What `overrides` will replace need not be filled in."""
        findings = self.findings
        document = findings.document = self._own_document()
        if not isinstance(document, dict):
            return document
        document = environments.without_extensions(document)
        findings.is_merged = self.inputs.env is not None or any(key in document for key in _FILE_KEYS)
        variables = Variables(self.inputs, findings)
        try:
            findings.raise_any()
            layers = [document]
            if findings.is_merged:
                layers = environments.choose_layers(document, self.inputs.env, findings)
                environments.define_variables(document, layers, variables)
                request = _without(self._merged(layers, variables), overrides)
            else:
                request = Includes(variables).request(document)
            findings.document = variables.fill(request, self.root)
            environments.check_values(self.inputs, layers, variables)
            environments.check_stack((findings.document | overrides).get("stack"), document, variables)
        except RecursionError:  # Variables inside variables.
            raise documents.too_deep() from None
        if findings.is_merged:
            findings.raise_any()  # A gap in one layer would show as many mistakes in the merged request.
        return findings.document

    def _own_document(self) -> object:
        if not isinstance(self.origin, Path):
            documents.check_bounds(self.origin)
            return placed(self.origin, self.root)
        try:
            return placed(self.root.file.parse(), self.root)
        except documents.Ambiguous as error:
            self.findings.document = placed(error.document, self.root)
            raise

    def _merged(self, layers: list[Json], variables: Variables) -> Json:
        defaults = environments.read_defaults(layers, self.findings)
        self.guard = environments.read_guard(layers[-1], self.findings)
        self.findings.raise_any()
        variables.look_ups.guard = self.guard

        includes = Includes(variables)
        loaded = {kind: [includes.default(kind, each) for each in own] for kind, own in defaults.items()}
        merger = Merger(variables, loaded)
        merged: Json = {}
        for layer in layers:
            own = {key: value for key, value in layer.items() if key not in (*_FILE_KEYS, *environments.GUARDS)}
            merged = merger.request(merged, includes.request(own))
        return merged


def _without(document: Json, overrides: Json) -> Json:
    kept = {}
    for key, value in document.items():
        if isinstance(overrides.get(key), dict):
            kept[key] = _without(value, overrides[key]) if isinstance(value, dict) else value
        elif key not in overrides:
            kept[key] = value
    return kept
