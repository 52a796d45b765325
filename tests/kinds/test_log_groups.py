"""What is particular to log groups: they hold evidence, so they are deleted only when that was asked for."""

import pytest

from ebbtide.model.result import Released
from tests.driver import Driver, codes
from tests.kinds.rows import writes
from tests.stacks import ACCOUNT, logging_to, web_stack

NAME = "/ecs/shop"
LOGGING = {"logConfiguration": logging_to(NAME)}


def with_group(tag="v1", *, name="shop", options=None, **fields):
    return web_stack(tag, name=name, options=options) | {"logGroups": [{"logGroupName": NAME} | fields]}


def group(sandbox):
    return sandbox.log_groups.group(NAME)


def test_a_group_is_there_before_any_task_starts_and_preflight_knows_that(sandbox):
    request = web_stack(container=LOGGING, options={"preflight": True, "dryRun": True})
    assert "LogGroupMissing" in codes(sandbox.deploy(request).problems)
    assert "LogGroupMissing" not in codes(sandbox.deploy(request | {"logGroups": [{"logGroupName": NAME}]}).problems)

    sandbox.given(with_group())

    operations = [call.operation for call in sandbox.calls]
    assert operations.index("CreateLogGroup") < operations.index("CreateService")


def test_a_kept_group_is_released_and_only_the_same_stack_takes_it_again(sandbox):
    sandbox.given(with_group(retentionInDays=7))

    result = sandbox.teardown()

    assert Released(type="logGroup", id=NAME) in result.released
    assert (group(sandbox)["retentionInDays"], group(sandbox)["tags"]) == (7, {})
    assert codes(sandbox.deploy(with_group(name="other")).problems) == ["NotOwned"]
    sandbox.given(with_group())
    assert ("retentionInDays" in group(sandbox), group(sandbox)["tags"]["ebbtide:stack"]) == (False, "shop")


def test_a_group_that_was_made_again_after_it_was_kept_needs_adopt(sandbox):
    sandbox.given(with_group())
    sandbox.teardown()
    sandbox.client("logs").delete_log_group(logGroupName=NAME)
    sandbox.advance(1)
    sandbox.client("logs").create_log_group(logGroupName=NAME)

    assert codes(sandbox.deploy(with_group()).problems) == ["NotOwned"]


def test_of_two_stacks_that_ask_for_one_group_at_once_one_gets_it(sandbox):
    arns = [sandbox.send(with_group(name=name, onTeardown="delete")) for name in ("one", "two")]

    won, lost = sorted(map(sandbox.result, arns), key=lambda result: result.outcome.exit_code)

    assert (won.outcome, lost.outcome, codes(lost.problems)) == ("SUCCEEDED", "REJECTED", ["OwnedByAnotherStack"])
    assert sandbox.deploy(with_group(name=lost.stack, options={"adopt": True})).outcome == "REJECTED"
    sandbox.teardown(won.stack)
    sandbox.given(with_group(name=lost.stack))
    assert group(sandbox)["tags"]["ebbtide:stack"] == lost.stack


def test_no_rollback_deletes_a_group(sandbox):
    sandbox.given(web_stack())
    sandbox.ecs.set_image("example/web:bad", "crash")
    assert sandbox.deploy(with_group("bad", onTeardown="delete")).outcome == "ROLLED_BACK"
    assert group(sandbox)

    sandbox.given(with_group("v2", onTeardown="delete"))
    assert sandbox.act("rollback", prune=True).outcome == "SUCCEEDED"
    assert group(sandbox)


def test_a_failed_deploy_does_not_turn_keep_into_delete(sandbox):
    sandbox.given(with_group())
    sandbox.ecs.set_image("example/web:bad", "crash")
    assert sandbox.deploy(with_group("bad", onTeardown="delete")).outcome == "ROLLED_BACK"

    assert sandbox.teardown().outcome == "SUCCEEDED"
    assert group(sandbox)


def test_a_prune_does_not_delete_a_group_that_is_still_logged_to(sandbox):
    sandbox.given(with_group(onTeardown="delete"))

    result = sandbox.deploy(web_stack(container=LOGGING, options={"prune": True}))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["StillInUse"])


def test_deletion_protection_blocks_the_teardown_by_name_and_the_rest_goes(sandbox):
    sandbox.given(with_group(onTeardown="delete", deletionProtectionEnabled=True))
    assert codes(sandbox.teardown(dryRun=True).problems) == ["DeletionProtected"]

    result = sandbox.teardown()

    assert (result.outcome, codes(result.problems), sandbox.ecs.active_clusters()) == (
        "BLOCKED",
        ["DeletionProtected"],
        [],
    )
    sandbox.client("logs").put_log_group_deletion_protection(logGroupIdentifier=NAME, deletionProtectionEnabled=False)
    assert (sandbox.teardown().outcome, group(sandbox)) == ("SUCCEEDED", None)


def test_a_group_outlives_a_service_that_will_not_drain(sandbox):
    sandbox.given(with_group(onTeardown="delete"))
    sandbox.ecs.block_drain("web")

    assert sandbox.teardown(timeoutSeconds=300).outcome == "BLOCKED"
    assert group(sandbox)


def test_a_key_and_protection_are_set_and_reset(sandbox):
    key = f"arn:aws:kms:us-east-1:{ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab"
    sandbox.given(with_group())

    sandbox.given(with_group(kmsKeyId=key, deletionProtectionEnabled=True))
    assert (group(sandbox)["kmsKeyId"], group(sandbox)["deletionProtectionEnabled"]) == (key, True)

    sandbox.given(with_group())
    assert not (group(sandbox).get("kmsKeyId") or group(sandbox).get("deletionProtectionEnabled"))


def test_a_change_of_class_is_refused_and_leaving_it_out_is_none(sandbox):
    sandbox.given(with_group(logGroupClass="INFREQUENT_ACCESS"))

    assert codes(sandbox.deploy(with_group(logGroupClass="STANDARD")).problems) == ["CannotChange"]
    assert sandbox.deploy(with_group()).outcome == "UNCHANGED"


def test_an_accounts_retention_policy_is_no_drift(sandbox):
    sandbox.given(with_group(retentionInDays=7))
    sandbox.log_groups.override_retention(365)
    since = len(sandbox.calls)

    result = sandbox.deploy(with_group(retentionInDays=7))

    assert (result.outcome, result.drift, writes(sandbox, since)) == ("UNCHANGED", [], [])


@pytest.mark.parametrize(("patterns", "outcome"), [("", "REJECTED"), ("/x/*", "REJECTED"), ("/x,/ecs/*", "SUCCEEDED")])
def test_the_installation_bounds_the_names(patterns, outcome):
    with Driver(parameters={"AllowedLogGroups": patterns}) as sandbox:
        result = sandbox.deploy(with_group(retentionInDays=7, onTeardown="delete"))

        assert (result.outcome, bool(group(sandbox))) == (outcome, outcome == "SUCCEEDED")
        assert codes(result.problems) == ([] if group(sandbox) else ["LogGroupNotAllowed"])
        assert (sandbox.teardown().outcome, group(sandbox)) == ("SUCCEEDED", None)


def test_a_rollback_says_when_it_leaves_the_logs_less_protected(sandbox):
    sandbox.given(with_group(retentionInDays=1, onTeardown="delete"))
    sandbox.given(with_group(retentionInDays=365, deletionProtectionEnabled=True))

    (warning,) = sandbox.act("rollback").warnings

    assert warning.code == "LogsLessProtected"
    assert all(words in warning.evidence for words in ("retention to 1", "delete the group", "no deletion protection"))


def test_what_a_service_uses_that_is_no_longer_the_stacks_is_given_up_with_it(sandbox):
    sandbox.client("ecs").create_cluster(clusterName="shop")
    request = with_group(onTeardown="delete") | web_stack(scaling={"minCapacity": 2, "maxCapacity": 4})
    sandbox.given(request | {"cluster": "shop"})
    sandbox.client("ecs").untag_resource(resourceArn=sandbox.service()["serviceArn"], tagKeys=["ebbtide:stack"])

    sandbox.teardown()

    assert (group(sandbox)["tags"], sandbox.scaling.target("shop", "web")["Tags"]) == ({}, {})


def test_a_group_waits_for_the_repeat_of_a_teardown_that_a_lost_service_blocks(sandbox):
    sandbox.given(with_group(onTeardown="delete"))
    sandbox.client("ecs").untag_resource(resourceArn=sandbox.service()["serviceArn"], tagKeys=["ebbtide:stack"])

    assert (sandbox.teardown().outcome, group(sandbox)["tags"]["ebbtide:stack"]) == ("BLOCKED", "shop")

    assert (sandbox.teardown(evict=["web"]).outcome, group(sandbox)) == ("SUCCEEDED", None)
