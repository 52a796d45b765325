"""What a promotion refuses, and what it leaves."""

import pytest

from tests.promoted import ECR, promote, refusal, shop
from tests.stacks import definition, service


@pytest.fixture
def staged(sandbox):
    sandbox.given(shop("shop", "example/web:v1"))
    pushed = sandbox.registry.push(f"{ECR}/web:v2")
    sandbox.given(shop("staging", f"{ECR}/web:v2", pinImages=True))
    return pushed


def test_a_source_that_is_mid_run_moved_on_or_unhealthy_is_refused(sandbox, staged):
    assert promote("--dry-run")["outcome"] == "PLANNED"
    assert "not of another" in refusal("--release", "another")
    running = sandbox.send(shop("staging", "example/web:missing", staged))
    sandbox.advance(20)
    assert "has not ended" in refusal()
    assert sandbox.result(running).outcome == "ROLLED_BACK"
    sandbox.advance(600)
    assert promote("--dry-run")["outcome"] == "PLANNED"
    sandbox.ecs.degrade("web", "crash")
    sandbox.advance(10)

    assert refusal() == "SourceNotReady: In staging it is failing."


def test_without_pinning_only_the_digests_that_ecs_reports_for_the_release_will_do(sandbox):
    sandbox.given(shop("shop", "example/web:v1"))
    sandbox.given(shop("staging", "example/web:v2"))
    passed = f"example/web@{sandbox.ecs.digest_of('example/web:v2')}"
    sandbox.ecs.set_image("example/web:v2")
    assert refusal().startswith("DigestUnknown")

    result = promote("--without", "migrate")
    assert (sandbox.images(), [each["code"] for each in result["warnings"]]) == ({passed}, ["NotPromoted"])

    sandbox.act("restart", "staging")
    assert refusal("--without", "migrate").startswith("DigestUnknown")


def test_a_reviewed_promotion_is_refused_once_the_source_has_other_bytes(sandbox, staged):
    reviewed = promote("--dry-run")["planId"]
    newer = sandbox.registry.push(f"{ECR}/web:v2")
    sandbox.given(shop("staging", newer))

    assert refusal("--plan", reviewed).startswith("PlanChanged")
    promote("--plan", promote("--dry-run")["planId"])
    assert sandbox.images() == {newer}


def test_a_name_that_the_target_lacks_is_refused_unless_it_is_left_out(sandbox, staged):
    request = shop("staging", staged)
    request["taskDefinitions"].append(definition("mock"))
    request["services"].append(service("mock"))
    sandbox.given(request)

    assert refusal() == "UnknownContainer: The stack's current request defines no container service/mock/app."
    assert "no service, task or container moc" in refusal("--without", "moc")
    assert sandbox.images() == {"example/web:v1"}
    promote("--without", "mock/app")
    assert sandbox.images() == {staged}


def test_after_a_rollback_the_release_returned_to_is_promoted_and_must_soak_again(sandbox, staged):
    sandbox.advance(3600)
    sandbox.given(shop("staging", sandbox.registry.push(f"{ECR}/web:v3")))
    sandbox.act("rollback", "staging")

    assert "must for 1:00:00" in refusal("--soak", "1h")
    promote()
    assert (sandbox.images(), sandbox.started()[-1]) == ({staged}, (staged, ""))


def test_the_source_is_read_where_its_own_flags_say(sandbox, staged):
    assert "no installation named other" in promote("--from-installation", "other", exits=1)["error"]
    before = len(sandbox.calls)

    promote("--from-region", "eu-west-1")

    regions = {call.operation: call.region for call in sandbox.calls[before:] if call.caller == "client"}
    assert (regions["DescribeServices"], regions["SendMessage"]) == ("eu-west-1", "us-east-1")


def test_neither_a_source_without_tasks_nor_its_time_without_them_counts(sandbox, staged):
    sandbox.given({"action": "scale", "stack": "staging", "counts": {"web": 0}})
    sandbox.advance(700)
    assert "runs no tasks" in refusal()

    sandbox.given({"action": "scale", "stack": "staging", "counts": {"web": 1}})

    assert "has served for 0:00" in refusal("--soak", "10m")


def test_a_migration_that_the_source_skipped_is_not_promoted(sandbox, staged):
    sandbox.registry.push(f"{ECR}/web:v3")
    sandbox.given(shop("staging", f"{ECR}/web:v3", pinImages=True, skipTasks=True))

    assert "skipTasks" in refusal()
