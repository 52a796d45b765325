"""The limits lie above real use, and going past one is cheap to refuse."""

import json
import subprocess
import sys

import pytest

from ebbtide.decisions.intake.documents import MAX_REQUEST_BYTES, parse_document
from ebbtide.decisions.intake.reader import read_request
from tests.intake.samples import causes, container, definition, request, service

CAPPED = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from ebbtide.model.errors import Rejected
from ebbtide_cli.request_files import load_request
for name in sys.argv[1:]:
    try:
        load_request(Path(name), {"BIG": "x" * 100_000})
    except Rejected as rejected:
        print(Path(name).name, rejected.problems[-1].code)
"""


def test_five_hundred_services_in_five_mebibytes_are_read():
    environment = [{"name": f"SETTING_{n}", "value": "v" * 500} for n in range(20)]
    definitions = [definition(container(environment=environment), family=f"f{n}") for n in range(500)]
    services = [service(serviceName=f"s{n}", taskDefinition=f"f{n}", dependsOn=[f"s{n - 1}"][:n]) for n in range(500)]
    data = json.dumps(request(*definitions, services=services))

    assert len(data) > 5 * 2**20
    assert read_request(parse_document(data)).services == services


def test_too_many_services_are_refused_as_one_problem():
    assert causes(request(services=[service()] * 1001)) == [("TooLarge", "services")]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory")
def test_past_a_limit_the_refusal_fits_under_a_cap_on_memory_and_processor_time(tmp_path):
    doubling = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(35))
    merging = "a0: &a0 {k: x}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(35))
    chain = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60))
    files = {
        "bytes.json": (" " * MAX_REQUEST_BYTES + "{}", "TooLarge"),
        "values.json": ('{"a": [' + "[]," * 3_000_000 + "[]]}", "TooLarge"),
        "deep.json": ('{"a":' * 100_000, "TooDeep"),
        "deep.yaml": ("a: " + "[" * 100_000, "TooDeep"),
        "chain.yaml": (chain, "TooDeep"),
        "aliases.yaml": (doubling, "TooLarge"),
        "merges.yaml": (merging, "TooLarge"),
        "long-aliases.yaml": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 20_000}]", "TooLarge"),
        "variables.yaml": ("a: " + "${env:BIG}" * 20_000, "TooLarge"),
        "includes.json": (json.dumps(request(*[{"file": "bulk.json"}] * 1000)), "TooLarge"),
        "problems.json": (json.dumps(request(**{f"key{n}": 1 for n in range(20_000)})), "TooManyProblems"),
    }
    (tmp_path / "bulk.json").write_text(json.dumps({"family": "x" * 2_000_000}))
    for name, (text, _) in files.items():
        (tmp_path / name).write_text(text)

    run = subprocess.run([sys.executable, "-c", CAPPED, *files], cwd=tmp_path, capture_output=True, text=True)

    assert run.stderr == ""
    assert run.stdout.splitlines() == [f"{name} {code}" for name, (_, code) in files.items()]
