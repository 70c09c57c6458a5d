import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.db import connection
from django.utils import timezone

from afterchat import config
from afterchat.domain import times
from afterchat.domain.caller import Caller
from afterchat.domain.limits import in_words
from afterchat.errors import Forbidden
from afterchat.ops.core.access import rights
from afterchat.ops.core.faults import after_damage
from afterchat.ops.file_contents import extraction
from afterchat.ops.indexing import files, repair
from afterchat.ops.views import history
from afterchat.schemas.health import Diagnose, Diagnosis, Finding
from afterchat.schemas.history import ValidateLedger, Validation
from afterchat.search.meaning import provider
from afterchat.store import backups, blobs, bucket, engine, sealing, upgrade
from afterchat.store.index import pgvector
from afterchat.store.models import Channel, Event, File, Head
from afterchat.system import synced

_MOST_NAMED = 10
_LITTLE_ROOM = 100 * 1024**2
# Beyond these, only a full check reads everything.
_ALL_PAGES_BYTES = 100 * 1024**2
_HASHED_BYTES = 500 * 1024**2
# Opening a file takes about as long as hashing so much.
_BYTES_PER_FILE = 100 * 1024
_LONG_UNREAD = timedelta(days=30)
_IN_FULL = "`afterchat doctor --full`"
_BY_HAND = "`afterchat backup FOLDER/`"


def diagnose(caller: Caller, args: Diagnose) -> Diagnosis:
    """Check the database, the ledger, its guards, the files' bytes and the indexes. It fixes nothing."""
    may = rights(caller)
    if may.readable is not None:
        raise Forbidden("Checking the store needs permission to read every project. Ask the owner to run it.")
    # What a full check has found must not be missed by the next one, so that one is full too.
    is_full = args.full or _failure_note().exists() or not _can_leave_a_note()
    findings = list(_findings(is_full, may.person))
    has_failed = any(one.result == "fail" and one.name in ("store", "files") for one in findings)
    _note_outcome(has_failed=has_failed, is_full=is_full)
    return Diagnosis(healthy=all(finding.result != "fail" for finding in findings), findings=findings)


def _failure_note() -> Path:
    return config.home() / "doctor.failed"


def _can_leave_a_note() -> bool:
    return not config.home().exists() or os.access(config.home(), os.W_OK)


def _note_outcome(*, has_failed: bool, is_full: bool) -> None:
    with suppress(OSError):
        if has_failed:
            config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
            _failure_note().touch(mode=0o600)
        elif is_full:
            _failure_note().unlink()


def _database_bytes() -> int:
    return Path(connection.settings_dict["NAME"]).stat().st_size if engine.is_sqlite() else 0


def _findings(is_full: bool, person: str) -> Iterator[Finding]:
    # First, since it may be the cause of any damage.
    yield from _check_place()
    # A daily backup reads every page, and fails if one is damaged.
    if not (is_full or _last_failure()) and (size := _database_bytes()) > _ALL_PAGES_BYTES:
        yield _pass("store", f"it opens. Its {in_words(size)} of pages were not all read: {_IN_FULL} does that")
    elif damage := engine.damage():
        yield _fail("store", f"the database is damaged: {damage}", after_damage())
        return
    if config.home().exists() and (free := shutil.disk_usage(config.home()).free) < _LITTLE_ROOM:
        detail = f"only {in_words(free)} is free for {config.home()}"
        yield _warn("disk", detail, "Make room on that disk.")

    ledger = history.validated(ValidateLedger(routine=not is_full))
    if ledger.fault:
        yield _fail("ledger", ledger.fault, _after_a_bad_ledger())
    else:
        yield _of_a_valid_ledger(ledger)
        yield from _check_clock()

    if engine.guards_the_ledger():
        yield _pass("guards", "the database refuses to change an event")
    else:
        fix = "Find out who removed its triggers, and put a backup in place."
        yield _fail("guards", "the database no longer refuses to change an event", fix)

    yield _check_files(is_full)
    yield from _check_backups()

    if not sealing.has_key():
        fix = "Put it back, or name it in AFTERCHAT_KEY_FILE. If it is lost: `afterchat credential rotate-key --lost`."
        yield _fail("key", f"the key for credentials is not in {config.key_file()}", fix)

    yield from _check_channels(person)

    if repair.is_sound() and not (repair.is_outdated() or files.behind().exists() or extraction.due().exists()):
        yield _pass("index", "the keyword index is complete")
    else:
        yield _warn("index", "the keyword index is out of date", "Run `afterchat reindex`.")

    source = provider.current()
    if source and source.lacks_runtime:
        why, _, fix = source.failure().partition(". ")
        yield _warn("search", f"search uses keywords only: {why}", f"{fix}.")

    if not engine.is_sqlite() and config.embeddings():
        detail = "pgvector is on" if pgvector.is_on() else "pgvector is not on, so each process scans them in memory"
        yield _pass("vectors", detail)


def _check_place() -> Iterator[Finding]:
    if not engine.is_sqlite():
        return
    database = Path(connection.settings_dict["NAME"])
    if found := synced.sync_program(database):
        program, folder = found
        detail = (
            f"the store is in {folder}, which {program} syncs. A database that is synced while in use can be damaged "
            "or lose writes"
        )
    elif kind := synced.network_file_system(database):
        detail = f"the store is on a network file system ({kind}), where SQLite's locks fail and writes can be lost"
    else:
        return
    fix = (
        "Close your chats, stop any service, and run `afterchat connect CLIENT --remove` and `afterchat stop`. "
        f"Move {database.resolve().parent} to a local folder that is not synced, and set AFTERCHAT_HOME to it. "
        "Then connect the clients and install the services again."
    )
    yield _warn("folder", detail, fix)


def _pass(name: str, detail: str) -> Finding:
    return Finding(name=name, result="pass", detail=detail)


def _warn(name: str, detail: str, fix: str) -> Finding:
    return Finding(name=name, result="warn", detail=detail, fix=fix)


def _fail(name: str, detail: str, fix: str) -> Finding:
    return Finding(name=name, result="fail", detail=detail, fix=fix)


def _of_a_valid_ledger(ledger: Validation) -> Finding:
    if not ledger.all_read_at:
        return _pass("ledger", f"{ledger.events:,} events are valid")
    detail = f"no fault in {ledger.extent()}"
    if abs(timezone.now() - ledger.all_read_at) > _LONG_UNREAD:
        return _warn("ledger", detail, "Run `afterchat history --validate`, which reads them all.")
    return _pass("ledger", detail)


def _after_a_bad_ledger() -> str:
    if not engine.is_sqlite():
        return "Compare the store with a backup."
    return f"Compare the store with a backup, or put one in place with {backups.restore_command()}."


def _check_files(is_full: bool) -> Finding:
    if File.objects.exists() and not bucket.is_the_stores_own():
        return _fail("files", "they are looked for in the wrong place", bucket.advice())
    stored = File.objects.select_related("record").only("sha256", "text_sha256", "size", "record__ref")
    total = stored.count()
    lost = []
    checked = 0
    room = _HASHED_BYTES
    # In a new order each time, so that every file that fits has its turn.
    for file in stored.order_by("?").iterator():
        cost = file.size + _BYTES_PER_FILE
        if is_full or cost <= room:
            room -= cost
            checked += 1
            is_lost = not _is_intact(file)
        else:
            is_lost = not blobs.has(file.sha256, file.size)
        if is_lost:
            lost.append((file.pk, file.record.ref))
    if lost:
        named = ", ".join(ref for _, ref in sorted(lost)[:_MOST_NAMED])
        detail = f"bytes or text are missing or changed for {len(lost):,}: {named}"
        fix = (
            "Put them back in files/ from backups/files/ or another backup, or store the same files again. "
            "`afterchat reindex` makes lost text again."
        )
        return _fail("files", detail, fix)
    if checked < total:
        detail = f"all {total:,} are there, and the {checked:,} that were read match their hashes: {_IN_FULL} reads all"
        return _pass("files", detail)
    return _pass("files", "all stored files match their hashes")


def _check_channels(person: str) -> Iterator[Finding]:
    for channel in Channel.objects.filter(person__name=person).order_by("pk"):
        name = f"channel {channel.pk} ({channel.label})"
        if channel.error and channel.failed_at:
            detail = f"{name} failed {times.age(channel.failed_at)}: {channel.error}"
            yield _warn("notify", detail, f"Fix that, and run `afterchat notify test {channel.pk}`. Or remove it.")
        else:
            yield _pass("notify", f"{name} has no error")


def _check_clock() -> Iterator[Finding]:
    last = Event.objects.order_by("number").values_list("time", flat=True).last()
    if last and last > timezone.now() + times.SKEW:
        detail = f"the last event is dated {times.age(last)}, so this clock is wrong, or that event's was"
        fix = "Check it. The ledger goes by number, and is safe."
        yield _warn("clock", detail, fix)


def _check_backups() -> Iterator[Finding]:
    if not engine.is_sqlite():
        fix = f"Run {_BY_HAND} each day from cron, or use PostgreSQL's own backups and copy the files too."
        yield _warn("backup", "Afterchat takes no daily backup of a PostgreSQL store", fix)
    else:
        yield from _check_daily_backups()
    if backups.purge_marker().exists() and backups.folder().exists():
        yield _warn("backup", "a purge has not yet reached all of them", "Run that purge again, which says why.")


def _check_daily_backups() -> Iterator[Finding]:
    store = Head.objects.get().uuid
    valid = [one for one in backups.dailies() if one.has_valid_ledger]
    own = [one.path for one in valid if one.is_of(store)]
    if own:
        last = backups.made_at(own[-1])
        detail = f"the last daily backup was taken {times.age(last)}: {own[-1]}"
    else:
        last = upgrade.made_at()
        detail = "no daily backup has been taken yet"

    if not config.takes_backups():
        yield _pass("backup", f"AFTERCHAT_BACKUPS is off, and {detail}")
    elif failure := _last_failure():
        yield _warn(
            "backup", f"{detail}. The last attempt failed: {failure}", "Fix that. It is tried again within an hour."
        )
    elif abs(timezone.now() - last) > 2 * backups.DAY:
        yield _warn(
            "backup", detail, f"A running `afterchat serve` or `afterchat mcp` takes one each day. Or run {_BY_HAND}."
        )
    else:
        yield _pass("backup", detail)

    if valid and not own:
        fix = f"If this one has lost its content, run {backups.restore_command()}."
        yield _warn("backup", "the data folder has daily backups of an earlier store", fix)


def _last_failure() -> str:
    with suppress(OSError):
        return backups.failure_note().read_text("utf-8", errors="replace").rstrip(".")
    return ""


def _is_intact(file: File) -> bool:
    return all(blobs.is_intact(sha256) for sha256 in {file.sha256, file.text_sha256} - {""})
