"""The Cloud Map namespace that Service Connect joins."""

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
    arn_out_of_reach,
)
from ebbtide.model._codes import Code


def references(workload: Workload, account: Account) -> Iterator[Reference]:
    connect = workload.settings.get("serviceConnectConfiguration", {})
    namespace = connect.get("namespace") or workload.default_namespace
    if not (connect.get("enabled") and namespace):
        return
    is_arn = namespace.startswith("arn:")
    # ECS creates a cluster's default namespace when it is given a name, and from then on reports its ARN.
    if is_arn or namespace != workload.default_namespace:
        yield Reference(
            Subject(Kind.NAMESPACE, namespace),
            f"Service Connect namespace {namespace}" + ("" if "namespace" in connect else " (the cluster's default)"),
            out_of_reach=arn_out_of_reach(namespace, "servicediscovery", account) if is_arn else "",
        )


def verdict(reference: Reference, facts: Facts) -> Iterator[Doubt]:
    if facts[reference.subject].get("missing"):
        evidence = f"{reference.label} does not exist in this account and Region"
        remedy = "Create it in Cloud Map, correct its name, or name it in an owned cluster's serviceConnectDefaults."
        yield Doubt(Code.NAMESPACE_NOT_FOUND, evidence, f"{remedy} {JUST_CREATED}", True)
