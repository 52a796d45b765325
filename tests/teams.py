"""An installation with access rules, in which production runs and a role may deploy previews."""

import json
from contextlib import contextmanager

from ebbtide.aws.workflows import execution_arn
from tests.driver import TICK, Driver
from tests.stacks import LISTENER, definition, role, route, service, stack

PARAMETER = "/ebbtide/access"
PREVIEWS = {
    "roles": ["ci-previews"],
    "stacks": ["pr-*"],
    "actions": ["plan", "deploy", "teardown", "run", "rollback"],
    "clusters": ["previews"],
    "passRoles": [role("preview-*")],
    "hosts": ["pr-*.preview.example.com"],
    "uses": [LISTENER],
}


class Company(Driver):
    def set_rules(self, rules):
        text = rules if isinstance(rules, str) else json.dumps(rules)
        self.client("ssm").put_parameter(Name=PARAMETER, Type="String", Value=text, Overwrite=True)

    def send_as(self, sender, request):
        self.advance(TICK)
        queue = self.client("sqs", role=sender)
        sent = queue.send_message(QueueUrl=self.outputs["RequestQueueUrl"], MessageBody=json.dumps(request))
        is_teardown = request.get("detail", request).get("action") == "teardown"
        return execution_arn(self.machine("teardown" if is_teardown else "deploy"), sent["MessageId"])

    def ask(self, request, sender="ci-previews"):
        return self.result(self.send_as(sender, request))

    def as_administrator(self, request):
        result = self.result(self.start(request))
        assert result.outcome == "SUCCEEDED", result.problems
        return result


@contextmanager
def company(*rules):
    with Company(parameters={"AccessRulesParameter": PARAMETER, "RequestRuleNames": "ci-*"}) as sandbox:
        sandbox.set_rules(list(rules) or [PREVIEWS])
        sandbox.balancers.make_up_listener(LISTENER)
        sandbox.client("ecs").create_cluster(clusterName="previews")
        yield sandbox


def production(tag="v1", **keys):
    definitions = [definition("web", tag, taskRoleArn=role("production"))]
    return stack("shop", taskDefinitions=definitions, services=[service(route=route())]) | keys


def preview(tag="v1", *, options=None, task_role="preview-web", container=None, **fields):
    roles = {"executionRoleArn": role("preview-execution"), "taskRoleArn": role(task_role)}
    definitions = [definition("web", tag, container, **roles)]
    return stack("pr-1", options=options, cluster="previews", taskDefinitions=definitions, services=[service(**fields)])
