"""An expiry skips the order check, so only the sweep may say that a teardown is one."""

import json

from ebbtide.lifecycle.submissions import expiry_request
from tests.scenarios.bystanders import named
from tests.stacks import definition, stack


def test_no_sender_can_pass_a_request_off_as_an_expiry(sandbox):
    request = stack(taskDefinitions=[definition()], options={"expiresAfterSeconds": 9000})
    sandbox.given(request)
    expiry = sandbox.store.stacks.head("shop").expires_at

    def pointer(name, document):
        uri = sandbox.store.documents.put_submission(name, json.dumps(document).encode())
        return {"requestUri": uri, "expiry": expiry}

    old = request | {"requestedAt": "2020-01-01T00:00:00Z"}
    like_the_sweeps = pointer("expiry-shop-1", expiry_request("shop"))
    in_an_event = {"id": "expiry-shop-1", "detail-type": "Expiry", "detail": like_the_sweeps}
    executions = [
        sandbox.send(pointer("cli-1", old)),
        sandbox.send(like_the_sweeps).replace("-deploy:", "-teardown:"),
        sandbox.start(in_an_event, "teardown"),
        sandbox.start(pointer("expiry-shop-2", old), name="expiry-shop-2"),
    ]
    assert [named(sandbox.result(each).problems) for each in executions] == [[("BadPointer", "expiry")]] * 4

    early = sandbox.start(like_the_sweeps, "teardown", name="expiry-shop-1")
    assert (sandbox.result(early).outcome, sandbox.revisions()) == ("SUPERSEDED", ["web:1"])


def test_an_expiry_that_the_first_release_of_the_sweep_started_is_carried_out(sandbox):
    sandbox.given(stack(taskDefinitions=[definition()], options={"expiresAfterSeconds": 1}))
    sandbox.advance(2)
    name = f"expiry-shop-{int(sandbox.now)}"
    body = b'{"action": "teardown", "stack": "shop", "reason": "The stack has expired."}'
    uri = sandbox.store.documents.put_submission(name, body)
    pointer = {"requestUri": uri, "expiry": sandbox.store.stacks.head("shop").expires_at}

    assert (sandbox.result(sandbox.start(pointer, "teardown", name)).outcome, sandbox.revisions()) == ("SUCCEEDED", [])
