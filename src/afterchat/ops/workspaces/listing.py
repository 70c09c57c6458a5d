"""Workspaces, commands, credentials and runners, for `list_items` and `get`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from afterchat.domain import workspace_refs
from afterchat.errors import Forbidden, Invalid, NotFound, Refused
from afterchat.messages import Op, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.workspaces import commands, credentials, ending, finding, lifecycle, runners
from afterchat.schemas.credentials import CredentialOut
from afterchat.schemas.reading import Listing, ListItems
from afterchat.schemas.workspaces import CommandOut, RunnerOut, WorkspaceOut
from afterchat.store import engine

TYPES = ("workspace", "credential", "runner")


def listing(may: Rights, args: ListItems) -> Listing:
    matching: QuerySet[Any]
    describe: Callable[[Any], Any]
    project, filters = None, []
    if args.type == "workspace":
        with engine.unless_busy():  # Where no server runs, nothing else may have noticed an expiry.
            ending.end_what_is_due()
        # They are few, and one that is in another project counts against the quota all the same.
        project = lookup.project_to_read(may, args.project or "ALL")
        filters = [f"status {', '.join(args.status)}"]
        matching = finding.visible(may).filter(Q(project=project) if project else Q())
        describe = partial(lifecycle.described, may)
        # One whose files are still needed stays in sight until that is settled.
        is_open = Q(state__in=ending.LIVE, expires_at__gt=timezone.now()) | finding.has_files_left()
        if "all" not in args.status and len(args.status) == 1:
            matching = matching.filter(is_open if args.status == ["open"] else ~is_open)
    elif args.type == "credential":
        matching, describe = credentials.usable(may), partial(credentials.described, may)
    else:
        may.require_exec()
        matching, describe = runners.visible(may), runners.described
    if args.cursor and not (args.cursor.isascii() and args.cursor.isdigit() and len(args.cursor) < 10):
        raise Invalid("That is not a cursor of this list. Copy it from the last answer, or leave it out.")
    rest = matching.filter(pk__gt=int(args.cursor or 0)).order_by("pk")
    page: list[Any] = list(rest[: args.limit])
    items = [describe(one).model_copy(update={"cursor": str(one.pk)}) for one in page]
    remaining = max(rest.count() - len(items), 0)
    cursor = items[-1].cursor if remaining and items else None
    counts = {"total": matching.count(), "remaining": remaining}
    return Listing(type=args.type, project=project, filters=filters, items=items, next_cursor=cursor, **counts)


def one(may: Rights, ref: str) -> WorkspaceOut | CommandOut | CredentialOut | RunnerOut | None:
    """Describe the workspace, command, credential or runner with this ref. None if it is of another kind."""
    try:
        return _one(may, ref)
    except (Refused, Forbidden) as error:  # The other refs of the call are still read.
        raise NotFound(str(error)) from None


def _one(may: Rights, ref: str) -> WorkspaceOut | CommandOut | CredentialOut | RunnerOut | None:
    if workspace_refs.number_in("CRED", ref):
        return credentials.described(may, credentials.find(may, ref))
    if workspace_refs.number_in("RN", ref):
        may.require_exec()
        return runners.described(runners.find(may, ref))
    if not (place := workspace_refs.parse(ref)):
        return None
    if place.path:
        raise NotFound(say("That is a path in {}. Read it with {}.", place.workspace, Op("read_file")))
    if not place.command:
        return lifecycle.described(may, finding.any_workspace(may, ref), with_commands=True)
    return commands.as_it_stands(finding.command(finding.workspace(may, ref), ref), None)
