"""What probes have in common. They use boto3 alone, so that what they see owes nothing to Ebbtide."""

import json

from botocore.exceptions import ClientError

from tests.live.account import NotObserved

PROBES = []
FINAL = ("SUCCESSFUL", "STOPPED", "ROLLBACK_SUCCESSFUL", "ROLLBACK_FAILED")
# These say something about the caller or the moment, and nothing about the request.
_NO_ANSWERS = ("accessdenied", "not authorized", "throttl", "rate exceeded", "expiredtoken", "unrecognizedclient")


def probe(function):
    PROBES.append(function)
    return function


def answer(call, describe=lambda reply: "accepted", /, **request):
    """Return what `describe` makes of the reply, or the refusal's code and message."""
    try:
        reply = call(**request)
    except ClientError as error:
        text = f"{error.response['Error']['Code']}: {error.response['Error'].get('Message', '')}"
        is_fault = error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500 or "ServerException" in text
        return NotObserved(text) if is_fault or any(words in text.lower() for words in _NO_ANSWERS) else text
    return describe(reply)


def new_cluster(job, **request):
    job.defer(job.remove_cluster)
    job.patiently(lambda: job.ecs.create_cluster(clusterName=job.name, **request), "service linked role")
    job.until("the cluster", lambda: job.cluster().get("status") == "ACTIVE" and not _is_busy(job))


def _is_busy(job):
    return job.cluster().get("attachmentsStatus") == "UPDATE_IN_PROGRESS"


def register(job, definition):
    return job.ecs.register_task_definition(**definition)["taskDefinition"]


def revision(job, *image, **container):
    return register(job, job.definition(*image, **container))["taskDefinitionArn"]


def service_request(job, definition, count=0, name="web", **more):
    request = {"cluster": job.name, "serviceName": name, "taskDefinition": definition, "desiredCount": count}
    return request | {"launchType": "FARGATE", "networkConfiguration": job.network(), **more}


def new_service(job, request):
    """Return the id of its first deployment."""
    created = job.patiently(lambda: job.ecs.create_service(**request), "ClusterNotFound", "service linked role")
    job.until("the service", lambda: job.service(request["serviceName"]).get("status") == "ACTIVE")
    return created["service"]["deployments"][0]["id"]


def serving(job, **more):
    """Start a cluster with one healthy task, and return the id of its deployment."""
    new_cluster(job)
    first = new_service(job, service_request(job, revision(job), 1, **more))
    job.until("the first deployment", lambda: record(job, first).get("status") == "SUCCESSFUL")
    return first


def update(job, **request):
    """Return the id of the primary deployment."""
    deployments = job.ecs.update_service(cluster=job.name, service="web", **request)["service"]["deployments"]
    return next(each["id"] for each in deployments if each["status"] == "PRIMARY")


def deployment(job, deployment_id):
    return next((each for each in job.service().get("deployments", []) if each["id"] == deployment_id), {})


def records(job):
    return job.ecs.list_service_deployments(cluster=job.name, service="web")["serviceDeployments"]


def record(job, deployment_id):
    """Return the deployment's service deployment, or an empty map. Their ids share their digits."""
    digits = deployment_id.removeprefix("ecs-svc")
    arns = [each["serviceDeploymentArn"] for each in records(job) if each["targetServiceRevisionArn"].endswith(digits)]
    found = job.ecs.describe_service_deployments(serviceDeploymentArns=arns)["serviceDeployments"] if arns else []
    return next(iter(found), {})


def ending(job, deployment_id):
    def look():
        status = record(job, deployment_id).get("status")
        return status in FINAL and status

    return job.until("the deployment to end", look, minutes=25)


def delete_service(job):
    job.ecs.delete_service(cluster=job.name, service="web", force=True)
    job.until("the drain", lambda: job.service().get("status", "INACTIVE") == "INACTIVE", minutes=15)


class Inbox:
    """A queue that keeps what it has received, with an EventBridge rule if there is a pattern."""

    def __init__(self, job, pattern=None):
        self._sqs, self._received = job.client("sqs"), []
        self.url = self._sqs.create_queue(QueueName=job.name)["QueueUrl"]
        job.defer(self._sqs.delete_queue, QueueUrl=self.url)
        job.sleep(2)  # SQS asks for a second before a new queue is used.
        self.arn = self._sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["QueueArn"])["Attributes"][
            "QueueArn"
        ]
        if pattern:
            events = job.client("events")
            rule = events.put_rule(Name=job.name, EventPattern=json.dumps(pattern))["RuleArn"]
            job.defer(events.delete_rule, Name=job.name)
            statement = {"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Resource": self.arn}
            statement |= {"Action": "sqs:SendMessage", "Condition": {"ArnEquals": {"aws:SourceArn": rule}}}
            policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
            self._sqs.set_queue_attributes(QueueUrl=self.url, Attributes={"Policy": policy})
            events.put_targets(Rule=job.name, Targets=[{"Id": "queue", "Arn": self.arn}])
            job.defer(events.remove_targets, Rule=job.name, Ids=["queue"])
            job.sleep(90)  # A queue's policy takes up to a minute to hold, and so may a rule.

    def read(self):
        """Return each body so far, with its `sender`. Only a receive that waits asks all of SQS's servers."""
        ask = {"QueueUrl": self.url, "MaxNumberOfMessages": 10, "MessageSystemAttributeNames": ["SenderId"]}
        while messages := self._sqs.receive_message(**ask, WaitTimeSeconds=1).get("Messages"):
            for each in messages:
                self._received.append(json.loads(each["Body"]) | {"sender": each["Attributes"]["SenderId"]})
                self._sqs.delete_message(QueueUrl=self.url, ReceiptHandle=each["ReceiptHandle"])
        return self._received

    def read_for(self, job, seconds):
        for _ in range(seconds // 10):
            job.sleep(10)
            self.read()
        return self._received
