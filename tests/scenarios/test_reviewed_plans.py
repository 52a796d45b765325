"""`planId`, `plan`, `reveal`, and the warning that a request undoes a hotfix."""

from tests.driver import codes
from tests.stacks import web_stack


def shop(tag="v1", secret="hunter2-secret", count=2, **options):
    variables = [{"name": "PASSWORD", "value": secret}, {"name": "LOG_LEVEL", "value": f"level-{tag}"}]
    return web_stack(tag, options=options, container={"environment": variables}, desiredCount=count)


def test_a_reviewed_plan_runs_whatever_a_scaler_has_done(sandbox):
    sandbox.given(shop())
    plan_id = sandbox.deploy(shop("v2", dryRun=True)).plan_id
    sandbox.ecs.scale("shop", "web", 7)

    revealed = sandbox.deploy(shop("v2", dryRun=True, reveal=["LOG_*"]))
    other = sandbox.deploy(shop("v2", "another-secret", plan=plan_id))
    pruning = sandbox.deploy(shop("v2", plan=plan_id, prune=True))
    result = sandbox.deploy(shop("v2", plan=plan_id))

    assert (revealed.plan_id, result.outcome, result.plan_id) == (plan_id, "SUCCEEDED", None)
    assert [(each.code, each.resource) for each in pruning.problems] == [("PlanChanged", "options.prune")]
    assert (other.outcome, "secret" in other.model_dump_json()) == ("REJECTED", False)
    assert ("level-v1", "level-v2") in [(each.before, each.after) for each in revealed.changes[0].details]
    assert "level-v" not in result.model_dump_json()


def test_a_hotfix_since_the_plan_is_not_reverted(sandbox):
    sandbox.given(shop())
    plan_id = sandbox.deploy(shop(secret="new-secret", dryRun=True)).plan_id
    sandbox.given({"stack": "shop", "images": {"web/app": "example/web:hotfix"}})

    refused = sandbox.deploy(shop(secret="new-secret", plan=plan_id))

    assert (refused.outcome, sandbox.images()) == ("REJECTED", {"example/web:hotfix"})
    assert any("containerDefinitions[app].image" in each.evidence for each in refused.problems)
    assert codes(sandbox.deploy(shop(secret="new-secret", dryRun=True)).warnings) == ["UndoesHotfix"]
    assert sandbox.given(shop("v2")).warnings == []
    sandbox.act("rollback")
    assert codes(sandbox.deploy(shop("v2", dryRun=True)).warnings) == ["UndoesHotfix"]


def test_a_teardown_takes_only_its_own_plan(sandbox):
    sandbox.given(shop())
    of_a_deploy = sandbox.deploy(shop(dryRun=True)).plan_id

    assert [sandbox.teardown(plan=each).outcome for each in (of_a_deploy, "0" * 16)] == ["REJECTED"] * 2
    assert sandbox.teardown(plan=sandbox.teardown(dryRun=True).plan_id).outcome == "SUCCEEDED"
