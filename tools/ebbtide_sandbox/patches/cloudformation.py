"""What moto's CloudFormation drops or gets wrong in a SAM application."""

import json
import re
from typing import Any

from moto.cloudformation import parsing
from moto.cloudformation.models import ChangeSet, Stack
from moto.cloudformation.utils import random_suffix
from moto.core.config import default_user_config
from moto.dynamodb.models.table import Table
from moto.ec2.models.subnets import SubnetBackend
from moto.stepfunctions.models import StateMachine

from ebbtide_sandbox.backends import backend
from ebbtide_sandbox.calls import ACCOUNT, REGION, Json, SandboxError
from ebbtide_sandbox.patches.patcher import Patcher

# Handlers import a layer's packages from the host, and the others have no effect in the sandbox.
_INERT = ("AWS::Lambda::LayerVersion", "AWS::S3::BucketPolicy", "AWS::CloudWatch::Dashboard")


class InertResource:
    def __init__(self, name: str, kind: str) -> None:
        self.physical_resource_id = name
        self._service = kind.split("::")[1].lower()

    @classmethod
    def create_from_cloudformation_json(cls, name: str, resource: Json, *_: Any, **__: Any) -> "InertResource":
        properties = resource.get("Properties", {})
        if resource["Type"] == "AWS::SQS::QueuePolicy":
            for url in properties["Queues"]:
                backend("sqs").get_queue(url.rpartition("/")[2]).policy = json.dumps(properties["PolicyDocument"])
        elif resource["Type"] == "AWS::SNS::TopicPolicy":
            for topic in properties["Topics"]:
                backend("sns").get_topic(topic).policy = json.dumps(properties["PolicyDocument"])
        elif resource["Type"] == "AWS::SNS::Subscription":
            subscription = backend("sns").subscribe(*(properties[key] for key in ("TopicArn", "Endpoint", "Protocol")))
            subscription.attributes["RawMessageDelivery"] = str(properties.get("RawMessageDelivery", False)).lower()
        elif resource["Type"] == "AWS::CloudWatch::Alarm":
            name = _create_alarm(properties.get("AlarmName", name), properties)
        elif resource["Type"] == "AWS::Scheduler::ScheduleGroup":
            name = (
                backend("scheduler")
                .create_schedule_group(properties.get("Name", name), properties.get("Tags", []))
                .name
            )
        return cls(name, resource["Type"])

    @classmethod
    def has_cfn_attr(cls, _: str) -> bool:
        return True

    def get_cfn_attribute(self, _: str) -> str:
        kind = {"cloudwatch": "alarm:", "scheduler": "schedule-group/"}.get(self._service, "")
        return f"arn:aws:{self._service}:{REGION}:{ACCOUNT}:{kind}{self.physical_resource_id}"

    def is_created(self) -> bool:
        return True

    def delete(self, *_: str) -> None:
        """Let its stack be deleted. What it set in a backend stays."""


def apply(patcher: Patcher) -> None:
    config: Any = default_user_config
    patcher.callback(config.__setitem__, "stepfunctions", config.get("stepfunctions", {}))
    config["stepfunctions"] = {"execute_state_machine": True}

    @patcher.around(parsing, "resource_class_from_type")
    def resource_class(original: Any, kind: str) -> Any:
        return (kind not in _INERT and original(kind)) or InertResource

    @patcher.around(parsing, "clean_json")
    def drop_no_value(original: Any, value: Any, resources: Any) -> Any:
        cleaned = original(value, resources)
        return [item for item in cleaned if item is not None] if isinstance(cleaned, list) else cleaned

    @patcher.around(parsing, "generate_resource_name")
    def name_resource(original: Any, kind: str, stack: str, logical_id: str) -> Any:
        if kind == "AWS::StepFunctions::StateMachine":
            return f"{logical_id}-{random_suffix()}"  # Unlike most generated names, this one omits the stack's.
        return original(kind, stack, logical_id)

    @patcher.around(Stack, "parse_template")
    def parse_json_as_json(original: Any, *args: Any) -> Any:
        return json.loads(args[-1]) if args[-1].startswith("{") else original(args[-1])

    @patcher.around(Table, "create_from_cloudformation_json")
    def keep_time_to_live(original: Any, name: str, resource: Json, *args: Any, **kwargs: Any) -> Any:
        table = original(name, resource, *args, **kwargs)
        if specification := resource["Properties"].get("TimeToLiveSpecification"):
            backend("dynamodb").update_time_to_live(name, specification)
        return table

    @patcher.around(StateMachine, "get_cfn_attribute")
    def machine_attribute(original: Any, machine: Any, name: str) -> Any:
        return machine.arn if name == "Arn" else original(machine, name)

    def parameters_as_given(stack: Any) -> list[Json]:
        values = ((each, each["ParameterValue"]) for each in listed_parameters.fget(stack))
        return [each | {"ParameterValue": ",".join(map(str, v))} if isinstance(v, list) else each for each, v in values]

    listed_parameters = vars(Stack)["parameter_list"]
    patcher.set(Stack, "parameter_list", property(parameters_as_given))

    @patcher.around(parsing.ResourceMap, "_delete_resource")
    def delete_route_table(original: Any, resources: Any, resource: Any, declared: Json) -> None:
        # moto leaves it, and then refuses to delete its VPC.
        if declared["Type"] == "AWS::EC2::RouteTable":
            backend("ec2").route_tables.pop(resource.id, None)
        else:
            original(resources, resource, declared)

    @patcher.around(ChangeSet, "apply")
    def keep_outputs(original: Any, change_set: Any) -> None:
        original(change_set)
        stack = change_set.stack
        stack.output_map = parsing.OutputMap(stack.resource_map, change_set.template_dict, stack.stack_id)

    @patcher.around(SubnetBackend, "create_subnet_association")
    def associate_route_table(original: Any, ec2: Any, route_table_id: str, subnet_id: str) -> Any:
        ec2.associate_route_table(route_table_id, subnet_id=subnet_id)
        return original(ec2, route_table_id, subnet_id)

    patcher.set(StateMachine, "has_cfn_attr", lambda name: name in ("Arn", "Name"))
    patcher.set(StateMachine, "create_from_cloudformation_json", _create_state_machine)


def _create_alarm(name: str, properties: Json) -> str:
    backend("cloudwatch").put_metric_alarm(
        name=name,
        namespace=properties.get("Namespace"),
        metric_name=properties.get("MetricName"),
        comparison_operator=properties["ComparisonOperator"],
        evaluation_periods=properties["EvaluationPeriods"],
        period=properties.get("Period"),
        threshold=properties.get("Threshold"),
        statistic=properties.get("Statistic"),
        description=properties.get("AlarmDescription"),
        dimensions=properties.get("Dimensions", []),
        alarm_actions=properties.get("AlarmActions", []),
    )
    return name


def _create_state_machine(name: str, resource: Json, *_: Any, **__: Any) -> Any:
    properties = resource["Properties"]
    substitutions = properties.get("DefinitionSubstitutions", {})

    def substitute(found: re.Match[str]) -> str:
        if found[1] not in substitutions:
            raise SandboxError(f"{name} has no DefinitionSubstitutions entry for {found[0]}.")
        return json.dumps(str(substitutions[found[1]]))[1:-1]

    text = properties.get("DefinitionString") or json.dumps(properties["Definition"])
    text = re.sub(r"\$\{([\w:.]+)\}", substitute, text)
    _check_transitions(name, json.loads(text))
    return backend("stepfunctions").create_state_machine(
        properties.get("StateMachineName", name), text, properties["RoleArn"]
    )


def _check_transitions(name: str, definition: Json) -> None:
    states = definition["States"]
    targets = {definition["StartAt"]} | {
        step[key]
        for state in states.values()
        for step in (state, *state.get("Choices", []), *state.get("Catch", []))
        for key in ("Next", "Default")
        if key in step
    }
    if missing := sorted(targets - states.keys()):
        raise SandboxError(f"{name} goes to a state that it does not have: {', '.join(missing)}.")
    if unreachable := sorted(states.keys() - targets):
        raise SandboxError(f"{name} never reaches {', '.join(unreachable)}.")
