"""What `releases`, `status` and `history` tell someone on call."""

import re
from itertools import pairwise

import pytest

from ebbtide.client import Client
from ebbtide_sandbox import AwsFault
from tests import stacks
from tests.driver import Driver


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver


def test_releases_says_where_a_rollback_goes_also_after_results_expire(sandbox, ebbtide, ebbtide_json):
    runs = [sandbox.given(stacks.web_stack(tag)).run_id for tag in ("v1", "v2", "v3")]

    def marked(flag):
        return [each["runId"] for each in ebbtide_json("releases", "shop")["releases"] if each[flag]]

    assert (marked("isCurrent"), marked("isRollbackTarget")) == ([runs[2]], [runs[1]])
    sandbox.act("rollback")
    assert sandbox.images() == {"example/web:v2"}
    assert (marked("isRollbackTarget"), marked("wasRolledBackFrom")) == ([runs[0]], [runs[2]])
    assert re.search(r"web: web:v2 +current", ebbtide("releases", "shop").stdout)

    sandbox.client("s3").delete_object(Bucket=sandbox.outputs["BucketName"], Key=f"results/{runs[0]}/result.json")
    assert re.search(r"web: revision web:1 +a rollback returns here", ebbtide("releases", "shop").stdout)
    assert "no stack named shpo" in ebbtide("releases", "shpo", exits=1).stderr


def test_a_rejection_hides_no_outcome_and_a_plan_buries_no_run(sandbox, ebbtide, ebbtide_json):
    deployed = sandbox.given(stacks.web_stack())
    plan = sandbox.deploy(stacks.web_stack("v2", options={"dryRun": True}))
    ebbtide("deploy", "--stack", "shop", "--image", "web/typo=web:2", exits=2)

    assert ebbtide_json("status", "shop")["lastOutcome"] == "REJECTED"
    shown = ebbtide("status", "shop").stdout
    assert f"Last outcome: SUCCEEDED (run {deployed.run_id})\nSince then: REJECTED" in shown
    assert re.search(r"web +healthy +2 of 2 +web:1 +web:v1 +2026-", shown)
    assert "SUCCEEDED, then REJECTED" in ebbtide("status").stdout

    assert plan.run_id not in ebbtide("history", "shop").stdout
    assert deployed.run_id in ebbtide("history", "shop", "--limit", 2).stdout
    assert all(plan.run_id in ebbtide("history", "shop", flag).stdout for flag in ("--plans", "--json"))


def test_one_image_makes_a_short_plan_and_a_story_without_repeats(sandbox, ebbtide):
    names = ["web", "api", "mail", "cart", "search"]
    definitions = [stacks.definition(name) for name in names]
    sandbox.given(stacks.stack(taskDefinitions=definitions, services=[stacks.service(name) for name in names]))
    change = ("deploy", "--stack", "shop", "--image", "web/app=web:missing")

    plan = ebbtide(*change, "--dry-run").stdout
    ran = ebbtide(*change, "--markdown", exits=3)
    story = ebbtide("history", "shop", "--run", Client().history("shop")[0].run_id).stdout

    assert len(plan.splitlines()) <= 10 and "= 9 unchanged" in plan
    assert ran.stdout.startswith("### Ebbtide deploy: ROLLED_BACK for `shop`")
    for text in (ran.stdout, story):
        assert '"example/web:v1" -> "web:missing"' in text
        assert "4 unchanged services" in text
    for text in (ran.stderr, story):
        assert text.count("ImageNotFound: Task") == 1
        assert all(before != after for before, after in pairwise(text.splitlines()))
    assert re.search(r"service/web +\|#+ +\| \d+ s\nservice/web, rolling back +\| +#+ *\| \d", story)
    assert story.count("|#") == 1


def test_stacks_that_share_a_cluster_share_calls_and_a_throttled_one_is_repeated(sandbox):
    sandbox.client("ecs").create_cluster(clusterName="shared")
    for name in ("a", "b"):
        parts = {"taskDefinitions": [stacks.definition(name)], "services": [stacks.service(name)]}
        sandbox.given(stacks.stack(name, cluster="shared", **parts))
    sandbox.given(stacks.web_stack())
    asked = []

    def throttle_once(call):
        if call.caller == "client" and call.operation == "DescribeServices":
            asked.append(call.params["services"])
            if len(asked) == 2:  # The SDK does not retry this wording, so nothing really sleeps.
                raise AwsFault("ClientException", "Rate exceeded")

    sandbox.intercept(throttle_once)
    listed = Client().stacks()

    assert {each.stack: each.health for each in listed} == dict.fromkeys(["a", "b", "shop"], "healthy")
    assert asked == [["a", "b"], ["web"], ["web"]]


def test_status_and_releases_name_the_first_sender_after_a_rollback(sandbox, ebbtide):
    first = sandbox.given(stacks.web_stack() | {"labels": {"actor": "ann", "commit": "c0ffee1" + "0" * 33}})
    sandbox.given(stacks.web_stack("v2") | {"labels": {"actor": "bob"}})

    assert f"the release of run {first.run_id}" in ebbtide("rollback", "shop").stdout

    assert re.search(rf"{first.run_id} .* ann +c0ffee1 +web: web:v1 +current", ebbtide("releases", "shop").stdout)
    assert re.search(r"by ann \(.+\), commit c0ffee1\nRolled back to it ", ebbtide("status", "shop").stdout)
    assert re.search(r"SUCCEEDED .* ann +c0ffee1", ebbtide("history", "shop").stdout)


def test_status_shows_jobs_and_history_leaves_them_out(sandbox, ebbtide, ebbtide_json):
    nightly = {"name": "nightly", "like": "web", "command": ["report"], "schedule": "rate(1 hour)"}
    tasks = [nightly | {"taskDefinition": "report"}, {"name": "repair", "like": "web", "when": "manual"}]
    request = stacks.web_stack() | {"tasks": tasks}
    request["taskDefinitions"].append(stacks.definition("report"))
    deployed = sandbox.given(request)
    sandbox.advance(3800)
    scheduler = sandbox.client("scheduler")
    (listed,) = scheduler.list_schedules()["Schedules"]
    schedule = scheduler.get_schedule(Name=listed["Name"], GroupName=listed["GroupName"])
    for key in ("Arn", "CreationDate", "LastModificationDate", "ResponseMetadata"):
        schedule.pop(key, None)
    scheduler.update_schedule(**schedule | {"State": "DISABLED"})

    shown = ebbtide("status", "shop").stdout

    assert re.search(r"nightly +rate\(1 hour\).* \(disabled\) +SUCCEEDED \(run job-\S+ +2026-", shown)
    assert re.search(r"repair +never", shown)
    assert [run["runId"] for run in ebbtide_json("history", "shop")["runs"]] == [deployed.run_id]
    assert "run nightly" in ebbtide("history", "shop", "--jobs").stdout
