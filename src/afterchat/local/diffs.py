"""The diff of a task's own changes, which its finish sends along. Nothing is written to the repository."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from afterchat.content import masking, patches
from afterchat.content.git import GONE
from afterchat.domain import limits
from afterchat.domain.diffs import Change, Diff, FileDiff
from afterchat.domain.evidence import Evidence
from afterchat.errors import AfterchatError
from afterchat.local import commands, foundations, git, objects, prepared, snapshot
from afterchat.local.basis import Basis
from afterchat.warm.sides import in_callers_process

# Comparing more would slow the finish, and nearly all of it would be cut.
_MOST_COMPARED_BYTES = 32 * 1024**2


def of_a_finish(top: Path, found: Evidence, basis: Basis) -> Diff | None:
    """Give the diff with its secrets masked, or None if it cannot be had. That is no reason to refuse a finish."""
    with suppress(AfterchatError, git.Failed, OSError, ValueError):
        diff = _without_known_secrets(top, found, basis)
        # Here, since a warm process has the patterns loaded.
        files = (patches.masked(one, lambda text: masking.masked(text, [], tokens=True)) for one in diff.files)
        return Diff(tuple(files), diff.files_cut)
    return None


@in_callers_process
def _without_known_secrets(top: Path, found: Evidence, basis: Basis) -> Diff:
    paths = sorted(found.changed)[: limits.DIFF_FILES]
    after = objects.files_at(top, found.head) | found.files
    before = _before(top, found, basis, paths)
    private = {git.printable(name) for name in prepared.read(top).copies}
    compared = _compared(top, before, after, found)
    shown = [replace(one, text="", omitted="secret") if one.path in private else one for one in compared]
    files = patches.within_limit(shown)
    masker = masking.Masker(commands.secrets_of(top, []))

    def hide(text: str) -> str:
        return (masker.feed(text.encode()) + masker.rest()).decode(errors="replace")

    return Diff(tuple(patches.masked(one, hide) for one in files), len(found.changed) - len(paths))


def _before(top: Path, found: Evidence, basis: Basis, paths: list[str]) -> dict[str, str]:
    """Give each file as it would be without the work."""
    before = {path: found.changed[path] for path in paths}
    if not (found.landing and found.landing.state == "merged"):
        # Where a conflict was settled wholly for the other side, nothing of the work is left to show.
        before |= foundations.newer_versions(top, found.head, before, basis)
    # Of a file that was uncommitted at the start, git has only the hash.
    base = basis.base
    doubtful = [path for path in paths if base and path in base.files and _is_a_blob(before[path])]
    known = _sizes(top, [before[path] for path in doubtful])
    if base and (lost := [path for path in doubtful if before[path] not in known]):
        committed = objects.files_at(top, base.head)
        before |= {path: committed.get(path, GONE) for path in lost}
    return before


def _is_a_blob(entry: str) -> bool:
    return entry.startswith(("100", "120"))


def _sizes(top: Path, entries: list[str]) -> dict[str, int]:
    """The size of each blob that the repository has, by its mode and hash."""
    hashes = {entry: entry.split()[1] for entry in entries if _is_a_blob(entry)}
    printed = objects.must(top, "cat-file", "--batch-check", lines=set(hashes.values())) if hashes else ""
    sizes = {row[0]: int(row[2]) for row in map(str.split, printed.splitlines()) if row[1] == "blob"}
    return {entry: sizes[name] for entry, name in hashes.items() if name in sizes}


def _compared(top: Path, before: dict[str, str], after: Mapping[str, str], found: Evidence) -> list[FileDiff]:
    after = {path: after.get(path, GONE) for path in before}
    sizes = _sizes(top, [*before.values(), *after.values()])
    on_disk = {path for path in before if path in found.files and _is_a_blob(after[path]) and after[path] not in sizes}
    sizes |= {after[path]: (top / path).lstat().st_size for path in on_disk}
    weights = {path: max(sizes.get(before[path], 0), sizes.get(after[path], 0)) for path in before}
    compared, named = [], []
    room = _MOST_COMPARED_BYTES
    for path in sorted(before, key=weights.__getitem__):
        room -= weights[path]
        if room >= 0 and weights[path] <= limits.DIFF_FILE_BYTES:
            compared.append(path)
        else:
            change: Change = "added" if before[path] == GONE else "deleted" if after[path] == GONE else "changed"
            named.append(FileDiff(path, change, omitted="large"))
    old = {path: before[path] for path in compared}
    new = {path: after[path] for path in compared if path not in on_disk}
    printed = _patch(top, old, new, [path for path in compared if path in on_disk])
    return sorted([*patches.read(printed), *named], key=lambda one: one.path)


def _patch(top: Path, old: dict[str, str], new: dict[str, str], on_disk: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        apart = snapshot.scratch_environment(top, Path(scratch))

        def run(*arguments: str, lines: list[str] | None = None, index: str = "old") -> bytes:
            given = b"".join(os.fsencode(line) + b"\0" for line in lines or ())
            environment = apart | {"GIT_INDEX_FILE": str(Path(scratch, index))}
            return git.raw_output(top, *snapshot.SCRATCH_SETTINGS, *arguments, stdin=given, environment=environment)

        def tree(index: str, files: dict[str, str], added: list[str]) -> str:
            # After its hash, a submodule's entry may tell of what is uncommitted in it.
            rows = [f"{' '.join(entry.split()[:2])}\t{path}" for path, entry in files.items() if entry != GONE]
            if rows:
                run("update-index", "-z", "--index-info", lines=rows, index=index)
            if added:
                run("update-index", "--add", "-z", "--stdin", lines=added, index=index)
            return run("write-tree", index=index).decode().strip()

        trees = tree("old", old, []), tree("new", new, on_disk)
        return run("-c", "diff.suppressBlankEmpty=false", "diff-tree", *patches.OPTIONS, *trees)
