"""Replacing the store with a copy. It is one transaction, which commits only once the new store is found whole."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.core.exceptions import ValidationError
from django.db import DatabaseError, DataError, IntegrityError, connection

from afterchat import config
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Forbidden, NeedsConsent, Refused, Unavailable
from afterchat.ops.copies import after_restore, exporting, on_disk
from afterchat.ops.core.faults import explaining_faults
from afterchat.ops.core.progress import report
from afterchat.ops.file_contents import extraction
from afterchat.ops.indexing import files, repair
from afterchat.schemas.copies import Copied
from afterchat.store import (
    backups,
    blobs,
    bucket,
    db_errors,
    engine,
    sealing,
    tables,
    upgrade,
    validated_head,
    validation,
)
from afterchat.store.models import File, Head, Record, Setting
from afterchat.system import disk

MALFORMED = (ValidationError, DataError, IntegrityError, *validation.UNPARSABLE)


def restore(caller: Caller, copy: on_disk.Reader, *, accept_damage: bool = False, revoke_all: bool = False) -> Copied:
    """Replace the store with a copy. It opens the store itself, since that may be what is damaged."""
    if caller.is_agent:
        raise Forbidden(f"Only a person may restore a store, and {caller.actor} is an agent. Ask your person to do it.")
    if copy.manifest.projects:
        raise Refused(f"{copy.path} has only some projects, so it cannot be restored. Use `afterchat import`.")
    tables.require_known(copy.manifest.migrations)
    notices: list[str] = []
    with ExitStack() as stack:
        report("Waiting for the daily backup", 0, 1)
        with explaining_faults():
            stack.enter_context(backups.locked(-1))
        copy.verify()
        head, is_damaged = _back_up_the_store(caller, stack, notices)
        with explaining_faults(), tables.altering():
            if Head.objects.select_for_update().get().hash != head:
                raise Conflict("Somebody is writing to this store, so it was left as it is. Stop them, and try again.")
            former = File.objects.digests()
            known = after_restore.gather(copy, is_damaged=is_damaged)
            notices += _load(copy, accept_damage)
            notices += after_restore.apply(caller, copy, known, revoke_all=revoke_all)
            _bring_bytes(copy)
            blobs.doom(former)  # Now, or a kill after the commit would leave them for good. Those in use are spared.
            notices += _bring_key(copy)
            done = exporting.summary(copy.manifest, copy.path, Record.objects.all())
            done.is_restored = True
            done.lost = exporting.lost(copy.manifest)
            done.notices = notices
            done.events, done.head = Head.objects.values_list("number", "hash").get()
        # It is about the store that has been replaced.
        backups.failure_note().unlink(missing_ok=True)
        backups.drop_old([one for one in backups.before_restores() if one.name != copy.path.name])
    try:
        with explaining_faults():
            extraction.clear_abandoned()
            engine.forget_deleted()
            _index(done)
    except Unavailable as error:
        done.notices.append(
            f"The store is restored, but search is incomplete until you run `afterchat reindex`. {error}"
        )
    if copy.manifest.kind == "export":
        done.notices.append(
            "An export has no secrets, so sign in with `afterchat user link`, and give agents, credentials and runners "
            "theirs again. Vectors are made by `afterchat reindex`, or by a server in the background."
        )
    return done


def _back_up_the_store(caller: Caller, stack: ExitStack, notices: list[str]) -> tuple[str, bool]:
    """Back up the store that is to be replaced. Returns the hash at which it stands, and whether it was damaged."""
    kept = backups.folder() / on_disk.dated("before-restore")
    is_open = False
    try:
        with explaining_faults():
            upgrade.upgrade()
            if damage := engine.damage():
                raise Unavailable(damage)  # Its rows might all be read, but its tables could not be dropped.
            head = Head.objects.get()
            is_open = True
            bucket.require_the_stores_own()
            if not head.number:
                return head.hash, False
            _require_consent(caller)
            kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            kept = _unused(kept, ".zip")
            made = _backed_up(kept)
    except (Unavailable, Head.DoesNotExist) as error:
        cause = error.__cause__
        if isinstance(cause, DatabaseError):
            is_the_database = db_errors.of(cause) in (None, "damaged")
        else:
            is_the_database = not (is_open or cause)
        if not (is_the_database and engine.is_sqlite() and Path(connection.settings_dict["NAME"]).is_file()):
            raise
        _require_consent(caller)
        with explaining_faults():
            kept = _unused(kept, ".db")
            stack.enter_context(_set_aside(kept))
            upgrade.upgrade()
            bucket.require_the_stores_own()
        notices.append(f"The database that was here cannot be read. It is kept as {kept}.")
        return validation.FIRST_HASH, True
    but = f", but for the bytes of {', '.join(made.lost[:20])}, which it had lost" if made.lost else ""
    notices.append(
        f"The previous store is saved as {kept}{but}. Restart every server and client that has this store open."
    )
    return made.head, False


def _backed_up(kept: Path) -> Copied:
    try:
        with backups.scratch() as scratch:
            made = exporting.make("backup", scratch / kept.name)
            (scratch / kept.name).replace(kept)
        disk.flush(kept.parent)
        return made
    except Refused as error:
        if not isinstance(error.__cause__, OSError):
            raise
        why = f"{kept} cannot be written: {error.__cause__.strerror}"
        raise Refused(
            f"The current store must be backed up first, and {why}. Nothing was changed. Make room there."
        ) from None


def _require_consent(caller: Caller) -> None:
    if not caller.consent:
        raise NeedsConsent("replace everything in this store")


def _unused(path: Path, suffix: str) -> Path:
    taken = len(list(path.parent.glob(f"{path.name}*")))
    number = f"-{taken + 1}" if taken else ""
    return path.with_name(f"{path.name}{number}{suffix}")


@contextmanager
def _set_aside(kept: Path) -> Iterator[None]:
    connection.close()
    kept.parent.mkdir(mode=0o700, exist_ok=True)
    pairs = [(Path(f"{connection.settings_dict['NAME']}{end}"), Path(f"{kept}{end}")) for end in ("", "-wal", "-shm")]
    for here, there in pairs:
        if here.exists():
            here.rename(there)
    try:
        yield
    except BaseException:
        connection.close()
        for here, there in pairs:
            here.unlink(missing_ok=True)
            if there.exists():
                there.rename(here)
        raise


def load_rows(copy: on_disk.Reader) -> Head:
    """Replace all rows with the copy's, and migrate them to this version. Call it inside `tables.altering`."""
    report("Making the tables", 0, 1)
    try:
        made = tables.start_afresh(copy.manifest.migrations)
        for number, table in enumerate(made):
            report("Tables", number, len(made))
            if copy.has_table(table._meta.db_table):
                tables.load(table, copy.rows(table._meta.db_table))
        connection.check_constraints()
        tables.migrate()
        head = Head.objects.get()
    except (*MALFORMED, Head.DoesNotExist) as error:
        raise copy.damaged(f"its rows do not fit together ({str(error)[:200]})") from None
    if (head.number, head.hash) != (copy.manifest.events, copy.manifest.head):
        raise copy.damaged("its ledger does not end where its manifest says")
    return head


def _load(copy: on_disk.Reader, accept_damage: bool) -> list[str]:
    own = list(bucket.settings())
    head = load_rows(copy)
    report("Checking the ledger", 0, 1)
    fault = validation.first_fault(head)
    if fault and not accept_damage:
        raise Refused(
            f"The ledger in {copy.path} is not valid, so nothing was changed. {fault} Use another copy, or pass "
            "--accept-damage."
        )
    bucket.settings().delete()
    Setting.objects.bulk_create(own)
    repair.rebuild_words()
    validated_head.start_afresh(head, is_valid=not fault)
    return [f"Its ledger is not valid. {fault}"] if fault else []


@contextmanager
def staged(copy: on_disk.Reader, sha256: str) -> Iterator[blobs.Staged]:
    if sha256 not in copy.paths:
        raise copy.damaged(f"it lacks the bytes {sha256[:64]}")
    with blobs.scratch() as folder, blobs.receiving(folder) as receiver:
        receiver.write_all(copy.pieces(copy.paths[sha256]))
        found = receiver.staged()
        if found.sha256 != sha256:
            raise copy.damaged(f"{copy.paths[sha256]} has changed since it was written")
        yield found


def _bring_bytes(copy: on_disk.Reader) -> None:
    # Bytes are stored by their hash, so they replace nothing.
    wanted = File.objects.digests() - set(copy.manifest.missing)
    for number, sha256 in enumerate(wanted):
        report("Files", number, len(wanted))
        with staged(copy, sha256) as one:
            blobs.put(one)


def _bring_key(copy: on_disk.Reader) -> list[str]:
    if exporting.KEY in copy.manifest.files and not sealing.has_key():
        sealing.adopt(b"".join(copy.pieces(exporting.KEY)))
    if sealing.has_key():
        return []
    return [
        f"Its credentials are encrypted with a key that is not here. Put that in {config.key_file()}. If it is lost, "
        "run `afterchat credential rotate-key --lost`."
    ]


def _index(done: Copied) -> None:
    # In short steps, which any server would also take if this were cut short.
    total = Record.objects.count()
    indexed = 0
    while repair.renew_some():
        indexed += repair.BATCH
        report("Words", min(indexed, total), total)
    for pk in list(files.behind().exclude(record__ref__in=done.lost).values_list("pk", flat=True)):
        files.index(pk)
