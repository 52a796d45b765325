"""The three Describe calls."""

from ebbtide_sandbox._paging import page
from ebbtide_sandbox._scaling import policies
from ebbtide_sandbox._scaling.account import Account, Target, invalid
from ebbtide_sandbox.calls import Json


def describe_targets(account: Account, params: Json) -> Json:
    found = {target.id: target.fields for target in _chosen(account, params, params.get("ResourceIds"))}
    return _reply("ScalableTargets", found, params, most=50)


def describe_policies(account: Account, params: Json) -> Json:
    found = {
        f"{target.id} {name}": policies.view(account, policy)
        for target in _chosen(account, params, _one_id(params))
        for name, policy in target.policies.items()
        if name in (params.get("PolicyNames") or [name])
    }
    return _reply("ScalingPolicies", found, params, most=10)


def describe_actions(account: Account, params: Json) -> Json:
    found = {
        f"{target.id} {name}": action
        for target in _chosen(account, params, _one_id(params))
        for name, action in target.actions.items()
        if name in (params.get("ScheduledActionNames") or [name])
    }
    return _reply("ScheduledActions", found, params, most=50)


def _one_id(params: Json) -> list[str]:
    return [params["ResourceId"]] if "ResourceId" in params else []


def _chosen(account: Account, params: Json, ids: list[str] | None) -> list[Target]:
    if "ScalableDimension" in params and not ids:
        raise invalid("A scalable dimension cannot be specified without a resource ID.")
    return [target for target in account.visible_targets() if not ids or target.id in ids]


def _reply(key: str, found: dict[str, Json], params: Json, most: int) -> Json:
    size = params.get("MaxResults", most)
    if not 1 <= size <= most:
        raise invalid(f"MaxResults must be between 1 and {most}.")
    items, token = page(found, size, params.get("NextToken"), "InvalidNextTokenException")
    return {key: items} | ({"NextToken": token} if token else {})
