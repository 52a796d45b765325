"""Container instances."""

from ebbtide_sandbox.ecs import events, limits, task_lifecycle
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Cluster, Instance, arn_of, name_in
from ebbtide_sandbox.ecs.views import as_requested, instance_view
from ebbtide_sandbox.ecs.world import Json, invalid


def register_instances(account: Account, cluster: Cluster, count: int, cpu: int, memory: int) -> list[str]:
    return [register_instance(account, cluster, cpu, memory, f"i-{account.hex_id(17)}").arn for _ in range(count)]


def register_instance(
    account: Account, cluster: Cluster, cpu: int, memory: int, ec2_id: str, provider: str | None = None
) -> Instance:
    arn = arn_of("container-instance", cluster.name, account.hex_id())
    instance = Instance(cluster, arn, ec2_id, cpu, memory, account.now(), provider=provider)
    cluster.instances[name_in(arn)] = instance
    events.instance_changed(account, instance)
    account.capacity_changed(cluster)
    return instance


def remove_instance(account: Account, instance: Instance, stop_code: str, reason: str) -> None:
    for task in list(instance.tasks.values()):
        task_lifecycle.stop(account, task, stop_code, reason)
        task_lifecycle.finish(account, task)
    _set_status(account, instance, "INACTIVE")


def list_container_instances(account: Account, params: Json) -> Json:
    wanted = [params["status"]] if "status" in params else ["ACTIVE", "DRAINING"]
    instances = enumerate(account.cluster(params).instances.values())
    entries = ((position, instance.arn) for position, instance in instances if instance.status in wanted)
    return limits.page(params, "containerInstanceArns", entries)


def describe_container_instances(account: Account, params: Json) -> Json:
    found, failures = _find(account, params, 100)
    return {"containerInstances": [as_requested(instance_view(each), params) for each in found], "failures": failures}


def update_container_instances_state(account: Account, params: Json) -> Json:
    if params["status"] not in ("ACTIVE", "DRAINING"):
        raise invalid("Container instances status should be one of [ACTIVE,DRAINING]")
    found, failures = _find(account, params, 10)
    failures += [{"arn": each.arn, "reason": "INACTIVE"} for each in found if each.status == "INACTIVE"]
    found = [each for each in found if each.status != "INACTIVE"]
    for instance in found:
        _set_status(account, instance, params["status"])
    return {"containerInstances": [instance_view(each) for each in found], "failures": failures}


def deregister_container_instance(account: Account, params: Json) -> Json:
    instance = account.cluster(params).instances.get(name_in(params["containerInstance"]))
    if instance is None or instance.status == "INACTIVE":
        raise invalid("The referenced container instance was not found or is inactive.")
    if instance.tasks and not params.get("force"):
        raise invalid("Found running tasks on the instance.")
    remove_instance(account, instance, "UserInitiated", "Container instance deregistration forced by user")
    return {"containerInstance": instance_view(instance)}


def _find(account: Account, params: Json, most: int) -> tuple[list[Instance], list[Json]]:
    ids = [name_in(each) for each in limits.batch(account, params, "containerInstances", most)]
    cluster = account.cluster(params)
    unknown = [arn_of("container-instance", cluster.name, each) for each in ids if each not in cluster.instances]
    return [cluster.instances[each] for each in ids if each in cluster.instances], list(map(limits.missing, unknown))


def _set_status(account: Account, instance: Instance, status: str) -> None:
    if instance.status == status:
        return
    instance.status = status
    events.instance_changed(account, instance)
    account.capacity_changed(instance.cluster)
    for task in instance.tasks.values():
        if task.service:
            account.wake(task.service)
