"""`ebbtide releases`: what a rollback can return to."""

from collections.abc import Iterator

import click

from ebbtide.client import ReleaseSummary
from ebbtide.decisions import live
from ebbtide_cli import _senders, flags, output
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command


@click.command(cls=Command)
@flags.stack
@flags.installation
@flags._account
@flags.as_json
def releases(stack: str, installation: str, profile: str | None, region: str | None, as_json: bool) -> None:
    """List what a rollback can return to, newest first."""
    found = Target(installation, profile, region).client().releases(stack)
    if as_json:
        output.show_json({"stack": stack, "releases": [each.to_json() for each in found]})
    elif not found:
        output.show(f"The stack {stack} has no release.")
    else:
        rows = [row for each, older in zip(found, [*found[1:], None], strict=True) for row in _rows(each, older)]
        output.show(output.table(("Run", "Deployed", "By", "Commit", "Images", "Notes"), rows))


def _rows(release: ReleaseSummary, older: ReleaseSummary | None) -> Iterator[tuple[output.Piece, ...]]:
    """Yield a row for each service that differs from the release below."""
    before = _images(older) if older else {}
    images = [f"{name}: {text}" for name, text in _images(release).items() if before.get(name) != text]
    first, *rest = images or ["the same" if release.task_definitions else ""]
    deployed_at = output.moment_in_time(release.deployed_at) if release.deployed_at else "long ago"
    notes = (", ".join(_notes(release)), "bold" if release.is_current else "")
    yield release.run_id, deployed_at, _senders.who(release), _senders.commit(release), first, notes
    yield from (("", "", "", "", each, "") for each in rest)


def _images(release: ReleaseSummary) -> dict[str, str]:
    return {
        name: output._images(release.images.get(name, {})) or f"revision {live.short_name(arn)}"
        for name, arn in sorted(release.task_definitions.items())
    }


def _notes(release: ReleaseSummary) -> list[str]:
    notes = {
        "current": release.is_current,
        "a rollback returns here": release.is_rollback_target,
        "rolled back from": release.was_rolled_back_from,
        "restored by a rollback": release.restored_by,
        f"{', '.join(release.rewound)} rolled back alone": release.rewound,
        "found by adoption": release.is_found,
    }
    return [note for note, applies in notes.items() if applies]
