"""A checkout's files now, and how they differ from an earlier time. Nothing is written to the repository."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from afterchat.errors import Refused
from afterchat.local import git
from afterchat.schemas.evidence import Evidence
from afterchat.schemas.work import Base

_SLOW_S = 30
_GONE = "gone"


@dataclass(frozen=True)
class Snapshot:
    head: str | None
    tree: str | None
    # Those that differ from the head, with their blobs' hashes.
    files: dict[str, str]
    untracked: frozenset[str]


def _ask(top: Path, *arguments: str, stdin: bytes = b"", environment: dict[str, str] | None = None) -> str:
    if (answer := git.run(top, *arguments, stdin=stdin, timeout=_SLOW_S, environment=environment)) is None:
        raise Refused(f"`git {arguments[0]}` failed in {top}, or took too long. Check that `git status` works there.")
    return answer


def take(top: Path, ignoring: Collection[str] = ()) -> Snapshot:
    """`ignoring` applies to untracked files."""
    facts = _ask(top, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-uall", "-z")
    headers, states = git.read_status(facts)
    head = None if (oid := headers["branch.oid"]) == "(initial)" else oid
    states = {path: state for path, state in states.items() if not (state == "?" and git.printable(path) in ignoring)}
    if not states:
        return Snapshot(head, head and _ask(top, "rev-parse", f"{head}^{{tree}}"), {}, frozenset())
    with tempfile.TemporaryDirectory() as scratch:
        objects = (top / _ask(top, "rev-parse", "--git-path", "objects")).resolve()
        apart = {
            "GIT_INDEX_FILE": str(Path(scratch, "index")),
            "GIT_OBJECT_DIRECTORY": scratch,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": '"' + str(objects).replace("\\", "\\\\").replace('"', '\\"') + '"',
        }
        own_index = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false")
        _ask(top, *own_index, "read-tree", head or "--empty", environment=apart)
        # A repository that lies inside is shown as a folder, and has no blob.
        paths = b"".join(os.fsencode(path) + b"\0" for path in states if not path.endswith("/"))
        update = ("update-index", "--add", "--remove", "--replace", "--info-only", "-z", "--stdin")
        _ask(top, *own_index, *update, stdin=paths, environment=apart)
        blobs = _blobs(_ask(top, "ls-files", "--stage", "-z", environment=apart), 1)
        tree = _ask(top, "write-tree", "--missing-ok", environment=apart)
    files = {git.printable(path): blobs.get(git.printable(path), _GONE) for path in sorted(states)}
    return Snapshot(head, tree, files, frozenset(git.printable(path) for path, state in states.items() if state == "?"))


def _blobs(listing: str, column: int) -> dict[str, str]:
    """With the mode, since making a file executable changes it too."""
    rows = (row.partition("\t") for row in listing.split("\0") if row)
    return {git.printable(path): f"{about[:6]} {about.split()[column]}" for about, _, path in rows}


def evidence(top: Path, now: Snapshot, run_id: int, base: Base | None) -> Evidence:
    if not base:
        return Evidence(run_id, now.head, now.tree, now.files)
    descends = not base.head or git.run(top, "merge-base", "--is-ancestor", base.head, "HEAD") is not None
    # What was uncommitted at the start and is still the same, even if it is committed now, is not this run's doing.
    then, today = _at(top, base.head) | base.files, _at(top, now.head) | now.files
    changed = sorted(path for path in then.keys() | today.keys() if then.get(path, _GONE) != today.get(path, _GONE))
    return Evidence(run_id, now.head, now.tree, now.files, tuple(changed), descends)


def _at(top: Path, commit: str | None) -> dict[str, str]:
    return _blobs(git.run(top, "ls-tree", "-r", "-z", commit, timeout=_SLOW_S) or "", 2) if commit else {}
