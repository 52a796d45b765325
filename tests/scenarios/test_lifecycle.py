from tests.driver import codes
from tests.stacks import web_stack


def test_a_stack_is_created_repeated_updated_and_torn_down(sandbox):
    created = sandbox.deploy(web_stack("v1"))
    assert (created.outcome, created.problems) == ("SUCCEEDED", [])
    assert sandbox.images() == {"example/web:v1"}

    before = len(sandbox.calls)
    assert sandbox.deploy(web_stack("v1")).outcome == "UNCHANGED"
    assert sandbox.ecs_writes(before) == []

    updated = sandbox.deploy(web_stack("v2"))
    assert (updated.outcome, updated.problems, updated.warnings) == ("SUCCEEDED", [], [])
    assert [(each.images, each.running) for each in updated.serving] == [({"app": "example/web:v2"}, 2)]
    assert sandbox.images() == {"example/web:v2"}

    removed = sandbox.teardown()
    assert (removed.outcome, removed.problems) == ("SUCCEEDED", [])
    assert sandbox.ecs.active_clusters() == []
    assert sandbox.revisions() == []


def test_a_bad_release_is_named_and_rolled_back(sandbox):
    sandbox.given(web_stack("v1"))

    result = sandbox.deploy(web_stack("missing"))

    assert (result.outcome, codes(result.problems)) == ("ROLLED_BACK", ["ImageNotFound"])
    assert sandbox.images() == {"example/web:v1"}
