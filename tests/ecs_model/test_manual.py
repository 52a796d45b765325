import re
from pathlib import Path
from typing import get_args

from ruamel.yaml import YAML

from ebbtide_sandbox.scenario import Behaviour, Scenario, Switches

MANUAL = (Path(__file__).parents[2] / "docs" / "ecs-model.md").read_text()


def test_the_manual_shows_a_valid_scenario_with_every_key():
    example = YAML(typ="safe").load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])

    assert example.keys() == Scenario.model_validate(example).model_dump(by_alias=True).keys()


def test_the_manual_names_every_behaviour_and_switch():
    names = [*get_args(Behaviour), *Switches().model_dump(by_alias=True)]

    assert [name for name in names if f"`{name}`" not in MANUAL] == []
