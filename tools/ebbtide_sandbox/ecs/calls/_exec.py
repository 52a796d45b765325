"""ECS Exec, as far as the session that a client would connect to. Nothing listens there."""

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import name_in
from ebbtide_sandbox.ecs.world import EcsError, Json, invalid

_NO_AGENT = (
    "The execute command failed because execute command was not enabled when the task was run or the execute command "
    "agent isn\u2019t running. Wait and try again or run a new task with execute command enabled and try again."
)


def execute_command(account: Account, params: Json) -> Json:
    task = account.live_cluster(params).tasks.get(name_in(params["task"]))
    if task is None:
        raise invalid("The referenced task was not found.")
    if not params["interactive"]:
        raise invalid("Interactive is the only mode supported currently.")
    if "container" not in params and len(task.containers) > 1:
        raise invalid("For tasks containing multiple containers, you must specify a container name.")
    container = task.containers.get(params.get("container") or next(iter(task.containers)))
    if container is None:
        raise invalid("The container does not exist in the task.")
    agents = [agent["lastStatus"] for agent in container.get("managedAgents", [])]
    if container["lastStatus"] != "RUNNING" or agents != ["RUNNING"]:
        raise invalid(_NO_AGENT)
    role = task.fields["overrides"].get("taskRoleArn") or task.definition.fields.get("taskRoleArn")
    if not role and task.instance is None:
        message = "The execute command failed due to an internal error. Try again later."
        raise EcsError("TargetNotConnectedException", message)
    session_id = f"ecs-execute-command-{account.hex_id()[:17]}"
    url = f"wss://ssmmessages.invalid/v1/data-channel/{session_id}"
    return {
        "clusterArn": task.cluster.arn,
        "taskArn": task.arn,
        "containerArn": container["containerArn"],
        "containerName": container["name"],
        "interactive": True,
        "session": {"sessionId": session_id, "streamUrl": url, "tokenValue": account.hex_id()},
    }
