"""The commands that read a request file: validate, plan, deploy, and the file's schema."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from ebbtide.client import Client, Result
from ebbtide.model.base import Json
from ebbtide_cli import flags, output, progress, report, sandboxing
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command, finish
from ebbtide_cli.request_schema import request_schema

_FILE = click.Path(path_type=Path, readable=False, allow_dash=True)
_stack = click.option("--stack", metavar="NAME", help="The stack, instead of the one that FILE names.")
_images = click.option(
    "--image",
    "images",
    multiple=True,
    metavar="FAMILY/CONTAINER=IMAGE",
    help="With --stack and no FILE: the stack's current request, with this image. FAMILY may be a service. Repeatable.",
)


@click.command(cls=Command)
@click.argument("file", type=_FILE)
@_stack
@flags._file_inputs
@flags._account
@flags.as_json
def validate(file: Path, profile: str | None, region: str | None, as_json: bool, **given: Any) -> None:
    """Check a request file. Only its look-ups call AWS.

    With --json, print the request as it would be sent, environment values included.
    """
    checked = Target(profile=profile, region=region).client().validate(file, **given)
    request = checked.request
    for warning in checked.warnings:
        output.show(*report.problem_lines(warning, "Warning: ", "yellow"), stderr=as_json)
    if as_json:
        output.show_json(request.to_wire())
        return
    parts = {
        "task definition": request.task_definitions,
        "service": request.services,
        "one-off task": request.tasks,
        "image": request.images,
    }
    counts = "".join(f", {len(each)} {noun}{'s' * (len(each) > 1)}" for noun, each in parts.items() if each)
    output.show(output.line(("Valid", "bold green"), f": {request.action} of {request.stack}{counts}."))


@click.command(cls=Command)
@click.argument("file", type=_FILE, required=False)
@_stack
@flags._file_inputs
@_images
@flags.request("deploy", without=("dry_run",))
@flags._account
@click.option("--markdown", is_flag=True, help="Print the plan as a comment for a pull request.")
def plan(
    file: Path | None,
    images: tuple[str, ...],
    installation: str,
    profile: str | None,
    region: str | None,
    as_json: bool,
    markdown: bool,
    **given: Any,
) -> None:
    """Show what a deploy would change. Changes nothing."""
    _check_format(as_json=as_json, markdown=markdown)
    result = _deploy(Target(installation, profile, region), file, images, given | {"dry_run": True})
    finish(result, as_json=as_json, markdown=markdown)


@click.command(cls=Command)
@click.argument("file", type=_FILE, required=False)
@_stack
@flags._file_inputs
@_images
@flags.request("deploy")
@flags._account
@click.option("--markdown", is_flag=True, help="Print the result as a CI job's summary, or a comment.")
@click.option("--sandbox", is_flag=True, help="Rehearse in a throw-away sandbox, without AWS and without preflight.")
def deploy(
    file: Path | None,
    images: tuple[str, ...],
    installation: str,
    profile: str | None,
    region: str | None,
    as_json: bool,
    markdown: bool,
    sandbox: bool,
    **given: Any,
) -> None:
    """Make a stack what FILE says, and follow the run to its verdict."""
    _check_format(as_json=as_json, markdown=markdown)
    if not sandbox:
        finish(_deploy(Target(installation, profile, region), file, images, given), as_json=as_json, markdown=markdown)
    _check_source(file, images, given)
    options = flags._keywords(given | {"preflight": False})
    request = Client.validate(file, action="deploy", offline=True, **options).request if file else None
    if request is None or request.images:
        raise click.UsageError("A sandbox starts empty, so it has no stack whose images could change. Give it a FILE.")
    finish(sandboxing.rehearse(request), as_json=as_json, markdown=markdown)


@click.command(cls=Command)
@flags.as_json
def schema(as_json: bool) -> None:
    """Print the request's JSON Schema, for editors."""
    output.show_json(request_schema())


def _deploy(target: Target, file: Path | None, images: tuple[str, ...], given: Json) -> Result:
    _check_source(file, images, given)
    if file:
        client = target.client()
        request = client.validate(file, action="deploy", **flags._keywords(given)).request
        labelled = flags._labelled({"labels": request.labels}, with_commit=True)
        return progress._follow(target, partial(client.deploy, request, **labelled))
    options = flags._labelled(given, with_commit=True)
    by_container = _parse_images(images)
    return progress._follow(target, partial(target.client().deploy_images, images=by_container, **options))


def _check_format(*, as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")


def _check_source(file: Path | None, images: tuple[str, ...], given: Json) -> None:
    if file and images:
        raise click.UsageError("--image changes a stack's current request, so it goes with --stack and without a FILE.")
    if file is None and any(given[name] for name in ("env", "variables", "env_file")):
        raise click.UsageError("--env, --var and --env-file go with a FILE.")
    if file is None and (not images or given["stack"] is None):
        raise click.UsageError("Give a FILE, or --stack NAME with --image FAMILY/CONTAINER=IMAGE.")


def _parse_images(pairs: tuple[str, ...]) -> dict[str, str]:
    images: dict[str, str] = {}
    for pair in pairs:
        container, _, image = pair.partition("=")
        if not image:
            raise click.UsageError(f"--image takes FAMILY/CONTAINER=IMAGE, not {pair!r}.")
        if images.setdefault(container, image) != image:
            raise click.UsageError(f"--image gives {container!r} two different images.")
    return images
