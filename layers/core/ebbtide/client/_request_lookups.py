"""Variables whose values other tools keep: SSM parameters, and CloudFormation's and Terraform's outputs."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from ebbtide.aws.calls import call
from ebbtide.client._errors import is_denial
from ebbtide.client._request_guard import Guard
from ebbtide.client._request_sources import File
from ebbtide.decisions.intake import documents
from ebbtide.decisions.intake.findings import listed, nearest, shown
from ebbtide.decisions.intake.scalars import Unfit, _Flexible
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Rejected

KEYS = {"ssm": ("ssm",), "cloudformation": ("cloudformation", "output"), "terraform": ("terraform", "output")}
"""The keys of each kind of look-up."""

Session = Callable[[Guard], AbstractContextManager[None]]
"""Enters the client's session, once the guard has accepted it."""


def kind_of(definition: object) -> str | None:
    return next((kind for kind in KEYS if kind in definition), None) if isinstance(definition, dict) else None


def is_misspelt(definition: object) -> bool:
    """Return whether a mapping that is no look-up was probably meant as one."""
    if not isinstance(definition, dict) or kind_of(definition):
        return False
    if "output" in definition:
        return len(definition) <= 2
    return len(definition) == 1 and nearest(next(iter(definition)), [*KEYS, "secretsmanager"]) is not None


class LookUps:
    def __init__(self, session: Session | None) -> None:
        self.session = session
        self.guard = Guard()
        self._stacks: dict[str, Json] = {}

    def fetch(self, look_up: dict[str, str], beside: File) -> object:
        """Return the value, or raise Unfit."""
        if "terraform" in look_up:
            return _terraform_output(beside.beside(look_up["terraform"]), look_up["output"])
        if self.session is None:
            raise _failed("This needs AWS, which a rehearsal or an offline check never calls.", "")
        with self.session(self.guard):
            self.guard = Guard()  # It has passed.
            if "ssm" in look_up:
                return _parameter(look_up["ssm"])
            return self._stack_output(look_up["cloudformation"], look_up["output"])

    def _stack_output(self, stack: str, output: str) -> object:
        subject = f"The CloudFormation stack {shown(stack)}"
        if stack not in self._stacks:
            [found] = _read(subject, "cloudformation", "DescribeStacks", StackName=stack)["Stacks"]
            if found["StackStatus"] == "DELETE_COMPLETE":  # Its ARN still finds it.
                raise _failed(f"{subject} has been deleted.", "Name another.")
            self._stacks[stack] = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])}
        if output not in self._stacks[stack]:
            raise _no_output(subject, output, self._stacks[stack])
        return _Flexible(self._stacks[stack][output])  # An output is text, so templates join lists with commas.


def _parameter(name: str) -> object:
    subject = f"The SSM parameter {shown(name)}"
    if name.startswith("/aws/reference/secretsmanager/"):
        raise _secret(f"{subject} is a secret of Secrets Manager.")
    parameter = _read(subject, "ssm", "GetParameter", Name=name, WithDecryption=False)["Parameter"]
    if parameter["Type"] == "SecureString":
        raise _secret(f"{subject} is a SecureString.")
    value = _Flexible(parameter["Value"])
    return value.as_collection() if parameter["Type"] == "StringList" else value


def _read(subject: str, service: str, operation: str, **params: object) -> Json:
    try:
        return call(service, operation, **params)
    except AwsError as error:
        if is_denial(error) or not error.code.startswith(("Parameter", "Validation")):
            raise
        is_absent = error.code.endswith("NotFound") or "does not exist" in error.message
        fault = "does not exist in this account and Region." if is_absent else f"cannot be read: {error.message}"
        raise _failed(f"{subject} {fault}", "Check the name, the profile and the Region.") from None


def _terraform_output(file: File, output: str) -> object:
    write_it = "Write the file with `terraform output -json`."
    try:
        outputs = documents.parse_json(file.read())
    except Rejected as rejected:
        raise _failed(f"{file.name}: {rejected.problems[0].evidence}", write_it) from None
    if not isinstance(outputs, dict) or not all(isinstance(each, dict) for each in outputs.values()):
        raise _failed(f"{file.name} does not hold Terraform's outputs.", write_it)
    if output not in outputs:
        raise _no_output(file.name, output, outputs)
    if outputs[output].get("sensitive"):
        raise _secret(f"The output {shown(output)} in {file.name} is sensitive.")
    if outputs[output].get("value") is None:
        raise _failed(f"The output {shown(output)} in {file.name} has no value.", write_it)
    return outputs[output]["value"]


def _no_output(subject: str, output: str, known: Iterable[str]) -> Unfit:
    meant = nearest(output, known)
    remedy = f"Did you mean {meant}?" if meant else f"It has: {listed(known) or 'none'}."
    return _failed(f"{subject} has no output {shown(output)}.", remedy)


def _failed(evidence: str, remedy: str) -> Unfit:
    return Unfit(Code.LOOKUP_FAILED, evidence, f"{remedy} --var NAME=VALUE takes the place of a look-up.".strip())


def _secret(evidence: str) -> Unfit:
    remedy = "A request is stored and shown. Put the secret's ARN under the container's secrets, for ECS to read."
    return Unfit(Code.SECRET_LOOKUP, evidence, remedy)
