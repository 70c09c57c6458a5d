"""Merging an export into a store in use. A record is known by its UUID, and follows the changes that it lacks.

A `MergeStep` row says which revisions and events a merge wrote, and which edits they stand for, so they never count as
new edits. No base text is stored.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from afterchat.domain import refs
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Forbidden, Invalid, NeedsConsent, Unavailable
from afterchat.messages import Message, say
from afterchat.ops.actors import projects
from afterchat.ops.copies import (
    left_out,
    merged_entries,
    merged_fields,
    merged_origins,
    merged_records,
    merging_links,
    numbering,
    on_disk,
    past_reading,
    restoring,
    twins,
)
from afterchat.ops.copies.merge_state import BATCH, MergeState, share
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import SOURCE, Past
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.core.progress import report
from afterchat.ops.file_contents import extraction
from afterchat.ops.indexing import files
from afterchat.schemas.imports import Destination, ImportReport
from afterchat.store import blobs, tables
from afterchat.store.batches import batched
from afterchat.store.ledger import Write
from afterchat.store.models import Project, Record

_NAMED = 10


def merge(caller: Caller, copy: on_disk.Reader, project: str | None, *, dry_run: bool = False) -> ImportReport:
    into = Destination.parse({"project": project, "source": SOURCE}).project
    tables.require_known(copy.manifest.migrations)
    copy.verify()
    try:
        return _Merge(caller, twins.WithOurUuids(copy, into), into, dry_run).run()
    except restoring.MALFORMED as error:
        raise copy.damaged(f"its rows do not fit together ({str(error)[:200]})") from None


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    return batched((row | {"line": line} for line, row in enumerate(rows, 1)), BATCH)


class _Merge(MergeState):
    def __init__(self, caller: Caller, copy: twins.WithOurUuids, into: str | None, dry_run: bool) -> None:
        super().__init__(caller, copy, into, dry_run)
        # Those that have the export's texts, and so its mentions.
        self.alike: set[int] = set()
        self.left_out = left_out.LeftOut()
        self.sources = merged_origins.Sources(copy, into)

    def run(self) -> ImportReport:
        self._settle_refs()
        # Before the records, since those of a merge that was cut short would change what is paired.
        if self.twins.has_news and not self.report.dry_run:
            with self.step():
                self.twins.save()
        self._records()
        self._each("entry", ("record_id",), merged_entries.Entries(self).bring)
        merging_links.merge(self)
        self._each("link", ("source_id", "target_id"), self._mention)
        self._each("kept", ("note_id", "other_id"), self._kept)
        return self.report

    def _moves_here(self, ours: Record, row_id: int) -> bool:
        """Whether the export moves the record to another project, so that it needs a new ref."""
        ref, uuid = self.theirs[row_id]
        key = ref.partition("-")[0]
        if self.into or ours.project_id == key or ours.purged_at or row_id in self.purged_there:
            return False
        self.pasts[uuid].record = Record(type=ours.type, project_id=key)
        here = past_reading.of_this_store([ours])[uuid]
        if merged_fields.joined(here, self.pasts[uuid], "project").value != key:
            return False
        try:
            merged_fields.require_right_to_move(rights(self.caller), ours, key)
        except NeedsConsent:
            raise
        except Forbidden:
            return False  # The record's own step reports it.
        return True

    def _absent_there(self) -> dict[str, tuple[str, set[str]]]:
        """Settle the refs of what that store has left out. Returns those that are not here either."""
        absent: dict[str, tuple[str, set[str]]] = {}
        for batch in batched(left_out.in_export(self.copy).items(), 500):
            here = Record.objects.filter(uuid__in=[uuid for uuid, _ in batch]).values_list("uuid", "ref")
            ref_of = {str(uuid): ref for uuid, ref in here}
            for uuid, noted in batch:
                if uuid in self.pasts:
                    continue
                if known := ref_of.get(uuid) or self.left_out.ref_of(uuid):
                    self.refs |= dict.fromkeys(noted["refs"], known)
                if uuid not in ref_of:
                    absent |= dict.fromkeys(noted["refs"], (uuid, set(noted["edits"])))
        return absent

    def _settle_refs(self) -> None:
        for batch in batched(self.theirs, 500):
            for one, record in self.here(batch).items():
                if not self._moves_here(record, one):
                    self.refs[self.theirs[one][0]] = record.ref
        absent = self._absent_there()
        named = [*(ref for ref, _ in self.theirs.values()), *absent]
        new = [parsed for ref in named if ref not in self.refs and (parsed := refs.parse(ref))]
        set_aside = self.left_out.set_aside({uuid: ref for ref, uuid in self.theirs.values()})
        about = {row["key"]: row for row in self.copy.rows("project")}
        with self.step() as (write, may):
            for key in sorted({self.into or one.project for one in new}):
                if Project.objects.filter(key=key).exists():
                    may.require_write(key)
                    continue
                self.report.project_created = True
                theirs = about.get(key, {})
                if write:
                    projects.create(write, may, key, theirs.get("name"), theirs.get("description", ""))
                if any(theirs.get(name) for name in ("verify", "setup", "require_proof", "require_review")):
                    self.report.notices.append(f"{key}'s checks are not merged. `afterchat project set` sets them.")
                if theirs.get("repository") or theirs.get("credentials"):
                    self.report.notices.append(
                        f"{key}'s repository and credentials are not merged. `afterchat project set` sets them."
                    )
            settled = numbering.settle(self.copy.manifest.store, new, self.into, set_aside, for_good=bool(write))
        self.refs |= settled
        self.refs |= {row["ref"]: self.refs[self.theirs[row["record_id"]][0]] for row in self.copy.rows("formerref")}
        for ref, (uuid, edits) in absent.items():
            self.left_out.note(uuid, self.refs[ref], edits)
        keys = sorted({ref.partition("-")[0] for ref in self.refs.values()})
        self.report.project = ", ".join(keys) or self.into or refs.GLOBAL
        self.report.project_created &= len(keys) == 1
        if only := self.copy.manifest.projects:
            self.report.notices.append(
                f"The export has only {', '.join(only)}. It leaves out links to other projects, and refs to them in "
                "texts are unchanged."
            )

    def _records(self) -> None:
        more: dict[int, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for table in ("file", "part"):
            for row in self.copy.rows(table):
                more[row.get("record_id") or row["file_id"]][table].append(row)
        moved = []
        for batch in _batches(self.copy.rows("record")):
            report("Importing", batch[-1]["line"], len(self.theirs))
            known = self.here(row["id"] for row in batch)
            coming = [row for row in batch if row["id"] not in known and not row["deleted_at"]]
            coming = [row for row in coming if (row["uuid"], None) not in self.purged_here]
            with ExitStack() as stack:
                needed = self._keep_bytes(stack, [file for row in coming for file in more[row["id"]]["file"]])
                left = deque(batch)
                while left:
                    with self.step() as (write, may):
                        extraction.keep_if_dropped(needed)
                        known = self.here(row["id"] for row in left)
                        ours = past_reading.of_this_store(known.values())
                        for row in share(write, left):
                            if self._record(write, may, row, ours.get(row["uuid"]), more.pop(row["id"], {})):
                                moved.append(row["ref"])
            for record in self.here(row["id"] for row in coming if row["type"] == "file").values():
                files.index(record.pk)
        if self.left_out.has_changed and not self.report.dry_run:
            with self.step():
                self.left_out.save()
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
        self, write: Write | None, may: Rights, row: Row, ours: Past | None, more: dict[str, list[Row]]
    ) -> bool:
        """Bring in one record or its changes, and return whether it is new here."""
        ref = self.refs[row["ref"]]
        theirs = merged_records.Arrival(row, more, self.pasts[row["uuid"]], ref, self.rewording(ref))
        if ours and not ours.record.purged_at:
            self._follow(write, may, row, ours, theirs)
            return False
        if ours and row["purged_at"]:
            self.report.unchanged += 1
            return False
        why_not = ""
        if ours:
            why_not = "it was purged here"
        elif row["deleted_at"]:
            why_not = f"it was {'purged' if row['purged_at'] else 'deleted'} there"
        elif self.left_out.was_deleted_later(row["uuid"], theirs.past):
            why_not = "it was deleted in a later export"
        elif (row["uuid"], None) in self.purged_here:
            why_not = "it was purged here"
        elif any(one["sha256"] in self.copy.manifest.missing for one in more.get("file", ())):
            why_not = "that store had lost its bytes"
        else:
            try:
                theirs.check()
            except Invalid as error:
                why_not = str(error)
        if why_not:
            self._skip(row, why_not)
            if not ours:
                is_deleted = row["deleted_at"] and theirs.past.history("deleted").version.edits
                self.left_out.note(row["uuid"], ref, left_out.all_edits(theirs.past) if is_deleted else set())
                if is_deleted and not theirs.past.origin:
                    self.left_out.note_without_source(row["uuid"], str(theirs.record.deleted_at))
            return False
        if write and (change := theirs.save(write, may, self.sources)):
            self.report.adjusted.append(self.remark("record", row, row["id"], change))
        if write:
            self.left_out.welcome(theirs.record)
        self._tell_of_doubt(may, row, ref)
        (self.alike if write else self.pending).add(row["id"])
        counter = f"{row['type']}s"
        setattr(self.report, counter, getattr(self.report, counter) + 1)
        return True

    def _tell_of_doubt(self, may: Rights, row: Row, ref: str) -> None:
        other = self.twins.doubts.get(row["uuid"])
        if other and may.reads(other.project_now):
            reason = (
                f"it is now {ref}, and may be a duplicate of {other.ref}. The two were imported separately, and may "
                "be the same item of one source. Compare them, and if they are the same, delete one here"
            )
            self.report.adjusted.append(self.remark("record", row, row["id"], reason))

    def _follow(self, write: Write | None, may: Rights, row: Row, ours: Past, theirs: merged_records.Arrival) -> None:
        plan = merged_fields.Plan(ours, theirs.past, theirs.record.ref, row["uuid"] in self.twins.joined)
        ref = ours.record.ref
        if not may.reads(ours.record.project_id):
            self._skip(row, "it is here in a project that you cannot read")
            return
        plan.make(may, follows_moves=not self.into)
        changes, told = plan.changes, plan.changes_in_words()
        try:
            if changes and not row["purged_at"]:
                theirs.check()
        except Invalid as error:
            self._skip(row, str(error))
            return
        if write and may.writes(ours.record.project_id):
            plan.carry_out(write, may)
            if changes.get("deleted") is False:
                self.sources.give_back(may, ours.record, theirs.past.origin)
            merged_origins.note_values_of_source(ours.record, theirs.past, changes)
        if changes.get("deleted") and ours.record.type == "file":
            self.files_in_doubt.add(row["uuid"])
        if changes:
            self.report.updated += 1
            self.report.followed.append(self.remark("record", row, row["id"], told))
        elif not (plan.kept or plan.refusals):
            self.report.unchanged += 1
        if changes or not plan.kept:
            self.alike.add(row["id"])
        self.report.clashes += [self.remark("record", row, row["id"], clash) for clash in plan.clashes]
        for refusal in plan.refusals:
            self._skip(row, refusal)
        if row["purged_at"]:
            self._skip(row, f"it was purged there, and its text is still here. `afterchat purge {ref}` erases it")
        elif plan.kept and not changes and not plan.clashes:
            self._skip(row, f"it is here as {ref}, with a later change that is kept: {', '.join(plan.kept)}")

    def _skip(self, row: Row, reason: str | Message) -> None:
        self.report.skipped.append(self.remark("record", row, row["id"], reason))

    def _each(self, table: str, ends: tuple[str, ...], bring: Callable[..., None]) -> None:
        for batch in _batches(self.copy.rows(table)):
            left = deque(batch)
            while left:
                self._some(table, ends, bring, left)

    def _some(self, table: str, ends: tuple[str, ...], bring: Callable[..., None], left: deque[Row]) -> None:
        with self.step() as (write, may):
            here = self.here({row[end] for row in left for end in ends})
            live = {one for one, record in here.items() if not record.purged_at} - self.purged_there
            for row in share(write, left):
                # What belongs to a record that was left out, or purged, goes unsaid with it.
                if all(row[end] in self.pending or row[end] in live for end in ends):
                    try:
                        bring(write, may, row, *(here.get(row[end]) for end in ends))
                    except Unavailable:
                        raise
                    except AfterchatError as error:
                        reason = say("its {} is left out: {}", table, error)
                        self.report.skipped.append(self.remark(table, row, row[ends[0]], reason))

    def _kept(self, write: Write | None, may: Rights, row: Row, note: Record | None, other: Record | None) -> None:
        if write and note and other and not (note.deleted_at or other.deleted_at):
            merged_records.kept(write, may, note, other, row)

    def _mention(
        self, write: Write | None, may: Rights, row: Row, source: Record | None, target: Record | None
    ) -> None:
        if write and source and target and row["relation"] == "mention" and row["source_id"] in self.alike:
            merged_records.mention(may, source, target, row["place"])
