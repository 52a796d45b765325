from tests.driver import codes
from tests.stacks import definition, service, stack, task, web_stack

PLAN = {"dryRun": True}


def summary(result):
    return {each.resource: (each.change, each.restarts_tasks) for each in result.changes}


def details(result, resource):
    (change,) = (each for each in result.changes if each.resource == resource)
    return {each.field: (each.before, each.after) for each in change.details}


def test_a_plan_for_a_new_stack_creates_and_claims_nothing(sandbox):
    request = stack(
        taskDefinitions=[definition()], services=[service()], tasks=[task(taskDefinition="web")], options=PLAN
    )

    result = sandbox.deploy(request)

    assert (result.outcome, sandbox.ecs_writes()) == ("PLANNED", [])
    assert [(each.resource, each.change) for each in result.changes] == [
        ("cluster/shop", "create"),
        ("task-definition/web", "create"),
        ("service/web", "create"),
        ("task/migrate", "run"),
    ]
    assert details(result, "task-definition/web")["containerDefinitions[app].image"] == (None, "example/web:v1")
    assert details(result, "service/web")["desiredCount"] == (None, 2)
    assert sandbox.store.claims.in_cluster("shop") == {}
    assert sandbox.store.documents.read("stacks/shop.json") is None


def test_a_plan_says_field_by_field_what_happens_to_each_service_and_whether_tasks_restart(sandbox):
    def shop(tag, *services, **options):
        return stack(taskDefinitions=[definition("web", tag), definition("job")], services=[*services], options=options)

    def job(name, **fields):
        return service(name, taskDefinition="job", **fields)

    sandbox.given(shop("v1", service(), job("same"), job("scaled"), job("moved"), job("dropped")))
    before, state = len(sandbox.calls), sandbox.store.documents.read("stacks/shop.json")
    services = [service(), job("same"), job("scaled", desiredCount=4), job("moved", launchType="EC2"), job("new")]

    result = sandbox.deploy(shop("v2", *services, dryRun=True, prune=True, allowReplace=True))

    assert summary(result) == {
        "task-definition/web": ("update", False),
        "service/web": ("update", True),
        "service/scaled": ("update", False),
        "service/moved": ("replace", True),
        "service/new": ("create", False),
        "service/dropped": ("delete", False),
    }
    assert result.unchanged == ["cluster/shop", "task-definition/job", "service/same"]
    image = {"containerDefinitions[app].image": ("example/web:v1", "example/web:v2")}
    assert details(result, "task-definition/web") == image
    assert details(result, "service/scaled") == {"desiredCount": (2, 4)}
    assert details(result, "service/moved") == {"launchType": ("FARGATE", "EC2")}
    assert (sandbox.ecs_writes(before), sandbox.store.documents.read("stacks/shop.json")) == ([], state)


def test_a_plan_does_not_wait_for_the_lock_or_disturb_its_holder(sandbox):
    sandbox.ecs.set_timing("web", start_seconds=200)
    deploying = sandbox.send(web_stack("v1"))
    sandbox.advance(30)

    assert sandbox.deploy(web_stack("v2", options=PLAN)).outcome == "PLANNED"

    assert not sandbox.has_ended(deploying)
    assert (sandbox.result(deploying).outcome, sandbox.images()) == ("SUCCEEDED", {"example/web:v1"})


def test_a_plan_uses_up_no_request_id_and_supersedes_no_earlier_request(sandbox):
    sandbox.advance(60)
    sandbox.deploy(web_stack("v2", options=PLAN) | {"requestId": "build-1"})

    sandbox.given(web_stack("v1") | {"requestId": "build-1", "requestedAt": "2026-01-05T12:00:01Z"})

    assert sandbox.images() == {"example/web:v1"}


def test_a_plan_is_refused_for_what_the_deploy_would_be_refused_for(sandbox):
    sandbox.given(web_stack())

    result = sandbox.deploy(web_stack(launchType="EC2", options=PLAN))

    assert (result.outcome, codes(result.problems)) == ("REJECTED", ["ReplaceNotAllowed"])


def test_environment_variables_are_named_and_their_values_appear_nowhere(sandbox):
    def with_variables(options=None, **values):
        environment = [{"name": name, "value": f"s3cret-{value}"} for name, value in values.items()]
        return web_stack(container={"environment": environment}, options=options)

    sandbox.given(with_variables(SAME=1, CHANGED=2, REMOVED=3))

    plan = sandbox.deploy(with_variables(PLAN, ADDED=4, CHANGED=5, SAME=1))
    sandbox.given(with_variables(ADDED=4, CHANGED=5, SAME=1))

    assert details(plan, "task-definition/web") == {
        "containerDefinitions[app].environment[ADDED]": (None, "(hidden)"),
        "containerDefinitions[app].environment[CHANGED]": ("(hidden)", "(hidden)"),
        "containerDefinitions[app].environment[REMOVED]": ("(hidden)", None),
    }
    histories = [sandbox.history(each["executionArn"]) for each in sandbox.executions()]
    assert "s3cret" not in str([plan, histories, sandbox.published("Run Finished"), sandbox.logs])


def test_a_dry_run_and_its_deploy_have_one_digest_and_another_plan_has_another(sandbox, caplog):
    sandbox.given(web_stack())
    caplog.clear()

    for request in (
        web_stack("v3", options={"dryRun": True}),
        web_stack("v2", options={"dryRun": True}),
        web_stack("v2"),
    ):
        sandbox.deploy(request)

    other, planned, deployed = (record.digest for record in caplog.records if record.message == "Planned")
    assert other != planned == deployed
