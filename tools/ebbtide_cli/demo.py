"""`ebbtide demo`: the life of one stack, through the queue of a sandbox."""

from importlib.util import find_spec
from pathlib import Path

import click

from ebbtide.client import Client
from ebbtide.model.base import Json
from ebbtide.model.result import Outcome, Result
from ebbtide_cli import output, progress, report, sandboxing
from ebbtide_cli.command import Command
from ebbtide_cli.errors import Trouble
from ebbtide_cli.request_files import load_request

_MISSING_IMAGE = "123456789012.dkr.ecr.us-east-1.amazonaws.com/shop/web:missing"
_LEAKING_IMAGE = "123456789012.dkr.ecr.us-east-1.amazonaws.com/shop/web:1.2.0"

_LISTENER = "arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/edge/50dc6c495c0c9188/f2f7dc8efc522ab2"


@click.command(cls=Command)
def demo() -> None:
    """Watch a stack deploy, fail, recover and go, with no AWS account."""
    with sandboxing.throw_away({}) as sandbox:
        output.show("Ebbtide's real state machines and functions, on a simulated AWS account. All times are virtual.")
        sandbox.balancers.make_up_listener(_LISTENER)
        tour = _Tour(Client())
        tour.step("Deploy events/shop.yaml: a cluster, a migration, an API, then a web front with a URL and scaling.")
        tour.send("shop.yaml", Outcome.SUCCEEDED)

        tour.step("Send it again. Nothing differs, so nothing is written.")
        tour.send("shop.yaml", Outcome.UNCHANGED)

        tour.step("Release a new image with events/images.json.")
        tour.send("images.json", Outcome.SUCCEEDED)

        tour.step("Release an image that was never pushed. The first failed pull names the cause and undoes it.")
        bad_release: Json = {"reason": "A bad release", "images": {"web/web": _MISSING_IMAGE}}
        tour.send("images.json", Outcome.ROLLED_BACK, bad_release)

        tour.step(
            "Release an image that crashes after five minutes. ECS calls it deployed; a ten-minute bake undoes it."
        )
        sandbox.ecs.set_image(_LEAKING_IMAGE, "oom", after_seconds=300)
        baked: Json = {"reason": "A slow leak", "images": {"web/web": _LEAKING_IMAGE}}
        tour.send("images.json", Outcome.ROLLED_BACK, baked | {"options": {"preflight": False, "bakeSeconds": 600}})

        tour.step("Tear it down, after someone has taken away the role that ECS needs to drain the web front.")
        sandbox.ecs.block_drain("web")
        tour.send("teardown.json", Outcome.BLOCKED)

        tour.step("The role is back. The same request resumes where it stopped.")
        sandbox.ecs.unblock_drain("web")
        tour.send("teardown.json", Outcome.SUCCEEDED)

        tour.step("Bring the stack back.")
        tour.send("shop.yaml", Outcome.SUCCEEDED)

        tour.step("Tear it down through a ten-minute drain, after which ECS forgets the service. Its route goes last.")
        sandbox.ecs.drain("web", seconds=600, ends="MISSING")
        tour.send("teardown.json", Outcome.SUCCEEDED)
    output.show("", "Next, rehearse a request of your own: `ebbtide deploy FILE --sandbox`.")


def examples() -> Path:
    """The `events` folder, of an installed wheel or of a checkout."""
    installed = find_spec("ebbtide_application")
    packaged = list(installed.submodule_search_locations or []) if installed else []
    roots = [Path(__file__).parents[2], *map(Path, packaged)]
    return next(root / "events" for root in roots if (root / "events" / "shop.yaml").is_file())


class _Tour:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._steps = 0

    def step(self, narration: str) -> None:
        self._steps += 1
        output.show("", output.line((f"{self._steps}. {narration}", "bold cyan")))

    def send(self, name: str, expected: Outcome, overrides: Json | None = None) -> Result:
        # The examples' subnets, roles and images exist in no account.
        unchecked = {} if name == "teardown.json" else {"options": {"preflight": False}}
        request = load_request(examples() / name, {}, unchecked | (overrides or {}))
        run = self._client.submit(request)
        # Virtual waiting is free, and a look is not.
        result = self._client.wait(
            run, poll_seconds=30, on_progress=lambda each: output.show(progress.moment_line(each))
        )
        # The timeline has just told of each change.
        output.show(*report.result_lines(result.model_copy(update={"changes": []})))
        if result.outcome != expected:
            raise Trouble(f"The demo expected {expected} here, but the run ended {result.outcome}.")
        return result
