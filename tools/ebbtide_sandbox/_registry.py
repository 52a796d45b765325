"""ECR repositories of any account and Region, whose digests are those that the model of ECS pulls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from ebbtide_sandbox.calls import ACCOUNT, REGION, AwsFault, Call, Json
from ebbtide_sandbox.iam.needs import Need

_IMAGE = r"(?P<name>(?P<owner>\d{12})\.dkr\.ecr\.(?P<region>[\w-]+)\.amazonaws\.com/(?P<repository>[^:@]+)):(?P<tag>.+)"
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_INDEX = "application/vnd.oci.image.index.v1+json"


@dataclass
class _Repository:
    images: dict[str, Json] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    is_shared: bool = False


class Registry:
    """A repository of the sandbox's own account and Region that nothing was pushed to here is moto's."""

    def __init__(self, ecs: Any) -> None:
        self._ecs = ecs
        self._repositories: dict[tuple[str, str, str], _Repository] = {}

    def push(self, image: str, behaviour: str = "healthy", architectures: Sequence[str] = (), **more: object) -> str:
        """Push new bytes under a tag, which behave as in `set_image`, and return the image by its digest.

        With `architectures` the tag names an index, and each of them has an untagged manifest.
        """
        repository, parts = self._find(image)
        self._ecs.set_image(image, behaviour, **more)
        digest = repository.tags[parts["tag"]] = self._ecs.digest_of(image)
        self._ecs.set_image(f"{parts['name']}@{digest}", behaviour, **more)
        children = ("sha256:" + sha256(f"{digest} {each}".encode()).hexdigest() for each in architectures)
        for each, kind in (
            dict.fromkeys(children, _MANIFEST) | {digest: _INDEX if architectures else _MANIFEST}
        ).items():
            repository.images[each] = {"imageDigest": each, "imageManifestMediaType": kind, "imageStatus": "ACTIVE"}
        return f"{parts['name']}@{digest}"

    def archive(self, image: str) -> None:
        repository, parts = self._find(image)
        digest = repository.tags[parts["tag"]]
        repository.images[digest]["imageStatus"] = "ARCHIVED"
        for name in (image, f"{parts['name']}@{digest}"):
            self._ecs.set_image(name, "missing")

    def share(self, image: str) -> None:
        """Let the sandbox's account describe the images of another account's repository."""
        self._find(image)[0].is_shared = True

    def call(self, call: Call) -> Json | None:
        if call.operation != "DescribeImages":
            return None
        owner, region, name = place = _place(call)
        repository = self._repositories.get(place)
        if owner != ACCOUNT and not (repository and repository.is_shared):
            message = "User is not authorized to perform: ecr:DescribeImages because no resource-based policy allows it"
            raise AwsFault("AccessDeniedException", message)
        if repository is None:
            if region == REGION:
                return None
            raise AwsFault("RepositoryNotFoundException", f"The repository with name '{name}' does not exist")
        wanted = [
            each.get("imageDigest") or repository.tags.get(each["imageTag"], "")
            for each in call.params.get("imageIds", [])
        ]
        if not repository.images.keys() >= set(wanted):
            raise AwsFault("ImageNotFoundException", f"The image does not exist within the repository '{name}'")
        return {"imageDetails": [repository.images[each] for each in wanted or repository.images]}

    def _find(self, image: str) -> tuple[_Repository, re.Match[str]]:
        if not (parts := re.fullmatch(_IMAGE, image)):
            raise ValueError(f"{image} is not a tagged image in ECR.")
        return self._repositories.setdefault(
            (parts["owner"], parts["region"], parts["repository"]), _Repository()
        ), parts


def registry_needs(call: Call) -> Iterator[Need]:
    owner, region, name = _place(call)
    names = call.params.get("repositoryNames") or ([name] if name else [])
    arns = [f"arn:aws:ecr:{region}:{owner}:repository/{each}" for each in names]
    return (Need(f"ecr:{call.operation}", each) for each in arns or ["*"])


def _place(call: Call) -> tuple[str, str, str]:
    return call.params.get("registryId", ACCOUNT), call.region, call.params.get("repositoryName", "")
