"""Tags: their rules, and the three calls that work on any resource."""

import unicodedata

from ebbtide_sandbox.ecs.account import Account
from ebbtide_sandbox.ecs.resources import Cluster, Service, Tags, arn_of
from ebbtide_sandbox.ecs.world import Json, invalid

MOST_TAGS = 50


def read_tags(params: Json) -> Tags:
    tags: Tags = {}
    for tag in params.get("tags", []):
        key, value = tag.get("key", ""), tag.get("value", "")
        if not 1 <= len(key) <= 128 or len(value) > 256:
            raise invalid("Tag keys must have 1 to 128 characters, and values at most 256.")
        if not all(unicodedata.category(c)[0] in "LZN" or c in "_.:/=+-@" for c in key + value):
            raise invalid(
                "Some tags contain invalid characters. "
                "Valid characters: UTF-8 letters, spaces, numbers and _ . / = + - : @."
            )
        if key.lower().startswith("aws:") or value.lower().startswith("aws:"):
            raise invalid("Tags cannot start with the reserved prefix aws:.")
        if key in tags:
            raise invalid("Multiple tags contain the same key.")
        tags[key] = value
    _check_count(tags)
    return tags


def tag_list(tags: Tags) -> list[Json]:
    return [{"key": key, "value": value} for key, value in tags.items()]


def tag_resource(account: Account, params: Json) -> Json:
    tags, added = _tags_of(account, params["resourceArn"]), read_tags(params)
    if not added:
        raise invalid("Tags can not be empty.")
    _check_count(tags | added)
    tags.update(added)
    return {}


def untag_resource(account: Account, params: Json) -> Json:
    tags = _tags_of(account, params["resourceArn"])
    for key in params["tagKeys"]:
        tags.pop(key, None)
    return {}


def list_tags_for_resource(account: Account, params: Json) -> Json:
    return {"tags": tag_list(_tags_of(account, params["resourceArn"]))}


def _check_count(tags: Tags) -> None:
    if len(tags) > MOST_TAGS:
        raise invalid(f"A resource can have at most {MOST_TAGS} tags.")


def _tags_of(account: Account, arn: str) -> Tags:
    prefix = arn_of("").removesuffix("/")
    match arn.removeprefix(prefix).split("/") if arn.startswith(prefix) else []:
        case ["cluster", name]:
            return _while_active(account, account.cluster({"cluster": name}), "cluster")
        case ["service", cluster, name]:
            return _while_active(account, account.service({"cluster": cluster, "service": name}), "service")
        case ["service" | "task" | "container-instance", _]:
            raise invalid("Long arn format must be used for tagging operations")
        case ["task-definition", name] if ":" in name and (definition := account.task_definition(name)):
            return definition.tags
        case ["capacity-provider", name] if name in account.providers:
            account.touch(account.providers[name])
            return account.providers[name].tags
        case ["task", cluster, name] if task := account.cluster({"cluster": cluster}).tasks.get(name):
            return task.tags
        case ["container-instance", cluster, name] if host := account.cluster({"cluster": cluster}).instances.get(name):
            return host.tags
    raise invalid("The specified resource could not be found.")


def _while_active(account: Account, resource: Cluster | Service, kind: str) -> Tags:
    if resource.status == "INACTIVE":
        raise invalid(f"The specified {kind} is inactive. Specify an active {kind} and try again.")
    account.touch(resource)
    return resource.tags
