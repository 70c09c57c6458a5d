from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from afterchat.content import leaks
from afterchat.domain import limits
from afterchat.domain.tiers import unchecked_boxes
from afterchat.domain.vocabulary import STARTED_STATUSES
from afterchat.formats.entry import Entry
from afterchat.schemas.base import Args
from afterchat.schemas.imports import (
    CommentOutline,
    ImportedComment,
    ImportedLink,
    ImportedRecord,
    RecordOutline,
    Remark,
)

_BATCH_ITEMS = limits.IMPORT_BATCH
_BATCH_CHARS = 500_000
_MASKED = "what looks like a secret became ***; revoke it if it is live, or import with --not-a-secret"
_NOT_TEXT = ("id", "file", "version", "marks")
_OUTLINES: dict[str, type[Args]] = {"records": RecordOutline, "comments": CommentOutline, "links": ImportedLink}


@dataclass
class Backlog:
    """All that was read from one source."""

    source: str
    records: list[ImportedRecord] = field(default_factory=list)
    comments: list[ImportedComment] = field(default_factory=list)
    links: list[ImportedLink] = field(default_factory=list)
    skipped: list[Remark] = field(default_factory=list)
    adjusted: list[Remark] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # When its newest file was saved, by which an older export is known where records have no dates.
    saved_at: datetime | None = None
    # The top of the repository that its file is in, and a TODO list's path from there.
    repository: Path | None = None
    place: str = ""
    # The file or folder that was read, and whether some file in that could not be.
    path: Path | None = None
    has_gaps: bool = False
    # The project's name for this source, once an import has found it.
    known_as: str = ""
    # The fields and relations that this export has no place for. Their absence does not mean that they were emptied.
    lacks: set[str] = field(default_factory=set)
    # Whether the person has said how to read it, so that even an unchanged record may mean something else now.
    is_read_anew: bool = False
    # Which of the options about columns, values and sheets its reader follows, by their names in `Options`.
    options_used: set[str] = field(default_factory=set)

    def add(self, entry: Entry) -> None:
        self.records.append(entry.record)
        self.comments += entry.comments
        self.links += entry.links
        self.skipped += entry.skipped
        self.adjusted += entry.adjusted

    def skip(self, entry: Entry, reason: str) -> None:
        self.skipped.append(entry.remark(reason))

    def skip_line(self, line: int, reason: str, source_id: str | None = None) -> None:
        self.skipped.append(Remark(line=line, id=source_id, reason=reason))

    def rename(self, ids: dict[str, str]) -> None:
        for item in (*self.records, *self.comments, *self.links):
            item.id = ids.get(item.id, item.id)
        for link in self.links:
            link.target = ids.get(link.target, link.target)

    def name_after(self, place: str) -> None:
        """Give a list's records the ids that they had when the list was at another path."""
        self.rename({one.id: place + one.id.removeprefix(self.place) for one in self.records})

    def mask_secrets(self) -> None:
        """Mask secrets, since one token in an old ticket should not keep thousands of others out."""
        for item in (*self.records, *self.comments):
            texts = {name: value for name, value in vars(item).items() if value and name not in _NOT_TEXT}
            hidden = {name: leaks.hidden_within(value) for name, value in texts.items()}
            if hidden != texts:
                vars(item).update(hidden)
                self.adjusted.append(item.remark(_MASKED))

    def reminders(self, project: str) -> list[str]:
        """What a person may expect in the next briefing, which an import leaves nearly as it was."""
        notes = [one for one in self.records if one.type == "note"]
        lines = []
        if started := sum(one.type == "task" and one.status in STARTED_STATUSES for one in self.records):
            lines.append(f"In progress: {started:,}. See `afterchat task list -p {project} --status doing,review`.")
        if rules := sum(one.kind == "rule" for one in notes):
            lines.append(f"Rules, not pinned: {rules:,}. See `afterchat note list -p {project} --kind rule`.")
        if self.source == "markdown" and (boxed := sum(bool(unchecked_boxes(one.text)) for one in notes)):
            lines.append(
                f"Notes with unticked boxes, which stay text: {boxed:,}. To have tasks, move them to a TODO.md and "
                "import that."
            )
        return lines

    def outline(self) -> dict[str, list[dict[str, Any]]]:
        """Return all items without their texts, so that they fit in one call."""
        found = {}
        for name, shape in _OUTLINES.items():
            fields = set(shape.model_fields)
            items = getattr(self, name)
            found[name] = [one.model_dump(mode="json", include=fields, exclude_defaults=True) for one in items]
        return found

    def __len__(self) -> int:
        return len(self.records) + len(self.comments) + len(self.links)


def in_batches(items: Sequence[Args]) -> Iterator[list[Args]]:
    batch: list[Args] = []
    size = 0
    for item in items:
        batch.append(item)
        size += len(item.model_dump_json())
        if len(batch) == _BATCH_ITEMS or size > _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
