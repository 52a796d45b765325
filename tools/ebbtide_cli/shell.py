"""`ebbtide exec`: a shell, or one command, in a running container."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import click

from ebbtide_cli import flags, output
from ebbtide_cli._target import Target
from ebbtide_cli.command import Command
from ebbtide_cli.errors import Trouble

_PLUGIN = "session-manager-plugin"
_INSTALLING = (
    "https://docs.aws.amazon.com/systems-manager/latest/userguide/session-manager-working-with-install-plugin.html"
)


@click.command("exec", cls=Command)
@flags.stack
@click.argument("service")
@click.argument("command", nargs=-1, metavar="[-- COMMAND]")
@click.option("--container", metavar="NAME", help="Needed if the task runs several.")
@flags.installation
@flags._account
def exec_(
    stack: str,
    service: str,
    command: tuple[str, ...],
    container: str | None,
    installation: str,
    profile: str | None,
    region: str | None,
) -> None:
    """Open /bin/sh, or run a command, in a running task of a service."""
    plugin = shutil.which(_PLUGIN)
    if plugin is None:  # Checked first, because ECS starts the command whether or not anyone connects.
        raise Trouble(f"AWS's {_PLUGIN} is not installed, or not on the PATH. See {_INSTALLING}")
    client = Target(installation, profile, region).client()
    text = command[0] if len(command) == 1 else shlex.join(command)
    session = client.start_exec(stack, service, container=container, command=text or "/bin/sh")
    output.note(f"Connecting to the container {session.container} in task {session.task_id}.")
    profile = profile or os.environ.get("AWS_DEFAULT_PROFILE") or os.environ.get("AWS_PROFILE")
    sys.exit(_hand_over([plugin, *session.plugin_arguments(profile or "")]))


def _hand_over(arguments: list[str]) -> int:
    """Run the plugin, and return its exit code. It passes Ctrl-C and the like on to the container."""
    keys = [getattr(signal, name) for name in ("SIGINT", "SIGQUIT", "SIGTSTP") if hasattr(signal, name)]
    handlers = {key: signal.signal(key, signal.SIG_IGN) for key in keys}
    try:
        code = subprocess.call(arguments)
    except OSError as error:
        raise Trouble(f"{arguments[0]} could not be run: {error.strerror}.") from None
    finally:
        for key, handler in handlers.items():
            signal.signal(key, handler)
    return code if code >= 0 else 128 - code  # As a shell reports a death by signal.
