"""A sandbox that speaks Ebbtide's public contract, as a user's own tooling would."""

import itertools
import json

from ebbtide.aws.workflows import execution_arn
from ebbtide.store import Store
from ebbtide_sandbox import Sandbox

TICK = 0.002
"""Time stands still while code runs, but no two requests of a test are meant to be sent at the same instant."""


class Driver(Sandbox):
    def __enter__(self):
        super().__enter__()
        self.store = Store(self.outputs["TableName"], self.outputs["BucketName"])
        self._names = (f"console-{number}" for number in itertools.count(1))
        return self

    def send(self, request):
        """Put a request, or any text, on the queue. Returns the ARN that its execution will have."""
        self.advance(TICK)
        body = request if isinstance(request, str) else json.dumps(request)
        reply = self.client("sqs").send_message(QueueUrl=self.outputs["RequestQueueUrl"], MessageBody=body)
        is_teardown = isinstance(request, dict) and request.get("detail", request).get("action") == "teardown"
        return execution_arn(self.machine("teardown" if is_teardown else "deploy"), reply["MessageId"])

    def start(self, request, machine="deploy", name=None):
        """Start an execution as the console does. Returns its ARN."""
        self.advance(TICK)
        return self.client("stepfunctions").start_execution(
            stateMachineArn=self.machine(machine), name=name or next(self._names), input=json.dumps(request)
        )["executionArn"]

    def machine(self, name):
        return self.outputs[f"{name.title()}StateMachineArn"]

    def execution(self, arn):
        return next((each for each in self.executions() if each["executionArn"] == arn), None)

    def has_ended(self, arn):
        return (self.execution(arn) or {}).get("status", "RUNNING") != "RUNNING"

    def result(self, arn, limit=3 * 86_400):
        """Wait for the execution to end, and return its run's stored Result."""
        assert self.until(lambda: self.has_ended(arn), limit), f"{arn} has not ended"
        for _ in range(100):  # The result of an execution that died follows with its status event, or the sweep.
            record = self.store.runs.of_execution(arn)
            if record and (result := self.store.documents.result(record.result_id)):
                return result
            self.advance(5)
        raise AssertionError(f"{arn} has no result: {self.execution(arn)}")

    def deploy(self, request):
        return self.result(self.send(request))

    def act(self, action, stack="shop", **options):
        return self.result(self.send({"action": action, "stack": stack, "options": options}))

    def send_job(self, task, stack="shop", **keys):
        return self.send({"action": "run", "stack": stack, "task": task} | keys)

    def job(self, task, stack="shop", **keys):
        return self.result(self.send_job(task, stack, **keys))

    def teardown(self, stack="shop", **options):
        return self.act("teardown", stack, **options)

    def given(self, request):
        """Deploy as a test's starting point."""
        result = self.deploy(request)
        assert result.outcome == "SUCCEEDED", result.problems
        return result

    def abort(self, arn):
        self.client("stepfunctions").stop_execution(executionArn=arn)

    def service(self, name="web", cluster="shop"):
        return self.ecs.service(cluster, name)

    def images(self, name="web", cluster="shop"):
        """The images of the service's tasks that are running and meant to."""
        tasks = (task for task in self.ecs.tasks(cluster) if task["group"] == f"service:{name}")
        running = (task for task in tasks if task["lastStatus"] == task["desiredStatus"] == "RUNNING")
        return {container["image"] for task in running for container in task["containers"] if "image" in container}

    def one_off_tasks(self, cluster="shop"):
        """The tasks that no service started, oldest first."""
        return [task for task in self.ecs.tasks(cluster) if not task["group"].startswith("service:")]

    def started(self, since=0):
        """The image and the command of each one-off task that ECS was asked for, oldest first."""
        definitions = {each["taskDefinitionArn"]: each for each in self.ecs.task_definitions(None)}
        calls = {call.params["clientToken"]: call.params for call in self.calls[since:] if call.operation == "RunTask"}
        return [
            (
                definitions[each["taskDefinition"]]["containerDefinitions"][0]["image"].removeprefix("example/"),
                " ".join(each.get("overrides", {}).get("containerOverrides", [{}])[0].get("command", [])),
            )
            for each in calls.values()
        ]

    def revisions(self):
        """`family:revision` of every ACTIVE task definition."""
        return sorted(each["taskDefinitionArn"].rpartition("/")[2] for each in self.ecs.task_definitions())

    def ecs_writes(self, since=0):
        """Ebbtide's calls that could change ECS, from the index `since` of `calls` on."""
        own = (call for call in self.calls[since:] if call.service == "ecs" and call.caller != "client")
        return [call for call in own if not call.operation.startswith(("Describe", "List"))]

    def published(self, detail_type):
        own = (event for event in self.events if event["source"] == "ebbtide")
        return [event["detail"] for event in own if event["detail-type"] == detail_type]

    def timeline(self, result):
        return [f"{each.resource}: {each.text}" for each in self.store.documents.timeline(result.run_id).moments]

    def states(self, arn):
        """The names of the states that the execution entered, in order."""
        entered = (event.get("stateEnteredEventDetails") for event in self.history(arn))
        return [details["name"] for details in entered if details]


def codes(problems):
    return [problem.code for problem in problems]
