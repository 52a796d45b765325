"""Registering, tagging and deregistering scalable targets."""

from ebbtide_sandbox._constraints import MOST_TAGS, check_tags
from ebbtide_sandbox._scaling import policies
from ebbtide_sandbox._scaling.account import Account, Target, check_bounds, identity, invalid, not_found
from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Json

ARN_PREFIX = f"arn:aws:application-autoscaling:{REGION}:{ACCOUNT}:scalable-target/"
LINKED_SERVICE = "ecs.application-autoscaling.amazonaws.com"
_LINKED_ROLE = "AWSServiceRoleForApplicationAutoScaling_ECSService"
LINKED_ROLE_ARN = f"arn:aws:iam::{ACCOUNT}:role/aws-service-role/{LINKED_SERVICE}/{_LINKED_ROLE}"

_BOUNDS = ("MinCapacity", "MaxCapacity")
_SUSPENSIONS = ("DynamicScalingInSuspended", "DynamicScalingOutSuspended", "ScheduledScalingSuspended")


def register(account: Account, params: Json) -> Json:
    account.service(params["ResourceId"])
    target = account.targets.get(params["ResourceId"])
    if target and params.get("Tags"):
        raise invalid("The scalable target that you tried to tag already exists. To update its tags, use TagResource.")
    target = target or _new_target(account, params)
    fields = target.fields | {key: params[key] for key in _BOUNDS if key in params}
    fields["SuspendedState"] = fields["SuspendedState"] | params.get("SuspendedState", {})
    check_bounds(fields)

    if not has_linked_role():
        role = backend("iam").create_service_linked_role(LINKED_SERVICE, "", "")
        role.name = _LINKED_ROLE  # moto guesses another name.
    target.fields = fields
    account.targets[target.id] = target
    account.pull_count_into_bounds(target)
    return {"ScalableTargetARN": target.arn}


def deregister(account: Account, params: Json) -> Json:
    if params["ResourceId"] not in account.targets:
        raise not_found("scalable target registered", params)
    remove(account, params["ResourceId"])
    return {}


def remove(account: Account, resource_id: str) -> None:
    if target := account.targets.pop(resource_id, None):
        for policy in target.policies.values():
            policies.delete_alarms(policy)
        for timer in target.timers.values():
            timer.cancel()


def has_linked_role() -> bool:
    return any(role.name == _LINKED_ROLE for role in backend("iam").roles.values())


def tag(account: Account, params: Json) -> Json:
    target = _tagged_target(account, params)
    _check_tags(params["Tags"])
    if len(target.tags | params["Tags"]) > MOST_TAGS:
        raise AwsFault("TooManyTagsException", f"A scalable target can have no more than {MOST_TAGS} tags.")
    target.tags |= params["Tags"]
    return {}


def untag(account: Account, params: Json) -> Json:
    target = _tagged_target(account, params)
    target.tags = {key: value for key, value in target.tags.items() if key not in params["TagKeys"]}
    return {}


def list_tags(account: Account, params: Json) -> Json:
    return {"Tags": _tagged_target(account, params).tags}


def _new_target(account: Account, params: Json) -> Target:
    if not all(key in params for key in _BOUNDS):
        raise invalid("Minimum and maximum capacity are required when registering a new scalable target")
    tags = params.get("Tags", {})
    _check_tags(tags)
    if len(tags) > MOST_TAGS:
        raise invalid(f"A scalable target can have no more than {MOST_TAGS} tags.")
    now = account.scheduler.now
    fields = identity(params) | {
        "ScalableTargetARN": f"{ARN_PREFIX}0ec5{account.random.getrandbits(128):032x}",
        "RoleARN": LINKED_ROLE_ARN,  # AWS uses the linked role whichever one the caller names.
        "SuspendedState": dict.fromkeys(_SUSPENSIONS, False),
        "CreationTime": now,
    }
    return Target(fields, tags, visible_from=now + account.scenario.scaling.lag_seconds)


def _check_tags(tags: dict[str, str]) -> None:
    check_tags(tags, "ValidationException")
    if not all(value.strip() for value in tags.values()):
        raise invalid("Tag values cannot be blank.")


def _tagged_target(account: Account, params: Json) -> Target:
    target = account.target_with_arn(params["ResourceARN"])
    if target is None:
        raise AwsFault("ResourceNotFoundException", f"No scalable target has the ARN {params['ResourceARN']}")
    return target
