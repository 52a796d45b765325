"""The ECS model as tests see it: the API, plus ways to make things happen and to look at the result."""

import math
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import get_args

from ebbtide_sandbox.ecs import draining, groups, images, task_lifecycle
from ebbtide_sandbox.ecs.api import Api, fresh_copy
from ebbtide_sandbox.ecs.calls.clusters import deactivate
from ebbtide_sandbox.ecs.calls.instances import register_instances
from ebbtide_sandbox.ecs.calls.services import update_service
from ebbtide_sandbox.ecs.history import Reader
from ebbtide_sandbox.ecs.resources import (
    ACCOUNT_ID,
    REGION,
    AutoScalingGroup,
    Image,
    Needs,
    Service,
    Task,
    TaskDefinition,
    arn_of,
    name_in,
)
from ebbtide_sandbox.ecs.tags import tag_list
from ebbtide_sandbox.ecs.views import service_view, task_view
from ebbtide_sandbox.ecs.world import EcsError, Json
from ebbtide_sandbox.scenario import (
    Behaviour,
    ClusterRule,
    DrainEnd,
    HookReply,
    ImageRule,
    InjectedError,
    ServiceRule,
    StaleKind,
    StaleReads,
    Switches,
)


class Ecs(Api):
    """A control's `service`, `image` or `hook` is a name or a shell-style pattern, in any cluster."""

    def drain(self, service: str, seconds: float | None = None, ends: DrainEnd | None = None) -> None:
        """Set how long DRAINING lasts from the deletion, and how it ends. Also reaches a drain under way."""
        self._amend(service, drain_seconds=seconds, drain_ends=ends)

    def block_drain(self, service: str) -> None:
        """The service's role loses its load balancer permissions: DRAINING hangs, and a service event says why."""
        self._amend(service, drain_blocked=True)

    def unblock_drain(self, service: str) -> None:
        self._amend(service, drain_blocked=False)

    def set_timing(self, service: str, start_seconds: float | None = None, stop_seconds: float | None = None) -> None:
        """Set how long the service's later tasks take from launch to healthy, and to stop."""
        self._amend(service, start_seconds=start_seconds, stop_seconds=stop_seconds)

    def add_instances(self, cluster: str, n: int = 1, cpu: int = 4096, memory: int = 16384) -> list[str]:
        """Register container instances and return their ARNs. A cluster that is yet to be created gets them then."""
        self._history.catch_up()
        rule = ClusterRule(instances=n, cpu=cpu, memory=memory)
        existing = self._account.clusters.get(name_in(cluster))
        if existing and existing.status != "INACTIVE":
            return register_instances(self._account, existing, n, cpu, memory)
        self.scenario.clusters.pop(cluster, None)
        self.scenario.clusters[cluster] = rule
        return []

    def add_auto_scaling_group(
        self,
        name: str,
        *,
        cluster: str,
        max_size: int = 10,
        min_size: int = 0,
        protects_instances: bool = False,
        arn: str | None = None,
    ) -> str:
        """Make a group whose machines join `cluster` once that exists, and return its ARN."""
        if not 0 <= min_size <= max_size:
            raise ValueError("min_size must lie between 0 and max_size.")
        self._history.catch_up()
        prefix = f"arn:aws:autoscaling:{REGION}:{ACCOUNT_ID}:autoScalingGroup"
        arn = arn or f"{prefix}:{self._account.uuid()}:autoScalingGroupName/{name}"
        groups.add(self._account, AutoScalingGroup(name, arn, name_in(cluster), min_size, max_size, protects_instances))
        return arn

    def auto_scaling_group(self, name: str) -> AutoScalingGroup:
        """Find a group by name or ARN. Its `instances` are the ids of the machines that still run."""
        if group := self._account.group(name):
            return group
        raise LookupError(f"There is no Auto Scaling group {name}.")

    def refuse_provider_deletion(self, name: str, reason: str) -> None:
        """Make every deletion of the capacity provider fail, until `allow_provider_deletion`."""
        self._account.refused_provider_deletions[name] = reason

    def allow_provider_deletion(self, name: str) -> None:
        self._account.refused_provider_deletions.pop(name, None)

    def fail_provider_update(self, name: str, reason: str) -> None:
        """Make the capacity provider's next update end UPDATE_FAILED, and change nothing."""
        self._account.failing_provider_updates[name] = reason

    def set_image(self, image: str, behaviour: Behaviour = "healthy", times: int | None = None, **more: object) -> None:
        """Push an image whose next `times` tasks (by default all) behave so; after those it is healthy.

        A deployment that has already pulled the image keeps the earlier push. `more` holds ImageRule's
        `skip`, `after_seconds`, `exit_code`, `log_lines` and `reason`.
        """
        rule = ImageRule.model_validate({"behaviour": behaviour, "times": times, **more})
        self.scenario.images.pop(image, None)
        self.scenario.images[image] = rule
        self._account.pushes[image] += 1

    def digest_of(self, image: str) -> str:
        """The digest that a pull of the image would get now."""
        return images._pull(self._account, image).digest

    def degrade(self, service: str, behaviour: Behaviour, times: int | None = None, **more: object) -> None:
        """Make a running service go bad (or, with "healthy", recover) without a deployment.

        Its tasks end now, and their replacements behave as in `set_image`. Later deployments are unaffected.
        """
        rule = ImageRule.model_validate({"behaviour": behaviour, "times": times, **more})
        for each in self._existing(service, "ACTIVE"):
            deployment, definition = each.primary, each.primary.definition
            if definition is None:
                raise ValueError(f"Service {each.name} runs no tasks of its own.")
            container = next(container for container in definition.containers if container["essential"])
            pinned = deployment.pinned.get(container["name"])
            deployment.pinned[container["name"]] = Image(pinned.digest if pinned else "sha256:" + "0" * 64, rule)
            for task in deployment.tasks:
                if task.status != "RUNNING" or behaviour == "healthy":
                    continue
                if behaviour in images.EXITS:
                    task_lifecycle.exit_now(
                        self._account, task, images.draw_fate(self._account, definition, deployment)
                    )
                else:
                    task_lifecycle.stop(self._account, task, "InfrastructureHealth", "Host was retired.")

    def disturb(
        self, family: str, behaviour: Behaviour, times: int | None = None, seconds: float = math.inf, **more: object
    ) -> None:
        """Make the family's next `times` tasks behave so, for at most `seconds`, whatever their image or deployment.

        This is the platform's bad minute. Tasks that already run are left alone.
        """
        rule = ImageRule.model_validate({"behaviour": behaviour, "times": times, **more})
        self._account.disturbances.append((family, rule, self._account.now() + seconds))

    def scale(self, cluster: str, service: str, count: int) -> None:
        """Set one service's desired count as autoscaling does: never throttled or failed, and silent if refused."""
        self._history.catch_up()
        with suppress(EcsError):
            update_service(self._account, {"cluster": cluster, "service": service, "desiredCount": count})

    def protect(self, service: str, seconds: float) -> None:
        """Give the service's running tasks scale-in protection, so that no deployment or scaling stops them."""
        services = self._existing(service, "ACTIVE")
        tasks = [task for each in services for task in each.tasks.values() if task.status == "RUNNING"]

        def expire() -> None:
            for task in tasks:
                task.protected = False
            for each in services:
                self._account.wake(each)

        for task in tasks:
            task.protected = True
        self._account.later(seconds, expire)

    def add_stopped_tasks(self, cluster: str, count: int, family: str = "neighbour") -> None:
        """Fill a cluster with someone else's finished tasks, without events. ECS forgets them after an hour."""
        self._history.catch_up()
        account = self._account
        owner = account.live_cluster({"cluster": cluster})
        revision = arn_of("task-definition", f"{family}:1")
        definition = TaskDefinition({"family": family, "taskDefinitionArn": revision}, {})
        containers = {"job": {"name": "job", "lastStatus": "STOPPED", "exitCode": 0}}
        fields = {
            "clusterArn": owner.arn,
            "taskDefinitionArn": revision,
            "group": f"family:{family}",
            "launchType": "FARGATE",
            "stopCode": "EssentialContainerExited",
            "stoppedReason": "Essential container in task exited",
            **dict.fromkeys(("lastStatus", "desiredStatus"), "STOPPED"),
            **dict.fromkeys(("createdAt", "startedAt", "stoppingAt", "stoppedAt"), account.now()),
        }
        needs = Needs(0, 0, frozenset())
        for _ in range(count):
            account.tasks_launched += 1
            own = fields | {"taskArn": arn_of("task", owner.name, account.hex_id())}
            task = Task(account.tasks_launched, owner, definition, own, containers, needs, "", {})
            owner.tasks[task.id] = task
            owner.stopped_tasks.append(task)
            account.touch(task)

    def interrupt_task(self, task_or_service: str, stop_code: str = "SpotInterruption") -> str:
        """Take Spot capacity away from a task (id or ARN), or from a service's newest task. Returns the task's ARN."""
        self._history.catch_up()
        tasks = [
            task
            for cluster in self._account.clusters.values()
            for task in cluster.tasks.values()
            if task.wanted and name_in(task_or_service) in (task.id, task.service and task.service.name)
        ]
        if not tasks:
            raise LookupError(f"{task_or_service} has no task to interrupt.")
        task_lifecycle.stop(self._account, tasks[-1], stop_code, "Your Spot Task was interrupted.")
        return tasks[-1].arn

    def set_hook(self, hook: str, *replies: HookReply) -> None:
        """Script a Lambda hook, named by function ARN, function name or stage. The last reply repeats."""
        others = {pattern: each for pattern, each in self.scenario.hooks.items() if pattern != hook}
        self.scenario.hooks = others | {hook: list(replies)}

    def fail(self, operation: str, code: str, message: str = "", times: int | None = 1) -> None:
        """Refuse the operation's next `times` calls, or all of them with None."""
        self.scenario.errors.append(InjectedError(operation=operation, code=code, message=message, times=times))

    def stop_failing(self, operation: str) -> None:
        self.scenario.errors = [error for error in self.scenario.errors if error.operation != operation]

    def stale_reads(
        self,
        seconds: float,
        probability: float = 1.0,
        exact: bool = False,
        of: Iterable[StaleKind] = get_args(StaleKind),
    ) -> None:
        """From now on, reads of these kinds lag by up to (or exactly) `seconds`. 0 ends it."""
        self.scenario.stale_reads = StaleReads(seconds=seconds, probability=probability, exact=exact, of=tuple(of))
        self._history.catch_up()

    def rate_limits(self, on: bool) -> None:
        self.scenario.rate_limits = on

    def switch(self, **settings: bool) -> None:
        """Answer AWS's open questions the other way; `Switches.names()` lists them."""
        self.scenario.switches = Switches.model_validate(self.scenario.switches.model_dump() | settings)

    def delete_cluster_while_draining(self, cluster: str) -> None:
        """Delete the cluster and its ACTIVE services at once, which leaves those reading DRAINING."""
        self._history.catch_up()
        found = self._account.live_cluster({"cluster": cluster})
        for service in found.services.values():
            if service.status == "ACTIVE":
                draining.begin_drain(self._account, service)
            draining.release_tasks(self._account, service)
        deactivate(self._account, found)

    def active_clusters(self) -> list[str]:
        """The names of the clusters that have not been deleted."""
        return [name for name, cluster in self._account.clusters.items() if cluster.status != "INACTIVE"]

    def service(self, cluster: str, name: str) -> Json | None:
        """As DescribeServices shows it, with tags; None where that would say MISSING."""
        view = Reader(self._account).service(name_in(cluster), name_in(name))
        return view and fresh_copy({"tags": []} | view)

    def services(self) -> list[Json]:
        """Every ACTIVE or DRAINING service."""
        alive = (each for each in self._account.services() if each.status in ("ACTIVE", "DRAINING"))
        return [fresh_copy({"tags": []} | service_view(self._account, each)) for each in alive]

    def tasks(self, cluster: str | None = None) -> list[Json]:
        """Every task, oldest first in each cluster, including those that stopped in the last hour."""
        chosen = [each for name, each in self._account.clusters.items() if name_in(cluster or name) == name]
        for each in chosen:
            self._account.forget_old_tasks(each)
        return [fresh_copy(task_view(task)) for each in chosen for task in each.tasks.values()]

    def task_definitions(self, status: str | None = "ACTIVE") -> list[Json]:
        """The revisions in that status (None for any), each with a `tags` list."""
        return [
            fresh_copy(each.fields | {"tags": tag_list(each.tags)})
            for family in self._account.families.values()
            for each in family
            if status in (None, each.status) and self._account.still_exists(each)
        ]

    def _existing(self, pattern: str, status: str) -> list[Service]:
        self._history.catch_up()
        return [each for each in self._account.services() if each.status == status and fnmatchcase(each.name, pattern)]

    def _amend(self, service: str, **values: object) -> None:
        earlier = self.scenario.services.get(service, ServiceRule()).model_dump()
        rule = ServiceRule.model_validate(earlier | {key: value for key, value in values.items() if value is not None})
        self.scenario.services.pop(service, None)
        self.scenario.services[service] = rule
        for each in self._existing(service, "DRAINING"):
            draining.plan_drain(self._account, each)
