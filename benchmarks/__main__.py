"""`python -m benchmarks [PART]...`"""

import os
import platform
import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import click

from benchmarks import ROOT, cold_starts, cost, largest, latency, listing, scale
from benchmarks.comparison import chart, report
from benchmarks.comparison.contest import compare
from benchmarks.figures import Section
from benchmarks.layer import Layer

PARTS = ("peers", "latency", "cost", "scale", "largest", "listing", "cold-starts")
PAGE, CHART = ROOT / "docs/benchmarks.md", ROOT / "docs/benchmarks.svg"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--write", is_flag=True, help="Put the figures and the chart into docs/.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Keep the tools' logs under here.")
def main(parts: tuple[str, ...], write: bool, keep: Path | None) -> None:
    """Measure Ebbtide in the sandbox. Without a part, all of them run."""
    with ExitStack() as stack:
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(dir=keep) if keep else stack.enter_context(tempfile.TemporaryDirectory())
        workspace = Path(folder).resolve()
        layer = cache(lambda: Layer(workspace / "layer"))
        measures: dict[str, Callable[[], Section]] = {
            "peers": lambda: _peers(workspace, write),
            "latency": latency.measure,
            "cost": lambda: cost.measure(layer()),
            "scale": lambda: scale.measure(layer()),
            "largest": lambda: largest.measure(layer()),
            "listing": listing.measure,
            "cold-starts": lambda: cold_starts.measure(layer()),
        }
        missed = []
        click.echo(_hardware())
        for part in parts or PARTS:
            section = measures[part]()
            click.echo(f"\n## {part}\n\n{section.markdown()}")
            missed += [figure.measure for figure in section.figures if figure.is_missed]
            if write:
                _publish(part, section.markdown())
                _publish("hardware", _hardware())
    click.echo("".join(f"\nMissed: {measure}" for measure in missed) or "\nNo target was missed.")


def _peers(workspace: Path, write: bool) -> Section:
    comparison = compare(workspace)
    if write:
        CHART.write_text(chart.draw(comparison))
    return report.section(comparison)


def _publish(name: str, text: str) -> None:
    between = rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
    page, found = re.subn(between, lambda _: f"\n{text}\n\n", PAGE.read_text(), count=1, flags=re.DOTALL)
    if not found:
        raise click.ClickException(f"{PAGE} has no place marked <!-- {name} -->.")
    PAGE.write_text(page)


def _hardware() -> str:
    cpus = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else None
    model = named[1] if named else platform.processor()
    gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Measured on {os.cpu_count()} cores of {model} with {gibibytes:.0f} GiB, "
        f"{platform.system()} {platform.machine()}, the sandbox on Python {platform.python_version()}."
    )


if __name__ == "__main__":
    main()
