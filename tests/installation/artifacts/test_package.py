"""Installs the package as a user would, into new environments outside the checkout."""

import subprocess
import sys
import venv

import pytest

from tests.installation.definitions import ROOT


@pytest.fixture
def run(tmp_path):
    """Runs a program of a new virtual environment, and checks its exit code."""
    venv.create(tmp_path / "venv", with_pip=True)

    def run(program, *arguments, exits=0):
        command = [tmp_path / "venv/bin" / program, *arguments]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == exits, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    return run


def assert_the_demo_runs(run):
    shown = run("ebbtide", "demo")
    assert all(outcome in shown for outcome in ("SUCCEEDED", "UNCHANGED", "ROLLED_BACK", "BLOCKED")), shown


def test_the_wheel_is_light_until_the_sandbox_extra_is_asked_for(run, tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")

    run("pip", "install", "--no-compile", wheel)
    assert "moto" not in run("pip", "freeze")
    run("ebbtide", "validate", ROOT / "events/shop.yaml")
    assert "[sandbox]" in run("ebbtide", "demo", exits=1)

    run("pip", "install", "--no-compile", f"{wheel}[sandbox]")
    assert_the_demo_runs(run)


def test_the_last_commit_installs_from_a_git_url(run):
    url = ROOT.as_uri().replace("file://", "git+file://localhost")  # Older pips refuse a URL without a host.

    run("pip", "install", "--no-compile", f"ebbtide[sandbox] @ {url}")

    assert_the_demo_runs(run)
