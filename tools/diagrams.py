"""Draws the state machines into docs/architecture.md. `make diagrams` runs it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/architecture.md"

_DIAGRAM = re.compile(r"(?<=```mermaid\n)%% Drawn from (\S+) .*?(?=```)", re.DOTALL)
_SHAPES = {"Task": '["{}"]', "Choice": '{{{{"{}?"}}}}', "Succeed": '(["{}"])', "Fail": '(["{}"])'}
_USUAL_CATCHER = "Finish run"

States = dict[str, dict[str, Any]]


def redraw(page: str) -> str:
    return _DIAGRAM.sub(lambda found: _diagram(found[1]), page)


def _diagram(path: str) -> str:
    states: States = yaml.safe_load((ROOT / path).read_text())["States"]
    drawn = [name for name, state in states.items() if state["Type"] != "Wait"]
    lines = [_node(name) + _SHAPES[states[name]["Type"]].format(name) for name in drawn]
    lines += [edge for name in drawn for edge in _edges(states, name)]
    return f"%% Drawn from {path} by `make diagrams`.\nflowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _edges(states: States, name: str) -> Iterator[str]:
    state = states[name]
    arrows = {}
    for catcher in state.get("Catch", []):
        if catcher["Next"] != _USUAL_CATCHER:
            arrows[_past_waits(states, catcher["Next"])] = "-. error .->"
    for choice in state.get("Choices", []):
        arrows[_past_waits(states, choice["Next"])] = "-- yes -->"
    for key, arrow in (("Default", "-- no -->"), ("Next", "-->")):
        if key in state:
            arrows[_past_waits(states, state[key])] = arrow
    return (f"{_node(name)} {arrow} {_node(target)}" for target, arrow in arrows.items())


def _past_waits(states: States, name: str) -> str:
    return _past_waits(states, states[name]["Next"]) if states[name]["Type"] == "Wait" else name


def _node(name: str) -> str:
    return re.sub(r"\W", "", name.title())


if __name__ == "__main__":
    PAGE.write_text(redraw(PAGE.read_text()))
