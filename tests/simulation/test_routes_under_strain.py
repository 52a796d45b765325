"""Routes among many stacks, across strategies, and in runs that are cut off."""

import pytest

from tests.driver import Driver, codes
from tests.kinds.routed import BLUE_GREEN, HOST, answer, groups, routed, rules
from tests.stacks import LISTENER, definition, service

CANARY = {"strategy": "CANARY", "bakeTimeInMinutes": 1, "canaryConfiguration": {"canaryBakeTimeInMinutes": 1}}
LINEAR = {"strategy": "LINEAR", "bakeTimeInMinutes": 1, "linearConfiguration": {"stepPercent": 50}}
HTTP2 = {"targetGroup": {"protocolVersion": "HTTP2"}}
REPLACE = {"allowReplace": True}


@pytest.fixture
def sandbox():
    with Driver() as driver:
        driver.balancers.make_up_listener(LISTENER)
        driver.ecs.set_image("example/web:bad", "crash")
        yield driver


def test_fifty_previews_at_once_each_get_a_rule_of_their_own(sandbox):
    sandbox.client("ecs").create_cluster(clusterName="previews")
    requests = [routed(name=f"pr-{number}", host=f"pr-{number}.example.com") for number in range(50)]
    for request in requests:
        request["cluster"] = "previews"
        request["taskDefinitions"][0]["family"] = request["stack"]
        request["services"][0] |= {"serviceName": request["stack"], "taskDefinition": request["stack"]}

    results = [sandbox.result(arn) for arn in [sandbox.send(request) for request in requests]]

    assert {result.outcome for result in results} == {"SUCCEEDED"}
    assert len({rule["Priority"] for rule in rules(sandbox)}) == len(rules(sandbox)) == 50
    assert [answer(sandbox, f"pr-{number}.example.com") for number in range(50)] == [{f"pr-{n}:1"} for n in range(50)]


@pytest.mark.parametrize("strategy", [BLUE_GREEN, CANARY, LINEAR], ids=lambda each: each["strategy"])
def test_a_route_keeps_answering_into_a_swapping_strategy_and_out_of_it(sandbox, strategy):
    sandbox.given(routed())
    watch = sandbox.balancers.watch(LISTENER, HOST)

    assert (sandbox.deploy(routed("bad", strategy=strategy)).outcome, len(groups(sandbox))) == ("ROLLED_BACK", 1)
    sandbox.given(routed("v2", strategy=strategy))
    assert sandbox.deploy(routed("v2", strategy=strategy)).outcome == "UNCHANGED"
    sandbox.given(routed("v3"))

    assert (sandbox.images(), len(answer(sandbox)), watch.outages) == ({"example/web:v3"}, 1, [])
    assert (sandbox.teardown().outcome, groups(sandbox)) == ("SUCCEEDED", {})


def test_a_first_swap_that_another_service_undoes_loses_no_request(sandbox):
    sandbox.given(routed())
    watch = sandbox.balancers.watch(LISTENER, HOST)
    sandbox.ecs.set_image("example/worker:bad", "crash")
    request = routed("v2", strategy=BLUE_GREEN)
    request["taskDefinitions"].append(definition("worker", "bad"))
    request["services"].append(service("worker", dependsOn=["web"]))

    result = sandbox.deploy(request)

    assert (result.outcome, answer(sandbox), watch.outages) == ("ROLLED_BACK", {"web:1"}, [])
    assert ("NotUndone", "route/web") in [(each.code, each.resource) for each in result.warnings]
    assert (sandbox.teardown().outcome, groups(sandbox)) == ("SUCCEEDED", {})


@pytest.mark.parametrize(("keys", "version"), [({}, "HTTP1"), (HTTP2, "HTTP2")], ids=["back", "on"])
def test_a_replacement_that_was_cut_off_is_finished_either_way(sandbox, keys, version):
    sandbox.given(routed())
    arn = sandbox.send(routed("v2", options=REPLACE, **HTTP2))
    assert sandbox.until(lambda: len(sandbox.service()["deployments"]) == 2)
    sandbox.abort(arn)
    assert sandbox.result(arn).outcome == "CANCELLED"

    sandbox.given(routed("v3", options=REPLACE, **keys))

    assert [each["ProtocolVersion"] for each in groups(sandbox).values()] == [version]
    assert (len(rules(sandbox)), answer(sandbox)) == (1, {"web:3"})
    assert sandbox.deploy(routed("v3", **keys)).outcome == "UNCHANGED"


def test_a_route_moves_to_another_listener_by_replacement(sandbox):
    sandbox.given(routed())
    other = sandbox.balancers.create_listener("inner", "HTTP", 8080)

    result = sandbox.given(routed(listenerArn=other, options=REPLACE))

    assert (result.serving[0].url, answer(sandbox, listener=other)) == (f"http://{HOST}:8080", {"web:1"})
    assert (rules(sandbox), len(groups(sandbox))) == ([], 1)


def test_a_first_deploy_that_fails_leaves_no_rule_or_group(sandbox):
    result = sandbox.deploy(routed("bad"))

    assert (result.outcome, codes(result.warnings), groups(sandbox), rules(sandbox)) == ("FAILED", [], {}, [])
