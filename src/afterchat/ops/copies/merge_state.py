"""What the phases of a merge share: the export's records, their refs here, and the report."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from afterchat.domain.caller import Caller
from afterchat.messages import Message
from afterchat.ops.copies import numbering, on_disk, past_reading, twins
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import SOURCE
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import import_steps
from afterchat.ops.records.redacting import Redactor
from afterchat.schemas.imports import ImportReport, Remark, new_import_id
from afterchat.store import latest_rights
from afterchat.store.batches import batched
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Event, Head, Project, Record

BATCH = 40
T = TypeVar("T")


def share(write: Write | None, left: deque[T]) -> Iterator[T]:
    """Take the items for one step. A dry run keeps nobody waiting, and takes them all."""
    if write:
        yield from write.share_of(left)
        return
    while left:
        yield left.popleft()


class MergeState:
    def __init__(self, caller: Caller, copy: twins.WithOurUuids, into: str | None, dry_run: bool) -> None:
        # A dry run writes nothing, so it needs no consent to say what would be written with it.
        self.caller = replace(caller, consent="as_owner") if dry_run else caller
        self.copy, self.into = copy, into
        self.twins = copy.twins
        self.report = ImportReport(project=into or "", dry_run=dry_run, source=SOURCE)
        self._import_id = new_import_id()
        # By their ids in the export: each record's ref there, and its UUID.
        self.theirs: dict[int, tuple[str, str]] = {}
        self.purged_there: set[int] = set()
        for row in copy.rows("record"):
            self.theirs[row["id"]] = (row["ref"], row["uuid"])
            if row["purged_at"]:
                self.purged_there.add(row["id"])
        # A restore may have taken away the tombstones of these.
        known = latest_rights.saved(Head.objects.get().uuid)
        purges = known.purges.values() if known else ()
        self.purged_here = {(str(one.record), one.entry_written_at) for one in purges}
        shared = {str(one.uuid) for batch in batched(self.theirs, 500) for one in self.here(batch).values()}
        self.pasts = past_reading.of_an_export(copy, self.theirs, shared)
        # The ref here for each of the export's.
        self.refs: dict[str, str] = {}
        # The ids of those that a dry run would bring in.
        self.pending: set[int] = set()
        # The UUIDs of files that were deleted or cited by this merge, and so may be both.
        self.files_in_doubt: set[str] = set()
        masked = Project.objects.filter(key__in=Event.objects.filter(kind="purged").values("ref"))
        self._redactors = {project.key: Redactor(project) for project in masked}

    @contextmanager
    def step(self) -> Iterator[tuple[Write | None, Rights]]:
        if self.report.dry_run:
            yield None, rights(self.caller)
            return
        with writing(self.caller) as write:
            start = write.head.number
            yield write, rights(self.caller)
            if write.head.number > start:
                self.report.import_number = import_steps.log(write, self._import_id, SOURCE, after=start)

    def here(self, ids: Iterable[int]) -> dict[int, Record]:
        id_of = {self.theirs[one][1]: one for one in ids}
        return {id_of[str(one.uuid)]: one for one in Record.objects.filter(uuid__in=id_of)}

    def remark(self, table: str, row: Row, record: int, reason: str | Message) -> Remark:
        return Remark(file=on_disk.table_path(table), line=row["line"], id=self.theirs[record][0], reason=reason)

    def rewording(self, ref: str) -> Callable[[str], str]:
        """Give what turns a text of the export into one for this record here."""
        return partial(self._reworded, self._redactors.get(ref.partition("-")[0]))

    def _reworded(self, redactor: Redactor | None, text: str) -> str:
        text = numbering.rewritten(text, self.refs)
        # Secrets were purged from the project, and the other store may still have them.
        return str(redactor.hidden(text)) if redactor else text
