import json
from pathlib import Path
from random import Random

import pytest

from ebbtide.decisions._access_needs import Need
from ebbtide.decisions._access_rules import doubts, matches, names_sender, narrow, read_rules
from ebbtide.model._access import Access, Rule, Sender
from ebbtide.model.errors import Rejected
from tests.stacks import ACCOUNT
from tests.teams import PREVIEWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[{", "not JSON"),
        ('{"roles": ["ci"]}', "the whole: Input should be a valid list"),
        ('[{}, {"role": ["ci"]}]', "rule 2, key role"),
        ('[{"stacks": "pr-*"}]', "rule 1, key stacks"),
        ('[{"actions": ["destroy"]}]', "destroy is not one of the actions"),
        ('[{"roles": ["@event"]}]', "@event is not one of"),
        ('[{"roles": ["arn:aws:iam::111122223333:role/ci"]}]', "its name alone"),
        ('[{"stacks": ["a"], "stacks": ["*"]}]', "stacks twice"),
    ],
)
def test_a_faulty_rule_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_rules(text)


def test_rules_that_windows_has_saved_read_alike():
    text = json.dumps([{"roles": ["ci"], "passRoles": ["*"]}], indent=2)

    assert (
        read_rules("\ufeff" + text.replace("\n", "\r\n")) == read_rules(text) == [Rule(roles=["ci"], passRoles=["*"])]
    )


def test_a_pattern_does_not_allow_a_wider_host():
    assert matches("pr-*.example.com", ["pr-*.example.com"])
    assert not matches("pr-*.example.com", ["pr-?.example.com"])
    assert not matches("*", ["*.example.com", "?"])


@pytest.mark.parametrize("kind", ["way in", "sender"])
def test_only_its_very_name_stands_for_a_sender_that_is_no_role(kind):
    assert not names_sender(Rule(roles=["*"], users=["*"]), Sender(kind=kind, name="@terraform"))


@pytest.mark.parametrize("seed", range(20))
def test_needs_that_come_in_parts_are_allowed_only_if_one_rule_has_them_all(seed):
    random = Random(seed)
    keys = ("stacks", "clusters", "uses")
    held = [{key: random.sample("abc", 2) for key in keys} for _ in range(3)]
    wanted = [(key, random.choice("abc")) for key in keys]
    access = Access(sender=Sender(kind="role", name="ci"), rules=[Rule(**each) for each in held])

    try:
        for key, name in wanted:
            narrow(access, [Need(key, "thing", (name,))], "stack/a")
    except Rejected:
        access.rules = []

    assert access.rules == [Rule(**each) for each in held if all(name in each[key] for key, name in wanted)]


def test_the_manuals_rule_is_one_of_the_examples():
    root = Path(__file__).parents[2]
    shown = (root / "docs/access.md").read_text().partition("```json")[2].partition("```")[0]

    assert read_rules(f"[{shown}]")[0] in read_rules((root / "examples/access-rules.json").read_text())


@pytest.mark.parametrize(
    ("keys", "doubt"),
    [
        ({"stacks": []}, "Rule 1 has no stacks."),
        ({"clusters": ["arn:aws:ecs:us-east-1:1:cluster/a"]}, "by name"),
        ({"passRoles": ["preview-*"]}, "no role in this account"),
        ({"passRoles": ["arn:aws:iam::111122223333:role/preview-*"]}, "no role in this account"),
    ],
)
def test_a_rule_that_cannot_work_is_doubted(keys, doubt):
    sound = PREVIEWS | {"passRoles": ["*", "arn:*:iam::*:role/a", *PREVIEWS["passRoles"]]}

    [found] = doubts([Rule(**sound | keys), Rule(**sound)], ACCOUNT)

    assert doubt in found
