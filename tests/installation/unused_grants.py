"""A pytest plugin for a run of the whole suite: it fails if the template grants something that no test has used."""

import pytest

CHECKED_BY_AWS = {
    "iam:CreateServiceLinkedRole": "ECS asks for it on the caller's behalf, in an account that has never used ECS.",
    "kms:DescribeKey": "ECS asks for it on the caller's behalf, for a cluster that encrypts its managed storage.",
    "sqs:ReceiveMessage": "Lambda's poller reads the queue with the function's role.",
    "sqs:DeleteMessage": "Lambda's poller reads the queue with the function's role.",
    "sqs:GetQueueAttributes": "Lambda's poller reads the queue with the function's role.",
}

_used = set()
_unused = []


def unused_grants(used):
    """`used` holds pairs of a function or state machine and an action that its role has allowed."""
    from tests.installation.definitions import TEMPLATE, actions_in, resources, values_of

    holders = resources("AWS::Serverless::Function", "AWS::Serverless::StateMachine")
    found = [
        f"{name}: {action}"
        for name, holder in holders.items()
        for action in actions_in(holder["Policies"]) - CHECKED_BY_AWS.keys()
        if (name, action) not in used
    ]
    for policy, properties in resources("AWS::IAM::ManagedPolicy").items():
        if f"{policy}Arn" in TEMPLATE["Outputs"]:  # For people. test_examples.py checks those.
            continue
        actions = actions_in(properties) - CHECKED_BY_AWS.keys()
        names = {name for name, holder in holders.items() if policy in values_of("Ref", holder["Policies"])}
        uses = {(name, action) for name, action in used if name in names and action in actions}
        found += [f"{policy}: {action}" for action in actions - {action for _, action in uses}]
        found += [f"{name}: all of {policy}" for name in names - {name for name, _ in uses} if actions]
    return sorted(found)


def pytest_sessionstart():
    # Imported this late because boto3 must first see the dummy keys of tests/conftest.py.
    from ebbtide_sandbox import Sandbox

    close = Sandbox.__exit__

    def note_and_close(sandbox, *error):
        _used.update(sandbox.used_grants)
        close(sandbox, *error)

    Sandbox.__exit__ = note_and_close


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    _used.update(map(tuple, getattr(node, "workeroutput", {}).get("used_grants", [])))


def pytest_sessionfinish(session, exitstatus):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["used_grants"] = sorted(_used)
    elif exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        _unused.extend(unused_grants(_used))
        if _unused:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    if _unused:
        terminalreporter.section("FAILED: template.yaml grants what no test has used", red=True)
        terminalreporter.line("\n".join([*_unused, "Remove each grant, or add the scenario that needs it."]))
