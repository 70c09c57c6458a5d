from afterchat import config
from afterchat.ops import erasing, lookup
from afterchat.ops.access import Rights, rights
from afterchat.ops.files import extraction
from afterchat.schemas.caller import Caller
from afterchat.schemas.records import Purge, Purged
from afterchat.store import blobs, bucket, engine
from afterchat.store.ledger import writing
from afterchat.store.models import File
from afterchat.store.models.files import FileQuerySet
from afterchat.store.upgrade import backups_folder


def purge(caller: Caller, args: Purge) -> Purged:
    """Erase a record or an entry for good, leaving a tombstone. Purging it again scrubs the database again."""
    with writing(caller):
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
        erasing.erase(caller, args.ref)
        if digests:
            blobs.doom(digests)
    out_of_reach = _drop_bytes(may, digests) + _scrub(may)
    if citing:
        out_of_reach.append(f"Records that mention or cite it, and may quote it: {', '.join(citing)}.")
    return Purged(ref=entry.ref if entry else record.ref, out_of_reach=out_of_reach, notices=notices)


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
