"""The log groups that the awslogs driver writes to."""

from collections.abc import Iterator

from ebbtide.decisions.preflight.terms import (
    JUST_CREATED,
    Account,
    Doubt,
    Facts,
    Kind,
    Reference,
    Subject,
    Workload,
    elsewhere,
)
from ebbtide.model._codes import Code
from ebbtide.model.base import Json


def configurations(workload: Workload) -> Iterator[tuple[str, Json]]:
    """Yield each log configuration, after the name of its owner."""
    for container in workload.definition.get("containerDefinitions", []):
        yield f"container {container.get('name')}", container.get("logConfiguration", {})
    connect = workload.settings.get("serviceConnectConfiguration", {})
    if connect.get("enabled"):
        yield "Service Connect", connect.get("logConfiguration", {})


def references(workload: Workload, account: Account) -> Iterator[Reference]:
    for owner, options in _awslogs_options(workload):
        if not _creates_group(options):
            group = options["awslogs-group"]
            far = "it is behind awslogs-endpoint" if options.get("awslogs-endpoint") else ""
            yield Reference(
                Subject(Kind.LOG_GROUP, group),
                f"log group {group} ({owner})",
                out_of_reach=elsewhere(account, region=options.get("awslogs-region", "")) or far,
            )


def created_by(workload: Workload) -> set[Subject]:
    """Return the log groups that the workload's own containers create as they start."""
    creating = (options for _, options in _awslogs_options(workload) if _creates_group(options))
    return {Subject(Kind.LOG_GROUP, options["awslogs-group"]) for options in creating}


def verdict(reference: Reference, facts: Facts) -> Iterator[Doubt]:
    group = facts[reference.subject]
    if not group.get("missing"):
        return
    evidence = f"{reference.label} does not exist"
    remedy = 'Create the group, or set awslogs-create-group to "true" and allow the execution role logs:CreateLogGroup.'
    if group.get("createdByRequest"):
        yield Doubt(Code.LOG_GROUP_MISSING, f"{evidence} until another container of this request creates it", remedy)
    else:
        yield Doubt(Code.LOG_GROUP_MISSING, evidence, f"{remedy} {JUST_CREATED}", True)


def _awslogs_options(workload: Workload) -> Iterator[tuple[str, Json]]:
    for owner, configuration in configurations(workload):
        options = configuration.get("options", {})
        if configuration.get("logDriver") == "awslogs" and options.get("awslogs-group"):
            yield owner, options


def _creates_group(options: Json) -> bool:
    # The driver reads the option as a Go boolean.
    return str(options.get("awslogs-create-group")).lower() in ("true", "t", "1")
