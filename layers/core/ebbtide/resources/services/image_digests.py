"""The digests that services run, and whether a rollback or a restart has changed them by pulling a tag again."""

import re

from ebbtide.aws import ecs
from ebbtide.model._codes import Code
from ebbtide.model._ecs import ServiceRevision
from ebbtide.model.errors import AwsError, Pause
from ebbtide.model.journal import Journal
from ebbtide.model.result import Problem
from ebbtide.runtime.run import Run


def digest_warnings(run: Run) -> list[Problem]:
    """Name each container whose tag stands for another image than it did. A read that fails names none."""
    pairs = _redeployed(run.journal)
    if not pairs:
        return []
    arns = {name: [_revision_arn(run, name, each) for each in ids] for name, ids in pairs.items()}
    try:
        revisions = ecs.describe_service_revisions(arn for pair in arns.values() for arn in pair)
    except (AwsError, Pause):
        return []
    warnings = []
    for name, pair in arns.items():
        before, after = (_digests(revisions.get(arn, {})) for arn in pair)
        warnings += [_changed(name, *key, old, after[key]) for key, old in before.items() if after.get(key, old) != old]
    return warnings


def name_digests(run: Run) -> None:
    """Add to each service that serves the digests of its images."""
    journal = run.journal
    ids = {name: each for name, each in journal.serving_deployments.items() if name in journal.serving}
    arns = {name: _revision_arn(run, name, each) for name, each in ids.items()}
    revisions = ecs.describe_service_revisions(arns.values())
    for name, arn in arns.items():
        journal.serving[name].digests = {key[0]: each for key, each in _digests(revisions.get(arn, {})).items()}


def _revision_arn(run: Run, service: str, deployment_id: str) -> str:
    partition, region, account = run.account
    cluster = run.journal.cluster or run.state.cluster
    return ecs.service_revision_arn(f"arn:{partition}:ecs:{region}:{account}:cluster/{cluster}", service, deployment_id)


def _redeployed(journal: Journal) -> dict[str, tuple[str, str]]:
    """Return, for each service that is back on a new deployment, the id that it returned to and the new one."""
    last_success = journal.earlier_releases[-1].deployments if journal.earlier_releases else {}
    undo = {back.name: back for back in journal.undo or []}
    pairs = {}
    for rollout in journal.rollouts:
        name = rollout.name
        if name not in undo:
            is_asked_for = name in (journal.options.only or [name])
            old = journal.target_deployments.get(name) if is_asked_for else None
        elif rollout.found_healthy:
            old = next(iter(rollout.found_deployments), None)
        else:
            old = last_success.get(name)
        last = undo.get(name, rollout)
        if old and last.phase == "done" and last.deployment_id and last.deployment_id != old:
            pairs[name] = (old, last.deployment_id)
    return pairs


def _digests(revision: ServiceRevision) -> dict[tuple[str, str], str]:
    """Return the digests by container and image. ECS records none where `versionConsistency` is disabled."""
    pinned = (each for each in revision.get("containerImages", []) if each.get("imageDigest"))
    return {(each.get("containerName", ""), each.get("image", "")): each["imageDigest"] for each in pinned}


def _changed(service: str, container: str, image: str, old: str, new: str) -> Problem:
    repository = re.sub(r"(:[^/:@]+)?(@.*)?$", "", image)
    return Problem(
        code=Code.IMAGE_DIGEST_CHANGED,
        resource=f"service/{service}",
        evidence=f"The container {container} runs {image} as {new}, and ran it as {old} before. "
        "The tag was pushed again, and a new deployment has pulled it.",
        remedy=f"To run the earlier image, deploy {repository}@{old}.",
    )
