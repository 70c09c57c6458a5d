from datetime import UTC, datetime

from afterchat.store import saving
from afterchat.store.models import Record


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
