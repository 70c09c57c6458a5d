import shutil
from collections.abc import Iterator

from django.utils import timezone

from afterchat import config
from afterchat.domain import times
from afterchat.domain.caller import Caller
from afterchat.domain.limits import in_words
from afterchat.errors import Forbidden
from afterchat.ops.copies import checking
from afterchat.ops.core.access import rights
from afterchat.ops.core.faults import after_damage
from afterchat.ops.file_contents import extraction
from afterchat.ops.indexing import files, repair
from afterchat.ops.views import history
from afterchat.schemas.health import Diagnose, Diagnosis, Finding
from afterchat.schemas.history import ValidateLedger
from afterchat.store import backups, blobs, bucket, engine, sealing
from afterchat.store.index import pgvector
from afterchat.store.models import Event, File

_MOST_NAMED = 10
_LITTLE_ROOM = 100 * 1024**2


def diagnose(caller: Caller, args: Diagnose) -> Diagnosis:
    """Check the database, the ledger, its guards, the files' bytes and the indexes. It changes nothing."""
    if rights(caller).readable is not None:
        raise Forbidden("Checking the store takes the right to read every project. Ask the owner to run it.")
    findings = list(_findings())
    return Diagnosis(healthy=all(finding.result != "fail" for finding in findings), findings=findings)


def _findings() -> Iterator[Finding]:
    if damage := engine.damage():
        yield _fail("store", f"the database is damaged: {damage}", after_damage())
        return
    if config.home().exists() and (free := shutil.disk_usage(config.home()).free) < _LITTLE_ROOM:
        detail = f"only {in_words(free)} is free for {config.home()}"
        yield Finding(name="disk", result="warn", detail=detail, fix="Make room on that disk.")

    ledger = history.validated(ValidateLedger())
    if ledger.fault:
        yield _fail("ledger", ledger.fault, _after_a_bad_ledger())
    else:
        yield Finding(name="ledger", result="pass", detail=f"{ledger.events:,} events are valid")
        yield from _of_the_clock()

    if engine.guards_the_ledger():
        yield Finding(name="guards", result="pass", detail="the database refuses to change an event")
    else:
        fix = "Find out who removed its triggers, and put a backup in place."
        yield _fail("guards", "the database no longer refuses to change an event", fix)

    yield _of_the_files()
    yield from checking.findings()

    if not sealing.has_key():
        fix = "Put it back, or name it in AFTERCHAT_KEY_FILE. If it is lost: `afterchat credential rotate-key --lost`."
        yield _fail("key", f"the key for credentials is not in {config.key_file()}", fix)

    if repair.is_sound() and not (repair.is_outdated() or files.behind().exists() or extraction.due().exists()):
        yield Finding(name="index", result="pass", detail="the index of words is complete")
    else:
        yield Finding(
            name="index", result="warn", detail="the index of words is behind", fix="Run `afterchat reindex`."
        )

    if not engine.is_sqlite() and config.embeddings():
        detail = "pgvector is on" if pgvector.is_on() else "pgvector is not on, so each process scans them in memory"
        yield Finding(name="vectors", result="pass", detail=detail)


def _fail(name: str, detail: str, fix: str) -> Finding:
    return Finding(name=name, result="fail", detail=detail, fix=fix)


def _after_a_bad_ledger() -> str:
    if not engine.is_sqlite():
        return "Compare the store with a backup."
    return f"Compare the store with a backup, or put one in place with {backups.restore_command()}."


def _of_the_files() -> Finding:
    if File.objects.exists() and not bucket.is_the_stores_own():
        return _fail("files", "they are looked for in the wrong place", bucket.advice())
    stored = File.objects.select_related("record").only("sha256", "text_sha256", "record__ref")
    if lost := [one.record.ref for one in stored.iterator() if not _is_intact(one)]:
        detail = f"bytes or text are missing or changed for {len(lost):,}: {', '.join(lost[:_MOST_NAMED])}"
        fix = (
            "Put them back in files/ from backups/files/ or another backup, or store the same files again. "
            "`afterchat reindex` makes lost text again."
        )
        return _fail("files", detail, fix)
    return Finding(name="files", result="pass", detail="their bytes match their hashes")


def _of_the_clock() -> Iterator[Finding]:
    last = Event.objects.order_by("number").values_list("time", flat=True).last()
    if last and last > timezone.now() + times.SKEW:
        detail = f"the last event is dated {times.age(last)}, so this clock is wrong, or that event's was"
        fix = "Check it. The ledger goes by number, and is safe."
        yield Finding(name="clock", result="warn", detail=detail, fix=fix)


def _is_intact(file: File) -> bool:
    return all(blobs.is_intact(sha256) for sha256 in {file.sha256, file.text_sha256} - {""})
