"""A pytest plugin: `--record-iam SUITE` keeps each request that the sandbox's IAM judges, for `make test-iam`."""

import hashlib
import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".iam-requests"
_SOURCES = ["examples", "functions", "layers", "statemachines", "tests", "tools"]
_GENERATED = re.compile(r"[0-9a-f-]{8,}|\d+")


class Request(NamedTuple):
    """The documents are JSON text, so that requests can be kept in a set."""

    caller: str  # A logical id, `client`, or the service that a resource's policy is asked about.
    statements: str
    action: str
    resource: str
    context: str
    verdict: str = "Allowed"

    @property
    def likeness(self):
        """Requests that differ only in numbers and generated ids count as one."""
        return self._replace(resource=_GENERATED.sub("0", self.resource), context=_GENERATED.sub("0", self.context))


class Recorder:
    def __init__(self):
        self.requests = {}
        self._texts = {}

    def attach(self, patch):
        # Imported this late because boto3 must first see the dummy keys of tests/conftest.py.
        from ebbtide_sandbox.iam.authorizer import Authorizer

        judge = Authorizer._judge

        def judge_and_note(authorizer, caller, statements, need, context, service=None):
            verdict = judge(authorizer, caller, statements, need, context, service)
            if authorizer._enforce:  # What an older release calls before an upgrade must excuse no grant of today's.
                word = (
                    "Allowed" if verdict.grants else "ExplicitlyDenied" if verdict.explicit_deny else "ImplicitlyDenied"
                )
                text = self._text_of(statements)
                request = Request(caller, text, need.action, need.resource, json.dumps(context), word)
                self.requests.setdefault(request.likeness, request)
            return verdict

        patch.setattr(Authorizer, "_judge", judge_and_note)

    def _text_of(self, statements):
        if id(statements) not in self._texts:  # The entry holds the list, so that its id is not used again.
            self._texts[id(statements)] = sys.intern(json.dumps([each.source for each in statements])), statements
        return self._texts[id(statements)][0]

    def pytest_runtest_logfinish(self):
        self._texts.clear()

    def save(self, path):
        by_policy = {}
        for request in self.requests.values():
            by_policy.setdefault(request.statements, []).append([request.caller, *request[2:]])
        path.write_text(json.dumps(by_policy))


def load(suite):
    """Return a suite's requests, unless its run was cut short or the code has changed since it began."""
    stamp = FOLDER / suite / "sources"
    if not stamp.exists() or stamp.read_text() != digest_of_sources():
        pytest.fail(f"There is no recording of today's code in {stamp.parent}. Run `make {suite}`.", pytrace=False)
    return {
        Request(caller, statements, *rest)
        for path in stamp.parent.glob("*.json")
        for statements, rows in json.loads(path.read_text()).items()
        for caller, *rest in rows
    }


def digest_of_sources():
    """This folder is left out, so that a change to the checks needs no new recording."""
    found = (path for folder in _SOURCES for kind in ("py", "yaml") for path in ROOT.glob(f"{folder}/**/*.{kind}"))
    paths = [ROOT / "template.yaml", *sorted(path for path in found if not path.is_relative_to(ROOT / "tests/iam"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def pytest_addoption(parser):
    parser.addoption("--record-iam", metavar="SUITE", choices=["test", "test-simulation"])


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    folder = FOLDER / session.config.getoption("--record-iam")
    recorder = Recorder()
    session.config.pluginmanager.register(recorder)
    digest = digest_of_sources()
    with pytest.MonkeyPatch.context() as patch:
        recorder.attach(patch)
        result = yield
    recorder.save(folder / f"{os.getpid()}.json")
    if not hasattr(session.config, "workerinput"):
        (folder / "sources").write_text(digest)
    return result


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        folder = FOLDER / config.getoption("--record-iam")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
