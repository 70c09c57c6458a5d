"""Reading records' pasts, from an export or from this store."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.db.models import Q

from afterchat.domain.versions import Version
from afterchat.ops.copies import on_disk, pasts
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import Past
from afterchat.store import engine
from afterchat.store.batches import batched
from afterchat.store.ledger import Write
from afterchat.store.models import Entry, Event, FormerRef, Link, MergeStep, Origin, Placement, Record, Revision
from afterchat.store.splices import State

_LINKING = ("linked", "unlinked")
_REVISION = ("record_id", "number", "created_at", "fields")
_EVENT = ("number", "time", "kind", "ref", "target", "facts", "hash")
_OF_AN_EDIT = ("number", "time", "kind", "facts", "hash")
_ORIGIN = ("record_id", "source", "version", "updated_at", "saved_at", "base", "earlier")
_REFS_AT_ONCE = 400


def link_key(source: str, relation: str, target: str) -> tuple[str, str]:
    """Give the UUID of the record in whose past a link is, and its key there. A task has one parent, so one key."""
    if relation == "related":
        source, target = sorted((source, target))
    return source, relation if relation == "parent" else f"{relation} {target}"


class Pasts:
    """The pasts of some records of one store, by UUID."""

    def __init__(self, uuid_of_id: dict[int, str], uuid_of_ref: dict[str, str], wanted: Iterable[str]) -> None:
        self.uuid_of_id, self.uuid_of_ref = uuid_of_id, uuid_of_ref
        blank = Record()
        self.of = {uuid: Past(blank) for uuid in wanted}

    def _each(self, rows: Iterable[Row]) -> Iterator[tuple[Past, Row]]:
        return ((self.of[self.uuid_of_id[row["record_id"]]], row) for row in rows)

    def read(self, rows: Callable[[str], Iterable[Row]]) -> None:
        for past, row in self._each(rows("revision")):
            past.revisions.append({name: row[name] for name in _REVISION})
        for past, row in self._each(rows("mergestep")):
            past.steps.append(row)
        for past, row in self._each(rows("origin")):
            past.origin = row
        for past, row in self._each(rows("shelf")):
            past.placement = row
        for past, row in self._each(rows("entry")):
            past.entries.add(pasts.microseconds(row["created_at"]))
        for row in rows("event"):
            self._add_event(row)
        for row in rows("link"):
            self._add_link(row)

    def _add_event(self, row: Row) -> None:
        uuid = self.uuid_of_ref.get(row["ref"], "")
        name = "" if "entry" in row["facts"] else pasts.FIELD_OF_KIND.get(row["kind"], "")
        if row["kind"] in _LINKING and uuid:
            relation, target = row["facts"]["relation"], self.uuid_of_ref.get(row["target"], "")
            if target or relation == "parent":
                uuid, name = link_key(uuid, relation, target)
        if name and uuid in self.of:
            self.of[uuid].events[name].append({column: row[column] for column in _OF_AN_EDIT})

    def _add_link(self, row: Row) -> None:
        source, target = self.uuid_of_id[row["source_id"]], self.uuid_of_id[row["target_id"]]
        uuid, key = link_key(source, row["relation"], target)
        if row["relation"] != "mention" and uuid in self.of:
            self.of[uuid].links[key].append(target if key == "parent" else row["place"])


def of_an_export(copy: on_disk.Reader, ids: dict[int, tuple[str, str]], shared: Collection[str]) -> dict[str, Past]:
    """Read all but the records themselves. `ids` has each one's ref and UUID. Only `shared` ones need earlier texts."""
    uuid_of_id = {pk: uuid for pk, (_, uuid) in ids.items()}
    uuid_of_ref = dict(ids.values()) | {row["ref"]: uuid_of_id[row["record_id"]] for row in copy.rows("formerref")}
    found = Pasts(uuid_of_id, uuid_of_ref, uuid_of_id.values())
    found.read(copy.rows)
    changes: dict[str, list[State]] = defaultdict(list)
    for row in copy.rows("revision") if shared else ():
        if uuid_of_id[row["record_id"]] in shared:
            changes[uuid_of_id[row["record_id"]]].append(row["changes"])
    for uuid, its in changes.items():
        found.of[uuid].read_changes = its.copy
    return found.of


def of_this_store(records: Collection[Record]) -> dict[str, Past]:
    if not records:
        return {}
    ids = engine.ids([record.pk for record in records])
    uuid_of_id = {record.pk: str(record.uuid) for record in records}
    uuid_of_ref = {record.ref: str(record.uuid) for record in records}
    uuid_of_ref |= {one.ref: uuid_of_id[one.record_id] for one in FormerRef.objects.filter(record__in=ids)}
    events = _events_about(list(uuid_of_ref))
    uuid_of_ref |= _uuids_of({row[end] for row in events for end in ("ref", "target")} - {"", *uuid_of_ref})
    ends = ("source_id", "source__uuid", "target_id", "target__uuid")
    given = Link.objects.exclude(relation="mention")
    links = list(
        given.filter(Q(source__in=ids) | Q(target__in=ids, relation="related")).values("relation", "place", *ends)
    )
    uuid_of_id |= {row[f"{end}_id"]: str(row[f"{end}__uuid"]) for row in links for end in ("source", "target")}
    tables: dict[str, Any] = {
        "revision": Revision.objects.filter(record__in=ids).order_by("number").values(*_REVISION),
        "mergestep": MergeStep.objects.filter(record__in=ids).order_by("pk").values(),
        "origin": Origin.objects.filter(record__in=ids).values(*_ORIGIN),
        "shelf": Placement.objects.filter(record__in=ids).values("record_id", "tier", "paths"),
        "entry": Entry.objects.filter(record__in=ids).values("record_id", "created_at"),
        "event": events,
        "link": links,
    }
    found = Pasts(uuid_of_id, uuid_of_ref, (str(record.uuid) for record in records))
    found.read(tables.__getitem__)
    for record in records:
        past = found.of[str(record.uuid)]
        past.record = record
        past.read_changes = partial(_changes_of, record)
    return found.of


def _changes_of(record: Record) -> Iterable[State]:
    return record.revisions.order_by("number").values_list("changes", flat=True)


def _events_about(refs: list[str]) -> list[Row]:
    found: dict[int, Row] = {}
    for batch in batched(refs, _REFS_AT_ONCE):
        for end in ("ref", "target"):
            # By kind only afterwards, or SQLite would go through all events of these kinds.
            for row in Event.objects.filter(**{f"{end}__in": batch}).values(*_EVENT):
                if row["kind"] in _LINKING or row["kind"] in pasts.FIELD_OF_KIND:
                    found[row["number"]] = row
    return [found[number] for number in sorted(found)]


def _uuids_of(refs: set[str]) -> dict[str, str]:
    found: dict[str, Any] = {}
    for batch in batched(sorted(refs), _REFS_AT_ONCE):
        found.update(Record.objects.filter(ref__in=batch).values_list("ref", "uuid"))
        found.update(FormerRef.objects.filter(ref__in=batch).values_list("ref", "record__uuid"))
    return {ref: str(uuid) for ref, uuid in found.items()}


@contextmanager
def step(write: Write, past: Past, wanted: dict[str, Version]) -> Iterator[None]:
    """Note that what is written within is no edit of this store's, and leaves the record with these versions."""
    record = past.record
    revision, event = record.revision, write.head.number
    yield
    learned = past.news_in(wanted)
    if learned or write.head.number > event:
        MergeStep.objects.create(
            record=record,
            after_revision=revision,
            last_revision=record.revision,
            after_event=event,
            last_event=write.head.number,
            learned=learned,
        )
