from datetime import UTC, datetime

import pytest

from afterchat.store import saving
from afterchat.store.models import Record, Tag


def copy_of(task, number):
    fields = {"project_id": "SHOP", "type": "task", "created_by_id": task.created_by_id}
    fields |= {"updated_by_id": task.created_by_id, "created_at": task.created_at, "updated_at": task.updated_at}
    return Record(ref=f"SHOP-{number}", title=f"100% '{number}' %s ?", tags=["ёж", str(number)], **fields)


def test_inserted_rows_get_their_own_ids_and_read_back_whole(owner):
    task = Record.objects.get(ref=owner.task())
    rows = [copy_of(task, number) for number in range(100, 145)]
    saving.insert(rows)
    stored = Record.objects.in_bulk([row.pk for row in rows])
    for row in rows:
        for field in Record._meta.concrete_fields:
            assert getattr(stored[row.pk], field.attname) == getattr(row, field.attname)


def test_an_update_saves_only_the_named_fields(owner):
    task = Record.objects.get(ref=owner.task("Before"))
    task.title = "After"
    task.closed_at = datetime(2020, 1, 2, tzinfo=UTC)
    saving.update(task, "closed_at")
    task.refresh_from_db()
    assert (task.title, task.closed_at.year) == ("Before", 2020)


def test_a_new_row_is_what_its_model_would_make(owner):
    task = Record.objects.get(ref=owner.task())
    given = {"ref": "SHOP-9", "project": task.project, "created_by": task.created_by, "uuid": task.uuid}
    ours, plain = saving.new(Record, **given), Record(**given)
    assert vars(ours) | {"_state": None} == vars(plain) | {"_state": None}
    assert ours.project is task.project


def test_new_rows_share_no_default():
    first, second = saving.new(Record), saving.new(Record)
    first.tags.append("bug")
    assert second.tags == []
    assert first.uuid != second.uuid


def test_a_new_row_refuses_an_unknown_field():
    with pytest.raises(TypeError, match="Record has no field titel"):
        saving.new(Record, titel="Misspelled")


def test_a_row_waits_for_the_key_of_a_related_row(owner):
    task = copy_of(Record.objects.get(ref=owner.task()), 100)
    tag = saving.new(Tag, record=task, name="bug")
    with pytest.raises(ValueError, match="must be saved first"):
        saving.insert([tag])
    saving.insert([task])
    saving.insert([tag])
    assert Tag.objects.get(name="bug").record == task
    assert tag.record is task
