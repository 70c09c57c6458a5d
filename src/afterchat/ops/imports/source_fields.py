"""What a record of another tool is here. Nothing in this file reads or writes the database."""

from datetime import datetime

from afterchat.ops.imports import standings
from afterchat.ops.records import editing, origins, tasks
from afterchat.schemas.imports import ImportedRecord
from afterchat.store import saving
from afterchat.store.models import Origin, Record


def fill(record: Record, item: ImportedRecord, source: str) -> None:
    """Give a new record the item's fields."""
    record.title = standings.title(item.title, item.standing)
    record.tags = editing.with_tags(item.tags)
    if item.type == "note":
        record.kind = standings.kind(item)
        record.body = item.text
        return
    record.context = item.text
    record.direction = item.direction
    record.priority = item.priority
    record.status = item.status
    record.reason = item.reason or (f"Dropped in {source}." if item.status == "dropped" else "")
    record.closed_at = item.closed_at
    record.assignee = item.assignee or ""
    record.waits_until = item.not_before
    tasks.set_criteria(record, item.acceptance)


def new_origin(record: Record, item: ImportedRecord, source: str, saved_at: datetime) -> Origin:
    """Make the unsaved origin of a new record."""
    origin = saving.new(
        Origin,
        record=record,
        project_id=record.project_id,
        source=source,
        source_id=item.id,
        author=item.author,
        version=origins.stamp(item),
        updated_at=item.updated_at,
        saved_at=saved_at,
    )
    if item.standing:
        standings.remember(origin, standings.Applied(item.standing))
    return origin
