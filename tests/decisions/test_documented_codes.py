"""The manual's tables of codes and outcomes are those of the product."""

import json
import re
from pathlib import Path

from ebbtide.decisions.diagnosis import RULE_BY_CODE
from ebbtide.model._codes import Code
from ebbtide.model.result import Outcome, Result

ROOT = Path(__file__).parents[2]
RESULTS = (ROOT / "docs/results.md").read_text()
DIAGNOSES = (ROOT / "docs/diagnoses.md").read_text()
CODE = r"[A-Z][a-z][A-Za-z]+"


def rows(text):
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in re.findall(r"^\| `.*", text, re.M)]


def section(heading, page=RESULTS):
    return page.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def documented(text):
    return {code for row in rows(text) for code in re.findall(f"`({CODE})`", row[0])}


def test_the_table_of_diagnoses_is_the_table_of_rules():
    headings = {"release": "The release's faults", "platform": "The platform's faults", "unknown": "Fault not known"}
    for fault, heading in headings.items():
        rules = (rule for rule in RULE_BY_CODE.values() if rule.fault == fault)
        expected = [[f"`{rule.code}`", f"`{rule.patience}`", rule.remedy] for rule in rules]

        assert rows(section(heading, DIAGNOSES)) == sorted(expected)


def test_the_manual_lists_every_code_and_no_other():
    pages = [
        (ROOT / f"docs/{name}.md").read_text() for name in ("diagnoses", "results", "request", "preflight", "teardown")
    ]

    assert documented("".join(pages)) == {code.value for code in Code}


def test_the_table_of_outcomes_has_each_exit_code():
    listed = {outcome.strip("`"): int(exit_code) for outcome, exit_code, _ in rows(section("Outcomes"))}

    assert listed == {outcome.value: outcome.exit_code for outcome in Outcome}


def test_the_example_is_a_result():
    example = json.loads(re.search(r"```json\n(.*?)```", RESULTS, re.S)[1])

    assert Result.model_validate(example).to_json().keys() >= example.keys()
