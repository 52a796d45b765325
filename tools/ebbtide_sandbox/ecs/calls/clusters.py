"""Clusters."""

from fnmatch import fnmatchcase
from hashlib import sha256

from ebbtide_sandbox.ecs import limits
from ebbtide_sandbox.ecs.account import Account, cluster_not_found
from ebbtide_sandbox.ecs.calls.instances import register_instances
from ebbtide_sandbox.ecs.history import Reader
from ebbtide_sandbox.ecs.launch_rules import settle_strategy
from ebbtide_sandbox.ecs.resources import ACCOUNT_ID, FARGATE_PROVIDERS, REGION, Cluster, arn_of, name_in
from ebbtide_sandbox.ecs.tags import read_tags
from ebbtide_sandbox.ecs.views import cluster_view, without
from ebbtide_sandbox.ecs.world import EcsError, Json, invalid

JUST_DELETED_SECONDS = 30
NOT_IDEMPOTENT = "Arguments on this idempotent request are inconsistent with arguments used in previous request(s)."


def create_cluster(account: Account, params: Json) -> Json:
    name, tags, switches = params.get("clusterName", "default"), read_tags(params), account.switches
    limits.check_name("Cluster name", name)
    providers = _settle_providers(account, params)
    if cluster := account.clusters.get(name):
        differs = params != cluster.created_with
        if cluster.status != "INACTIVE":
            if differs and switches.create_cluster_refuses_differences:
                raise invalid(NOT_IDEMPOTENT)
            return {"cluster": cluster_view(account, cluster)}
        recent = account.now() < cluster.deleted_at + JUST_DELETED_SECONDS
        if differs and recent and switches.create_cluster_refuses_just_deleted_name:
            raise invalid(NOT_IDEMPOTENT)
    cluster = account.clusters.setdefault(name, Cluster(name))
    cluster.status, cluster.tags, cluster.created_with = "ACTIVE", tags, params
    cluster.fields = {"settings": [{"name": "containerInsights", "value": "disabled"}], **providers}
    _configure(account, cluster, params)
    if providers["capacityProviders"]:
        _update_attachments(account, cluster)
        if cluster.fields["attachments"]:
            cluster.status = "PROVISIONING"
    reply = {"cluster": cluster_view(account, cluster)}
    for pattern, rule in reversed(account.scenario.clusters.items()):
        if fnmatchcase(name, pattern):
            register_instances(account, cluster, rule.instances, rule.cpu, rule.memory)
            break
    account.review_groups()
    return reply


def update_cluster(account: Account, params: Json) -> Json:
    cluster = account.live_cluster(params)
    _configure(account, cluster, params)
    return {"cluster": cluster_view(account, cluster) | {"tags": []}}


def put_cluster_capacity_providers(account: Account, params: Json) -> Json:
    cluster = account.live_cluster(params)
    _check_not_busy(cluster)
    providers = _settle_providers(account, params)
    if providers_in_use(cluster) - set(providers["capacityProviders"]):
        raise EcsError("ResourceInUseException", "The specified capacity provider is in use and cannot be removed.")
    cluster.fields |= providers
    _update_attachments(account, cluster)
    account.review_groups()
    return {"cluster": cluster_view(account, cluster) | {"tags": []}}


def delete_cluster(account: Account, params: Json) -> Json:
    cluster = account.cluster(params)
    if cluster.status != "INACTIVE":
        _check_not_busy(cluster)
        _check_empty(account, cluster)
        deactivate(account, cluster)
    elif account.switches.repeated_cluster_delete_is_refused:
        raise cluster_not_found()
    return {"cluster": cluster_view(account, cluster)}


def deactivate(account: Account, cluster: Cluster) -> None:
    cluster.status, cluster.deleted_at = "INACTIVE", account.now()
    cluster.fields = without(cluster.fields, "attachments", "attachmentsStatus")
    cluster.fields |= {"capacityProviders": [], "defaultCapacityProviderStrategy": []}
    cluster.attachment_updates += 1
    account.touch(cluster)
    account.review_groups()


def describe_clusters(reader: Reader, params: Json) -> Json:
    references = limits.batch(reader.account, {"clusters": params.get("clusters") or ["default"]}, "clusters", 100)
    include = params.get("include", [])
    hidden = [] if "ATTACHMENTS" in include else ["attachments", "attachmentsStatus"]
    hidden += [] if "CONFIGURATIONS" in include else ["configuration"]
    emptied: Json = {key: [] for key in ("tags", "settings") if key.upper() not in include}
    reply: Json = {"clusters": [], "failures": []}
    for name in map(name_in, references):
        if view := reader.cluster(name):
            reply["clusters"].append(without(view, *hidden) | emptied)
        else:
            reply["failures"].append(limits.missing(arn_of("cluster", name)))
    return reply


def list_clusters(reader: Reader, params: Json) -> Json:
    views = enumerate(map(reader.cluster, reader.account.clusters))
    entries = ((position, view["clusterArn"]) for position, view in views if view and view["status"] != "INACTIVE")
    return limits.page(params, "clusterArns", entries)


def providers_in_use(cluster: Cluster) -> set[str]:
    deployments = (d for s in cluster.services.values() if s.status in ("ACTIVE", "DRAINING") for d in s.deployments)
    used = {item["capacityProvider"] for d in deployments for item in d.revision.get("capacityProviderStrategy", [])}
    tasks = (task.fields for task in cluster.tasks.values() if task.status != "STOPPED")
    return used | {task["capacityProviderName"] for task in tasks if "capacityProviderName" in task}


def _configure(account: Account, cluster: Cluster, params: Json) -> None:
    if params.get("settings"):
        cluster.fields["settings"] = params["settings"]
    if "configuration" in params:
        cluster.fields["configuration"] = params["configuration"]
    if namespace := params.get("serviceConnectDefaults", {}).get("namespace"):
        # A namespace given by name is created, and reported by its ARN.
        arn = (
            f"arn:aws:servicediscovery:{REGION}:{ACCOUNT_ID}:namespace/ns-{sha256(namespace.encode()).hexdigest()[:16]}"
        )
        cluster.fields["serviceConnectDefaults"] = {"namespace": namespace if namespace.startswith("arn:") else arn}
    elif "serviceConnectDefaults" in params:
        cluster.fields.pop("serviceConnectDefaults", None)
    account.touch(cluster)


def _settle_providers(account: Account, params: Json) -> Json:
    names = [name_in(each) for each in params.get("capacityProviders", [])]
    if any(name not in account.providers or account.providers[name].fields["status"] != "ACTIVE" for name in names):
        raise invalid("The specified capacity provider was not found. Specify a valid capacity provider and try again.")
    strategy = settle_strategy(params.get("defaultCapacityProviderStrategy", []), names)
    return {"capacityProviders": names, "defaultCapacityProviderStrategy": strategy}


def _update_attachments(account: Account, cluster: Cluster) -> None:
    def report(attachment_status: str, status: str) -> None:
        attachments = [each | {"status": attachment_status} for each in cluster.fields["attachments"]]
        cluster.fields |= {"attachments": attachments, "attachmentsStatus": status}
        account.touch(cluster)

    def finish() -> None:
        cluster.status = "ACTIVE"
        report("CREATED", "UPDATE_COMPLETE")

    cluster.fields["attachments"] = [
        {"id": account.uuid(), "type": "as_policy", "details": [{"name": "capacityProviderName", "value": name}]}
        for name in cluster.fields["capacityProviders"]
        if name not in FARGATE_PROVIDERS
    ]
    report("PRECREATED", "UPDATE_IN_PROGRESS")
    cluster.attachment_updates += 1
    update = cluster.attachment_updates
    account.later(account.scenario.attachment_seconds, finish, lambda: cluster.attachment_updates == update)


def _check_not_busy(cluster: Cluster) -> None:
    if cluster.fields.get("attachmentsStatus") == "UPDATE_IN_PROGRESS":
        raise EcsError(
            "UpdateInProgressException",
            "The specified cluster is in a busy state. Cluster attachments must be in UPDATE_COMPLETE or "
            "UPDATE_FAILED state before they can be updated. Wait and try again.",
        )


def _check_empty(account: Account, cluster: Cluster) -> None:
    lenient = account.switches.cluster_deletes_while_draining
    draining = {service for service in cluster.services.values() if service.status == "DRAINING"}
    tasks = (task for task in cluster.tasks.values() if task.status != "STOPPED")
    providers = (provider.fields for provider in account.providers.values())
    contents = {
        ("Services", "Services are active"): cluster.active_services or (draining and not lenient),
        ("ContainerInstances", "Container Instances are active or draining"): cluster.registered_instances(),
        ("Tasks", "Tasks are active"): any(task.service not in draining for task in tasks),
        ("CapacityProvider", "Capacity Providers are active"): any(
            each.get("cluster") == cluster.name and each["status"] != "INACTIVE" for each in providers
        ),
    }
    for (kind, clause), present in contents.items():
        if present:
            raise EcsError(f"ClusterContains{kind}Exception", f"The Cluster cannot be deleted while {clause}.")
