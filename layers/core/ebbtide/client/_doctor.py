"""Is this installation in working order? The checks read, and send one dry run."""

import re
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from ebbtide import __version__
from ebbtide.aws import _senders as senders
from ebbtide.aws import workflows
from ebbtide.aws.calls import call, pages
from ebbtide.client._errors import OperationError, is_denial
from ebbtide.client._following import updates
from ebbtide.client._installation import OUTPUTS, Installation, describe_stack
from ebbtide.decisions._access_rules import doubts, matches, read_rules
from ebbtide.model._access import RULES_PARAMETER, WAYS_IN
from ebbtide.model._codes import Code
from ebbtide.model.base import Document
from ebbtide.model.errors import AwsError
from ebbtide.model.request import Options, Request
from ebbtide.model.result import Outcome, Result

_PROBE_SECONDS = 90
_CLOSING_SECONDS = 30
_REPAIR = "Run `make install` again; CloudFormation's drift detection shows what was changed by hand."

_Status = Literal["ok", "warning", "failed", "not checked"]


class Check(Document):
    check: str
    status: _Status
    detail: str


class DoctorReport(Document):
    installation: str
    healthy: bool
    """No check has failed."""
    checks: list[Check]


class Finding(NamedTuple):
    status: _Status
    detail: str


def run_checks(target: Installation) -> Iterator[Check]:
    for name, check in _CHECKS.items():
        finding = _attempt(check, target)
        yield Check(check=name, status=finding.status, detail=finding.detail)


def _attempt(check: Callable[[Installation], Finding], target: Installation) -> Finding:
    try:
        return check(target)
    except AwsError as error:
        if is_denial(error):
            return Finding("not checked", f"You may not call {error.operation}.")
        return Finding("failed", str(error))


def _stack(target: Installation) -> Finding:
    status = describe_stack(target.name)["StackStatus"]
    if status in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE"):
        return Finding("ok", f"{status}, with all {len(OUTPUTS)} outputs.")
    is_broken = status.endswith("FAILED") or status.startswith("DELETE")
    return Finding("failed" if is_broken else "warning", f"{status}. See its events in CloudFormation.")


def _version(target: Installation) -> Finding:
    ours, theirs = ([int(part) for part in re.findall(r"\d+", each)[:3]] for each in (__version__, target.version))
    versions = f"This CLI is {__version__} and the installation {target.version}"
    if ours > theirs:
        remedy = f"Upgrade it with `make install EBBTIDE_INSTALLATION={target.name}`."
        return Finding(
            "warning", f"{versions}: the CLI is newer, so the installation may refuse what it sends. {remedy}"
        )
    if ours < theirs:
        return Finding("warning", f"{versions}: the CLI is older, and may not know all that the installation can do.")
    return Finding("ok", f"Both it and this CLI are {__version__}.")


def _access_rules(target: Installation) -> Finding:
    if not (parameter := target.parameters.get(RULES_PARAMETER)):
        return Finding("ok", "There are none, so any sender may do anything.")
    try:
        rules = read_rules(senders.rules_text(parameter))
    except ValueError as error:
        return Finding("failed", f"Those in {parameter} cannot be read, so they allow nothing: {error}.")
    roles = [*WAYS_IN, *(name for _, name in senders.identities("role"))]
    users = [name for _, name in senders.identities("user")]
    named = [(each, roles) for rule in rules for each in rule.roles if not each.startswith(("AROA", "AIDA"))]
    named += [(each, users) for rule in rules for each in rule.users]
    found = list(doubts(rules, target.outputs["RequestQueueArn"].split(":")[4]))
    if unknown := [pattern for pattern, known in named if not any(matches(name, [pattern]) for name in known)]:
        found.append(f"No role or user of this account matches {', '.join(dict.fromkeys(unknown))}.")
    if found:
        return Finding("warning", " ".join(found))
    return Finding("ok", f"{len(rules)} in {parameter}.")


def _queue(target: Installation) -> Finding:
    waiting = _messages(target.outputs["RequestQueueUrl"])
    source = target.outputs["RequestQueueArn"]
    mappings = call("lambda", "ListEventSourceMappings", EventSourceArn=source)["EventSourceMappings"]
    if not any(mapping["State"] in ("Enabled", "Updating") for mapping in mappings):
        return Finding("failed", f"No enabled event source mapping reads it; {waiting} waiting. {_REPAIR}")
    return Finding("ok", f"A function reads it; {waiting} waiting.")


def _dead_letters(target: Installation) -> Finding:
    url = target.outputs["DeadLetterQueueUrl"]
    if count := _messages(url):
        return Finding("warning", f"{count} waiting. Read them with `aws sqs receive-message --queue-url {url}`.")
    return Finding("ok", "None.")


def _messages(url: str) -> int:
    name = "ApproximateNumberOfMessages"
    return int(call("sqs", "GetQueueAttributes", QueueUrl=url, AttributeNames=[name])["Attributes"][name])


def _machines(target: Installation) -> Finding:
    for key in ("DeployStateMachineArn", "TeardownStateMachineArn"):
        machine = call("stepfunctions", "DescribeStateMachine", stateMachineArn=target.outputs[key])
        if machine["status"] != "ACTIVE":
            return Finding("failed", f"{machine['name']} is {machine['status']}. {_REPAIR}")
    return Finding("ok", "Both are ACTIVE.")


def _rules(target: Installation) -> Finding:
    resources = pages(
        "cloudformation", "ListStackResources", "StackResourceSummaries", token="NextToken", StackName=target.name
    )
    names = [each["PhysicalResourceId"] for each in resources if each["ResourceType"] == "AWS::Events::Rule"]
    if not names:
        return Finding("failed", f"The stack has none. {_REPAIR}")
    if off := [name for name in names if call("events", "DescribeRule", Name=name)["State"] == "DISABLED"]:
        return Finding("failed", f"Disabled: {', '.join(off)}. Enable each with `aws events enable-rule --name NAME`.")
    return Finding("ok", f"All {len(names)} are enabled.")


def _table(target: Installation) -> Finding:
    status = call("dynamodb", "DescribeTable", TableName=target.outputs["TableName"])["Table"]["TableStatus"]
    return Finding("ok" if status in ("ACTIVE", "UPDATING") else "failed", f"{status}.")


def _bucket(target: Installation) -> Finding:
    call("s3", "HeadBucket", Bucket=target.outputs["BucketName"])
    return Finding("ok", "It exists.")


def _service_linked_role(_: Installation) -> Finding:
    try:
        call("iam", "GetRole", RoleName="AWSServiceRoleForECS")
    except AwsError as error:
        if error.code != "NoSuchEntity":
            raise
        command = "aws iam create-service-linked-role --aws-service-name ecs.amazonaws.com"
        return Finding("warning", f"Missing, as in an account that has never used ECS. Run `{command}`.")
    return Finding("ok", "It exists.")


def _runs(target: Installation) -> Finding:
    # Locks are read first: a run that ends between the two reads must not look like a lock without a run.
    locks = [(head.stack, head.lock_run_id) for head in target.store.stacks.all() if head.is_locked(time.time())]
    runs = target.store.runs.open_runs()
    running = {run.run_id for run in runs if _is_running(run.execution_arn)}
    stuck = {(run.stack, run.run_id) for run in target.store.runs.open_runs() if run in runs}
    stuck |= {
        (stack, run_id) for stack, run_id in locks if run_id and target.store.stacks.head(stack).is_held_by(run_id)
    }
    if names := sorted(f"{run_id} of {stack}" for stack, run_id in stuck if run_id not in running):
        detail = f"Open or holding a lock without a running execution: {', '.join(names)}."
        return Finding("warning", f"{detail} The sweep ends such runs; if they stay, read the Sweep function's log.")
    return Finding("ok", f"{len(running)} in progress, none stuck.")


def _is_running(execution_arn: str) -> bool:
    return (workflows.describe_execution(execution_arn) or {}).get("status") == "RUNNING"


def _probe(target: Installation) -> Finding:
    request = Request(action="teardown", stack=f"doctor-{uuid.uuid4().hex[:12]}", options=Options(dry_run=True))
    try:
        news = updates(target.store, target.submit(request), patience=_PROBE_SECONDS)
        result = next(each for each in news if isinstance(each, Result))
    except OperationError:
        return Finding("failed", f"A dry run got no answer in {_PROBE_SECONDS} s. Read the OnRequest function's log.")
    # A refusal by rules that could be read has come from the queue to its result too.
    is_refused = any(each.code == Code.NOT_ALLOWED and each.resource != RULES_PARAMETER for each in result.problems)
    if result.outcome != Outcome.PLANNED and not is_refused:
        evidence = " ".join(problem.evidence for problem in result.problems)
        return Finding("failed", f"A dry run ended {result.outcome}: {evidence} ({result.execution_arn})")
    status, detail = _probe_events(target, request.stack, result.run_id)
    return Finding(status, detail + " The access rules refused it, so planning was not tried." * is_refused)


def _probe_events(target: Installation, stack: str, run_id: str) -> Finding:
    """Check that the dry run published its events.

    A run is closed just after its result is stored, once EventBridge has answered.
    """
    for _ in range(_CLOSING_SECONDS):
        record = target.store.runs.get(stack, run_id)
        if record and record.event_refusal:
            remedy = "Check that no service control policy or permissions boundary denies events:PutEvents."
            return Finding("failed", f"Runs work, but EventBridge refused {record.event_refusal} {remedy}")
        if record and record.outcome:
            return Finding("ok", "A dry run went from the queue to its result, and published its events.")
        time.sleep(1)
    return Finding("warning", "A dry run got its result, but EventBridge has not taken its Run Finished event yet.")


_CHECKS: dict[str, Callable[[Installation], Finding]] = {
    "CloudFormation stack": _stack,
    "version": _version,
    "access rules": _access_rules,
    "request queue": _queue,
    "dead letters": _dead_letters,
    "state machines": _machines,
    "event rules": _rules,
    "table": _table,
    "bucket": _bucket,
    "ECS service-linked role": _service_linked_role,
    "runs and locks": _runs,
    "end to end": _probe,
}
