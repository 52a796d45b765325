"""The emulated account as a user meets it: commands in a checkout, and AWS's own APIs."""

import json
import os
import platform
import subprocess
import time

import boto3

from tests.installation.definitions import ROOT

# ministack runs a function on this machine's processor, whatever the template says.
ARCHITECTURE = {"x86_64": "x86_64", "aarch64": "arm64"}[platform.machine()]
PATIENCE_SECONDS = 300


def until(look):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.3)
    return found


class Account:
    def __init__(self, folder, variables, servers):
        self.folder = folder
        self.servers = servers
        # What the make that runs the tests was told must not reach the make that installs.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "EBBTIDE_"))}
        self.environment = inherited | variables
        self._session = boto3.Session("test", "test", region_name="us-east-1")

    def client(self, service):
        endpoint = self.environment.get(f"AWS_ENDPOINT_URL_{service.upper()}", self.environment["AWS_ENDPOINT_URL"])
        return self._session.client(service, endpoint_url=endpoint, verify=self.environment["AWS_CA_BUNDLE"])

    def run(self, *command, cwd=ROOT, **variables):
        settings = {"cwd": cwd, "env": self.environment | variables, "timeout": 2 * PATIENCE_SECONDS}
        ran = subprocess.run(command, **settings, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr[-6000:]
        return ran.stdout

    def make(self, checkout, *arguments):
        # The environments are links to the project's, which must not be installed again from a copy.
        return self.run("make", "-o", ".venv/installed", "-o", ".venv-sam/installed", *arguments, cwd=checkout)

    def ebbtide(self, *arguments, **settings):
        return json.loads(self.run(ROOT / ".venv/bin/ebbtide", *arguments, "--json", **settings))

    def user(self, name, policy):
        """Return the keys of a new user who has only that policy."""
        iam = self.client("iam")
        iam.create_user(UserName=name)
        iam.attach_user_policy(UserName=name, PolicyArn=policy)
        key = iam.create_access_key(UserName=name)["AccessKey"]
        return {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}

    def stack(self, name):
        return self.client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]

    def outputs(self, name):
        return {each["OutputKey"]: each["OutputValue"] for each in self.stack(name)["Outputs"]}

    def parameters(self, name):
        return {each["ParameterKey"]: each["ParameterValue"] for each in self.stack(name)["Parameters"]}

    def resources(self, name, kind):
        pages = self.client("cloudformation").get_paginator("list_stack_resources").paginate(StackName=name)
        return list(pages.search(f"StackResourceSummaries[?ResourceType=='{kind}'].PhysicalResourceId"))

    def apply_template(self, operation, name, path, **parameters):
        """Return the status in which CloudFormation's create_stack or update_stack ends."""
        getattr(self.client("cloudformation"), operation)(
            StackName=name,
            TemplateBody=(ROOT / path).read_text(),
            Capabilities=["CAPABILITY_IAM"],
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        )
        return self.settled(name)

    def settled(self, name):
        return until(lambda: not (status := self.stack(name)["StackStatus"]).endswith("IN_PROGRESS") and status)

    def executions(self, machine):
        found = self.client("stepfunctions").list_executions(stateMachineArn=machine)["executions"]
        return {each["executionArn"] for each in found}

    def result(self, execution):
        machines = self.client("stepfunctions")
        until(lambda: machines.describe_execution(executionArn=execution)["status"] != "RUNNING")
        ended = machines.describe_execution(executionArn=execution)
        assert ended["status"] == "SUCCEEDED", ended
        return json.loads(ended["output"])

    def publish(self, event):
        """Send an event as one of AWS's services."""
        entry = {"Source": event["source"], "DetailType": event["detail-type"], "Detail": json.dumps(event["detail"])}
        (self.folder / "events").write_text(json.dumps(entry) + "\n")

    def service(self, cluster):
        return self.client("ecs").describe_services(cluster=cluster, services=["web"])["services"][0]

    def running(self, cluster):
        """Return the tag or digest of each running task's image, by the task's ARN."""
        ecs = self.client("ecs")
        tasks = ecs.describe_tasks(cluster=cluster, tasks=ecs.list_tasks(cluster=cluster)["taskArns"])["tasks"]
        running = (task for task in tasks if task["lastStatus"] == "RUNNING")
        return {task["taskArn"]: task["containers"][0]["image"].rpartition(":")[2] for task in running}

    def tags(self, cluster):
        return list(self.running(cluster).values())

    def is_gone(self, name):
        """Return whether ECS has neither an active cluster nor an active task definition of that name."""
        ecs = self.client("ecs")
        statuses = {each["status"] for each in ecs.describe_clusters(clusters=[name])["clusters"]}
        revisions = ecs.list_task_definitions(familyPrefix=name, status="ACTIVE")["taskDefinitionArns"]
        return statuses <= {"INACTIVE"} and not any(f"/{name}:" in each for each in revisions)
