"""Names, images, ARNs and other identifiers, and the template syntax that gets left in them."""

import re

from ebbtide.decisions.intake.findings import Findings, shown
from ebbtide.model._codes import Code
from ebbtide.model.result import Problem

NAME = r"[A-Za-z0-9_-]{1,255}"
_REGION = r"([a-z]{2,4}(-[a-z]+)+-[0-9]+)?"
_ECR_HOST = r"([^./]*)\.dkr[.-]ecr(?:-fips)?\.([^./]*)\."
_IMAGE = r"(?a)[A-Za-z0-9\[][\w.:/#\[\]-]*(?<![:/])(@sha256:[0-9a-fA-F]{64})?"
_ROLE = r"(?a)(arn:[\w-]+:iam::[0-9]{12}:role/[!-~]+|[\w+=,.@/-]+)"
_OPTION_THAT_NAMES = r"(?i)(.*[_-])?(group|region|stream|bucket|arn|host|url|address|endpoint)([_-].*)?"

# Not inside a word, since .NET spells its settings' names as Logging__DEFAULT__Level.
_TOKEN = r"(?<!\w)__[A-Z][A-Z0-9_]*__(?!\w)"

_IN_IDENTIFIER = (
    r"\{[{%]|[$#%]\{|\$[(A-Za-z_]|<[^<>]*>|\{[\w.-]+\}|\[\[|\(\(|%\(|%[A-Za-z_][A-Za-z_.]*%|@[A-Z][A-Z0-9_]*@"
    f"|{_TOKEN}"
)
"""For ARNs, names and ids, which have no use for any of these characters."""

_IN_TEXT = r"\{[{%]|<%|\$\{(?:(?:var|local|module|data)\.|AWS::|env:)"
"""For paths, expressions, prefixes and the names of alarms and variables, in which almost anything can be meant."""

_IN_ROUTER_OPTION = rf"{_IN_TEXT}|<[^<>]*>|{_TOKEN}"
"""For FireLens, whose router fills in `${NAME}`, `$(tag)`, `$key['a']` and `#{...}` by itself."""


def is_service_linked(role: str) -> bool:
    return "aws-service-role/" in role or role == "AWSServiceRoleForECS"


def is_private_ecr(image: str) -> bool:
    return re.match(_ECR_HOST, image) is not None


def check_filled(text: str, path: str, findings: Findings) -> bool:
    """Return whether the text is free of template syntax."""
    return _check_syntax(_IN_IDENTIFIER, text, path, findings)


def _check_syntax(syntax: str, text: str, path: str, findings: Findings) -> bool:
    if not re.search(syntax, text):
        return True
    remedy = "Write the real value. In a file that the CLI reads, ${env:NAME} takes it from the environment."
    if "${env:" in text:
        remedy = "Only the ebbtide CLI fills in ${env:...}. Send the output of `ebbtide validate FILE --json`."
    elif "${var:" in text:
        remedy = "The ebbtide CLI fills in ${var:...}, and only in a file that has variables."
    elif re.search(r"\{\{-?\s*(must_env|env|tfstatef?|ssm|secretsmanager_arn|cfn_output|cfn_export)\b", text):
        remedy = "This is an ecspresso template: use the output of `ecspresso render`, or write ${env:NAME}."
    findings.add_root_cause(Code.PLACEHOLDER, path, f"{shown(text)} still holds a placeholder.", remedy)
    return False


def check_name(name: str, path: str, findings: Findings, longest: int = 255) -> None:
    if check_filled(name, path, findings) and not (re.fullmatch(NAME, name) and len(name) <= longest):
        remedy = f"Use 1 to {longest} letters, digits, hyphens and underscores."
        findings.add_root_cause(Code.INVALID_NAME, path, f"{shown(name)} is not a valid name.", remedy)


def check_identifier(text: str, path: str, findings: Findings) -> None:
    """Check a text that refers to a resource, by ARN or otherwise."""
    if not check_filled(text, path, findings) or not text.startswith("arn:"):
        return
    parts = text.split(":", 5)
    if len(parts) < 6 or not (parts[1] and parts[2] and parts[5]):
        remedy = "Write it as arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE."
        findings.add_root_cause(Code.INVALID_ARN, path, f"{shown(text)} is not an ARN.", remedy)
    else:
        _check_location(text, parts[3], parts[4], path, findings)


def check_text(text: str, path: str, findings: Findings) -> None:
    """Check a path, an expression or the like, which may hold almost any character."""
    _check_syntax(_IN_TEXT, text, path, findings)


def check_role(role: str, path: str, findings: Findings) -> None:
    check_identifier(role, path, findings)
    if not re.fullmatch(_ROLE, role):
        remedy = "Write a role's name, or its ARN as arn:PARTITION:iam::ACCOUNT:role/NAME."
        findings.add_root_cause(Code.INVALID_ARN, path, f"{shown(role)} does not name an IAM role.", remedy)


def check_log_option(driver: str, key: str, value: str, path: str, findings: Findings) -> None:
    """Check an option that says where logs go. Others, such as Docker's `tag`, are templates by design."""
    if not (value.startswith("arn:") or re.fullmatch(_OPTION_THAT_NAMES, key)):
        return
    if re.search(r"(?i)stream[_-](prefix|name|template)", key):
        check_text(value, path, findings)
    elif driver == "awsfirelens":
        _check_syntax(_IN_ROUTER_OPTION, value, path, findings)
    elif check_filled(value, path, findings) and key == "awslogs-region" and not re.fullmatch(_REGION, value):
        evidence = f"{shown(value)} stands where a Region belongs."
        findings.add_root_cause(Code.PLACEHOLDER, path, evidence, "Write the Region, such as us-east-1.")


def _check_location(text: str, region: str, account: str, path: str, findings: Findings) -> None:
    if not re.fullmatch(r"([0-9]{12}|aws)?", account):
        evidence = f"{shown(text)} has {shown(account)} where a 12-digit account id belongs."
        findings.add_root_cause(Code.PLACEHOLDER, path, evidence, "Write your account id.")
    elif not re.fullmatch(_REGION, region):
        evidence = f"{shown(text)} has {shown(region)} where a Region belongs."
        findings.add_root_cause(Code.PLACEHOLDER, path, evidence, "Write the Region, such as us-east-1.")


def check_image(image: str, path: str, findings: Findings) -> None:
    if not check_filled(image, path, findings):
        return
    if host := re.match(_ECR_HOST, image):
        _check_location(image, host[2], host[1], path, findings)
    if re.fullmatch(r"[A-Z][A-Z0-9_]*(:[^/]*)?", image):
        evidence = f"{shown(image)} is a placeholder: a repository's name is lower case."
        findings.add_root_cause(Code.PLACEHOLDER, path, evidence, "Write the real image.")
    elif len(image.partition("@")[0]) > 255 or "//" in image or not re.fullmatch(_IMAGE, image):
        remedy = "Write [REGISTRY/]REPOSITORY[:TAG][@sha256:DIGEST], in at most 255 characters before the digest."
        findings.add_root_cause(Code.INVALID_IMAGE, path, f"{shown(image)} is not an image reference.", remedy)


def image_problems(image: str, path: str) -> list[Problem]:
    findings = Findings()
    check_image(image, path, findings)
    return findings.problems
