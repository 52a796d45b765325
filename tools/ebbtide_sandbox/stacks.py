"""Deploys a SAM template: aws-sam-translator expands it, and moto's CloudFormation creates it."""

import importlib.util
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from moto.cloudformation import parsing
from moto.core.exceptions import ServiceException
from samtranslator.model.exceptions import InvalidDocumentException
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse
from werkzeug.exceptions import HTTPException

from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import Json, SandboxError
from ebbtide_sandbox.functions import Code
from ebbtide_sandbox.iam.policy import Statement, read_policy

_LOCAL_PATHS = ("CodeUri", "ContentUri", "DefinitionUri")
_LOCAL_BUCKET = "local"

# The translator warns on stderr that nobody collected its own timings.
logging.getLogger("samtranslator.metrics.metrics").setLevel(logging.ERROR)


@dataclass
class Stack:
    """What the sandbox needs to know about a stack and moto does not keep."""

    outputs: dict[str, str]
    code: dict[str, Code] = field(default_factory=dict)  # By function name.
    policies: dict[str, list[Statement]] = field(default_factory=dict)  # By role ARN.
    role_users: dict[str, tuple[str, str]] = field(default_factory=dict)  # Logical id and role, by resource ARN.


def application_root() -> Path:
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "tools").is_dir() and (checkout / "template.yaml").is_file():
        return checkout
    installed = importlib.util.find_spec("ebbtide_application")
    if installed is None or not installed.submodule_search_locations:
        raise SandboxError("The application's template is missing. Install the ebbtide package again.")
    return Path(next(iter(installed.submodule_search_locations)))


def as_text(parameters: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else _scalar_text(value)
        for name, value in parameters.items()
    }


def _scalar_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def deploy(path: Path, name: str, parameters: dict[str, str], fallbacks: dict[str, str]) -> Stack:
    template = yaml_parse(path.read_text())
    if not isinstance(template, dict):
        raise SandboxError(f"{path} holds no template.")
    values = _parameter_values(path, template.get("Parameters", {}), parameters, fallbacks)
    template, folders = _translate(path, template, values)
    try:
        created = backend("cloudformation").create_stack(name, json.dumps(template, default=str), values)
    except (HTTPException, ServiceException) as error:
        raise SandboxError(f"{path} cannot be deployed: {getattr(error, 'message', error)}") from error
    stack = Stack({output.key: str(output.value) for output in created.output_map.values() if output})
    _read_resources(stack, template["Resources"], created.resource_map, folders)
    return stack


def _parameter_values(path: Path, declared: Json, given: dict[str, str], fallbacks: dict[str, str]) -> dict[str, str]:
    if unknown := sorted(given.keys() - declared.keys()):
        raise SandboxError(f"{path} has no parameter {', '.join(unknown)}.")
    # Defaults are passed as values because moto splits a list only then.
    defaults = as_text({name: spec["Default"] for name, spec in declared.items() if "Default" in spec})
    values = {name: value for name, value in (defaults | fallbacks | given).items() if name in declared}
    if missing := sorted(declared.keys() - values.keys()):
        raise SandboxError(f"{path} needs a value for {', '.join(missing)}.")
    return values


def _translate(path: Path, template: Json, values: dict[str, str]) -> tuple[Json, dict[str, Path]]:
    """The translator insists on packaged files, so local paths pass through it as S3 keys."""
    local: list[Path] = []
    sections = [resource.get("Properties", {}) for resource in template.get("Resources", {}).values()]
    for properties in [*sections, *template.get("Globals", {}).values()]:
        for key in _LOCAL_PATHS:
            if isinstance(properties.get(key), str) and not properties[key].startswith("s3://"):
                local.append((path.parent / properties[key]).resolve())
                properties[key] = f"s3://{_LOCAL_BUCKET}/{len(local) - 1}"
    try:
        translated = Translator({}, Parser()).translate(template, dict(values))
    except InvalidDocumentException as error:
        raise SandboxError(f"{path} is invalid: {' '.join(cause.message for cause in error.causes)}") from error

    folders = {}
    for logical_id, resource in translated["Resources"].items():
        properties = resource.get("Properties", {})
        if properties.get("DefinitionS3Location", {}).get("Bucket") == _LOCAL_BUCKET:
            definition = local[int(properties.pop("DefinitionS3Location")["Key"])]
            properties["DefinitionString"] = json.dumps(yaml_parse(definition.read_text()))
        elif resource["Type"] == "AWS::Lambda::Function":
            if properties["Code"].get("S3Bucket") == _LOCAL_BUCKET:
                folders[logical_id] = local[int(properties["Code"]["S3Key"])]
            properties["Code"] = {"ZipFile": "# The sandbox runs the source files."}
    return translated, folders


def _read_resources(stack: Stack, declared: Json, resources: Any, folders: dict[str, Path]) -> None:
    def of_type(*kinds: str) -> list[tuple[str, Any, Json]]:
        return [
            (logical_id, resources[logical_id], parsing.clean_json(resource.get("Properties", {}), resources))
            for logical_id, resource in declared.items()
            if resource["Type"] in kinds and resources[logical_id] is not None
        ]

    for logical_id, function, _ in of_type("AWS::Lambda::Function"):
        stack.code[function.function_name] = Code(logical_id, folders.get(logical_id))
        stack.role_users[function.function_arn] = logical_id, function.role
    for logical_id, machine, _ in of_type("AWS::StepFunctions::StateMachine"):
        stack.role_users[machine.arn] = logical_id, machine.roleArn

    shared = of_type("AWS::IAM::ManagedPolicy", "AWS::IAM::Policy")
    for _, role, properties in of_type("AWS::IAM::Role"):
        policies = properties.get("Policies", []) + [
            attached
            for _, policy, attached in shared
            if role.name in attached.get("Roles", [])
            or getattr(policy, "arn", None) in properties.get("ManagedPolicyArns", [])
        ]
        stack.policies[role.arn] = [s for policy in policies for s in read_policy(policy["PolicyDocument"])]
