"""Service deployment records and service revisions."""

from ebbtide_sandbox.ecs import limits, verdicts
from ebbtide_sandbox.ecs.account import Account, service_not_found
from ebbtide_sandbox.ecs.calls.services import known_cluster
from ebbtide_sandbox.ecs.history import Reader
from ebbtide_sandbox.ecs.resources import Record, Service, name_in
from ebbtide_sandbox.ecs.shapes import only_members
from ebbtide_sandbox.ecs.views import revision_view
from ebbtide_sandbox.ecs.world import EcsError, Json, invalid


def list_service_deployments(reader: Reader, params: Json) -> Json:
    path = params["service"].split("/")
    cluster = known_cluster(reader, {"cluster": path[1] if len(path) == 3 else None} | params)
    if reader.service_status(cluster, path[-1]) is None:
        raise service_not_found()
    period = params.get("createdAt", {})
    entries = [
        (position, only_members("ServiceDeploymentBrief", view) | _target_of(view))
        for position, view in enumerate(reader.records(cluster, path[-1]))
        if view["status"] in (params.get("status") or [view["status"]])
        and period.get("after", 0) <= view["createdAt"] <= period.get("before", view["createdAt"])
    ]
    return limits.page(params, "serviceDeployments", reversed(entries), default=20, descending=True)


def describe_service_deployments(reader: Reader, params: Json) -> Json:
    reply: Json = {"serviceDeployments": [], "failures": []}
    for arn in limits.batch(reader.account, params, "serviceDeploymentArns", 20):
        found = [view for view in reader.records(*_owner(arn)) if view["serviceDeploymentArn"] == arn]
        reply["serviceDeployments"] += found
        reply["failures"] += [] if found else [limits.missing(arn)]
    return reply


def describe_service_revisions(account: Account, params: Json) -> Json:
    reply: Json = {"serviceRevisions": [], "failures": []}
    for arn in limits.batch(account, params, "serviceRevisionArns", 20):
        service = _service_of(account, arn)
        if service and (deployment := service.revisions.get(name_in(arn))):
            reply["serviceRevisions"].append(revision_view(deployment))
        else:
            reply["failures"].append(limits.missing(arn))
    return reply


def stop_service_deployment(account: Account, params: Json) -> Json:
    record = _record(account, params["serviceDeploymentArn"])
    if params.get("stopType", "ROLLBACK") != "ROLLBACK":
        raise invalid("The only valid stopType is ROLLBACK.")
    if not record.is_open:
        message = f"ServiceDeployment is stopping or has already finished for arn: {record.arn}"
        raise EcsError("ConflictException", message)
    if record.status == "IN_PROGRESS":
        verdicts.fail(account, record, verdicts.USER, roll_back=True)
    return {"serviceDeploymentArn": record.arn}


def continue_service_deployment(account: Account, params: Json) -> Json:
    record = _record(account, params["serviceDeploymentArn"])
    hook = next((each for each in record.hooks if each["hookId"] == params["hookId"]), None)
    if hook is None or hook["status"] != "AWAITING_ACTION" or record.status != "IN_PROGRESS":
        raise invalid(f"No lifecycle hook {params['hookId']} is awaiting action.")
    hook["status"] = "FAILED" if params.get("action") == "ROLLBACK" else "SUCCEEDED"
    account.wake(record.target.service)
    return {"serviceDeploymentArn": record.arn}


def _target_of(view: Json) -> Json:
    return {"targetServiceRevisionArn": view["targetServiceRevision"]["arn"]}


def _owner(arn: str) -> tuple[str, str]:
    path = arn.split("/")
    if len(path) != 4 or not arn.startswith("arn:"):
        raise invalid(f"Invalid ARN: {arn}")
    return path[1], path[2]


def _service_of(account: Account, arn: str) -> Service | None:
    cluster, name = _owner(arn)
    return account.clusters[cluster].services.get(name) if cluster in account.clusters else None


def _record(account: Account, arn: str) -> Record:
    service = _service_of(account, arn)
    for record in service.records if service else []:
        if record.arn == arn:
            return record
    raise EcsError("ServiceDeploymentNotFoundException", "Service deployment not found.")
