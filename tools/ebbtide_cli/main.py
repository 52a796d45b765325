"""The `ebbtide` command."""

from typing import Any

import click

from ebbtide_cli import (
    _on_call,
    demo,
    deploying,
    doctor,
    history,
    importing,
    logs,
    operating,
    sandboxing,
    shell,
    status,
)
from ebbtide_cli._promoting import promote
from ebbtide_cli._releases import releases
from ebbtide_cli._streams import forgiving_streams


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with forgiving_streams():
            return super().main(*args, **kwargs)


@click.group(
    "ebbtide",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    commands=[
        deploying.validate,
        deploying.plan,
        deploying.deploy,
        promote,
        operating.teardown,
        operating.rollback,
        _on_call.restart,
        _on_call.scale,
        _on_call.run,
        operating.cancel,
        operating.freeze,
        operating.unfreeze,
        operating._continue,
        operating.disown,
        status.status,
        history.history,
        releases,
        logs.logs,
        shell.exec_,
        importing.import_,
        doctor.doctor,
        deploying.schema,
        demo.demo,
        sandboxing.sandbox,
    ],
)
@click.version_option(package_name="ebbtide")
def main() -> None:
    """Deploy and tear down Amazon ECS stacks from inside your own AWS account.

    New here? `ebbtide demo` shows it at work, with no AWS account.
    """
