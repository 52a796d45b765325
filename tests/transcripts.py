"""Runs the `console` blocks of a page, and holds what each command prints against what the page shows."""

import re
import shlex
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE, OutputChecker
from pathlib import Path

from click.testing import CliRunner

from ebbtide_cli.main import main

ROOT = Path(__file__).parents[1]
IDS_AND_TIMES = r"\d{8}-\d{9}-\w{8}|\b[0-9a-f]{16}\b|\b[0-9a-f]{32}\b|\d{4}-\d\d-\d\dT[\d:]{8}Z"


class Transcript:
    """A page may wrap a long line, and write `...` for what it leaves out."""

    def __init__(self, page):
        self.text = (ROOT / page).read_text()
        self.left = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", "".join(self.blocks("console")), re.M)

    def blocks(self, language):
        return re.findall(f"```{language}\n(.*?)```", self.text, re.S)

    def run_next(self, exits=0, **variables):
        command, shown = self.left.pop(0)
        settings, _, arguments = command.partition("ebbtide ")
        variables |= dict(each.split("=") for each in settings.split())

        ran = CliRunner().invoke(main, shlex.split(arguments), env={"TAG": None} | variables, catch_exceptions=False)

        assert ran.exit_code == exits, ran.output
        assert_shows(shown, ran.stdout or ran.stderr)


def assert_shows(shown, printed):
    expected, actual = (re.sub(IDS_AND_TIMES, "*", each) for each in (shown, printed))
    assert OutputChecker().check_output(expected, actual, ELLIPSIS | NORMALIZE_WHITESPACE), printed
