"""Probes of the services around ECS. Each yields keys of facts.yaml, with what it saw."""

import json

from tests.live.account import HERE, NotObserved
from tests.live.probing import Inbox, answer, new_cluster, new_service, probe, revision, service_request


def idle_service(job):
    """Return how Application Auto Scaling names a new service without tasks."""
    new_cluster(job)
    new_service(job, service_request(job, revision(job)))
    return scalable(job, "web")


def scalable(job, service):
    where = {"ServiceNamespace": "ecs", "ResourceId": f"service/{job.name}/{service}"}
    where["ScalableDimension"] = "ecs:service:DesiredCount"
    job.defer(job.client("application-autoscaling").deregister_scalable_target, **where)
    return where


def register_target(job, where, maximum):
    scaler = job.client("application-autoscaling")
    # The account's first call creates a service-linked role, which takes a moment to work.
    job.patiently(lambda: scaler.register_scalable_target(**where, MinCapacity=0, MaxCapacity=maximum), "assume")


def targets(job, where):
    found = job.client("application-autoscaling").describe_scalable_targets(
        ServiceNamespace="ecs", ResourceIds=[where["ResourceId"]]
    )
    return found["ScalableTargets"]


def tracking(name="cpu", metric=None, **settings):
    metric = metric or {"PredefinedMetricType": "ECSServiceAverageCPUUtilization"}
    configuration = {"TargetValue": 70, "PredefinedMetricSpecification": metric, **settings}
    policy = {"PolicyName": name, "PolicyType": "TargetTrackingScaling"}
    return policy | {"TargetTrackingScalingPolicyConfiguration": configuration}


@probe
def scaling_policies(job):
    where, scaler = idle_service(job), job.client("application-autoscaling")
    register_target(job, where, 1)
    yield "target-lag", "at once" if targets(job, where) else "later"
    yield "target-role", job.until("the target", lambda: targets(job, where))[0]["RoleARN"].rpartition("/")[2]

    def put_and_read(**settings):
        job.patiently(lambda: scaler.put_scaling_policy(**where, **tracking(**settings)), "NotFound", "Concurrent")
        job.sleep(30)
        [policy] = scaler.describe_scaling_policies(**where)["ScalingPolicies"]
        return policy["TargetTrackingScalingPolicyConfiguration"]

    added = put_and_read().keys() - {"TargetValue", "PredefinedMetricSpecification"}
    yield "policy-defaults", ", ".join(sorted(added)) or "nothing"
    if put_and_read(ScaleInCooldown=123).get("ScaleInCooldown") != 123:
        raise NotObserved("the cooldown did not read back")
    yield "policy-replaced", "kept" if put_and_read().get("ScaleInCooldown") == 123 else "dropped"


@probe
def scaling_actions(job):
    where, scaler = idle_service(job), job.client("application-autoscaling")
    register_target(job, where, 1)
    job.until("the target", lambda: targets(job, where))

    def put(name, schedule, **bounds):
        request = {"ScheduledActionName": name, "Schedule": schedule, "ScalableTargetAction": bounds}
        return answer(scaler.put_scheduled_action, **where, **request)

    def effect(schedule, maximum):
        """Only the maximum moves, so no task starts."""
        if (seen := put(f"to-{maximum}", schedule, MaxCapacity=maximum)) != "accepted":
            return seen
        job.sleep(180)
        return "it fires" if targets(job, where)[0]["MaxCapacity"] == maximum else "nothing"

    for bounds in ({"MinCapacity": 0, "MaxCapacity": 1}, {"MaxCapacity": 2}):
        if (seen := put("far", "at(2099-01-01T00:00:00)", **bounds)) != "accepted":
            raise NotObserved(seen)
        job.sleep(30)
    [action] = scaler.describe_scheduled_actions(**where)["ScheduledActions"]
    yield "action-replaced", "kept" if "MinCapacity" in action["ScalableTargetAction"] else "dropped"
    seen = {"past-action": effect("at(2020-01-01T00:00:00)", 3), "rate-action": effect("rate(1 day)", 4)}
    if effect("rate(1 minute)", 5) != "it fires":
        raise NotObserved("even an action for every minute did nothing")
    yield from seen.items()


@probe
def scaling_rights(job):
    where = idle_service(job)
    register_target(job, where, 1)
    job.until("the target", lambda: targets(job, where))

    def attempt(**session):
        scaler = job.as_stranger("application-autoscaling", **session)
        try:
            scaler.register_scalable_target(**where, MinCapacity=0, MaxCapacity=2)
            scaler.put_scaling_policy(**where, **tracking())
        except scaler.exceptions.ClientError as error:
            # AWS documents the first for a lack of rights in ECS. Only the control is sure to deserve the second.
            refusals = ("ValidationException", "AccessDeniedException") if session else ("ValidationException",)
            if error.response["Error"]["Code"] not in refusals:
                raise
            return str(error)
        return "accepted"

    # The control: the same role, without ecs:UpdateService.
    statements = [{"Effect": "Allow", "NotAction": "ecs:UpdateService", "Resource": "*"}]
    seen = attempt()
    if seen == "accepted" and attempt(Policy=json.dumps({"Version": "2012-10-17", "Statement": statements})) == seen:
        raise NotObserved("it was accepted, but so was a caller without any ecs:UpdateService")
    yield "scoped-update-service", seen


@probe
def senders(job):
    inbox = Inbox(job, {"source": [job.name]})

    def sender(way, send):
        def look():
            send()
            return next((each["sender"] for each in inbox.read() if each.get("detail", each).get("way") == way), None)

        unique_id, colon, _ = job.until(f"a message from {way}", look, minutes=5).partition(":")
        return f"{unique_id[:4]} {'with' if colon else 'without'} a session: {unique_id}"

    stranger = job.as_stranger("sqs")
    yield (
        "sender-role",
        sender("role", lambda: stranger.send_message(QueueUrl=inbox.url, MessageBody='{"way": "role"}')),
    )
    event = {"Source": job.name, "DetailType": "probe", "Detail": '{"way": "rule"}'}
    yield "sender-rule", sender("rule", lambda: job.client("events").put_events(Entries=[event]))

    def schedule(way):
        target = {"Arn": inbox.arn, "RoleArn": job.outputs["Stranger"], "Input": json.dumps({"way": way})}
        timing = {"ScheduleExpression": "rate(1 day)", "FlexibleTimeWindow": {"Mode": "OFF"}}
        return {"Name": job.name, "Target": target, **timing}

    scheduler = job.client("scheduler")
    job.patiently(lambda: scheduler.create_schedule(**schedule("schedule")), "assume the role")
    job.defer(scheduler.delete_schedule, Name=job.name)
    yield "sender-schedule", sender("schedule", lambda: None)
    scheduler.update_schedule(**schedule("update"))
    has_fired = any(each.get("way") == "update" for each in inbox.read_for(job, 180))
    yield "rate-after-update", "it fires" if has_fired else "nothing"


@probe
def log_rules(job):
    logs = job.client("logs")

    def create(suffix, **settings):
        logs.create_log_group(logGroupName=f"/ecs/{job.name}-{suffix}", **settings)
        job.defer(logs.delete_log_group, logGroupName=f"/ecs/{job.name}-{suffix}")
        job.sleep(10)
        return f"/ecs/{job.name}-{suffix}"

    yield (
        "unknown-alarm",
        answer(
            job.client("cloudwatch").describe_alarms, lambda reply: len(reply["MetricAlarms"]), AlarmNames=[job.name]
        ),
    )
    yield "unknown-stream", answer(logs.filter_log_events, logGroupName=job.outputs["LOGS"], logStreamNames=["unknown"])

    name = create("protected", deletionProtectionEnabled=True)
    job.defer(logs.put_log_group_deletion_protection, logGroupIdentifier=name, deletionProtectionEnabled=False)
    yield "protected-group", answer(logs.delete_log_group, logGroupName=name)

    name = create("delivery", logGroupClass="DELIVERY")
    yield "delivery-retention", answer(logs.put_retention_policy, logGroupName=name, retentionInDays=7)


@probe
def target_groups(job):
    elb = job.client("elbv2")

    def create(suffix):
        settings = {"Protocol": "HTTP", "Port": 80, "VpcId": job.outputs["Vpc"], "TargetType": "ip"}
        arn = elb.create_target_group(Name=f"{job.account.name}-{suffix}", **settings)["TargetGroups"][0][
            "TargetGroupArn"
        ]
        job.defer(job.patiently, lambda: elb.delete_target_group(TargetGroupArn=arn), "ResourceInUse")
        return arn

    main, alternate, spare = create("main"), create("alternate"), create("spare")
    elb.delete_target_group(TargetGroupArn=spare)
    job.sleep(30)
    yield "group-deleted-twice", answer(elb.delete_target_group, TargetGroupArn=spare)

    rule = elb.create_rule(
        ListenerArn=job.outputs["Listener"],
        Priority=1,
        Conditions=[{"Field": "host-header", "Values": [f"{job.name}.example.com"]}],
        Actions=[{"Type": "forward", "TargetGroupArn": main}],
    )["Rules"][0]["RuleArn"]
    job.defer(elb.delete_rule, RuleArn=rule)
    new_cluster(job)
    balancer = {"targetGroupArn": main, "containerName": "web", "containerPort": 80}
    request = service_request(job, revision(job), loadBalancers=[balancer])
    job.patiently(lambda: new_service(job, request), "associated load balancer")

    other = {"serviceName": "other", "loadBalancers": [balancer | {"containerName": "unknown"}]}
    yield "unknown-container", answer(job.ecs.create_service, **request | other)

    advanced = {"alternateTargetGroupArn": alternate, "productionListenerRule": rule}
    advanced["roleArn"] = job.outputs["TrafficRole"]
    swapping = {"serviceName": "swapping", "loadBalancers": [balancer | {"advancedConfiguration": advanced}]}
    swapping["deploymentConfiguration"] = {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 0}
    yield "detached-alternate", answer(job.ecs.create_service, **request | swapping)

    label = "/".join([*job.outputs["Listener"].split("/")[1:4], main.rpartition(":")[2]])
    policy = tracking("requests", {"PredefinedMetricType": "ALBRequestCountPerTarget", "ResourceLabel": label})

    def put_policy_on(service):
        where = scalable(job, service)
        register_target(job, where, 1)
        job.until("the target", lambda: targets(job, where))
        job.sleep(30)
        return answer(job.client("application-autoscaling").put_scaling_policy, **where, **policy)

    if (seen := put_policy_on("web")) != "accepted":
        raise NotObserved(f"the label was refused even for its own service: {seen}")
    job.ecs.create_service(**request | {"serviceName": "plain", "loadBalancers": []})
    yield "foreign-label", put_policy_on("plain")


def new_machine(job, role, state):
    states = job.client("stepfunctions")
    definition = {"StartAt": "Only", "States": {"Only": state | {"End": True}}, "TimeoutSeconds": 3600}
    for catcher in state.get("Catch", []):
        definition["States"][catcher["Next"]] = {"Type": "Pass", "Result": catcher["Next"], "End": True}
    arn = states.create_state_machine(name=job.name, roleArn=role, definition=json.dumps(definition))["stateMachineArn"]
    job.defer(states.delete_state_machine, stateMachineArn=arn)
    job.sleep(20)
    return arn


@probe
def execution_names(job):
    states = job.client("stepfunctions")
    same = {
        "stateMachineArn": new_machine(job, job.outputs["Stranger"], {"Type": "Wait", "Seconds": 3000}),
        "name": "same",
    }
    job.defer(states.stop_execution, executionArn=states.start_execution(**same, input='{"a":1}')["executionArn"])
    yield "input-as-text", answer(states.start_execution, **same, input='{"a": 1}')


def new_recorder(job):
    inbox, template = Inbox(job), (HERE / "recorder.yaml").read_text()
    suffix = job.name.removeprefix(f"{job.account.name}-")
    return inbox, job.create_stack(suffix, template, Name=job.name, QueueUrl=inbox.url, QueueArn=inbox.arn)


@probe
def lambda_steps(job):
    (inbox, recorder), states = new_recorder(job), job.client("stepfunctions")
    task = {"Type": "Task", "Resource": f"arn:{recorder['Role'].split(':')[1]}:states:::lambda:invoke"}
    task["Parameters"] = {"FunctionName": recorder["Function"], "Payload.$": "$"}
    task["Catch"] = [
        {"ErrorEquals": [name], "Next": name} for name in ("ValueError", "Child", "States.DataLimitExceeded")
    ]
    machine = new_machine(job, recorder["Role"], task)

    def start(do):
        return states.start_execution(stateMachineArn=machine, input=json.dumps({"do": do}))["executionArn"]

    def outcome(do, *expected):
        arn = start(do)
        job.sleep(10)
        job.until("the execution", lambda: states.describe_execution(executionArn=arn)["status"] != "RUNNING")
        ended = states.describe_execution(executionArn=arn)
        if ended["status"] == "SUCCEEDED":
            return f"caught as {ended['output'][:60]}"
        return f"not caught: {ended['error']}" if ended.get("error") in expected else NotObserved(ended.get("cause"))

    yield "exception-name", outcome("raise")
    yield "data-limit-caught", outcome("overflow", "States.DataLimitExceeded")
    lingering = start("linger")
    job.until("the function to begin", inbox.read, minutes=2)
    states.stop_execution(executionArn=lingering)
    if states.describe_execution(executionArn=lingering)["status"] == "SUCCEEDED":
        raise NotObserved("the function had ended before the abort")
    yield (
        "function-after-abort",
        "it goes on" if any(each["step"] == "ended" for each in inbox.read_for(job, 120)) else "it stops",
    )


@probe
def custom_calls(job):
    """Roll back a stack whose nested stack holds a custom resource."""
    (inbox, recorder), s3 = new_recorder(job), job.client("s3")
    resource = {"Type": "Custom::Recorder", "Properties": {"ServiceToken": recorder["Function"], "ServiceTimeout": 300}}
    inner = {"Bucket": recorder["Bucket"], "Key": "inner.json"}
    s3.put_object(**inner, Body=json.dumps({"Resources": {"Inner": resource}}))
    job.defer(s3.delete_object, **inner)
    url = f"https://{recorder['BucketHost']}/inner.json"
    nested = {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}}
    outer = {"Resources": {"Nested": nested, "Failing": resource | {"DependsOn": "Nested"}}}
    status = job.put_stack("create_stack", "outer", json.dumps(outer))["StackStatus"]

    calls = {each["call"]: each for each in inbox.read_for(job, 60)}
    if not calls.keys() >= {"Create Failing", "Delete Inner"}:
        raise NotObserved(f"the stack ended {status} after only these calls: {sorted(calls)}")
    ages = [each["age"] for each in calls.values()]
    if None in ages:
        yield "response-url-date", "it has no X-Amz-Date"
    else:
        is_fresh = all(-5 < age < 30 for age in ages)
        yield (
            "response-url-date",
            f"{'as' if is_fresh else 'not as'} it is sent: {min(ages):.0f} to {max(ages):.0f} s old",
        )
    yield "nested-rollback", " in ".join(calls["Delete Inner"]["statuses"])
    yield "delete-after-failure", calls.get("Delete Failing", {"statuses": ["no Delete"]})["statuses"][0]
