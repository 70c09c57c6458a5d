"""Changing the settings of workspaces."""

from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Invalid, NotFound, Refused
from afterchat.ops.core.access import rights
from afterchat.ops.workspaces import ending, jobs
from afterchat.ops.workspaces.settings import current
from afterchat.schemas.runners import Asked
from afterchat.schemas.workspace_settings import MOST_PORTS, MOST_RULES, ConfigureWorkspaces, WorkspaceSettings
from afterchat.store.ledger import writing
from afterchat.store.models import Setting
from afterchat.system import shell


def configure_workspaces(caller: Caller, args: ConfigureWorkspaces) -> WorkspaceSettings:
    """Show or change the executors, limits, network and approval rules of workspaces. Only the owner may.

    New limits apply to new workspaces. Network changes also apply to running ones: a change of ports cuts their
    connections to the host, and other changes end their processes. A workspace that has lost its network stays without
    one.
    """
    with writing(caller) as write:
        rights(caller).require_owner("see or change the settings of workspaces", consent=bool(args.model_fields_set))
        before = current()
        given = args.model_dump(include=args.model_fields_set & set(WorkspaceSettings.model_fields))
        after = before.model_copy(update=given)
        for pattern in set(args.drop_rule) - set(before.rules):
            raise NotFound(f"There is no rule {quoted(pattern)}. `afterchat workspace settings` lists them.")
        after.rules = {pattern: verdict for pattern, verdict in before.rules.items() if pattern not in args.drop_rule}
        after.rules.update(dict.fromkeys(args.ask, "ask"))
        after.rules.update(dict.fromkeys(args.refuse, "refuse"))
        after.env = {name: value for name, value in (before.env | args.env).items() if value}
        for port in set(args.close_port) - set(before.host_ports):
            raise NotFound(f"Port {port} is not open. `afterchat workspace settings` shows those that are.")
        after.host_ports = sorted({*before.host_ports, *args.open_port} - set(args.close_port))
        after.classifier = "" if after.classifier.strip() == "off" else after.classifier
        _require_sound(after)
        if changed := [name for name, value in after if value != getattr(before, name)]:
            # Only what differs from the defaults, which a later version may improve.
            stored = after.model_dump(exclude_defaults=True)
            Setting.objects.update_or_create(name="workspaces", defaults={"value": stored})
            write.event("workspaces_configured", fields=changed, native=after.native)
        if {"network", "host_ports", "host_network"} & set(changed):
            _apply_to_live_workspaces(caller, after)
        return after


def _apply_to_live_workspaces(caller: Caller, settings: WorkspaceSettings) -> None:
    # What the owner has closed must not stay open to a workspace that is already running.
    for workspace in ending.live().select_related("runner"):
        if workspace.spec["executor"] == "native":
            continue
        if not workspace.runner.person_id:
            workspace.spec |= settings.model_dump(include={"host_ports", "host_network"})
        if not settings.network:
            workspace.spec["network"] = False
        workspace.save(update_fields=["spec"])
        jobs.add(caller, workspace, "rebind", Asked())


def _require_sound(settings: WorkspaceSettings) -> None:
    if len(settings.rules) > MOST_RULES:
        raise Refused(f"The limit is {MOST_RULES} rules. Join some with |, or use a classifier.")
    if len(settings.host_ports) > MOST_PORTS:
        raise Refused(f"At most {MOST_PORTS} ports may be open. Close some, or use the host's network.")
    if settings.executor == "native" and not settings.native:
        raise Refused("native cannot be the default while it is off. Turn it on, or name another executor too.")
    try:
        program = next(iter(shell.words(settings.classifier)), "")
    except ValueError as error:
        raise Invalid(f"classifier is not a command: {error}.") from None
    if "/" in program[1:] and not program.startswith("/"):
        raise Invalid("The server does not run the classifier from this folder. Give its absolute path.")
