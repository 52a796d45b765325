"""`protect`, `plan`, `overrideFreeze` and a rollback's `to`."""

from ebbtide_sandbox import Kill
from tests.driver import codes
from tests.stacks import definition, service, stack, task, web_stack


def two(web="v1", api="v1", **options):
    definitions = [definition("web", web), definition("api", api)]
    return stack(taskDefinitions=definitions, services=[service(), service("api")], options=options)


def test_a_protected_stack_refuses_all_that_deletes_until_a_successful_deploy_lifts_it(sandbox):
    sandbox.given(two())
    assert sandbox.deploy(two(protect=True)).outcome == "SUCCEEDED"
    sandbox.given(two("v2"))
    sandbox.act("rollback")
    sandbox.ecs.set_image("example/web:bad", "crash")
    assert sandbox.deploy(two("bad", protect=False)).outcome == "ROLLED_BACK"
    replaced = two(allowReplace=True)
    replaced["services"][0]["launchType"] = "EC2"
    since = len(sandbox.calls)

    refused = [
        sandbox.teardown(),
        sandbox.act("disown"),
        sandbox.deploy(replaced),
        sandbox.deploy(two(expiresAfterSeconds=60)),
        sandbox.deploy(web_stack(options={"prune": True})),
        sandbox.deploy(web_stack(options={"prune": True, "protect": False})),
    ]

    assert [(each.outcome, "StackProtected" in codes(each.problems)) for each in refused] == [("REJECTED", True)] * 6
    assert sandbox.ecs_writes(since) == []
    sandbox.given(two(protect=False))
    assert (sandbox.teardown().outcome, sandbox.ecs.active_clusters()) == ("SUCCEEDED", [])


def test_protection_never_blocks_undoing_a_failed_run(sandbox):
    sandbox.given(web_stack(options={"protect": True}))
    sandbox.ecs.set_image("example/api:bad", "crash")

    assert not sandbox.deploy(two(api="bad")).outcome.is_green
    assert (sandbox.service("api") or {}).get("status") != "ACTIVE"
    assert sandbox.deploy(two(api="bad", onFailure="leave")).outcome == "FAILED"
    assert sandbox.act("rollback", prune=True).outcome == "SUCCEEDED"
    assert (sandbox.service("api") or {}).get("status") != "ACTIVE"


def test_a_plan_warns_of_a_first_expiry(sandbox):
    sandbox.given(web_stack())
    expiring = web_stack(options={"expiresAfterSeconds": 3600})

    assert [codes(sandbox.deploy(expiring).warnings) for _ in range(2)] == [["ExpiryAdded"], []]


def test_one_deploy_with_a_reason_passes_a_freeze_which_stays(sandbox):
    sandbox.given(web_stack())
    sandbox.act("freeze")
    urgent = web_stack("v2", options={"overrideFreeze": True})

    assert codes(sandbox.deploy(urgent).problems) == ["MissingField"]
    sandbox.given(urgent | {"reason": "The fix"})

    images = sandbox.deploy({"stack": "shop", "images": {"web/app": "example/web:v3"}})
    assert (codes(images.problems), sandbox.images()) == (["StackFrozen"], {"example/web:v2"})


def test_to_returns_to_any_kept_release_also_for_one_service(sandbox):
    first, second, third = (sandbox.given(two(tag, tag)).run_id for tag in ("v1", "v2", "v3"))

    def after(**options):
        assert sandbox.act("rollback", **options).outcome == "SUCCEEDED"
        return [image[-2:] for name in ("web", "api") for image in sandbox.images(name)]

    assert after(to=first) == ["v1", "v1"]
    assert after(to=third) == ["v3", "v3"]
    assert after(to=second, only=["api"]) == ["v3", "v2"]
    assert after(to=first) == after(to=first) == ["v1", "v1"]
    assert codes(sandbox.act("rollback", to="nothing").problems) == ["NoRelease"]


def test_a_plan_covers_the_revision_of_a_task_that_the_request_only_names(sandbox):
    ecs = sandbox.client("ecs")
    ecs.register_task_definition(**definition("migrate"))
    plan_id = sandbox.deploy(web_stack(options={"dryRun": True}) | {"tasks": [task()]}).plan_id
    ecs.register_task_definition(**definition("migrate", "other"))

    result = sandbox.deploy(web_stack(options={"plan": plan_id}) | {"tasks": [task()]})

    assert (codes(result.problems), sandbox.started()) == (["PlanChanged"], [])


def test_a_plan_neither_overwrites_a_later_count_nor_runs_again_after_its_rollback(sandbox):
    def deploy(count, **options):
        return sandbox.deploy(web_stack("v2", options=options, desiredCount=count))

    sandbox.given(web_stack())
    same_count, other_count = (deploy(count, dryRun=True).plan_id for count in (2, 3))
    sandbox.ecs.scale("shop", "web", 20)

    assert (deploy(3, plan=other_count).outcome, deploy(2, plan=same_count).outcome) == ("REJECTED", "SUCCEEDED")
    sandbox.act("rollback")
    assert (deploy(2, plan=same_count).outcome, sandbox.images()) == ("REJECTED", {"example/web:v1"})


def test_a_failed_run_opens_no_way_to_prune_a_protected_service(sandbox):
    first = sandbox.given(web_stack()).run_id
    sandbox.given(two(protect=True))
    sandbox.ecs.set_image("example/api:bad", "crash")
    sandbox.deploy(two(api="bad", onFailure="leave"))

    result = sandbox.act("rollback", to=first, prune=True)

    assert (codes(result.problems), sandbox.service("api")["status"]) == (["StackProtected"], "ACTIVE")


def test_a_reviewed_plan_that_protects_survives_a_plan_step_that_dies(sandbox):
    sandbox.given(web_stack())
    reviewed = sandbox.deploy(web_stack("v2", options={"protect": True, "dryRun": True}))
    deaths = []

    def die_once_the_state_is_saved(call):
        if (
            (call.caller, call.operation) == ("PlanChanges", "PutObject")
            and "stacks/" in call.params["Key"]
            and not deaths
        ):
            deaths.append(call)
            raise Kill

    sandbox.intercept(after=die_once_the_state_is_saved)
    sandbox.given(web_stack("v2", options={"protect": True, "plan": reviewed.plan_id}))

    assert (len(deaths), sandbox.images(), sandbox.teardown().outcome) == (1, {"example/web:v2"}, "REJECTED")
