"""Reads the entries of `capacityProviders`."""

import re

from ebbtide.decisions._capacity import auto_scaling_group_name
from ebbtide.decisions.intake.cleaning import clean
from ebbtide.decisions.intake.findings import Findings, shown
from ebbtide.decisions.intake.tags import check_tags
from ebbtide.decisions.shapes import input_shape, named_shape
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_GROUP = "autoScalingGroupProvider"


def read_capacity_provider(entry: object, path: str, findings: Findings) -> Json:
    shape = input_shape("CreateCapacityProvider")
    read_only = {key.lower() for key in named_shape("CapacityProvider").members if key not in shape.members}
    keys = {str(key).lower() for key in entry} if isinstance(entry, dict) else set()
    if "managedinstancesprovider" in keys:
        evidence = (
            "Ebbtide does not own Managed Instances providers: one is created in its cluster, and goes before it."
        )
        remedy = "Create it with another tool. A service can still name it in capacityProviderStrategy."
        findings.lose(Code.INVALID_VALUE, f"{path}.managedInstancesProvider", evidence, remedy)
        return {}
    if isinstance(entry, dict):
        entry = {key: value for key, value in entry.items() if str(key).lower() not in read_only}
    provider = clean(entry, shape, path, findings, {})
    check_tags(provider, path, findings, exported="capacityproviderarn" in keys)
    name = provider.get("name", "")
    if name and not re.fullmatch(r"(?!aws|ecs|fargate)[a-z0-9_-]{1,255}", name.lower()):
        remedy = "Use letters, digits, hyphens and underscores, and do not start with aws, ecs or fargate."
        findings.add(Code.INVALID_NAME, f"{path}.name", f"{shown(name)} cannot name a capacity provider.", remedy)
    if "cluster" in provider:
        findings.add(
            Code.RESERVED_FIELD, f"{path}.cluster", "Ebbtide attaches it to the stack's cluster.", "Remove it."
        )
    if _GROUP in provider:
        _check_group(provider[_GROUP], f"{path}.{_GROUP}", findings)
    elif findings.is_whole(path):
        findings.add(Code.MISSING_FIELD, f"{path}.{_GROUP}", f"{_GROUP} is missing.", "Set its autoScalingGroupArn.")
    return provider


def check_capacity_providers(providers: list[tuple[str, Json]], cluster: object, findings: Findings) -> None:
    if providers and isinstance(cluster, str):
        evidence = (
            "Attaching a provider rewrites the cluster's list, so only a stack that owns its cluster can own one."
        )
        findings.add(Code.INVALID_VALUE, "capacityProviders", evidence, "Write cluster: {clusterName: NAME}.")
    findings.repeats("capacity provider", ((at, each.get("name")) for at, each in providers), "Keep one.")
    groups = ((at, each.get(_GROUP, {}).get("autoScalingGroupArn", "")) for at, each in providers)
    names = ((at, auto_scaling_group_name(group)) for at, group in groups)
    findings.repeats("Auto Scaling group", names, "A group can back only one provider.")


def _check_group(group: Json, path: str, findings: Findings) -> None:
    reference = group.get("autoScalingGroupArn", "")
    if reference.startswith("arn:") and auto_scaling_group_name(reference) == reference:
        evidence = f"{shown(reference)} is not the ARN of an Auto Scaling group."
        findings.add(Code.INVALID_ARN, f"{path}.autoScalingGroupArn", evidence, "Write the group's name or its ARN.")
    scaling = group.get("managedScaling", {})
    if group.get("managedTerminationProtection") == "ENABLED" and scaling.get("status") == "DISABLED":
        evidence = "Termination protection needs managed scaling."
        findings.refuse(f"{path}.managedTerminationProtection", evidence, "Set managedScaling.status: ENABLED.")
    if scaling.get("minimumScalingStepSize", 1) > scaling.get("maximumScalingStepSize", 10000):
        evidence = "minimumScalingStepSize is above maximumScalingStepSize."
        findings.refuse(f"{path}.managedScaling", evidence, "Lower the minimum, or raise the maximum.")
