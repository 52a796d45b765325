"""Requests as the CLI reads them from files."""

import io
import json
import re
from pathlib import Path

import pytest

from ebbtide.decisions.intake.reader import read_request
from ebbtide_cli.request_files import load_document, load_request
from tests.intake.samples import causes, container, definition, refusal, service

HEAD = "stack: shop\ncluster: main\n"
APP = (
    HEAD
    + "taskDefinitions:\n- family: web\n  containerDefinitions:\n  - name: app\n    image: nginx\n    memory: 128\n"
)
MANUAL = Path(__file__).parents[2] / "docs" / "request.md"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def load(text, overrides=None, /, **environ):
    return load_request(write("r.yaml", text), environ, overrides)


def app(text, **environ):
    return load(APP + text, **environ).task_definitions[0]["containerDefinitions"][0]


@pytest.mark.parametrize(
    "text",
    ["no", "On", "TRUE", "0755", "1.10", "12:30", "2026-01-05", "1e3", "0x1F", "1_000", "null", "~", ".inf", "="],
)
def test_yaml_leaves_the_users_text_as_typed(text):
    lines = ["command:", f"- {text}", "dockerLabels:", f"  {text}: {text}", "environment:", "- name: A"]

    read = app("".join(f"    {line}\n" for line in [*lines, f"  value: {text}"]))

    assert read["command"] == [text]
    assert read["dockerLabels"] == {text: text}
    assert read["environment"] == [{"name": "A", "value": text}]
    assert type(read["command"][0]) is str


def test_yaml_scalars_take_the_type_of_their_field():
    read = app("    essential: yes\n    cpu: 010\n    user: 1000\n    hostname: null\n    links:\n")

    assert read == container(image="nginx", essential=True, cpu=10, user="1000")


def test_anchors_and_merge_keys_work():
    read = load(HEAD + "services:\n- &web {serviceName: web, taskDefinition: web}\n- {serviceName: api, <<: *web}\n")

    assert read.services == [service(), service(serviceName="api")]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_yaml_is_read_in_any_encoding_and_line_ending(encoding, newline):
    Path("r.yaml").write_bytes((HEAD + "reason: |\n  café\n  noir\n").replace("\n", newline).encode(encoding))

    assert load_request(Path("r.yaml"), {}).reason == "café\nnoir\n"


def test_variables_are_filled_in_once_and_other_templates_stay():
    command = '["${env:A}", "${env:B:-b}", "${env:C:-c}", "${HOME}", "{{.Name}}", "$${env:PATH}"]'

    read = app(f"    command: {command}\n    cpu: ${{env:CPU}}\n", A="x: ${env:CPU}\n", C="", CPU="64")

    assert read["command"] == ["x: ${env:CPU}\n", "b", "c", "${HOME}", "{{.Name}}", "${env:PATH}"]
    assert read["cpu"] == 64


def test_a_file_is_found_beside_the_request_and_completed_by_sibling_keys():
    write("app/containers.json", [container(image="nginx:${env:TAG}")])
    write("app/service.yaml", "service:\n  ServiceName: old\n  desiredCount: 2\n  cluster: other\n")
    entries = "taskDefinitions: [{file: containers.json, family: web}]\n"
    entries += "services: [{file: service.yaml, serviceName: web, taskDefinition: web, cluster: null}]\n"

    read = load_request(write("app/r.yaml", HEAD + entries), {"TAG": "1"})

    assert read.task_definitions == [definition()]
    assert read.services == [service(desiredCount=2)]


def test_each_problem_names_the_file_that_holds_it():
    write("web.json", {"taskDefinition": definition(container(image="${env:IMAGE}", memory="lots"))})
    text = HEAD + "taskDefinitions: [{file: web.json, cpu: much}, {file: gone.json}]\n"

    assert causes(text, read=load) == [
        ("UnsetVariable", "web.json: taskDefinitions[0].taskDefinition.containerDefinitions[0].image"),
        ("FileNotReadable", "gone.json: taskDefinitions[1]"),
        ("WrongType", "web.json: taskDefinitions[0].containerDefinitions[0].memory"),
        ("WrongType", "r.yaml: taskDefinitions[0].cpu"),
    ]


@pytest.mark.parametrize(
    ("text", "code", "resource"),
    [
        ("", "InvalidSyntax", "r.yaml"),
        (HEAD + "---\n" + HEAD, "InvalidSyntax", "r.yaml"),
        (HEAD + "reason: &a [*a]\n", "InvalidSyntax", "r.yaml"),
        (HEAD + "reason: !!python/name:os.getcwd\n", "InvalidSyntax", "r.yaml"),
        (HEAD + "stack: other\n", "DuplicateKey", "r.yaml: stack"),
        (HEAD + "reason: ${env:A B}\n", "InvalidValue", "r.yaml: reason"),
        ("stack: ${env:STACK}\ncluster: main\n", "UnsetVariable", "r.yaml: stack"),
        (APP + "    user: !Ref User\n", "IntrinsicFunction", "r.yaml: taskDefinitions[0].containerDefinitions[0].user"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, code, resource):
    assert causes(text, read=load) == [(code, resource)]


@pytest.mark.parametrize("value", ["*hunter2", "!hunter2", "hunter2: x", '"hunter2', "{{hunter2}}", "${env:hunter2"])
def test_a_syntax_error_does_not_repeat_an_environment_value(value):
    problems = refusal(f"    environment:\n    - name: A\n      value: {value}\n", read=app)

    assert "hunter2" not in repr(problems)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("options:\n\tforce: true\n", "not tabs"),
        ("reason:\xa0why\n" + HEAD, "no-break space"),
        (f"```yaml\n{HEAD}```\n", "Markdown fence"),
        ("subnets: [${env:SUBNET}]\n", "put quotes around"),
        ('// Staging\n{\n  "stack": "shop"\n}', "no comments"),
    ],
)
def test_a_syntax_error_names_its_usual_cause(text, advice):
    [problem] = refusal(write("request", text), {}, read=load_request)

    assert advice in problem.remedy


def test_overrides_are_merged_into_the_options_and_checked():
    read = load(HEAD + "options: {prune: true, force: false}\n", {"options": {"force": True}, "requestId": "7"})

    assert read.to_wire()["options"] == {"prune": True, "force": True}
    assert read.request_id == "7"
    assert causes(HEAD, {"options": {"freeze": True}}, read=load) == [("NotForThisAction", "r.yaml: options.freeze")]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(HEAD.encode())))

    assert load_request(Path("-"), {}) == read_request({"stack": "shop", "cluster": "main"})


def test_any_other_document_gets_plain_types():
    loaded = load_document(write("s.yaml", "a: [20, 0.10, true, null, no, '1', MISSING]\n"))

    assert loaded == {"a": [20, 0.1, True, None, "no", "1", "MISSING"]}


def test_the_manuals_first_example_is_a_valid_request():
    example = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]

    assert load(example, TAG="1").services[0]["serviceName"] == "web"
