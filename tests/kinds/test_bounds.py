"""AllowedListenerArns and AllowedAutoScalingGroups: the plan refuses first, and IAM would too."""

import pytest

from ebbtide.decisions import boundaries
from tests.driver import Driver, codes
from tests.kinds.routed import routed, rules
from tests.stacks import LISTENER, provider, web_stack

WITH_PROVIDER = web_stack() | {"capacityProviders": [provider("other")]}


@pytest.fixture(params=["", "narrow"])
def sandbox(request):
    narrow = {"AllowedListenerArns": LISTENER.rpartition("/")[0] + "/*", "AllowedAutoScalingGroups": "shop-*"}
    with Driver(parameters=narrow if request.param else dict.fromkeys(narrow, "")) as driver:
        driver.balancers.make_up_listener(LISTENER)
        driver.ecs.add_auto_scaling_group("other", cluster="shop")
        driver.is_narrow = bool(request.param)
        yield driver


def test_what_is_outside_the_bounds_is_refused_by_the_plan_and_by_iam(sandbox, monkeypatch):
    other = sandbox.balancers.create_listener("other")
    outside = routed(listenerArn=other)
    assert codes(sandbox.deploy(outside).problems) == ["ListenerNotAllowed"]
    assert codes(sandbox.deploy(WITH_PROVIDER).problems) == ["AutoScalingGroupNotAllowed"]
    if sandbox.is_narrow:
        sandbox.given(routed())
        assert (sandbox.teardown().outcome, rules(sandbox)) == ("SUCCEEDED", [])

    monkeypatch.setattr(boundaries, "_matches", lambda text, patterns: True)

    assert (codes(sandbox.deploy(outside).problems), rules(sandbox, other)) == (["InstallationDenied"], [])
    assert codes(sandbox.deploy(WITH_PROVIDER).problems) == ["InstallationDenied"]
