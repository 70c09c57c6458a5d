"""The filters of a list, in forms that an index answers, so that a total is counted without reading the records.

No running count is kept. Whether a note is replaced or a task is held back stands in other tables, so a total is a
plain count, corrected for the few exceptions. An import archives all its notes, so that one fact is also a column.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q

from afterchat.domain.refs import GLOBAL
from afterchat.domain.tiers import Tier
from afterchat.domain.vocabulary import CLOSED_STATUSES, OPEN_STATUSES, STARTED_STATUSES, STATUSES
from afterchat.ops.records import readiness, tiers
from afterchat.schemas.reading import ListItems
from afterchat.store import engine
from afterchat.store.models import Delivery, Link, Placement, Record, Tag
from afterchat.store.models.records import ASSIGNED, DELETED, LIVE_REPLACEMENT, RecordQuerySet, in_projects, is_among

_TASK_STATUSES = {"open": OPEN_STATUSES, "closed": CLOSED_STATUSES, "all": STATUSES}
# So many records are read by their ids sooner than they are found by going through an index of all.
_FEW = 200
_REPLACED = Link.objects.filter(relation="supersedes").values("target")
_REPLACEMENTS_OF_IT = Link.objects.filter(LIVE_REPLACEMENT, target=OuterRef("pk"))


class Selection:
    """The records of a list.

    Some filters depend on other tables, and asking those about every record is slow. Such a filter comes with a
    plain one, which gives the same for all records but some exceptions. Only those are asked about, for a total.
    """

    def __init__(self, keys: list[str], args: ListItems) -> None:
        self.keys = keys
        self.is_of_tasks = args.type == "task"
        self.is_of_files = args.type == "file"
        self._exact = Q()
        self._plain = Q()
        self._exceptions = Q()
        self._may_be_sparse = False
        self._records = Record.objects.filter(in_projects(keys if self.is_of_tasks else {*keys, GLOBAL}))
        if args.kind:
            # Only notes have a kind, and naming the type too would lead SQLite to the index of all notes.
            self.filter(Q(kind=args.kind))
        elif not self.is_of_tasks and args.order == "recent":
            # The index of times has the status before them.
            self.filter(Q(type=args.type, status=""))
        else:
            self.filter(Q(type=args.type))
        self._in_statuses(set(args.status) or {"all"}, readiness.STARTABLE if args.ready else STATUSES)

    def filter(self, which: Q) -> None:
        self._records = self._records.filter(which)

    def _filter_with_exceptions(self, exact: Q, plain: Q, *exceptions: Any) -> None:
        self._exact &= exact
        self._plain &= plain
        for ids in exceptions:
            self._exceptions |= Q(pk__in=ids)

    def _among_few(self, ids: Any) -> None:
        self._records = self._records.among(Q(pk__in=ids))

    def _in_statuses(self, wanted: set[str], possible: Collection[str]) -> None:
        deleted = DELETED & Q(purged_at=None)
        live = Q(deleted_at=None)
        has_replaced = bool(wanted & {"closed", "superseded"})
        if wanted == {"deleted"}:
            self.filter(deleted)
            return
        if self.is_of_tasks:
            # Each is named, also for all, since an index has each status's tasks in order.
            named = {status for word in wanted for status in _TASK_STATUSES.get(word, (word,))}
            live &= Q(status__in=sorted(named & {*possible}))
        elif "all" in wanted or (has_replaced and "open" in wanted):
            pass
        elif has_replaced:
            live &= is_among(tiers.REPLACED)
        elif "deleted" in wanted:
            live &= ~tiers.is_replaced()
        else:
            self._filter_with_exceptions(~Q(Exists(_REPLACEMENTS_OF_IT)), Q(), _REPLACED)
        self.filter(live | deleted if "deleted" in wanted else live)

    def with_tags(self, tags: Collection[str]) -> None:
        wanted = set(tags)
        named = having = Tag.objects.filter(name__in=wanted).values("record")
        if len(wanted) > 1:
            # One subquery, since PostgreSQL takes minutes to plan a join for each of a hundred tags.
            having = named.annotate(held=Count("pk")).filter(held=len(wanted)).values("record")
        if named[_FEW:].exists():
            self.filter(is_among(having))
        else:
            self._among_few(having)

    def in_tier(self, tier: Tier) -> None:
        if tier == "pinned":
            self._records = self._records.among(tiers.is_pinned())
            return
        kept = tiers.kept_on_the_desk("task" if self.is_of_tasks else "note")
        exceptions: Any
        if self.is_of_tasks:
            plain = Q(pk__in=[]) if tier == "desk" else Q(status__in=CLOSED_STATUSES)
            tasks = Record.objects.of_any_project().filter(type="task")
            started = tasks.live().filter(status__in=STARTED_STATUSES)
            exceptions = started.values("pk").union(tasks.filter(DELETED).values("pk"))
        else:
            # Said of the aged, since for a range of times SQLite would take an index that lacks the rest.
            has_aged = Q(updated_at__lt=tiers.cutoff()) | Q(is_archived__isnull=False)
            plain = ~has_aged if tier == "desk" else has_aged
            exceptions = _REPLACED.union(Placement.objects.filter(tier="pinned").values("pk"))
        if self.is_of_files:
            plain = Q(pk__in=[])
        self._filter_with_exceptions(tiers.is_each_in(tier, kept), plain, engine.ids(kept), exceptions)
        self._may_be_sparse = True

    def unassigned(self) -> None:
        assigned = Record.objects.filter(ASSIGNED, project__in=self.keys, type="task")
        self.filter(~is_among(assigned.values("pk")))

    def under(self, parent: Record) -> None:
        self._among_few(parent.links_in.filter(relation="parent").values("source"))

    def in_merge_states(self, states: Sequence[str]) -> None:
        deliveries = Delivery.objects.filter(state__in=states).values("pk")
        if deliveries[_FEW:].exists():
            self.filter(is_among(deliveries))
        else:
            self._among_few(deliveries)

    def ready(self, is_wanted: bool) -> None:
        held = engine.ids(readiness.not_ready(self.keys))
        if is_wanted:
            self.filter(Q(deleted_at=None))
            self._filter_with_exceptions(~is_among(held), Q(), held)
        else:
            is_startable = Q(status__in=readiness.STARTABLE, deleted_at=None)
            self._filter_with_exceptions(~is_startable | is_among(held), ~is_startable, held)

    @cached_property
    def _plain_count(self) -> int:
        return self._records.filter(self._plain).count()

    def count(self, which: Q | None = None) -> int:
        records = self._records.filter(which) if which else self._records
        count = records.filter(self._plain).count() if which else self._plain_count
        if not self._exceptions:
            return count
        # For one list of notes, SQLite finds each in an index. In any other case it would go through them all.
        is_simple = len(self._exceptions) == 1 and not self.is_of_tasks
        among = records.filter(self._exceptions) if is_simple else records.among(self._exceptions)
        found = among.aggregate(exact=Count("pk", filter=self._exact), plain=Count("pk", filter=self._plain or None))
        return int(count + found["exact"] - found["plain"])

    def records(self) -> RecordQuerySet:
        if self._may_be_sparse and self._plain_count < _FEW:
            plain = Q(pk__in=self._records.filter(self._plain).values("pk")) if self._plain_count else Q()
            return self._records.among(self._exceptions | plain).filter(self._exact)
        return self._records.filter(self._exact)
