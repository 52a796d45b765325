"""`ebbtide import`: a request that describes what is already running."""

import json
import os
from pathlib import Path

import click

from ebbtide.client._importing import as_yaml
from ebbtide.model._codes import Code
from ebbtide.resources.simple.inspecting import IMPORT_WORDS
from ebbtide_cli import flags, output, report
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command
from ebbtide_cli.errors import Trouble, refusal

__all__ = ["as_yaml", "import_"]


@click.command("import", cls=Command)
@click.option("--cluster", required=True, metavar="NAME", help="The cluster to read.")
@click.option("--service", "names", multiple=True, metavar="NAME", help="Only this service. Repeatable.")
@click.option("--with", "also", multiple=True, type=click.Choice(IMPORT_WORDS), help="Take this too. Repeatable.")
@click.option("--stack", metavar="NAME", callback=flags.stack_name, help="The stack's name. [default: the cluster's]")
@click.option("--output", "-o", "file", type=click.Path(path_type=Path), help="A new file to write, instead of stdout.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON instead of YAML.")
@flags._account
@click.option("--installation", hidden=True, expose_value=False)
def import_(
    cluster: str,
    names: tuple[str, ...],
    also: tuple[str, ...],
    stack: str | None,
    file: Path | None,
    as_json: bool,
    profile: str | None,
    region: str | None,
) -> None:
    """Write a request from the services that a cluster runs.

    Only reads, and needs no installation. Deploy the request with --adopt to take the services over.
    """
    target = Target(profile=profile, region=region)
    imported = target.client().import_services(cluster, services=names, stack=stack, also=also)
    output.show(*imported.notes, stderr=True)
    for problem in imported.problems:
        output.show(*report.problem_lines(problem, "Needs editing: ", "yellow"), stderr=True)
    is_json = as_json or (file is not None and file.suffix.lower() == ".json")
    text = json.dumps(imported.document, indent=2) + "\n" if is_json else imported.to_yaml()
    if file is None:
        click.echo(text, nl=False)
    else:
        _write(file, text)
        if as_json:
            output.show_json({"output": str(file)})
    output.note(("Warning", "bold yellow"), ": the request holds environment values. Read it before you commit it.")
    arguments = f"{file or 'FILE'} --adopt{target.as_flags()}"
    output.note(f"Next: `ebbtide plan {arguments}`, then `ebbtide deploy {arguments}`.")


def _write(file: Path, text: str) -> None:
    try:
        with open(file, "x", encoding="utf-8", opener=lambda path, mode: os.open(path, mode, 0o600)) as stream:
            stream.write(text)
    except FileExistsError:
        raise refusal(Code.FILE_EXISTS, str(file), "It exists, and is left as it is.", "Name a new file.") from None
    except OSError as error:
        raise Trouble(f"{file} cannot be written: {error.strerror}.") from None
