"""The CloudWatch alarms that are meant to guard a service's deployment."""

from collections.abc import Iterator

from ebbtide.decisions.preflight.terms import Account, Doubt, Facts, Kind, Reference, Subject, Workload
from ebbtide.model._codes import Code


def references(workload: Workload, account: Account) -> Iterator[Reference]:
    alarms = workload.settings.get("deploymentConfiguration", {}).get("alarms", {})
    if alarms.get("enable"):
        for name in alarms.get("alarmNames", []):
            yield Reference(Subject(Kind.ALARM, name), f"deployment alarm {name}")


def verdict(reference: Reference, facts: Facts) -> Iterator[Doubt]:
    """Warn of an alarm that is missing or firing. Never refuse, since this deploy may be the fix for the alarm."""
    alarm = facts[reference.subject]
    if alarm.get("missing"):
        evidence = f"{reference.label} does not exist in this account and Region, so it cannot fail the deployment"
        yield Doubt(Code.ALARM_NOT_FOUND, evidence, "Create the alarm, or correct its name.")
    elif alarm["firing"]:
        evidence = f"{reference.label} is already firing, so ECS will ignore all alarms for this whole deployment"
        remedy = "Go ahead if this deploy is the fix. Otherwise wait until the alarm is OK."
        yield Doubt(Code.ALARM_ALREADY_FIRING, evidence, remedy)
