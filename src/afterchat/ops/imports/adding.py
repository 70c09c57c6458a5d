"""Adding the records that no earlier import brought in."""

from afterchat.ops.imports import source_fields
from afterchat.ops.records import checkboxes, editing, revisions, tiers
from afterchat.schemas.imports import ImportedRecord
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Origin, Project


def add_record(write: Write, project: Project, source: str, item: ImportedRecord) -> Origin:
    record = editing.new(write, project, item.type)
    record.created_at = item.created_at or item.updated_at or write.now
    record.updated_at = item.updated_at or item.closed_at or record.created_at
    source_fields.fill(record, item, source)
    # Its text is not read for refs: whatever looks like one there belongs to the other tool.
    revisions.save(write, record, None, imported=True)
    writer.index_new(record, item.id)
    if item.archived:
        tiers.put_to_rest(record)
    # Another tool's closed work is history, whatever was left unticked in it.
    elif (record.type == "note" or record.is_open) and "[ ]" in record.written():
        checkboxes.count(record)
    origin = source_fields.new_origin(record, item, source)
    origin.save()
    return origin
