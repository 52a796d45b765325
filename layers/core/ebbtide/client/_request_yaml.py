"""YAML to plain values, built from the parser's events.

A YAML loader would guess types (`no`, `0755`, `1.10`) before anyone knows the field, and expand aliases without limit.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from ebbtide.decisions.intake import documents
from ebbtide.decisions.intake.findings import Findings, child
from ebbtide.decisions.intake.scalars import Unquoted
from ebbtide.model._codes import Code
from ebbtide.model.errors import Unreadable

_INTRINSICS = {
    *("And", "Base64", "Cidr", "Condition", "Equals", "FindInMap", "GetAZs", "GetAtt", "If", "ImportValue"),
    *("Join", "Not", "Or", "Ref", "Select", "Split", "Sub", "ToJsonString", "Transform"),
}
_CORE_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|timestamp|merge)")
# What YAML forbids, and the Unicode line breaks that it would quietly fold.
_NOT_KEPT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_USUAL_CAUSES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"\xa0": "Replace the no-break space on that line or the one before with a plain space.",
    r"^```": "Remove the Markdown fence around the document.",
    r"[\[{,] *(\S+: )?[^\s\"']*\$\{(env|var):": "Inside [...] and {...}, put quotes around text with ${...}.",
}
_QUOTE_IT = "Correct it there. Check the indentation, and quote text that holds ': ', ' #', braces or brackets."


@dataclass(frozen=True)
class _Node:
    value: Any
    values: int
    """With `characters`, what an alias to this node adds to the document."""
    characters: int


def parse_yaml(text: str) -> object:
    """Parse one YAML document. Scalars without quotes come back as Unquoted, for the field to give them a type."""
    if odd := _NOT_KEPT.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        evidence = f"Not valid YAML at line {line}: it holds the control character U+{ord(odd[0]):04X}."
        raise documents.unreadable(
            Code.INVALID_SYNTAX, evidence, "Remove it, or write it as an escape in double quotes."
        )
    try:
        # libyaml is fast enough to refuse a huge file promptly, and its messages never quote the input.
        return _Builder(yaml.parse(text, yaml.CBaseLoader)).document()
    except yaml.MarkedYAMLError as error:
        if "depth" in str(error.problem):  # libyaml reads ahead, so its own limit can come before ours.
            raise documents.too_deep() from None
        raise _syntax_error(error.problem_mark, str(error.problem), _remedy(text, error.problem_mark)) from None
    except UnicodeError:
        raise _syntax_error(None, "a tag holds an escape that is not UTF-8", _QUOTE_IT) from None


@dataclass
class Lines:
    """The line of a key or of a list's item, and those of what it holds."""

    number: int | None = None
    inner: dict[str | int, "Lines"] = field(default_factory=dict)


def lines_of(text: str) -> Lines:
    """Return the lines of a document that has been parsed before, as YAML or as JSON."""
    # JSON is YAML too, but for these characters and escapes.
    stream = yaml.parse(re.sub(r"\\u[dD]", "?", _NOT_KEPT.sub("?", text)).replace("\t", " "), yaml.CBaseLoader)
    anchors: dict[str, Lines] = {}

    def read(event: Any, lines: Lines) -> None:
        if isinstance(event, yaml.AliasEvent):
            lines.inner = anchors.get(event.anchor, Lines()).inner
            lines.number = anchors.get(event.anchor, lines).number
            return
        anchors[event.anchor] = lines
        while isinstance(event, yaml.CollectionStartEvent) and not isinstance(
            item := next(stream), yaml.CollectionEndEvent
        ):
            inner = Lines(item.start_mark.line + 1)
            if isinstance(event, yaml.SequenceStartEvent):
                lines.inner[len(lines.inner)] = inner
                read(item, inner)
                continue
            read(next(stream), inner)
            if (key := getattr(item, "value", "")) != "<<":
                lines.inner[key] = inner
                continue
            for source in inner.inner.values() if 0 in inner.inner else [inner]:
                lines.inner = source.inner | lines.inner

    top = Lines()
    with suppress(yaml.YAMLError, UnicodeError, RecursionError):  # The lines found so far still hold.
        for event in stream:
            if isinstance(event, yaml.CollectionStartEvent):
                read(event, top)
    return top


def _remedy(text: str, mark: Any) -> str:
    """Return the remedy for a syntax error.

    The parser often stumbles one line after the mistake, so both lines are searched for a usual cause.
    """
    near = "\n".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
    return next((remedy for sign, remedy in _USUAL_CAUSES.items() if re.search(sign, near, re.MULTILINE)), _QUOTE_IT)


def _syntax_error(mark: Any, cause: str, remedy: str) -> Unreadable:
    where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
    return documents.unreadable(Code.INVALID_SYNTAX, f"Not valid YAML{where}: {cause}.", remedy)


class _Builder:
    def __init__(self, stream: Iterator[Any]) -> None:
        self.stream = stream
        self.anchors: dict[str, _Node] = {}
        self.values = self.characters = 0
        self.findings = Findings()

    def document(self) -> object:
        found: list[object] = []
        for event in self.stream:
            if isinstance(event, yaml.DocumentStartEvent) and (value := self.node(next(self.stream), "", 0)) != "":
                if found:
                    raise _syntax_error(event.start_mark, "a second document starts", "Keep one document in a file.")
                found.append(value)
        if not found:
            raise documents.unreadable(
                Code.INVALID_SYNTAX, "The document is empty.", "Check the command that wrote it."
            )
        if self.findings.problems:
            raise documents.Ambiguous(self.findings.problems, found[0])
        documents.check_bounds(found[0])  # Aliases add depth that the events do not show.
        return found[0]

    def node(self, event: Any, path: str, depth: int) -> Any:
        if depth > documents.MAX_DEPTH:
            raise documents.too_deep()
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                remedy = "Define the anchor above it, or quote text that starts with *."
                raise _syntax_error(event.start_mark, "an alias has no finished anchor", remedy)
            target = self.anchors[event.anchor]
            self.count(target.values, target.characters)
            return target.value
        values, characters = self.values, self.characters
        value = self.tagged(event, self.content(event, path, depth))
        if event.anchor:
            self.anchors[event.anchor] = _Node(value, self.values - values, self.characters - characters)
        return value

    def count(self, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > documents.MAX_VALUES or self.characters > documents.MAX_REQUEST_BYTES:
            raise documents.too_large()

    def content(self, event: Any, path: str, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self.count(1, len(event.value))
            return str(event.value) if event.style or str(event.tag).endswith(":str") else Unquoted(event.value)
        self.count(1, 0)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.node(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(self.until_end())]
        return self.mapping(path, depth)

    def until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), yaml.CollectionEndEvent):
            yield event

    def mapping(self, path: str, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self.until_end():
            key = self.node(event, path, depth + 1)
            if not isinstance(key, str):
                remedy = "Quote text that starts with {{. For ecspresso's files, use the output of `ecspresso render`."
                raise _syntax_error(event.start_mark, "a key is not text", remedy)
            value = self.node(next(self.stream), child(path, key), depth + 1)
            if key == "<<" and isinstance(key, Unquoted):
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _syntax_error(event.start_mark, "<< takes mappings", "Merge an alias of a mapping.")
                    inherited |= {name: item for name, item in source.items() if name not in inherited}
            elif key in own:
                documents.duplicate_key(self.findings, path, key)
            else:
                own[str(key)] = value
        return inherited | own

    def tagged(self, event: Any, value: Any) -> Any:
        if event.tag is None or _CORE_TAG.fullmatch(str(event.tag)):
            return value
        if (name := str(event.tag).removeprefix("!")) in _INTRINSICS:
            return {name if name == "Ref" else f"Fn::{name}": value}
        raise _syntax_error(
            event.start_mark, "it has an unknown tag", "Remove the tag, or quote text that starts with !."
        )
