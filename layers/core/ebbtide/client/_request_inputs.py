"""What a caller gives beside a request file: the environment, and variables' values."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ebbtide.client._request_lookups import Session
from ebbtide.client._request_problems import FileFindings
from ebbtide.client._request_sources import File, Place, placed
from ebbtide.client._request_yaml import Lines, parse_yaml
from ebbtide.decisions.intake.scalars import _Flexible
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected

NAME = r"[A-Za-z_][A-Za-z0-9_-]*+"
_ASSIGNMENT = re.compile(
    rf"(?:export\s+)?(?P<name>{NAME})\s*=(?:\s*\"(?P<double>(?:[^\"\\]|\\.)*+)\"|\s*'(?P<single>[^']*+)'"
    r"|(?!\s*[\"'])(?P<bare>(?:\s*+[^\s#]\S*+|(?<==)#\S*+)*+))\s*+(?:#.*)?"
)

Values = dict[str, tuple[Any, Place]]


@dataclass(frozen=True)
class Inputs:
    environ: Mapping[str, str] = field(repr=False)
    env: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict, repr=False)
    env_file: str | os.PathLike[str] | None = None
    session: Session | None = None
    """None forbids look-ups in AWS."""

    def given_values(self) -> Values:
        places = {
            name: Place(File(None, f"--var {name}")) for name, value in self.variables.items() if value is not None
        }
        return {name: (_flexible(placed(self.variables[name], place)), place) for name, place in places.items()}

    def env_file_values(self, findings: FileFindings) -> Values:
        """Read lines of NAME=VALUE. Nothing in them is expanded or run."""
        if self.env_file is None:
            return {}
        file = File(Path(self.env_file).absolute() if str(self.env_file) == "-" else Path(self.env_file))
        file.lines = Lines()
        try:
            text = file.read()
        except Rejected as rejected:
            [problem] = rejected.problems
            findings.add_at(Code(problem.code), Place(file), problem.evidence, problem.remedy, "")
            return {}
        values: Values = {}
        for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
            file.lines.inner[number] = Lines(number)
            place = Place(file, (number,))
            if match := _ASSIGNMENT.fullmatch(line):
                quoted = re.sub(r'\\(["\\$`])', r"\1", match["double"] or "") or match["single"]
                values[match["name"]] = (_flexible(quoted or (match["bare"] or "").strip()), place)
            elif line and not line.startswith("#"):
                remedy = "Write one NAME=VALUE on a line, and close its quotes."
                findings.add_at(Code.INVALID_SYNTAX, place, f"Line {number} is not NAME=VALUE.", remedy, "")
        return values


def _flexible(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = _Flexible(value)
    if value.lstrip().startswith(("[", "{")):
        text.written = str(value)  # Unless it parses, it is no list.
        with suppress(Rejected):
            text.written = parse_yaml(value)
    return text
