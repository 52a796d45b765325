"""Three days of a preview that nobody closes."""

from tests.kinds.routed import answer
from tests.scenarios.test_recipes import previews, run_step, what_is_left  # noqa: F401

HOUR = 3600


def test_a_preview_sleeps_at_night_and_leaves_nothing_when_it_expires(previews):  # noqa: F811
    run_step("Deploy", "opened")  # At 13:00 in Oslo.

    previews.advance(10 * HOUR)
    assert (
        previews.ecs.service("previews", "web-pr-7")["runningCount"],
        answer(previews, "pr-7.preview.example.com"),
    ) == (0, 503)
    previews.advance(10 * HOUR)
    assert answer(previews, "pr-7.preview.example.com") == {"shop-pr-7:1"}
    previews.advance(53 * HOUR)

    assert what_is_left(previews) == []
