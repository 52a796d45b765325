"""The source of a promotion: whether its release has proved itself, and the digests that it runs."""

import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile

from ebbtide.aws import ecs
from ebbtide.client import _status
from ebbtide.client._errors import InvalidRequest, refusal
from ebbtide.client._installation import Installation
from ebbtide.client._status import StackStatus
from ebbtide.decisions import live
from ebbtide.model._codes import Code
from ebbtide.model.records import Release, StackHead, StackState
from ebbtide.model.result import Outcome, Problem


@dataclass(frozen=True)
class Promotion:
    images: dict[str, str]
    labels: dict[str, str]


@dataclass(frozen=True)
class _Container:
    image: str
    digest: str | None


def read(source: Installation, stack: str, soak: timedelta, run_id: str | None, without: Collection[str]) -> Promotion:
    state = source.store.documents.state(stack)
    status = _status.one_stack(source, stack)
    head = source.store.stacks.head(stack)  # Last, so that a run which began meanwhile is seen.
    if head.is_locked(time.time()):
        doing = "is still baking" if head.is_baking else "has not ended"
        remedy = f"Wait for it with `ebbtide history {stack} --follow`."
        raise InvalidRequest(_not_ready(f"stack/{stack}", f"Its run {head.lock_run_id} {doing}.", remedy))
    if not state.releases or not status.release or head.is_given_up:
        raise refusal(Code.NO_RELEASE, f"stack/{stack}", "It has no release to promote.", "Deploy it first.")
    release = state.releases[-1]
    if run_id not in (None, release.run_id, release.first_run_id, release.deployed_by):
        evidence = f"Its release is that of the run {release.deployed_by}, not of {run_id}."
        raise InvalidRequest(_not_ready(f"stack/{stack}", evidence, "Promote that one, or roll the source back."))
    if (status.last_effective_run.outcome if status.last_effective_run else status.last_outcome) == Outcome.FAILED:
        remedy = f"See `ebbtide history {stack}`, and promote after a run that succeeds."
        raise InvalidRequest(_not_ready(f"stack/{stack}", "Its last run has failed.", remedy))
    if release.has_skipped_tasks:
        evidence = "Its release was deployed with skipTasks, so its tasks have passed nothing."
        raise InvalidRequest(_not_ready(f"stack/{stack}", evidence, "Deploy it again without that."))
    if problems := [*_unhealthy(status, release, without)] or [*_too_young(source, head, status, release, soak)]:
        raise InvalidRequest(*problems)
    images = _by_digest(stack, _without(_containers(source, stack, state), without))
    labels = {key: text for key, text in status.release.labels.items() if key == "commit"}
    return Promotion(images, labels | {"promotedFrom": f"{stack} {release.deployed_by}"})


def _unhealthy(status: StackStatus, release: Release, without: Collection[str]) -> Iterator[Problem]:
    services = {each.service: each for each in status.services}
    remedy = f"See `ebbtide status {status.stack}`, and promote once its release serves well."
    for name in release.services:
        found = services.get(name)
        if found is None or found.health != "healthy":
            evidence = f"In {status.stack} it is {found.health if found else 'missing'}."
            yield _not_ready(f"service/{name}", evidence, remedy)
        elif not found.running and name not in without:
            evidence = f"In {status.stack} it runs no tasks, so nothing shows that it works."
            yield _not_ready(f"service/{name}", evidence, f"Scale it up, or promote with `--without {name}`.")
        elif found.task_definition != release.revisions.get(name, found.task_definition):
            evidence = f"In {status.stack} it runs {live.short_name(found.task_definition or '')}, not its release."
            yield _not_ready(f"service/{name}", evidence, remedy)


def _too_young(
    source: Installation, head: StackHead, status: StackStatus, release: Release, soak: timedelta
) -> Iterator[Problem]:
    """Count from the start of the bake, or else the end of the run. A later deployment starts the count again."""
    run_id = release.first_run_id or release.run_id
    record = source.store.runs.get(head.stack, run_id)
    starts = [each.serving_since.timestamp() for each in status.services if each.serving_since]
    if head.baking_run_id == run_id:
        starts.append(head.baking_since)
    elif record:
        starts.append(record.finished_at or time.time())
    starts += _scaled_up_from_zero(source, head.stack, time.time() - soak.total_seconds())
    served = timedelta(seconds=max(0, int(time.time() - max(starts, default=0))))
    if served < soak:
        evidence = f"Its release has served for {served}, and must for {soak}."
        yield _not_ready(f"stack/{head.stack}", evidence, f"Promote it in {soak - served}.")


def _scaled_up_from_zero(source: Installation, stack: str, since: float) -> Iterator[float]:
    for record in takewhile(lambda each: each.started_at >= since, source.store.runs.history(stack)):
        is_scale = record.action == "scale" and not record.is_dry_run
        result = source.store.documents.result(record.run_id) if is_scale else None
        details = (detail for change in (result.changes if result else []) for detail in change.details)
        if any(each.field == "desiredCount" and each.before == 0 for each in details):
            yield record.started_at


def _containers(source: Installation, stack: str, state: StackState) -> dict[str, _Container]:
    """Return the release's containers, under `service/NAME/CONTAINER` and `task/NAME/CONTAINER`."""
    release = state.releases[-1]
    result = source.store.documents.result(release.run_id)
    serving = {each.service: each for each in result.serving if each.images} if result else {}
    running = _running_digests(state)
    owners: dict[str, dict[str, _Container]] = {}
    by_revision = {}
    for name, arn in release.revisions.items():
        found = serving.get(name)
        images = found.images if found and found.task_definition == arn else {}
        # A restart pulls a tag again. Bytes that differ from the release's have passed nothing.
        digests = dict(found.digests.items() & running.get(name, {}).items()) if found else {}
        containers = {each: _Container(image, digests.get(each)) for each, image in images.items()}
        owners[f"service/{name}"] = by_revision[arn] = containers
    for name, task in (release.task_images or {}).items():
        own = {each: _Container(image, None) for each, image in task.images.items()}
        owners[f"task/{name}"] = by_revision.get(task.revision, own)
    if release.task_images is None or not all(owners.values()):
        evidence = "The images of its release are not on record."
        raise refusal(Code.DIGEST_UNKNOWN, f"stack/{stack}", evidence, "Deploy it again, with pinImages.")
    return {f"{owner}/{name}": each for owner, containers in owners.items() for name, each in containers.items()}


def _running_digests(state: StackState) -> dict[str, dict[str, str]]:
    arns = {
        name: ecs.service_revision_arn(service["clusterArn"], name, deployment["id"])
        for name, service in ecs.describe_services(state.cluster or "", state.releases[-1].revisions).items()
        if (deployment := live.primary(service))
    }
    revisions = ecs.describe_service_revisions(arns.values())
    images = {name: revisions.get(arn, {}).get("containerImages", []) for name, arn in arns.items()}
    return {
        name: {each.get("containerName", ""): each.get("imageDigest", "") for each in images[name]} for name in arns
    }


def _without(containers: dict[str, _Container], names: Collection[str]) -> dict[str, _Container]:
    kept = dict(containers)
    for name in names:
        matches = {key for key in containers if f"{key.partition('/')[2]}/".startswith(f"{name}/")}
        if not matches:
            evidence = f"The source has no service, task or container {name}."
            raise refusal(Code.UNKNOWN_CONTAINER, "without", evidence, "Write NAME or NAME/CONTAINER.")
        kept = {key: each for key, each in kept.items() if key not in matches}
    return kept


def _by_digest(stack: str, containers: dict[str, _Container]) -> dict[str, str]:
    images, problems = {}, []
    for key, each in containers.items():
        if "@" in each.image:
            images[key] = each.image
        elif each.digest:
            images[key] = re.sub(r":[^/:]+$", "", each.image) + f"@{each.digest}"
        else:
            resource, _, name = key.rpartition("/")
            evidence = f"In {stack}, the container {name} names {each.image}, and which bytes passed is not known."
            remedy = f"Deploy {stack} with pinImages or a digest, or promote with `--without {key.partition('/')[2]}`."
            problems.append(Problem(code=Code.DIGEST_UNKNOWN, resource=resource, evidence=evidence, remedy=remedy))
    if problems:
        raise InvalidRequest(*problems)
    return images


def _not_ready(resource: str, evidence: str, remedy: str) -> Problem:
    return Problem(code=Code.SOURCE_NOT_READY, resource=resource, evidence=evidence, remedy=remedy)
