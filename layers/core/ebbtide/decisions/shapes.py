"""ECS's vocabulary, from botocore's service model, so that no list of ECS's fields is kept by hand."""

from functools import cache
from typing import Any

from botocore.loaders import Loader
from botocore.model import ServiceModel, Shape, StructureShape

from ebbtide.model.base import Json


@cache
def _model() -> ServiceModel:
    return ServiceModel(Loader().load_service_model("ecs", "service-2"), "ecs")


def input_shape(operation: str) -> StructureShape:
    """Return the shape of the input of an operation such as `CreateService`."""
    return _model().operation_model(operation).input_shape


@cache
def named_shape(name: str) -> StructureShape:
    """Return the shape of a structure such as `Service` or `TaskDefinition`."""
    return _model().shape_for(name)


@cache
def revision_fields() -> frozenset[str]:
    """Return the fields of a service that its revision holds. A new value in any of them means a new revision."""
    return frozenset(input_shape("UpdateService").members.keys() & named_shape("ServiceRevision").members.keys())


@cache
def revision_only_fields() -> frozenset[str]:
    """Return the fields of a service that DescribeServiceRevisions reports and DescribeServices does not."""
    return revision_fields().difference(named_shape("Service").members, named_shape("Deployment").members)


def project(value: Json, shape: StructureShape) -> Json:
    """Keep only the members that the shape has, at every depth. Turns a describe reply into input."""
    members = shape.members
    return {key: _project(item, members[key]) for key, item in value.items() if key in members}


def _project(value: Any, shape: Shape) -> Any:
    if shape.type_name == "structure" and isinstance(value, dict) and not shape.is_document_type:
        return project(value, shape)
    if shape.type_name == "list" and isinstance(value, list):
        return [_project(item, shape.member) for item in value]
    if shape.type_name == "map" and isinstance(value, dict):
        return {key: _project(item, shape.value) for key, item in value.items()}
    return value
