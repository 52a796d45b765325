"""Ebbtide measured in the sandbox, alone and against its peers. docs/benchmarks.md has the method and the figures."""

from pathlib import Path

ROOT = Path(__file__).parents[1]

CALL_SECONDS = 0.05
"""What an AWS call or the start of an invocation is taken to cost, where a benchmark charges for them."""
COLD_START_SECONDS = 1.0
"""A function's imports and clients, as `cold_starts` measures them, on the share of a core that 1,024 MB buy."""
