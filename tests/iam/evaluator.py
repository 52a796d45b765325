"""Asks @cloud-copilot/iam-simulate, which knows AWS's Service Authorization Reference and nothing of the sandbox."""

import json
import re
import subprocess
from pathlib import Path

_TAGGING = {"elasticloadbalancing:AddTags", "elasticloadbalancing:RemoveTags"}
"""Classic load balancers have actions of the same names, and the evaluator's data keeps only their resource type."""


def evaluate(requests):
    """Return each request's answer: its `verdict`, any `misfit` with the reference, and its `unsupportedKeys`."""
    by_policy = {}
    for request in requests:
        by_policy.setdefault(request.statements, []).append(request)
    questions = [
        [json.loads(statements), [_question(each) for each in group]] for statements, group in by_policy.items()
    ]
    command = ["node", Path(__file__).with_name("evaluate.mjs")]
    reply = subprocess.run(command, input=json.dumps(questions), stdout=subprocess.PIPE, text=True, check=True)
    asked = (request for group in by_policy.values() for request in group)
    answers = dict(zip(asked, json.loads(reply.stdout), strict=True))
    for request, answer in answers.items():
        is_of_a_route = re.search(":(targetgroup|listener-rule)/", request.resource)
        if request.action in _TAGGING and is_of_a_route and answer["misfit"] == "no.resource.types":
            answer["misfit"] = None
    return answers


def _question(request):
    context = json.loads(request.context)
    return {"caller": request.caller, "action": request.action, "resource": request.resource, "context": context}
