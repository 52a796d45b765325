"""The sandbox's IAM and an evaluator that we did not write must give each recorded request the same verdict."""

from contextlib import suppress
from fnmatch import fnmatchcase

import pytest
from botocore.exceptions import ClientError

from ebbtide_sandbox import Sandbox
from ebbtide_sandbox.iam import policy
from tests.iam.evaluator import evaluate
from tests.iam.recording import Recorder

EXPLAINED = {
    "client cloudwatch:* [*]: ImplicitlyDenied, not Allowed": (
        "These calls need a grant on `*`, and the sandbox's own tests hold one on some alarms. "
        "The evaluator takes a request for `*` to ask whether any alarm at all is allowed."
    ),
}
"""Why a disagreement is no fault, by a pattern of its line. One that no longer occurs fails the test."""


def disagreements(requests):
    found = set()
    for request, answer in evaluate(requests).items():
        asked = f"{request.caller} {request.action} {request.resource}"
        if answer["verdict"] != request.verdict:
            found.add(f"{asked}: {request.verdict}, not {answer['verdict']}")
        if answer["misfit"]:
            found.add(f"{asked}: {answer['misfit']}")
    return sorted(found)


def test_the_evaluator_gives_the_sandboxs_verdicts(recorded):
    found = disagreements(recorded)
    denied = sum(request.verdict != "Allowed" for request in recorded)
    print(f"Replayed {len(recorded)} requests, of which the sandbox denied {denied}.")

    assert 0 < denied < len(recorded)
    assert [line for line in found if not any(fnmatchcase(line, pattern) for pattern in EXPLAINED)] == []
    assert [pattern for pattern in EXPLAINED if not any(fnmatchcase(line, pattern) for line in found)] == []


@pytest.mark.parametrize(
    ("conditions_hold", "complaint"),
    [(False, "ImplicitlyDenied, not Allowed"), (True, "Allowed, not ImplicitlyDenied")],
)
def test_the_replay_exposes_a_sandbox_that_misjudges_conditions(monkeypatch, conditions_hold, complaint):
    recorder = Recorder()
    recorder.attach(monkeypatch)
    monkeypatch.setattr(policy.Condition, "holds", lambda *_: conditions_hold)
    condition = {"ArnLike": {"ecs:cluster": "arn:*:ecs:*:*:cluster/shop"}}
    statement = {"Effect": "Allow", "Action": "ecs:ListServices", "Resource": "*", "Condition": condition}

    with Sandbox() as sandbox:
        sandbox.restrict_client({"Statement": [statement]})
        for cluster in ("shop", "blog"):
            with suppress(ClientError):
                sandbox.client("ecs").list_services(cluster=cluster)

    assert disagreements(recorder.requests.values()) == [f"client ecs:ListServices *: {complaint}"]
