"""What holds for every simple kind. A new kind adds its row to rows.py."""

import boto3
import pytest

from ebbtide.client import Client
from ebbtide.resources.simple.kinds import KINDS
from ebbtide_sandbox import AwsFault, Kill, LostReply
from tests.driver import codes
from tests.kinds.rows import OURS, ROWS, is_write, refuse, writes


def name_of(row):
    return row.IMPORT_AS


@pytest.fixture(params=ROWS, ids=name_of)
def row(request, sandbox):
    request.param.prepare(sandbox)
    return request.param


with_tags = pytest.mark.parametrize("row", [row for row in ROWS if row.TAKES_TAGS], indirect=True, ids=name_of)


def change_of(result, row):
    return next((each.change for each in result.changes if each.resource == row.RESOURCE), None)


def test_every_kind_has_a_row():
    assert [row.RESOURCE.partition("/")[0] for row in ROWS] == [kind.PREFIX for kind in KINDS]


def test_a_resource_is_planned_created_left_alone_and_torn_down(sandbox, row):
    first = row.VALUES[0]

    plan = sandbox.deploy(row.request(first, options={"dryRun": True}))
    assert (change_of(plan, row), row.read(sandbox)) == ("create", None)

    sandbox.given(row.request(first, {"team": "a"}))
    assert row.read(sandbox) == row.holding(first, {"team": "a"})

    since = len(sandbox.calls)
    repeat = sandbox.deploy(row.request(first, {"team": "a"}))
    assert (repeat.outcome, writes(sandbox, since), repeat.drift) == ("UNCHANGED", [], [])
    assert row.RESOURCE in repeat.unchanged

    assert change_of(sandbox.teardown(dryRun=True), row) == "delete"
    assert row.read(sandbox)
    gone = sandbox.teardown()
    assert (gone.outcome, change_of(gone, row), row.read(sandbox)) == ("SUCCEEDED", "delete", None)


@with_tags
def test_named_wins_no_longer_named_is_reset_and_never_named_stays(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.request(first, {"team": "a", "old": "x"}))
    row.tag(sandbox, {"operator": "kim"})
    since = len(sandbox.calls)

    result = sandbox.given(row.request(second, {"team": "b"}))

    assert row.read(sandbox) == row.holding(second, {"team": "b", "operator": "kim"})
    assert [(each.resource, sorted(each.fields)) for each in result.changes] == [
        (row.RESOURCE, sorted([row.FIELD, "tags.old", "tags.team"]))
    ]
    assert [call for call in sandbox.ecs_writes(since) if not is_write(call)] == []


def test_drift_is_reported_and_corrected(sandbox, row):
    first, second, _ = row.VALUES
    client = Client(session=boto3.Session())
    sandbox.given(row.request(first))
    assert client.status("shop").drift == []

    row.set(sandbox, second)
    assert [(each.resource, each.field) for each in client.status("shop").drift] == [(row.RESOURCE, row.FIELD)]
    result = sandbox.given(row.request(first))
    assert [(each.field, each.kept) for each in result.drift] == [(row.FIELD, False)]
    assert row.read(sandbox) == row.holding(first)

    row.delete(sandbox)
    assert [(each.resource, each.field) for each in client.status("shop").drift] == [(row.RESOURCE, "exists")]
    assert change_of(sandbox.given(row.request(first)), row) == "create"
    assert row.read(sandbox) == row.holding(first)


def test_a_bad_release_leaves_the_resource_as_it_was(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.request(first, {"team": "a"}))
    sandbox.ecs.set_image("example/web:bad", "crash")

    result = sandbox.deploy(row.request(second, {"new": "b"}, tag="bad"))

    assert (result.outcome, row.read(sandbox)) == ("ROLLED_BACK", row.holding(first, {"team": "a"}))
    assert sandbox.deploy(row.request(first, {"team": "a"})).outcome == "UNCHANGED"


def test_a_write_that_aws_refuses_half_way_undoes_the_run(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.request(first, {"team": "a"}))
    refuse(sandbox, row.LAST_WRITE)

    result = sandbox.deploy(row.request(second, {"new": "b"}, tag="v2"))

    assert not result.outcome.is_green
    assert [(each.code, each.resource) for each in result.problems] == [("RefusedByAws", row.RESOURCE)]
    assert (row.read(sandbox), sandbox.images()) == (row.holding(first, {"team": "a"}), {"example/web:v1"})


@with_tags
def test_an_undo_that_aws_refuses_is_no_rolled_back(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.request(first, {"team": "a"}))
    refuse(sandbox, row.LAST_WRITE)
    stop_refusing = refuse(sandbox, row.TAGGING, times=9, after=1)

    result = sandbox.deploy(row.request(second, {"team": "b"}, tag="v2"))

    assert (result.outcome, sandbox.images()) == ("FAILED", {"example/web:v1"})
    assert ("RollbackFailed", row.RESOURCE) in [(each.code, each.resource) for each in result.problems]
    stop_refusing()
    sandbox.given(row.request(first, {"team": "a"}))
    assert row.read(sandbox) == row.holding(first, {"team": "a"})


def test_what_a_failed_run_created_is_removed_or_named(sandbox, row):
    sandbox.given(row.without())
    refuse(sandbox, getattr(row, "LAST_WRITE_OF_CREATION", row.LAST_WRITE))

    result = sandbox.deploy(row.request(row.VALUES[0]))

    is_named = ("NotUndone", row.RESOURCE) in [(each.code, each.resource) for each in result.warnings]
    assert bool(row.read(sandbox)) == is_named == row.SURVIVES_ROLLBACK
    assert (sandbox.teardown().outcome, row.read(sandbox)) == ("SUCCEEDED", None)


def test_a_requested_rollback_returns_to_the_release_before(sandbox, row):
    for value in row.VALUES:
        sandbox.given(row.request(value))

    for value in reversed(row.VALUES[:-1]):
        assert (sandbox.act("rollback").outcome, row.read(sandbox)) == ("SUCCEEDED", row.holding(value))


@with_tags
def test_a_requested_rollback_keeps_what_its_target_lacks(sandbox, row):
    sandbox.given(row.without())
    sandbox.given(row.request(row.VALUES[0], tag="v2"))

    result = sandbox.act("rollback")

    assert (result.outcome, codes(result.warnings)) == ("SUCCEEDED", ["NoLongerListed"])
    assert (sandbox.images(), row.read(sandbox)) == ({"example/web:v1"}, row.holding(row.VALUES[0]))


@with_tags
def test_one_that_is_no_longer_listed_stays_until_it_is_pruned(sandbox, row):
    sandbox.given(row.request(row.VALUES[0]))

    result = sandbox.deploy(row.without())
    assert [(each.code, each.resource) for each in result.warnings] == [("NoLongerListed", row.RESOURCE)]
    assert row.read(sandbox)

    pruned = sandbox.given(row.without(options={"prune": True}))
    assert (change_of(pruned, row), row.read(sandbox)) == ("delete", None)
    assert sandbox.deploy(row.without()).warnings == []


@with_tags
def test_one_that_exists_needs_adopt_and_a_rollback_returns_to_what_was_found(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.without())
    row.create(sandbox, first)

    refused = sandbox.deploy(row.request(second))
    assert (refused.outcome, codes(refused.problems), row.read(sandbox)) == ("REJECTED", ["NotOwned"], (first, {}))

    adopted = sandbox.given(row.request(second, options={"adopt": True}))
    assert (change_of(adopted, row), row.read(sandbox)) == ("adopt", row.holding(second))

    assert (sandbox.act("rollback").outcome, row.read(sandbox)) == ("SUCCEEDED", row.holding(first))


@with_tags
def test_an_adoption_that_fails_takes_nothing(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.without())
    row.create(sandbox, first)
    refuse(sandbox, row.LAST_WRITE)

    assert not sandbox.deploy(row.request(second, options={"adopt": True})).outcome.is_green

    assert row.read(sandbox) == (first, {})
    assert codes(sandbox.deploy(row.request(second)).problems) == ["NotOwned"]


@with_tags
def test_one_that_someone_has_made_again_is_left_alone(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.request(first))
    row.delete(sandbox)
    row.create(sandbox, second)

    assert codes(sandbox.deploy(row.request(first)).problems) == ["NotOwned"]
    assert codes(sandbox.deploy(row.without(options={"prune": True})).warnings) == ["NotOwned"]
    assert row.read(sandbox) == (second, {})


@with_tags
def test_another_installations_is_never_adopted(sandbox, row):
    sandbox.given(row.without())
    row.create(sandbox, row.VALUES[0])
    row.tag(sandbox, OURS | {"ebbtide:installation": "other"})

    result = sandbox.deploy(row.request(row.VALUES[1], options={"adopt": True}))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["OwnedByAnotherStack"])


@with_tags
def test_a_disown_leaves_it_and_an_import_takes_it_again_without_a_change(sandbox, row):
    first = row.VALUES[0]
    client = Client(session=boto3.Session())
    sandbox.given(row.in_use(first, {"team": "a"}))

    assert change_of(sandbox.act("disown"), row) == "disown"
    assert (sandbox.teardown().outcome, row.read(sandbox)) == ("SUCCEEDED", (first, {"team": "a"}))

    plain = client.import_services("shop")
    assert [note for note in plain.notes if row.RESOURCE in note and f"--with {row.IMPORT_AS}" in note]
    imported = client.import_services("shop", also=[row.IMPORT_AS])
    assert imported.document != plain.document
    since = len(sandbox.calls)
    adopted = sandbox.given(imported.document | {"options": {"adopt": True, "preflight": False}})
    assert (change_of(adopted, row), writes(sandbox, since)) == ("adopt", [*row.ADOPTING])
    assert row.read(sandbox) == row.holding(first, {"team": "a"})


@pytest.mark.parametrize("fault", [Kill(), LostReply(), AwsFault("ThrottlingException", "Rate exceeded")], ids=repr)
def test_each_write_may_end_in_a_fault(sandbox, row, fault):
    first, second, _ = row.VALUES
    hit = []

    def after(call):
        if is_write(call) and (call.operation, call.params) not in hit:
            hit.append((call.operation, call.params))
            raise fault

    sandbox.intercept(after=after)

    sandbox.given(row.request(first, {"old": "x"}))
    assert row.read(sandbox) == row.holding(first, {"old": "x"})
    sandbox.given(row.request(second, {"new": "y"}))
    assert row.read(sandbox) == row.holding(second, {"new": "y"})
    sandbox.given(row.without(options={"prune": True}))
    assert row.read(sandbox) is None
    assert len(hit) >= (5 if row.TAKES_TAGS else 3)


@with_tags
def test_what_an_aborted_run_wrote_is_reset_by_the_next(sandbox, row):
    first, second, _ = row.VALUES
    sandbox.given(row.request(first))
    arn = sandbox.send(row.request(second, {"new": "y"}))

    def die(call):
        if call.operation == row.LAST_WRITE:
            raise Kill

    stop_dying = sandbox.intercept(before=die)
    assert sandbox.until(lambda: "new" in row.read(sandbox)[1])
    sandbox.abort(arn)
    assert sandbox.result(arn).outcome == "CANCELLED"
    stop_dying()

    sandbox.given(row.request(first))
    assert row.read(sandbox) == row.holding(first)
