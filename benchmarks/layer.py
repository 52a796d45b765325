"""The layer as it ships, and fresh Python 3.13 processes that run from it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import ROOT
from ebbtide.model.base import Json
from ebbtide_sandbox.process import AWS_ENVIRONMENT

_RUNTIME = Path(__file__).with_name("runtime.py")


class Layer:
    def __init__(self, folder: Path) -> None:
        """Build it by the recipe that `sam build` follows."""
        self.folder, self._packages, self.task = folder, folder / "opt/python", folder / "task"
        ask = "import sys; print(sys.executable)"  # The name on the PATH may be a shim that needs the environment.
        try:
            self._python = subprocess.check_output(["python3.13", "-c", ask], text=True).strip()
        except (OSError, subprocess.CalledProcessError):
            raise SystemExit("This part needs a working python3.13, with pip, on the PATH.") from None
        source = ROOT / "layers/core"
        subprocess.run(["make", "-s", "-C", source, "build-CoreLayer", f"ARTIFACTS_DIR={folder / 'opt'}"], check=True)
        self._use_native_wheel(
            next(line for line in (source / "requirements.txt").read_text().split() if "-core" in line)
        )
        self.task.mkdir()
        subprocess.run(["make", "-s", "-C", ROOT / "functions", "build-Any", f"ARTIFACTS_DIR={self.task}"], check=True)

    def run(self, *arguments: str, variables: dict[str, str] | None = None) -> Json:
        return _report(self._start(*arguments, variables=variables))

    def race(self, *statements: str) -> list[float]:
        """The CPU seconds of each import. They run at once on one core, so whatever slows the machine slows all."""
        children = [self._start("import", statement) for statement in statements]
        if sys.platform == "linux":
            for child in children:
                os.sched_setaffinity(child.pid, {max(os.sched_getaffinity(0))})
        return [_report(child)["import"] for child in children]

    def _start(self, *arguments: str, variables: dict[str, str] | None = None) -> subprocess.Popen[bytes]:
        """With -B nothing is written, as on Lambda; with -S the interpreter's own site-packages stay out of sight."""
        lambdas = {"PYTHONPATH": f"{self.task}:{self._packages}", "AWS_LAMBDA_FUNCTION_NAME": "benchmark"}
        environment = AWS_ENVIRONMENT | (variables or {}) | lambdas
        command = [self._python, "-B", "-S", "-P", str(_RUNTIME), *arguments]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)

    def _use_native_wheel(self, requirement: str) -> None:
        """The layer is built for Linux on arm64, and pydantic-core is its only compiled code."""
        wheel = self.folder / "native"
        pip = [self._python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "--only-binary", ":all:", "--target", str(wheel), requirement], check=True)
        for library in (wheel / "pydantic_core").glob("*.so"):
            shutil.copy(library, self._packages / "pydantic_core")


def _report(child: subprocess.Popen[bytes]) -> Json:
    output, _ = child.communicate()
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    report: Json = json.loads(output.splitlines()[-1])
    return report
