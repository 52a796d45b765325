"""One installation, as a client sees it: a queue to write to and a store to read."""

import hashlib
import json
import uuid

from ebbtide.aws import workflows
from ebbtide.aws.calls import call
from ebbtide.client._errors import NotFound
from ebbtide.decisions.order import _is_job
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError
from ebbtide.model.records import RunRecord, StackHead
from ebbtide.model.request import Request
from ebbtide.store import Store

OUTPUTS = (
    "RequestQueueUrl",
    "RequestQueueArn",
    "DeadLetterQueueUrl",
    "DeployStateMachineArn",
    "TeardownStateMachineArn",
    "BucketName",
    "TableName",
)
LARGEST_MESSAGE_BYTES = 200 * 1024
_FIRST_VERSION = "0.1.0"
"""It has no output that says so."""


def describe_stack(name: str) -> Json:
    """Return the installation's CloudFormation stack."""
    try:
        return dict(call("cloudformation", "DescribeStacks", StackName=name)["Stacks"][0])
    except AwsError as error:
        if "does not exist" not in error.message:
            raise
    raise NotFound(
        f"There is no installation named {name} in this account and Region: "
        "name another with --installation, or install one with `make install`."
    )


class Installation:
    def __init__(self, name: str = "ebbtide") -> None:
        stack = describe_stack(name)
        self.name: str = stack["StackName"]
        self.outputs: dict[str, str] = {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}
        if missing := [key for key in OUTPUTS if key not in self.outputs]:
            raise NotFound(
                f"The CloudFormation stack {name} ({stack['StackStatus']}) is not a working Ebbtide installation: "
                f"it has no output {missing[0]}."
            )
        self.version = self.outputs.get("Version", _FIRST_VERSION)
        self.parameters = {each["ParameterKey"]: each.get("ParameterValue", "") for each in stack.get("Parameters", [])}
        self.store = Store(self.outputs["TableName"], self.outputs["BucketName"])

    def submit(self, request: Request) -> str:
        """Send the request to the queue. Returns the ARN that its execution will have."""
        # The SDK may send a message twice, and the id makes the second a repeat.
        body = json.dumps({"requestId": f"cli-{uuid.uuid4()}", **request.to_wire()})
        if len(body) > LARGEST_MESSAGE_BYTES:
            # Senders' policies allow uploads only under the prefix cli-.
            pointer = {"requestUri": self.store.documents.put_submission(f"cli-{uuid.uuid4()}", body.encode())}
            if self.version != _FIRST_VERSION:  # That one refuses the key.
                pointer["sha256"] = hashlib.sha256(body.encode()).hexdigest()
            body = json.dumps(pointer)
        sent = call("sqs", "SendMessage", QueueUrl=self.outputs["RequestQueueUrl"], MessageBody=body)
        machine = "TeardownStateMachineArn" if request.action == "teardown" else "DeployStateMachineArn"
        return workflows.execution_arn(self.outputs[machine], sent["MessageId"])

    def find_stack(self, stack: str) -> StackHead:
        head = self.store.stacks.head(stack)
        if head == StackHead(stack=stack) and not any(self.store.runs.history(stack)):
            raise NotFound(f"The installation {self.name} knows no stack named {stack}: `ebbtide status` lists them.")
        return head

    def find_run(self, stack: str, run_id: str | None) -> RunRecord:
        """Return the run of that id, or else the newest open run that is no job, or else the last one."""
        runs = self.store.runs
        if run_id is not None:
            if run := runs.get(stack, run_id):
                return run
            raise NotFound(f"The stack {stack} has no run {run_id}: `ebbtide history {stack}` lists its runs.")
        # A plan or a freeze may have come and gone since the run that is worth waiting for.
        still_open = [run for run in runs.open_runs(stack) if not (_is_job(run.run_id) or run.is_turned_away)]
        ended = (run for run in runs.history(stack) if not run.is_turned_away)
        if run := still_open[-1] if still_open else next(ended, None):
            return run
        raise NotFound(f"The stack {stack} has no run yet.")
