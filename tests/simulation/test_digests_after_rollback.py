"""A way back that needs a new deployment pulls each tag again. The result says so if that gave another image."""

import pytest

from tests.driver import codes
from tests.stacks import definition, service, stack, web_stack

SECOND_BUILD = {"environment": [{"name": "BUILD", "value": "second"}]}


def digest(sandbox):
    tasks = (each for each in sandbox.ecs.tasks("shop") if each["group"] == "service:web")
    (only,) = {each["containers"][0]["imageDigest"] for each in tasks if each["desiredStatus"] == "RUNNING"}
    return only


def assert_names_the_change(result, old, new):
    (warning,) = result.warnings
    assert (warning.code, warning.resource) == ("ImageDigestChanged", "service/web")
    assert old != new and f"container app runs example/web:prod as {new}, and ran it as {old}" in warning.evidence
    assert f"example/web@{old}" in warning.remedy


def test_an_automatic_rollback_names_a_tag_that_was_pushed_again(sandbox):
    def shop(worker, **options):
        definitions = [definition("web", "prod"), definition("worker", worker)]
        services = [service("web"), service("worker", dependsOn=["web"])]
        return stack(taskDefinitions=definitions, services=services, options=options)

    sandbox.given(shop("v1"))
    old = digest(sandbox)
    sandbox.ecs.set_image("example/web:prod")

    result = sandbox.deploy(shop("missing", force=True))

    assert result.outcome == "ROLLED_BACK"
    assert_names_the_change(result, old, digest(sandbox))


@pytest.mark.parametrize("options", [{}, {"only": ["web"]}])
def test_a_requested_rollback_names_a_tag_that_was_pushed_again(sandbox, options):
    sandbox.given(web_stack("prod"))
    old = digest(sandbox)
    sandbox.ecs.set_image("example/web:prod")
    sandbox.given(web_stack("prod", container=SECOND_BUILD))

    result = sandbox.act("rollback", **options)

    assert result.outcome == "SUCCEEDED"
    assert_names_the_change(result, old, digest(sandbox))


def test_a_return_to_the_last_success_is_compared_with_that_success(sandbox):
    sandbox.given(web_stack("prod"))
    old = digest(sandbox)
    sandbox.deploy(web_stack("missing", options={"onFailure": "leave"}))
    sandbox.ecs.set_image("example/web:prod")

    result = sandbox.deploy(web_stack("crash"))

    assert result.outcome == "ROLLED_BACK"
    assert_names_the_change(result, old, digest(sandbox))


@pytest.mark.parametrize("is_pushed_but_unreadable", [False, True])
def test_a_rollback_warns_only_of_what_it_saw(sandbox, is_pushed_but_unreadable):
    if is_pushed_but_unreadable:
        sandbox.ecs.fail("DescribeServiceRevisions", "AccessDeniedException", "not authorized", times=None)
    sandbox.given(web_stack("prod"))
    if is_pushed_but_unreadable:
        sandbox.ecs.set_image("example/web:prod")
    sandbox.given(web_stack("v2"))

    result = sandbox.act("rollback")

    assert (result.outcome, codes(result.warnings)) == ("SUCCEEDED", [])
    assert bool(result.serving[0].digests) != is_pushed_but_unreadable
