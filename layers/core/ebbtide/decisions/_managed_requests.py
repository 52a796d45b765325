"""Which requests can stand for a stack in CloudFormation or Terraform."""

from ebbtide.decisions.explanation import printable
from ebbtide.decisions.intake.documents import parse_document
from ebbtide.decisions.intake.reader import read_request
from ebbtide.model._codes import Code
from ebbtide.model.errors import Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem


def read_managed_request(document: object, stack: str | None) -> Request:
    """Return the request, or raise Rejected. `stack` is the one that the tool's resource already stands for."""
    request = read_request(parse_document(document) if isinstance(document, str) else document)
    once = "It holds for one run, and the tool may send this request again."
    faults = [
        (request.action != "deploy", "action", f"This must be a deploy, and is a {request.action}."),
        (request.images, "images", "It describes no whole stack, yet deleting the resource would tear one down."),
        (request.options.dry_run, "options.dryRun", "The tool would report a stack that was never deployed."),
        (request.options.plan, "options.plan", once),
        (request.request_id, "requestId", once),
        (request.requested_at, "requestedAt", once),
    ]
    remedy = "Give a whole deploy request without it. The CLI sends the other kinds."
    problems = [
        Problem(code=Code.NOT_FOR_THIS_ACTION, resource=path, evidence=evidence, remedy=remedy)
        for is_faulty, path, evidence in faults
        if is_faulty
    ]
    if stack is not None and request.stack != stack:
        evidence = f"This resource stands for the stack {stack}, and cannot become {request.stack}."
        remedy = f"Put {stack} back. For another stack, add another resource; removing this one tears {stack} down."
        problems.append(Problem(code=Code.INVALID_VALUE, resource="stack", evidence=evidence, remedy=remedy))
    if problems:
        raise Rejected(*problems)
    return request


def explain_refusal(refusal: Rejected) -> str:
    lines = ["The request was refused, and nothing was changed."]
    for problem in refusal.problems:
        lines += [f"{problem.resource}: {problem.code}", f"  Seen: {problem.evidence}", f"  To do: {problem.remedy}"]
    return printable("\n".join(lines))
