"""The user's Auto Scaling groups, and ECS's managed scaling of them."""

from ebbtide_sandbox.ecs import placement, task_lifecycle
from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.calls.instances import register_instance, remove_instance
from ebbtide_sandbox.ecs.resources import AutoScalingGroup, Instance, Task
from ebbtide_sandbox.ecs.world import Json

ALARM_SECONDS = 60
BOOT_SECONDS = 120
SCALE_IN_SECONDS = 900
CPU, MEMORY = 4096, 16384


def add(account: Account, group: AutoScalingGroup) -> None:
    if account.group(group.name) or account.group(group.arn):
        raise ValueError(f"Auto Scaling group {group.name} already exists.")
    account.groups.append(group)
    group.machines = {f"i-{account.hex_id(17)}": None for _ in range(group.min_size)}
    account.capacity_watchers.append(lambda: _review(account, group))
    _review(account, group)


def _review(account: Account, group: AutoScalingGroup) -> None:
    _join_cluster(account, group)
    _place_waiting_tasks(account, group)
    managed = _managed_settings(account, group)
    if managed and not group.growing and _shortfall(account, group):
        group.growing = True
        account.later(ALARM_SECONDS, lambda: _scale_out(account, group))
    # Only managed termination protection lifts the group's own protection from an empty instance.
    shrinks = managed and (not group.protects_instances or managed["managedTerminationProtection"] == "ENABLED")
    idle = [each for each in group.registered() if shrinks and _is_empty(each)]
    group.idle_since = {each: since for each, since in group.idle_since.items() if each in idle}
    for instance in idle:
        if instance not in group.idle_since:
            _plan_scale_in(account, group, instance)


def _attached_provider(account: Account, group: AutoScalingGroup) -> Json | None:
    names = (name for cluster in account.clusters.values() for name in cluster.fields["capacityProviders"])
    return next((account.providers[name].fields for name in names if account.group_of(name) is group), None)


def _managed_settings(account: Account, group: AutoScalingGroup) -> Json | None:
    provider = _attached_provider(account, group)
    settings = provider and provider["autoScalingGroupProvider"]
    return settings if settings and settings["managedScaling"]["status"] == "ENABLED" else None


def _join_cluster(account: Account, group: AutoScalingGroup) -> None:
    cluster = account.clusters.get(group.cluster)
    if cluster is None or cluster.status == "INACTIVE":
        return
    provider = _attached_provider(account, group)
    name = provider["name"] if provider else None
    for ec2_id, instance in group.machines.items():
        if instance is None and ec2_id not in group.booting:
            group.machines[ec2_id] = register_instance(account, cluster, CPU, MEMORY, ec2_id, name)
        elif instance and instance.status != "INACTIVE":
            instance.provider = name or instance.provider


def _place_waiting_tasks(account: Account, group: AutoScalingGroup) -> None:
    for task, (request, start) in list(group.waiting.items()):
        if task.wanted:
            found = placement.choose_instance(account, task.cluster, task.needs, request)
            if isinstance(found, placement.NoRoom):
                continue
            task_lifecycle.place(account, task, found)
            start()
        del group.waiting[task]


def _shortfall(account: Account, group: AutoScalingGroup) -> int:
    """How many machines to launch. A task that no machine could hold launches none."""
    managed = _managed_settings(account, group)
    machines: list[list[Task]] = []
    for task in group.waiting:
        if task.wanted and _fit([task]):
            if shared := next((tasks for tasks in machines if _fit([*tasks, task])), None):
                shared.append(task)
            else:
                machines.append([task])
    if not managed or not machines:
        return 0
    scaling = managed["managedScaling"]
    step: int = min(max(len(machines), scaling["minimumScalingStepSize"]), scaling["maximumScalingStepSize"])
    return min(step, group.max_size - len(group.machines))


def _fit(tasks: list[Task]) -> bool:
    needs = [task.needs for task in tasks]
    ports = [port for each in needs for port in each.ports]
    roomy = sum(each.cpu for each in needs) <= CPU and sum(each.memory for each in needs) <= MEMORY
    return roomy and len(ports) == len(set(ports))


def _scale_out(account: Account, group: AutoScalingGroup) -> None:
    def booted() -> None:
        group.booting, group.growing = [], False
        _review(account, group)

    group.booting = [f"i-{account.hex_id(17)}" for _ in range(_shortfall(account, group))]
    group.machines |= dict.fromkeys(group.booting)
    account.later(BOOT_SECONDS if group.booting else 0, booted)


def _is_empty(instance: Instance) -> bool:
    return all(task.service and task.service.is_daemon for task in instance.tasks.values())


def _plan_scale_in(account: Account, group: AutoScalingGroup, instance: Instance) -> None:
    def terminate() -> None:
        if len(group.machines) > group.min_size:
            del group.machines[instance.ec2_id]
            remove_instance(account, instance, "TerminationNotice", "Host EC2 instance terminated.")

    since = group.idle_since[instance] = account.now()
    account.later(SCALE_IN_SECONDS, terminate, lambda: group.idle_since.get(instance) == since)
