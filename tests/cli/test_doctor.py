"""An installation that is not well, as `doctor` and a waiting command see it."""

import json

import pytest

from ebbtide.client import _doctor
from ebbtide_cli import installation
from ebbtide_sandbox import AwsFault
from tests.teams import company


@pytest.fixture
def checks(ebbtide_json):
    return lambda **options: {each["check"]: each["status"] for each in ebbtide_json("doctor", **options)["checks"]}


def stop_reading_the_queue(sandbox):
    functions = sandbox.client("lambda")
    mappings = functions.list_event_source_mappings(EventSourceArn=sandbox.outputs["RequestQueueArn"])
    functions.update_event_source_mapping(UUID=mappings["EventSourceMappings"][0]["UUID"], Enabled=False)


def refuse(sandbox, operations, code, status=400):
    def before(call):
        if call.caller == "client" and call.operation in operations:
            raise AwsFault(code, "The test says no.", status)

    return sandbox.intercept(before)


def test_a_sound_installation_passes_and_gains_no_stack(sandbox, checks, ebbtide_json):
    sandbox.client("iam").create_role(RoleName="AWSServiceRoleForECS", AssumeRolePolicyDocument="{}")

    assert set(checks().values()) == {"ok"}
    assert ebbtide_json("status") == {"stacks": []}


def test_each_fault_is_found_by_its_own_check(sandbox, checks):
    stop_reading_the_queue(sandbox)
    sandbox.client("sqs").send_message(QueueUrl=sandbox.outputs["DeadLetterQueueUrl"], MessageBody="?")
    events = sandbox.client("events")
    events.disable_rule(Name=events.list_rules()["Rules"][0]["Name"])
    refuse(sandbox, ["GetRole"], "AccessDenied", 403)

    assert {check: status for check, status in checks(exits=1).items() if status != "ok"} == {
        "request queue": "failed",
        "dead letters": "warning",
        "event rules": "failed",
        "ECS service-linked role": "not checked",
        "end to end": "failed",
    }


def test_a_lock_without_a_running_execution_is_named(sandbox, ebbtide):
    installation.Installation().store.stacks.lock("shop", "lost-run", sandbox.now)

    assert "lost-run of shop" in ebbtide("doctor").stdout


def test_a_request_that_starts_no_run_points_to_the_dead_letters_and_doctor(sandbox, ebbtide):
    stop_reading_the_queue(sandbox)

    said = ebbtide("freeze", "shop", exits=1).stderr

    assert "dead-letter queue" in said and "ebbtide doctor" in said


def test_following_outlasts_a_short_outage(sandbox, ebbtide, web_file):
    sandbox.call_later(3, lambda: sandbox.call_later(60, refuse(sandbox, ["GetItem"], "InternalServerError", 500)))
    began = sandbox.now

    assert json.loads(ebbtide("deploy", web_file(), "--json").stdout)["outcome"] == "SUCCEEDED"
    assert sandbox.now - began >= 63


def test_credentials_that_expire_during_a_run_leave_its_outcome_open(sandbox, ebbtide, web_file):
    sandbox.call_later(10, lambda: refuse(sandbox, ["GetItem"], "ExpiredTokenException"))

    said = ebbtide("deploy", web_file(), exits=1).stderr.splitlines()[-1]

    assert "sign in again" in said and "ebbtide history shop --run" in said


@pytest.mark.parametrize(("version", "said"), [("0.10.0", "the CLI is newer"), ("0.1.0", "the CLI is older")])
def test_a_cli_of_another_version_is_told_so(sandbox, ebbtide, monkeypatch, version, said):
    monkeypatch.setattr(_doctor, "__version__", version)

    assert said in " ".join(ebbtide("doctor").stdout.split())


def test_access_rules_are_checked_and_need_not_allow_the_dry_run(checks):
    with company() as sandbox:
        assert (checks()["access rules"], checks()["end to end"]) == ("warning", "ok")
        sandbox.client("iam").create_role(RoleName="ci-previews", AssumeRolePolicyDocument="{}")
        assert checks()["access rules"] == "ok"
        sandbox.set_rules('[{"stack": []}]')
        assert checks(exits=1)["access rules"] == "failed"


def test_rules_that_only_the_function_cannot_read_fail_the_dry_run(checks):
    def deny(call):
        if (call.caller, call.operation) == ("AcceptRequest", "ListRoles"):
            raise AwsFault("AccessDenied", "is not authorized", 403)

    with company() as sandbox:
        sandbox.intercept(deny)
        assert checks(exits=1)["end to end"] == "failed"
