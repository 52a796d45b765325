"""What `sam build` left in .aws-sam/build. `make test-artifacts` builds it first."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.installation.definitions import FUNCTIONS, ROOT

BUILD = ROOT / ".aws-sam/build"
LAYER = BUILD / "CoreLayer/python"
PINS = (ROOT / "layers/core/requirements.txt").read_text().split()
ELF_AARCH64 = 183

IMPORT_HANDLER = """
import importlib.machinery, json, sys

compiled = []
compile_source = importlib.machinery.SourceFileLoader.source_to_code

def note_and_compile(loader, data, path, *args, **kwargs):
    compiled.append(path)
    return compile_source(loader, data, path, *args, **kwargs)

importlib.machinery.SourceFileLoader.source_to_code = note_and_compile
handler, *folders = sys.argv[1:]
sys.path[:0] = folders
module, _, name = handler.partition(".")
assert callable(getattr(importlib.import_module(module), name))

from ebbtide.aws.calls import client

assert "CreateService" in client("ecs").meta.service_model.operation_names
print(json.dumps(compiled))
"""


@pytest.fixture(scope="module")
def runnable_layer(tmp_path_factory):
    """The layer with new file times, as after unzipping. Its one binary gives way to this machine's of that version."""
    folder = tmp_path_factory.mktemp("layer")
    layer = shutil.copytree(LAYER, folder / "python", copy_function=shutil.copyfile)
    [pin] = [pin for pin in PINS if pin.startswith("pydantic-core==")]
    subprocess.run(["python3.13", "-m", "pip", "install", "-q", "--no-deps", "-t", folder / "native", pin], check=True)
    [binary] = folder.glob("native/pydantic_core/*.so")
    shutil.copy(binary, layer / "pydantic_core")
    return layer


def compiled_on_import(handler, *folders):
    command = ["python3.13", "-I", "-S", "-B", "-c", IMPORT_HANDLER, handler, *folders]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return [path for path in json.loads(ran.stdout) if path.startswith(tuple(map(str, folders)))]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_handler_imports_from_its_folder_and_the_layer_without_compiling_either(function, runnable_layer, tmp_path):
    task = shutil.copytree(BUILD / function, tmp_path / "task", copy_function=shutil.copyfile)

    assert compiled_on_import(FUNCTIONS[function]["Handler"], task, runnable_layer) == []


def test_an_edited_handler_takes_the_place_of_its_bytecode(runnable_layer, tmp_path):
    task = shutil.copytree(BUILD / "Sweep", tmp_path / "task")
    with (task / "sweep.py").open("a") as source:
        source.write("EDITED = True\n")

    assert compiled_on_import("sweep.handler", task, runnable_layer) == [str(task / "sweep.py")]


def test_the_layer_holds_the_product_and_its_pinned_packages_and_nothing_else():
    installed = {path.name.removesuffix(".dist-info").replace("_", "-") for path in LAYER.glob("*.dist-info")}
    importable = {path.stem for path in LAYER.iterdir() if path.suffix != ".dist-info"} - {"__pycache__"}
    direct = {"ebbtide", "aws_lambda_powertools", "boto3", "chardet", "pydantic", "tzdata"}
    for_boto3 = {"botocore", "dateutil", "jmespath", "s3transfer", "six", "urllib3"}
    for_pydantic = {"annotated_types", "pydantic_core", "typing_extensions", "typing_inspection"}

    assert installed == {pin.replace("==", "-") for pin in PINS}
    assert importable == direct | for_boto3 | for_pydantic
    assert not (LAYER / "ebbtide/client").exists()


def test_the_layers_one_binary_is_for_lambdas_processor_and_python():
    [binary] = LAYER.rglob("*.so")

    assert binary.name == "_pydantic_core.cpython-313-aarch64-linux-gnu.so"
    assert int.from_bytes(binary.read_bytes()[18:20], "little") == ELF_AARCH64


def test_the_code_is_well_within_lambdas_size_limits(tmp_path):
    files = [path for folder in (LAYER, BUILD / "Sweep") for path in folder.rglob("*") if path.is_file()]

    assert sum(path.stat().st_size for path in files) < 250_000_000 / 2
    assert Path(shutil.make_archive(tmp_path / "layer", "zip", LAYER)).stat().st_size < 50_000_000
