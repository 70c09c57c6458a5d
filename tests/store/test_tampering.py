"""Every way to damage the ledger, against every command that guards it."""

import re

import pytest
from click.testing import CliRunner
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from afterchat.cli.top import afterchat
from afterchat.store import engine
from afterchat.store.models import Entry, Event
from tests.support.databases import drop_ledger_guards, sql

COMMANDS = (["history", "--validate"], ["doctor"], ["check", "SHOP-2"], ["watch", "--once"])
EDITS = {
    "actor": "'other'",
    "time": "'2020-01-01 00:00:00'",
    "as_owner": "NOT as_owner",
    "project": "'FARM2'",
    "ref": "'SHOP-9'",
    "target": "'SHOP-9'",
    "encoding": "2",
    "facts": """'{"revision": 99}'""",
    "git": """'{"head": null}'""",
    "digests": "'{}'",
    "hash": "'f'",
    "previous_hash": "'f'",
    "kind": "'chatted'",
}
GARBLED = {
    "sqlite": [
        *("facts = '{oops'", "git = 'NaN'", "digests = 7", "time = 'last night'", "time = '2026-13-45 00:00:00'"),
        *("actor = CAST(x'ff' AS TEXT)", "ref = x'00ff'", "facts = x'ff'", "encoding = 'one'", "kind = x'ff'"),
    ],
    "postgresql": ["facts = '[]'", "digests = '7'", "time = 'infinity'", "git = '1e999'", "facts = '\"x\"'"],
}


def edited(number, column):
    sql(f"UPDATE store_event SET {column} = {EDITS[column]} WHERE number = {number}")


def garbled(number, choice):
    changes = GARBLED["sqlite" if engine.is_sqlite() else "postgresql"]
    sql(f"UPDATE store_event SET {changes[choice % len(changes)]} WHERE number = {number}")


def removed(number, _):
    sql(f"DELETE FROM store_eventstrings WHERE event_id = {number}")
    sql(f"DELETE FROM store_event WHERE number = {number}")


def reordered(number, _):
    for table, column in (("store_event", "number"), ("store_eventstrings", "event_id")):
        for old, new in ((number, 9999), (number + 1, number), (9999, number + 1)):
            sql(f"UPDATE {table} SET {column} = {new} WHERE {column} = {old}")


def restrung(number, _):
    sql(f"""UPDATE store_eventstrings SET salted = '{{"client": ["salt", "other"]}}' WHERE event_id = {number}""")


def reworded(number, _):
    """The text that the event records, or else its client's name."""
    event = Event.objects.get(number=number)
    record = (
        f"(SELECT id FROM store_record WHERE ref = '{event.target if 'note_digest' in event.facts else event.ref}')"
    )
    if "entry" in event.facts:
        sql(f"UPDATE store_entry SET text = 'Forged' WHERE record_id = {record} AND number = {event.facts['entry']}")
    elif "note_digest" in event.facts:
        sql(f"UPDATE store_record SET title = 'Forged' WHERE id = {record}")
    elif "revision" in event.facts:
        sql(f"UPDATE store_revision SET salt = 'x' WHERE record_id = {record} AND number = {event.facts['revision']}")
    else:
        restrung(number, None)


DAMAGES = {damage.__name__: (damage, st.integers(0, 9)) for damage in (garbled, removed, reordered, restrung, reworded)}
DAMAGES["edited"] = (edited, st.sampled_from(sorted(EDITS)))


@pytest.fixture
def events(owner, codex):
    ref = codex.task(needs_review=True)
    codex.start_work(task=ref)
    codex.log_work(kind="decision", text="A table", why="So")
    codex.log_work(kind="checkpoint", text="Half")
    codex.finish_work(outcome="completed", summary="Done")
    owner.review_work(task=ref, verdicts=[{"result": "pass", "evidence": "Seen"}])
    owner.start_work(task=owner.task("Active"))
    owner.update_task(ref=ref, comment="Last")
    assert [CliRunner().invoke(afterchat, command).exit_code for command in COMMANDS] == [0] * 4
    drop_ledger_guards()
    if engine.is_sqlite():
        sql("PRAGMA ignore_check_constraints = ON")
    return Event.objects.count()


@pytest.mark.parametrize("kind", DAMAGES)
@settings(max_examples=30)
@given(st.data())
def test_all_four_commands_fail_and_name_the_row(events, kind, data):
    damage, details = DAMAGES[kind]
    number = data.draw(st.integers(1, events - (kind == "reordered")))
    with transaction.atomic():
        damage(number, data.draw(details))
        for command in COMMANDS:
            result = CliRunner().invoke(afterchat, command, catch_exceptions=False)
            assert (result.exit_code, re.findall(r"Event (\d+) is", result.output)) == (1, [str(number)]), result.output
        CliRunner().invoke(afterchat, ["history"], catch_exceptions=False)
        transaction.set_rollback(True)


def test_a_row_that_was_added_by_hand_is_named(owner, events):
    owner.damages_the_ledger = True
    forged = Event.objects.get(number=events)
    forged.number += 1
    forged.save(force_insert=True)
    assert f"Event {events + 1} lies past" in owner.validate_ledger().fault


def test_a_task_that_was_put_back_to_an_earlier_revision_is_named(owner, events):
    owner.damages_the_ledger = True
    sql("UPDATE store_record SET revision = 1, status = 'todo' WHERE ref = 'SHOP-1'")
    assert "SHOP-1 has been put back to before revision 2" in owner.validate_ledger().fault


def test_an_entry_that_was_added_by_hand_or_given_another_kind_is_named(owner, events):
    owner.damages_the_ledger = True
    forged = Entry.objects.get(kind="checkpoint")
    forged.pk, forged.number = None, 9
    forged.save()
    assert "No event records SHOP-1.9" in owner.validate_ledger().fault
    Entry.objects.filter(kind="checkpoint").update(kind="handover")
    assert "SHOP-1.1 is not of the kind" in owner.validate_ledger().fault


def test_doctor_finds_a_file_whose_bytes_were_changed(owner, store):
    owner.file("exit 1")
    next((store / "files").glob("*/*")).write_text("exit 0")
    assert "[FAIL] files: bytes or text are missing or changed for 1: SHOP-F1" in owner.text("diagnose")
