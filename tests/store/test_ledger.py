import hashlib
from datetime import UTC, datetime

import pytest
from django.db import DatabaseError

from afterchat.errors import Unavailable
from afterchat.store import hashing
from afterchat.store.ledger import writing
from afterchat.store.models import Actor, Entry, Event, EventStrings, Head, Project, Record, Revision
from tests.support.databases import drop_ledger_guards, sql


def test_each_event_holds_the_hash_of_the_one_before(codex):
    codex.task()
    events = codex.history().events
    assert [event.previous_hash for event in events] == ["0" * 64, *(event.hash for event in events[:-1])]
    assert codex.validate_ledger().head == events[-1].hash


def test_the_encoding_is_the_documented_one():
    fields = {"kind": "deleted", "project": "SHOP", "ref": "SHOP-1", "target": "", "facts": {}, "digests": {}}
    event = Event(number=1, encoding=1, time=datetime(2026, 1, 2, tzinfo=UTC), actor="owner", as_owner=False, **fields)
    encoded = (
        b'{"actor":"owner","as_owner":false,"digests":{},"encoding":1,"facts":{},"git":null,"kind":"deleted",'
        b'"number":1,"previous_hash":"","project":"SHOP","ref":"SHOP-1","target":"",'
        b'"time":"2026-01-02T00:00:00.000000+00:00"}'
    )
    assert hashing.event_hash(event) == hashlib.sha256(encoded).hexdigest()


def test_an_event_holds_no_prose(codex):
    codex.update_task(ref=codex.task("Zebra", context="Zebra", tags="zebra"), comment="Zebra")
    assert "zebra" not in str([*Event.objects.values(), *EventStrings.objects.values()]).lower()


@pytest.mark.parametrize(
    ("kind", "facts"), [("chatted", {}), ("deleted", {"why": "x"}), ("task_updated", {"status": "a b"})]
)
def test_an_unknown_kind_or_fact_undoes_the_whole_write(owner, kind, facts):
    with pytest.raises(ValueError, match="Not an event"), writing(owner.caller) as write:
        Project.objects.create(key="HALF")
        write.event(kind, "HALF", **facts)
    assert not Project.objects.filter(key="HALF").exists()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE store_event SET actor = 'x'",
        "DELETE FROM store_event",
        pytest.param("REPLACE INTO store_event SELECT * FROM store_event", marks=pytest.mark.sqlite),
        pytest.param("TRUNCATE store_event CASCADE", marks=pytest.mark.postgres),
    ],
)
def test_after_all_migrations_the_database_still_refuses_to_change_an_event(owner, statement):
    with pytest.raises(DatabaseError, match="append-only"):
        sql(statement)


def remove(number):
    EventStrings.objects.filter(event=number).delete()
    Event.objects.filter(number=number).delete()


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda: Event.objects.filter(number=3).update(actor="other"), "Event 3 is damaged: it does not match"),
        (lambda: Event.objects.filter(number=3).update(kind="chatted"), "Event 3 is damaged: its kind"),
        (lambda: remove(2), "Event 2 is missing"),
        (lambda: remove(4), "Event 4 is missing"),
        (lambda: Head.objects.update(hash="f" * 64), "Event 4 is not the one"),
        (lambda: EventStrings.objects.filter(event=3).update(salted={}), "Event 3 is damaged: its client"),
        (lambda: Revision.objects.update(changes={"title": "Forged"}), "revision 1 of SHOP-1 is not the text"),
        (lambda: Record.objects.update(context="Forged"), "SHOP-1, which it made, is not what its revisions say"),
        (lambda: Entry.objects.update(created_by=Actor.objects.create(name="other")), "names another author"),
        (lambda: Entry.objects.update(text="", salt=""), "SHOP-1.1 is not the text"),
    ],
)
def test_validation_names_the_damaged_event(owner, damage, fault):
    owner.update_task(ref=owner.task(), comment="True")
    owner.damages_the_ledger = True
    drop_ledger_guards()
    damage()
    assert fault in owner.validate_ledger().fault


def test_an_unknown_kind_is_named_on_reading_and_the_other_events_are_shown(owner):
    owner.damages_the_ledger = True
    drop_ledger_guards()
    Event.objects.filter(number=2).update(kind="chatted")
    said = owner.text("history")
    assert "Event 2 is damaged" in said
    assert "project_created SHOP" in said


def test_a_process_older_than_the_schema_is_told_to_restart(owner):
    sql("INSERT INTO django_migrations (app, name, applied) VALUES ('store', '9999_future', '2030-01-01')")
    with pytest.raises(Unavailable, match="Restart it"):
        owner.task()
