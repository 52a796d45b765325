"""Puts the model in front of moto's handlers, which still read and write the XML, and answers ECS's questions."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from botocore import xform_name
from moto.core.responses import ActionResult
from moto.elbv2.models import ELBv2Backend, FakeAction, FakeHealthStatus, FakeRule
from moto.elbv2.responses import ELBV2Response

from ebbtide_sandbox._balancers import groups, held, rule_parts, rules, tags
from ebbtide_sandbox._balancers.held import INVALID, elb
from ebbtide_sandbox._balancers.rule_parts import actions_of, weights_of
from ebbtide_sandbox._balancers.traffic import Traffic
from ebbtide_sandbox._constraints import check_request
from ebbtide_sandbox.calls import Json
from ebbtide_sandbox.ecs.world import TargetGroup
from ebbtide_sandbox.patches.patcher import Patcher
from ebbtide_sandbox.scheduler import Scheduler

Operation = Callable[[Json], Json | None]  # None leaves the answer to moto.


class Account:
    def __init__(self, scheduler: Scheduler) -> None:
        self.traffic = Traffic(scheduler)
        self.rule_quota = rules.RULE_QUOTA
        self._groups_seen: dict[str, Any] = {}

    def apply(self, patcher: Patcher) -> None:
        for name, operation in self._operations().items():
            _answer_with(patcher, name, operation)

        @patcher.around(ELBV2Response, "call_action")
        def call(original: Any, response: Any) -> Any:
            reply = original(response)
            if not response._get_action().startswith("Describe"):
                self.changed()
            return reply

        @patcher.around(FakeRule, "__init__")
        def name_default_rule(original: Any, rule: Any, **fields: Any) -> None:
            original(rule, **fields)  # moto's id is an address in memory.
            rule.arn = rules.arn_under(rule.listener_arn, sha256(rule.listener_arn.encode()).hexdigest()[:16])

        patcher.around(ELBv2Backend, "describe_target_health")(self._describe_health)

    def changed(self) -> None:
        """Bring up to date all that follows from the rules."""
        self._groups_seen |= elb().target_groups
        for group in elb().target_groups.values():
            group.load_balancer_arns = []
        for listener in held.listeners().values():
            listener.default_actions[:] = [
                FakeAction(rule_parts.action_view(each.data)) for each in listener.default_actions
            ]
            for arn in (arn for rule in listener.rules.values() for arn in weights_of(actions_of(rule))):
                if group := elb().target_groups.get(arn):
                    group.load_balancer_arns = [listener.load_balancer_arn]
        self.traffic.rules_changed()

    def target_group(self, arn: str) -> TargetGroup | None:
        group = self._groups_seen.get(arn)
        if group is None:
            return None
        return TargetGroup(
            target_type=group.target_type,
            is_deleted=arn not in elb().target_groups,
            has_balancer=bool(group.load_balancer_arns),
            check_seconds=int(group.health_check_interval_seconds),
            deregistration_seconds=int(group.attributes[groups.DELAY]),
        )

    def rule_weights(self, rule_arn: str) -> dict[str, int]:
        rule = self._groups_seen and held.rules().get(rule_arn)
        return weights_of(actions_of(rule)) if rule else {}

    def set_rule_weights(self, rule_arn: str, weights: dict[str, int]) -> None:
        if not self.rule_weights(rule_arn) or weights.keys() - elb().target_groups.keys():
            return
        rule = held.rule(rule_arn)
        rule.actions[:] = [
            FakeAction(rule_parts.forwarding(each.data, weights)) if each.type == "forward" else each
            for each in rule.actions
        ]
        # ECS is taken to wait for its own change before it stops a task, so that change has no lag.
        self.traffic.shift_now(rule.listener_arn, rule_arn, weights)
        self.changed()

    def _operations(self) -> dict[str, Operation]:
        return {
            "CreateTargetGroup": groups.create,
            "ModifyTargetGroup": groups.modify,
            "DeleteTargetGroup": groups.delete,
            "DescribeTargetGroups": groups.describe,
            "DescribeTargetGroupAttributes": groups.describe_attributes,
            "ModifyTargetGroupAttributes": groups.modify_attributes,
            "CreateRule": lambda params: rules.create(params, self.rule_quota),
            "ModifyRule": rules.modify,
            "SetRulePriorities": rules.set_priorities,
            "DeleteRule": rules.delete,
            "DescribeRules": rules.describe,
            "CreateListener": rules.check_listener,
            "ModifyListener": rules.check_listener,
            "DescribeListeners": _requiring("ListenerArns", held.listener),
            "DescribeLoadBalancers": _requiring("LoadBalancerArns", held.balancer),
            "AddTags": tags.add,
            "RemoveTags": tags.remove,
            "DescribeTags": tags.describe,
            "DescribeAccountLimits": self._describe_limits,
        }

    def _describe_limits(self, params: Json) -> Json:
        limits = {
            "rules-per-application-load-balancer": self.rule_quota,
            "target-groups-per-application-load-balancer": rules.GROUP_QUOTA,
            "target-groups-per-action-on-application-load-balancer": rule_parts.MOST_GROUPS,
            "condition-values-per-alb-rule": rule_parts.MOST_VALUES,
            "target-groups": 3000,
        }
        return held.paged("Limits", {name: {"Name": name, "Max": str(most)} for name, most in limits.items()}, params)

    def _describe_health(self, original: Any, backend: Any, group: str, targets: list[Json] | None) -> Any:
        if group in self._groups_seen:
            held.group(group)
        if group not in self.traffic.health:
            return original(backend, group, targets)
        return [
            FakeHealthStatus(
                target, str(port), str(port), health["State"], health.get("Reason"), health.get("Description")
            )
            for (target, port), health in self.traffic.health[group].items()
            if not targets or any(target == wanted["Id"] and wanted.get("Port", port) == port for wanted in targets)
        ]


def _answer_with(patcher: Patcher, name: str, operation: Operation) -> None:
    @patcher.around(ELBV2Response, xform_name(name))
    def answer(original: Any, response: Any) -> Any:
        params = dict(response._get_params())
        check_request("elbv2", name, params, INVALID)
        document = operation(params)
        return original(response) if document is None else ActionResult(document)


def _requiring(key: str, find: Callable[[str], Any]) -> Operation:
    """moto is content when it finds some of the ARNs."""

    def check(params: Json) -> None:
        for arn in params.get(key, []):
            find(arn)

    return check
