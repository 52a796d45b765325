"""Routes beside other people's rules, groups and changes."""

import pytest

from ebbtide_sandbox import LostReply
from tests.driver import codes
from tests.kinds.routed import HOST, add_group, add_rule, answer, groups, routed, rules
from tests.kinds.rows import refuse
from tests.simulation.test_routes_under_strain import HTTP2, REPLACE, sandbox  # noqa: F401
from tests.stacks import LISTENER, definition, ec2_definition, ec2_service, route, service, stack, web_stack

# ruff: noqa: F811
ADOPT = {"adopt": True}


def behind_legacy(sandbox, host=HOST, name="shop"):
    group = add_group(sandbox, "legacy")
    rule = add_rule(sandbox, 7, host, group)
    sandbox.given(
        web_stack(name=name, loadBalancers=[{"targetGroupArn": group, "containerName": "app", "containerPort": 80}])
    )
    return group, rule


def with_api(tag, **fields):
    request = routed()
    request["taskDefinitions"].append(definition("api", tag))
    request["services"].append(service("api", route=route(paths=["/api/*"]), **fields))
    return request


@pytest.mark.parametrize("host", ["www.example.com", "*.example.com"])
def test_a_new_route_does_not_take_a_service_off_the_users_group(sandbox, host):
    behind_legacy(sandbox, host)

    assert codes(sandbox.deploy(routed(options=ADOPT)).problems) == ["RouteConflict"]


def test_a_group_or_rule_that_serves_someone_else_is_not_adopted(sandbox):
    group, rule = behind_legacy(sandbox, name="them")
    named = routed(options=ADOPT, targetGroup={"name": "legacy"})
    assert "not this service's" in sandbox.deploy(named).problems[0].evidence

    split = [{"TargetGroupArn": arn, "Weight": 1} for arn in (group, add_group(sandbox, "other"))]
    sandbox.client("elbv2").modify_rule(
        RuleArn=rule, Actions=[{"Type": "forward", "ForwardConfig": {"TargetGroups": split}}]
    )
    assert "also forwards to" in sandbox.deploy(routed(name="them", options=ADOPT)).problems[0].evidence


def test_no_service_is_put_behind_another_stacks_route(sandbox):
    sandbox.given(routed())
    [group] = groups(sandbox).values()
    entry = {"targetGroupArn": group["TargetGroupArn"], "containerName": "app", "containerPort": 80}

    assert codes(sandbox.deploy(web_stack(name="them", loadBalancers=[entry])).problems) == ["OwnedByAnotherStack"]


def test_a_new_route_takes_requests_from_another_only_while_it_serves(sandbox):
    sandbox.given(routed())
    watch = sandbox.balancers.watch(LISTENER, HOST, "/api/x")
    sandbox.ecs.set_image("example/api:bad", "crash")

    assert not sandbox.deploy(with_api("bad")).outcome.is_green
    stop_refusing = refuse(sandbox, "RegisterScalableTarget")
    assert not sandbox.deploy(with_api("v1", scaling={"minCapacity": 1, "maxCapacity": 2})).outcome.is_green
    stop_refusing()
    sandbox.given(with_api("v1"))

    assert (sandbox.balancers.answer(LISTENER, HOST, "/api/x").services, watch.outages) == ({"api"}, [])


def test_a_service_is_renamed_without_losing_a_request(sandbox):
    sandbox.given(routed(priority=9))
    watch = sandbox.balancers.watch(LISTENER, HOST)
    renamed = [service("front", taskDefinition="web", route=route(priority=9))]

    sandbox.given(stack(options={"prune": True}, taskDefinitions=[definition()], services=renamed))

    assert (sandbox.balancers.answer(LISTENER, HOST).services, watch.outages) == ({"front"}, [])
    assert [each["Priority"] for each in rules(sandbox)] == ["9"]


def test_a_replacement_keeps_its_place_ahead_of_a_wildcard(sandbox):
    add_rule(sandbox, 2, "*.example.com")
    sandbox.given(routed())

    sandbox.given(routed(options=REPLACE, **HTTP2))

    assert (answer(sandbox), [each["Priority"] for each in rules(sandbox)]) == ({"web:1"}, ["1", "2"])


@pytest.mark.parametrize("what", ["rule", "group"])
def test_what_is_deleted_during_the_rollout_is_seen_before_the_verdict(sandbox, what):
    sandbox.given(routed())
    arn = sandbox.send(routed("v2", options={"timeoutSeconds": 600}))
    assert sandbox.until(lambda: sandbox.images() == {"example/web:v2"})
    sandbox.client("elbv2").delete_rule(RuleArn=rules(sandbox)[0]["RuleArn"])
    for group in groups(sandbox).values() if what == "group" else []:
        sandbox.client("elbv2").delete_target_group(TargetGroupArn=group["TargetGroupArn"])

    result = sandbox.result(arn)

    assert (result.outcome.is_green, answer(sandbox)) == ((True, {"web:2"}) if what == "rule" else (False, 404))


@pytest.mark.parametrize("route", ["new", "changed", "unchanged"])
def test_a_rule_that_is_deleted_during_the_bake_is_put_back_before_the_verdict(sandbox, route):
    if route != "new":
        sandbox.given(routed(host="old.example.com") if route == "changed" else routed())
    arn = sandbox.send(routed("v2", options={"bakeSeconds": 600}))
    assert sandbox.until(lambda: sandbox.store.stacks.head("shop").is_baking)
    sandbox.client("elbv2").delete_rule(RuleArn=rules(sandbox)[0]["RuleArn"])

    result = sandbox.result(arn)

    assert (result.outcome, answer(sandbox)) == ("SUCCEEDED", {"web:1" if route == "new" else "web:2"})
    assert sandbox.deploy(routed("v2")).outcome == "UNCHANGED"


def test_a_path_that_an_operator_has_added_stays(sandbox):
    sandbox.given(routed())
    conditions = [{"Field": "host-header", "Values": [HOST]}, {"Field": "path-pattern", "Values": ["/public/*"]}]
    sandbox.client("elbv2").modify_rule(RuleArn=rules(sandbox)[0]["RuleArn"], Conditions=conditions)

    result = sandbox.given(routed("v2"))

    assert (answer(sandbox, path="/admin"), answer(sandbox, path="/public/x"), result.warnings) == (404, {"web:2"}, [])


def test_a_listing_that_lags_after_a_lost_reply_makes_no_second_rule(sandbox, monkeypatch):
    from ebbtide.aws import _balancers

    listings = []

    def lose_the_reply(call):
        if call.operation == "CreateRule" and not listings:
            listings.append([])
            raise LostReply

    real = _balancers.rules_of
    monkeypatch.setattr(
        _balancers, "rules_of", lambda arn: (listings.append(1), [])[1] if listings == [[]] else real(arn)
    )
    sandbox.intercept(after=lose_the_reply)

    sandbox.given(routed())

    assert (listings, len(rules(sandbox))) == ([[], 1], 1)


def test_a_route_that_is_no_longer_listed_refuses_another_network_mode(sandbox):
    sandbox.given(routed())

    bridged = stack(options=REPLACE, taskDefinitions=[ec2_definition()], services=[ec2_service()])

    assert codes(sandbox.deploy(bridged).problems) == ["RouteConflict"]
