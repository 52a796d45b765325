"""A route's life: its URL, its address, its port and its removal."""

import boto3
import pytest

from ebbtide.client import Client
from ebbtide_sandbox import LostReply
from tests.driver import codes
from tests.kinds.routed import BLUE_GREEN, HOST, add_group, add_rule, answer, attributes, groups, routed, rules
from tests.kinds.rows import writes
from tests.stacks import LISTENER, definition, route, service, stack, web_stack


@pytest.fixture(autouse=True)
def listener(sandbox):
    sandbox.balancers.make_up_listener(LISTENER)


def test_a_route_answers_at_its_url_with_quick_defaults_and_goes_after_its_service(sandbox):
    result = sandbox.given(routed(more={"scaling": {"minCapacity": 1, "maxCapacity": 4, "requestsPerTarget": 100}}))

    assert [each.url for each in result.serving] == [f"https://{HOST}"]
    assert Client(session=boto3.Session()).status("shop").services[0].url == f"https://{HOST}"
    assert answer(sandbox) == {"web:1"}
    [group] = groups(sandbox).values()
    checks = (group["HealthCheckIntervalSeconds"], group["HealthyThresholdCount"])
    assert (group["TargetType"], group["Port"], checks) == ("ip", 80, (10, 2))
    assert attributes(sandbox, group["TargetGroupArn"])["deregistration_delay.timeout_seconds"] == "60"
    policy = sandbox.scaling.policies("shop", "web")["requestsPerTarget"]["TargetTrackingScalingPolicyConfiguration"]
    label = f"app/edge/50dc6c495c0c9188/{group['TargetGroupArn'].rpartition(':')[2]}"
    assert policy["PredefinedMetricSpecification"]["ResourceLabel"] == label

    seen = []
    sandbox.intercept(before=lambda call: call.operation == "DeleteRule" and seen.append(sandbox.service()["status"]))
    since = len(sandbox.calls)
    gone = sandbox.teardown()

    assert (gone.outcome, seen, groups(sandbox), rules(sandbox)) == ("SUCCEEDED", ["INACTIVE"], {}, [])
    assert [each for each in writes(sandbox, since) if "Scal" not in each] == ["DeleteRule", "DeleteTargetGroup"]
    assert {each.type for each in gone.released} == {"loadBalancer", "role", "securityGroup"}


@pytest.mark.parametrize("strategy", [None, BLUE_GREEN], ids=["rolling", "blue-green"])
def test_it_never_stops_answering_through_releases_and_rollbacks(sandbox, strategy):
    sandbox.ecs.set_image("example/web:bad", "crash")
    sandbox.given(routed(strategy=strategy))
    watch = sandbox.balancers.watch(LISTENER, HOST)

    sandbox.given(routed("v2", strategy=strategy, hosts=[HOST, "www.example.com"]))
    assert answer(sandbox) == answer(sandbox, "www.example.com") == {"web:2"}
    assert sandbox.deploy(routed("bad", strategy=strategy, host="new.example.com")).outcome == "ROLLED_BACK"
    assert (answer(sandbox), answer(sandbox, "new.example.com")) == ({"web:2"}, 404)
    assert sandbox.act("rollback").outcome == "SUCCEEDED"

    assert (answer(sandbox), answer(sandbox, "www.example.com"), watch.outages) == ({"web:1"}, 404, [])
    assert len(groups(sandbox)) == (2 if strategy else 1)


def test_the_group_is_kept_when_the_port_changes_and_when_the_route_is_no_longer_listed(sandbox):
    sandbox.given(routed())
    before = groups(sandbox)
    watch = sandbox.balancers.watch(LISTENER, HOST)

    sandbox.given(routed(container={"portMappings": [{"containerPort": 8080}]}))
    assert sandbox.service()["loadBalancers"][0]["containerPort"] == 8080
    unlisted = sandbox.given(web_stack("v3"))

    assert (groups(sandbox), answer(sandbox), watch.outages) == (before, {"web:3"}, [])
    assert (codes(unlisted.warnings), unlisted.serving[0].url) == (["NoLongerListed"], f"https://{HOST}")


def test_a_change_that_needs_a_new_group_is_a_replacement(sandbox):
    sandbox.given(routed(priority=120))
    [old] = groups(sandbox).values()
    sandbox.client("elbv2").modify_target_group(TargetGroupArn=old["TargetGroupArn"], UnhealthyThresholdCount=7)
    watch = sandbox.balancers.watch(LISTENER, HOST)
    sandbox.ecs.set_image("example/web:bad", "crash")
    http2 = {"priority": 120, "targetGroup": {"protocolVersion": "HTTP2"}}

    refused = sandbox.deploy(routed(**http2))
    assert (codes(refused.problems), "503" in refused.problems[0].remedy) == (["ReplaceNotAllowed"], True)
    failed = sandbox.deploy(routed("bad", options={"allowReplace": True}, **http2))
    assert (failed.outcome, [*groups(sandbox)], watch.outages) == ("ROLLED_BACK", [old["TargetGroupName"]], [])
    result = sandbox.given(routed("v2", options={"allowReplace": True}, **http2))

    assert ("route/web", "replace") in [(each.resource, each.change) for each in result.changes]
    assert codes(result.warnings) == ["RouteDowntime"]
    [new] = groups(sandbox).values()
    assert (new["ProtocolVersion"], new["UnhealthyThresholdCount"]) == ("HTTP2", 7)
    assert ([each["Priority"] for each in rules(sandbox)], answer(sandbox)) == (["120"], {"web:3"})
    [(start, end, _)] = watch.outages
    assert end - start <= 105  # What the plan said.
    assert sandbox.deploy(routed("v2", **http2)).outcome == "UNCHANGED"


@pytest.mark.parametrize("takes_effect", [True, False], ids=["reply lost", "rival"])
def test_a_priority_that_is_in_use_at_the_last_moment_makes_no_second_rule(sandbox, takes_effect):
    hit = []

    def interfere(call):
        if call.operation == "CreateRule" and call.caller != "client" and not hit:
            hit.append(call.params["Priority"])
            if takes_effect:
                raise LostReply
            add_rule(sandbox, int(hit[0]), "rival.example.com")

    sandbox.intercept(**{"after" if takes_effect else "before": interfere})
    sandbox.given(routed())

    assert (len(rules(sandbox)), answer(sandbox)) == (1 if takes_effect else 2, {"web:1"})


def test_a_full_balancer_is_refused_in_the_plan(sandbox):
    sandbox.balancers.set_rule_quota(1)
    add_rule(sandbox, 1, listener=sandbox.balancers.create_listener("edge", "HTTP", 80))

    result = sandbox.deploy(routed(options={"dryRun": True}))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["BalancerFull"])
    assert "Rules per Application Load Balancer" in result.problems[0].evidence


@pytest.mark.parametrize("when", ["before the plan", "at the last moment"])
def test_someone_elses_group_of_the_same_name_is_never_taken(sandbox, when):
    plan = sandbox.deploy(routed(options={"dryRun": True}))
    [name] = [each.after for change in plan.changes for each in change.details if each.field == "targetGroup.name"]
    same = {"HealthCheckIntervalSeconds": 10, "HealthyThresholdCount": 2}
    if when == "before the plan":
        add_group(sandbox, name, **same)
    else:
        is_ours = lambda call: call.operation == "CreateTargetGroup" and call.caller != "client"  # noqa: E731
        sandbox.intercept(before=lambda call: is_ours(call) and add_group(sandbox, name, **same))

    result = sandbox.deploy(routed(options={"adopt": True}))

    assert (codes(result.problems), rules(sandbox), sandbox.teardown().outcome) == (["NotOwned"], [], "SUCCEEDED")
    assert attributes(sandbox, groups(sandbox)[name]["TargetGroupArn"])["deregistration_delay.timeout_seconds"] == "300"


def test_a_running_service_gets_a_route_by_adopting_its_group_and_rule(sandbox):
    group = add_group(sandbox, "legacy", HealthCheckPath="/up")
    add_rule(sandbox, 7, group=group)
    sandbox.given(web_stack(loadBalancers=[{"targetGroupArn": group, "containerName": "app", "containerPort": 80}]))
    before = (groups(sandbox), rules(sandbox))
    watch = sandbox.balancers.watch(LISTENER, HOST)
    assert codes(sandbox.deploy(routed()).problems) == ["NotOwned"]
    since = len(sandbox.calls)

    sandbox.given(routed(options={"adopt": True}))

    assert ((groups(sandbox), rules(sandbox)), sandbox.ecs_writes(since)) == (before, [])
    sandbox.given(routed("v2"))
    assert (answer(sandbox), watch.outages) == ({"web:2"}, [])
    assert (sandbox.teardown().outcome, groups(sandbox), rules(sandbox)) == ("SUCCEEDED", {}, [])


def test_other_rules_are_avoided_reported_or_refused(sandbox):
    add_rule(sandbox, 10, "*.example.com")
    add_rule(sandbox, 20, "taken.example.org")

    def plan(**keys):
        result = sandbox.deploy(routed(options={"dryRun": True}, **keys))
        return codes(result.problems + result.warnings)

    assert plan(priority=120) == ["RouteHidden"]
    assert plan(priority=20, host="free.example.org") == ["PriorityTaken"]
    assert plan(host="taken.example.org")[0] == "RouteConflict"
    assert codes(sandbox.given(routed()).warnings) == ["RouteHidesRule"]
    assert answer(sandbox) == {"web:1"}


def test_two_stacks_that_race_for_one_address_do_not_both_get_it(sandbox):
    runs = [sandbox.send(routed(name=name)) for name in ("one", "two")]

    assert sorted(sandbox.result(arn).outcome for arn in runs) == ["REJECTED", "SUCCEEDED"]
    assert (len(rules(sandbox)), len(groups(sandbox))) == (1, 1)


def test_narrower_paths_come_first_within_a_stack(sandbox):
    services = [service("web", route=route()), service("api", route=route(paths=["/api/*"]))]

    result = sandbox.given(stack(taskDefinitions=[definition("web"), definition("api")], services=services))

    assert (answer(sandbox), answer(sandbox, path="/api/x"), result.warnings) == ({"web:1"}, {"api:1"}, [])
    assert {each.url for each in result.serving} == {f"https://{HOST}", f"https://{HOST}/api/"}


def test_a_rule_that_an_operator_has_changed_forwards_again_and_keeps_their_conditions(sandbox):
    sandbox.given(routed(strategy=BLUE_GREEN))
    office = {"Field": "source-ip", "SourceIpConfig": {"Values": ["10.0.0.0/8"]}}
    host = {"Field": "host-header", "HostHeaderConfig": {"Values": [HOST]}}
    closed = {"Type": "fixed-response", "FixedResponseConfig": {"StatusCode": "503", "ContentType": "text/plain"}}
    arn = rules(sandbox)[0]["RuleArn"]
    sandbox.client("elbv2").modify_rule(RuleArn=arn, Actions=[closed])

    assert "actions" in [each.field for each in sandbox.given(routed(strategy=BLUE_GREEN)).drift]
    assert answer(sandbox) == {"web:1"}

    sandbox.client("elbv2").modify_rule(RuleArn=arn, Conditions=[host, office])
    sandbox.given(routed(strategy=BLUE_GREEN, host="new.example.com"))
    assert sorted(each["Field"] for each in rules(sandbox)[0]["Conditions"]) == ["host-header", "source-ip"]


def test_a_blocked_drain_or_another_rule_keeps_the_group(sandbox):
    sandbox.given(routed())
    [group] = groups(sandbox).values()
    other = add_rule(sandbox, 5, "other.example.com", group["TargetGroupArn"])
    sandbox.ecs.block_drain("web")

    assert (codes(sandbox.teardown().problems), len(rules(sandbox))) == (["DrainStuck"], 2)
    sandbox.ecs.unblock_drain("web")
    blocked = sandbox.teardown()
    assert (blocked.outcome, other in blocked.problems[0].evidence) == ("BLOCKED", True)
    sandbox.client("elbv2").delete_rule(RuleArn=other)
    assert (sandbox.teardown().outcome, groups(sandbox), rules(sandbox)) == ("SUCCEEDED", {}, [])


def test_an_import_leaves_out_a_rule_that_is_not_plain(sandbox):
    group = add_group(sandbox, "legacy")
    add_rule(sandbox, 7, group=group, conditions=[{"Field": "source-ip", "SourceIpConfig": {"Values": ["10.0.0.0/8"]}}])
    sandbox.given(web_stack(loadBalancers=[{"targetGroupArn": group, "containerName": "app", "containerPort": 80}]))

    imported = Client(session=boto3.Session()).import_services("shop", also=["routes"])

    assert [*imported.document["services"][0].keys() & {"route", "loadBalancers"}] == ["loadBalancers"]
    assert [note for note in imported.notes if note.startswith("route/web is left out: the rule")]


def test_a_named_priority_and_attributes_change_in_place(sandbox):
    sandbox.given(routed(priority=5, targetGroup={"attributes": {"slow_start.duration_seconds": 30}}))

    sandbox.given(routed(priority=6, targetGroup={"healthCheckIntervalSeconds": 5}))

    [group] = groups(sandbox).values()
    assert (rules(sandbox)[0]["Priority"], group["HealthCheckTimeoutSeconds"]) == ("6", 4)
    assert attributes(sandbox, group["TargetGroupArn"])["slow_start.duration_seconds"] == "0"


def test_a_failed_first_swap_takes_its_second_group_away_again(sandbox):
    sandbox.given(routed())
    sandbox.ecs.set_image("example/web:bad", "crash")

    result = sandbox.deploy(routed("bad", strategy=BLUE_GREEN))

    assert (result.outcome, len(groups(sandbox)), answer(sandbox)) == ("ROLLED_BACK", 1, {"web:1"})


def test_a_rule_that_a_failed_adoption_has_made_is_deleted_again(sandbox):
    add_group(sandbox, "legacy")
    sandbox.given(web_stack())
    sandbox.ecs.set_image("example/web:bad", "crash")

    result = sandbox.deploy(routed("bad", targetGroup={"name": "legacy"}, options={"adopt": True}))

    assert (result.outcome, rules(sandbox), [*groups(sandbox)]) == ("ROLLED_BACK", [], ["legacy"])


def test_requests_that_go_to_the_idle_group_are_drift(sandbox):
    sandbox.given(routed(strategy=BLUE_GREEN))
    [rule] = rules(sandbox)
    weights = rule["Actions"][0]["ForwardConfig"]["TargetGroups"]
    flipped = [each | {"Weight": int(not each["Weight"])} for each in weights]
    forward = {"Type": "forward", "ForwardConfig": {"TargetGroups": flipped}}
    sandbox.client("elbv2").modify_rule(RuleArn=rule["RuleArn"], Actions=[forward])

    assert [each.field for each in sandbox.given(routed(strategy=BLUE_GREEN)).drift] == ["actions"]
    assert answer(sandbox) == {"web:1"}


def test_a_group_that_another_service_has_joined_is_not_deleted(sandbox):
    sandbox.given(routed(strategy=BLUE_GREEN))
    weights = rules(sandbox)[0]["Actions"][0]["ForwardConfig"]["TargetGroups"]
    [idle] = [each["TargetGroupArn"] for each in weights if not each["Weight"]]
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="theirs")
    entry = {"targetGroupArn": idle, "containerName": "app", "containerPort": 80}
    ecs.create_service(cluster="theirs", **service("theirs", taskDefinition="web", loadBalancers=[entry]))

    result = sandbox.teardown()

    assert (result.outcome, len(groups(sandbox))) == ("BLOCKED", 2)
    assert "still has healthy targets" in result.problems[0].evidence


@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_rule_that_goes_while_a_pruned_service_drains_is_not_green(sandbox, is_deleted):
    first = routed()
    first["services"].append(service("worker", taskDefinition="web"))
    sandbox.given(first)
    sandbox.ecs.drain("worker", seconds=300)
    arn = sandbox.send(routed("v2", options={"prune": True}))
    assert sandbox.until(lambda: sandbox.service("worker")["status"] == "DRAINING")
    if is_deleted:
        sandbox.client("elbv2").delete_rule(RuleArn=rules(sandbox)[0]["RuleArn"])

    result = sandbox.result(arn)

    assert (result.outcome, codes(result.problems)) == (
        ("FAILED", ["RouteDeleted"]) if is_deleted else ("SUCCEEDED", [])
    )
