"""Starts ministack or the ECS model. Every departure from ministack as released is here, with its reason.

    workarounds.py ministack EVENTS PYTHON    in ministack's environment
    workarounds.py ecs EVENTS PORT            in the project's

EVENTS is a named pipe, which takes a PutEvents entry on each line.
"""

import functools
import io
import json
import sys
import tempfile
import threading
import zipfile
from pathlib import Path


def serve_ecs(events, port):
    """Without Docker, ministack's tasks cannot fail. It also has no Application Auto Scaling."""
    from ebbtide_sandbox.ecs_world import EcsWorld
    from ebbtide_sandbox.server import serve

    def publish(_, kind, resources, detail):
        entry = {"Source": "aws.ecs", "DetailType": kind, "Resources": resources, "Detail": json.dumps(detail)}
        Path(events).write_text(json.dumps(entry) + "\n")

    EcsWorld.publish = publish
    serve(int(port), scenario={"startSeconds": 2, "stopSeconds": 1, "drainSeconds": 1, "events": {"delaySeconds": 0}})


def serve_ministack(events, python):
    from ministack import app

    # With TLS it would also take port 443.
    app._port_is_bindable = lambda *_: False
    read_yaml_definitions()
    obey_timeout_paths()
    accept_metric_math()
    describe_balancer_limits()
    set_the_events_source_key()
    leave_balancer_calls_unchecked()
    run_functions_on(python)
    unzip_each_layer_once()
    threading.Thread(target=publish_as_aws, args=(events,), daemon=True).start()
    sys.argv[1:] = []
    app.main()


def around(owner, name):
    """Replace a function by the decorated one, which gets the original first. A renamed one raises."""
    original = getattr(owner, name)
    return lambda patch: setattr(owner, name, lambda *args, **kwargs: patch(original, *args, **kwargs))


def read_yaml_definitions():
    """CloudFormation takes YAML from DefinitionS3Location, and ministack only JSON."""
    import yaml
    from ministack.services.cloudformation import provisioners

    @around(provisioners, "_sfn_definition")
    def _(original, properties):
        return json.dumps(yaml.safe_load(original(properties)))


def obey_timeout_paths():
    """ministack ignores TimeoutSecondsPath, so a run that no event wakes would sleep for a day."""
    from ministack.services import stepfunctions

    @around(stepfunctions, "_execute_task")
    def _(original, state, given, execution, context):
        if path := state.get("TimeoutSecondsPath"):
            state = state | {"TimeoutSeconds": stepfunctions._resolve_path_or_ctx(path, given, context)}
        return original(state, given, execution, context)


def accept_metric_math():
    """ministack refuses an alarm with Metrics. It gets a placeholder, so two of the alarms go unchecked."""
    from ministack.services.cloudformation import provisioners

    placeholder = {"Metrics": None, "Namespace": "None", "MetricName": "None", "Statistic": "Sum", "Period": 300}

    @around(provisioners, "_cw_metric_alarm_record")
    def _(original, name, properties):
        return original(name, properties | placeholder if "Metrics" in properties else properties)


def describe_balancer_limits():
    """ministack lacks DescribeAccountLimits, which the check of a route reads."""
    from ministack.services import alb

    limits = "<Limits><member><Name>rules-per-application-load-balancer</Name><Max>100</Max></member></Limits>"
    alb._ACTION_MAP["DescribeAccountLimits"] = lambda _: alb._xml(200, "DescribeAccountLimits", limits)


def set_the_events_source_key():
    """ministack's IAM never sets events:source, on which the grant of PutEvents depends."""
    from ministack.core import iam_actions

    @around(iam_actions, "request_tag_context")
    def _(original, service, action, body, *rest):
        keys = original(service, action, body, *rest)
        if action == "events:PutEvents":
            return keys | {"events:source": json.loads(body)["Entries"][0]["Source"]}
        return keys


def leave_balancer_calls_unchecked():
    """ministack's IAM takes the resource of CreateTargetGroup or DeleteRule to be *, which no scoped grant matches."""
    from ministack.core import iam_evaluator

    @around(iam_evaluator, "enforce")
    def _(original, key, action, service, *args, **kwargs):
        return None if service == "elasticloadbalancing" else original(key, action, service, *args, **kwargs)


def run_functions_on(python):
    """ministack would use its own interpreter, whose version is not Lambda's and whose boto3 could hide a hole."""
    from ministack.core import lambda_runtime

    @around(lambda_runtime, "_detect_runtime_binary")
    def _(original, runtime):
        return python, original(runtime)[1]


def unzip_each_layer_once():
    """ministack unzips the layer at every cold start, which takes seconds."""
    from ministack.core import lambda_runtime
    from ministack.services import lambda_svc

    unzipping = threading.Lock()

    @functools.cache
    def unzipped(content):
        folder = tempfile.mkdtemp(prefix="layer-")
        zipfile.ZipFile(io.BytesIO(content)).extractall(folder)
        return folder

    @around(lambda_runtime.Worker, "_spawn")
    def _(original, worker):
        config = worker.config
        [layer] = config["Layers"]
        with unzipping:
            folder = unzipped(lambda_svc._resolve_layer_zip(layer))
        variables = config["Environment"]["Variables"] | {"_LAMBDA_LAYERS_DIRS": folder}
        worker.config = config | {"Layers": [], "Environment": {"Variables": variables}}
        try:
            original(worker)
        finally:
            worker.config = config


def publish_as_aws(events):
    """PutEvents refuses an aws.* source, so ECS's and ECR's events enter where ministack's own services put theirs."""
    from ministack.services import eventbridge

    # Held open for writing too, so that the pipe does not end with each writer.
    with Path(events).open("rb+", buffering=0) as pipe:
        for line in io.BufferedReader(pipe):
            eventbridge._put_events({"Entries": [json.loads(line)]}, allow_aws_source=True)


if __name__ == "__main__":
    {"ministack": serve_ministack, "ecs": serve_ecs}[sys.argv[1]](*sys.argv[2:])
