"""`pinImages` and the keys of `images`, beyond their usual course."""

from datetime import UTC, datetime

from ebbtide_sandbox.calls import AwsFault
from tests.driver import codes
from tests.promoted import ECR, images, shop
from tests.stacks import ACCOUNT, definition, service, stack


def test_missing_and_archived_images_are_refused_together_before_any_write(sandbox):
    sandbox.registry.push(f"{ECR}/web:old")
    sandbox.registry.archive(f"{ECR}/web:old")

    result = sandbox.deploy(shop("shop", f"{ECR}/web:old", f"{ECR}/migrate", pinImages=True))

    assert (result.outcome, codes(result.problems), sandbox.ecs_writes()) == ("REJECTED", ["ImageNotFound"] * 2, [])
    assert "is archived" in result.problems[0].evidence and "is not in ECR" in result.problems[1].evidence


def test_an_image_outside_ecr_stays_and_an_images_request_inherits_pinning(sandbox):
    result = sandbox.given(shop("shop", "example/web:v1", pinImages=True))
    assert (codes(result.warnings), sandbox.images()) == (["ImageNotPinned"] * 2, {"example/web:v1"})
    elsewhere = f"{ACCOUNT}.dkr.ecr.eu-west-1.amazonaws.com/web:v2"
    pushed = sandbox.registry.push(elsewhere)

    sandbox.given(images({"web/app": elsewhere}))
    sandbox.registry.push(elsewhere)
    sandbox.job("report")

    assert (sandbox.images(), sandbox.started()[-1]) == ({pushed}, (pushed, "report"))


def test_a_plan_that_pauses_resolves_no_tag_twice(sandbox):
    web = sandbox.registry.push(f"{ECR}/web:v1")
    sandbox.registry.push(f"{ECR}/migrate:v1")
    refusals = iter(range(4))

    def throttle(call):
        if call.params.get("repositoryName") == "migrate" and next(refusals, None) is not None:
            sandbox.registry.push(f"{ECR}/web:v1")
            raise AwsFault("ThrottlingException")

    sandbox.intercept(throttle)
    sandbox.given(shop("shop", f"{ECR}/web:v1", f"{ECR}/migrate:v1", pinImages=True))

    assert (sandbox.images(), next(refusals, None)) == ({web}, None)


def test_a_tag_pushed_again_after_its_review_changes_the_plan(sandbox):
    sandbox.registry.push(f"{ECR}/web:v1")
    reviewed = sandbox.deploy(shop("shop", f"{ECR}/web:v1", pinImages=True, dryRun=True))
    sandbox.registry.push(f"{ECR}/web:v1")

    result = sandbox.deploy(shop("shop", f"{ECR}/web:v1", pinImages=True, plan=reviewed.plan_id))

    assert (set(codes(result.problems)), sandbox.ecs_writes()) == ({"PlanChanged"}, [])


def test_a_family_comes_before_a_service_of_its_name_unless_the_key_says_which(sandbox):
    services = [service("web", taskDefinition="front"), service("api", taskDefinition="web")]
    sandbox.given(stack(taskDefinitions=[definition("web"), definition("front")], services=services))

    sandbox.given(images({"web/app": "example/a:2", "service/web/app": "example/b:2"}))
    conflict = sandbox.deploy(images({"web/app": "example/a:3", "api/app": "example/a:4"}))

    assert (sandbox.images("api"), sandbox.images("web")) == ({"example/a:2"}, {"example/b:2"})
    assert codes(conflict.problems) == ["ConflictingImages"]


def test_an_older_request_is_superseded_however_it_names_the_container(sandbox):
    sandbox.given(shop("shop", "example/web:v1"))
    for newer, older in (("web/app", "shop-web/app"), ("shop-web/app", "web/app")):
        sandbox.advance(10)
        sandbox.given(images({newer: f"example/{newer}:new"}))
        earlier = sandbox.store.runs.get("shop", sandbox.store.stacks.head("shop").last_run_id).requested_at - 1

        late = sandbox.deploy(images({older: "example/web:old"}) | {"requestedAt": iso(earlier)})

        assert (late.outcome, sandbox.images()) == ("SUPERSEDED", {f"example/{newer}:new"})


def test_a_service_that_was_rolled_back_alone_takes_a_new_image_by_its_name(sandbox):
    services = [service(name, taskDefinition="app") for name in ("web", "worker")]
    for tag in ("v1", "v2"):
        sandbox.given(stack(taskDefinitions=[definition("app", tag)], services=services))
    sandbox.act("rollback", only=["web"])

    sandbox.given(images({"web/app": "example/app:v3"}))

    assert sandbox.images("web") == sandbox.images("worker") == {"example/app:v3"}


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def test_an_images_request_pins_only_what_it_names(sandbox):
    definitions = [definition(name, container={"image": f"{ECR}/{name}:prod"}) for name in ("web", "api")]
    for name in ("web", "api"):
        sandbox.registry.push(f"{ECR}/{name}:prod")
    sandbox.given(stack(taskDefinitions=definitions, services=[service(), service("api")]))
    fixed = sandbox.registry.push(f"{ECR}/web:fix")

    sandbox.given({"stack": "shop", "images": {"web/app": f"{ECR}/web:fix"}, "options": {"pinImages": True}})

    assert (sandbox.images(), sandbox.images("api")) == ({fixed}, {f"{ECR}/api:prod"})


def test_a_region_that_never_answers_is_refused_before_any_write(sandbox):
    def stay_silent(call):
        if call.region == "eu-wets-1":
            raise AwsFault("ServiceUnavailableException", status=503)

    sandbox.intercept(stay_silent)

    result = sandbox.deploy(shop("shop", f"{ACCOUNT}.dkr.ecr.eu-wets-1.amazonaws.com/web:v1", pinImages=True))

    assert (result.outcome, set(codes(result.problems)), sandbox.ecs_writes()) == ("REJECTED", {"CannotPinImage"}, [])
    assert "does not answer this account in eu-wets-1" in result.problems[0].evidence
