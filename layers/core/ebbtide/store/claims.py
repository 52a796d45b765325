"""Which stack has claimed which name, and who relies on which task definition revisions."""

from ebbtide.model.records import Claim, FamilyUse
from ebbtide.store.table import Table


class Claims:
    """Records which stack has each resource, such as `service/NAME`, within a scope. The methods call that `cluster`.

    A scope is a cluster's name, or else has a colon in it, as `region:logs` has.
    """

    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, cluster: str, resource: str) -> Claim | None:
        item = self._table.get((_partition(cluster), resource))
        return Claim.model_validate(item) if item else None

    def in_cluster(self, cluster: str) -> dict[str, str]:
        """Return the stack that claims each resource of the cluster."""
        return {item["resource"]: item["stack"] for item in self._table.query(_partition(cluster))}

    def claim(self, cluster: str, resource: str, stack: str) -> str:
        """Claim the resource unless another stack has, and return the stack that has the claim afterwards."""
        while not self._table.put(
            (_partition(cluster), resource), Claim(stack=stack, resource=resource), only_new=True
        ):
            if holder := self.get(cluster, resource):
                return holder.stack
        return stack

    def release(self, cluster: str, resource: str, stack: str) -> None:
        self._table.delete((_partition(cluster), resource), "#stack = :stack", stack=stack)

    def note_drift(self, cluster: str, resource: str, deployment_id: str | None) -> bool:
        """Record that this deployment's drift is reported. Return True only to the first caller that names it."""
        condition = "attribute_exists(#pk) AND (attribute_not_exists(#driftReported) OR #driftReported <> :id)"
        key = (_partition(cluster), resource)
        return self._table.update(key, "SET #driftReported = :id", condition, id=deployment_id) is not None

    def note_trouble(self, cluster: str, resource: str, deployment_id: str | None, at: float) -> Claim | None:
        """Record a service's latest trouble.

        Return the claim as it was, so that only one caller sees an episode begin.
        """
        change = "SET #troubleDeployment = :id, #troubleAt = :at"
        key = (_partition(cluster), resource)
        before = self._table.update(key, change, "attribute_exists(#pk)", id=deployment_id, at=at)
        return Claim.model_validate(before) if before else None

    def borrow(self, family: str, stack: str, revisions: list[str]) -> None:
        key = (f"family#{family}", f"stack#{stack}")
        if revisions:
            self._table.put(key, FamilyUse(stack=stack, revisions=revisions))
        else:
            self._table.delete(key)

    def borrowers(self, family: str, besides: str | None = None) -> dict[str, str]:
        """Return, for each revision of the family that another stack relies on, one such stack."""
        uses = map(FamilyUse.model_validate, self._table.query(f"family#{family}"))
        return {arn: use.stack for use in uses if use.stack != besides for arn in use.revisions}


def _partition(scope: str) -> str:
    return scope if ":" in scope else f"cluster#{scope}"
