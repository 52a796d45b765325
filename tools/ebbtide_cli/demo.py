"""`ebbtide demo`: the life of one stack, through the queue of a sandbox."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import click
from rich.text import Text

from ebbtide.client import Client, Moment
from ebbtide.model.base import Json
from ebbtide.model.result import Outcome, Result
from ebbtide_cli import output, progress, report, sandboxing
from ebbtide_cli.command import Command
from ebbtide_cli.errors import Trouble
from ebbtide_cli.request_files import load_request

_MISSING_IMAGE = "123456789012.dkr.ecr.us-east-1.amazonaws.com/shop/web:missing"
_LEAKING_IMAGE = "123456789012.dkr.ecr.us-east-1.amazonaws.com/shop/web:1.2.0"

_MILESTONES = re.compile(r"serving: |baking until |rolling back$|deleted$")
_LISTENER = "arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/edge/50dc6c495c0c9188/f2f7dc8efc522ab2"


@click.command(cls=Command)
def demo() -> None:
    """Watch a stack deploy, fail, recover and go, with no AWS account."""
    with sandboxing.throw_away({}) as sandbox:
        _say("Ebbtide's real code, on a simulated AWS account. Times are virtual, and the output is abridged.")
        sandbox.balancers.make_up_listener(_LISTENER)
        tour = _Tour(Client())
        tour.step("Deploy events/shop.yaml: a cluster, a migration, an API, then a web front with a URL.")
        tour.send("shop.yaml", Outcome.SUCCEEDED, with_progress=True)

        tour.step("Send it again. Nothing differs, so nothing is written.")
        tour.send("shop.yaml", Outcome.UNCHANGED)

        tour.step("Release a new image with events/images.json.")
        tour.send("images.json", Outcome.SUCCEEDED)

        tour.step("Release an image that was never pushed. The first failed pull rolls it back.")
        bad_release: Json = {"reason": "A bad release", "images": {"web/web": _MISSING_IMAGE}}
        tour.send("images.json", Outcome.ROLLED_BACK, bad_release)

        tour.step("Release an image that crashes after five minutes. A ten-minute watch, the bake, catches it.")
        sandbox.ecs.set_image(_LEAKING_IMAGE, "oom", after_seconds=300)
        leak: Json = {"reason": "A slow leak", "images": {"web/web": _LEAKING_IMAGE}}
        bake: Json = {"options": {"preflight": False, "bakeSeconds": 600}}
        tour.send("images.json", Outcome.ROLLED_BACK, leak | bake, with_progress=True)

        tour.step("Tear it down, after someone has deleted the role that ECS needs to drain the web front.")
        sandbox.ecs.drain("web", seconds=600, ends="MISSING")
        sandbox.ecs.block_drain("web")
        tour.send("teardown.json", Outcome.BLOCKED)

        tour.step("The role is back. The same request resumes, and waits out a long drain.")
        sandbox.ecs.unblock_drain("web")
        tour.send("teardown.json", Outcome.SUCCEEDED, with_progress=True)
    _say("", "Next, rehearse a request of your own: `ebbtide deploy FILE --sandbox`.")


def examples() -> Path:
    """The `events` folder, of an installed wheel or of a checkout."""
    installed = find_spec("ebbtide_application")
    packaged = list(installed.submodule_search_locations or []) if installed else []
    roots = [Path(__file__).parents[2], *map(Path, packaged)]
    return next(root / "events" for root in roots if (root / "events" / "shop.yaml").is_file())


def _say(*lines: str | Text) -> None:
    """Wrap even into a pipe: the demo is only ever read by people."""
    width = min(shutil.get_terminal_size((100, 24)).columns, 120)
    for each in lines:
        output.show(*output._wrapped(output.line(each) if isinstance(each, str) else each, width), verbatim=True)


def _say_if_milestone(moment: Moment) -> None:
    if _MILESTONES.match(moment.text):
        _say(progress.moment_line(moment))


def _abridged(result: Result) -> Result:
    """Keep the problems, the verdict, and what serves of the web front, whose URL is only news once."""
    changed = {change.resource for change in result.changes}
    web = [each for each in result.serving if each.service == "web" and "service/web" in changed]
    serving = web if "route/web" in changed else [each.model_copy(update={"url": None}) for each in web]
    return result.model_copy(update={"changes": [], "warnings": [], "released": [], "serving": serving})


class _Tour:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._steps = 0

    def step(self, narration: str) -> None:
        self._steps += 1
        _say("", output.line((f"{self._steps}. {narration}", "bold cyan")))

    def send(self, name: str, expected: Outcome, overrides: Json | None = None, *, with_progress: bool = False) -> None:
        # The examples' subnets, roles and images exist in no account.
        unchecked = {} if name == "teardown.json" else {"options": {"preflight": False}}
        request = load_request(examples() / name, {}, unchecked | (overrides or {}))
        run = self._client.submit(request)
        # Virtual waiting is free, and a look is not.
        result = self._client.wait(run, poll_seconds=30, on_progress=_say_if_milestone if with_progress else None)
        _say(*report.result_lines(_abridged(result)))
        if result.outcome != expected:
            raise Trouble(f"The demo expected {expected} here, but the run ended {result.outcome}.")
