"""CloudFormation and Terraform as senders in a random history. Their runs are judged as any other."""

import json
from contextlib import suppress

from botocore.exceptions import ClientError

from tests.other_tools import CustomResource, TerraformModule

_FUNCTIONS = ("OnCustomResource", "AnswerCustomResource", "OnTerraform")


class Tools:
    def __init__(self, sandbox, requests):
        self._sandbox, self._requests = sandbox, requests
        self._resources, self._last_call, self._by_reason = {}, {}, {}
        sandbox.intercept(before=self._note_request)

    def cloudformation(self, stack, request):
        """Create or update the stack's resource, or without a request delete it. CloudFormation awaits each answer."""
        if last := self._last_call.get(stack):
            if not (answers := self._sandbox.response_urls.answers[last["ResponseURL"]]):
                return
            self._resources[stack].physical_id = answers[0][1]["PhysicalResourceId"]
        elif request:
            self._resources[stack] = CustomResource(self._sandbox, stack.title())
        else:
            return
        kind = "Create" if not last else "Update" if request else "Delete"
        sent = self._resources[stack].send(kind, self._marked(request))
        self._last_call[stack] = sent if request else None

    def terraform(self, stack, request):
        module = TerraformModule(self._sandbox, stack)

        def invoke():
            with suppress(ClientError):
                module.apply(self._marked(request)) if request else module.destroy()

        self._sandbox.call_later(0, invoke)

    def _note_request(self, call):
        """The function chooses the request's id, and stores the normalised request under it."""
        if call.caller in _FUNCTIONS and call.operation == "PutObject" and call.params["Key"].startswith("requests/"):
            identity = call.params["Key"].removeprefix("requests/").removesuffix(".json")
            stored = json.loads(call.params["Body"])
            self._requests.setdefault(identity, self._by_reason.get(stored.get("reason"), stored))

    def _marked(self, request):
        if not request:
            return None
        reason = f"Change {len(self._by_reason)}"
        return self._by_reason.setdefault(reason, request | {"reason": reason})
