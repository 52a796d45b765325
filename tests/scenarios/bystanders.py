"""What other people and tools put in a cluster, and ways to read what a teardown did."""

from tests.stacks import NETWORK, definition, service


def foreign_service(sandbox, name="stray", cluster="shop", **fields):
    ecs = sandbox.client("ecs")
    if "taskDefinition" not in fields:
        ecs.register_task_definition(**definition(name))
    ecs.create_service(cluster=cluster, **service(name, desiredCount=1, **fields))
    sandbox.advance(30)


def foreign_task(sandbox, cluster="shop", behaviour="long-running"):
    """Returns the task as a resource."""
    sandbox.ecs.set_image("example/chore:v1", behaviour)
    ecs = sandbox.client("ecs")
    ecs.register_task_definition(**definition("chore"))
    launch = {"launchType": "FARGATE", "networkConfiguration": NETWORK, "startedBy": "cron"}
    arn = ecs.run_task(cluster=cluster, taskDefinition="chore", **launch)["tasks"][0]["taskArn"]
    sandbox.advance(30)
    return f"task/{arn.rpartition('/')[2]}"


def named(problems):
    return sorted((problem.code, problem.resource) for problem in problems)


def deleted(result):
    return sorted(change.resource for change in result.changes if change.change == "delete")


def seconds(result):
    return (result.finished_at - result.started_at).total_seconds()


def service_names(sandbox):
    return sorted(each["serviceName"] for each in sandbox.ecs.services())


def calls_of(sandbox, operation):
    return [call for call in sandbox.calls if call.operation == operation and call.caller != "client"]


def send_teardown(sandbox, **options):
    return sandbox.send({"action": "teardown", "stack": "shop", "options": options})
