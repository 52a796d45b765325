"""The scaling model as others see it: the API, and ways for tests to look without making a call."""

from collections.abc import Callable
from copy import deepcopy

from ebbtide_sandbox._constraints import check_request
from ebbtide_sandbox._scaling import actions, listings, policies, targets
from ebbtide_sandbox._scaling.account import DIMENSION, NAMESPACE, Account, Target, invalid
from ebbtide_sandbox.calls import Json

_OPERATIONS: dict[str, Callable[[Account, Json], Json]] = {
    "RegisterScalableTarget": targets.register,
    "DeregisterScalableTarget": targets.deregister,
    "TagResource": targets.tag,
    "UntagResource": targets.untag,
    "ListTagsForResource": targets.list_tags,
    "PutScalingPolicy": policies.put,
    "DeleteScalingPolicy": policies.delete,
    "PutScheduledAction": actions.put,
    "DeleteScheduledAction": actions.delete,
    "DescribeScalableTargets": listings.describe_targets,
    "DescribeScalingPolicies": listings.describe_policies,
    "DescribeScheduledActions": listings.describe_actions,
}


class Scaling:
    def __init__(self, account: Account) -> None:
        self._account = account

    def call(self, operation: str, params: Json) -> Json | None:
        """Answer a call about ECS services, and leave any other to moto."""
        if operation not in _OPERATIONS or params.get("ServiceNamespace", NAMESPACE) != NAMESPACE:
            return None
        check_request("application-autoscaling", operation, params, "ValidationException")
        if params.get("ScalableDimension", DIMENSION) != DIMENSION:
            raise invalid("Unsupported service namespace, resource type or scalable dimension")
        return _OPERATIONS[operation](self._account, params)

    def service_deleted(self, cluster: str, service: str) -> None:
        targets.remove(self._account, f"service/{cluster}/{service}")

    def lag(self, seconds: float) -> None:
        """Hide each target that is created from now on for this long. 0 ends it."""
        self._account.scenario.scaling.lag_seconds = seconds

    def echo_defaults(self, on: bool = True) -> None:
        """Say whether a policy is read back with the defaults of the fields that it omits."""
        self._account.scenario.scaling.echoes_defaults = on

    def target(self, cluster: str, service: str) -> Json | None:
        """Return the target as DescribeScalableTargets shows it, with `Tags`, even while it lags."""
        target = self._find(cluster, service)
        return None if target is None else _with_tags(target)

    def targets(self) -> list[Json]:
        return [_with_tags(target) for target in self._account.targets.values()]

    def policies(self, cluster: str, service: str) -> dict[str, Json]:
        target = self._find(cluster, service)
        found = target.policies if target else {}
        return {name: deepcopy(policies.view(self._account, policy)) for name, policy in found.items()}

    def actions(self, cluster: str, service: str) -> dict[str, Json]:
        target = self._find(cluster, service)
        return deepcopy(target.actions) if target else {}

    def _find(self, cluster: str, service: str) -> Target | None:
        return self._account.targets.get(f"service/{cluster}/{service}")


def _with_tags(target: Target) -> Json:
    return deepcopy(target.fields | {"Tags": target.tags})
