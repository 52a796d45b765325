"""The account under test, and one job's share of it: names, waiting and cleaning up."""

import os
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"
NGINX = "public.ecr.aws/docker/library/nginx"
POLL_SECONDS = 10
# Jobs share ECS's rate limits, and the Terraform function answers only when its run has ended.
PATIENT = Config(retries={"mode": "standard", "max_attempts": 10}, tcp_keepalive=True, max_pool_connections=20)
SLOW = PATIENT.merge(Config(read_timeout=920))


class NotObserved(Exception):
    """What a job waited for, or needed, did not come about."""


class Account:
    def __init__(self):
        self.id = uuid.uuid4().hex[:6]
        self.name = f"hello-live-{self.id}"
        # Roles are named after their CloudFormation stack, and the default PassableRoleArns allows these.
        self.stack_prefix = f"ebbtide-foundation-live-{self.id}"
        self.repository = f"{self.name}/docker/library/nginx"
        self.installation = os.environ.get("EBBTIDE_INSTALLATION") or "ebbtide"
        self.session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        self.region = self.session.region_name
        self.outputs = {}
        self.leftovers = []
        self.is_interrupted = False
        self._clients = {}
        self._lock = threading.Lock()  # A client is safe in threads, and making one is not.
        url = self.client("ecs").meta.endpoint_url
        self.endpoint = None if url.endswith((".amazonaws.com", ".amazonaws.com.cn", ".api.aws")) else url
        self.speed = float(os.environ.get("EBBTIDE_LIVE_SPEED", 1)) if self.endpoint else 1
        installed = self.client("cloudformation").describe_stacks(StackName=self.installation)["Stacks"][0]
        self.parameters = {each["ParameterKey"]: each.get("ParameterValue", "") for each in installed["Parameters"]}
        self.installed = outputs_of(installed)
        self.number = installed["StackId"].split(":")[4]

    def client(self, service, **keys):
        key = (service, *keys.values())
        with self._lock:
            if key not in self._clients:
                config = SLOW if service == "lambda" else PATIENT
                self._clients[key] = self.session.client(service, config=config, **keys)
            return self._clients[key]

    @contextmanager
    def job(self, name):
        job = Job(self, f"{self.name}-{name.replace('_', '-')}")
        job.defer(job.deregister_revisions)
        try:
            yield job
        finally:
            job.clean_up()

    @contextmanager
    def furnished(self):
        """Make the network, roles and load balancer that the jobs share."""
        with self.job("shared") as job:
            self.outputs |= job.create_stack("network", (EXAMPLES / "foundation.yaml").read_text())
            subnet = self.outputs["SUBNET"]
            found = job.patiently(lambda: self.client("ec2").describe_subnets(SubnetIds=[subnet]), "NotFound")
            self.outputs["Vpc"] = found["Subnets"][0]["VpcId"]
            # The first pull through the cache makes this repository, which CloudFormation knows nothing of.
            job.defer(self.client("ecr").delete_repository, repositoryName=self.repository, force=True)
            self.outputs |= job.create_stack(
                "shared",
                (HERE / "neighbours.yaml").read_text(),
                Name=self.name,
                Vpc=self.outputs["Vpc"],
                Subnet=subnet,
                Requests=self.installed["RequestQueueArn"],
            )
            self.cached_image = f"{self.outputs['Registry']}/{self.repository}:stable-alpine"
            yield self


class Job:
    def __init__(self, account, name):
        self.account = account
        self.name = name
        self.outputs = account.outputs
        self.client = account.client
        self.ecs = account.client("ecs")
        self._deferred = []
        self._is_cleaning = False

    def defer(self, undo, *arguments, **keywords):
        self._deferred.append((undo, arguments, keywords))

    def clean_up(self):
        """Undo everything, newest first. What fails is reported, and does not keep the rest."""
        self._is_cleaning = True
        while self._deferred:
            undo, arguments, keywords = self._deferred.pop()
            try:
                undo(*arguments, **keywords)
            except Exception as error:
                if not (isinstance(error, ClientError) and "NotFound" in error.response["Error"]["Code"]):
                    self.account.leftovers.append(f"{self.name}: {undo.__name__} {arguments or keywords}: {error}")

    def check_interruption(self):
        if self.account.is_interrupted and not self._is_cleaning:
            raise NotObserved("the run was interrupted")

    def sleep(self, seconds):
        for passed in range(0, seconds, POLL_SECONDS):
            self.check_interruption()
            time.sleep(min(POLL_SECONDS, seconds - passed) / self.account.speed)

    def until(self, what, look, minutes=10):
        """Return the first true value that `look` gives."""
        deadline = time.monotonic() + minutes * 60
        while not (found := look()):
            if time.monotonic() > deadline:
                raise NotObserved(f"waited {minutes} min for {what}")
            self.sleep(POLL_SECONDS)
        return found

    def patiently(self, call, *passing, minutes=5):
        """Repeat a call while its error has one of these words."""
        deadline = time.monotonic() + minutes * 60
        while True:
            try:
                return call()
            except ClientError as error:
                if time.monotonic() > deadline or not any(words in str(error) for words in passing):
                    raise
            self.sleep(POLL_SECONDS)

    def as_stranger(self, service, **session):
        """Return a client of the role Stranger in neighbours.yaml."""
        role = {"RoleArn": self.outputs["Stranger"], "RoleSessionName": "live", **session}
        keys = self.patiently(lambda: self.client("sts").assume_role(**role), "AccessDenied", minutes=1)["Credentials"]
        return self.client(
            service,
            aws_access_key_id=keys["AccessKeyId"],
            aws_secret_access_key=keys["SecretAccessKey"],
            aws_session_token=keys["SessionToken"],
        )

    def group_provider(self, output):
        found = self.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[self.outputs[output]])
        arn = found["AutoScalingGroups"][0]["AutoScalingGroupARN"]
        return {"autoScalingGroupProvider": {"autoScalingGroupArn": arn, "managedScaling": {"status": "DISABLED"}}}

    def network(self):
        awsvpc = {"subnets": [self.outputs["SUBNET"]], "securityGroups": [self.outputs["TaskGroup"]]}
        return {"awsvpcConfiguration": awsvpc | {"assignPublicIp": "ENABLED"}}

    def definition(self, image=f"{NGINX}:stable-alpine", **container):
        return {
            "family": self.name,
            "requiresCompatibilities": ["FARGATE"],
            "networkMode": "awsvpc",
            "cpu": "256",
            "memory": "512",
            "executionRoleArn": self.outputs["ExecutionRole"],
            "containerDefinitions": [
                {"name": "web", "image": image, "portMappings": [{"containerPort": 80}], **container}
            ],
        }

    def service(self, name="web"):
        """Return the service as ECS describes it, or an empty map."""
        found = self.ecs.describe_services(cluster=self.name, services=[name], include=["TAGS"])["services"]
        return next(iter(found), {})

    def cluster(self):
        found = self.ecs.describe_clusters(clusters=[self.name], include=["TAGS", "ATTACHMENTS"])["clusters"]
        return next(iter(found), {})

    def tasks(self, status="RUNNING"):
        arns = self.ecs.list_tasks(cluster=self.name, desiredStatus=status)["taskArns"]
        found = self.ecs.describe_tasks(cluster=self.name, tasks=arns)["tasks"] if arns else []
        return [task for task in found if task["lastStatus"] == status]

    def revisions(self):
        """Return those of the job's own family, and of `NAME_*`. A hyphen could begin another job's name."""
        listed = self.ecs.list_task_definition_families(familyPrefix=self.name, status="ACTIVE")["families"]
        families = [each for each in listed if each.partition("_")[0] == self.name]
        listings = (self.ecs.list_task_definitions(familyPrefix=each)["taskDefinitionArns"] for each in families)
        return sorted({arn for arns in listings for arn in arns if arn.split("/")[-1].partition(":")[0] in families})

    def deregister_revisions(self):
        for arn in self.revisions():
            self.ecs.deregister_task_definition(taskDefinition=arn)

    def remove_cluster(self):
        def empty_and_delete():
            if self.cluster().get("status", "INACTIVE") == "INACTIVE":
                return
            for arn in self.ecs.list_services(cluster=self.name, maxResults=100)["serviceArns"]:
                self.ecs.delete_service(cluster=self.name, service=arn, force=True)
            for arn in self.ecs.list_tasks(cluster=self.name)["taskArns"]:
                self.ecs.stop_task(cluster=self.name, task=arn)
            self.ecs.delete_cluster(cluster=self.name)

        # What is not found has gone since it was listed, and the rest must still go.
        passing = ("ClusterContains", "UpdateInProgress", "cannot be stopped", "NotFound", "not found")
        try:
            self.patiently(empty_and_delete, *passing, minutes=20)
        except ClientError as error:
            raise RuntimeError(f"The cluster {self.name} stays: {error}") from None

    def image_in_cache(self):
        """Return what ECR holds for the image that a task has pulled through the cache."""
        tag = {"repositoryName": self.account.repository, "imageIds": [{"imageTag": "stable-alpine"}]}
        return self.patiently(lambda: self.client("ecr").describe_images(**tag), "NotFound")["imageDetails"][0]

    def create_stack(self, suffix, template, **parameters):
        """Return the outputs of a new CloudFormation stack."""
        stack = self.put_stack("create_stack", suffix, template, **parameters)
        if stack["StackStatus"] != "CREATE_COMPLETE":
            raise RuntimeError(self._why_failed(stack))
        return outputs_of(stack)

    def put_stack(self, operation, suffix, template, **parameters):
        """Create or update a CloudFormation stack, and return it once it is at rest."""
        started = getattr(self.client("cloudformation"), operation)(
            StackName=f"{self.account.stack_prefix}-{suffix}",
            TemplateBody=template,
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM"],
        )
        if operation == "create_stack":
            self.defer(self.delete_stack, started["StackId"])
        return self._at_rest(started["StackId"])

    def delete_stack(self, stack):
        found = self._at_rest(stack)
        if found["StackStatus"] != "DELETE_COMPLETE":
            self.client("cloudformation").delete_stack(StackName=found["StackId"])
            if (found := self._at_rest(found["StackId"]))["StackStatus"] != "DELETE_COMPLETE":
                raise RuntimeError(self._why_failed(found))

    def _at_rest(self, stack):
        def look():
            [found] = self.client("cloudformation").describe_stacks(StackName=stack)["Stacks"]
            return not found["StackStatus"].endswith("IN_PROGRESS") and found

        self.sleep(POLL_SECONDS)  # A read just after the call may still show the earlier status.
        return self.until(f"the stack {stack}", look, minutes=40)

    def _why_failed(self, stack):
        events = self.client("cloudformation").describe_stack_events(StackName=stack["StackId"])["StackEvents"]
        failed = (each for each in reversed(events) if each["ResourceStatus"].endswith("FAILED"))
        reasons = (f"{each['LogicalResourceId']}: {each.get('ResourceStatusReason')}" for each in failed)
        return " ".join([f"{stack['StackName']} is {stack['StackStatus']}.", *reasons])


def outputs_of(stack):
    return {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}
