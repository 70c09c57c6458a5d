from collections.abc import Iterator

from afterchat import config
from afterchat.errors import Forbidden
from afterchat.ops import history
from afterchat.ops.access import rights
from afterchat.ops.files import extraction
from afterchat.ops.indexing import files, repair
from afterchat.schemas.caller import Caller
from afterchat.schemas.health import Diagnose, Diagnosis, Finding
from afterchat.schemas.history import ValidateLedger
from afterchat.store import blobs, engine, sealing
from afterchat.store.models import File

_MOST_NAMED = 10


def diagnose(caller: Caller, args: Diagnose) -> Diagnosis:
    """Check the ledger, its guards, the files' bytes and the indexes. It changes nothing."""
    if rights(caller).readable is not None:
        raise Forbidden("Checking the store takes the right to read every project. Ask the owner to run it.")
    findings = list(_findings())
    return Diagnosis(healthy=all(finding.result != "fail" for finding in findings), findings=findings)


def _findings() -> Iterator[Finding]:
    ledger = history.validated(ValidateLedger())
    if ledger.fault:
        yield Finding(name="ledger", result="fail", detail=ledger.fault, fix="Compare the store with a backup.")
    else:
        yield Finding(name="ledger", result="pass", detail=f"{ledger.events:,} events are valid")

    if engine.guards_the_ledger():
        yield Finding(name="guards", result="pass", detail="the database refuses to change an event")
    else:
        fix = "Find out who removed its triggers, and put a backup in place."
        yield Finding(name="guards", result="fail", detail="the database no longer refuses to change an event", fix=fix)

    stored = File.objects.select_related("record").only("sha256", "text_sha256", "record__ref")
    if lost := [one.record.ref for one in stored.iterator() if not _is_intact(one)]:
        detail = f"bytes or text are missing or changed for {len(lost):,}: {', '.join(lost[:_MOST_NAMED])}"
        fix = "Put files/ back from a backup, or store the same files again. `afterchat reindex` makes lost text again."
        yield Finding(name="files", result="fail", detail=detail, fix=fix)
    else:
        yield Finding(name="files", result="pass", detail="their bytes match their hashes")

    if not sealing.has_key():
        fix = "Put it back, or name it in AFTERCHAT_KEY_FILE. If it is lost: `afterchat credential rotate-key --lost`."
        yield Finding(
            name="key", result="fail", detail=f"the key for credentials is not in {config.key_file()}", fix=fix
        )

    if repair.is_sound() and not (repair.is_outdated() or files.behind().exists() or extraction.due().exists()):
        yield Finding(name="index", result="pass", detail="the index of words is complete")
    else:
        yield Finding(
            name="index", result="warn", detail="the index of words is behind", fix="Run `afterchat reindex`."
        )


def _is_intact(file: File) -> bool:
    return all(blobs.is_intact(sha256) for sha256 in {file.sha256, file.text_sha256} - {""})
