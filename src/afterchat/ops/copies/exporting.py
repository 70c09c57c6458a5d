from contextlib import suppress
from pathlib import Path

from django.db.models import Count, Q
from django.utils import timezone

from afterchat import __version__, config
from afterchat.domain.caller import Caller
from afterchat.errors import Unavailable
from afterchat.ops.copies import contents, on_disk, pages
from afterchat.ops.core import lookup, usage
from afterchat.ops.core.access import rights
from afterchat.ops.core.progress import report
from afterchat.schemas.copies import Copied, Kind, Manifest
from afterchat.store import blobs, bucket, engine, tables
from afterchat.store.models import Channel, Credential, File, Head, Link, Record
from afterchat.store.models.records import RecordQuerySet

KEY = "credentials.key"
_ATTEMPTS = 4


class _BytesPurged(Exception):
    """Bytes of that moment have been purged since."""


def export(caller: Caller, path: Path, projects: list[str]) -> Copied:
    may = rights(caller)
    may.require_owner("export the store", consent=False)
    bucket.require_the_stores_own()
    keys = {lookup.project_to_read(may, key.strip().upper()) for key in projects}
    only = None if not keys or None in keys else sorted(filter(None, keys))
    made = make("export", path, only)
    leaving = Link.objects.filter(Q(source__project__in=only or ()) ^ Q(target__project__in=only or ()))
    if only and (count := leaving.count()):
        ends = leaving.order_by("pk").values_list("source__ref", "relation", "target__ref")[:20]
        made.notices.append(f"Links to other projects are left out ({count:,}): {', '.join(map(' '.join, ends))}.")
    return made


def backup(caller: Caller, path: Path, *, with_key: bool) -> Copied:
    rights(caller).require_owner("back the store up", consent=False)
    bucket.require_the_stores_own()
    with_key &= config.key_file().exists()
    made = make("backup", path, with_key=with_key)
    if with_key:
        made.notices.append("The backup holds the key for credentials, so anyone who has the file can read them.")
    elif Credential.objects.exclude(sealed="").exists() or Channel.objects.exists():
        made.notices.append(
            f"The credentials in it are encrypted, and their key is not in it. Keep {config.key_file()} in another "
            "safe place, or pass --with-key."
        )
    return made


def make(kind: Kind, path: Path, projects: list[str] | None = None, *, with_key: bool = False) -> Copied:
    with engine.unless_busy():
        usage.fold()
    for _ in range(_ATTEMPTS):
        as_zip = kind == "backup" or path.suffix.lower() == ".zip"
        with suppress(_BytesPurged), on_disk.writing(path, as_zip=as_zip) as out:
            with tables.snapshot():
                records = Record.objects.filter(project__in=projects) if projects else Record.objects.all()
                manifest = rows_and_pages(out, kind, records, projects)
                made = summary(manifest, path, records)
                wanted = _bytes_wanted(kind, records)
            # After the snapshot, which would otherwise keep the database from tidying up for as long.
            for number, (name, sha256) in enumerate(wanted.items()):
                report("Files", number, len(wanted))
                if not _copy(out, name, sha256):
                    manifest.missing.append(sha256)
            if with_key:
                out.put(KEY, [config.key_file().read_bytes()])
            out.finish(manifest)
            made.lost = lost(manifest)
            return made
    raise Unavailable("Files were purged or re-read during each attempt, and nothing was written. Try again.")


def rows_and_pages(out: on_disk.Writer, kind: Kind, records: RecordQuerySet, projects: list[str] | None) -> Manifest:
    head = Head.objects.get()
    about = {"afterchat": __version__, "store": head.uuid, "events": head.number, "head": head.hash}
    manifest = Manifest.model_validate(
        about | {"kind": kind, "created_at": timezone.now(), "migrations": tables.migrations(), "projects": projects}
    )
    found = list(contents.of_a_backup() if kind == "backup" else contents.of_an_export(projects))
    for number, (table, rows) in enumerate(found):
        report("Tables", number, len(found))
        out.table(table, rows)
    if kind == "export":
        manifest.migrations = {"store": manifest.migrations["store"]}
        out.page(".gitattributes", "# The checksums are of these very bytes.\n* -text\n")
        for name, text in pages.of(records, manifest):
            out.page(name, text)
    return manifest


def _bytes_wanted(kind: Kind, records: RecordQuerySet) -> dict[str, str]:
    """Give the digests of the bytes to copy, by their paths in the copy."""
    wanted = {}
    for file in File.objects.filter(record__in=records).select_related("record").defer("marks").iterator():
        wanted[pages.path_of_bytes(file.record) if kind == "export" else f"data/bytes/{file.sha256}"] = file.sha256
        if file.text_sha256 not in ("", file.sha256):
            wanted[f"data/bytes/{file.text_sha256}"] = file.text_sha256
    return wanted


def _copy(out: on_disk.Writer, name: str, sha256: str) -> bool:
    """Copy stored bytes, and return whether they were whole. One lost file must not keep the rest from being saved."""
    with suppress(FileNotFoundError):
        if out.put(name, blobs.pieces(sha256)) == sha256:
            return True
    if not File.objects.holding(sha256).exists():
        raise _BytesPurged
    return False


def lost(manifest: Manifest) -> list[str]:
    files = (File.objects.holding(one).values_list("record__ref", flat=True) for one in manifest.missing)
    return sorted({ref for refs in files for ref in refs})


def summary(manifest: Manifest, path: Path, records: RecordQuerySet) -> Copied:
    counts = dict(records.live().values_list("type").annotate(Count("pk")))
    of_each = {f"{name}s": counts.get(name, 0) for name in ("task", "note", "file")}
    return Copied(kind=manifest.kind, path=str(path), events=manifest.events, head=manifest.head, **of_each)
