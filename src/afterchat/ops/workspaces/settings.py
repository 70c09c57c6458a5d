from afterchat.errors import Invalid, NotFound, Refused
from afterchat.ops.access import rights
from afterchat.schemas.caller import Caller
from afterchat.schemas.vocabulary import quoted
from afterchat.schemas.workspace_settings import MOST_RULES, ConfigureWorkspaces, WorkspaceSettings
from afterchat.store.ledger import writing
from afterchat.store.models import Setting
from afterchat.store.prepared import Prepared
from afterchat.system import shell

_STORED = Prepared(Setting.objects.filter(name="workspaces").values_list("value"))


def current() -> WorkspaceSettings:
    return WorkspaceSettings(**next((value for (value,) in _STORED.rows()), {}))


def configure_workspaces(caller: Caller, args: ConfigureWorkspaces) -> WorkspaceSettings:
    """Show or change the executors, limits and risk rules of workspaces."""
    with writing(caller) as write:
        rights(caller).require_owner("see or change the settings of workspaces", consent=bool(args.model_fields_set))
        before = current()
        after = before.model_copy(
            update=args.model_dump(include=args.model_fields_set & set(WorkspaceSettings.model_fields))
        )
        for pattern in set(args.drop_rule) - set(before.rules):
            raise NotFound(f"No rule is {quoted(pattern)}. `afterchat workspace settings` shows them.")
        after.rules = {pattern: verdict for pattern, verdict in before.rules.items() if pattern not in args.drop_rule}
        after.rules.update(dict.fromkeys(args.ask, "ask"))
        after.rules.update(dict.fromkeys(args.refuse, "refuse"))
        after.env = {name: value for name, value in (before.env | args.env).items() if value}
        after.classifier = "" if after.classifier.strip() == "off" else after.classifier
        _require_sound(after)
        if changed := [name for name, value in after if value != getattr(before, name)]:
            # Only what differs from the defaults, which a later version may improve.
            Setting.objects.update_or_create(
                name="workspaces", defaults={"value": after.model_dump(exclude_defaults=True)}
            )
            write.event("workspaces_configured", fields=changed, native=after.native)
        return after


def _require_sound(settings: WorkspaceSettings) -> None:
    if len(settings.rules) > MOST_RULES:
        raise Refused(f"There may be {MOST_RULES} rules. Join some with |, or use a classifier.")
    if settings.executor == "native" and not settings.native:
        raise Refused("native cannot be the default while it is off. Turn it on, or name another executor too.")
    try:
        program = next(iter(shell.words(settings.classifier)), "")
    except ValueError as error:
        raise Invalid(f"classifier is not a command: {error}.") from None
    if "/" in program[1:] and not program.startswith("/"):
        raise Invalid("classifier is run by the server, and not from this folder. Give its whole path.")
