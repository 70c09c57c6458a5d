"""Merging an export into a store in use. A record is known by its UUID, and one that is here is kept as it is."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from afterchat.domain import refs
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Invalid, Unavailable
from afterchat.messages import say
from afterchat.ops.actors import projects
from afterchat.ops.copies import merged_records, numbering, on_disk, restoring
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.core.progress import report
from afterchat.ops.file_contents import extraction
from afterchat.ops.indexing import files
from afterchat.ops.records import editing
from afterchat.schemas.imports import Destination, ImportReport, Remark
from afterchat.store import blobs, latest_rights, splices, tables
from afterchat.store.batches import batched
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Entry, Head, Project, Record

_BATCH = 40
_NAMED = 10


def merge(caller: Caller, copy: on_disk.Reader, project: str | None, *, dry_run: bool = False) -> ImportReport:
    into = Destination.parse({"project": project, "source": merged_records.SOURCE}).project
    tables.require_known(copy.manifest.migrations)
    copy.verify()
    try:
        return _Merge(caller, copy, into, dry_run).run()
    except restoring.MALFORMED as error:
        raise copy.damaged(f"its rows do not fit together ({str(error)[:200]})") from None


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    return batched((row | {"line": line} for line, row in enumerate(rows, 1)), _BATCH)


def _share(write: Write | None, left: deque[Row]) -> Iterator[Row]:
    """Take the rows for one step. A dry run keeps nobody waiting, and takes them all."""
    if write:
        yield from write.share_of(left)
        return
    while left:
        yield left.popleft()


class _Merge:
    def __init__(self, caller: Caller, copy: on_disk.Reader, into: str | None, dry_run: bool) -> None:
        self.caller, self.copy, self.into = caller, copy, into
        self.report = ImportReport(project=into or "", dry_run=dry_run, source=merged_records.SOURCE)
        # By their ids in the export: each record's ref there, and its UUID.
        self.theirs = {row["id"]: (row["ref"], row["uuid"]) for row in copy.rows("record")}
        self.refs: dict[str, str] = {}
        # Those that a dry run would bring in, and those that are here as they are there.
        self.pending: set[int] = set()
        self.alike: set[int] = set()
        self.seen_entries: Counter[tuple[int, Any]] = Counter()
        # A restore may have taken away the tombstones of these.
        known = latest_rights.saved(Head.objects.get().uuid)
        self.purged = {(str(one.record), one.entry_written_at) for one in known.purges.values()} if known else set()

    @contextmanager
    def _step(self) -> Iterator[tuple[Write | None, Rights]]:
        with nullcontext() if self.report.dry_run else writing(self.caller) as write:
            yield write, rights(self.caller)

    def _here(self, ids: Iterable[int]) -> dict[int, Record]:
        id_of = {self.theirs[one][1]: one for one in ids}
        return {id_of[str(one.uuid)]: one for one in Record.objects.filter(uuid__in=id_of).select_related("origin")}

    def _remark(self, table: str, row: Row, record: int, reason: str) -> Remark:
        return Remark(file=on_disk.table_path(table), line=row["line"], id=self.theirs[record][0], reason=reason)

    def run(self) -> ImportReport:
        self._settle_refs()
        self._records()
        self._each("entry", ("record_id",), self._entry)
        self._each("link", ("source_id", "target_id"), self._link)
        self._each("kept", ("note_id", "other_id"), self._kept)
        return self.report

    def _settle_refs(self) -> None:
        for batch in batched(self.theirs.values(), 500):
            ref_of = {uuid: ref for ref, uuid in batch}
            here = Record.objects.filter(uuid__in=ref_of).values_list("uuid", "ref")
            self.refs |= {ref_of[str(uuid)]: ref for uuid, ref in here}
        new = [parsed for ref, _ in self.theirs.values() if ref not in self.refs and (parsed := refs.parse(ref))]
        about = {row["key"]: row for row in self.copy.rows("project")}
        with self._step() as (write, may):
            for key in sorted({self.into or one.project for one in new}):
                if Project.objects.filter(key=key).exists():
                    may.require_write(key)
                    continue
                self.report.project_created = True
                theirs = about.get(key, {})
                if write:
                    projects.create(write, may, key, theirs.get("name"), theirs.get("description", ""))
                if any(theirs.get(name) for name in ("verify", "setup", "require_proof", "require_review")):
                    self.report.notices.append(f"{key}'s checks are not taken over. `afterchat project set` sets them.")
                if theirs.get("repository") or theirs.get("credentials"):
                    self.report.notices.append(
                        f"{key}'s repository and credentials are not taken over. `afterchat project set` sets them."
                    )
            settled = numbering.settle(self.copy.manifest.store, new, self.into, for_good=bool(write))
        self.refs |= settled
        self.refs |= {row["ref"]: self.refs[self.theirs[row["record_id"]][0]] for row in self.copy.rows("formerref")}
        keys = sorted({ref.partition("-")[0] for ref in self.refs.values()})
        self.report.project = ", ".join(keys) or self.into or refs.GLOBAL
        self.report.project_created &= len(keys) == 1
        if only := self.copy.manifest.projects:
            self.report.notices.append(
                f"It has only {', '.join(only)}. Links to other projects are not in it, and a ref to one in a text "
                "is as it was written there."
            )

    def _records(self) -> None:
        more: dict[int, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for table in ("file", "part", "shelf", "origin"):
            for row in self.copy.rows(table):
                more[row.get("record_id") or row["file_id"]][table].append(row)
        moved = []
        for batch in _batches(self.copy.rows("record")):
            report("Importing", batch[-1]["line"], len(self.theirs))
            known = self._here(row["id"] for row in batch)
            coming = [row for row in batch if row["id"] not in known and not row["deleted_at"]]
            coming = [row for row in coming if (row["uuid"], None) not in self.purged]
            with ExitStack() as stack:
                needed = self._keep_bytes(stack, [file for row in coming for file in more[row["id"]]["file"]])
                left = deque(batch)
                while left:
                    with self._step() as (write, may):
                        extraction.keep_if_dropped(needed)
                        known = self._here(row["id"] for row in left)
                        for row in _share(write, left):
                            if self._record(write, may, row, known.get(row["id"]), more.pop(row["id"], {})):
                                moved.append(row["ref"])
            for record in self._here(row["id"] for row in coming if row["type"] == "file").values():
                files.index(record.pk)
        if moved := [f"{ref} is {self.refs[ref]}" for ref in moved if self.refs[ref] != ref]:
            told = f"Other refs were given to {len(moved):,}, also where texts name them: {', '.join(moved[:_NAMED])}"
            self.report.notices.append(told + (", and so on." if len(moved) > _NAMED else "."))

    def _keep_bytes(self, stack: ExitStack, stored: list[Row]) -> list[blobs.Staged]:
        if self.report.dry_run:
            return []
        wanted = {row[name] for row in stored for name in ("sha256", "text_sha256")} - {"", *self.copy.manifest.missing}
        needed = [stack.enter_context(restoring.staged(self.copy, one)) for one in wanted]
        for one in needed:
            blobs.keep(one)
        return needed

    def _record(
        self, write: Write | None, may: Rights, row: Row, ours: Record | None, more: dict[str, list[Row]]
    ) -> bool:
        """Bring in one record, and return whether it is new here."""
        theirs = merged_records.Arrival(row, more, self.refs)
        why_not = ""
        if ours and (theirs.is_as_it_came(ours) or splices.state_of(ours) == splices.state_of(theirs.record)):
            self.report.unchanged += 1
            self.alike.add(row["id"])
            return False
        if ours:
            ref = ours.ref if may.reads(ours.project_id) else "another record"
            why_not = f"it is here as {ref}, and one of the two has changed since; the one that is here is kept"
        elif row["deleted_at"]:
            why_not = f"it was {'purged' if row['purged_at'] else 'deleted'} there"
        elif (row["uuid"], None) in self.purged:
            why_not = "it was purged here"
        elif any(one["sha256"] in self.copy.manifest.missing for one in more.get("file", ())):
            why_not = "that store had lost its bytes"
        else:
            try:
                theirs.check()
            except Invalid as error:
                why_not = str(error)
        if why_not:
            self.report.skipped.append(self._remark("record", row, row["id"], why_not))
            return False
        if write and (change := theirs.save(write, may)):
            self.report.adjusted.append(self._remark("record", row, row["id"], change))
        (self.alike if write else self.pending).add(row["id"])
        counter = f"{row['type']}s"
        setattr(self.report, counter, getattr(self.report, counter) + 1)
        return True

    def _each(self, table: str, ends: tuple[str, ...], bring: Callable[..., None]) -> None:
        for batch in _batches(self.copy.rows(table)):
            left = deque(batch)
            while left:
                self._some(table, ends, bring, left)

    def _some(self, table: str, ends: tuple[str, ...], bring: Callable[..., None], left: deque[Row]) -> None:
        with self._step() as (write, may):
            here = self._here({row[end] for row in left for end in ends})
            live = {one for one, record in here.items() if not record.deleted_at}
            for row in _share(write, left):
                # What belongs to a record that was left out, or is deleted here, goes unsaid with it.
                if all(row[end] in self.pending or row[end] in live for end in ends):
                    try:
                        bring(write, may, row, *(here.get(row[end]) for end in ends))
                    except Unavailable:
                        raise
                    except AfterchatError as error:
                        reason = say("its {} is left out: {}", table, error)
                        self.report.skipped.append(self._remark(table, row, row[ends[0]], reason))

    def _entry(self, write: Write | None, may: Rights, row: Row, task: Record | None) -> None:
        # An entry is known by its time, which a purge leaves and a merge keeps.
        entry = Entry(**tables.values(Entry, row))
        mark = (row["record_id"], entry.created_at)
        self.seen_entries[mark] += 1
        if task and task.entries.filter(created_at=entry.created_at).count() >= self.seen_entries[mark]:
            return
        if task:
            may.require_write(task.project_id)
        if write and task:
            # Every one comes, so that they keep their numbers.
            withdrawn = ", withdrawn" if entry.withdrawn else ""
            label = f"{entry.kind.title()}{withdrawn}: ".removeprefix("Comment: ")
            is_purged = not entry.salt or (str(task.uuid), entry.created_at) in self.purged
            text = label + ("(Purged.)" if is_purged else numbering.rewritten(entry.text, self.refs))
            author = entry.source_author or entry.created_by_id
            editing.add_entry(write, task, text, at=entry.created_at, author=author, imported=True)
        self.report.comments += 1

    def _kept(self, write: Write | None, may: Rights, row: Row, note: Record | None, other: Record | None) -> None:
        if write and note and other:
            merged_records.kept(write, may, note, other, row)

    def _link(self, write: Write | None, may: Rights, row: Row, source: Record | None, target: Record | None) -> None:
        if row["relation"] == "mention":
            if write and source and target and row["source_id"] in self.alike:
                merged_records.mention(may, source, target, row["place"])
        elif not (source and target) or merged_records.link(write, may, source, row["relation"], target, row["place"]):
            self.report.links += 1
