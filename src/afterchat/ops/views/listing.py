import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.db.models import Q

from afterchat.domain import names
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import FINISHED_STATUSES, STATUSES, quoted
from afterchat.errors import Invalid
from afterchat.messages import Arg, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import assignees, describe
from afterchat.ops.views import tidy
from afterchat.ops.views.list_filters import Selection
from afterchat.ops.workspaces import listing as workspaces
from afterchat.schemas.reading import ListedProject, ListedRecord, Listing, ListItems
from afterchat.store.models import Record
from afterchat.store.models.records import ASSIGNED, URGENT_FIRST

# By the letter that their cursors begin with.
_ORDERS = {"t": ("rank", "position", "pk"), "n": ("-pk",), "r": ("-updated_at", "-pk")}
_EPOCH = datetime.fromtimestamp(0, UTC)
_TICK = timedelta(microseconds=1)


def list_items(caller: Caller, args: ListItems) -> Listing:
    """List tasks in the order of the queue, notes or files newest first, or what else has a ref."""
    may = rights(caller)
    if args.type == "project":
        return _projects(may, args)
    if args.type == "tidy":
        return _findings(may, args)
    if args.type in workspaces.TYPES:
        return workspaces.listing(may, args)
    if args.type != "note" and args.kind:
        raise Invalid(say("Only notes have a kind. Pass {}, or leave {} out.", Arg("type", "note"), Arg("kind")))
    if args.type != "task" and (
        args.ready or args.merged is not None or args.priority or args.assignee or set(args.status) & set(STATUSES)
    ):
        raise Invalid(
            "Only tasks are ready or merged, or have a priority, an assignee or such a status. "
            "For the others, status is open, superseded, deleted or all."
        )
    project = lookup.project_to_read(may, args.project)
    matching = Selection([project] if project else lookup.project_keys(may), args)
    applied = [f"status {', '.join(args.status)}", *(f"tag {tag}" for tag in args.tags)]
    if args.tags:
        matching.with_tags(args.tags)
    if args.kind:
        applied.append(f"kind {args.kind}")
    if args.priority:
        matching.filter(Q(rank=URGENT_FIRST.index(args.priority)))
        applied.append(f"priority {args.priority}")
    if args.assignee == names.NOBODY:
        matching.unassigned()
        applied.append("unassigned")
    elif args.assignee:
        wanted = assignees.own_names(may) if args.assignee == names.ME else {args.assignee}
        matching.filter(ASSIGNED & Q(assignee__in=sorted(wanted)))
        applied.append(f"assigned to {' or '.join(sorted(wanted))}")
    if args.tier:
        matching.in_tier(args.tier)
        applied.append(f"tier {args.tier}")
    if args.parent:
        parent = lookup.record(may, args.parent, "task", role="parent")
        matching.under(parent)
        applied.append(f"subtasks of {parent.ref}")
    if args.ready is not None and args.type == "task":
        matching.ready(args.ready)
        applied.append("ready" if args.ready else "not ready")
    if args.merged is not None:
        matching.filter(Q(status__in=FINISHED_STATUSES))
        matching.in_merge_states(("merged",) if args.merged else ("unmerged", "reverted"))
        applied.append("merged" if args.merged else "unmerged")

    order = "t" if args.type == "task" else "n"
    if args.order == "recent":
        order = "r"
    after = _after(args.cursor, order) if args.cursor else Q()
    rest = matching.records().filter(after)
    # The ids alone can be sorted in an index.
    page = describe.in_brief(list(rest.order_by(*_ORDERS[order]).values_list("pk", flat=True)[: args.limit]))
    remaining = max(matching.count(after) - len(page), 0) if len(page) == args.limit else 0
    waiting = describe.waiting_on(may, page)
    items = [
        ListedRecord(**item, blocks=waiting.get(record.pk, []), cursor=_cursor(record, order))
        for record, item in describe.items(may, page)
    ]
    return Listing(
        type=args.type,
        project=project,
        filters=applied,
        items=list(items),
        total=matching.count() if args.cursor else len(page) + remaining,
        remaining=remaining,
        next_cursor=items[-1].cursor if remaining else None,
    )


# A cursor is a place in the order and not a count, so closing tasks while paging skips none.
def _cursor(record: Record, order: str) -> str:
    if order == "r":
        return f"r{(record.updated_at - _EPOCH) // _TICK}_{record.pk}"
    return f"t{record.rank}_{record.position!r}_{record.pk}" if order == "t" else f"n{record.pk}"


def _after(cursor: str, order: str) -> Q:
    place = cursor[1:] if cursor[0] == order else ""
    with suppress(ValueError, OverflowError):
        if order == "n":
            return Q(pk__lt=int(place))
        if order == "r":
            ticks, last = map(int, place.split("_"))
            time = _EPOCH + ticks * _TICK
            return Q(updated_at__lt=time) | Q(updated_at=time, pk__lt=last)
        rank, position, pk = (read(part) for read, part in zip((int, float, int), place.split("_"), strict=True))
        if math.isfinite(position):
            return Q(rank__gt=rank) | Q(rank=rank, position__gt=position) | Q(rank=rank, position=position, pk__gt=pk)
    raise Invalid(f"{quoted(cursor)} is not a cursor of this list. Copy it from the last answer, or leave it out.")


def _findings(may: Rights, args: ListItems) -> Listing:
    project = lookup.project_to_read(may, args.project)
    found = tidy.findings(may, project, args.limit)
    return Listing(
        type="tidy", project=project, filters=[], items=[], total=found.total, remaining=0, next_cursor=None, tidy=found
    )


def _projects(may: Rights, args: ListItems) -> Listing:
    visible = lookup.projects(may)
    rest = visible.filter(key__gt=args.cursor) if args.cursor else visible
    items = [
        ListedProject(**project.model_dump(), cursor=project.ref)
        for project in describe.projects(may, list(rest[: args.limit]))
    ]
    remaining = max(rest.count() - len(items), 0)
    return Listing(
        type="project",
        project=None,
        filters=[],
        items=list(items),
        total=visible.count(),
        remaining=remaining,
        next_cursor=items[-1].cursor if remaining and items else None,
    )
