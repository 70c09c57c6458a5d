"""A record of an export, as it enters this store."""

from collections.abc import Callable
from contextlib import suppress

from django.db.models import Q

from afterchat.domain import long_texts, refs
from afterchat.errors import NotFound, Refused
from afterchat.ops.copies import past_reading, pasts
from afterchat.ops.copies.merged_origins import Sources
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import SOURCE, Past
from afterchat.ops.core.access import Rights
from afterchat.ops.records import checkboxes, citations, keeping, placements, revisions, tiers
from afterchat.schemas.imports import ImportedRecord
from afterchat.schemas.tasks import Routing
from afterchat.store import splices, tables
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Event, File, Link, Origin, Part, Record


class Arrival:
    def __init__(
        self, row: Row, more: dict[str, list[Row]], past: Past, ref: str, reword: Callable[[str], str]
    ) -> None:
        # `more` has a file's rows in other tables.
        self.more, self.past = more, past
        self.old_ref = row["ref"]
        self.record = record = Record(**tables.values(Record, row) | {"id": None, "ref": ref})
        state = splices.state_of(record)
        self.version = pasts.digest_of(record.type, state)
        for name, value in pasts.in_our_words(record.type, state, reword).items():
            setattr(record, name, value)
        past.record, past.reword = record, reword

    def check(self) -> None:
        """Check the record by the rules of any import."""
        record = self.record
        said = {name: getattr(record, name) for name in ("title", "tags", "status", "kind", "direction", "reason")}
        said["acceptance"] = [one["text"] for one in record.acceptance]
        said |= {"id": self.old_ref, "line": 0, "created_at": record.created_at}
        for text in long_texts.filled(record).values() or [""]:
            ImportedRecord.parse(said | {"text": text})
        routing = Routing.parse({"assignee": record.assignee, "scope": record.scope})
        record.assignee, record.scope = routing.assignee or "", routing.scope

    def save(self, write: Write, may: Rights, sources: Sources) -> str:
        """Save the record. Returns what could not stay as it was."""
        wanted = {name: self.past.history(name).version for name in pasts.all_fields(self.record.type)}
        self.record.revision = self.record.last_entry = 0
        with past_reading.step(write, Past(self.record), wanted):
            self._store(write, may, sources)
            if change := self._place(write, may, self.past.placement):
                del wanted["tier"]
        return change

    def _store(self, write: Write, may: Rights, sources: Sources) -> None:
        record = self.record
        theirs = self.past.origin
        old, new = refs.parse(self.old_ref), refs.parse(record.ref)
        assert old and new
        author = theirs.get("author") or record.created_by_id
        record.project_id = new.project
        record.position = record.position + new.number - old.number
        record.created_by_id = record.updated_by_id = write.caller.actor
        record.fingerprint = ""
        record.index_version = writer.VERSION
        file = next((File(**tables.values(File, row)) for row in self.more.get("file", ())), None)
        revisions.save(write, record, None, file, imported=True)
        # An id from a tool before that store is the one that people would look for.
        old_id = str(theirs.get("source_id", self.old_ref))
        source = SOURCE
        if Origin.objects.filter(project=new.project, source=source, source_id=old_id).exists():
            source += f"-{record.uuid.hex[:12]}"
        columns = {"project_id": new.project, "source": source, "version": self.version}
        columns |= sources.columns(may, record, theirs)
        Origin.objects.create(record=record, source_id=old_id, author=author, **columns)
        writer.index_new(record, old_id)
        if file:
            # With the text that it had, so that citations keep their words.
            rows = (tables.values(Part, row) | {"id": None, "file_id": file.pk} for row in self.more.get("part", ()))
            Part.objects.bulk_create(Part(**one) for one in rows)
            writer.start_text_again(record)

    def _place(self, write: Write, may: Rights, placement: Row) -> str:
        record = self.record
        tier = placement.get("tier")
        if tier == "archive" and not (placement.get("paths") or placement.get("boxes")):
            tiers.put_to_rest(record)
            return ""
        if placement.get("boxes"):
            checkboxes.count(record)
        if placement.get("paths"):
            placements.set_paths(write, may, record, placement["paths"])
        if tier == "pinned" and placements.overflow(record):
            return "it was pinned, and the page here has no room for it"
        if tier in ("pinned", "archive"):
            placements.place(write, record, "pinned" if tier == "pinned" else "archive")
        return ""


def mention(may: Rights, source: Record, target: Record, place: str) -> None:
    """Link a mention whose target came after the text that has it."""
    if Link.objects.filter(source=source, relation="mention", target=target, place=place).exists():
        return
    is_written = source.revision == 1 or target.ref in refs.mentioned(source.written())
    if is_written and may.writes(source.project_id) and may.reads(target.project_id):
        with suppress(NotFound, Refused):
            if place:
                citations.fix_text(citations.target(may, target.ref + place).record)
            Link.objects.create(source=source, relation="mention", target=target, place=place)


def kept(write: Write, may: Rights, note: Record, other: Record, row: Row) -> None:
    """Take over that two notes are kept, unless this store has had its own word on them."""
    ours, theirs = note.all_refs(), other.all_refs()
    on_both = Q(ref__in=ours, target__in=theirs) | Q(ref__in=theirs, target__in=ours)
    events = Event.objects.filter(Q(ref__in=ours, target="") if note == other else on_both)
    if not events.filter(kind__in=("kept", "unkept")).exists():
        may.require_write(note.project_id)
        may.require_write(other.project_id)
        keeping.mark(write, note, other, str(row["seal"])[:48], str(row["other_seal"])[:48])
