import re

import pytest

from tests.installation.definitions import ROOT, TEMPLATE, resources
from tools import diagrams

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_every_link_within_the_project_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))

    assert [link for link in links if not resolves(link, page)] == []


def test_the_diagrams_show_todays_state_machines():
    page = diagrams.PAGE.read_text()
    outdated = page.replace("Check rollout", "Check something else")

    assert outdated != page
    assert diagrams.redraw(outdated) == page, "Run `make diagrams`."


def test_the_manual_lists_every_parameter_and_alarm():
    def first_column(page):
        return set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / page).read_text(), flags=re.MULTILINE))

    assert first_column("install.md") == TEMPLATE["Parameters"].keys()
    assert first_column("operating.md") > resources("AWS::CloudWatch::Alarm").keys()
