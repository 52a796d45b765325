"""What is particular to schedules."""

import time
from datetime import UTC, datetime

from tests.driver import codes
from tests.stacks import like, web_stack


def shop(tag="v1", schedule="rate(10 minutes)", name="shop", task="report", **keys):
    return web_stack(tag, name=name) | {"tasks": [like(task, schedule=schedule, **keys)]}


def jobs(sandbox):
    return [(each["outcome"], *(p["code"] for p in each["problems"])) for each in sandbox.published("Job Finished")]


def test_each_firing_runs_the_release_that_serves_once_however_often_it_is_delivered(sandbox):
    sandbox.schedules.duplicate_deliveries(1)
    sandbox.given(shop())
    assert sandbox.started() == []

    sandbox.advance(660)
    sandbox.given(shop("v2"))
    sandbox.advance(600)

    assert (sandbox.started(), jobs(sandbox)) == ([("web:v1", "report"), ("web:v2", "report")], [("SUCCEEDED",)] * 2)


def test_a_schedule_fires_in_its_time_zone(sandbox):
    hour = datetime.fromtimestamp(time.time() + 7200, UTC).hour
    sandbox.given(shop(schedule=f"cron(0 {(hour + 9) % 24} * * ? *)", timeZone="Asia/Tokyo"))

    assert sandbox.until(lambda: jobs(sandbox), 3 * 3600)

    assert sandbox.published("Job Finished")[0]["requestId"].endswith(f"T{hour:02}:00:00Z")


def test_a_late_firing_is_skipped_and_published(sandbox):
    sandbox.schedules.delay_deliveries(1000)
    sandbox.given(shop(schedule="rate(1 hour)"))

    sandbox.advance(4700)

    assert (sandbox.started(), jobs(sandbox)) == ([], [("REJECTED", "FiringTooLate")])


def test_an_operators_disabling_survives_deploys_and_a_rollback(sandbox):
    sandbox.given(shop())
    scheduler = sandbox.client("scheduler")
    found = scheduler.get_schedule(GroupName="ebbtide", Name="shop.report")
    kept = {key: found[key] for key in ("Name", "GroupName", "ScheduleExpression", "Target", "FlexibleTimeWindow")}
    scheduler.update_schedule(**kept, State="DISABLED")

    result = sandbox.given(shop("v2", "rate(5 minutes)"))
    assert sandbox.schedules.all()["shop.report"]["ScheduleExpression"] == "rate(5 minutes)"
    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    sandbox.advance(1500)

    assert (sandbox.schedules.all()["shop.report"]["State"], jobs(sandbox)) == ("DISABLED", [])
    assert [(each.resource, each.field, each.kept) for each in result.drift] == [("schedule/report", "state", True)]


def test_a_schedule_goes_with_its_task_without_prune(sandbox):
    sandbox.given(web_stack())
    sandbox.given(shop("v2"))
    assert sandbox.act("rollback").outcome == "SUCCEEDED"
    assert sandbox.schedules.all() == {}

    sandbox.given(shop("v3"))
    sandbox.given(web_stack("v3"))
    assert sandbox.schedules.all() == {}


def test_a_teardown_removes_schedules_first_and_a_disown_says_that_it_does(sandbox):
    sandbox.given(shop())
    since = len(sandbox.calls)
    assert sandbox.teardown().outcome == "SUCCEEDED"
    operations = [call.operation for call in sandbox.calls[since:]]
    assert operations.index("DeleteSchedule") < operations.index(sandbox.ecs_writes(since)[0].operation)

    sandbox.given(shop())
    disowned = sandbox.act("disown")
    assert (codes(disowned.warnings), sandbox.schedules.all()) == (["ScheduleRemoved"], {})


def test_long_names_stay_apart(sandbox):
    request = shop(name="s" * 40)
    sandbox.given(request | {"tasks": [like("t" * 63 + last, schedule="rate(1 day)") for last in "ab"]})

    assert len(sandbox.schedules.all()) == 2
