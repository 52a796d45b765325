"""Tags of balancers, listeners, rules and target groups."""

from ebbtide_sandbox._balancers import held
from ebbtide_sandbox._balancers.held import INVALID, elb
from ebbtide_sandbox._constraints import MOST_TAGS, check_tags
from ebbtide_sandbox.calls import AwsFault, Json

MOST_ARNS = 20
_FINDERS = {
    "loadbalancer": held.balancer,
    "listener": held.listener,
    "listener-rule": held.rule,
    "targetgroup": held.group,
}


def of(arn: str) -> dict[str, str]:
    return dict(elb().tagging_service.get_tag_dict_for_resource(arn))


def given(params: Json) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value") or "" for tag in params.get("Tags", [])}


def checked(params: Json, existing: dict[str, str] | None = None) -> list[Json]:
    tags = given(params)
    if len(tags) < len(params.get("Tags", [])):
        raise AwsFault("DuplicateTagKeys", "A tag key was specified more than once")
    check_tags(tags, INVALID)
    if len(tags | (existing or {})) > MOST_TAGS:
        raise AwsFault("TooManyTags", f"A resource can have no more than {MOST_TAGS} tags")
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def add(params: Json) -> Json:
    for arn, tags in {arn: checked(params, of(arn)) for arn in _resources(params)}.items():
        elb().tagging_service.tag_resource(arn, tags)
    return {}


def remove(params: Json) -> Json:
    for arn in _resources(params):
        elb().tagging_service.untag_resource_using_names(arn, params["TagKeys"])
    return {}


def describe(params: Json) -> Json:
    return {"TagDescriptions": [{"ResourceArn": arn, "Tags": of(arn)} for arn in _resources(params)]}


def _resources(params: Json) -> list[str]:
    arns: list[str] = params["ResourceArns"]
    if not 0 < len(arns) <= MOST_ARNS:
        raise AwsFault(INVALID, f"Between 1 and {MOST_ARNS} resource ARNs must be specified")
    for arn in arns:
        find = _FINDERS.get(arn.rpartition(":")[2].partition("/")[0])
        if find is None:
            raise AwsFault(INVALID, f"'{arn}' is not a valid resource ARN")
        find(arn)
    return arns
