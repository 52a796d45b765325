"""CloudFormation's and Terraform's parts, played against the installation's functions."""

import json

from ebbtide_sandbox.backends import backend
from tests.stacks import ACCOUNT

HOUR = 3600
STACK_ID = f"arn:aws:cloudformation:us-east-1:{ACCOUNT}:stack/app/5e0c2f70-ea2f-11f0-8de9-0242ac120002"


def as_text(value):
    """CloudFormation sends numbers and booleans as text."""
    if isinstance(value, dict):
        return {key: as_text(member) for key, member in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return value if isinstance(value, str) else json.dumps(value)


class CustomResource:
    def __init__(self, sandbox, logical_id="Shop", stack_id=STACK_ID):
        self.sandbox = sandbox
        self.ids = {"StackId": stack_id, "LogicalResourceId": logical_id, "ResourceType": "Custom::EbbtideStack"}
        self.physical_id = None
        self.properties = None

    def send(self, kind, request=None, **properties):
        event = self.ids | {"RequestType": kind, "RequestId": f"request-{len(self.sandbox.calls)}"}
        event["ResponseURL"] = self.sandbox.response_urls.new()
        if kind != "Create":
            event["PhysicalResourceId"] = self.physical_id
        if kind == "Update":
            event["OldResourceProperties"] = self.properties
        if kind != "Delete":
            given = {"ServiceToken": self.sandbox.outputs["ServiceToken"]} | ({"Request": request} if request else {})
            self.properties = as_text(given | properties)
        event["ResourceProperties"] = self.properties
        self.sandbox.advance(0.002)
        self.sent_at = self.sandbox.now
        self.deliver(event)
        return event

    def deliver(self, event):
        token = event["ResourceProperties"]["ServiceToken"]
        self.sandbox.client("lambda").invoke(FunctionName=token, InvocationType="Event", Payload=json.dumps(event))

    def answer(self, event):
        """Wait as long as CloudFormation would, and check what it would check."""
        answers = self.sandbox.response_urls.answers[event["ResponseURL"]]
        limit = int(event["ResourceProperties"].get("ServiceTimeout", HOUR))
        assert self.sandbox.until(lambda: answers, self.sent_at + limit - self.sandbox.now), "No answer came in time."
        _, answer = answers[0]
        assert all(answer[key] == event[key] for key in ("StackId", "RequestId", "LogicalResourceId"))
        assert answer["PhysicalResourceId"] == event.get("PhysicalResourceId", answer["PhysicalResourceId"])
        self.physical_id = answer["PhysicalResourceId"]
        return answer

    def create(self, request=None, **properties):
        return self.answer(self.send("Create", request, **properties))

    def update(self, request=None, **properties):
        return self.answer(self.send("Update", request, **properties))

    def delete(self):
        return self.answer(self.send("Delete"))


class TerraformModule:
    """Each method returns the function's reply, which has an `errorMessage` if Terraform would fail."""

    def __init__(self, sandbox, stack="shop", module_id="one"):
        self.sandbox = sandbox
        self.identity = {"stack": stack, "id": module_id}

    def apply(self, request):
        return self.invoke(request=request)

    def destroy(self):
        return self.invoke(tf={"action": "delete", "prev_input": self.identity})

    def invoke(self, **keys):
        self.sandbox.advance(0.002)
        function = self.sandbox.outputs["TerraformFunctionArn"]
        reply = self.sandbox.client("lambda").invoke(FunctionName=function, Payload=json.dumps(self.identity | keys))
        return json.load(reply["Payload"])


def outcomes(sandbox):
    return [(each["action"], each["outcome"]) for each in sandbox.published("Run Finished")]


def cloudformation_stack(sandbox, status):
    """Return the id of a stack that has this status."""
    stack = backend("cloudformation").create_stack("app", json.dumps({"Resources": {}}), {})
    stack.status = status
    return stack.stack_id
