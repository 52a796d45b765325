"""Each part uses a feature through the installation, and asks AWS what came of it."""

import json
import os
import subprocess
import sys
from fnmatch import fnmatchcase

import boto3
import pytest

from ebbtide.client import Client
from tests.live.account import EXAMPLES, NGINX, POLL_SECONDS

PARTS = []
BOUNDS = {
    "AllowedClusters": "hello-live-*",
    "PassableRoleArns": "arn:*:iam::*:role/ebbtide-foundation-*",
    "AllowedLogGroups": "/ecs/hello-live-*",
    "AllowedListenerArns": "arn:*:elasticloadbalancing:*:*:listener/app/hello-live-*",
    "AllowedAutoScalingGroups": "hello-live-*",
}
RUN_SECONDS = 900


def part(function):
    PARTS.append(function)
    return function


class Stack:
    """An Ebbtide stack with the job's name, which is torn down when the job ends."""

    def __init__(self, job, **needs):
        self.job = job
        needs |= {"AllowedClusters": job.name, "PassableRoleArns": job.outputs["ExecutionRole"]}
        if command := widening(job.account, **needs):
            pytest.skip(f"To run it: {command}")
        self.client = Client(job.account.installation, session=boto3.Session(region_name=job.account.region))
        job.defer(job.remove_cluster)  # If the teardown fails, no task may go on costing.
        job.defer(self.remove)

    def request(self, image=f"{NGINX}:stable-alpine", log_group=None, **service):
        web = {"serviceName": "web", "taskDefinition": self.job.name, "launchType": "FARGATE", "desiredCount": 1}
        return {
            "stack": self.job.name,
            "cluster": {"clusterName": self.job.name},
            "taskDefinitions": [self.job.definition(image, logConfiguration=self.logging("web", log_group))],
            "services": [web | {"networkConfiguration": self.job.network()} | service],
            # The expiry is for a suite that is killed.
            "options": {"timeoutSeconds": RUN_SECONDS, "expiresAfterSeconds": 3600},
        }

    def logging(self, prefix, group=None):
        options = {"group": group or self.job.outputs["LOGS"], "region": self.job.account.region}
        options["stream-prefix"] = f"{self.job.name}-{prefix}"
        return {"logDriver": "awslogs", "options": {f"awslogs-{key}": value for key, value in options.items()}}

    def send(self, request, expect="SUCCEEDED", **options):
        return self.verdict(self.client.submit(request, **options), expect)

    def act(self, action, expect="SUCCEEDED", **fields):
        return self.send({"stack": self.job.name, "action": action, **fields}, expect)

    def verdict(self, run, expect):
        seconds = POLL_SECONDS / self.job.account.speed
        result = self.client.wait(run, timeout=3600, poll_seconds=seconds, on_poll=self.job.check_interruption)
        assert expect in (None, result.outcome), f"{result.action} ended {result.outcome}: {result.problems}"
        return result

    def runs(self, *tags):
        """Wait until ECS shows the service's running tasks with these tags or digests, and return those tasks."""

        def image_of(task):
            found = self.job.ecs.describe_task_definition(taskDefinition=task["taskDefinitionArn"])
            return found["taskDefinition"]["containerDefinitions"][0]["image"]

        def look():
            tasks = [task for task in self.job.tasks() if task["group"] == "service:web"]
            return len(tasks) == len(tags) and all(map(str.endswith, map(image_of, tasks), tags)) and tasks

        return self.job.until(f"tasks of {tags} alone", look, minutes=2)

    def has_logged(self, prefix, group=None):
        streams = {
            "logGroupName": group or self.job.outputs["LOGS"],
            "logStreamNamePrefix": f"{self.job.name}-{prefix}/",
        }
        pages = self.job.client("logs").get_paginator("filter_log_events")
        self.job.until(f"a log line of {prefix}", lambda: any(page["events"] for page in pages.paginate(**streams)), 3)

    def is_gone(self, minutes=2):
        def look():
            return self.job.cluster().get("status", "INACTIVE") == "INACTIVE" and not self.job.revisions()

        self.job.until("the cluster and the revisions to go", look, minutes)

    def tear_down(self):
        self.act("teardown")
        self.is_gone()

    def remove(self):
        if self.client.history(self.job.name) and self.client.status(self.job.name).running_run_id:
            self.act("cancel", None)
        self.act("teardown", options={"skipTasks": True})


def codes(result):
    return [problem.code for problem in result.problems]


def install_command(account, **values):
    name = "" if account.installation == "ebbtide" else f" EBBTIDE_INSTALLATION={account.installation}"
    return f"make install AWS_REGION={account.region}{name}" + "".join(f" {k}='{v}'" for k, v in values.items())


def widening(account, **names):
    """Return the command that makes the installation's parameters allow these names, or None if they do."""
    wider = {}
    for parameter, name in names.items():
        patterns = [each.strip() for each in account.parameters.get(parameter, "").split(",") if each.strip()]
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            wider[parameter] = ",".join([*patterns, BOUNDS[parameter]])
    return install_command(account, **wider) if wider else None


@part
def first_stack(job):
    """The steps of docs/install.md, with the command line."""
    stack, hello = Stack(job), EXAMPLES / "hello.yaml"
    environment = os.environ | job.outputs | {"STACK": job.name, "AWS_REGION": job.account.region}

    def ebbtide(*arguments, exits=0, tag="stable"):
        job.check_interruption()
        command = [sys.executable, "-m", "ebbtide_cli", *arguments, "--json"]
        ran = subprocess.run(command, env=environment | {"TAG": tag}, capture_output=True, text=True)
        assert ran.returncode == exits, ran.stdout + ran.stderr
        return json.loads(ran.stdout)

    assert ebbtide("plan", hello)["outcome"] == "PLANNED"
    assert not job.cluster()
    assert ebbtide("deploy", hello)["outcome"] == "SUCCEEDED"
    stack.runs("stable")
    assert ebbtide("deploy", hello)["outcome"] == "UNCHANGED"
    assert ebbtide("deploy", hello, tag="stable-alpine")["outcome"] == "SUCCEEDED"
    stack.runs("stable-alpine")
    bad = ebbtide("deploy", hello, tag="missing", exits=3)
    assert "ImageNotFound" in [problem["code"] for problem in bad["problems"]]
    stack.runs("stable-alpine")
    assert ebbtide("rollback", job.name)["outcome"] == "SUCCEEDED"
    stack.runs("stable")
    assert ebbtide("teardown", job.name, "--yes")["outcome"] == "SUCCEEDED"
    stack.is_gone()


@part
def custom_resource(job):
    stack = Stack(job)
    template = (EXAMPLES / "custom-resource.yaml").read_text().replace(": hello", f": {job.name}")
    parameters = {"Installation": job.account.installation, "Subnet": job.outputs["SUBNET"]}

    outputs = job.create_stack("custom", template, **parameters)
    stack.runs("stable")
    assert outputs["RunId"] == stack.client.status(job.name).last_run_id

    updated = job.put_stack("update_stack", "custom", template, **parameters, Tag="missing")
    assert updated["StackStatus"] == "UPDATE_ROLLBACK_COMPLETE"
    stack.runs("stable")

    job.delete_stack(updated["StackId"])
    stack.is_gone()


@part
def bake(job):
    stack, cloudwatch = Stack(job), job.client("cloudwatch")
    job.defer(cloudwatch.delete_alarms, AlarmNames=[job.name])
    metric = {"Namespace": "EbbtideLive", "MetricName": "Unused", "Statistic": "Sum", "Period": 60}
    rule = {"EvaluationPeriods": 1, "Threshold": 1, "ComparisonOperator": "GreaterThanThreshold"}
    # With `ignore`, an alarm without data keeps the state that it is given.
    cloudwatch.put_metric_alarm(AlarmName=job.name, TreatMissingData="ignore", **metric, **rule)

    def set_alarm(state):
        cloudwatch.set_alarm_state(AlarmName=job.name, StateValue=state, StateReason="The live suite says so.")

    def start_baking():
        job.patiently(lambda: set_alarm("OK"), "NotFound")
        job.sleep(30)
        run = stack.client.submit(stack.request(f"{NGINX}:stable"), bake_seconds=3600, alarms=[job.name])
        job.until("the bake", lambda: stack.client.status(job.name).baking_until, minutes=15)
        stack.runs("stable")
        return run

    stack.send(stack.request())
    run = start_baking()
    set_alarm("ALARM")
    assert job.name in str(stack.verdict(run, "ROLLED_BACK").problems)
    stack.runs("stable-alpine")

    run = start_baking()
    stack.act("continue")
    stack.verdict(run, "SUCCEEDED")
    stack.runs("stable")


@part
def jobs(job):
    stack = Stack(job)
    request = stack.request()
    moments = {
        "migrate": {"when": "before"},
        "smoke": {"when": "after"},
        "manual": {"when": "manual"},
        "timed": {"schedule": "rate(10 minutes)"},
        "farewell": {"when": "teardown"},
    }
    request["tasks"] = []
    for name, moment in moments.items():
        family = f"{job.name}_{name}"
        request["taskDefinitions"].append(job.definition(logConfiguration=stack.logging(name)) | {"family": family})
        request["tasks"].append(
            {"name": name, "like": "web", "taskDefinition": family, "command": ["echo", name], **moment}
        )

    def has_schedule():
        found = job.client("scheduler").list_schedules(GroupName=job.account.installation, NamePrefix=job.name)
        return bool(found["Schedules"])

    def has_fired():
        runs = stack.client.history(job.name, jobs=True)
        return [run.outcome for run in runs if run.task == "timed" and run.outcome]

    stack.send(request, timeout_seconds=2 * RUN_SECONDS)
    job.until("the schedule", has_schedule, minutes=2)
    stack.act("run", task="manual")
    assert set(job.until("a scheduled job", has_fired, minutes=20)) == {"SUCCEEDED"}
    stack.tear_down()
    job.until("the schedule to go", lambda: not has_schedule(), minutes=2)
    for name in moments:
        stack.has_logged(name)


def routed(job, roles=None, **service):
    """Deploy two releases behind a route, tear them down, and return the group that served each."""
    stack, elb = Stack(job, AllowedListenerArns=job.outputs["Listener"]), job.client("elbv2")
    host = f"{job.name}.example.com"
    route = {"listenerArn": job.outputs["Listener"], "hosts": [host], **(roles or {})}
    route["targetGroup"] = {"attributes": {"deregistration_delay.timeout_seconds": 10}}

    def rules():
        return [rule for rule in elb.describe_rules(ListenerArn=route["listenerArn"])["Rules"] if host in str(rule)]

    def group_that_reaches(task):
        address = task["containers"][0]["networkInterfaces"][0]["privateIpv4Address"]
        for action in (action for rule in rules() for action in rule["Actions"]):
            for group in action.get("ForwardConfig", {}).get("TargetGroups") or [action]:
                targets = elb.describe_target_health(TargetGroupArn=group["TargetGroupArn"])["TargetHealthDescriptions"]
                states = {each["Target"]["Id"]: each["TargetHealth"]["State"] for each in targets}
                if group.get("Weight", 1) and states.get(address) == "healthy":
                    return group["TargetGroupArn"]
        return None

    served = []
    for tag in ("stable-alpine", "stable"):
        assert stack.send(stack.request(f"{NGINX}:{tag}", route=route, **service)).serving[0].url == f"http://{host}"
        [task] = stack.runs(tag)
        served.append(job.until("the rule to reach the task", lambda task=task: group_that_reaches(task), minutes=2))

    def groups():
        return set(elb.get_paginator("describe_target_groups").paginate().search("TargetGroups[].TargetGroupArn"))

    stack.tear_down()
    job.until("the rule and its groups to go", lambda: not rules() and groups().isdisjoint(served), minutes=2)
    return served


@part
def blue_green(job):
    configuration = {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 1}
    first, second = routed(job, {"roleArn": job.outputs["TrafficRole"]}, deploymentConfiguration=configuration)
    assert first != second


@part
def route(job):
    first, second = routed(job)
    assert first == second


@part
def promotion(job):
    source = Stack(job)
    source.send(source.request(job.account.cached_image))  # This pull fills the cache.
    digest = job.image_in_cache()["imageDigest"]
    source.send(source.request(job.account.cached_image), pin_images=True)
    source.runs(digest)

    with job.account.job("promoted") as other:
        target = Stack(other)
        target.send(target.request())
        result = target.client.promote(job.name, other.name)
        assert result.outcome == "SUCCEEDED", result.problems
        target.runs(digest)


@part
def on_call(job):
    stack = Stack(job)
    stack.send(stack.request())
    [before] = stack.runs("stable-alpine")

    reader = stack.client.log_reader(job.name, "web")
    job.until("nginx's log", lambda: any("start worker process" in line.message for line in reader.read()), minutes=3)

    stack.act("restart")
    [after] = stack.runs("stable-alpine")
    assert after["taskArn"] != before["taskArn"]

    stack.act("scale", counts={"web": 2})
    stack.send(stack.request(), "UNCHANGED")
    stack.runs("stable-alpine", "stable-alpine")


@part
def scaling(job):
    stack, scaler = Stack(job), job.client("application-autoscaling")
    where = {"ServiceNamespace": "ecs", "ResourceId": f"service/{job.name}/web"}
    night = {"scheduledActionName": "new-year", "schedule": "cron(0 0 1 1 ? 2099)"}
    settings = {"minCapacity": 1, "maxCapacity": 2, "cpu": 70}
    settings["scheduledActions"] = [night | {"scalableTargetAction": {"minCapacity": 0, "maxCapacity": 2}}]

    def bounds():
        found = scaler.describe_scalable_targets(ServiceNamespace="ecs", ResourceIds=[where["ResourceId"]])
        return [(each["MinCapacity"], each["MaxCapacity"]) for each in found["ScalableTargets"]]

    stack.send(stack.request(scaling=settings))
    job.until("the bounds", lambda: bounds() == [(1, 2)], minutes=2)
    job.until("the policy", lambda: scaler.describe_scaling_policies(**where)["ScalingPolicies"], minutes=2)
    job.until("the action", lambda: scaler.describe_scheduled_actions(**where)["ScheduledActions"], minutes=2)
    stack.send(stack.request(scaling=settings), "UNCHANGED")

    stack.act("scale", counts={"web": 2})
    job.until("the raised minimum", lambda: bounds() == [(2, 2)], minutes=2)
    stack.runs("stable-alpine", "stable-alpine")
    stack.tear_down()
    job.until("the target to go", lambda: not bounds(), minutes=5)


@part
def terraform(job):
    """Call the function as the module's two resources do."""
    stack = Stack(job)

    def invoke(**payload):
        body = json.dumps({"stack": job.name, "id": job.account.id, **payload})
        reply = job.client("lambda").invoke(FunctionName=job.account.installed["TerraformFunctionArn"], Payload=body)
        return json.load(reply["Payload"])

    assert invoke(tf={"action": "create"}) == {"stack": job.name, "id": job.account.id}
    applied = invoke(request=stack.request())
    assert applied.get("outcome") == "SUCCEEDED", applied
    assert "ImageNotFound" in invoke(request=stack.request(f"{NGINX}:missing"))["errorMessage"]
    stack.runs("stable-alpine")
    assert invoke(tf={"action": "delete"}) == {"stack": job.name, "id": job.account.id}
    stack.is_gone()


@part
def log_group(job):
    name, logs = f"/ecs/{job.name}", job.client("logs")
    stack = Stack(job, AllowedLogGroups=name)
    group = {"logGroupName": name, "retentionInDays": 1, "onTeardown": "delete"}

    def found():
        return logs.describe_log_groups(logGroupNamePrefix=name)["logGroups"]

    stack.send(stack.request(log_group=name) | {"logGroups": [group]})
    stack.has_logged("web", name)
    assert found()[0].get("retentionInDays") == 1 or "retentionPolicyName" in found()[0]
    stack.tear_down()
    job.until("the log group to go", lambda: not found(), minutes=2)


@part
def importing(job):
    stack = Stack(job)
    stack.send(stack.request())
    [before] = stack.runs("stable-alpine")

    stack.act("disown")
    job.until("the tags to go", lambda: "ebbtide:" not in str(job.service().get("tags")), minutes=2)
    imported = stack.client.import_services(job.name, stack=job.name).document
    # An import only names the cluster, which a teardown would then leave.
    stack.send(imported | {"cluster": {"clusterName": job.name}}, adopt=True, expires_after_seconds=3600)
    job.until("the tags", lambda: "ebbtide:" in str(job.service().get("tags")), minutes=2)
    assert [task["taskArn"] for task in stack.runs("stable-alpine")] == [before["taskArn"]]


@part
def expiry(job):
    stack = Stack(job)
    stack.send(stack.request(desiredCount=0), expires_after_seconds=120)
    stack.is_gone(minutes=25)
    assert "teardown" in [run.action for run in stack.client.history(job.name)]


@part
def plan_and_protect(job):
    stack = Stack(job)
    request, other = (stack.request(f"{NGINX}:{tag}", desiredCount=0) | {"options": {}} for tag in ("stable", "alpine"))

    plan = stack.send(request, "PLANNED", dry_run=True).plan_id
    assert "PlanChanged" in codes(stack.send(other, "REJECTED", plan=plan))
    assert not job.cluster()
    stack.send(request, plan=plan)

    job.defer(stack.send, request, None, protect=False)
    stack.send(request, None, protect=True)
    assert "Protected" in str(codes(stack.act("teardown", "REJECTED")))
    assert job.service()["status"] == "ACTIVE"


@part
def capacity_provider(job):
    stack = Stack(job, AllowedAutoScalingGroups=job.outputs["PartGroup"])
    provider = {"name": job.name, **job.group_provider("PartGroup")}
    request = stack.request(desiredCount=0) | {"capacityProviders": [provider]}

    def statuses():
        found = job.ecs.describe_capacity_providers(capacityProviders=[job.name])["capacityProviders"]
        return {each["status"] for each in found}

    stack.send(request)
    job.until("the attachment", lambda: job.name in job.cluster().get("capacityProviders", []), minutes=2)
    stack.send(request, "UNCHANGED")
    stack.tear_down()
    job.until("the provider to go", lambda: statuses() <= {"INACTIVE"}, minutes=2)


@part
def access_rules(job):
    """The other parts show that the rules let you in."""
    if not (parameter := job.account.parameters.get("AccessRulesParameter")):
        command = install_command(job.account, AccessRulesParameter="/ebbtide/access")
        pytest.skip(f"To run it, store rules as docs/access.md says, then: {command}")
    role = job.outputs["Stranger"].rpartition("/")[2]
    rules = json.loads(job.client("ssm").get_parameter(Name=parameter)["Parameter"]["Value"])
    if any(fnmatchcase(role, pattern) for rule in rules for pattern in rule.get("roles", [])):
        pytest.skip(f"To run it, change the access rule that matches the role {role}.")

    stack = Stack(job)
    body = json.dumps(stack.request(desiredCount=0))
    job.as_stranger("sqs").send_message(QueueUrl=job.account.installed["RequestQueueUrl"], MessageBody=body)
    [run] = job.until("the verdict", lambda: [run for run in stack.client.history(job.name) if run.outcome])
    result = stack.client.describe_run(job.name, run.run_id).result
    assert (result.outcome, codes(result)) == ("REJECTED", ["NotAllowed"])
    assert role in str(result.problems)
    assert not job.cluster()
