"""The timelines of an export's tasks. An entry is known by its time, which a purge leaves and a merge keeps."""

from collections import Counter, defaultdict
from datetime import datetime

from afterchat.ops.copies.merge_state import MergeState
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import microseconds
from afterchat.ops.core.access import Rights
from afterchat.ops.records import editing
from afterchat.store import tables
from afterchat.store.ledger import Write
from afterchat.store.models import Entry, Record

_PURGED_TEXT = "(Purged.)"


class _Timeline:
    """What a task has here."""

    def __init__(self, task: Record) -> None:
        self.last = task.last_entry
        self.numbers: dict[datetime, list[int]] = defaultdict(list)
        # Those that came by a merge which was undone.
        self.undone: set[int] = set()
        for one in task.entries.order_by("number").values("number", "created_at", "withdrawn", "source_author"):
            self.numbers[one["created_at"]].append(one["number"])
            if one["withdrawn"] and one["source_author"]:
                self.undone.add(one["number"])


class Entries:
    def __init__(self, state: MergeState) -> None:
        self.state, self.report = state, state.report
        self.seen: Counter[tuple[int, datetime]] = Counter()
        self.timelines: dict[int, _Timeline] = {}

    def bring(self, write: Write | None, may: Rights, row: Row, task: Record | None) -> None:
        """Bring in an entry, unless it is here. There is no task if a dry run would have brought that in."""
        entry = Entry(**tables.values(Entry, row))
        earlier = self.seen[row["record_id"], entry.created_at]
        self.seen[row["record_id"], entry.created_at] += 1
        if task and (same := self._timeline(task).numbers[entry.created_at][earlier:]):
            self._compare(write, may, row, task, same[0])
            return
        if task and self._was_imported_here(task, entry):
            return
        if task:
            may.require_write(task.project_id)
        if write and task:
            self._add(write, may, task, entry)
        self.report.comments += 1

    def _was_imported_here(self, task: Record, entry: Entry) -> bool:
        """Whether both stores have imported this comment. One with no date in the source got another time in each."""
        uuid = str(task.uuid)
        theirs = self.state.pasts[uuid]
        if uuid not in self.state.twins.joined or microseconds(entry.created_at) > theirs.first_written:
            return False
        first_written = task.revisions.values_list("created_at", flat=True).get(number=1)
        alike = task.entries.filter(text=entry.text, created_at__lte=first_written, withdrawn=None)
        return any(microseconds(time) not in theirs.entries for time in alike.values_list("created_at", flat=True))

    def _timeline(self, task: Record) -> _Timeline:
        # It is read again only if someone else has added to it.
        if task.pk not in self.timelines or self.timelines[task.pk].last != task.last_entry:
            self.timelines[task.pk] = _Timeline(task)
        return self.timelines[task.pk]

    def _add(self, write: Write, may: Rights, task: Record, entry: Entry) -> None:
        # Every one comes, so that they keep their numbers.
        is_undone = bool(entry.withdrawn and entry.source_author)
        withdrawn = ", withdrawn" if entry.withdrawn and not is_undone else ""
        label = f"{entry.kind.title()}{withdrawn}: ".removeprefix("Comment: ")
        is_purged = not entry.salt or (str(task.uuid), entry.created_at) in self.state.purged_here
        text = label + (_PURGED_TEXT if is_purged else self.state.rewording(task.ref)(entry.text))
        author = entry.source_author or entry.created_by_id
        timeline = self._timeline(task)
        timeline.last = editing.add_entry(write, task, text, at=entry.created_at, author=author, imported=True).number
        timeline.numbers[entry.created_at].append(timeline.last)
        if is_undone:
            # That store has only undone a merge, so the store that wrote the entry may yet bring it back.
            task.entries.filter(number=timeline.last).update(withdrawn=True)
            timeline.undone.add(timeline.last)
        if task.revision > 1:
            editing.written(may, task, "", text, is_new=False)

    def _compare(self, write: Write | None, may: Rights, row: Row, task: Record, number: int) -> None:
        ours = task.entries.filter(number=number)
        if not row["salt"]:
            if may.reads(task.project_id) and ours.exclude(salt="").exclude(text__endswith=_PURGED_TEXT).exists():
                command = f"`afterchat purge {task.ref}.{number}`"
                reason = f"an entry was purged there, and its text is still here. {command} erases it"
                self.report.skipped.append(self.state.remark("entry", row, row["record_id"], reason))
        elif number in self._timeline(task).undone and not row.get("withdrawn"):
            may.require_write(task.project_id)
            if write:
                ours.update(withdrawn=None)
            self.report.comments += 1
