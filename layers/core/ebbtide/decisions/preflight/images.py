"""Images in the account's own ECR registry. Other registries need credentials that Ebbtide does not hold."""

import re
from collections.abc import Iterator

from ebbtide.decisions.preflight.terms import Account, Doubt, Facts, Kind, Reference, Subject, Workload, elsewhere
from ebbtide.model._codes import Code

_ECR_IMAGE = (
    r"(?P<owner>\d{12})\.dkr[.-]ecr(-fips)?\.(?P<region>[a-z0-9-]+)\.(amazonaws\.com(\.cn)?|on\.aws)"
    r"/(?P<repository>[^:@]+)(:(?P<tag>[^@]+))?(@(?P<digest>.+))?"
)
_CACHE_RULES = Subject(Kind.CACHE_RULES)


def _in_ecr(image: str) -> re.Match[str] | None:
    return re.fullmatch(_ECR_IMAGE, image)


def references(workload: Workload, account: Account) -> Iterator[Reference]:
    for container in workload.definition.get("containerDefinitions", []):
        if image := _in_ecr(container.get("image", "")):
            # A pull goes by the digest, and ignores a tag beside it.
            version = f"@{image['digest']}" if image["digest"] else f":{image['tag'] or 'latest'}"
            yield Reference(
                Subject(Kind.IMAGE, image["repository"] + version),
                f"image {image[0]} (container {container.get('name')})",
                out_of_reach=elsewhere(account, owner=image["owner"], region=image["region"]),
            )


def is_in_regional_ecr(image: str, account: Account) -> bool:
    match = _in_ecr(image)
    return match is not None and match["region"] == account.region


def follow_ups(facts: Facts) -> set[Subject]:
    """Return ECR's cache rules as a further look-up if an image is missing, since its first pull may fetch it."""
    any_missing = any(subject.kind is Kind.IMAGE and found.get("missing") for subject, found in facts.items())
    return {_CACHE_RULES} if any_missing else set()


def verdict(reference: Reference, facts: Facts) -> Iterator[Doubt]:
    image = facts[reference.subject]
    label = reference.label
    if image.get("archived"):
        yield Doubt(Code.IMAGE_NOT_FOUND, f"{label} is archived", "Restore the image in ECR, or name another.", True)
    if not image.get("missing"):
        return
    evidence = f"{label} is not in ECR" + (": there is no such repository" if image.get("noRepository") else "")
    remedy = "Push the image, or correct its repository, tag or digest."
    rules = facts[_CACHE_RULES]
    if "unchecked" in rules:
        evidence += f". A pull-through cache may still supply it; its rules are hidden: {rules['unchecked']}"
        yield Doubt(Code.IMAGE_NOT_FOUND, evidence, remedy)
    elif any(prefix == "ROOT" or reference.subject.name.startswith(f"{prefix}/") for prefix in rules["prefixes"]):
        evidence += ". A pull-through cache rule covers it, so the first pull may fetch it"
        yield Doubt(Code.IMAGE_NOT_FOUND, evidence, "Check that the upstream registry has this image.")
    else:
        yield Doubt(Code.IMAGE_NOT_FOUND, evidence, remedy, True)
