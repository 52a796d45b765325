"""The product takes every problem's code from `Code`, though a `Problem` holds any string."""

import ast
import re
from pathlib import Path

import pytest

from ebbtide.model._codes import Code
from ebbtide.model.result import Problem

ROOT = Path(__file__).parents[2]
FOLDERS = ("functions", "layers/core/ebbtide", "tools/ebbtide_cli")
SOURCES = {path: path.read_text() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}


def bare_codes(source):
    """Return the lines that let a string become a problem's code. mypy cannot, since the field's type is `str`."""
    lines = set()
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef) and "Problem(code=code" in ast.unparse(function):
            parameters = [*function.args.args, *function.args.kwonlyargs]
            lines |= {each.lineno for each in parameters if ast.unparse(each) == "code: str"}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.keyword) and node.arg == "code" and is_text(node.value):
            lines.add(node.lineno)
        if isinstance(node, ast.Assign) and re.search(r"\bcode$", ast.unparse(node.targets[0])) and is_text(node.value):
            lines.add(node.lineno)
    return sorted(lines)


def is_text(node):
    if isinstance(node, ast.IfExp):
        return is_text(node.body) or is_text(node.orelse)
    return isinstance(node, ast.Constant | ast.JoinedStr)


def test_no_problem_is_made_from_a_bare_string():
    found = [f"{path.relative_to(ROOT)}:{line}" for path, source in SOURCES.items() for line in bare_codes(source)]

    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "Problem(code='New')",
        "Problem(code=Code.ABORTED if aborted else f'New{kind}')",
        "code = 'New'",
        "failure.problem.code = 'New'",
        "def refuse(code: str): return Problem(code=code)",
    ],
)
def test_each_way_to_write_a_bare_string_is_found(source):
    assert bare_codes(source) == [1]


def test_every_code_is_used():
    used = {name for source in SOURCES.values() for name in re.findall(r"\bCode\.([A-Z_]+)", source)}

    assert used == set(Code.__members__)


@pytest.mark.parametrize(("code", "text"), [(Code.NO_CAPACITY, "NoCapacity"), ("FromNextYear", "FromNextYear")])
def test_a_problem_holds_its_code_as_plain_text(code, text):
    problem = Problem(code=code, resource="service/web", evidence="Seen.", remedy="To do.")

    assert repr(problem.code) == repr(text)
    assert Problem.model_validate(problem.to_json()).to_json()["code"] == text
