"""A checkout's files as they are now. Nothing is written to the repository."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from afterchat.content.git import GONE
from afterchat.errors import Refused
from afterchat.local import git, objects

_SLOW_S = 30
# None of these is meant for a scratch index.
SCRATCH_SETTINGS = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false")


@dataclass(frozen=True)
class Snapshot:
    head: str | None
    tree: str | None
    # Those that differ from the head, with their blobs' hashes.
    files: dict[str, str] = field(default_factory=dict)
    untracked: frozenset[str] = frozenset()
    unmerged: tuple[str, ...] = ()


def _git(top: Path, *arguments: str, stdin: bytes = b"", environment: dict[str, str] | None = None) -> str:
    command = SCRATCH_SETTINGS + arguments if environment else arguments
    try:
        return git.output(top, *command, stdin=stdin, timeout=_SLOW_S, environment=environment)
    except git.Failed as error:
        why = git.printable(str(error))
        raise Refused(f"`git {arguments[0]}` failed in {top}: {why} Can all its changed files be read?") from None


def scratch_environment(top: Path, scratch: Path) -> dict[str, str]:
    """The variables with which git reads the repository's objects, and writes its index and new ones to that folder."""
    stored = (top / _git(top, "rev-parse", "--git-path", "objects")).resolve()
    return {
        "GIT_INDEX_FILE": str(scratch / "index"),
        "GIT_OBJECT_DIRECTORY": str(scratch),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": '"' + str(stored).replace("\\", "\\\\").replace('"', '\\"') + '"',
    }


def take(top: Path, leftovers: Mapping[str, str] | None = None) -> Snapshot:
    """Take a snapshot, without the untracked files that are among the `leftovers` and still have those hashes."""
    listed = _git(top, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-uall", "-z")
    headers, states = git.read_status(listed)
    head = None if headers["branch.oid"] == "(initial)" else headers["branch.oid"]
    whole = _snapshot(top, head, states)
    spared = {path for path in whole.untracked if (leftovers or {}).get(path) == whole.files[path]}
    rest = {path: state for path, state in states.items() if git.printable(path) not in spared}
    return _snapshot(top, head, rest) if spared else whole


def _snapshot(top: Path, head: str | None, states: dict[str, str]) -> Snapshot:
    if not states:
        return Snapshot(head, head and _git(top, "rev-parse", f"{head}^{{tree}}"))
    gone = {path for path in states if not os.path.lexists(top / path) or _is_behind_a_link(top, path)}
    with tempfile.TemporaryDirectory() as scratch:
        scratch_env = scratch_environment(top, Path(scratch))
        _git(top, "read-tree", head or "--empty", environment=scratch_env)
        # An untracked repository that lies inside is shown as a folder, and has no blob.
        there = [path for path in states if path not in gone and not path.endswith("/")]
        for paths, how in ((gone, ["--force-remove"]), (there, ["--add", "--remove", "--replace", "--info-only"])):
            named = b"".join(os.fsencode(path) + b"\0" for path in paths)
            _git(top, "update-index", *how, "-z", "--stdin", stdin=named, environment=scratch_env)
        blobs = objects.listed(_git(top, "ls-files", "--stage", "-z", environment=scratch_env), 1)
        tree = _git(top, "write-tree", "--missing-ok", environment=scratch_env)
    files = {git.printable(path): blobs.get(git.printable(path), GONE) for path in sorted(states)}
    for path in there:
        # A submodule's own hash says nothing of what is uncommitted in it.
        if not (top / path).is_symlink() and os.path.lexists(top / path / ".git"):
            inner = take(top / path)
            if tracked := [item for item in inner.files.items() if item[0] not in inner.untracked]:
                files[git.printable(path)] += " " + hashlib.sha256(repr(tracked).encode()).hexdigest()
            elif states[path] != "?" and inner.head == git.run(top, "rev-parse", "--quiet", f"HEAD:{path}"):
                del files[git.printable(path)]
    marked = {mark: [git.printable(path) for path, state in states.items() if state == mark] for mark in "?u"}
    return Snapshot(head, tree, files, frozenset(marked["?"]), tuple(marked["u"]))


def _is_behind_a_link(top: Path, path: str) -> bool:
    return any((top / folder).is_symlink() for folder in Path(path).parents[:-1])


def differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted(path for path in one.keys() | other.keys() if one.get(path) != other.get(path))
