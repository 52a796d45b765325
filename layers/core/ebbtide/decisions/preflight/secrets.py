"""Secrets Manager secrets and SSM parameters. Only their existence is checked; no value is ever read."""

import re
from collections.abc import Iterator

from ebbtide.decisions.preflight import logs
from ebbtide.decisions.preflight.terms import (
    JUST_CREATED,
    Account,
    Doubt,
    Facts,
    Kind,
    Reference,
    Subject,
    Workload,
    arn_out_of_reach,
)
from ebbtide.model._codes import Code

_SECRET_ARN = r"(?P<arn>arn:[^:]+:secretsmanager:[^:]*:[^:]*:secret:[^:]+)(:[^:]*(:(?P<stage>[^:]*).*)?)?"
_PARAMETER = r"(?a)(?P<arn>arn:[^:]+:ssm:[^:]*:[^:]*:parameter/)?/?(?P<name>[\w./-]+)(:[\w.-]+)?"
_SECRET_BY_WAY_OF_SSM = r"(arn:[^:]+:ssm:[^:]*:[^:]*:parameter)?/aws/reference/secretsmanager/([^:]+).*"


def references(workload: Workload, account: Account) -> Iterator[Reference]:
    for container in workload.definition.get("containerDefinitions", []):
        owner = f"container {container.get('name')}"
        for secret in container.get("secrets", []):
            yield from _source(secret.get("valueFrom", ""), f"{secret.get('name')} of {owner}", account)
        if credentials := container.get("repositoryCredentials", {}).get("credentialsParameter"):
            use = f"repositoryCredentials of {owner}"
            if credentials.startswith("arn:"):
                yield from _source(credentials, use, account)
            else:
                # Here alone, a bare name means Secrets Manager.
                yield Reference(Subject(Kind.SECRET, credentials), f"secret {credentials} ({use})")
    for owner, configuration in logs.configurations(workload):
        for option in configuration.get("secretOptions", []):
            yield from _source(option.get("valueFrom", ""), f"log option {option.get('name')} of {owner}", account)


def _source(text: str, use: str, account: Account) -> Iterator[Reference]:
    text = text.strip()
    if secret := re.fullmatch(_SECRET_ARN, text):
        yield Reference(
            Subject(Kind.SECRET, secret["arn"]),
            f"secret {secret['arn']} ({use})",
            needs=secret["stage"] or "",
            out_of_reach=arn_out_of_reach(text, "secretsmanager", account),
        )
    elif secret := re.fullmatch(_SECRET_BY_WAY_OF_SSM, text):
        far = arn_out_of_reach(text, "ssm", account) if secret[1] else ""
        yield Reference(Subject(Kind.SECRET, secret[2]), f"secret {secret[2]} ({use})", out_of_reach=far)
    elif parameter := re.fullmatch(_PARAMETER, text):
        # AWS's public parameters are in no account's listing.
        if not parameter["name"].startswith("aws/"):
            far = arn_out_of_reach(text, "ssm", account) if parameter["arn"] else ""
            yield Reference(Subject(Kind.PARAMETER, parameter["name"]), f"parameter {text} ({use})", out_of_reach=far)
    else:
        # The text is not repeated: it may be the secret itself, pasted in the wrong place.
        why = "it reads as neither a Secrets Manager ARN nor an SSM parameter's name or ARN"
        yield Reference(Subject(Kind.PARAMETER), f"the source of {use}", out_of_reach=why)


def verdict(reference: Reference, facts: Facts) -> Iterator[Doubt]:
    found = facts[reference.subject]
    label = reference.label
    if found.get("missing"):
        hint = "correct the name"
        if reference.subject.kind is Kind.PARAMETER:
            hint += " (a Secrets Manager secret needs its ARN here)"
        yield Doubt(Code.SECRET_MISSING, f"{label} does not exist", f"Create it, or {hint}. {JUST_CREATED}", True)
    elif found.get("deleted"):
        remedy = "Bring it back with `aws secretsmanager restore-secret`, or name another."
        yield Doubt(Code.SECRET_MISSING, f"{label} is scheduled for deletion", remedy, True)
    elif "stages" in found and (stage := reference.needs or "AWSCURRENT") not in found["stages"]:
        # A rotation, or the tool that made the secret, may be about to supply it.
        remedy = "Store a value under that stage before tasks start."
        yield Doubt(Code.SECRET_MISSING, f"{label} has no version at stage {stage}", remedy)
