"""Reads a request: its own fields and options, and what each action may carry."""

import re
from collections.abc import Callable
from typing import Any, get_args

from pydantic import ValidationError

from ebbtide.decisions.intake import names
from ebbtide.decisions.intake._on_call import as_labels, read_subject
from ebbtide.decisions.intake.documents import check_bounds
from ebbtide.decisions.intake.findings import ROOT, Findings, child, listed, shown
from ebbtide.decisions.intake.placeholders import environment_warnings
from ebbtide.decisions.intake.scalars import (
    Unfit,
    _as_collection,
    _as_moment,
    as_boolean,
    as_choice,
    as_integer,
    as_text,
    is_null,
    wrong_type,
)
from ebbtide.decisions.intake.stack import read_stack
from ebbtide.decisions.shapes import input_shape
from ebbtide.model._codes import Code
from ebbtide.model.base import Document, Json
from ebbtide.model.errors import Rejected
from ebbtide.model.request import STACK_NAME, Action, Options, Request
from ebbtide.model.result import Problem

_Readers = dict[str, Callable[[Any], Any]]

_ROLLOUT_OPTIONS = (
    "dryRun",
    "timeoutSeconds",
    "onFailure",
    "prune",
    "allowReplace",
    "force",
    "preflight",
    "plan",
    "reveal",
)
_RELEASE_OPTIONS = ("bakeSeconds", "alarms", "pinImages", "protect", "overrideFreeze")
OPTIONS_BY_ACTION: dict[str, tuple[str, ...]] = {
    "deploy": (
        *_ROLLOUT_OPTIONS,
        "preserve",
        "adopt",
        "keepRevisions",
        "expiresAfterSeconds",
        "skipTasks",
        *_RELEASE_OPTIONS,
    ),
    "rollback": (*_ROLLOUT_OPTIONS, "only", "freeze", "to"),
    "teardown": ("dryRun", "timeoutSeconds", "evict", "releaseInstances", "skipTasks", "force", "plan"),
    "run": ("timeoutSeconds",),
    "restart": ("dryRun", "timeoutSeconds", "only", "plan"),
    "scale": ("dryRun", "timeoutSeconds", "plan"),
    "disown": ("dryRun", "plan"),
}
_SECTIONS = ("cluster", "taskDefinitions", "services", "tasks", "logGroups", "capacityProviders")
_SIGNS_OF_A_DEFINITION = {
    "containerdefinitions": ("a task definition", "taskDefinitions"),
    "servicename": ("a service", "services"),
    "service": ("a service", "services"),
    "failures": ("the output of a describe call", "services"),
    "deploymentconfiguration": ("a service", "services"),
    "schedulingstrategy": ("a service", "services"),
    "desiredcount": ("a service", "services"),
    "taskdefinition": ("a task definition", "taskDefinitions"),
    "image": ("a container", "taskDefinitions"),
    "resources": ("a CloudFormation template", "taskDefinitions"),
}


class Invalid(Rejected):
    """The request has problems. Its warnings come too, so that its author can fix everything at once."""

    def __init__(self, problems: list[Problem], warnings: list[Problem]) -> None:
        super().__init__(*problems)
        self.warnings = warnings


def read_request(document: object, *, default_action: Action = "deploy") -> Request:
    """Return the normalised request, or raise Rejected with every problem found."""
    check_bounds(document)
    findings = Findings()
    given = _known(_a_request(document), Request, "", findings)
    readers: _Readers = {"version": _version, "action": _action, "stack": _stack, "requestedAt": _as_moment}
    readers |= {"requestId": as_text, "reason": as_text, "labels": as_labels}
    fields: Json = {"action": default_action} | _read_fields(given, readers, "", findings)
    if "stack" not in fields:
        findings.add(Code.MISSING_FIELD, "stack", "The request names no stack.", "Set stack, such as shop-staging.")
    action = fields["action"] if findings.is_whole("action") else None
    if "options" in given:
        fields["options"] = _read_options(given["options"], action, findings)
    if fields.get("options", {}).get("overrideFreeze") and not fields.get("reason", "").strip():
        findings.add(Code.MISSING_FIELD, "reason", "overrideFreeze needs a reason.", "Say why this cannot wait.")
    fields |= read_subject(given, action, findings)
    content = [key for key in (*_SECTIONS, "images") if given.get(key, []) not in ([], {}, "")]
    if action in ("deploy", None):
        fields |= _read_deploy(given, content, action, findings)
    elif content:
        evidence = f"{action} works from what Ebbtide has recorded, so it takes no {', '.join(content)}."
        remedy = f'Send only {{"action": "{action}", "stack": "{fields.get("stack", "NAME")}"}}, and any options.'
        findings.add(Code.NOT_FOR_THIS_ACTION, content[0], evidence, remedy)
    try:
        request = Request.model_validate(fields)
    except ValidationError as error:
        for detail in error.errors():
            if detail["type"] != "missing":
                path = ".".join(map(str, detail["loc"]))
                findings.add(Code.INVALID_VALUE, path, f"{detail['msg']}.", "Write a value within that limit.")
        raise Rejected(*findings.problems) from None
    if findings.problems:
        raise Invalid(findings.problems, environment_warnings(request))
    return request


def _a_request(document: object) -> Json:
    if not isinstance(document, dict):
        evidence = wrong_type(document, "a request, which is a mapping").evidence
        remedy = "Start with stack and cluster. A list of containers belongs in an entry of taskDefinitions."
        raise Rejected(Problem(code=Code.NOT_A_REQUEST, resource=ROOT, evidence=evidence, remedy=remedy))
    keys = {str(key).lower() for key in document}
    for sign, (what, section) in _SIGNS_OF_A_DEFINITION.items():
        if sign in keys and "stack" not in keys:
            remedy = f"Write a request with stack and cluster, and list this under {section} (in the CLI: file: PATH)."
            evidence = f"This is {what}, not a request."
            raise Rejected(Problem(code=Code.NOT_A_REQUEST, resource=ROOT, evidence=evidence, remedy=remedy))
    return {key: value for key, value in document.items() if key != "$schema"}


def _known(given: Json, model: type[Document], path: str, findings: Findings) -> Json:
    known = [field.alias or name for name, field in model.model_fields.items()]
    for key in given:
        if key not in known and model is Request and key in _option_readers():
            findings.add(Code.UNKNOWN_KEY, key, f"{key} is an option.", "Move it under options.")
        elif key not in known:
            findings.unknown_key(path, str(key), known)
    return {key: value for key, value in given.items() if key in known and not is_null(value)}


def _read_fields(given: Json, readers: _Readers, path: str, findings: Findings) -> Json:
    fields = {}
    for key, value in given.items():
        try:
            if key in readers:
                fields[key] = readers[key](value)
        except Unfit as unfit:
            findings.lose(unfit.code, child(path, key), unfit.evidence, unfit.remedy)
    return fields


def _version(value: object) -> int:
    if (version := as_integer(value)) != 1:
        raise Unfit(Code.INVALID_VALUE, f"This Ebbtide reads version 1, not {version}.", "Write 1, or upgrade Ebbtide.")
    return version


def _action(value: object) -> str:
    """Return the action. It must be spelled exactly, because messages are routed by it before they are read."""
    if (action := as_choice(value, get_args(Action))) != value:
        raise Unfit(Code.INVALID_VALUE, f"{shown(as_text(value))} is not an action.", f"Did you mean {action}?")
    return action


def _stack(value: object) -> str:
    if not re.fullmatch(STACK_NAME, name := as_text(value)):
        remedy = "Use 1 to 40 lower-case letters, digits and hyphens, starting with a letter or digit."
        raise Unfit(Code.INVALID_NAME, f"{shown(name)} is not a valid stack name.", remedy)
    return name


def _texts(value: object) -> list[str]:
    if not isinstance(value := _as_collection(value), list):
        raise wrong_type(value, "a list", "Write it as [first, second].")
    texts = [as_text(item) for item in value]
    if not all(texts):
        raise Unfit(Code.INVALID_VALUE, "An entry is empty.", "Fill it in, or remove it.")
    return texts


def preservable_fields() -> list[str]:
    return [key for key in input_shape("CreateService").members if key not in ("cluster", "serviceName", "clientToken")]


def _preserve(value: object) -> list[str]:
    return [as_choice(field, preservable_fields()) for field in _texts(value)]


def _only(value: object) -> list[str]:
    if not (services := _texts(value)):
        raise Unfit(Code.INVALID_VALUE, "The list is empty.", "Name the services, or leave it out to mean all.")
    return services


def _option_readers() -> _Readers:
    by_type: dict[object, Callable[[Any], Any]] = {bool: as_boolean, int: as_integer, int | None: as_integer}
    by_type[str | None] = as_text
    readers = {
        field.alias or name: by_type.get(field.annotation, _texts) for name, field in Options.model_fields.items()
    }
    on_failure = get_args(Options.model_fields["on_failure"].annotation)
    return readers | {"onFailure": lambda value: as_choice(value, on_failure), "preserve": _preserve, "only": _only}


def _read_options(value: object, action: str | None, findings: Findings) -> Json:
    if not isinstance(value, dict):
        findings.lose(
            Code.WRONG_TYPE, "options", wrong_type(value, "a mapping").evidence, "Write it as {dryRun: true}."
        )
        return {}
    given = _known(value, Options, "options", findings)
    for key in given:
        if action and key not in OPTIONS_BY_ACTION.get(action, ()):
            actions = listed(name for name, options in OPTIONS_BY_ACTION.items() if key in options)
            evidence = f"{key} does not apply to {action}, only to: {actions}."
            findings.lose(Code.NOT_FOR_THIS_ACTION, f"options.{key}", evidence, "Remove it.")
    return _read_fields(given, _option_readers(), "options", findings)


def _read_deploy(given: Json, content: list[str], action: str | None, findings: Findings) -> Json:
    if "images" in content:
        if content != ["images"]:
            evidence = f"images changes the stack's current request, so it cannot come with {', '.join(content[:-1])}."
            findings.add(
                Code.NOT_FOR_THIS_ACTION, "images", evidence, "Send images alone, or put them in taskDefinitions."
            )
        return {"images": _read_images(given["images"], findings)}
    if action and "cluster" not in content and findings.is_whole("images"):
        remedy = "Set cluster to an existing cluster's name, or to {clusterName: NAME} for one that the stack owns."
        findings.lose(Code.MISSING_FIELD, "cluster", "A deploy needs a cluster; `default` is never assumed.", remedy)
    return read_stack({key: value for key, value in given.items() if key != "cluster" or key in content}, findings)


def _read_images(value: object, findings: Findings) -> dict[str, str]:
    form = "Write it as {FAMILY/CONTAINER: IMAGE}."
    if not isinstance(value, dict):
        findings.lose(Code.WRONG_TYPE, "images", wrong_type(value, "a mapping").evidence, form)
        return {}
    given = {str(key): None if is_null(image) else image for key, image in value.items()}
    images: dict[str, str] = _read_fields(given, dict.fromkeys(given, as_text), "images", findings)
    for key, image in images.items():
        if not re.fullmatch(f"((service|task)/)?{names.NAME}/{names.NAME}", key):
            findings.add(Code.INVALID_NAME, child("images", key), f"{shown(key)} does not name a container.", form)
        names.check_image(image, child("images", key), findings)
    return images
