"""The functions' processor is a build setting, and the layer's compiled library follows it."""

import os
import re
import shutil
import subprocess

import pytest

from tests.installation.definitions import ROOT


def make(folder, *arguments, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(["make", *arguments], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("setting", "architecture", "wheels"),
    [([], "arm64", "aarch64"), (["ARCHITECTURE=x86_64"], "x86_64", "x86_64")],
)
def test_the_template_that_is_built_alone_chooses_the_layers_wheels(setting, architecture, wheels, tmp_path):
    for name in ("Makefile", "template.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    stray = {"ARCHITECTURE": "other", "CPU": "other"}

    echoed = make(tmp_path, "-s", "-o", ".venv-sam/installed", "build", "WITH_PYTHON313=echo", *setting, **stray)
    template = (tmp_path / echoed.stdout.split()[-1]).read_text()
    [layer] = re.findall(r"(\w+):\n +Type: AWS::Serverless::LayerVersion", template)
    recipe = make(ROOT / "layers/core", "-n", f"build-{layer}", "CPU=other", **stray).stdout

    assert set(re.findall(r"Architectures?: \[?(\w+)", template)) == {architecture}
    assert f"Layers: [!Ref {layer}]" in template
    assert set(re.findall(r"manylinux(?:2014|_2_28)_(\w*)", recipe)) == {wheels}


def test_another_architecture_is_refused():
    assert "ARCHITECTURE must be arm64 or x86_64" in make(ROOT, "-n", "build", "ARCHITECTURE=amd64").stderr
