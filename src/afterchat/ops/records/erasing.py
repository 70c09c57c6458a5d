"""The part of a purge that changes rows. It touches no stored bytes, so it can also be run on a backup's database."""

from django.db.models import Q

from afterchat.domain.caller import Caller
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import links, origins, redacting
from afterchat.store import engine
from afterchat.store.index import blocks, words, writer
from afterchat.store.ledger import Write, writing
from afterchat.store.models import (
    Block,
    Delivery,
    Entry,
    EventStrings,
    File,
    Kept,
    Link,
    Placement,
    Project,
    Receipt,
    Record,
)
from afterchat.store.models.records import PROSE


def erase(caller: Caller, *refs: str) -> None:
    """Erase records or entries, or given a project's key its secrets. The caller's right is not checked here."""
    projects = Project.objects.filter(key__in=[ref for ref in refs if "-" not in ref])
    keys = {project.key for project in projects}
    if others := [ref for ref in refs if ref not in keys]:
        with writing(caller) as write:
            may = rights(caller)
            for ref in others:
                _erase(write, may, *lookup.record_or_entry(may, ref))
            if engine.is_sqlite():
                words.backend().rebuild()  # FTS5 keeps the words of what was removed, marked as gone.
    for project in projects:
        redacting.redact(caller, project)


def _erase(write: Write, may: Rights, record: Record, entry: Entry | None) -> None:
    # An answer that is kept for a retry may hold the record's text, or its title as a link.
    for ref in record.all_refs():
        Receipt.objects.filter(answer__contains=f'"{ref}"').update(answer="", request_digest="")
    if entry and entry.salt:
        Entry.objects.filter(pk=entry.pk).update(text="", salt="", source_author="")
        links.follow_mentions(may, record, "\n".join([entry.text, record.written()]), record.written())
        write.event("purged", record.ref, entry=entry.number)
    elif not entry and not record.purged_at:
        _erase_record(write, record)
    writer.index_again(record)


def _erase_record(write: Write, record: Record) -> None:
    for name in ("title", "fingerprint", "assignee", *PROSE):
        setattr(record, name, "")
    record.tags, record.acceptance, record.scope = [], [], []
    record.waits_until = None
    record.deleted_at = record.purged_at = write.now
    record.save()
    if record.type == "file":
        _erase_file(record)
    record.revisions.update(changes={}, salt="")
    record.entries.update(text="", salt="", source_author="")
    Link.objects.filter(Q(source=record) | Q(target=record)).delete()
    record.verdicts.all().delete()
    Placement.objects.filter(record=record).delete()
    Kept.objects.filter(Q(note=record) | Q(other=record)).delete()
    record.runs.all().delete()
    Delivery.objects.filter(task=record).delete()
    # The old id stays, or the next import of the same file would bring the text back.
    origins.erase(record)
    for strings in EventStrings.objects.filter(event__ref__in=record.all_refs()):
        strings.salted = {"client": strings.salted["client"]}
        strings.save()
    write.event("purged", record.ref)


def _erase_file(record: Record) -> None:
    # The file's row goes first, which waits for a batch of its index that is being written.
    File.objects.filter(record=record).delete()
    writer.start_text_again(record)
    if Block.objects.filter(record=record).delete()[0] and engine.is_sqlite():
        blocks.rebuild()
