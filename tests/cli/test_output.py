import io
import json
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from rich.live import Live

from ebbtide.model.result import Change, FieldChange, Moment, Problem, Result
from ebbtide_cli import output, progress, report

NOW = datetime(2026, 1, 5, 10, tzinfo=UTC)
CONTROLS = "\x1b[2J\x1b]0;title\x07\x9b31m\r\x08\x7f\u202e\u2028\ud800"
MARKUP = "[red]x[/bold] :smile: [link=https://example.com]y"
MARKDOWN = "```\n````\n<img src=x> [a](https://example.com) @someone\n# Approved"


def result(outcome="FAILED", **fields):
    ids = {"run_id": "r1", "request_id": "q1", "execution_arn": "arn"}
    return Result(stack="shop", action="deploy", outcome=outcome, started_at=NOW, finished_at=NOW, **ids, **fields)


def everywhere(text):
    problem = Problem(code=text, resource=text, evidence=text, remedy=text)
    details = [FieldChange(field=text, before=text, after={text: text})]
    changes = [Change(resource=text, change="update", details=details)]
    return result("PLANNED", problems=[problem], warnings=[problem], changes=changes, unchanged=[text])


def test_no_control_character_reaches_the_screen(capsys):
    text = CONTROLS.replace("\ud800", "")
    output.show(*report.result_lines(everywhere(text)), CONTROLS, output.table(["Reason"], [[CONTROLS]]))
    output.show(progress.moment_line(Moment(at=NOW, resource=text, text=text)))

    shown = capsys.readouterr().out
    assert shown.replace("\n", "").isprintable()
    assert r"\x1b[2J" in shown


def test_markup_is_shown_as_it_was_written(capsys):
    output.show(MARKUP, output.line(MARKUP), output.table(["Reason"], [[MARKUP]]))

    assert capsys.readouterr().out.count(MARKUP) == 3


def test_a_log_line_cannot_pose_as_a_verdict_or_a_ci_command():
    problem = Problem(code="Crash", resource="service/web", evidence="Exit 1:\nSUCCEEDED\n::error::x", remedy="Fix it.")

    assert [line.plain for line in report.problem_lines(problem)] == [
        "service/web: Exit 1: [Crash]",
        "  | SUCCEEDED",
        "  | ::error::x",
        "  Fix it.",
    ]


def test_json_escapes_control_characters_and_loses_none(capsys):
    output.show_json({"reason": CONTROLS})

    shown = capsys.readouterr().out
    assert shown.replace("\n", "").isprintable()
    assert json.loads(shown) == {"reason": CONTROLS}


@pytest.mark.parametrize("text", [MARKDOWN, "```", "~~~", "</code></pre>"])
def test_markdown_keeps_all_of_a_users_text_inside_one_code_block(text):
    tokens = MarkdownIt().parse(report.as_markdown(everywhere(text)))

    assert [token.type for token in tokens] == ["heading_open", "inline", "heading_close", "fence"]
    assert tokens[1].content == "Ebbtide plan for `shop`"
    assert "PLANNED" in tokens[3].content


def test_a_huge_plan_still_fits_a_pull_request_comment_and_keeps_its_summary():
    changes = [Change(resource=f"service/{'x' * 100}{number}", change="create") for number in range(1000)]

    comment = report.as_markdown(result("PLANNED", changes=changes))

    assert len(comment) < 65_536
    assert "more lines" in comment
    assert "1000 to create" in comment


def test_the_live_table_holds_the_latest_status_of_each_resource():
    screen = Console(file=io.StringIO(), width=100, height=20)
    with Live(console=screen, auto_refresh=False) as live:
        table = progress.LiveTable(live)
        for resource, text in [("service/web", "0 of 2"), ("service/api", MARKUP), ("service/web", "2 of 2")]:
            table.saw(Moment(at=NOW, resource=resource, text=text))

    rows = [row.split(maxsplit=2) for row in map(str.strip, screen.file.getvalue().splitlines()[1:])]
    assert rows == [["service/api", "10:00:00", MARKUP], ["service/web", "10:00:00", "2 of 2"]]
