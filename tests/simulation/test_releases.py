"""What a rollback or an images-only deploy takes over from the releases before it."""

from tests.driver import codes
from tests.stacks import BREAKER, NETWORK, definition, service, stack, task, web_stack


def images(tag, family="web"):
    return {"stack": "shop", "images": {f"{family}/app": f"example/{family}:{tag}"}}


def register(sandbox, family, tag):
    reply = sandbox.client("ecs").register_task_definition(**definition(family, tag))
    return reply["taskDefinition"]["taskDefinitionArn"]


def test_ecs_rolling_back_is_not_taken_for_tuning_to_preserve(sandbox):
    options = {"preserve": ["taskDefinition"], "onFailure": "leave"}
    sandbox.given(web_stack("v1", options=options, deploymentConfiguration=BREAKER))
    bad = web_stack("missing", options=options, deploymentConfiguration=BREAKER)
    sandbox.deploy(bad)
    sandbox.advance(600)
    assert sandbox.service()["taskDefinition"].endswith("web:1")

    result = sandbox.deploy(bad)

    assert (result.outcome, codes(result.problems)) == ("FAILED", ["ImageNotFound"])


def test_a_rollback_revives_none_of_the_old_releases_options(sandbox):
    sandbox.given(web_stack("v1", options={"expiresAfterSeconds": 3600, "preserve": []}))
    sandbox.given(web_stack("v2"))
    sandbox.client("ecs").update_service(cluster="shop", service="web", desiredCount=6)

    assert sandbox.act("rollback", onFailure="leave").outcome == "SUCCEEDED"
    result = sandbox.deploy(images("missing"))

    assert (result.outcome, result.expires_at, sandbox.service()["desiredCount"]) == ("ROLLED_BACK", None, 6)


def test_images_do_not_bring_back_an_expiry_that_a_failed_deploy_cleared(sandbox):
    sandbox.given(web_stack("v1", options={"expiresAfterSeconds": 3600}))
    assert sandbox.deploy(web_stack("missing")).expires_at is None

    assert sandbox.given(images("v2")).expires_at is None


def test_a_new_image_reaches_a_service_that_was_rolled_back_alone(sandbox):
    services = [service("web"), service("worker", taskDefinition="web")]
    for tag in ("v1", "v2"):
        sandbox.given(stack(taskDefinitions=[definition("web", tag)], services=services))
    sandbox.act("rollback", only=["web"])

    sandbox.given(images("v3"))

    assert sandbox.images("web") == sandbox.images("worker") == {"example/web:v3"}


def test_images_leave_a_service_of_an_outside_family_where_it_is(sandbox):
    register(sandbox, "side", "v1")
    sandbox.given(web_stack() | {"services": [service("web"), service("side")]})
    register(sandbox, "side", "untested")

    sandbox.given(images("v2"))

    assert sandbox.images("side") == {"example/side:v1"}


def test_a_request_that_changed_only_its_spelling_is_no_step_to_go_back_to(sandbox):
    sandbox.given(web_stack("v1"))
    sandbox.given(web_stack("v2"))
    assert sandbox.deploy(web_stack("v2", schedulingStrategy="REPLICA")).outcome == "UNCHANGED"

    sandbox.act("rollback")

    assert sandbox.images() == {"example/web:v1"}


def test_what_was_adopted_is_the_way_back_until_a_deploy_succeeds(sandbox):
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="shop")
    settings = {"desiredCount": 2, "launchType": "FARGATE", "networkConfiguration": NETWORK}
    ecs.create_service(cluster="shop", serviceName="web", taskDefinition=register(sandbox, "web", "v1"), **settings)
    sandbox.advance(60)
    sandbox.deploy(web_stack("missing", options={"adopt": True, "onFailure": "leave"}))

    assert sandbox.deploy(web_stack("crash")).outcome == "ROLLED_BACK"
    assert sandbox.images() == {"example/web:v1"}


def test_going_back_past_the_adoption_of_the_cluster_keeps_the_cluster(sandbox):
    sandbox.client("ecs").create_cluster(clusterName="shop")
    sandbox.given(web_stack("v1") | {"cluster": "shop"})
    sandbox.given(web_stack("v2", options={"adopt": True}))

    assert sandbox.act("rollback").warnings == []
    assert sandbox.deploy(web_stack("v3")).outcome == "SUCCEEDED"


def test_a_rollback_with_a_mistyped_service_cancels_nothing_and_says_that_it_froze_nothing(sandbox):
    sandbox.given(web_stack("v1"))
    deploy = sandbox.send(web_stack("v2"))
    sandbox.advance(5)

    rollback = sandbox.act("rollback", only=["wbe"], freeze=True)

    assert (rollback.outcome, codes(rollback.warnings)) == ("REJECTED", ["NotFrozen"])
    assert sandbox.result(deploy).outcome == "SUCCEEDED"


def test_the_current_requests_migration_does_not_run_again_after_a_rollback(sandbox):
    def migrating(tag):
        return web_stack(tag) | {"tasks": [task(taskDefinition="web")]}

    sandbox.given(migrating("v1"))
    sandbox.given(migrating("v2"))
    sandbox.act("rollback")

    assert sandbox.deploy(migrating("v1")).outcome == "UNCHANGED"


def test_a_failed_run_lists_only_the_changes_that_it_began(sandbox):
    sandbox.given(web_stack("v1"))

    result = sandbox.deploy(web_stack("crash") | {"tasks": [task(taskDefinition="web")]})

    assert [change.resource for change in result.changes] == ["task-definition/web", "task/migrate"]


def test_a_preserved_revision_of_another_family_is_shown_with_its_images(sandbox):
    request = web_stack(options={"preserve": ["taskDefinition"]})
    sandbox.given(request)
    sandbox.client("ecs").update_service(cluster="shop", service="web", taskDefinition=register(sandbox, "fix", "v9"))
    sandbox.advance(60)

    assert [each.images for each in sandbox.deploy(request).serving] == [{"app": "example/fix:v9"}]


def test_an_image_tag_stays_readable_although_a_variable_repeats_it(sandbox):
    result = sandbox.deploy(web_stack("missing", container={"environment": [{"name": "VERSION", "value": "missing"}]}))

    assert "example/web:missing" in result.problems[0].evidence


def test_freezing_a_stack_that_holds_nothing_warns_and_so_does_a_plan_of_a_frozen_one(sandbox):
    assert codes(sandbox.act("freeze").warnings) == ["UnknownStack"]
    assert codes(sandbox.deploy(web_stack(options={"dryRun": True})).warnings) == ["StackFrozen"]
