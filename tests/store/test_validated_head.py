"""Routine checks go on from a recorded head, and never trust it further than they can tell."""

import os
from contextlib import contextmanager
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.db import OperationalError, connection
from django.utils import timezone

from afterchat.cli import ledger
from afterchat.cli.top import afterchat
from afterchat.errors import Forbidden, UnknownArgument
from afterchat.ops.maintenance import doctor
from afterchat.store import blobs, engine, validated_head, validation
from afterchat.store.models import Entry, Event, Head, Record, Setting
from tests.support.databases import drop_ledger_guards, sql


@pytest.fixture
def notes(owner, monkeypatch):
    """The refs of some notes, in a ledger that counts as long and has been found valid."""
    monkeypatch.setattr(validated_head, "READ_WHOLE", 4)
    monkeypatch.setattr(validated_head, "RECHECKED", 2)
    owner.damages_the_ledger = True
    refs = [owner.note(f"Note {number}") for number in range(4)]
    assert owner.validate_ledger().valid
    return refs


def routine(owner):
    return owner.validate_ledger(routine=True)


def forge(ref):
    Record.objects.filter(ref=ref).update(title="Forged")


@contextmanager
def unwritable():
    def refuse(execute, statement, *rest):
        if statement.startswith(("UPDATE", "INSERT")):
            raise OperationalError("It cannot be written.")
        return execute(statement, *rest)

    with connection.execute_wrapper(refuse):
        yield


def test_it_reads_the_new_events_and_a_stretch_of_old_ones_and_says_so(owner, notes, monkeypatch):
    known = Head.objects.get().number
    owner.note("New")
    read = []
    chain_fault = validation._chain_fault
    monkeypatch.setattr(
        validation, "_chain_fault", lambda event, previous: read.append(event.number) or chain_fault(event, previous)
    )
    result = routine(owner)
    assert read == [1, 2, known + 1]
    assert (result.valid, result.known_through, result.rechecked) == (True, known, 2)
    said = CliRunner().invoke(afterchat, ["watch", "--once"]).output
    assert f"0 events after event {known + 1} and 2 older ones; all {known + 1} were last read" in said


def test_a_short_ledger_is_read_whole_and_nothing_is_recorded(owner):
    assert routine(owner).all_read_at is None
    assert not Setting.objects.filter(name=validated_head.SETTING).exists()


def test_a_new_text_that_was_changed_is_found_at_once(owner, notes):
    forge(owner.note("New"))
    assert "is not what its revisions say" in routine(owner).fault


def test_a_new_entry_with_no_event_is_found_at_once(owner, notes):
    owner.update_task(ref=owner.task(), comment="True")
    assert routine(owner).valid
    forged = Entry.objects.get()
    forged.pk, forged.number = None, 9
    forged.save()
    assert "No event records SHOP-1.9" in routine(owner).fault


def test_an_old_text_that_was_changed_is_found_in_its_turn_and_then_every_time(owner, notes):
    forge(notes[-1])
    turns = (Head.objects.get().number + 1) // 2
    assert [routine(owner).valid for _ in range(turns + 2)] == [True] * (turns - 1) + [False] * 3


@pytest.mark.parametrize("which", [{}, {"after": 1}, {"head": f"1:{'0' * 16}", "routine": True}])
def test_a_fault_that_any_check_has_found_holds_until_it_is_fixed(owner, notes, which):
    forge(notes[-1])
    assert "is not what its revisions say" in owner.validate_ledger(**which).fault
    assert not routine(owner).valid
    Record.objects.filter(ref=notes[-1]).update(title="Note 3")
    assert routine(owner).known_through == 0
    assert routine(owner).known_through


def test_a_check_that_began_before_a_fault_was_found_records_nothing(owner, notes, monkeypatch):
    first_fault = validation.first_fault

    def damaged_meanwhile(*arguments):
        monkeypatch.setattr(validation, "first_fault", first_fault)
        forge(notes[-1])
        assert not owner.validate_ledger().valid

    monkeypatch.setattr(validation, "first_fault", damaged_meanwhile)
    assert owner.validate_ledger().valid
    assert not routine(owner).valid


def test_a_store_that_cannot_be_written_is_checked_and_its_fault_is_remembered(owner, notes, monkeypatch):
    with unwritable():
        assert routine(owner).known_through
        with monkeypatch.context() as patch:
            patch.setattr(os, "access", lambda *_: False)
            assert routine(owner).known_through == 0
    forge(notes[-1])
    with unwritable():
        assert not owner.validate_ledger().valid
    assert not routine(owner).valid


@pytest.mark.parametrize("change", [{"hash": "f" * 64}, {"number": 999}, {"guards": "1"}, {"all_read_at": 7}, {"x": 1}])
def test_a_record_that_does_not_fit_the_ledger_is_not_trusted(owner, notes, change):
    recorded = Setting.objects.get(name=validated_head.SETTING)
    recorded.value["known"] |= change
    recorded.save()
    forge(notes[-1])
    assert not routine(owner).valid


def test_an_old_event_that_was_edited_is_found_at_once_even_with_the_guards_put_back(owner, notes):
    number = Head.objects.get().number - 1
    if engine.is_sqlite():
        guards = sql("SELECT sql FROM sqlite_master WHERE name IN ('ledger_no_update', 'ledger_no_delete')")
    else:
        guards = sql("SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname = 'ledger_no_change'")
    drop_ledger_guards()
    Event.objects.filter(number=number).update(actor="other")
    for (statement,) in guards:
        sql(statement)
    assert engine.guards_the_ledger()
    assert f"Event {number} is damaged" in routine(owner).fault


def test_a_restore_of_a_damaged_copy_drops_what_the_copy_had_recorded(owner, notes):
    forge(notes[-1])
    validated_head.start_afresh(Head.objects.get(), is_valid=False)
    assert not routine(owner).valid


def test_doctor_warns_of_events_that_have_long_gone_unread_until_a_round_has_read_them(owner, notes, time_machine):
    def result():
        return next(one.result for one in owner.diagnose().findings if one.name == "ledger")

    assert result() == "pass"
    time_machine.move_to(timezone.now() + timedelta(days=31))
    assert result() == "warn"
    for _ in range(Head.objects.get().number + 1):
        routine(owner)
    assert result() == "pass"


def test_doctor_says_which_files_it_has_not_read_and_forgets_none_that_was_damaged(owner, monkeypatch):
    def files(**arguments):
        return next(one for one in owner.diagnose(**arguments).findings if one.name == "files")

    owner.file("Some words")
    monkeypatch.setattr(doctor, "_HASHED_BYTES", 0)
    with monkeypatch.context() as patch:
        patch.setattr(blobs, "is_intact", lambda sha256: False)
        assert "all 1 are there, and the 0 that were read" in files().detail
        assert files(full=True).result == "fail"
        assert files().result == "fail"
    assert files().detail == "all stored files match their hashes"
    assert "that were read" in files().detail


def test_an_agent_that_may_not_read_all_gets_no_routine_check(outsider):
    with pytest.raises(Forbidden):
        routine(outsider)


def test_a_server_from_before_routine_checks_is_asked_to_read_everything(owner, monkeypatch):
    def old_server(operation, arguments):
        if "routine" in arguments:
            raise UnknownArgument("routine", "There is no such argument.")
        return owner.call(operation, arguments)

    monkeypatch.setattr(ledger, "ask", old_server)
    assert ledger.require_valid() == Head.objects.get().number
