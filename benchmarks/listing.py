"""How long `ebbtide status` takes to list many stacks, when every AWS call has a latency."""

import time
from collections.abc import Callable
from functools import partial

import boto3
from click.testing import CliRunner

from benchmarks.figures import SECONDS, Figure, Section, table
from ebbtide.aws import ecs
from ebbtide.aws._clients import SessionClients
from ebbtide_cli.main import main
from tests import stacks
from tests.driver import Driver

STACKS = 600
CALL_SECONDS = 0.02
TARGET_SECONDS = 2.5


def measure() -> Section:
    figures = []
    rows = []
    for layout, clusters in (("in one cluster", 1), ("each with its own cluster", STACKS)):
        with Driver() as sandbox:
            _fill(sandbox, clusters)
            for way, work in (("one call at a time", partial(_one_by_one, sandbox)), ("`ebbtide status`", _status)):
                seconds, calls = _timed(sandbox, work)
                rows.append([f"{layout.capitalize()}, {way}", SECONDS.format(seconds), f"{calls:,}"])
        figures.append(Figure(f"`ebbtide status`, {STACKS} stacks {layout}", seconds, SECONDS, TARGET_SECONDS))
    return Section(figures, [table(("Stacks and reader", "Time", "AWS calls"), rows)])


def _fill(sandbox: Driver, clusters: int) -> None:
    """Deploy one stack, and copy its service and its records, which is much quicker than deploying each."""
    sandbox.given(stacks.web_stack(name="shop-0"))
    client = sandbox.client("ecs")
    state = sandbox.store.documents.state("shop-0")
    owned = state.services["web"]
    tags = client.list_tags_for_resource(resourceArn=sandbox.service(cluster="shop-0")["serviceArn"])["tags"]
    for number in range(1, STACKS):
        name = f"shop-{number}"
        cluster = f"shop-{number % clusters}"
        sandbox.advance(1)  # ECS's rate limits hold here too.
        if cluster == name:
            client.create_cluster(clusterName=cluster)
        own_tags = [tag | {"value": name} if tag["value"] == "shop-0" else tag for tag in tags]
        service = client.create_service(cluster=cluster, tags=own_tags, **stacks.service(name, taskDefinition="web"))
        copy = owned.model_copy(update={"created_at": service["service"]["createdAt"].timestamp()})
        document = state.model_copy(update={"cluster": cluster, "services": {name: copy}})
        sandbox.store.documents.put_state(name, document.model_dump_json())
        sandbox.store.stacks.lock(name, "copy", sandbox.now)
        sandbox.store.stacks.unlock(name, "copy", cluster=cluster, last_outcome="SUCCEEDED")


def _timed(sandbox: Driver, work: Callable[[], None]) -> tuple[float, int]:
    """Return the seconds and the calls. This thread sleeps on the virtual clock, and other threads on the real one."""
    sandbox.advance(120)  # The services settle, and the buckets fill again.
    calls_before = len(sandbox.calls)
    events = boto3.DEFAULT_SESSION.events  # Every sandbox of the process has the same session.
    events.register("before-send", _travel)
    began = time.perf_counter() + sandbox.now
    try:
        work()
    finally:
        events.unregister("before-send", _travel)
    seconds = time.perf_counter() + sandbox.now - began
    return seconds, sum(call.caller == "client" for call in sandbox.calls[calls_before:])


def _travel(**_: object) -> None:
    time.sleep(CALL_SECONDS)


def _one_by_one(sandbox: Driver) -> None:
    with SessionClients(boto3.DEFAULT_SESSION).in_use():
        for head in sandbox.store.stacks.all():
            state = sandbox.store.documents.state(head.stack)
            ecs.describe_services(state.cluster or "", state.services)


def _status() -> None:
    shown = CliRunner().invoke(main, ["status"], catch_exceptions=False).output
    if shown.count(" healthy ") != STACKS:
        raise RuntimeError(f"The list does not show {STACKS} healthy stacks:\n{shown[:1000]}")
