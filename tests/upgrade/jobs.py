"""Runs to leave open across an upgrade. Each has a stack of its own, so that several can be open at once."""

from tests.driver import codes
from tests.stacks import definition, service, stack, task


class Job:
    """`prepare` makes the starting point, `open` sends the request, and `check` waits for its end."""

    name: str

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.web, self.worker, self.migrate = (f"{self.name}-{part}" for part in ("web", "worker", "migrate"))

    def request(self, tag, with_worker=True, **options):
        families = [self.web, self.migrate, self.worker] if with_worker else [self.web, self.migrate]
        services = [service(self.worker), service(self.web, dependsOn=[self.worker])]
        return stack(
            self.name,
            options=options,
            taskDefinitions=[definition(family, tag) for family in families],
            services=services if with_worker else [service(self.web)],
            tasks=[task(self.migrate)],
        )

    def prepare(self):
        self.sandbox.given(self.request("v1"))

    def result(self):
        result = self.sandbox.result(self.arn)
        assert self.sandbox.follows_released_definition(self.arn)
        is_green = self.sandbox.execution(self.arn)["status"] == "SUCCEEDED"
        assert is_green == (result.outcome == "SUCCEEDED"), result.problems
        assert [each["runId"] for each in self.sandbox.published("Run Finished")].count(result.run_id) == 1
        return result

    def serving(self):
        """The image tags that each of the stack's services runs."""
        names = [each["serviceName"] for each in self.sandbox.ecs.services()]
        images = {name: self.sandbox.images(name, self.name) for name in names if name in (self.web, self.worker)}
        return {name: sorted(image.rpartition(":")[2] for image in each) for name, each in images.items()}

    def check_nothing_is_left(self):
        assert self.serving() == {}
        assert self.name not in self.sandbox.ecs.active_clusters()
        assert [each for each in self.sandbox.revisions() if each.startswith(self.name)] == []
        assert not self.sandbox.store.claims.in_cluster(self.name)

    def check_later_runs(self):
        """A rollback must return to what the open run left, so that run has to have been recorded rightly."""
        sandbox, before = self.sandbox, self.serving()
        arn = sandbox.send(self.request("v3", with_worker=self.worker in before))
        assert sandbox.result(arn).outcome == "SUCCEEDED"
        assert not sandbox.follows_released_definition(arn)
        assert self.serving() == {name: ["v3"] for name in before}

        assert sandbox.act("rollback", self.name).outcome == "SUCCEEDED"
        assert self.serving() == before

        assert sandbox.teardown(self.name).outcome == "SUCCEEDED"
        self.check_nothing_is_left()


class GoodUpdate(Job):
    """It also changes the cluster and prunes a service, to pass through more stages."""

    name = "shop"

    def open(self):
        request = self.request("v2", with_worker=False, prune=True)
        request["cluster"]["settings"] = [{"name": "containerInsights", "value": "enabled"}]
        self.arn = self.sandbox.send(request)

    def check(self):
        result = self.result()
        assert (result.outcome, codes(result.problems)) == ("SUCCEEDED", [])
        assert self.serving() == {self.web: ["v2"]}
        described = self.sandbox.ecs.peek("DescribeClusters", {"clusters": [self.name], "include": ["SETTINGS"]})
        assert described["clusters"][0]["settings"] == [{"name": "containerInsights", "value": "enabled"}]
        tasks = [each for each in self.sandbox.ecs.tasks(self.name) if each["group"] == f"family:{self.migrate}"]
        assert [each["containers"][0]["image"].rpartition(":")[2] for each in tasks] == ["v1", "v2"]


class BadRelease(Job):
    """The worker takes the release before the web service fails, so both have to go back."""

    name = "blog"

    def open(self):
        self.sandbox.ecs.set_image(f"example/{self.web}:v2", "crash")
        self.arn = self.sandbox.send(self.request("v2"))

    def check(self):
        result = self.result()
        assert result.outcome == "ROLLED_BACK", result.problems
        assert [each.resource for each in result.problems] == [f"service/{self.web}"]
        assert self.serving() == {self.web: ["v1"], self.worker: ["v1"]}


class DrainingTeardown(Job):
    name = "wiki"

    def open(self):
        self.sandbox.ecs.drain(f"{self.name}-*", seconds=20)
        self.arn = self.sandbox.send({"action": "teardown", "stack": self.name})

    def check(self):
        result = self.result()
        assert (result.outcome, codes(result.problems)) == ("SUCCEEDED", [])
        self.check_nothing_is_left()

    def check_later_runs(self):
        self.prepare()
        assert self.serving() == {self.web: ["v1"], self.worker: ["v1"]}
        super().check_later_runs()


def check_no_function_crashed(sandbox):
    assert [(each.function, each.reply) for each in sandbox.invocations if each.error] == []
    assert [(each.caller, each.operation) for each in sandbox.calls if "AccessDenied" in (each.error or "")] == []
    assert sandbox.undelivered == []
