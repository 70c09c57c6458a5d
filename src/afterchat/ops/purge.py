from django.db.models import Q

from afterchat import config
from afterchat.ops import links, lookup
from afterchat.ops.access import Rights, rights
from afterchat.ops.files import extraction
from afterchat.ops.imports import origins
from afterchat.schemas.caller import Caller
from afterchat.schemas.records import Purge, Purged
from afterchat.store import blobs, bucket, engine
from afterchat.store.index import blocks, words, writer
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Block, Entry, EventStrings, File, Link, Receipt, Record, Shelf
from afterchat.store.models.files import FileQuerySet
from afterchat.store.upgrade import backups_folder


def purge(caller: Caller, args: Purge) -> Purged:
    """Erase a record or an entry for good, leaving a tombstone. Purging it again scrubs the database again."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("purge")
        record, entry = lookup.record_or_entry(may, args.ref)
        may.require_admin(record.project_id, "purge")
        citing = list(
            record.links_in.filter(may.visible("source__project"), relation__in=("mention", "cites"))
            .values_list("source__ref", flat=True)
            .distinct()[:20]
        )
        if digests := File.objects.filter(record=record).digests():
            bucket.require_the_stores_own()
        replaced = record.links_out.filter(may.visible("target__project"), relation="supersedes")
        revived = [] if entry else replaced.values_list("target__ref", flat=True)
        notices = [f"It had replaced {', '.join(revived)}, and that link is gone with it."] if revived else []
        saved_from = _files(may).filter(source_detail__startswith=f"{record.ref}:", source="member")
        if named := ", ".join(saved_from.values_list("record__ref", flat=True)[:20]):
            notices.append(f"Members that were saved from it stay, as files of their own: {named}.")
        # An answer that is kept for a retry may hold the record's text, or its title as a link.
        for ref in record.all_refs():
            Receipt.objects.filter(answer__contains=f'"{ref}"').update(answer="", request_digest="")
        if entry and entry.salt:
            _erase_entry(write, may, record, entry)
        elif not entry and not record.purged_at:
            _erase_record(write, record)
        if digests:
            blobs.doom(digests)
        writer.index_again(record)
        if engine.is_sqlite():
            words.backend().rebuild()  # FTS5 keeps the words of what was removed, marked as gone.
    out_of_reach = _drop_bytes(may, digests) + _scrub(may)
    if citing:
        out_of_reach.append(f"Records that mention or cite it, and may quote it: {', '.join(citing)}.")
    return Purged(ref=entry.ref if entry else record.ref, out_of_reach=out_of_reach, notices=notices)


def _erase_entry(write: Write, may: Rights, record: Record, entry: Entry) -> None:
    Entry.objects.filter(pk=entry.pk).update(text="", salt="", source_author="")
    links.follow_mentions(may, record, "\n".join([entry.text, record.written()]), record.written())
    write.event("purged", record.ref, entry=entry.number)


def _erase_record(write: Write, record: Record) -> None:
    record.title = record.context = record.direction = record.body = record.reason = record.fingerprint = ""
    record.tags, record.acceptance = [], []
    record.deleted_at = record.purged_at = write.now
    record.save()
    if record.type == "file":
        _erase_file(record)
    record.revisions.update(changes={}, salt="")
    record.entries.update(text="", salt="", source_author="")
    Link.objects.filter(Q(source=record) | Q(target=record)).delete()
    record.verdicts.all().delete()
    Shelf.objects.filter(record=record).delete()
    record.runs.all().delete()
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


def _files(may: Rights) -> FileQuerySet:
    return File.objects.filter(may.visible("record__project"))


def _drop_bytes(may: Rights, digests: set[str]) -> list[str]:
    """Only after the commit, or a purge that failed would leave a file without its bytes."""
    extraction.clear_abandoned()
    named = ", ".join(_files(may).holding(*digests).values_list("record__ref", flat=True)[:20])
    places = [f"Other files with the same bytes or text: {named}."] * bool(named)
    if any(map(blobs.lingers, digests)):
        places.append("Its bytes, which a program has open, or which may not be deleted. Run this purge again.")
    return places


def _scrub(may: Rights) -> list[str]:
    places = ["Your own backups and exports, the file that it was imported from, and any chat that read it."]
    if config.bucket():
        places.append("The bucket's earlier versions, if it keeps any, and other nodes' caches for a minute.")
    if not engine.is_sqlite():
        return [*places, "PostgreSQL's dead rows until VACUUM FULL, its write-ahead log, and its replicas."]
    if not engine.scrub_sqlite():
        places.append("SQLite's free pages and log: the store was busy, or its disk full. Run this purge again.")
    if backups := [one for one in backups_folder().glob("*") if one.suffix in (".db", ".zip")]:
        folder = backups_folder() if may.is_owner else "the server's data folder"
        places.append(f"The backups made before upgrades and restores: {len(backups)} in {folder}.")
    return places
