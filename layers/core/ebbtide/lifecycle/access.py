"""Holding a run to its sender's access rules: as it arrives, and again as its plan learns what will really run."""

from collections.abc import Iterable

from ebbtide.aws import _senders as senders
from ebbtide.decisions import _access_needs as needs
from ebbtide.decisions import live
from ebbtide.decisions._access_needs import Need
from ebbtide.decisions._access_rules import names_sender, narrow, read_rules, refusal
from ebbtide.model._access import RULES_PARAMETER, Access
from ebbtide.model.base import Json
from ebbtide.model.errors import AwsError, Rejected
from ebbtide.model.request import Request
from ebbtide.resources.plan_draft import Draft
from ebbtide.resources.routes import PREFIX as ROUTE
from ebbtide.resources.task_definitions.resolving import Resolved
from ebbtide.runtime.run import Run

_CONNECT = "serviceConnectConfiguration"


def check_arrival(run: Run, request: Request) -> None:
    """Refuse before the request can take a requestId, a place in the queue or anything else of the stack's."""
    # Only an administrator, or the sweep, starts an execution without a sender.
    if not (run.settings.access_rules and run.record.sent_by):
        return
    run.journal.access = access = _access_of(run, run.record.sent_by)
    if access.is_scheduler:
        if request.action != "run" or not isinstance(request.task, str) or request.options.model_fields_set:
            raise _not_a_schedule(run)
        return
    _require(run, needs.of_action(request) + needs.of_stack(request, run.role_prefix))
    check_cluster(run, run.head.cluster)


def check_cluster(run: Run, cluster: str | None) -> None:
    _require(run, needs.of_cluster(cluster))


def check_target(run: Run, stack: Request) -> None:
    """Judge the whole stack that an `images` request or a rollback comes to."""
    _require(run, needs.of_stack(stack, run.role_prefix))
    if run.state.is_protected and "protect" in run.request.options.model_fields_set and not run.options.protect:
        _require(run, [needs.action("unprotect")])


def check_revisions(run: Run, revisions: Iterable[Resolved]) -> None:
    """A revision that the request only names brings its roles and its environment along."""
    for resolved in (each for each in revisions if not each.revision.in_request):
        arn = resolved.revision.arn or resolved.revision.copy_of or ""
        if resolved.owner is None:
            _require(run, [Need("uses", "task definition", (live.short_name(arn), resolved.revision.family, arn))])
        elif resolved.owner != run.owner:
            is_ours = resolved.owner.installation == run.owner.installation
            stack = resolved.owner.stack if is_ours else "/".join(resolved.owner)
            _require(run, [Need("stacks", f"revision {live.short_name(arn)}, which belongs to the stack", (stack,))])
        _require(run, needs.of_settings(resolved.definition, run.role_prefix))


def check_services(draft: Draft) -> None:
    """A service stays behind much that its request leaves out, and its new image would get those requests."""
    run = draft.run
    if not run.journal.access:
        return
    entries = {entry["serviceName"]: entry for entry in draft.request.services}
    routes = [each for name, each in run.state.resources.items() if name.startswith(f"{ROUTE}/")]
    own_groups = {group for each in routes for group in each.location.get("groups", [])}
    for name in draft.services.keys() | entries.keys() if run.options.prune else entries:
        service = draft.services.get(name)
        owned = run.state.services.get(name)
        settings = live.settings_of(service) if service and (owned or run.options.adopt) else {}
        wanted = needs.of_attachments(settings, own_groups)
        for route in (each.applied for each in routes if each.service == name and "listenerArn" in each.applied):
            wanted += needs.of_route(route)
        kept = {} if owned and _CONNECT in owned.applied else settings.get(_CONNECT, {})
        _require(run, wanted + needs.of_namespace(entries.get(name, {}).get(_CONNECT, kept), draft.cluster))


def check_job(run: Run, launch: Json, definition: Json) -> None:
    if run.journal.access and run.journal.access.is_scheduler and "schedule" not in launch:
        raise _not_a_schedule(run)
    _require(run, needs.of_cluster(run.cluster) + needs.of_settings([launch, definition], run.role_prefix))


def _require(run: Run, wanted: list[Need]) -> None:
    if (access := run.journal.access) and not access.is_scheduler:
        narrow(access, wanted, run.resource)


def _access_of(run: Run, sender_id: str) -> Access:
    parameter = run.settings.access_rules
    try:
        sender = senders.identify(sender_id)
        if (sender.kind, sender.name) == ("role", run.settings.scheduler_role.rpartition("/")[2]):
            return Access(sender=sender, is_scheduler=True)
        rules = read_rules(senders.rules_text(parameter))
    except (AwsError, ValueError) as error:
        evidence = f"The access rules in {parameter} cannot be read, so they allow nothing: {error}"
        remedy = "Have an administrator correct that SSM parameter, or lift the policy that denies this call."
        raise Rejected(refusal(RULES_PARAMETER, evidence, remedy)) from None
    return Access(sender=sender, rules=[each for each in rules if names_sender(each, sender)])


def _not_a_schedule(run: Run) -> Rejected:
    evidence = "The scheduler's role may only run a task that has a schedule, by its name."
    return Rejected(refusal(run.resource, evidence, "Send anything else as a role that an access rule names."))
