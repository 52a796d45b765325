"""What the client returns and raises, against a sandbox. The CLI's tests cover each method's detail."""

import pickle

import pytest
from botocore.exceptions import NoCredentialsError

from ebbtide.client import (
    AccessDenied,
    Client,
    ConfigurationError,
    InvalidRequest,
    NotFound,
    OutcomeUnknown,
    RunHandle,
    Unavailable,
)
from ebbtide_sandbox import AwsFault
from tests.driver import Driver, codes
from tests.stacks import web_stack


@pytest.fixture
def sandbox():
    with Driver() as running:
        yield running


def refuse(sandbox, operation, code, status=400):
    def before(call):
        if call.caller == "client" and call.operation == operation:
            raise AwsFault(code, "The test says no.", status)

    return sandbox.intercept(before)


def test_a_stacks_life_is_all_verdicts_and_prints_nothing(sandbox, capfd):
    client = Client()
    runs, moments = [], []

    deployed = client.deploy(web_stack(), on_run=runs.append, on_progress=moments.append)
    assert [run.run_id for run in runs] == [None, deployed.run_id]
    details = client.describe_run("shop", deployed.run_id)
    assert (details.run.outcome, details.timeline.moments, details.result) == ("SUCCEEDED", moments, deployed)

    client.freeze("shop", reason="Sale")
    assert client.teardown("shop").outcome == "REJECTED"
    assert [(each.stack, each.frozen_reason) for each in client.stacks()] == [("shop", "Sale")]
    client.unfreeze("shop")
    client.disown("shop")

    imported = client.import_services("shop", stack="again")
    assert (imported.problems, imported.notes) == ([], [])
    assert client.deploy(imported.document, adopt=True, preflight=False).outcome.is_green
    assert client.status("again").health == "healthy"
    assert client.teardown("again").outcome == "SUCCEEDED"
    assert sandbox.service()["status"] != "ACTIVE"
    assert client.doctor().healthy
    assert capfd.readouterr() == ("", "")


def test_each_reason_for_having_no_verdict_has_its_own_error(sandbox):
    client = Client()
    faults = {AccessDenied: ("AccessDenied", 403), ConfigurationError: ("ExpiredToken",), Unavailable: ("Down", 503)}

    for error, fault in faults.items():
        lift = refuse(sandbox, "SendMessage", *fault)
        with pytest.raises(error):
            client.freeze("shop")
        lift()
    for ask in (lambda: client.status("shop"), lambda: client.follow("shop"), Client("absent").stacks):
        with pytest.raises(NotFound):
            ask()

    assert sandbox.executions() == []


def test_bad_credentials_are_named_as_such_in_a_users_own_function(sandbox, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "release-bot")
    monkeypatch.setenv("EBBTIDE_INSTALLATION", "ebbtide")
    refuse(sandbox, "SendMessage", "ExpiredToken")

    with pytest.raises(ConfigurationError, match="does not accept your credentials"):
        Client().freeze("shop")


def test_a_wait_that_breaks_can_be_taken_up_by_another_client(sandbox):
    lift = refuse(sandbox, "GetObject", "ExpiredToken")

    with pytest.raises(OutcomeUnknown, match="sign in again") as raised:
        Client().deploy(web_stack())
    lift()

    assert isinstance(raised.value.__cause__, ConfigurationError)
    run = RunHandle.model_validate_json(pickle.loads(pickle.dumps(raised.value)).run.model_dump_json())
    assert Client().wait(run).outcome == "SUCCEEDED"


def test_a_callbacks_error_stays_its_own_and_the_run_goes_on(sandbox):
    def notify(_moment):
        raise NoCredentialsError

    with pytest.raises(NoCredentialsError):
        Client().deploy(web_stack(), on_progress=notify)

    assert Client().follow("shop").outcome == "SUCCEEDED"


def test_an_import_of_nothing_says_what_it_left_out(sandbox):
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="legacy")
    ecs.create_service(cluster="legacy", serviceName="sets", desiredCount=0, deploymentController={"type": "EXTERNAL"})

    with pytest.raises(InvalidRequest, match="service/sets is left out") as raised:
        Client().import_services("legacy")

    assert codes(raised.value.problems) == ["ServiceNotFound"]
