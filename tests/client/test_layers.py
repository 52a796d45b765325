"""Variables, defaults and environments: what a file resolves to, and where its mistakes are said to be."""

import json
import re
from pathlib import Path

import pytest

from ebbtide.client import Client, InvalidRequest
from ebbtide.decisions.intake.reader import read_request

BASE = """\
stack: shop
cluster: main
defaults:
  container: {memory: 128, environment: {A: default, B: default}, command: [serve, --fast]}
  service: {desiredCount: 2, tags: {team: shop}}
taskDefinitions:
  - family: web
    containerDefinitions:
      - {name: app, image: "web:1", environment: [{name: B, value: own}]}
services:
  - {serviceName: web, taskDefinition: web}
  - {serviceName: api, taskDefinition: web}
"""
IN_PROD = BASE + "environments:\n  prod:\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder_without_aws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("botocore.client.BaseClient._make_api_call", lambda *_: pytest.fail("AWS was called."))


def read(text, name="r.yaml", **keywords):
    Path(name).write_text(text)
    return Client.validate(name, **{"environ": {}} | keywords).request


def problems(text, **keywords):
    with pytest.raises(InvalidRequest) as raised:
        read(text, **keywords)
    return raised.value.problems


def causes(text, **keywords):
    return [(problem.code, problem.resource) for problem in problems(text, **keywords)]


def app(request):
    return request.task_definitions[0]["containerDefinitions"][0]


def environment(request):
    return {each["name"]: each["value"] for each in app(request)["environment"]}


def test_maps_merge_lists_replace_named_lists_merge_by_name_and_null_removes():
    prod = """\
    defaults: {container: {environment: {B: weaker, C: added}}}
    taskDefinitions:
      - family: web
        containerDefinitions: {app: {command: [other], environment: {A: null}}, proxy: {image: "proxy:1"}}
    services: {api: null, web: {desiredCount: null, tags: [{key: tier, value: gold}]}, new: {taskDefinition: web}}
"""
    request = read(IN_PROD + prod, env="prod")

    assert (environment(request), app(request)["command"]) == ({"B": "own", "C": "added"}, ["other"])
    assert request.task_definitions[0]["containerDefinitions"][1]["memory"] == 128
    team = {"key": "team", "value": "shop"}
    assert request.services == [
        {"serviceName": "web", "taskDefinition": "web", "tags": [team, {"key": "tier", "value": "gold"}]},
        {"serviceName": "new", "taskDefinition": "web", "tags": [team], "desiredCount": 2},
    ]
    assert read(IN_PROD + prod) == read(BASE)


def test_an_empty_list_empties_a_named_list():
    assert read(IN_PROD + "    services: []\n", env="prod").services == []


def test_defaults_and_environments_reach_into_exports_and_loaded_containers():
    Path("parts").mkdir()
    Path("parts/app.json").write_text(json.dumps({"Name": "app", "Image": "web:${var:tag}", "Environment": []}))
    export = {"family": "web", "revision": 3, "ContainerDefinitions": [{"file": "app.json"}]}
    Path("parts/web.json").write_text(json.dumps({"taskDefinition": export}))
    text = re.sub(r"(?s)  - family.*?\nservices", "  - file: parts/web.json\nservices", IN_PROD)
    text += "    variables: {tag: 1.10}\n"
    text += "    taskDefinitions: {web: {containerDefinitions: {app: {image: 'x:${var:tag}'}}}}\n"

    request = read(text, env="prod")

    assert (app(request)["image"], environment(request)) == ("x:1.10", {"A": "default", "B": "default"})


def test_a_plain_file_loads_a_container_ignores_extensions_and_keeps_var_as_text():
    Path("app.yaml").write_text("{name: app, image: old, memory: 128, command: ['${var:a}', '$${var:a}']}")
    text = "x-unused: ${env:UNSET}\nstack: shop\ncluster: main\n"
    text += "taskDefinitions: [{family: web, containerDefinitions: [{file: app.yaml, image: new}]}]"

    assert app(read(text)) == {"name": "app", "image": "new", "memory": 128, "command": ["${var:a}", "$${var:a}"]}


@pytest.mark.parametrize(
    ("given", "command", "text"),
    [
        ("a, b", ["a", "b"], "a, b"),
        ('[a, "b,c"]', ["a", "b,c"], '[a, "b,c"]'),
        ("0755", ["0755"], "0755"),
        ("null", ["null"], "null"),
        ("${var:x}", ["${var:x}"], "${var:x}"),
    ],
)
def test_a_given_value_is_text_unless_the_field_takes_a_list(given, command, text):
    uses = BASE.replace("[serve, --fast]", '"${var:x}"').replace("A: default", 'A: "${var:x}"')

    request = read(uses + "variables: {x: {ssm: /never/read}}", variables={"x": given})

    assert (app(request)["command"], environment(request)["A"]) == (command, text)


def test_a_variable_that_is_a_mapping_is_merged_and_filled_in_only_once():
    text = BASE.replace("{A: default, B: default}", '"${var:shared}"')
    text += "variables: {shared: {A: '$${var:kept}', B: lost, C: '${var:c}'}, c: '${env:C}'}"

    assert environment(read(text, environ={"C": "${env:D}"})) == {"A": "${var:kept}", "B": "own", "C": "${env:D}"}


def test_a_flag_beats_an_env_file_and_the_environment_which_beat_the_file():
    Path("values").write_text("# Ours\r\nexport a=file\r\nb='file #1' # why\r\nE = x#y z # why\r\nother=\r\n")
    text = IN_PROD + "    variables: {a: prod, c: prod}\nvariables: {a: top, b: top, c: top, d: top}\n"
    text += "reason: ${var:a}|${var:b}|${var:c}|${var:d}|${env:E}"

    request = read(text, env="prod", variables={"a": "flag"}, env_file="values", environ={"E": "process"})

    assert request.reason == "flag|file #1|prod|top|x#y z"


def test_what_is_replaced_or_removed_needs_no_value_and_no_look_up():
    text = IN_PROD.replace("stack: shop", "stack: ${var:far}").replace("desiredCount: 2", 'desiredCount: "${var:far}"')
    text = text.replace("serviceName: api,", 'serviceName: api, role: "${var:unset}",')
    text += "    services: {api: null, web: {desiredCount: 1}}\nvariables: {far: {ssm: /far}}"

    assert read(text, env="prod", stack="shop").services[0]["desiredCount"] == 1


def test_each_unset_variable_is_listed_once():
    text = BASE.replace("team: shop", "a: '${var:a}', b: '${var:a}-${var:b}', c: '${env:C}'") + "variables: {a: null}"

    assert [(each.resource.split(": ")[0], each.evidence) for each in problems(text)] == [
        ("r.yaml:5", "The variable 'a' has no value."),
        ("r.yaml:5", "The variable 'b' has no value."),
        ("r.yaml:5", "The environment variable 'C' is not set."),
    ]


@pytest.mark.parametrize(
    ("prod", "code", "where", "path"),
    [
        ("services:\n      api:\n        desiredCount: many", "WrongType", "r.yaml:17", "services[1].desiredCount"),
        ("services:\n      api:\n        desiredCont: 1", "UnknownKey", "r.yaml:17", "services[1].desiredCont"),
        ("services:\n      ap: null", "UnknownReference", "r.yaml:16", "environments.prod.services.ap"),
        ("tasks:\n      job: {like: wbe}", "UnknownReference", "r.yaml:16", "tasks[0].like"),
        (
            "logGroups:\n      a:\n        tags:\n          aws:x: y",
            "ReservedTag",
            "r.yaml:18",
            "logGroups[0].tags['aws:x']",
        ),
        ("defaults:\n      taskDefinition: {cpu: lots}", "WrongType", "r.yaml:16", "taskDefinitions[0].cpu"),
        (
            "taskDefinitions:\n      web:\n        containerDefinitions:\n          proxy: {}",
            "MissingField",
            "r.yaml:18",
            "taskDefinitions[0].containerDefinitions[1].image",
        ),
        (
            "defaults:\n      container:\n        environment:\n          C: [x]",
            "WrongType",
            "r.yaml:18",
            "taskDefinitions[0].containerDefinitions[0].environment[2].value",
        ),
        (
            "options: {prune: '${var:a}'}\n    variables:\n      a: ${var:b}\n      b: x",
            "WrongType",
            "r.yaml:18",
            "options.prune",
        ),
        ("options: *shared", "WrongType", "r.yaml:1", "options.prune"),
        ("options: {<<: *shared, force: true}", "WrongType", "r.yaml:1", "options.prune"),
        ("services: {api: {file: part.json}}", "WrongType", "part.json:3", "services[1].desiredCount"),
        ("services: {api: {file: gone.json}}", "FileNotReadable", "r.yaml:15", "services[1]"),
        ("acount: '111122223333'", "UnknownKey", "r.yaml:15", "environments.prod.acount"),
        ("account: 1111", "InvalidValue", "r.yaml:15", "environments.prod.account"),
        ("account:", "InvalidValue", "r.yaml:15", "environments.prod.account"),
        ("defaults: {services: {}}", "UnknownKey", "r.yaml:15", "environments.prod.defaults.services"),
        ("reason: a ${var:a}\n    variables: {a: [x]}", "WrongType", "r.yaml:15", "reason"),
        ("reason: ${var:a:-b}\n    variables: {a: x}", "InvalidValue", "r.yaml:15", "reason"),
        (
            "reason: ${var:a}\n    variables: {a: 'x${var:a}'}",
            "DependencyCycle",
            "r.yaml:16",
            "environments.prod.variables.a",
        ),
        (
            "reason: ${var:a}\n    variables: {a: {terraform: x}}",
            "InvalidValue",
            "r.yaml:16",
            "environments.prod.variables.a",
        ),
        (
            "account: ${var:a}\n    variables: {a: '111122223333'}",
            "InvalidValue",
            "r.yaml:15",
            "environments.prod.account",
        ),
    ],
)
def test_a_problem_names_the_line_that_supplied_the_value(prod, code, where, path):
    Path("part.json").write_text('{\n\t"role": null,\n\t"desiredCount": "many"\n}')
    text = IN_PROD.replace(
        "stack: shop\ncluster: main", "x-shared: &shared {prune: x}\n<<: {stack: shop, cluster: main}"
    )

    assert causes(f"{text}    {prod}\n", env="prod") == [(code, f"{where} (environment prod): {path}")]


def test_a_problem_names_the_flag_or_the_env_file_that_supplied_the_value():
    Path("values").write_text("\nb=many\ntag=a b\n")
    text = BASE.replace("web:1", "web:${var:tag}") + "variables: {}\noptions: {prune: '${var:a}', force: '${var:b}'}"

    prune, force, image = problems(text, variables={"a": "x"}, env_file="values")

    assert (prune.resource, force.resource) == ("--var a: options.prune", "values:2: options.force")
    assert image.resource.startswith("r.yaml:9: ") and image.evidence.endswith("The variable tag is from values:3.")


def test_a_mistake_in_a_default_is_given_once():
    [problem] = problems(BASE.replace("desiredCount: 2", "desiredCount: many"))

    assert problem.resource == "r.yaml:5: services[0].desiredCount"
    assert problem.evidence == "'many' is not a number. This shows in 2 places."


def test_a_plain_file_keeps_its_resource_and_gains_the_line():
    [problem] = problems("stack: shop\ncluster: main\noptions:\n  prune: x\n")

    assert (problem.resource, problem.evidence[-11:]) == ("r.yaml: options.prune", "See line 4.")


@pytest.mark.parametrize(
    ("text", "keywords", "code"),
    [
        (IN_PROD, {"env": "prd"}, "UnknownReference"),
        ("stack: shop\ncluster: main", {"env": "prod"}, "UnknownReference"),
        (BASE + "variables: {tag: 1}", {"variables": {"tga": "2"}}, "UnknownReference"),
        (BASE, {"env_file": "absent"}, "FileNotReadable"),
        (BASE, {"env_file": "broken"}, "InvalidSyntax"),
        (BASE + "account: '111122223333'", {}, "UnknownKey"),
        (BASE + "  - {serviceName: api, taskDefinition: web}", {}, "DuplicateName"),
        (IN_PROD + "    services: {api: {services: [1, 2]}}", {"env": "prod"}, "InvalidValue"),
        (BASE + "environments: [prod]", {}, "WrongType"),
    ],
)
def test_a_mistake_is_never_passed_over(text, keywords, code):
    Path("broken").write_text('A="hunter2\n')

    [problem] = problems(text, **keywords)

    assert (problem.code, "hunter2" in repr(problem)) == (code, False)


@pytest.mark.parametrize(
    ("value", "count", "code"), [("['${var:N}', '${var:N}']", 35, "TooLarge"), ("'${var:N}'", 999, "TooDeep")]
)
def test_variables_cannot_pass_the_limits(value, count, code):
    chain = "".join(f"  v{n}: {value.replace('N', f'v{n + 1}')}\n" for n in range(count))

    assert [each.code for each in problems(f"reason: ${{var:v0}}\nvariables:\n{chain}  v{count}: x")] == [code]


def test_terraform_outputs_keep_their_types_and_sensitive_ones_are_refused():
    outputs = {"words": {"sensitive": False, "value": ["a", "b"]}, "key": {"sensitive": True, "value": "hunter2"}}
    Path("outputs.json").write_text(json.dumps(outputs))
    text = (
        IN_PROD.replace("[serve, --fast]", '"${var:x}"')
        + "    variables: {x: {terraform: outputs.json, output: OTHER}}\n"
    )
    text += "variables: {x: {terraform: outputs.json, output: words}}"

    [secret] = problems(text.replace("OTHER", "key"), env="prod")
    [absent] = problems(text.replace("OTHER", "word"), env="prod")

    assert app(read(text))["command"] == ["a", "b"]
    assert (secret.code, "hunter2" in repr(secret)) == ("SecretLookup", False)
    assert (absent.code, absent.remedy.startswith("Did you mean words?")) == ("LookupFailed", True)


def test_the_wire_takes_maps_for_pairs_and_no_key_of_a_file():
    def request(environment, secrets, tags):
        container = {"name": "app", "image": "web", "memory": 128, "environment": environment, "secrets": secrets}
        definition = {"family": "web", "executionRoleArn": "run", "containerDefinitions": [container], "tags": tags}
        return {"stack": "shop", "cluster": {"clusterName": "shop", "tags": tags}, "taskDefinitions": [definition]}

    maps = request({"A": 1, "B": "", "C": None}, {"KEY": "/key"}, {"team": "shop"})
    variables = [{"name": "A", "value": "1"}, {"name": "B", "value": ""}]
    lists = request(variables, [{"name": "KEY", "valueFrom": "/key"}], [{"key": "team", "value": "shop"}])

    assert read_request(maps) == read_request(lists)
    with pytest.raises(Exception, match="'defaults' is not a known key"):
        read_request(maps | {"defaults": {}})


SLIPS = IN_PROD.replace(
    "stack: shop", "stack: shop-${var:env}\nvariables: {env: staging, tag: null}\noptions: {protect: true}"
)
APP = "taskDefinitions: {web: {containerDefinitions: {app: {%s}}}}"


@pytest.mark.parametrize(
    ("prod", "keywords", "said"),
    [
        ("services:\n      web:", {}, "nothing under this key"),
        ("services:", {}, "nothing under this key"),
        ("options:", {}, "nothing under this key"),
        ("options:\n      protect:", {}, "nothing under this key"),
        ("defaults:", {}, "nothing under this key"),
        ("defaults:\n      service:", {}, "nothing under this key"),
        (APP % "environment: ", {}, "nothing under this key"),
        (APP % "environment: {PASSWORD=hunter2}", {}, "A name has no value"),
        (APP % "environment: {a: null}", {}, "Did you mean 'A'?"),
        (
            APP % "secrets: {KEY: 'hunter2 !'}" + "\n    defaults: {taskDefinition: {executionRoleArn: run}}",
            {},
            "neither an ARN",
        ),
        ("services: {web: {desiredCont: null}}", {}, "Did you mean 'desiredCount'?"),
        ("services: {web: {serviceName: other}}", {}, "its serviceName is 'other'"),
        ("services: {api: {file: web.json}}", {}, "its serviceName is 'web'"),
        ("variables: {Env: prod}", {}, "Did you mean env?"),
        ("variables: {env: prod}\n  account: '111122223333'", {}, "Indent it further"),
        ("variables: {env: prod}\n  acount: '111122223333'", {}, "Expected a mapping"),
        ("account: ${env:A}", {"environ": {"A": "111122223333"}}, "takes no variables"),
        ("variables: {env: prod}", {"env_file": "values"}, "gives env another value"),
        ("variables: {env: prod}", {"variables": {"env": "staging"}}, "the file without an environment"),
        ("variables: {env: prod}", {"env": None, "variables": {"env": "prod"}}, "Use --env prod"),
        ("stack: live", {"env": None, "stack": "live"}, "Use --env prod"),
        ("reason: ${var:tag}", {"variables": {"tag": ""}}, "is empty"),
        ("reason: ${var:tag}", {"variables": {"tag": 1.10}}, "a float"),
        ("reason: ${env:N:-${var:env}}", {}, "malformed"),
        ("variables: {env: {terrafrom: a, output: b}}", {}, "No look-up has"),
        ("variables: {env: {SSM: /a}}", {}, "No look-up has"),
        ("{}\noptoins:", {}, "Did you mean options?"),
    ],
)
def test_a_slip_is_refused_and_not_deployed_as_something_else(prod, keywords, said):
    Path("web.json").write_text('{"serviceName": "web"}')
    Path("values").write_text("env=old")

    [problem] = problems(f"{SLIPS}    {prod}\n", **{"env": "prod"} | keywords)

    assert said in f"{problem.evidence} {problem.remedy}" and "hunter2" not in repr(problem)


def test_a_name_without_a_value_is_refused_in_a_plain_file_too():
    container = "{name: app, image: web, memory: 128, environment: {PASSWORD=hunter2}}"

    [problem] = problems(f"stack: s\ncluster: c\ntaskDefinitions: [{{family: w, containerDefinitions: [{container}]}}]")

    assert (problem.code, "hunter2" in repr(problem)) == ("MissingField", False)


def test_a_stack_of_ones_own_and_a_name_that_environments_share_pass():
    assert read(SLIPS + "    variables: {env: prod}", variables={"env": "pr-1"}).stack == "shop-pr-1"
    assert read(IN_PROD + "    reason: a\n  dev: {}", env="prod").stack == "shop"
    assert read("stack: ${var:s}\ncluster: c\nvariables: {}", stack="z", variables={"s": "a"}).stack == "z"


def test_an_environments_variable_replaces_a_mapping_and_may_be_used_only_in_a_loaded_file():
    Path("web.json").write_text('{"desiredCount": "${var:count}"}')
    text = IN_PROD.replace("{A: default, B: default}", '"${var:x}"')
    text += "    variables: {x: {A: 3}, count: 7}\n    services: {web: {file: web.json}}\nvariables: {x: {A: 1, C: 2}}"

    request = read(text, env="prod")

    assert (environment(request), request.services[0]["desiredCount"]) == ({"A": "3", "B": "own"}, 7)


def test_an_exports_nulls_keep_the_defaults_and_a_null_beside_file_removes():
    Path("app.json").write_text('{"name": "app", "image": "web", "memory": null, "command": [], "cpu": 5, "user": "a"}')
    text = re.sub(r"\{name: app.*", "{file: app.json, cpu: null}", IN_PROD).replace(
        "memory: 128", "memory: 128, cpu: 1"
    )

    found = app(read(text + "    " + APP % "file: app.json, user: null", env="prod"))

    assert (found["memory"], found["command"], "user" in found) == (128, ["serve", "--fast"], False)
    assert "cpu" not in app(read(text))


def test_null_removes_every_entry_of_a_name():
    text = IN_PROD.replace("{name: B, value: own}", "{name: B, value: one}, {name: B, value: two}")

    assert environment(read(text + "    " + APP % "environment: {B: null}", env="prod")) == {"A": "default"}


def test_all_unset_variables_are_listed_under_a_guard():
    text = SLIPS + "    account: '111122223333'\n    reason: ${var:tag} ${var:b} ${env:C}"

    assert [each.code for each in problems(text, env="prod")] == ["UnsetVariable"] * 3


@pytest.mark.parametrize(
    ("services", "warned"), [("wbe: NEW", True), ("w: NEW", True), ("wbe: NEW, web: {}", False), ("mail: NEW", False)]
)
def test_an_added_name_that_resembles_another_is_warned_of(services, warned):
    Path("r.yaml").write_text(IN_PROD + f"    services: {{{services.replace('NEW', '{taskDefinition: web}')}}}")

    warnings = Client.validate("r.yaml", env="prod").warnings

    assert [(each.code, each.resource[:9]) for each in warnings] == [("SimilarName", "r.yaml:15")] * warned


def test_the_guides_example_and_its_error_are_real():
    guide = (Path(__file__).parents[2] / "docs/environments.md").read_text()
    text = re.search(r"```yaml\n(.*?)```", guide, re.S)[1]
    keywords = {"name": "shop.yaml", "env": "prod", "variables": {"tag": "1.4.2", "subnets": "subnet-1,subnet-2"}}

    [problem] = problems(text.replace("minCapacity: 4", "minCapacity: four"), **keywords)

    assert read(text, **keywords).services[0]["scaling"]["minCapacity"] == 4
    assert f"{problem.resource}: {problem.evidence} [{problem.code}]\n  {problem.remedy}" in guide
