"""Whether the code that a note is about has changed. It goes by content, so a commit or a rebase is no change."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from afterchat.domain import scopes
from afterchat.local import git
from afterchat.warm.sides import in_callers_process

if TYPE_CHECKING:
    from afterchat.schemas.records import CodeOut

NOTHING = "none"


@in_callers_process
def digests(top: Path, paths: Sequence[str]) -> dict[str, str]:
    """Give a digest of the files at each path, or nothing if git cannot say."""
    if (files := _files(top, paths)) is None:
        return {}
    found = {}
    for path in paths:
        hashes = [(name, files[name]) for name in sorted(covered(path, files))]
        found[path] = hashlib.sha256(ascii(hashes).encode()).hexdigest()[:16] if hashes else NOTHING
    return found


def start_of(path: str) -> str:
    """Give the folder or file that holds all that a path or glob covers."""
    fixed, *wild = re.split(r"[*?\[]", path)
    return (fixed.rpartition("/")[0] if wild else fixed) or "."


def covered(path: str, names: Iterable[str]) -> list[str]:
    start = "" if start_of(path) == "." else start_of(path)
    return [name for name in names if name.startswith(start) and scopes.covers([path], name)]


def _git_rows(top: Path, paths: Sequence[str], *command: str) -> list[str] | None:
    answer = git.run(top, "--literal-pathspecs", *command, "-z", "--", *sorted(set(map(start_of, paths))))
    return None if answer is None else [row for row in answer.split("\0") if row]


def _uncommitted(top: Path, paths: Sequence[str]) -> list[str]:
    return _git_rows(top, paths, "ls-files", "--modified", "--others", "--exclude-standard") or []


def _files(top: Path, paths: Sequence[str]) -> dict[str, str] | None:
    if (staged := _git_rows(top, paths, "ls-files", "--stage")) is None:
        return None
    files = {name: about.split()[1] for about, _, name in (row.partition("\t") for row in staged)}
    differing = _uncommitted(top, paths)
    changed = sorted({name for path in paths for name in covered(path, differing)})
    for name in changed:
        files.pop(name, None)
    there = [name for name in changed if os.path.isfile(top / name) and not re.search('[\n\r]|^"', name)]  # noqa: PTH113
    named = b"".join(os.fsencode(name) + b"\n" for name in there)
    hashes = git.run(top, "hash-object", "--stdin-paths", stdin=named) if there else ""
    if hashes is None:
        return None
    return files | dict(zip(there, hashes.split(), strict=True))


def compare(top: Path, notes: Sequence["CodeOut"]) -> None:
    stamped = list(dict.fromkeys(path for note in notes for path in note.digests))
    now = digests(top, stamped) if stamped else {}
    if stamped and not now:
        return
    for note in notes:
        unstamped = [path for path in note.paths if path not in note.digests]
        touched = _touched_since(top, unstamped, note.written_at) if unstamped else []
        changed = {path for path, digest in note.digests.items() if now[path] != digest}
        changed.update(path for path in unstamped if covered(path, touched))
        note.changed = [path for path in note.paths if path in changed]
        # Code is meant to change under a rule. Only the loss of its files casts doubt on one.
        note.flagged = [path for path in note.changed if not note.is_a_rule or now.get(path) == NOTHING]


@in_callers_process
def _touched_since(top: Path, paths: Sequence[str], moment: datetime) -> list[str]:
    """List changed files by the clock, which is all there is for a note that was written with no checkout."""
    since = f"--since={int(moment.timestamp()) + 1} +0000"
    committed = [name.strip("\n") for name in _git_rows(top, paths, "log", since, "--format=", "--name-only") or ()]
    return committed + [name for name in _uncommitted(top, paths) if _changed_at(top / name) > moment.timestamp()]


def _changed_at(file: Path) -> float:
    try:
        return file.lstat().st_mtime
    except OSError:
        return float("inf")
