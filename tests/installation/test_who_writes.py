"""Each group of the journal's fields is written by one package. Any other goes through a named method."""

import ast

import pytest

from ebbtide.model import journal
from tests.installation.definitions import ROOT

GROUPS = {"runtime": journal._Course, "lifecycle": journal._Intent, "resources": journal._Observations}
WRITER = {field: package for package, group in GROUPS.items() for field in group.model_fields}
CHANGING_METHODS = {"append", "extend", "insert", "remove", "pop", "clear", "update", "setdefault", "sort"}


def written(source):
    """Yield (object, attribute) for every attribute that the source assigns, or whose list or map it edits."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in CHANGING_METHODS:
            target = node.func.value
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            target = node.value if isinstance(node, ast.Subscript) else node
        else:
            continue
        if isinstance(target, ast.Attribute):
            yield ast.unparse(target.value).rpartition(".")[2], target.attr


def trespasses(source, package):
    def is_forbidden(owner, field):
        if field in ("phase", "pending"):
            return package != "model"
        return (owner == "journal" and WRITER[field] != package) or (owner == "run" and package != "runtime")

    return [f"{owner}.{field}" for owner, field in written(source) if is_forbidden(owner, field)]


def test_every_field_is_in_one_group():
    assert WRITER.keys() | {"version"} == journal.Journal.model_fields.keys()
    assert len(WRITER) == sum(len(group.model_fields) for group in GROUPS.values())


def test_no_package_writes_what_is_anothers():
    core = ROOT / "layers/core/ebbtide"
    packages = {path: path.relative_to(core).parts[0] for path in core.rglob("*.py")}
    packages |= dict.fromkeys(ROOT.glob("functions/*.py"), "functions")

    found = {path.name: trespasses(path.read_text(), package) for path, package in packages.items()}

    assert {name: fields for name, fields in found.items() if fields} == {}


@pytest.mark.parametrize(
    "line",
    [
        "run.journal.deadline += 1",
        "journal.memo['key'] = 1",
        "run.journal.changes.append(change)",
        "journal.pending.insert(0, 'plan')",
        "rollout.kind, rollout.phase = 'keep', 'done'",
        "run.head = head",
    ],
)
def test_each_way_of_writing_is_seen(line):
    assert len(trespasses(line, "lifecycle")) == 1
