"""The request's own fields, and what each action may carry."""

import json
from pathlib import Path

import pytest

from ebbtide.decisions.intake.documents import decode, parse_document, peek_document
from ebbtide.decisions.intake.reader import OPTIONS_BY_ACTION, read_request
from ebbtide.model.errors import Rejected, Unreadable
from ebbtide.model.request import Options
from ebbtide_cli.request_schema import request_schema
from tests.intake.samples import NETWORK, causes, definition, fargate, refusal, request, service, task

DOCS = Path(__file__).parents[2] / "docs"


def test_the_wire_form_says_the_action_and_otherwise_only_what_was_given():
    given = {"$schema": "x", "stack": "shop", "reason": None, "options": {"dryRun": "true", "evict": None}}

    wire = read_request(given, default_action="teardown").to_wire()

    assert wire == {"action": "teardown", "stack": "shop", "options": {"dryRun": True}}


def test_images_alone_need_no_cluster():
    read = read_request({"stack": "shop", "images": {"web/app": "nginx:2"}})

    assert (read.images, read.options.model_fields_set) == ({"web/app": "nginx:2"}, set())


@pytest.mark.parametrize(
    ("given", "code", "path"),
    [
        ({"cluster": "main"}, "MissingField", "stack"),
        ({"stack": "shop", "services": [service()]}, "MissingField", "cluster"),
        (request(cluster=""), "MissingField", "cluster"),
        (request(cluster={"tags": []}), "MissingField", "cluster.clusterName"),
        (request(stack="shop\n"), "InvalidName", "stack"),
        (request(version=2), "InvalidValue", "version"),
        (request(action="destroy"), "InvalidValue", "action"),
        (request(requestId="x" * 201), "InvalidValue", "requestId"),
        (request(requestedAt="2026-01-05T10:00:00"), "InvalidValue", "requestedAt"),
        (request(requestedAt=2026), "InvalidValue", "requestedAt"),
        (request(definition(), action="teardown"), "NotForThisAction", "cluster"),
        (request(definition(), definition()), "DuplicateName", "taskDefinitions[1]"),
        (request(tasks=[task(), task()]), "DuplicateName", "tasks[1]"),
        (request(images={"web/app": "nginx"}), "NotForThisAction", "images"),
        ({"stack": "shop", "images": {"web": "nginx"}}, "InvalidName", "images.web"),
        ({"stack": "shop", "images": {"web/app": None}}, "WrongType", "images.web/app"),
        (request(options={"evict": ["*"]}), "NotForThisAction", "options.evict"),
        (request(options={"preserve": ["count"]}), "InvalidValue", "options.preserve"),
        (request(options={"timeoutSeconds": True}), "WrongType", "options.timeoutSeconds"),
        ({"action": "cancel", "stack": "shop", "options": {"dryRun": True}}, "NotForThisAction", "options.dryRun"),
        ({"action": "rollback", "stack": "shop", "options": {"only": []}}, "InvalidValue", "options.only"),
        (definition(), "NotARequest", "request"),
        ([definition()], "NotARequest", "request"),
    ],
)
def test_a_mistake_in_the_request_is_reported_once_at_its_path(given, code, path):
    assert causes(given) == [(code, path)]


@pytest.mark.parametrize(
    ("fields", "remedy"),
    [
        ({"request_id": "1"}, "Did you mean requestId?"),
        ({"options": {"dry_run": True}}, "Did you mean dryRun?"),
        ({"dryRun": True}, "Move it under options."),
        ({"services": [service(desired_count=1)]}, "Did you mean desiredCount?"),
    ],
)
def test_an_unknown_key_comes_with_what_was_meant(fields, remedy):
    assert [(problem.code, problem.remedy) for problem in refusal(request(**fields))] == [("UnknownKey", remedy)]


def test_every_option_applies_to_some_action():
    assert set().union(*OPTIONS_BY_ACTION.values()) == set(Options().to_json())


def test_a_problem_escapes_the_users_control_characters():
    [problem] = refusal(request(**{"\x1b[2J\ud800": 1}))

    assert problem.model_dump_json().isprintable()
    assert (problem.resource + problem.evidence).isprintable()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_json_is_read_in_the_encodings_that_editors_write(encoding):
    assert parse_document('{\r\n"reason": "Größe für café"}'.encode(encoding)) == {"reason": "Größe für café"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("padding", ["", "\x1a", "\x00" * 40], ids=["bare", "ctrl-z", "zeros"])
def test_a_short_text_with_any_one_western_character_is_read_exactly(encoding, padding):
    for character in bytes(range(0x80, 0x100)).decode("cp1252", "ignore"):
        for text in (f'{{"reason": "x{character}y"}}', f"reason: caf{character}"):
            assert decode((text + padding).encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_at_the_end_of_a_long_file_is_read_exactly(encoding):
    text = "# filler\n" * 100_000 + "reason: café\n"

    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("data", "evidence"),
    [
        ("stack: shop\nreason: 設定です".encode("shift_jis"), "Line 2 is not valid UTF-8."),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(32)), "The file is not text."),
    ],
    ids=["shift_jis", "image"],
)
def test_bytes_in_no_known_encoding_are_refused(data, evidence):
    with pytest.raises(Unreadable) as refusal:
        decode(data)

    assert [(each.code, each.evidence) for each in refusal.value.problems] == [("UnknownEncoding", evidence)]


@pytest.mark.parametrize("data", [b"", b"[]", b'{"a": 1,}', b"\xff\xfe{", '{"a": "設定です"}'.encode("shift_jis")])
def test_what_is_no_json_object_is_unreadable(data):
    with pytest.raises(Unreadable):
        parse_document(data)


def test_a_duplicate_key_is_rejected_at_its_path_but_can_still_be_routed():
    data = '{"services": [{"desiredCount": 1, "desiredCount": 2}]}'

    with pytest.raises(Rejected) as raised:
        parse_document(data)

    assert not isinstance(raised.value, Unreadable)
    assert [problem.resource for problem in raised.value.problems] == ["services[0].desiredCount"]
    assert peek_document(data) == {"services": [{"desiredCount": 2}]}


def test_the_published_schema_is_current():
    remedy = "python -m ebbtide_cli.request_schema > docs/request.schema.json"

    assert json.loads((DOCS / "request.schema.json").read_text()) == request_schema(), remedy


def test_the_schema_takes_a_request_and_finds_a_misspelt_key():
    validator = pytest.importorskip("jsonschema").Draft7Validator(request_schema())
    web = service(networkConfiguration=NETWORK, desiredCount="${env:COUNT}", dependsOn=[])

    validator.check_schema(request_schema())
    validator.validate(
        request(fargate(), {"file": "api.json"}, services=[web], tasks=[task()], options={"force": True})
    )
    assert not validator.is_valid(request(services=[service(desiredcont=1)]))
