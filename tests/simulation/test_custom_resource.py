import json

import pytest

from ebbtide.aws import _cloudformation
from ebbtide_sandbox import AwsFault, Kill
from tests import stacks
from tests.driver import Driver
from tests.other_tools import STACK_ID, CustomResource, TerraformModule, cloudformation_stack, outcomes

V1, V2, BAD = (stacks.web_stack(tag) for tag in ("v1", "v2", "crash"))
EXPIRING = {"expiresAfterSeconds": 600}


@pytest.fixture
def resource(sandbox):
    return CustomResource(sandbox)


@pytest.fixture
def created(resource):
    assert resource.create(V1)["Status"] == "SUCCESS"
    return resource


def failure(answer):
    assert answer["Status"] == "FAILED"
    return answer["Reason"]


def running(sandbox, machine):
    names = (each["executionArn"] for each in sandbox.executions() if each["status"] == "RUNNING")
    return [arn for arn in names if f":ebbtide-{machine}:" in arn]


def with_rules(*actions):
    sandbox = Driver(parameters={"AccessRulesParameter": "rules"})
    rule = {"roles": ["@cloudformation"], "stacks": ["*"], "actions": actions, "clusters": ["*"], "passRoles": ["*"]}
    return sandbox, {"Name": "rules", "Type": "String", "Value": json.dumps([rule | {"uses": ["*"]}])}


def test_an_update_deploys_and_a_bad_one_explains_itself_and_is_taken_back(sandbox, created):
    assert created.update(V2)["Data"]["Outcome"] == "SUCCEEDED"
    reason = failure(created.update(BAD))
    assert "ROLLED_BACK" in reason
    assert "Now serving: service/web has 2 tasks of web:2" in reason

    assert created.update(V2)["Status"] == "SUCCESS"
    assert created.update(V1)["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v1"}


def test_numbers_and_booleans_as_text_make_the_same_stack(sandbox, resource):
    sandbox.balancers.make_up_listener(stacks.LISTENER)
    scaling = {"minCapacity": 2, "maxCapacity": 4}
    container = {"essential": True, "environment": [{"name": "PORT", "value": "080"}]}
    request = stacks.web_stack(
        container=container, scaling=scaling, route=stacks.route(), deploymentConfiguration=stacks.BREAKER
    )
    sandbox.given(request)

    data = resource.create(request)["Data"]

    assert (data["Outcome"], data["Stack"]) == ("UNCHANGED", "shop")
    assert "shop.example.com" in data["Url.web"]
    assert resource.update(json.dumps(request))["Data"]["Outcome"] == "UNCHANGED"


def test_a_delete_after_a_successful_create_tears_down_a_stack_that_was_taken_over(sandbox):
    sandbox.given(V1)
    resource = CustomResource(sandbox, stack_id=cloudformation_stack(sandbox, "DELETE_IN_PROGRESS"))
    resource.create(V1)

    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.ecs.active_clusters() == []


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({}, "no Request"),
        ({"Requests": V2}, "Did you mean Request?"),
        ({"Request": ["shop"]}, "NotARequest"),
        ({"Request": "{"}, "InvalidSyntax"),
        ({"Request": V2 | {"stack": "Shop!"}}, "InvalidName"),
        ({"Request": V2 | {"servces": []}}, "Did you mean services?"),
        ({"Request": {"action": "teardown", "stack": "shop"}}, "must be a deploy"),
        ({"Request": {"stack": "shop", "images": {"web/app": "example/web:v2"}}}, "no whole stack"),
        ({"Request": {"stack": "shop", "requestUri": "s3://bucket/key"}}, "UnknownKey"),
        ({"Request": V2 | {"requestId": "one"}}, "requestId"),
        ({"Request": stacks.web_stack(options={"dryRun": True})}, "options.dryRun"),
        ({"Request": stacks.web_stack(options={"timeoutSeconds": 1651})}, "can take 3302 s"),
        ({"Request": stacks.web_stack(options={"bakeSeconds": 301})}, "A deadline of 1500 s"),
        ({"Request": V2, "ServiceTimeout": 600}, "CloudFormation waits 600 s"),
        ({"Request": V2 | {"é" * 50 + str(number): 1 for number in range(150)}}, "UnknownKey"),
    ],
)
def test_bad_properties_are_refused_and_the_delete_that_follows_touches_nothing(sandbox, resource, properties, cause):
    sandbox.given(V1)

    assert cause in failure(resource.create(**properties))
    assert resource.delete()["Status"] == "SUCCESS"
    assert outcomes(sandbox) == [("deploy", "SUCCEEDED")]


def test_a_failed_create_leaves_a_stack_that_was_there_before(sandbox, resource):
    sandbox.given(V1)

    assert "ROLLED_BACK" in failure(resource.create(BAD))
    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v1"}


@pytest.mark.parametrize("options", [{}, {"adopt": True}, {"onFailure": "leave"}])
def test_a_failed_create_does_not_orphan_what_it_made(sandbox, resource, options):
    failure(resource.create(stacks.web_stack("crash", options=options)))
    assert sandbox.ecs.active_clusters() == ["shop"]

    assert resource.delete()["Status"] == "SUCCESS"
    assert (sandbox.ecs.active_clusters(), sandbox.revisions()) == ([], [])


def test_a_failed_create_leaves_what_it_adopted(sandbox, resource):
    sandbox.given(V1)
    sandbox.act("disown")

    failure(resource.create(stacks.web_stack("crash", options={"adopt": True})))
    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v1"}


def test_a_failed_create_leaves_what_someone_has_deployed_since(sandbox, resource):
    failure(resource.create(BAD))
    sandbox.given(V1)

    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v1"}


@pytest.mark.parametrize("first", [BAD, V1], ids=["a failed create is tried again", "the resource is renamed"])
def test_deleting_a_resource_whose_successor_serves_tears_nothing_down(sandbox, resource, first):
    resource.create(first)
    successor = CustomResource(sandbox, "Shop" if first is BAD else "Renamed")
    assert successor.create(V2)["Status"] == "SUCCESS"

    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v2"}
    assert successor.delete()["Status"] == "SUCCESS"
    assert sandbox.ecs.active_clusters() == []


@pytest.mark.parametrize("adopt", [False, True])
@pytest.mark.parametrize("was_there", [False, True])
def test_a_delete_that_overtakes_its_create_with_a_made_up_id(sandbox, resource, was_there, adopt):
    if was_there:
        sandbox.given(V1)
    resource.send("Create", stacks.web_stack("v2", options={"adopt": adopt}))
    sandbox.advance(3)
    resource.physical_id = "app-Shop-1X2Y3Z"

    assert resource.delete()["Status"] == "SUCCESS"
    assert running(sandbox, "deploy") == []
    assert sandbox.images() == {"example/web:v1"} if was_there else sandbox.ecs.active_clusters() == []


@pytest.mark.parametrize("tag", ["v2", "crash"])
def test_a_delete_waits_to_see_whether_someone_elses_deploy_takes_the_stack(sandbox, resource, tag):
    failure(resource.create(BAD))
    sandbox.send(stacks.web_stack(tag, options={"force": True}))
    sandbox.advance(5)

    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.ecs.active_clusters() == (["shop"] if tag == "v2" else [])


def test_a_delete_waits_for_a_successor_that_is_still_deploying(sandbox, created):
    successor = CustomResource(sandbox, "Renamed")
    create = successor.send("Create", V2)
    sandbox.advance(3)

    assert created.delete()["Status"] == successor.answer(create)["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v2"}


def test_a_call_that_lambda_delivers_after_cloudformation_has_given_up_changes_nothing(sandbox, created, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(created, "deliver", lambda event: None)
        late = created.send("Update", V2)
    sandbox.advance(3600)
    assert created.update(V1)["Status"] == "SUCCESS"

    created.deliver(late)
    sandbox.advance(300)

    [(_, answer)] = sandbox.response_urls.answers[late["ResponseURL"]]
    assert "No run was started" in failure(answer)
    assert sandbox.images() == {"example/web:v1"}


def test_the_rollback_of_a_nested_stacks_parent_leaves_a_stack_that_was_there_before(sandbox, monkeypatch):
    stacks_by_id = {
        "parent": {"StackStatus": "ROLLBACK_IN_PROGRESS"},
        STACK_ID: {"StackStatus": "DELETE_IN_PROGRESS", "ParentId": "parent"},
    }
    # moto does not name a nested stack's parent.
    monkeypatch.setattr(_cloudformation, "call", lambda *_, **given: {"Stacks": [stacks_by_id[given["StackName"]]]})
    sandbox.given(V1)
    resource = CustomResource(sandbox)
    resource.create(V2)

    assert "still runs this resource's request" in resource.delete()["Reason"]
    assert sandbox.images() == {"example/web:v2"}


def test_a_changed_stack_is_refused_and_so_its_rollback_has_nothing_to_do(sandbox, created):
    assert "cannot become blog" in failure(created.update(stacks.web_stack(name="blog")))

    assert created.update(V1)["Data"]["Stack"] == "shop"
    assert outcomes(sandbox) == [("deploy", "SUCCEEDED")]


def test_a_delete_with_a_refused_name_tears_down_the_resources_own_stack(sandbox, created):
    sandbox.given(stacks.stack("blog"))
    failure(created.update(stacks.web_stack(name="blog")))

    assert created.delete()["Status"] == "SUCCESS"
    assert sandbox.ecs.active_clusters() == ["blog"]


def test_a_freeze_fails_the_update_and_not_its_rollback(sandbox, created):
    sandbox.act("freeze")

    assert "StackFrozen" in failure(created.update(V2))
    assert created.update(V1)["Status"] == "SUCCESS"
    assert "StackFrozen" in failure(created.update(V2))


def test_a_superseded_update_fails_and_its_rollback_leaves_the_newer_release(sandbox, created):
    sandbox.lambdas.throttle(100, "AnswerCustomResource")
    event = created.send("Update", V2)
    sandbox.advance(1)
    sandbox.given(stacks.web_stack("v3"))

    assert "SUPERSEDED" in failure(created.answer(event))
    assert created.update(V1)["Status"] == "SUCCESS"
    assert sandbox.images() == {"example/web:v3"}


def test_a_blocked_teardown_fails_the_delete_and_a_repeat_finishes(sandbox, created):
    sandbox.ecs.drain("web", seconds=4000)

    assert "DrainUnfinished" in failure(created.delete())
    assert created.delete()["Status"] == "SUCCESS"
    assert sandbox.ecs.active_clusters() == []


def test_a_protected_stack_fails_the_delete_until_an_update_lifts_that(sandbox, resource):
    resource.create(stacks.web_stack(options={"protect": True}))

    assert "StackProtected" in failure(resource.delete())
    assert sandbox.images() == {"example/web:v1"}
    resource.update(stacks.web_stack(options={"protect": False}))
    assert resource.delete()["Status"] == "SUCCESS"


def test_an_expired_stack_is_deleted_at_once(sandbox, resource):
    resource.create(stacks.web_stack(options={"expiresAfterSeconds": 60}))
    sandbox.advance(600)

    assert "holds nothing" in resource.delete()["Reason"]
    assert outcomes(sandbox) == [("deploy", "SUCCEEDED"), ("teardown", "SUCCEEDED")]


def test_a_stack_that_moves_to_terraform_is_torn_down_by_terraform_alone(sandbox, created):
    module = TerraformModule(sandbox)
    assert module.apply(V1)["outcome"] == "UNCHANGED"

    assert "another resource has deployed it" in created.delete()["Reason"]
    assert sandbox.images() == {"example/web:v1"}
    module.destroy()
    assert sandbox.ecs.active_clusters() == []


def start_late_update(sandbox, resource):
    """The update waits 2,400 s for the lock, so that its rollout is open when time is up."""
    sandbox.send(stacks.web_stack("v1", options={"bakeSeconds": 2400}, desiredCount=3))
    sandbox.advance(60)
    sandbox.ecs.set_image("example/web:v2", "stuck-pending")
    return resource.send("Update", V2)


def test_its_own_run_is_cancelled_before_it_says_that_time_is_up_and_a_later_one_is_not(sandbox, created):
    event = start_late_update(sandbox, created)
    sandbox.advance(3000)
    later = sandbox.send(stacks.web_stack("v3"))

    reason = failure(created.answer(event))

    assert "time for this resource is up" in reason
    assert "ended CANCELLED" in reason
    assert sandbox.result(later).outcome == "SUCCEEDED"
    [cancel] = [each for each in sandbox.published("Run Finished") if each["action"] == "cancel"]
    assert cancel["sentBy"] == "@cloudformation"


def test_a_whole_hour_behind_another_run_fails_the_update_and_not_its_rollback(sandbox, created):
    ahead = sandbox.send(stacks.web_stack("v3", options={"bakeSeconds": 5000}))

    assert "still waited for its turn" in failure(created.update(V2))
    assert created.update(V1)["Status"] == "SUCCESS"
    assert sandbox.result(ahead).outcome == "SUCCEEDED"
    assert sandbox.images() == {"example/web:v3"}


def test_a_cancel_that_the_rules_refuse_is_reported():
    driver, parameter = with_rules("deploy")
    with driver as sandbox:
        sandbox.client("ssm").put_parameter(**parameter)
        sandbox.start(stacks.web_stack(options={"bakeSeconds": 2400}))
        sandbox.advance(60)
        sandbox.ecs.set_image("example/web:v2", "stuck-pending")

        reason = failure(CustomResource(sandbox).create(V2))

        assert "Its run goes on, because it could not be cancelled" in reason
        assert "NotAllowed" in reason
        assert running(sandbox, "deploy")


@pytest.mark.parametrize(("actions", "statuses"), [((), "FAILED SUCCESS"), (("deploy",), "SUCCESS FAILED")])
def test_what_the_rules_refuse_fails_and_says_so(actions, statuses):
    driver, parameter = with_rules("plan", *actions)
    with driver as sandbox:
        sandbox.client("ssm").put_parameter(**parameter)
        resource = CustomResource(sandbox)

        answers = [resource.create(V1), resource.delete()]

        assert [each["Status"] for each in answers] == statuses.split()
        assert all("NotAllowed" in each["Reason"] for each in answers if each["Status"] == "FAILED")


@pytest.mark.parametrize("are_events_lost", [False, True])
def test_a_run_that_dies_is_answered(sandbox, resource, are_events_lost):
    sandbox.deliveries.events("aws.states", drop=float(are_events_lost))
    event = resource.send("Create", V1)
    sandbox.advance(5)
    sandbox.abort(*running(sandbox, "deploy"))

    assert "Aborted" in failure(resource.answer(event))
    assert resource.delete()["Status"] == "SUCCESS"
    assert sandbox.ecs.active_clusters() == []


def test_an_abort_of_the_waiting_execution_cancels_the_run_and_is_answered(sandbox, created):
    event = created.send("Update", V2)
    sandbox.advance(5)
    sandbox.abort(*running(sandbox, "custom-resource"))

    assert "ended ABORTED" in failure(created.answer(event))
    sandbox.advance(120)
    assert outcomes(sandbox)[-1] == ("deploy", "CANCELLED")
    assert sandbox.images() == {"example/web:v1"}


def test_a_call_that_is_delivered_twice_makes_one_run_and_one_answer(sandbox, resource):
    event = resource.send("Create", V1)
    resource.deliver(event)
    assert resource.answer(event)["Status"] == "SUCCESS"
    resource.deliver(event)
    sandbox.advance(120)

    assert len(sandbox.response_urls.answers[event["ResponseURL"]]) == 1
    assert outcomes(sandbox) == [("deploy", "SUCCEEDED")]


@pytest.mark.parametrize("status", [500, None])
def test_a_failed_put_is_repeated_and_its_url_is_not_logged(sandbox, resource, status):
    sandbox.response_urls.fail(status, times=20)

    assert resource.create(V1)["Status"] == "SUCCESS"
    histories = [sandbox.history(each["executionArn"]) for each in sandbox.executions()]
    assert "X-Amz-Signature" not in str([histories, sandbox.logs, sandbox.events])


def test_an_expired_url_ends_the_execution(sandbox, resource):
    sandbox.response_urls.fail(403, times=100)
    resource.send("Create", V1)
    sandbox.advance(400)

    assert [each["status"] for each in sandbox.executions()] == ["FAILED", "SUCCEEDED"]


DENIED = AwsFault("AccessDenied", "Access Denied", 403)
DOWN = AwsFault("ServiceUnavailable", "Try again.", 503)


@pytest.mark.parametrize("fault", [DENIED, DOWN, Kill()], ids=["crashes", "pauses", "is killed"])
@pytest.mark.parametrize("after", [0, 7], ids=["from the start", "while it waits"])
def test_a_function_that_always_fails_on_the_table_still_answers(sandbox, resource, fault, after):
    begin = sandbox.now + after

    def fail(call):
        if (call.caller, call.service) == ("AnswerCustomResource", "dynamodb") and sandbox.now >= begin:
            raise fault

    sandbox.intercept(before=fail)

    assert "may still be going on" in failure(resource.create(V1))


def test_a_function_that_begins_to_hang_just_before_time_is_up_still_answers(sandbox, created):
    event = start_late_update(sandbox, created)
    sandbox.advance(3290)

    def hang(call):
        if (call.caller, call.service) == ("AnswerCustomResource", "dynamodb"):
            sandbox.sleep(60)

    sandbox.intercept(before=hang)

    assert "keeps failing" in failure(created.answer(event))


def test_a_bad_minute_of_its_function_cancels_no_good_release(sandbox, resource):
    event = resource.send("Create", V1)
    sandbox.advance(1)
    end = sandbox.now + 90

    def kill(call):
        if call.caller == "AnswerCustomResource" and sandbox.now < end:
            raise Kill

    sandbox.intercept(before=kill)

    assert resource.answer(event)["Status"] == "SUCCESS"
    assert outcomes(sandbox) == [("deploy", "SUCCEEDED")]


@pytest.mark.parametrize("fault", [DENIED, DOWN])
def test_a_call_that_cannot_be_handed_over_is_answered(sandbox, resource, fault):
    def fail(call):
        if call.caller == "OnCustomResource":
            raise fault

    remove = sandbox.intercept(before=fail)
    assert "could not take the request" in failure(resource.create(V1))
    remove()
    assert resource.delete()["Status"] == "SUCCESS"


@pytest.mark.parametrize("moment", ["before", "after"])
def test_dying_once_at_each_call_changes_nothing(sandbox, moment):
    def live(name, victim):
        count = 0

        def kill(call):
            nonlocal count
            if call.caller.endswith("CustomResource"):
                count += 1
                if count == victim:
                    raise Kill

        remove = sandbox.intercept(**{moment: kill})
        resource = CustomResource(sandbox, name)
        since = len(outcomes(sandbox))
        assert [resource.create(stacks.stack(name))["Status"], resource.delete()["Status"]] == ["SUCCESS"] * 2
        sandbox.advance(5)
        remove()
        assert outcomes(sandbox)[since:] == [("deploy", "SUCCEEDED"), ("teardown", "SUCCEEDED")]
        assert sandbox.ecs.active_clusters() == []
        return count

    for victim in range(1, live("whole", None) + 1):
        live(f"shop-{victim}", victim)


def test_a_resource_whose_name_was_refused_cannot_be_updated_into_a_stack_that_it_would_not_delete(sandbox, resource):
    failure(resource.create(V1 | {"stack": "Shop"}))

    assert "new logical id" in failure(resource.update(V1))
    assert sandbox.ecs.active_clusters() == []


def test_a_create_gives_no_expiry_to_a_stack_that_was_there_before(sandbox, resource):
    sandbox.given(V1)

    assert "expiresAfterSeconds" in failure(resource.create(stacks.web_stack("crash", options=EXPIRING)))
    assert resource.delete()["Status"] == "SUCCESS"
    sandbox.advance(1500)
    assert sandbox.images() == {"example/web:v1"}


def test_a_delete_leaves_a_later_stack_of_the_same_name(sandbox, resource):
    resource.create(stacks.web_stack(options=EXPIRING))
    sandbox.advance(1500)
    sandbox.given(V2)

    assert "someone else has deployed it since" in resource.delete()["Reason"]
    assert sandbox.images() == {"example/web:v2"}
