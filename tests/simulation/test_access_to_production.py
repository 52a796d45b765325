"""A role that may deploy previews cannot reach production, and all that is not a sender's keeps working."""

import hashlib
import json

import pytest

from ebbtide.client import Client
from ebbtide.client._installation import Installation
from ebbtide_sandbox import _senders
from ebbtide_sandbox.calls import AwsFault
from tests.driver import codes
from tests.kinds.routed import answer, groups, rules
from tests.stacks import LISTENER, definition, like, logging_to, provider, role, route, service, stack
from tests.teams import PARAMETER, PREVIEWS, company, preview, production

HOST = "pr-1.preview.example.com"
OVERRIDE = {"overrides": {"taskRoleArn": role("production")}}


@pytest.fixture
def sandbox():
    with company() as driver:
        driver.as_administrator(production(tasks=[like("report", when="manual")]))
        yield driver


def refused(sandbox, request, sender="ci-previews"):
    """Return the evidence, once it is certain that nothing outside Ebbtide's own records was written."""
    before = len(sandbox.calls)
    head = sandbox.store.stacks.head("shop")
    result = sandbox.ask(request, sender)
    assert (result.outcome, set(codes(result.problems))) == ("REJECTED", {"NotAllowed"}), result.problems
    calls = (call for call in sandbox.calls[before:] if call.service in ("ecs", "elbv2", "logs", "scheduler"))
    assert [call for call in calls if not call.operation.startswith(("Describe", "List", "Get"))] == []
    assert sandbox.store.stacks.head("shop") == head
    return " ".join(each.evidence for each in result.problems)


def pointer(sandbox, request, **keys):
    body = json.dumps(request).encode()
    sandbox.client("s3").put_object(Bucket=sandbox.outputs["BucketName"], Key="requests/cli-1.json", Body=body)
    uri = f"s3://{sandbox.outputs['BucketName']}/requests/cli-1.json"
    return {"requestUri": uri, "sha256": hashlib.sha256(body).hexdigest()} | keys


def test_each_way_from_a_preview_to_production_is_refused_by_its_name(sandbox):
    assert sandbox.ask(preview(route=route(HOST))).outcome == "SUCCEEDED"
    [group] = (each for name, each in groups(sandbox).items() if name.startswith("shop"))
    joined = {"targetGroupArn": group["TargetGroupArn"], "containerName": "app", "containerPort": 80}
    registry = "arn:aws:servicediscovery:us-east-1:123456789012:service/srv-production"
    job = {"action": "run", "stack": "pr-1"}
    ways = [
        ("action adopt", preview(options={"adopt": True})),
        ("cluster shop", preview() | {"stack": "pr-2", "cluster": "shop"}),
        ("action evict", {"action": "teardown", "stack": "pr-1", "options": {"evict": ["*"]}}),
        ("action reveal", preview(options={"dryRun": True, "reveal": ["*"]})),
        ("action overrideFreeze", preview(options={"overrideFreeze": True}) | {"reason": "Now"}),
        ("action freeze", {"action": "rollback", "stack": "pr-1", "options": {"freeze": True}}),
        ("belongs to the stack shop", preview(taskDefinition="web:1") | {"taskDefinitions": []}),
        (role("production"), preview(task_role="production")),
        ("preview-x/production", preview(task_role="preview-x/production")),
        (role("production"), preview() | {"tasks": [like("migrate", **OVERRIDE)]}),
        (role("production"), job | {"task": {"like": "web", "command": ["env"]} | OVERRIDE}),
        ("stack shop", job | {"stack": "shop", "task": "report"}),
        (group["TargetGroupArn"], preview(loadBalancers=[joined])),
        (group["TargetGroupName"], preview(route=route(HOST, targetGroup={"name": group["TargetGroupName"]}))),
        ("host shop.example.com", preview(route=route("SHOP.example.com"))),
        ("host *.example.com", preview(route=route("*.example.com"))),
        ("host *", preview(route=route(hosts=None, paths=["/*"]))),
        ("listener", preview(route=route(HOST, listenerArn=LISTENER[:-1] + "0"))),
        (registry, preview(serviceRegistries=[{"registryArn": registry}])),
        ("namespace live", preview(serviceConnectConfiguration={"enabled": True, "namespace": "live"})),
        ("log group /ecs/shop", preview() | {"logGroups": [{"logGroupName": "/ecs/shop"}]}),
        ("log group /ecs/shop", preview(container={"logConfiguration": logging_to("/ecs/shop")})),
        ("Auto Scaling group live", stack("pr-3", capacityProviders=[provider("live")])),
        ("provider live", stack("pr-3", cluster={"clusterName": "previews", "capacityProviders": ["live"]})),
        ("stack shop", {"stack": "shop", "images": {"web/app": "example/web:evil"}}),
        ("stack shop", {"action": "scale", "stack": "shop", "counts": {"web": 0}}),
        ("stack shop", {"detail-type": "Release", "source": "aws.events", "detail": production("v2")}),
        ("stack shop", pointer(sandbox, production("v2"))),
        *(
            ("stack shop", {"action": action, "stack": "shop"})
            for action in ("teardown", "rollback", "cancel", "freeze", "unfreeze", "disown", "restart", "continue")
        ),
    ]

    for cause, request in ways:
        assert cause in refused(sandbox, request)

    assert (sandbox.images(), answer(sandbox), len(rules(sandbox))) == ({"example/web:v1"}, {"web:1"}, 2)


def test_a_job_cannot_name_productions_revision(sandbox):
    assert sandbox.ask(preview()).outcome == "SUCCEEDED"

    result = sandbox.ask({"action": "run", "stack": "pr-1", "task": {"like": "web", "taskDefinition": "web:1"}})

    assert (result.outcome, sandbox.started()) == ("REJECTED", [])


def test_a_previews_revision_in_the_same_family_never_reaches_production(sandbox):
    assert sandbox.ask(preview("evil")).outcome == "SUCCEEDED"

    sandbox.as_administrator(production(taskDefinitions=[], options={"force": True, "preflight": False}))
    assert sandbox.ask({"action": "teardown", "stack": "pr-1"}).outcome == "SUCCEEDED"

    assert (sandbox.images(), sandbox.revisions()) == ({"example/web:v1"}, ["web:1"])


def test_a_revision_of_no_stack_needs_uses_and_its_roles(sandbox):
    sandbox.client("ecs").register_task_definition(**definition("base", executionRoleArn=role("production")))
    request = preview(taskDefinition="base") | {"taskDefinitions": []}
    assert "task definition base:1" in refused(sandbox, request)

    sandbox.set_rules([PREVIEWS | {"uses": ["base"]}])

    assert role("production") in refused(sandbox, request)


def test_what_images_a_rollback_and_a_job_come_to_is_judged(sandbox):
    for tag in ("v1", "v2"):
        sandbox.as_administrator(preview(tag, task_role="production") | {"tasks": [like("report", when="manual")]})

    for keys in (
        {"images": {"web/app": "example/web:evil"}},
        {"action": "rollback"},
        {"action": "run", "task": "report"},
    ):
        assert role("production") in refused(sandbox, {"stack": "pr-1"} | keys)


def test_a_stack_of_an_allowed_name_in_another_cluster_is_out_of_reach(sandbox):
    sandbox.as_administrator(preview() | {"cluster": {"clusterName": "live"}})

    assert "cluster live" in refused(sandbox, {"action": "teardown", "stack": "pr-1"})


def test_two_rules_do_not_add_up(sandbox):
    sandbox.set_rules([PREVIEWS, PREVIEWS | {"passRoles": ["*"], "clusters": ["other"]}])

    refused(sandbox, preview(task_role="production"))


def test_only_lifting_protection_is_unprotect(sandbox):
    assert sandbox.ask(preview(options={"protect": False})).outcome == "SUCCEEDED"
    assert sandbox.ask(preview(options={"protect": True})).outcome == "SUCCEEDED"

    assert "action unprotect" in refused(sandbox, preview(options={"protect": False}))


def test_a_pointer_needs_the_digest_of_what_it_points_to(sandbox):
    sealed = pointer(sandbox, preview())
    assert "no sha256" in refused(sandbox, {"requestUri": sealed["requestUri"]})
    assert sandbox.ask(sealed).outcome == "SUCCEEDED"

    pointer(sandbox, preview("evil"))

    assert codes(sandbox.ask(sealed).problems) == ["BadPointer"]
    assert sandbox.images(cluster="previews") == {"example/web:v1"}


def test_a_sender_cannot_say_who_sent_it(sandbox):
    sandbox.set_rules([PREVIEWS | {"roles": ["@terraform"]}])

    for request in (pointer(sandbox, preview(), sentBy="@terraform"), preview() | {"sentBy": "@terraform"}):
        assert sandbox.ask(request).outcome == "REJECTED"


def test_a_large_request_from_the_client_passes(sandbox):
    sandbox.set_rules([PREVIEWS | {"roles": [_senders._CLIENT_ROLE], "passRoles": ["*"]}])
    bulk = {"environment": [{"name": "BULK", "value": "x" * 55_000}]}
    request = preview()
    request["taskDefinitions"] += [definition(f"job-{number}", container=bulk) for number in range(4)]

    assert Client().deploy(request).outcome == "SUCCEEDED"


def test_a_refused_request_neither_uses_up_nor_joins_a_request_id(sandbox):
    release = production("v2", requestId="build-7")
    refused(sandbox, production("evil", requestId="build-7"))
    assert sandbox.ask(preview() | {"requestId": "build-7"}).outcome == "SUCCEEDED"

    sandbox.as_administrator(release)

    refused(sandbox, release)
    assert sandbox.images() == {"example/web:v2"}


def test_a_refused_deploy_does_not_change_what_a_rollback_chooses(sandbox):
    sandbox.as_administrator(production("v2"))
    sandbox.intercept(lambda call: call.caller == "FinishRun" and sandbox.sleep(1))
    sandbox.send_as("ci-previews", production("evil"))
    assert sandbox.until(lambda: sandbox.store.runs.open_runs("shop"))

    sandbox.as_administrator({"action": "rollback", "stack": "shop"})

    assert sandbox.images() == {"example/web:v1"}


def test_a_sender_is_known_by_its_id_and_not_by_the_name_that_it_chooses(sandbox):
    iam = sandbox.client("iam")
    user = iam.create_user(UserName="ada")["User"]["UserId"]
    other = iam.create_role(RoleName="intern", AssumeRolePolicyDocument="{}")["Role"]["RoleId"]
    deleted = iam.create_role(RoleName="ci-previews", AssumeRolePolicyDocument="{}")["Role"]["RoleId"]
    iam.delete_role(RoleName="ci-previews")
    current = iam.create_role(RoleName="ci-previews", AssumeRolePolicyDocument="{}")["Role"]["RoleId"]
    stranger = iam.create_user(UserName="ci-previews")["User"]["UserId"]
    sandbox.set_rules([PREVIEWS | {"roles": ["ci-*", "@events"], "users": ["ada"]}])

    def outcome(sender):
        with _senders.sending_as(sender):
            queue = sandbox.outputs["RequestQueueUrl"].rpartition("/")[2]
            sent = _senders.backend("sqs").send_message(queue, json.dumps(preview(options={"dryRun": True})))
        return sandbox.result(f"{sandbox.machine('deploy').replace('stateMachine', 'execution')}:{sent.id}").outcome

    assert [outcome(each) for each in (user, f"{current}:x")] == ["PLANNED"] * 2
    for sender in (f"{other}:ci-previews", f"{other}:{current}", f"{deleted}:x", stranger, "123456789012"):
        assert outcome(sender) == "REJECTED"


@pytest.mark.parametrize("fault", ["missing", "not JSON", "denied"])
def test_rules_that_cannot_be_read_allow_nothing(sandbox, fault):
    def deny(call):
        if call.operation == "GetParameter":
            raise AwsFault("AccessDeniedException", "is not authorized")

    if fault == "missing":
        sandbox.client("ssm").delete_parameter(Name=PARAMETER)
    elif fault == "denied":
        sandbox.intercept(deny)
    else:
        sandbox.set_rules("[{")

    assert "cannot be read" in refused(sandbox, preview())


def test_a_bad_minute_of_iam_or_ssm_refuses_nothing(sandbox):
    until = sandbox.now + 60

    def throttle(call):
        if call.service in ("iam", "ssm") and sandbox.now < until and call.caller == "AcceptRequest":
            raise AwsFault("Throttling")

    sandbox.intercept(throttle)

    assert sandbox.ask(preview()).outcome == "SUCCEEDED"


def test_schedules_and_expiry_keep_working_without_a_rule(sandbox):
    tasks = [like("report", schedule="rate(10 minutes)")]
    assert sandbox.ask(preview(options={"expiresAfterSeconds": 900}) | {"tasks": tasks}).outcome == "SUCCEEDED"
    sandbox.set_rules([])

    sandbox.advance(1500)

    assert sandbox.started() == [("web:v1", "report")]
    assert sandbox.service(cluster="previews")["status"] == "INACTIVE"


def test_the_schedulers_role_may_only_run_scheduled_tasks_by_name(sandbox):
    names = (each["RoleName"] for each in sandbox.client("iam").list_roles()["Roles"])
    [scheduler] = (name for name in names if "SchedulerRole" in name)
    job = {"action": "run", "stack": "shop"}

    for request in (production("v2"), job | {"task": "report"}, job | {"task": {"like": "web", "command": ["env"]}}):
        assert "scheduler's role" in refused(sandbox, request, scheduler)
    sandbox.as_administrator(production(tasks=[like("report", schedule="rate(1 day)")]))
    refused(sandbox, job | {"task": "report", "options": {"timeoutSeconds": 86400}}, scheduler)
    assert sandbox.ask(job | {"task": "report"}, scheduler).outcome == "SUCCEEDED"


def test_adoption_needs_what_the_service_is_behind(sandbox):
    ecs = sandbox.client("ecs")
    registry = "arn:aws:servicediscovery:us-east-1:123456789012:service/srv-production"
    ecs.create_service(cluster="previews", **service(serviceRegistries=[{"registryArn": registry}]))
    adopter = PREVIEWS | {"actions": ["deploy", "adopt"]}
    sandbox.set_rules([adopter])
    assert registry in refused(sandbox, preview("v9", options={"adopt": True}))

    sandbox.set_rules([adopter | {"uses": [registry]}])

    assert sandbox.ask(preview("v9", options={"adopt": True})).outcome == "SUCCEEDED"


def test_a_clusters_default_namespace_needs_uses(sandbox):
    sandbox.client("ecs").update_cluster(cluster="previews", serviceConnectDefaults={"namespace": "live"})

    assert "namespace" in refused(sandbox, preview(serviceConnectConfiguration={"enabled": True}))


def test_a_stack_that_the_run_ahead_creates_in_another_cluster_is_out_of_reach(sandbox):
    sandbox.intercept(lambda call: call.caller == "PlanChanges" and sandbox.sleep(1))
    sandbox.start(preview() | {"cluster": {"clusterName": "live"}})

    result = sandbox.ask({"action": "teardown", "stack": "pr-1"})

    assert (codes(result.problems), sandbox.images(cluster="live")) == (["NotAllowed"], {"example/web:v1"})


def test_a_refused_request_is_not_the_run_that_others_wait_for(sandbox):
    refused(sandbox, production("evil"))

    assert Installation().find_run("shop", None).outcome == "SUCCEEDED"


@pytest.mark.parametrize("keys", [{}, {"route": route(HOST)}, {"options": {"prune": True}}])
def test_a_route_that_the_request_leaves_out_or_moves_is_judged(sandbox, keys):
    sandbox.as_administrator(preview(route=route("admin.example.com")))

    assert "host admin.example.com" in refused(sandbox, preview("mine", **keys))


def test_a_target_group_that_an_operator_has_attached_is_judged(sandbox):
    assert sandbox.ask(preview()).outcome == "SUCCEEDED"
    [group] = groups(sandbox).values()
    joined = {"targetGroupArn": group["TargetGroupArn"], "containerName": "app", "containerPort": 80}
    sandbox.client("ecs").update_service(cluster="previews", service="web", loadBalancers=[joined])

    assert group["TargetGroupArn"] in refused(sandbox, preview("mine"))


def test_a_previews_own_blue_green_route_needs_no_more_than_its_host_and_listener(sandbox):
    own = {"route": route(HOST, roleArn=role("preview-elb")), "deploymentConfiguration": {"strategy": "BLUE_GREEN"}}

    for request in (preview("v1", **own), preview("v2", **own), {"action": "rollback", "stack": "pr-1"}):
        assert sandbox.ask(request).outcome == "SUCCEEDED"
