"""Repeating the store's purges in the copies that Afterchat has made by itself."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from uuid import UUID

from django.utils import timezone

from afterchat import config
from afterchat.domain import times
from afterchat.errors import AfterchatError, Unavailable
from afterchat.ops.copies import daily, on_disk, opening
from afterchat.ops.core.access import Rights
from afterchat.ops.core.progress import report
from afterchat.ops.indexing.repair import UPKEEP
from afterchat.store import backups, latest_rights
from afterchat.store.latest_rights import Purge
from afterchat.store.ledger import writing
from afterchat.system import disk

CHILD = (sys.executable, "-P", "-m", "afterchat.background.backup_process")
_WAIT_S = 30


def reach_backups(may: Rights) -> list[str]:
    """Repeat a purge in the backups, once it has committed. Returns the places that it could not reach."""
    where = backups.folder() if may.is_owner else "the server's data folder"
    try:
        with backups.locked(_WAIT_S) as is_ours:
            if not is_ours:
                return [f"The backups in {where}, until the one that is being taken is done. They are purged then."]
            failed = catch_up()
    except (AfterchatError, OSError) as error:
        why = f" ({error})" if may.is_owner else ""
        return [f"The backups in {where}, which cannot be changed just now{why}. Run this purge again."]
    places = []
    for copy, why in failed.items():
        detail = f": {why}" if may.is_owner else "."
        places.append(f"{copy.name} in {where}, which could not be purged{detail} Delete it, or run this purge again.")
    others = {one for one in backups.folder().glob("*") if one.suffix in (".db", ".zip")} - set(_automatic())
    if others:
        places.append(f"Backups that Afterchat did not make by itself: {len(others)} in {where}.")
    return places


def _automatic() -> list[Path]:
    return [*(one.path for one in backups.dailies()), *backups.before_upgrades(), *backups.before_restores()]


def catch_up() -> dict[Path, str]:
    """Purge the copies, inside `backups.locked`. Returns those that it failed on, with the reasons."""
    with writing(UPKEEP):
        purges = list(latest_rights.catch_up().purges.values())
        marked = _marked()
        (backups.folder() / "partial.db").unlink(missing_ok=True)  # An upgrade that was killed leaves it.
    due, unreadable = {}, {}
    for copy in _automatic():
        try:
            with opening.reading(copy) as reader:
                if refs := refs_to_erase(reader, purges):
                    due[copy] = refs
        except AfterchatError:
            unreadable[copy] = "it is damaged."
    failed = _rewrite(due) if due else {}
    daily.drop_unused_bytes()
    if not failed:
        with writing(UPKEEP):
            if _marked() == marked:
                backups.purge_marker().unlink(missing_ok=True)
    return unreadable | failed


def _marked() -> bytes | None:
    with suppress(FileNotFoundError):
        return backups.purge_marker().read_bytes()
    return None


def refs_to_erase(copy: on_disk.Reader, purges: Iterable[Purge]) -> list[str]:
    """List the purged things that this copy still has, by their refs in it."""
    purges = list(purges)
    whole = {str(one.record) for one in purges if one.record and one.entry is None}
    entries = {(str(one.record), one.entry, one.entry_written_at) for one in purges if one.entry is not None}
    wanted = whole | {uuid for uuid, _, _ in entries}
    records = {
        row["id"]: row
        for row in copy.rows("record", ("id", "uuid", "ref", "purged_at"))
        if row["uuid"] in wanted and not row["purged_at"]
    }
    refs = [row["ref"] for row in records.values() if row["uuid"] in whole]
    if len(refs) < len(records):
        for row in copy.rows("entry", ("record_id", "number", "created_at", "salt")):
            record = records.get(row["record_id"])
            if not record or not row["salt"] or record["uuid"] in whole:
                continue
            if (record["uuid"], row["number"], datetime.fromisoformat(row["created_at"])) in entries:
                refs.append(f"{record['ref']}.{row['number']}")
    return refs + _projects_to_purge(copy, [one for one in purges if one.project])


def _projects_to_purge(copy: on_disk.Reader, purges: list[Purge]) -> list[str]:
    # Nothing shows that a project has had its secrets purged but an event that is no older than that purge.
    if not purges:
        return []
    keys = {UUID(row["uuid"]): row["key"] for row in copy.rows("project")}
    purged_at = _last_purges(copy)

    def has_had(project: UUID | None, purge: Purge) -> bool:
        key = keys.get(project) if project else None
        return key in purged_at and purged_at[key] >= purge.time

    due = set()
    for purge in purges:
        if not has_had(purge.project, purge):
            projects = [one for one in keys if one == purge.project or one in purge.moved_from]
            due |= {keys[one] for one in projects if not has_had(one, purge)}
    return sorted(due)


def _last_purges(copy: on_disk.Reader) -> dict[str | None, datetime]:
    """Give each ref's last time of purge. One in the future would pass for every purge, so it is left out."""
    latest = timezone.now() + times.SKEW
    found: dict[str | None, datetime] = {}
    for row in copy.rows("event", ("kind", "ref", "time")):
        if row["kind"] == "purged" and (time := datetime.fromisoformat(row["time"])) <= latest:
            found[row["ref"]] = time
    return found


def _rewrite(due: dict[Path, list[str]]) -> dict[Path, str]:
    """Replace each copy whole. This process has the lock and does that, so a kill leaves a copy as it was or purged."""
    failed = {}
    with backups.scratch() as scratch, _eraser(scratch) as child:
        assert child.stdin
        assert child.stdout
        for number, (copy, refs) in enumerate(due.items()):
            report("Backups", number, len(due))
            print(json.dumps([str(copy), refs]), file=child.stdin, flush=True)
            if not (line := child.stdout.readline()):
                raise Unavailable("the process that purges them has stopped")
            answer = json.loads(line)
            if "error" in answer:
                failed[copy] = answer["error"]
            else:
                Path(answer["made"]).replace(copy)
                disk.flush(copy.parent)
    return failed


@contextmanager
def _eraser(scratch: Path) -> Iterator["subprocess.Popen[str]"]:
    """Start the child that purges copies. A process has one store, and the child's is each copy in turn."""
    env = {name: value for name, value in os.environ.items() if name not in config.VARIABLES}
    env |= {"AFTERCHAT_HOME": str(scratch), "AFTERCHAT_EMBEDDINGS": "off"}
    pipe = subprocess.PIPE
    with subprocess.Popen([*CHILD, "erase"], stdin=pipe, stdout=pipe, env=env, text=True) as child:
        try:
            yield child
        finally:
            child.kill()
