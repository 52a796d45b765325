"""`AccessRulesParameter`. tests/simulation has every way in which a preview might reach production."""

import json

from tests.driver import codes
from tests.teams import PREVIEWS, company, preview, production


def test_a_role_may_do_what_its_rule_says_and_no_more():
    with company() as sandbox:
        assert sandbox.ask(preview()).outcome == "SUCCEEDED"
        before = len(sandbox.calls)

        result = sandbox.ask(production())

        assert (result.outcome, set(codes(result.problems)), sandbox.ecs_writes(before)) == (
            "REJECTED",
            {"NotAllowed"},
            [],
        )
        assert "the role ci-previews" in result.problems[0].evidence and "stack shop" in result.problems[0].evidence
        assert sandbox.images(cluster="previews") == {"example/web:v1"}


def test_only_eventbridge_itself_is_events():
    with company(PREVIEWS | {"roles": ["@events"]}) as sandbox:
        event = {"id": "1", "source": "aws.ecr", "detail-type": "Release", "detail": preview()}
        for sender in ("ci-previews", "@events"):
            assert codes(sandbox.ask(event, sender).problems) == ["NotAllowed"]

        events = sandbox.client("events")
        events.put_rule(Name="ci-releases", EventPattern=json.dumps({"source": ["ci"]}))
        events.put_targets(Rule="ci-releases", Targets=[{"Id": "queue", "Arn": sandbox.outputs["RequestQueueArn"]}])
        for request in (production(), preview()):
            events.put_events(Entries=[{"Source": "ci", "DetailType": "Release", "Detail": json.dumps(request)}])
        sandbox.advance(300)

        assert (sandbox.images(cluster="previews"), sandbox.service()) == ({"example/web:v1"}, None)
