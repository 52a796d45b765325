"""Commands that send a request, against a sandbox."""

import json
import re
import shlex

import pytest

from ebbtide_cli import operating, progress


def web(sandbox):
    return sandbox.client("ecs").describe_services(cluster="shop", services=["web"])["services"][0]


def clusters(sandbox):
    return sandbox.client("ecs").list_clusters()["clusterArns"]


def test_a_deploy_shows_progress_and_its_plan_hides_environment_values(sandbox, ebbtide, ebbtide_json, web_file):
    assert "+ create service/web" in ebbtide("plan", web_file()).stdout
    assert clusters(sandbox) == []

    deployed = ebbtide("deploy", web_file(), "--json")
    assert json.loads(deployed.stdout)["outcome"] == "SUCCEEDED"
    assert re.search(r"service/web .*2 of 2", deployed.stderr)
    assert "nothing to change" in ebbtide("plan", web_file()).stdout

    for form in ([], ["--json"], ["--markdown"]):
        plan = ebbtide("plan", web_file(tag="2", password="swordfish"), *form).output
        assert all(text in plan for text in ("web:2", "PASSWORD", "(hidden)"))
        assert "hunter2" not in plan and "swordfish" not in plan
    assert web(sandbox)["taskDefinition"].endswith("web:1")


def test_a_bad_image_exits_3_and_history_tells_the_story(sandbox, ebbtide, ebbtide_json, web_file):
    ebbtide("deploy", web_file())

    ran = ebbtide("deploy", "--stack", "shop", "--image", "web/web=web:missing", "--reason", "\x1b[2J[red]", exits=3)

    assert "ImageNotFound" in ran.stdout
    assert "Serving: service/web web:1, 2 of 2 running" in ran.stdout
    runs = ebbtide_json("history", "shop")["runs"]
    assert [run["outcome"] for run in runs] == ["ROLLED_BACK", "SUCCEEDED"]
    assert r"\x1b[2J[red]" in ebbtide("history", "shop").stdout
    story = ebbtide("history", "shop", "--run", runs[0]["runId"]).stdout
    assert "ImageNotFound" in story and re.search(r"\d\d:\d\d:\d\d  service/web", story)
    assert "no run" in ebbtide("history", "shop", "--run", "other", exits=1).stderr


def test_a_repeated_request_id_gets_the_first_runs_result(sandbox, ebbtide_json, web_file):
    first, second = (ebbtide_json("deploy", web_file(), "--request-id", "build-7") for _ in range(2))

    assert (first["outcome"], first["requestId"]) == ("SUCCEEDED", "build-7")
    assert second == first


def test_a_request_too_large_for_the_queue_goes_through_the_bucket(sandbox, ebbtide_json, web_file):
    file = web_file(password="x" * 50_000)
    request = json.loads(file.read_text())
    request["taskDefinitions"] += [request["taskDefinitions"][0] | {"family": f"job-{n}"} for n in range(25)]
    file.write_text(json.dumps(request))
    assert file.stat().st_size > 1024 * 1024

    plan = ebbtide_json("plan", file)

    assert "task-definition/job-24" in [change["resource"] for change in plan["changes"]]


def test_teardown_shows_what_would_go_and_needs_a_yes(sandbox, ebbtide, web_file, monkeypatch):
    ebbtide("deploy", web_file())

    assert "- delete service/web" in ebbtide("teardown", "shop", "--dry-run").stdout
    assert "--yes" in ebbtide("teardown", "shop", input="y\n", exits=2).stderr
    monkeypatch.setattr(operating, "can_ask", lambda: True)
    assert "- delete service/web" in ebbtide("teardown", "shop", input="\n", exits=6).stderr
    assert web(sandbox)["status"] == "ACTIVE"

    assert json.loads(ebbtide("teardown", "shop", "--json", input="y\n").stdout)["outcome"] == "SUCCEEDED"
    assert clusters(sandbox) == []
    assert "holds nothing" in ebbtide("status", "shop").stdout
    assert ebbtide("status").stdout == "There are no stacks.\n"


def test_a_blocker_is_foreseen_exits_4_and_can_be_evicted(sandbox, ebbtide, web_file):
    ebbtide("deploy", web_file())
    network = web(sandbox)["networkConfiguration"]
    sandbox.client("ecs").create_service(
        cluster="shop", serviceName="guest", taskDefinition="web", desiredCount=0, networkConfiguration=network
    )

    assert "Would block: service/guest" in ebbtide("teardown", "shop", "--dry-run").stdout
    assert "service/guest" in ebbtide("teardown", "shop", "--yes", exits=4).stdout
    ebbtide("teardown", "shop", "--yes", "--evict", "gue*")

    assert clusters(sandbox) == []


def test_a_rollback_can_freeze_the_stack_until_it_is_unfrozen(sandbox, ebbtide, ebbtide_json, web_file):
    ebbtide("deploy", web_file())
    ebbtide("deploy", web_file(tag="2"))

    assert ebbtide_json("rollback", "shop", "--freeze", "--only", "web")["serving"][0]["images"] == {"web": "web:1"}
    assert "frozen" in ebbtide("status").stdout
    ebbtide("deploy", web_file(tag="3"), exits=2)

    ebbtide("unfreeze", "shop")
    assert not ebbtide_json("status", "shop")["frozen"]
    ebbtide("freeze", "shop", "--reason", "Sale weekend")
    assert "Frozen: Sale weekend" in ebbtide("status", "shop").stdout


@pytest.fixture
def interrupted(ebbtide, monkeypatch):
    """Runs a command, and presses Ctrl-C at the first sign of the service."""

    def press(_display, moment):
        if moment.resource == "service/web":
            raise KeyboardInterrupt

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(progress.Lines, "saw", press)
            return ebbtide(*arguments, exits=130)

    return run


def test_ctrl_c_detaches_and_its_advice_follows_the_run_again(sandbox, ebbtide_json, interrupted, web_file):
    advice = re.search("`ebbtide (history .*?)`", interrupted("deploy", web_file()).stderr)[1]

    assert ebbtide_json("status", "shop")["runningRunId"] in advice
    assert ebbtide_json(*shlex.split(advice))["outcome"] == "SUCCEEDED"


def test_the_advice_after_ctrl_c_leads_to_the_same_region(sandbox, interrupted, web_file):
    said = interrupted("deploy", web_file(), "--region", "us-east-1").stderr

    assert "--follow --region us-east-1`" in said and "`ebbtide cancel shop --region us-east-1`" in said


def test_cancel_stops_a_detached_run(sandbox, ebbtide, ebbtide_json, interrupted, web_file):
    ebbtide("deploy", web_file())
    interrupted("deploy", web_file(tag="2"))

    ebbtide("cancel", "shop")

    assert ebbtide_json("history", "shop", "--follow", exits=6)["serving"][0]["images"] == {"web": "web:1"}


def test_status_shows_health_expiry_and_drift(sandbox, ebbtide, ebbtide_json, web_file):
    deployed = ebbtide_json("deploy", web_file(), "--expires-after-seconds", 7200)
    (listed,) = ebbtide_json("status")["stacks"]
    assert (listed["health"], listed["lastOutcome"], listed["drift"]) == ("healthy", "SUCCEEDED", [])
    assert listed["expiresAt"][:19] == deployed["expiresAt"][:19]

    sandbox.client("ecs").update_service(cluster="shop", service="web", desiredCount=5)
    shown = ebbtide("status", "shop").stdout
    assert "2 of 5" in shown
    assert "Drift: service/web desiredCount is 5, last applied 2" in shown

    sandbox.client("ecs").untag_resource(resourceArn=web(sandbox)["serviceArn"], tagKeys=["ebbtide:stack"])
    assert ebbtide_json("status", "shop")["health"] == "not owned"
    assert "no stack named shpo" in ebbtide("status", "shpo", exits=1).stderr
