"""Totals are counted in indexes, and corrected for exceptions. They must agree with what is said of each record."""

import random
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from afterchat.domain.vocabulary import NOTE_KINDS, OPEN_STATUSES, STATUSES
from afterchat.ops.records import readiness, tiers
from afterchat.ops.views import census, list_filters, visits
from afterchat.store.models import Link, Placement, Record, Tag

RECORDS = 160


def make_record(chance, number):
    record_type = chance.choice(("task", "note"))
    project = chance.choice(("SHOP", "SHOP", "SHOP", "FARM", "GLOBAL" if record_type == "note" else "SHOP"))
    time = timezone.now() - timedelta(days=chance.choice((1, 1, 40, 60)), seconds=number)
    record = Record(ref=f"{project}-{'N' if record_type == 'note' else ''}{number}", project_id=project)
    record.type = record_type
    record.created_at = record.updated_at = time
    record.created_by_id = record.updated_by_id = "owner"
    if record_type == "note":
        record.kind = chance.choice(NOTE_KINDS)
    else:
        record.status = chance.choice((*STATUSES, "todo", "todo", "todo"))
    if record_type == "task" and chance.random() < 0.1:
        record.waits_until = timezone.now() + timedelta(days=chance.choice((-1, 1)))
    if chance.random() < 0.1:
        record.deleted_at = time
    record.tags = ["red"] if chance.random() < 0.5 else []
    record.save()
    return record


def place(chance, record):
    boxes = int(chance.random() < 0.15)
    tier = chance.choice(("", "", "", "pinned", "archive")) if record.type == "note" else ""
    if chance.random() < 0.15:
        tiers.put_to_rest(record)
    elif tier or boxes:
        Placement.objects.create(record=record, tier=tier, boxes=boxes)
        tiers.mark_archived(record, tier == "archive")


def link(chance, record, earlier):
    relations = [("parent", "task"), ("blocked_by", "task")] if record.type == "task" else [("supersedes", "note")]
    for relation, target_type in (*relations, ("related", "task" if record.type == "note" else "note")):
        targets = [one for one in earlier if one.type == target_type]
        if targets and chance.random() < 0.3:
            Link.objects.create(source=record, relation=relation, target=chance.choice(targets))


@pytest.fixture(params=["by going through an index", "by reading the few"])
def items(request, owner, monkeypatch):
    """Every record of a mixed store, as a list without filters describes it."""
    has_few = request.param == "by reading the few"
    monkeypatch.setattr(list_filters, "_FEW", 1000 if has_few else 0)
    monkeypatch.setattr(readiness, "_FEW_LINKS", 1000 if has_few else 0)
    monkeypatch.setattr(census, "_ROW_COST", 0 if has_few else 1000)
    chance = random.Random(has_few)
    records = []
    for number in range(1, RECORDS + 1):
        record = make_record(chance, number)
        place(chance, record)
        link(chance, record, records)
        records.append(record)
    Tag.objects.bulk_create(Tag(record=one, name="red") for one in records if one.tags)
    listed = (owner.list_items(project="SHOP", type=name, status="all,deleted", limit=200) for name in ("task", "note"))
    return [item for listing in listed for item in listing.items]


def test_each_list_has_the_records_that_are_described_so(owner, items):
    live = [item for item in items if not item.deleted]
    notes = [item for item in live if item.type == "note"]
    tasks = [item for item in live if item.type == "task"]
    expected = [
        ({"type": "note"}, [one for one in notes if not one.superseded]),
        ({"type": "note", "order": "recent"}, [one for one in notes if not one.superseded]),
        ({"type": "note", "status": "superseded"}, [one for one in notes if one.superseded]),
        ({"type": "note", "tags": "red"}, [one for one in notes if one.tags and not one.superseded]),
        ({"type": "note", "status": "deleted"}, [one for one in items if one.deleted and one.type == "note"]),
        ({"kind": "decision"}, [one for one in notes if one.kind == "decision" and not one.superseded]),
        ({"tier": "archive", "status": "open"}, [one for one in notes if one.tier == "archive" and not one.superseded]),
        ({"ready": True}, [one for one in tasks if one.ready]),
        ({"ready": True, "tags": "red"}, [one for one in tasks if one.ready and one.tags]),
        ({"ready": False}, [one for one in tasks if not one.ready and one.status in OPEN_STATUSES]),
    ]
    for tier in ("desk", "archive"):
        expected.append(({"tier": tier}, [one for one in notes if one.tier == tier]))
        expected.append(({"tier": tier, "type": "task"}, [one for one in tasks if one.tier == tier]))
    for filters, wanted in expected:
        first = owner.list_items(project="SHOP", limit=1, **filters)
        second = owner.list_items(project="SHOP", limit=1, cursor=first.next_cursor, **filters)
        assert (first.total, second.total, second.remaining) == (len(wanted), len(wanted), len(wanted) - 2), filters
        assert set(owner.listed(project="SHOP", limit=200, **filters)) == {one.ref for one in wanted}, filters


def test_the_briefing_counts_the_records_that_are_described_so(owner, items):
    live = [item for item in items if not item.deleted]
    current = [item for item in live if not item.superseded]
    in_view = [item for item in current if item.tier != "archive"]
    lately = [item for item in current if item.updated_at > timezone.now() - timedelta(days=30)]
    elsewhere = ("doing", "review", "rule", "constraint", "decision", "question")
    briefing = owner.briefing(project="SHOP", peek=True)
    totals = {section.name: section.total for section in briefing.sections}
    assert totals["pinned"] == sum(one.tier == "pinned" for one in live)
    assert totals["questions"] == sum(one.kind == "question" and one.tier == "desk" for one in current)
    assert totals["ready"] == sum(one.status == "todo" and one.ready for one in live)
    assert totals["rules"] == sum(one.kind in ("rule", "constraint") for one in in_view)
    assert totals["decisions"] == sum(one.kind == "decision" for one in in_view)
    assert totals["latest"] == sum((one.status or one.kind) not in elsewhere for one in lately)
    assert totals["desk"] + totals["questions"] + min(totals["mine"], 5) == sum(one.tier == "desk" for one in live)
    assert briefing.archived == sum(one.tier == "archive" for one in live)
    assert briefing.project == owner.read("SHOP")


def test_saving_a_note_that_was_read_before_it_was_archived_leaves_it_archived(owner):
    ref = owner.note()
    stale = Record.objects.get(ref=ref)
    owner.update_note(ref=ref, tier="archive")
    stale.save()
    assert owner.listed(tier="archive") == [ref]
    owner.update_note(ref=ref, tier="desk", append="Back")
    assert owner.listed(tier="desk") == [ref]


def test_the_upgrade_marks_the_notes_that_were_archived_before(owner):
    archived = owner.note("Old", tier="archive")
    owner.note("New")
    Record.objects.update(is_archived=None)
    import_module("afterchat.store.migrations.0013_quick_totals").mark_archived_notes(apps, None)
    assert owner.listed(tier="archive") == [archived]


def test_an_agent_that_has_written_much_still_hears_of_the_others(owner, codex, monkeypatch):
    theirs = owner.note("Theirs")
    codex.note("Its own")
    monkeypatch.setattr(visits, "_many_own", lambda actor, after: [(1,)])
    for project in ("SHOP", "all"):
        changes = codex.briefing(project=project, peek=True).sections[-1]
        assert [item.ref for item in changes.items] == [theirs]
