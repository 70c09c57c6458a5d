"""What a store or an export knows of its records that came from other tools."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from afterchat.domain import refs
from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.ops.copies import on_disk
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import SOURCE, as_first_imported, microseconds
from afterchat.ops.records.origins import digest
from afterchat.store import tables
from afterchat.store.models import Origin, Record, Revision

# So much of a text is compared.
_TEXT_CHARS = 3_000
_OF_A_RECORD = ("uuid", "ref", "project_id", "type", "created_at", "deleted_at", "purged_at", "context", "body")
_CLOSED = frozenset(map(digest, CLOSED_STATUSES))


@dataclass(eq=False)
class Item:
    """An imported record. Its titles and texts are in lower case."""

    uuid: str
    ref: str
    type: str
    # The project that it was imported into, and the one that it is in now.
    project: str
    project_now: str
    source: str
    id: str
    version: str
    created_at: datetime
    # Whether the source gave that time. If not, it is the time of the import.
    is_dated: bool
    # Whether that time is surely the one at which it was made there, and not that of its last change.
    has_birthday: bool
    # When the file that it last followed was saved. 0 if that is unknown, or if the source dates its changes.
    saved: int
    # A digest of the status that it last had in the source.
    status: str
    deleted_at: datetime | None
    is_purged: bool
    # Whether the other store has had this very record, and has undone its import.
    was_undone: bool = False
    # Every one that it has had, since either store may have followed the source or edited it.
    titles: set[str] = field(default_factory=set)
    # The first and the present one.
    texts: set[str] = field(default_factory=set)

    @property
    def is_closed_in_source(self) -> bool:
        return self.status in _CLOSED

    def add_texts(self, fields: Row) -> None:
        texts = (fields.get(name) for name in ("context", "body"))
        self.texts |= {text[:_TEXT_CHARS].casefold() for text in texts if text and isinstance(text, str)}


def in_export(copy: on_disk.Reader, into: str | None) -> list[Item]:
    origins = {row["record_id"]: row for row in copy.rows("origin") if _is_from_another_tool(row)}
    if not origins:
        return []
    items = {}
    for row in copy.rows("record"):
        if origin := origins.get(row["id"]):
            record = tables.values(Record, row) | {"uuid": row["uuid"]}
            items[row["id"]] = _item(origin | {"project_id": into or origin["project_id"]}, record)
    return _completed(items, copy.rows("revision"))


def in_this_store(projects: Collection[str]) -> list[Item]:
    columns = {f"record__{name}": name for name in _OF_A_RECORD}
    own = ("record_id", "project_id", "source", "source_id", "version", "updated_at", "saved_at", "base", "earlier")
    items = {}
    for row in Origin.objects.filter(project__in=projects).values(*own, *columns).iterator():
        if _is_from_another_tool(row):
            items[row["record_id"]] = _item(row, {name: row[column] for column, name in columns.items()})
    revisions = Revision.objects.filter(record__origin__project__in=projects).values("record_id", "number", "changes")
    return _completed(items, map(dict, revisions.iterator())) if items else []


def _item(origin: Row, record: Row) -> Item:
    created, updated, saved = record["created_at"], origin.get("updated_at"), origin.get("saved_at")
    first_update = as_first_imported(origin).get("updated_at")
    item = Item(
        uuid=str(record["uuid"]),
        ref=record["ref"],
        type=record["type"],
        project=origin["project_id"],
        project_now=record["project_id"],
        source=origin["source"],
        id=origin["source_id"],
        version=origin["version"].partition(".")[0],
        created_at=created,
        is_dated=bool(updated) or not created.microsecond,
        has_birthday=microseconds(created) < microseconds(first_update) if first_update else not created.microsecond,
        saved=microseconds(saved) if saved and not updated else 0,
        status=(origin.get("base") or {}).get("status", ""),
        deleted_at=record["deleted_at"],
        is_purged=bool(record["purged_at"]),
    )
    item.add_texts(record)
    return item


def _completed(items: dict[int, Item], revisions: Iterable[Row]) -> list[Item]:
    """Add what the revisions say, and give the items in the order in which they were imported."""
    for row in revisions:
        item = items.get(row["record_id"])
        if item and not item.is_purged:
            if title := row["changes"].get("title"):
                item.titles.add(title.casefold())
            item.add_texts(row["changes"])
            if row["number"] == 1 and not item.status:
                item.status = digest(row["changes"].get("status"))
    return [items[pk] for pk in sorted(items) if not _has_gone_with_a_merge(items[pk])]


def _has_gone_with_a_merge(item: Item) -> bool:
    return bool(item.deleted_at) and not item.is_purged and item.source.startswith(f"{SOURCE}-")


def _is_from_another_tool(origin: Row) -> bool:
    # A merged record keeps the id that it had in another tool, and else has its old ref for an id.
    return not (origin["source"].startswith(SOURCE) and refs.parse(origin["source_id"]))


def by_source(items: Iterable[Item]) -> dict[tuple[str, str], list[Item]]:
    """Group them by project and source."""
    found = defaultdict(list)
    for item in items:
        found[item.project, item.source].append(item)
    return dict(found)
