"""Rehearses `make test-live` against a served sandbox, and shows on the virtual clock that its checks can fail."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

import boto3
import pytest
from samtranslator.yaml_helper import yaml_parse

from ebbtide_sandbox import AwsFault, Sandbox
from ebbtide_sandbox.functions import Code
from ebbtide_sandbox.scenario import Switches
from ebbtide_sandbox.server import serve
from tests.installation.definitions import ROOT
from tests.live import ecs_probes, neighbour_probes, parts  # noqa: F401 (importing them fills PROBES)
from tests.live.account import HERE, Account, Job
from tests.live.facts import CONFIRMED, NO_PROBE, NOT_OBSERVED, REFUTED, Table
from tests.live.probing import PROBES

SPEED = 20
# What the real images do with the commands that the suite gives them.
SCENARIO = {"images": {"*nginx:stable*": {"prints": ["start worker processes"]}, "*busybox*": {"behaviour": "crash"}}}
# The sandbox's CloudFormation runs no inline code and calls no custom resource. Tests below stand in for it.
NEED_CLOUDFORMATION = ("custom_resource", "custom_calls", "lambda_steps")
FLIPS = {
    "service_token_expires": "token-later",
    "service_token_ignores_changes": "token-with-changes",
    "service_token_outlives_service": "token-after-deletion",
    "create_cluster_refuses_differences": "cluster-created-twice",
    "create_cluster_refuses_just_deleted_name": "cluster-name-reused",
    "cluster_deletes_while_draining": "draining-holds-cluster",
    "inactive_vanishes_at_once": "deleted-service deleted-cluster",
    "inactive_keeps_tags": "deleted-service-tags deleted-cluster-tags",
    "breaker_misses_exits": "breaker-counts-exits",
    "unbounded_percent_rounds_down": "breaker-rounding",
    "failed_first_deployment_reads_in_progress": "failed-first",
    "blue_green_reads_completed_while_baking": "state-while-baking",
    "interrupted_deployments_are_silent": "stopped-event",
    "rollback_needs_active_revision": "rollback-to-inactive",
    "unchanged_update_revives_failed": "unchanged-update",
    "omitted_rebalancing_is_refused": "omitted-rebalancing",
    "repeated_deregister_is_refused": "deregistered-twice revision-deleted-twice",
    "repeated_cluster_delete_is_refused": "cluster-deleted-twice",
    "refused_provider_delete_raises": "attached-provider-deleted",
    "limit_messages_are_terse": "batch-limit",
}


def fill_cache(sandbox):
    """The sandbox has no pull-through cache, so push the image when the suite makes its rule."""

    def push(call):
        if call.operation == "CreateStack" and (found := re.search(r"live-(\w+)-shared", call.params["StackName"])):
            image = f"123456789012.dkr.ecr.us-east-1.amazonaws.com/hello-live-{found[1]}/docker/library/nginx"
            sandbox.registry.push(f"{image}:stable-alpine", architectures=["amd64", "arm64"])

    sandbox.intercept(after=push)


def serve_account():
    def alongside(sandbox, endpoint):
        fill_cache(sandbox)
        print(endpoint, flush=True)
        sandbox.sleep(10**9)

    serve(speed=SPEED, scenario=SCENARIO, alongside=alongside)


@pytest.fixture
def endpoint():
    command = [sys.executable, "-c", "from tests.installation.artifacts.test_live_suite import *; serve_account()"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            endpoint = server.stdout.readline().strip()
            assert endpoint.startswith("http://127.0.0.1:")
            yield endpoint
        finally:
            server.terminate()


def run_suite(endpoint, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EBBTIDE_")}
    environment |= {"AWS_ENDPOINT_URL": endpoint, "EBBTIDE_LIVE_SPEED": str(SPEED), **variables}
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", "--confcutdir", "tests/live"]
    command += ["tests/live", "-k", f"not ({' or '.join(NEED_CLOUDFORMATION)})"]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def remains(client):
    """Return the names of whatever the suite has made and not deleted."""
    found = [
        client("ecs").list_clusters(),
        client("ecs").list_task_definitions(),
        [
            each
            for each in client("ecs").describe_capacity_providers()["capacityProviders"]
            if each["status"] == "ACTIVE"
        ],
        client("elbv2").describe_target_groups(),
        client("elbv2").describe_load_balancers(),
        client("application-autoscaling").describe_scalable_targets(ServiceNamespace="ecs"),
        client("cloudwatch").describe_alarms(),
        client("events").list_rules(),
        client("scheduler").list_schedules(),
        client("sqs").list_queues(),
        client("stepfunctions").list_state_machines(),
        client("logs").describe_log_groups(logGroupNamePrefix="/ecs/hello"),
        client("cloudformation").list_stacks(StackStatusFilter=["CREATE_COMPLETE"]),
    ]
    return set(re.findall(r"[\w-]+-live-[\w-]+", str(found)))


def test_the_live_suite_asks_first_then_passes_saves_its_table_and_leaves_nothing(endpoint, tmp_path):
    def client(service):
        return boto3.client(service, endpoint_url=endpoint)

    unasked = run_suite(endpoint)
    assert unasked.returncode == pytest.ExitCode.USAGE_ERROR
    assert "USD" in unasked.stderr
    assert len(client("cloudformation").list_stacks()["StackSummaries"]) == 1

    ran = run_suite(endpoint, EBBTIDE_LIVE="yes", EBBTIDE_LIVE_REPORT=str(tmp_path / "report.md"))
    assert ran.returncode == 0, ran.stdout + ran.stderr
    report = (tmp_path / "report.md").read_text()
    assert report in ran.stdout
    assert f"on {endpoint}, which may not be AWS" in report
    passed = set(re.findall(r"^- (\w+): passed", report, re.MULTILINE))
    assert {part.__name__ for part in parts.PARTS} - passed == {"custom_resource", "access_rules"}
    assert "make install AWS_REGION=us-east-1 AccessRulesParameter='/ebbtide/access'" in report

    verdicts = {key: verdict for verdict, key in re.findall(r"^\| (.+?) \| ([a-z-]+) \|", report, re.MULTILINE)}
    assert verdicts.keys() == Table().rows.keys()
    assert verdicts["nested-rollback"] == NOT_OBSERVED
    assert verdicts["purge-time"] == NO_PROBE
    assert verdicts["sender-rule"] == CONFIRMED
    assert client("ecs").list_task_definitions(status="INACTIVE")["taskDefinitionArns"] != []
    assert remains(client) == set()


@contextmanager
def rehearsal(**parameters):
    with Sandbox(SCENARIO, parameters=parameters) as sandbox:
        fill_cache(sandbox)
        with Account().furnished() as account:
            yield sandbox, account
        assert account.leftovers == []
        assert remains(sandbox.client) == set()


def observe(account, name):
    """Return the verdicts of a probe, by fact."""
    with account.job(name) as job:
        rows = Table().observe(next(each for each in PROBES if each.__name__ == name), job)
    return {key: row.verdict for key, row in rows.items()}


def having(verdict, verdicts):
    return {key for key in verdicts if verdicts[key] == verdict}


def run_part(account, part):
    with account.job(part.__name__) as job:
        try:
            part(job)
        except pytest.skip.Exception as skip:
            return skip.msg
    return "passed"


def test_the_table_assumes_what_the_models_do():
    assert {row.probe for row in Table().rows.values()} == {None, *(each.__name__ for each in PROBES)}
    verdicts = {}
    with rehearsal() as (_, account):
        for name in (each.__name__ for each in PROBES if each.__name__ not in NEED_CLOUDFORMATION):
            verdicts |= observe(account, name)
    # The sandbox does not hold an assumed role's keys to its policy, and the probe's control notices.
    assert {key: verdict for key, verdict in verdicts.items() if verdict != CONFIRMED} == {
        "scoped-update-service": NOT_OBSERVED
    }


def test_each_switch_of_the_model_refutes_its_own_rows_of_a_probe():
    assert set(Switches.names()) - FLIPS.keys() == {"inactive_stays_forever"}  # That is the row purge-time.
    for switch, keys in FLIPS.items():
        with rehearsal() as (sandbox, account):
            sandbox.ecs.switch(**{switch: True})
            verdicts = observe(account, Table().rows[keys.split()[0]].probe)
            assert having(REFUTED, verdicts) == set(keys.split()), switch


def test_the_switches_of_scaling_refute_their_rows():
    with rehearsal() as (sandbox, account):
        sandbox.scaling.lag(15)
        sandbox.scaling.echo_defaults()
        assert having(REFUTED, observe(account, "scaling_policies")) == {"target-lag", "policy-defaults"}


def refuse(sandbox, operation, code, message="No.", status=400):
    def before(call):
        if call.operation == operation:
            raise AwsFault(code, message, status)

    return sandbox.intercept(before)


def test_the_row_on_scoped_rights_follows_whom_the_scaler_refuses():
    def refuse_the_control(call):
        if call.operation == "AssumeRole" and "Policy" in call.params:
            refuse(sandbox, "PutScalingPolicy", "ValidationException", "User is missing: ecs:UpdateService")

    with rehearsal() as (sandbox, account):
        sandbox.intercept(after=refuse_the_control)
        assert observe(account, "scaling_rights") == {"scoped-update-service": CONFIRMED}
        # That refusal now meets the scoped role too.
        assert observe(account, "scaling_rights") == {"scoped-update-service": REFUTED}


@pytest.mark.parametrize(
    ("code", "status"), [("AccessDeniedException", 400), ("ThrottlingException", 400), ("ServerException", 500)]
)
def test_an_error_that_is_no_answer_confirms_and_refutes_nothing(code, status):
    with rehearsal() as (sandbox, account):
        refuse(sandbox, "PutRetentionPolicy", code, status=status)
        verdicts = observe(account, "log_rules")
        assert (having(NOT_OBSERVED, verdicts), having(REFUTED, verdicts)) == ({"delivery-retention"}, set())

        refuse(sandbox, "CreateService", code, status=status)
        assert set(observe(account, "deleted").values()) == {NOT_OBSERVED}


def test_a_part_that_fails_or_is_interrupted_cleans_up():
    with rehearsal() as (sandbox, account):
        restore = refuse(sandbox, "DescribeScheduledActions", "AccessDeniedException")
        with pytest.raises(Exception, match=r"AccessDenied|Denied"):
            run_part(account, parts.scaling)
        restore()

        sandbox.call_later(150, lambda: setattr(account, "is_interrupted", True))
        with pytest.raises(Exception, match="interrupted"):
            run_part(account, parts.bake)


def test_no_task_outlives_an_installation_that_cannot_tear_down():
    with rehearsal() as (sandbox, account):
        sandbox.lambdas.fail("PlanTeardown", "Lambda.AccessDeniedException", times=None)
        with pytest.raises(AssertionError, match="teardown ended FAILED"):
            run_part(account, parts.scaling)
        assert "teardown ended FAILED" in account.leftovers.pop()


def test_the_command_of_a_skipped_part_enables_it():
    bounded = (parts.log_group, parts.route, parts.capacity_provider)
    defaults = {
        name: yaml_parse((ROOT / "template.yaml").read_text())["Parameters"][name]["Default"] for name in parts.BOUNDS
    }
    with rehearsal(**defaults) as (_, account):
        commands = [run_part(account, part).partition("make install AWS_REGION=us-east-1")[2] for part in bounded]
    wider = dict(word.split("=") for word in shlex.split(" ".join(commands)))
    assert wider.keys() == {"AllowedLogGroups", "AllowedListenerArns", "AllowedAutoScalingGroups"}
    assert all(f"{name}='{value}'" in (ROOT / "docs/live-suite.md").read_text() for name, value in wider.items())

    with rehearsal(**defaults | wider) as (_, account):
        assert [run_part(account, part) for part in bounded] == ["passed"] * 3


def test_the_part_for_access_rules_passes_under_rules():
    everything = dict.fromkeys(("stacks", "actions", "clusters", "passRoles", "hosts", "uses"), ["*"])  # noqa: RUF024
    with rehearsal(AccessRulesParameter="/ebbtide/access") as (sandbox, account):
        rules = [everything | {"roles": ["AROASANDBOXCLIENTROLE"]}]
        sandbox.client("ssm").put_parameter(Name="/ebbtide/access", Type="String", Value=json.dumps(rules))
        with account.job("access") as job:
            job.as_stranger = lambda service: sandbox.client(service, role=job.outputs["Stranger"].rpartition("/")[2])
            try:
                parts.access_rules(job)
            except pytest.skip.Exception as skip:
                pytest.fail(skip.msg)


def call_resource(sandbox, function, kind, name, properties, url=None, **more):
    """Play CloudFormation's part in one call, and return the answer."""
    url = url or sandbox.response_urls.new()
    stack = sandbox.client("cloudformation").describe_stacks(StackName="ebbtide")["Stacks"][0]["StackId"]
    event = {"RequestType": kind, "LogicalResourceId": name, "StackId": stack, "RequestId": url, "ResponseURL": url}
    event |= {"ResourceType": "Custom::EbbtideStack", "ResourceProperties": properties, **more}
    sandbox.client("lambda").invoke(FunctionName=function, InvocationType="Event", Payload=json.dumps(event))
    assert sandbox.until(lambda: sandbox.response_urls.answers[url], limit=3600)
    return sandbox.response_urls.answers[url][0][1]


def test_the_part_for_the_custom_resource_passes_with_a_stand_in_for_cloudformation():
    with rehearsal() as (sandbox, account), account.job("custom_resource") as job:
        held = {}

        def call(kind, properties, **more):
            return call_resource(sandbox, sandbox.outputs["ServiceToken"], kind, "Hello", properties, **held, **more)

        def put_stack(operation, _, template, Subnet, Tag="stable", **__):
            text = template.replace("!GetAtt ExecutionRole.Arn", job.outputs["ExecutionRole"]).replace("${Tag}", Tag)
            text = text.replace("!Ref Subnet", Subnet).replace("!Sub ", "")
            properties = yaml_parse(text)["Resources"]["Hello"]["Properties"]
            if operation == "create_stack":
                answer = call("Create", properties)
                held.update(PhysicalResourceId=answer["PhysicalResourceId"])
                job.delete_stack = lambda _: call("Delete", properties)
                job.created = properties
                outputs = [{"OutputKey": "RunId", "OutputValue": answer["Data"]["RunId"]}]
                return {"StackStatus": "CREATE_COMPLETE", "Outputs": outputs}
            assert call("Update", properties, OldResourceProperties=job.created)["Status"] == "FAILED"
            assert call("Update", job.created, OldResourceProperties=properties)["Status"] == "SUCCESS"
            return {"StackStatus": "UPDATE_ROLLBACK_COMPLETE", "StackId": "any"}

        job.put_stack = put_stack
        parts.custom_resource(job)


@pytest.mark.parametrize(("is_signed_once", "verdict"), [(False, CONFIRMED), (True, REFUTED)])
def test_the_recorder_tells_how_it_is_called(tmp_path, monkeypatch, is_signed_once, verdict):
    function = yaml_parse((HERE / "recorder.yaml").read_text())["Resources"]["Function"]["Properties"]
    (tmp_path / "index.py").write_text(function["Code"]["ZipFile"])
    put_stack = Job.put_stack

    def stand_in(job, operation, suffix, template, **parameters):
        if suffix != "outer":
            sandbox._functions.code[job.name] = Code("Recorder", tmp_path)
            return put_stack(job, operation, suffix, template, **parameters)
        calls = [("Create", "Inner"), ("Create", "Failing"), ("Delete", "Failing"), ("Delete", "Inner")]
        urls = [sandbox.response_urls.new() if is_signed_once else None for _ in calls]
        answers = [call_resource(sandbox, job.name, *call, {}, url) for call, url in zip(calls, urls, strict=True)]
        assert [each["Status"] for each in answers] == ["SUCCESS", "FAILED", "SUCCESS", "SUCCESS"]
        return {"StackStatus": "ROLLBACK_COMPLETE"}

    with rehearsal() as (sandbox, account):
        monkeypatch.setattr(Job, "put_stack", stand_in)
        # The stand-in's stack is neither nested nor rolling back.
        assert observe(account, "custom_calls") == {
            "response-url-date": verdict,
            "nested-rollback": REFUTED,
            "delete-after-failure": REFUTED,
        }
        assert set(observe(account, "lambda_steps").values()) == {CONFIRMED}
