import json
import os
import shlex
import shutil
import subprocess
from string import Template

import pytest
import yaml
from click.testing import CliRunner

from ebbtide_cli import sandboxing
from ebbtide_cli.main import main
from ebbtide_sandbox.iam.authorizer import Authorizer
from ebbtide_sandbox.iam.needs import Need
from tests.driver import Driver
from tests.kinds.routed import answer, groups, rules
from tests.scenarios.aws_events import EVENTS, emit, example
from tests.scenarios.bystanders import foreign_service, service_names
from tests.stacks import ACCOUNT, LISTENER, web_stack

RECIPES = EVENTS / "recipes"
WORKFLOW = RECIPES / "preview-stacks.yml"


@pytest.fixture
def admitting():
    with Driver(parameters={"RequestRuleNames": "push-*,nightly"}) as driver:
        yield driver


def deploy_on_push(sandbox, rule="push-web"):
    parameters = {"RuleName": rule, "Repository": "shop/web", "Stack": "shop", "Container": "web/app"}
    parameters["RequestQueueArn"] = sandbox.outputs["RequestQueueArn"]
    sandbox.deploy_template(RECIPES / "deploy-on-push.yaml", "on-push", parameters)


def push(sandbox, digit="7", **detail):
    """Returns the image."""
    digest = "sha256:" + digit * 64
    emit(sandbox, example("ecr-image-pushed", **{"image-digest": digest} | detail))
    return f"{ACCOUNT}.dkr.ecr.us-east-1.amazonaws.com/shop/web@{digest}"


def outcomes(sandbox):
    return [event["outcome"] for event in sandbox.published("Run Finished")]


def test_a_pushed_image_is_deployed_once_although_its_event_is_doubled(admitting):
    admitting.given(web_stack())
    deploy_on_push(admitting)
    admitting.deliveries.events("aws.ecr", duplicate=1, delay=(0, 2))
    admitting.advance(1)

    image = push(admitting)
    admitting.advance(120)

    assert (admitting.images(), outcomes(admitting)) == ({image}, ["SUCCEEDED", "SUCCEEDED"])
    assert admitting.published("Run Finished")[-1]["reason"] == "Push of shop/web:v2"


def test_a_late_event_does_not_undo_a_newer_push(admitting):
    admitting.given(web_stack())
    deploy_on_push(admitting)
    admitting.advance(1)

    admitting.deliveries.events("aws.ecr", delay=100)
    push(admitting, "1")
    admitting.advance(10)
    admitting.deliveries.events("aws.ecr")
    newer = push(admitting, "2")
    admitting.advance(150)

    assert (admitting.images(), outcomes(admitting)[1:]) == ({newer}, ["SUCCEEDED", "SUPERSEDED"])


def test_other_pushes_start_no_run(admitting):
    deploy_on_push(admitting)
    others = {"repository-name": "shop/api", "image-tag": "sha256-77.sig", "result": "FAILURE", "action-type": "DELETE"}

    for key, value in others.items():
        push(admitting, **{key: value})
    admitting.advance(30)

    assert (admitting.executions(), admitting.undelivered) == ([], [])


@pytest.mark.parametrize(("installation", "rule"), [("sandbox", "push-web"), ("admitting", "nightly-2")])
def test_the_queue_refuses_a_rule_that_the_installation_does_not_name(request, installation, rule):
    sandbox = request.getfixturevalue(installation)
    deploy_on_push(sandbox, rule)

    push(sandbox)
    sandbox.advance(30)

    assert (sandbox.executions(), len(sandbox.undelivered)) == ([], 1)


def test_the_queue_admits_a_named_rule_only_from_this_account_and_region(admitting):
    url, need = admitting.outputs["RequestQueueUrl"], Need("sqs:SendMessage", admitting.outputs["RequestQueueArn"])
    policy = admitting.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]["Policy"]
    named = [f"us-east-1:{ACCOUNT}:rule/push-web", f"us-east-1:{ACCOUNT}:rule/nightly"]
    others = ["us-east-1:999999999999:rule/push-web", f"eu-west-1:{ACCOUNT}:rule/push-web"]
    others += [f"us-east-1:{ACCOUNT}:rule/another-bus/nightly"]

    admitted = [rule for rule in named + others if Authorizer(True).admits_rule(policy, need, f"arn:aws:events:{rule}")]

    assert admitted == named


def test_failures_reach_the_topic_and_successes_do_not(sandbox):
    topic = sandbox.deploy_template(RECIPES / "failures-to-sns.yaml", "failures")["TopicArn"]
    sqs = sandbox.client("sqs")
    inbox = sqs.create_queue(QueueName="inbox")["QueueUrl"]
    sandbox.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=f"arn:aws:sqs:us-east-1:{ACCOUNT}:inbox")

    sandbox.given(web_stack())
    failed = sandbox.deploy(web_stack("missing"))
    sandbox.ecs.degrade("web", "oom")
    sandbox.advance(100)
    foreign_service(sandbox)
    blocked = sandbox.teardown()
    sandbox.advance(5)

    messages = sqs.receive_message(QueueUrl=inbox, MaxNumberOfMessages=10)["Messages"]
    assert [json.loads(each["Body"])["Message"].strip('"') for each in messages] == [
        f"deploy of shop ended ROLLED_BACK (ImageNotFound). See: ebbtide history shop --run {failed.run_id}",
        "service/web of shop is unhealthy (OutOfMemory). See: ebbtide status shop",
        f"teardown of shop ended BLOCKED (ForeignService). See: ebbtide history shop --run {blocked.run_id}",
    ]


def test_the_workflows_pass_actionlint():
    actionlint = shutil.which("actionlint")
    if actionlint is None and not os.environ.get("CI"):
        pytest.skip("actionlint is not on the PATH")
    assert actionlint, "CI must have actionlint on the PATH"

    linted = subprocess.run([actionlint, *RECIPES.glob("*.yml")], capture_output=True, text=True)

    assert linted.returncode == 0, linted.stdout + linted.stderr


def run_step(name, request_id):
    """Runs the command of one of the workflow's steps, and returns its stdout."""
    [step] = [
        each for each in yaml.safe_load(WORKFLOW.read_text())["jobs"]["preview"]["steps"] if each.get("name") == name
    ]
    variables = {"PR": "7", "TAG": "0a1b2c3", "REQUEST_ID": request_id}
    program, *arguments = shlex.split(Template(step["run"].partition(">")[0]).substitute(variables))
    arguments += ["--no-preflight"] if name != "Tear down" else []  # The example's network and roles are made up.
    ran = CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False)
    assert (program, ran.exit_code) == ("ebbtide", 0), ran.output
    return ran.stdout


@pytest.fixture
def previews(tmp_path, monkeypatch):
    shutil.copytree(EVENTS, tmp_path / "deploy")
    monkeypatch.chdir(tmp_path)
    with sandboxing.throw_away({}) as sandbox:
        sandbox.client("ecs").create_cluster(clusterName="previews", capacityProviders=["FARGATE_SPOT"])
        sandbox.balancers.make_up_listener(LISTENER)
        sandbox.advance(15)
        yield sandbox


def what_is_left(sandbox):
    others = [sandbox.scaling.target("previews", "web-pr-7"), sandbox.log_groups.group("/ecs/shop-pr-7")]
    return [*service_names(sandbox), *rules(sandbox), *groups(sandbox), *filter(None, others)]


def test_the_workflows_commands_plan_deploy_and_tear_down_a_preview(previews):
    assert "service/web-pr-7" in run_step("Plan", "opened")
    assert "<https://pr-7.preview.example.com>" in run_step("Deploy", "opened")
    assert (answer(previews, "pr-7.preview.example.com"), len(what_is_left(previews))) == ({"shop-pr-7:1"}, 5)
    run_step("Tear down", "closed")

    assert (what_is_left(previews), previews.ecs.active_clusters()) == ([], ["previews"])
    finished = [event["detail"] for event in previews.events if event["detail-type"] == "Run Finished"]
    assert [bool(each["expiresAt"]) for each in finished if each["outcome"] == "SUCCEEDED"] == [True, False]
