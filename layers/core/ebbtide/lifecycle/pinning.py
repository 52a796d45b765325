"""`pinImages`: replacing the tags of ECR images with the digests that they stand for now."""

import copy
from functools import partial

from ebbtide.aws.calls import _call_in
from ebbtide.decisions.preflight.images import _in_ecr
from ebbtide.model._codes import Code
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Pause, Rejected
from ebbtide.model.request import Request
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run

_PATIENCE_SECONDS = 120
"""A mistyped Region never answers, and the run holds the lock meanwhile."""


def with_digests(run: Run, stack: Request) -> Request:
    """Each tag is resolved once, so that all its users get the same bytes however often the plan pauses."""
    definitions = copy.deepcopy(stack.task_definitions)
    problems = []
    for definition in definitions:
        for container in definition["containerDefinitions"]:
            image = _in_ecr(container["image"])
            is_meant = not run.request.images or container["image"] in run.request.images.values()
            if image is None or image["digest"] or not is_meant:
                continue
            where = image["owner"], image["region"], image["repository"], image["tag"] or "latest"
            found = run.remember(f"pin {' '.join(where)}", partial(_look_up, run, *where))
            if "digest" in found:
                container["image"] = f"{image[0][: image.end('repository')]}@{found['digest']}"
            else:
                evidence = f"The image {image[0]} (container {container['name']}) {found['evidence']}."
                resource = f"task-definition/{definition['family']}"
                problems.append(Problem(**found | {"resource": resource, "evidence": evidence}))
    if problems:
        raise Rejected(*problems)
    return (
        stack if definitions == stack.task_definitions else stack.model_copy(update={"task_definitions": definitions})
    )


def _look_up(run: Run, owner: str, region: str, repository: str, tag: str) -> Json:
    """Return the digest, or the parts of a problem. For a multi-architecture image, ECR answers with its index."""
    params = {"registryId": owner, "repositoryName": repository, "imageIds": [{"imageTag": tag}]}
    try:
        details = _call_in(region, "ecr", "DescribeImages", **params)["imageDetails"]
    except Pause as pause:
        if region == run.account.region:
            raise
        if not pause.code.startswith("UnrecognizedClient") and run.seconds_waited() < _PATIENCE_SECONDS:
            raise
        return _unreadable(f"ECR does not answer this account in {region}", "Check that Region's name, and enable it")
    except AwsError as error:
        if error.code not in ("ImageNotFoundException", "RepositoryNotFoundException"):
            is_own = owner == run.account.id
            grant = "the installation" if is_own else f"the account {run.account.id}, in the repository's policy"
            return _unreadable(f"ECR refused DescribeImages ({error.code})", f"Allow ecr:DescribeImages to {grant}")
        details = []
    if not details:
        remedy = "Push it, or correct its repository or tag. A pull-through cache has a tag only after its first pull."
        return {"code": Code.IMAGE_NOT_FOUND, "evidence": "is not in ECR", "remedy": remedy}
    if details[0].get("imageStatus", "ACTIVE") != "ACTIVE":
        remedy = "Restore the image in ECR and wait until it is active, or name another."
        return {"code": Code.IMAGE_NOT_FOUND, "evidence": "is archived", "remedy": remedy}
    run.note(run.resource, f"{repository}:{tag} is {details[0]['imageDigest']}")
    return {"digest": details[0]["imageDigest"]}


def _unreadable(cause: str, remedy: str) -> Json:
    remedy += ", or write the image's digest yourself."
    return {"code": Code.CANNOT_PIN_IMAGE, "evidence": f"cannot be pinned: {cause}", "remedy": remedy}
