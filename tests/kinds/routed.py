"""Reading and changing the sandbox's load balancer, as an operator or another tool would."""

from tests.stacks import LISTENER, definition, role, route, service, stack

HOST = "shop.example.com"
BLUE_GREEN = {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 1}


def routed(tag="v1", *, name="shop", options=None, container=None, strategy=None, more=None, **keys):
    """A stack whose one service has a route. `keys` are the route's, and `more` the service's."""
    fields = {
        "deploymentConfiguration": strategy,
        "route": route(**keys | ({"roleArn": role("elb")} if strategy else {})),
    }
    services = [service("web", **fields | (more or {}))]
    return stack(name, options=options, taskDefinitions=[definition("web", tag, container)], services=services)


def groups(sandbox):
    return {each["TargetGroupName"]: each for each in sandbox.client("elbv2").describe_target_groups()["TargetGroups"]}


def rules(sandbox, listener=LISTENER):
    pages = sandbox.client("elbv2").get_paginator("describe_rules").paginate(ListenerArn=listener)
    return [rule for page in pages for rule in page["Rules"] if not rule["IsDefault"]]


def tags(sandbox, arn):
    [described] = sandbox.client("elbv2").describe_tags(ResourceArns=[arn])["TagDescriptions"]
    return {tag["Key"]: tag["Value"] for tag in described["Tags"]}


def attributes(sandbox, arn):
    listed = sandbox.client("elbv2").describe_target_group_attributes(TargetGroupArn=arn)["Attributes"]
    return {each["Key"]: each["Value"] for each in listed}


def add_group(sandbox, name, **fields):
    elb = sandbox.client("elbv2")
    vpc = elb.describe_load_balancers()["LoadBalancers"][0]["VpcId"]
    usual = {"Name": name, "Protocol": "HTTP", "Port": 80, "VpcId": vpc, "TargetType": "ip"}
    return elb.create_target_group(**usual | fields)["TargetGroups"][0]["TargetGroupArn"]


def add_rule(sandbox, priority, host=HOST, group=None, conditions=(), listener=LISTENER):
    fixed = {"Type": "fixed-response", "FixedResponseConfig": {"StatusCode": "410", "ContentType": "text/plain"}}
    return sandbox.client("elbv2").create_rule(
        ListenerArn=listener,
        Priority=priority,
        Conditions=[{"Field": "host-header", "HostHeaderConfig": {"Values": [host]}}, *conditions],
        Actions=[{"Type": "forward", "TargetGroupArn": group} if group else fixed],
    )["Rules"][0]["RuleArn"]


def answer(sandbox, host=HOST, path="/", listener=LISTENER):
    """The revisions that answer, or else the status."""
    answered = sandbox.balancers.answer(listener, host, path)
    return answered.revisions if answered.status == 200 else answered.status
