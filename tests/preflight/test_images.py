import json

import pytest

REGISTRY = "123456789012.dkr.ecr.us-east-1.amazonaws.com"


@pytest.fixture
def digest(world):
    world.ecr.create_repository(repositoryName="shop/web")
    manifest = {"schemaVersion": 2, "mediaType": "application/vnd.docker.distribution.manifest.v2+json", "layers": []}
    pushed = world.ecr.put_image(repositoryName="shop/web", imageTag="v1", imageManifest=json.dumps(manifest))
    return pushed["image"]["imageId"]["imageDigest"]


def test_a_pushed_image_passes_by_tag_or_digest(world, digest):
    for version in (":v1", f"@{digest}", f":moved-on@{digest}"):
        assert world.check({"image": f"{REGISTRY}/shop/web{version}"}) == []
    assert world.calls == ["DescribeImages"] * 3


@pytest.mark.parametrize(
    "image",
    [
        f"{REGISTRY}/shop/web:v2",
        f"{REGISTRY}/shop/web",
        f"{REGISTRY}/shop/web:v1@sha256:{'0' * 64}",
        f"{REGISTRY}/shop/wbe:v1",
        "123456789012.dkr-ecr.us-east-1.on.aws/shop/web:v2",
        "123456789012.dkr.ecr-fips.us-east-1.amazonaws.com/shop/web:v2",
    ],
)
def test_an_image_that_was_never_pushed_is_rejected(world, digest, image):
    assert world.check({"image": image}) == ["ImageNotFound rejects"]
    assert image in world.problems[0].evidence


def test_an_archived_image_is_rejected(world):
    world.replies["DescribeImages"] = {"imageDetails": [{"imageStatus": "ARCHIVED"}]}
    assert world.check({"image": f"{REGISTRY}/web:old"}) == ["ImageNotFound rejects"]


def test_other_registries_are_left_alone(world):
    for image in ("nginx:1", "public.ecr.aws/nginx/nginx", "registry.example.com:5000/web:v1"):
        assert world.check({"image": image}) == []
    assert world.calls == []


@pytest.mark.parametrize(
    ("prefix", "verdict"), [("hub", "warns"), ("ROOT", "warns"), ("hu", "rejects"), ("quay", "rejects")]
)
def test_only_a_matching_pull_through_rule_excuses_an_absent_image(world, prefix, verdict):
    world.replies["DescribePullThroughCacheRules"] = {"pullThroughCacheRules": [{"ecrRepositoryPrefix": prefix}]}
    assert world.check({"image": f"{REGISTRY}/hub/library/nginx:1"}) == [f"ImageNotFound {verdict}"]


def test_an_absent_image_is_not_certain_while_the_cache_rules_are_hidden(world):
    world.refuse("DescribePullThroughCacheRules")
    assert world.check({"image": f"{REGISTRY}/hub/nginx:1"}) == ["ImageNotFound warns"]
