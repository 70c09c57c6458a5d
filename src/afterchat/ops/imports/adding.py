"""Adding the records and comments that no earlier import brought in. For speed, many share each statement."""

from collections import Counter
from datetime import datetime

from afterchat.domain.vocabulary import RecordType
from afterchat.ops.imports import source_fields
from afterchat.ops.records import checkboxes, editing, revisions, tiers
from afterchat.schemas.imports import ImportedComment, ImportedRecord
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Entry, Origin, Project, Record
from afterchat.store.saving import insert

# The time of a writer's turn is checked between records, so little work may be put off until after that.
_MOST_HELD_CHARS = 60_000


class NewRecords:
    """Records that have their refs, and are stored by `flush`."""

    def __init__(self, write: Write, project: Project, source: str, saved_at: datetime) -> None:
        self.write = write
        self.project = project
        self.source = source
        self.saved_at = saved_at
        self.held: list[tuple[ImportedRecord, Origin]] = []
        self.counts: Counter[RecordType] = Counter()
        self.chars = 0

    def add(self, item: ImportedRecord) -> Origin:
        self.counts[item.type] += 1
        number = getattr(self.project, f"last_{item.type}") + self.counts[item.type]
        record = editing.numbered(self.write, self.project, item.type, number)
        record.created_at = item.created_at or item.updated_at or self.write.now
        record.updated_at = item.updated_at or item.closed_at or record.created_at
        source_fields.fill(record, item, self.source)
        origin = source_fields.new_origin(record, item, self.source, self.saved_at)
        self.held.append((item, origin))
        self.chars += len(record.written())
        if self.chars > _MOST_HELD_CHARS:
            self.flush()
        return origin

    def flush(self) -> None:
        held = self.held
        if not held:
            return
        for record_type, count in self.counts.items():
            self.project.next_numbers(record_type, count)
        # Their texts are not read for refs: whatever looks like one there belongs to the other tool.
        revisions.save_all_new(self.write, [origin.record for _, origin in held], imported=True)
        writer.index_all_new([(origin.record, item.id) for item, origin in held])
        tiers.put_to_rest(*(origin.record for item, origin in held if item.archived))
        for item, origin in held:
            record = origin.record
            # Another tool's closed work is history, whatever was left unticked in it.
            is_current = not item.archived and (record.type == "note" or record.is_open)
            if is_current and "[ ]" in record.written():
                checkboxes.count(record)
        insert([origin for _, origin in held])
        self.held = []
        self.counts.clear()
        self.chars = 0


class NewComments:
    """Comments that are stored, and are indexed by `flush`."""

    def __init__(self, write: Write) -> None:
        self.write = write
        self.held: list[Entry] = []
        self.chars = 0

    def add(self, task: Record, comment: ImportedComment) -> None:
        at = comment.created_at or task.updated_at
        entry = editing.add_entry(
            self.write, task, comment.text, at=at, author=comment.author, is_indexed_later=True, imported=True
        )
        self.held.append(entry)
        self.chars += len(task.title) + len(comment.text)
        if self.chars > _MOST_HELD_CHARS:
            self.flush()

    def flush(self) -> None:
        writer.index_entries(self.held)
        self.held = []
        self.chars = 0
