"""Works out which AWS call an HTTP request is."""

import functools
import json
import re
from typing import Any
from urllib.parse import parse_qsl, unquote

import botocore.session
from botocore.exceptions import UnknownServiceError

from ebbtide_sandbox.calls import REGION, AwsFault, Json
from ebbtide_sandbox.wire import Request

_SIGNED_FOR = re.compile(r"Credential=[^/]*/[^/]*/[^/]*/([a-z0-9-]+)/")
_SERVICES = {"states": "stepfunctions", "elasticloadbalancing": "elbv2", "monitoring": "cloudwatch"}
_CLASSIC_ELB_VERSION = "2012-06-01"


def describe(method: str, target: str, headers: dict[str, str], body: bytes) -> Request:
    """All services share one address, so the signature's scope says which is meant."""
    lowered = {name.lower(): value for name, value in headers.items()}
    path, _, query = target.partition("?")
    signed = _SIGNED_FOR.search(lowered.get("authorization") or unquote(query))
    service = _SERVICES.get(signed[1], signed[1]) if signed else "s3"
    params: Json = dict(parse_qsl(query, keep_blank_values=True))
    if "x-amz-target" in lowered:
        protocol, operation, params = "json", lowered["x-amz-target"].rpartition(".")[2], _json_object(body)
    elif lowered.get("smithy-protocol") == "rpc-v2-cbor":
        protocol, operation = "smithy-rpc-v2-cbor", path.rpartition("/")[2]
    elif (protocol := _model(service).protocol).startswith("rest"):
        operation, params = _rest_operation(service, method, path, params, lowered)
    else:
        params |= parse_qsl(body.decode(errors="replace"))
        protocol, operation = "ec2" if service == "ec2" else "query", params.get("Action", "")
        if service == "elbv2" and params.get("Version") == _CLASSIC_ELB_VERSION:
            service = "elb"
    model = _model(service)
    if operation not in model.operation_names or protocol not in model.metadata.get("protocols", [model.protocol]):
        raise AwsFault("UnknownOperationException", f"{service} has no {protocol} operation {operation!r}.")
    if service == "scheduler":  # Its model and IAM read the members by boto3's names.
        members = model.operation_model(operation).input_shape.members
        names = {member.serialization.get("name"): name for name, member in members.items()}
        params = {names.get(key, key): value for key, value in params.items()} | _json_object(body)
    host = f"{model.endpoint_prefix}.{REGION}.amazonaws.com"
    return Request(service, operation, protocol, params, method, host, target, headers, body)


def _json_object(body: bytes) -> Json:
    try:
        document = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise AwsFault("SerializationException", "The body is not a JSON object.")
    return document


@functools.cache
def _model(service: str) -> Any:
    try:
        return botocore.session.get_session().get_service_model(service)
    except UnknownServiceError:
        raise AwsFault("UnknownOperationException", f"The sandbox has no service {service}.") from None


def _rest_operation(service: str, method: str, path: str, query: Json, headers: dict[str, str]) -> tuple[str, Json]:
    for name, pattern, markers in _rest_routes(service, method):
        if (found := pattern.fullmatch(path)) and all(marker in query or marker in headers for marker in markers):
            return name, query | {key: unquote(value) for key, value in found.groupdict().items()}
    return "", query


@functools.cache
def _rest_routes(service: str, method: str) -> list[tuple[str, re.Pattern[str], list[str]]]:
    """Each operation's path, and the query keys and headers that tell it from others. The most specific is first."""
    routes = []
    for name in _model(service).operation_names:
        operation = _model(service).operation_model(name)
        if operation.http["method"] != method or operation.deprecated:
            continue
        path, _, query = operation.http["requestUri"].partition("?")
        path = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", re.sub(r"\{(\w+)\+\}", r"(?P<\1>.+)", path))
        markers = [key for key, _ in parse_qsl(query, keep_blank_values=True)]
        for member in operation.input_shape.required_members if operation.input_shape else []:
            where = operation.input_shape.members[member].serialization
            if where.get("location") in ("querystring", "header"):
                markers.append(where["name"].lower() if where["location"] == "header" else where["name"])
        routes.append((name, re.compile(path.rstrip("/") + "/?"), markers))
    return sorted(routes, key=lambda route: -len(route[2]))
