"""One installation, as a client sees it: a queue to write to and a store to read."""

import json
import time
import uuid
from collections.abc import Callable

from ebbtide.aws import workflows
from ebbtide.aws.calls import call
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Pause
from ebbtide.model.request import Request
from ebbtide.model.result import Moment, Result
from ebbtide.store import Store
from ebbtide_cli.errors import Trouble, is_denial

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
PATIENCE_SECONDS = 300
"""How long to wait for something that takes seconds when all is well."""


class Watcher:
    """Hears of a run's progress. This one ignores it."""

    def started(self, run_id: str) -> None: ...

    def saw(self, moment: Moment) -> None: ...

    def poll_seconds(self, waited: float) -> float:
        return min(1 if waited < 180 else 5, max(0.25, waited / 10))


def describe_stack(name: str) -> Json:
    """The installation's CloudFormation stack."""
    try:
        return dict(call("cloudformation", "DescribeStacks", StackName=name)["Stacks"][0])
    except AwsError as error:
        if "does not exist" not in error.message:
            raise
    raise Trouble(
        f"There is no installation named {name} in this account and Region: "
        "name another with --installation, or install one with `sam deploy`."
    )


class Installation:
    def __init__(self, name: str = "ebbtide") -> None:
        stack = describe_stack(name)
        self.name: str = stack["StackName"]
        self.outputs: dict[str, str] = {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}
        if missing := [key for key in OUTPUTS if key not in self.outputs]:
            raise Trouble(
                f"The CloudFormation stack {name} ({stack['StackStatus']}) is not a working Ebbtide installation: "
                f"it has no output {missing[0]}."
            )
        self.store = Store(self.outputs["TableName"], self.outputs["BucketName"])

    def submit(self, request: Request) -> str:
        """Send the request to the queue. Returns the ARN that its execution will have."""
        # The SDK may send a message twice, and the id makes the second a repeat.
        body = json.dumps({"requestId": f"cli-{uuid.uuid4()}", **request.to_wire()})
        if len(body) > LARGEST_MESSAGE_BYTES:
            body = json.dumps({"requestUri": self.store.documents.put_submission(f"cli-{uuid.uuid4()}", body.encode())})
        sent = call("sqs", "SendMessage", QueueUrl=self.outputs["RequestQueueUrl"], MessageBody=body)
        machine = "TeardownStateMachineArn" if request.action == "teardown" else "DeployStateMachineArn"
        return workflows.execution_arn(self.outputs[machine], sent["MessageId"])

    def follow(self, execution_arn: str, watcher: Watcher | None = None, patience: float = PATIENCE_SECONDS) -> Result:
        """Wait for the execution's result."""
        watcher = watcher or Watcher()
        return _poll(_Follower(self.store, execution_arn, watcher, patience).look, watcher.poll_seconds)


class _Follower:
    def __init__(self, store: Store, execution_arn: str, watcher: Watcher, patience: float) -> None:
        self.store, self.execution_arn, self.watcher, self.patience = store, execution_arn, watcher, patience
        self.run_id: str | None = None
        self.position = 0
        self.known_alive_at = time.time()
        self.ended: str | None = None

    def look(self) -> Result | None:
        # Read again each time: a repeated request learns only later whose result it shares.
        record = self.store.runs.of_execution(self.execution_arn)
        if record is None:
            if time.time() - self.known_alive_at > self.patience:
                raise Trouble(
                    f"The request was sent, but no run has started after {self.patience:.0f} s. It may still start. "
                    "Look in the installation's dead-letter queue, and run `ebbtide doctor`."
                )
            return None
        if record.result_id != self.run_id:
            self.run_id, self.position = record.result_id, 0
            self.watcher.started(self.run_id)
        # The result is read first, so that the timeline is complete whenever there is one.
        result = self.store.documents.result(self.run_id)
        timeline = self.store.documents.timeline(self.run_id)
        for moment in timeline.moments[max(0, self.position - timeline.dropped) :]:
            self.known_alive_at = time.time()
            self.watcher.saw(moment)
        self.position = timeline.dropped + len(timeline.moments)
        if result is None and time.time() - self.known_alive_at > 2 * PATIENCE_SECONDS:
            self._confirm_alive()
        return result

    def _confirm_alive(self) -> None:
        """A dead run is given a result by the installation; wait one round for that, and not for ever."""
        if self.ended:
            raise Trouble(f"The execution is {self.ended}, but its run has no result. Run `ebbtide doctor`.")
        try:
            execution = workflows.describe_execution(self.execution_arn)
        except AwsError as error:
            if not is_denial(error):
                raise
        else:
            status = execution["status"] if execution else "gone"
            self.ended = None if status == "RUNNING" else status
        self.known_alive_at = time.time()


def _poll(look: Callable[[], Result | None], poll_seconds: Callable[[float], float]) -> Result:
    began = answered = time.time()
    while True:
        try:
            if result := look():
                return result
            answered = time.time()
        except Pause:
            if time.time() - answered > PATIENCE_SECONDS:
                raise
        time.sleep(poll_seconds(time.time() - began))
