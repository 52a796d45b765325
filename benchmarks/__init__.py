"""Ebbtide measured in the sandbox, alone and against its peers. docs/benchmarks.md has the method and the figures."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
