"""Reads request files for programs that do not use `Client.validate`."""

from collections.abc import Mapping
from pathlib import Path

from ebbtide.client import Request, _requests
from ebbtide.client._request_files import load_document
from ebbtide.client._request_inputs import Inputs
from ebbtide.model.base import Json

__all__ = ["load_document", "load_request"]


def load_request(path: Path, environ: Mapping[str, str], overrides: Json | None = None) -> Request:
    """The normalised request, with `overrides` merged in. `-` is standard input. Raises Rejected."""
    return _requests.read(path, Inputs(environ), overrides or {}).request
