"""The live suite uses the account that the AWS configuration points to. docs/live-suite.md says what it needs."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from botocore.exceptions import BotoCoreError, ClientError

pytest.register_assert_rewrite("tests.live.parts")

from tests.live.account import Account  # noqa: E402
from tests.live.facts import Table  # noqa: E402
from tests.live.parts import BOUNDS, widening  # noqa: E402

COST = (
    "The live suite makes and deletes resources named hello-live-* and ebbtide-foundation-live-* in the account that "
    "your AWS configuration points to: a VPC, roles, a load balancer and about 20 small Fargate tasks at a time. "
    "An estimate: one hour, and under USD 1."
)
# Most jobs run one or two tasks of 0.25 vCPU, and a new account may run 6 vCPUs.
AT_ONCE = {"part": 5, "probe": 6}
RUN = pytest.StashKey()


def pytest_configure(config):
    if os.environ.get("EBBTIDE_LIVE") != "yes":
        raise pytest.UsageError(f"{COST}\nTo go ahead: EBBTIDE_LIVE=yes make test-live")
    if config.getoption("confcutdir") is None:
        raise pytest.UsageError("Use `make test-live`: otherwise tests/conftest.py replaces your AWS configuration.")
    try:
        config.stash[RUN] = Account(), Table()
    except (BotoCoreError, ClientError) as error:
        raise pytest.UsageError(f"Cannot read the installation: {error}") from None


def pytest_report_header(config):
    account, _ = config.stash[RUN]
    command = widening(account, **BOUNDS)
    skipped = [f"Some parts may be skipped. To have them, press Ctrl-C and run: {command}"] if command else []
    return [COST, f"It uses the account {account.number} in {account.region}.", *skipped]


@pytest.fixture(scope="session")
def account(request):
    account, _ = request.config.stash[RUN]
    with account.furnished():
        yield account
    assert not account.leftovers


@pytest.fixture(scope="session")
def running(request, account):
    """Start every selected part and probe, and give the future of each. A test only waits for its own."""
    _, table = request.config.stash[RUN]

    def run(kind, function):
        with account.job(function.__name__) as job:
            job.check_interruption()
            return function(job) if kind == "part" else table.observe(function, job)

    pools = {kind: ThreadPoolExecutor(workers) for kind, workers in AT_ONCE.items()}
    selected = (pair for item in request.session.items for pair in item.callspec.params.items())
    try:
        yield {function: pools[kind].submit(run, kind, function) for kind, function in selected}
    finally:
        account.is_interrupted = True  # After Ctrl-C, each job stops at its next wait and cleans up.
        for pool in pools.values():
            pool.shutdown()


def _why(report):
    if report.skipped:
        return report.longrepr[2].removeprefix("Skipped: ")
    return report.longrepr.reprcrash.message.partition("\n")[0] if hasattr(report.longrepr, "reprcrash") else ""


def pytest_terminal_summary(terminalreporter, config):
    account, table = config.stash[RUN]
    if not (account.outputs or account.leftovers):
        return  # Nothing ran, so an earlier report stays.
    where = f"{account.endpoint}, which may not be AWS" if account.endpoint else f"AWS, {account.region}"
    lines = [
        "# Ebbtide's live suite",
        "",
        f"Run {account.id} at {datetime.now(UTC):%Y-%m-%d %H:%M} UTC on {where}.",
        "",
    ]
    for outcome in ("error", "failed", "skipped", "passed"):
        reports = (each for each in terminalreporter.stats.get(outcome, []) if "test_part" in each.nodeid)
        lines += [f"- {each.nodeid.partition('[')[2][:-1]}: {outcome}. {_why(each)}".strip() for each in reports]
    lines += [f"- LEFT BEHIND, to delete by hand: {each}" for each in account.leftovers]
    text = "\n".join([*lines, "", table.markdown(), ""])
    path = Path(os.environ.get("EBBTIDE_LIVE_REPORT", "live-report.md"))
    terminalreporter.write(f"\n{text}\n")
    path.write_text(text)
    terminalreporter.write_line(f"Saved as {path}")
