"""Warnings of the images that `pinImages` or a promotion leaves as they are."""

from collections.abc import Iterator

from ebbtide.decisions._image_keys import by_family, references
from ebbtide.decisions.live import images_of, short_name
from ebbtide.decisions.preflight.images import _in_ecr
from ebbtide.model._codes import Code
from ebbtide.model.request import Request
from ebbtide.model.result import Problem


def unpinned(stack: Request) -> Iterator[Problem]:
    """`stack` has been pinned already."""
    for definition in stack.task_definitions:
        if tagged := sorted({image for image in images_of(definition).values() if "@" not in image}):
            evidence = f"Only an image in a private ECR registry can be pinned, which leaves {', '.join(tagged)}."
            yield _not_pinned(definition["family"], evidence, "Write the digest yourself, or copy the image to ECR.")
    for reference in sorted(set(references(stack).values()) - {each["family"] for each in stack.task_definitions}):
        evidence = "The request does not define this task definition, so its images stay as they are."
        yield _not_pinned(short_name(reference), evidence, "Add it to taskDefinitions.")


def of_promotion(images: dict[str, str], stack: Request, account: str) -> Iterator[Problem]:
    """A promotion is known by its keys, which all say whether they name a service or a task."""
    if not images or any(key.count("/") < 2 for key in images):
        return
    promoted = by_family(images, stack)
    for definition in stack.task_definitions:
        family = definition["family"]
        if left := [name for name in images_of(definition) if f"{family}/{name}" not in promoted]:
            yield Problem(
                code=Code.NOT_PROMOTED,
                resource=f"task-definition/{family}",
                evidence=f"The promotion has no image for these containers, which keep theirs: {', '.join(left)}.",
                remedy="If they should move too, give the source a service or task with the same names.",
            )
    for owner in sorted({found["owner"] for found in map(_in_ecr, images.values()) if found} - {account}):
        yield Problem(
            code=Code.FOREIGN_REGISTRY,
            resource=f"stack/{stack.stack}",
            evidence=f"No image is copied, so the stack will pull from the registry of the account {owner}.",
            remedy="Let the execution roles pull from there, and keep that account from expiring these digests.",
        )


def _not_pinned(name: str, evidence: str, remedy: str) -> Problem:
    return Problem(code=Code.IMAGE_NOT_PINNED, resource=f"task-definition/{name}", evidence=evidence, remedy=remedy)
