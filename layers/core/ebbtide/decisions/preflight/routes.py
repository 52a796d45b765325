"""Whether a Fargate task has a way to its registry. On an instance the host pulls, through its own network."""

from collections.abc import Iterator

from ebbtide.decisions.preflight import images, network
from ebbtide.decisions.preflight.terms import Account, Doubt, Facts, Kind, Subject, Workload, not_checked
from ebbtide.model._codes import Code
from ebbtide.model.base import Json

_ENDPOINTS = Subject(Kind.ENDPOINTS)
_REMEDY = (
    "Do one of three things: set assignPublicIp to ENABLED in subnets that route to an internet gateway; "
    "route 0.0.0.0/0 to a NAT or transit gateway; "
    "or keep the images in this Region's ECR and add VPC endpoints for ecr.api, ecr.dkr and s3."
)


def subjects(workload: Workload, facts: Facts) -> Iterator[Subject]:
    for subnet in _pulling_subnets(workload, facts).values():
        yield Subject(Kind.ROUTES, subnet["vpc"])
        yield _ENDPOINTS


def verdict(workload: Workload, account: Account, facts: Facts) -> Iterator[Doubt]:
    """Warn if the workload's tasks seem to have no route to their registry.

    This is never certain: a proxy, a narrower route or another VPC's endpoints may carry the pull.
    """
    stranded = []
    for name, subnet in _pulling_subnets(workload, facts).items():
        label = f"the route from {subnet['vpc']} to the registry"
        routes = facts[Subject(Kind.ROUTES, subnet["vpc"])]
        table = routes.get(name) or routes.get("main")
        if table is None:
            yield not_checked(label, routes.get("unchecked", "its route tables are hidden, as in a shared VPC"))
        elif fault := _fault(workload, subnet, table):
            endpoints = facts[_ENDPOINTS]
            if not _pulls_only_from_regional_ecr(workload, account):
                stranded.append(f"{name} {fault}")
            elif "unchecked" in endpoints:
                yield not_checked(label, endpoints["unchecked"])
            elif subnet["owner"] != account.id:
                yield not_checked(label, f"it rests on VPC endpoints that only account {subnet['owner']} can see")
            elif lacking := _lacking_endpoints(endpoints.get(subnet["vpc"], []), table["id"]):
                stranded.append(f"{name} {fault}, and has no VPC endpoint for {', '.join(lacking)}")
    if stranded:
        yield Doubt(Code.REGISTRY_UNREACHABLE, f"tasks may not reach their registry: {'; '.join(stranded)}", _REMEDY)


def _pulling_subnets(workload: Workload, facts: Facts) -> dict[str, Json]:
    return network.subnets(workload, facts) if workload.on_fargate and workload.definition else {}


def _fault(workload: Workload, subnet: Json, table: Json) -> str:
    """Return why the subnet gives the task no way out, or an empty string if it gives one."""
    gateway = table.get("ipv6" if subnet["ipv6Only"] else "ipv4")
    if gateway is None:
        return "has no working default route"
    has_public_address = subnet["ipv6Only"] or network.awsvpc(workload).get("assignPublicIp") == "ENABLED"
    if gateway.startswith("igw-") and not has_public_address:
        return "routes to an internet gateway but assignPublicIp is not ENABLED"
    return ""


def _pulls_only_from_regional_ecr(workload: Workload, account: Account) -> bool:
    containers = workload.definition.get("containerDefinitions", [])
    return all(images.is_in_regional_ecr(container.get("image", ""), account) for container in containers)


def _lacking_endpoints(endpoints: list[Json], table: str) -> list[str]:
    # A gateway endpoint serves only the route tables that it is associated with.
    usable = {endpoint["service"] for endpoint in endpoints if not endpoint["gateway"] or table in endpoint["tables"]}
    return [service for service in ("ecr.api", "ecr.dkr", "s3") if service not in usable]
