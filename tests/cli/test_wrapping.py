"""Long messages on a terminal, and the same ones in a pipe."""

import io
import sys

import pytest
from rich.text import Text

from ebbtide.model.result import Problem
from ebbtide_cli import output, report

ARN = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/shop-web/833b15dd63071915"
URL = "https://pr-142.preview.example.com/a-long-path/with-hyphens"
COMMAND = "`aws iam create-service-linked-role --aws-service-name ecs.amazonaws.com`"
VALUE = '"sh -c \\"bin/migrate --all\\" && bin/serve --port 8080"'
PROBLEM = Problem(
    code="DrainStuck",
    resource="service/web",
    evidence=f"ECS cannot describe the targets of {ARN} behind {URL}, which run {VALUE}.\n" + "SUCCEEDED: 日本語 " * 9,
    remedy=f"If the role was deleted, create it with {COMMAND}, and then run the teardown again.",
)
LINES = list(report.problem_lines(PROBLEM))


@pytest.fixture
def shown(monkeypatch):
    def show(columns, *, is_terminal=True, **options):
        screen = io.StringIO()
        screen.isatty = lambda: is_terminal
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", str(columns))
            patch.setenv("TERM", "xterm")
            patch.setattr(sys, "stdout", screen)
            output.show(*LINES, **options)
        return Text.from_ansi(screen.getvalue()).plain.splitlines()

    return show


@pytest.mark.parametrize("columns", [30, 60, 80])
def test_a_terminal_gets_rows_that_fit_and_whatever_may_be_copied_whole(shown, columns):
    rows = shown(columns)

    for whole in (ARN, URL, COMMAND, VALUE):
        assert any(whole in row for row in rows)
    too_long = {row.strip(" ,.") for row in rows if Text(row).cell_len > columns}
    assert too_long <= {ARN, URL, COMMAND, VALUE}
    assert " ".join(rows).replace("|", "").split() == " ".join(map(str, LINES)).replace("|", "").split()


def test_no_later_row_of_a_message_or_a_log_passes_for_a_line_of_its_own(shown):
    _, *rest = shown(40)

    assert all(row.startswith("  ") for row in rest)
    assert {row[:4] for row in rest if "SUCCEEDED" in row} == {"  | "}


@pytest.mark.parametrize("options", [{"is_terminal": False}, {"verbatim": True}])
def test_a_pipe_and_a_containers_log_get_each_line_as_it_is(shown, options):
    assert shown(40, **options) == [each.plain for each in LINES]
