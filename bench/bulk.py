"""Rows as the operations write them, with a valid chain, but in bulk. Open the store before importing this."""

import random
from collections import defaultdict
from datetime import datetime

from django.db import connection, transaction

from afterchat.domain.events import ENTRY_EVENTS
from afterchat.store import hashing, splices
from afterchat.store.index import writer
from afterchat.store.models import Entry, Event, EventStrings, Head, Record, Revision


class Bulk:
    """Set `actor` and `time`, add rows, and `save` now and then."""

    actor: str
    time: datetime

    def __init__(self) -> None:
        self.head, self.chance = Head.objects.get(), random.Random(0)
        self.rows: dict[type, list] = defaultdict(list)

    def add(self, row):
        self.rows[type(row)].append(row)
        return row

    def event(self, kind: str, record: Record, /, target: str = "", **facts) -> None:
        salt, project = hashing.new_salt(), record.project_id
        salted = {name: [salt, value] for name, value in (("client", "bench"), ("branch", "main"), ("changed", []))}
        event = Event(number=self.head.number + 1, encoding=1, actor=self.actor, as_owner=False, kind=kind, facts=facts)
        event.time, event.previous_hash = self.time, self.head.hash
        event.project, event.ref, event.target = project, record.ref, target
        event.git = {"project": project, "head": f"{self.chance.getrandbits(160):040x}", "changed_count": 0}
        event.digests = {name: hashing.digest(*pair) for name, pair in salted.items()}
        event.hash = hashing.event_hash(event)
        self.head.number, self.head.hash = event.number, event.hash
        self.add(EventStrings(event=self.add(event), salted=salted))

    def create(self, record: Record) -> Record:
        record.created_at, record.created_by_id, record.index_version = self.time, self.actor, writer.VERSION
        self.event(f"{record.type}_created", self.add(record), **self._revise(record, None))
        return record

    def update(self, record: Record, **fields) -> None:
        before = splices.state_of(record)
        for name, value in fields.items():
            setattr(record, name, value)
        self.event(f"{record.type}_updated", record, **self._revise(record, before), fields=list(fields))

    def entry(self, task: Record, kind: str, text: str, **facts) -> Entry:
        task.last_entry, salt = task.last_entry + 1, hashing.new_salt()
        self.event(ENTRY_EVENTS[kind], task, entry=task.last_entry, digest=hashing.digest(salt, text), **facts)
        told = {"number": task.last_entry, "kind": kind, "event": self.head.number, "salt": salt, "text": text}
        return self.add(Entry(record=task, created_at=self.time, created_by_id=self.actor, **told))

    def _revise(self, record: Record, before: splices.State | None) -> dict[str, object]:
        changes, salt = splices.changes(before, splices.state_of(record)), hashing.new_salt()
        record.revision, record.updated_at, record.updated_by_id = record.revision + 1, self.time, self.actor
        told = {"number": record.revision, "salt": salt, "changes": changes, "fields": list(changes) if before else []}
        self.add(Revision(record=record, created_at=self.time, created_by_id=self.actor, **told))
        facts = {name: changes[name] for name in ("status", "kind") if name in changes}
        return {"revision": record.revision, "digest": hashing.digest(salt, changes), **facts}

    def save(self) -> None:
        with transaction.atomic():
            for model, made in self.rows.items():
                model.objects.bulk_create(made)
            self.head.save()
        self.rows.clear()

    def finish(self) -> None:
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SET statement_timeout = 0")
                cursor.execute("SELECT setval(pg_get_serial_sequence('store_record', 'id'), max(id)) FROM store_record")
                cursor.execute("VACUUM ANALYZE")
