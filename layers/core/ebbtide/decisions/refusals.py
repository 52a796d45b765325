"""Problems for calls that AWS refused, and for steps that crashed."""

import json
from contextlib import suppress

from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Denied, NotYetVisible
from ebbtide.model.result import Problem

_ECS_RESOURCES = ("stack/", "cluster/", "service/", "task/", "task-definition/")


def refusal(error: AwsError, fallback_resource: str) -> Problem:
    if isinstance(error, Denied):
        code = Code.INSTALLATION_DENIED
        remedy = (
            "Check the installation's PassableRoleArns and its parameters that start with Allowed, "
            "and any service control policy or permissions boundary."
        )
    elif isinstance(error, NotYetVisible) and (error.resource or "stack/").startswith(_ECS_RESOURCES):
        code = Code.RESOURCE_NOT_VISIBLE
        remedy = (
            "A new role or listener takes a moment to reach ECS, but this lasted minutes. Check that the role exists "
            "and trusts ECS, and that the target group is attached to a load balancer."
        )
    elif error.code == "UnsupportedFeatureException":
        code = Code.UNSUPPORTED_IN_REGION
        remedy = "Use a launch type or feature that this Region has, or another Region."
    else:
        code = Code.REFUSED_BY_AWS
        remedy = "Correct what AWS names, then send the request again."
    return Problem(code=code, resource=error.resource or fallback_resource, evidence=str(error), remedy=remedy)


def unavailable(resource: str, evidence: str) -> Problem:
    remedy = "AWS kept throttling or failing this call. Send the request again later."
    return Problem(code=Code.AWS_UNAVAILABLE, resource=resource, evidence=evidence, remedy=remedy)


def crash(resource: str, caught: Json) -> Problem:
    """Return the problem for a step that crashed. `caught` is what a state machine's Catch hands on."""
    cause = str(caught.get("Cause") or "")
    with suppress(ValueError, TypeError, KeyError):
        cause = str(json.loads(cause)["errorMessage"])
    return Problem(
        code=Code.INTERNAL_ERROR,
        resource=resource,
        evidence=f"A step ended with {caught.get('Error') or 'an error'}: {cause[:1000]}",
        remedy="Search the installation's logs for this run's id. Sending the request again is safe.",
    )
