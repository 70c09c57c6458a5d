"""Describing changes so that they can be recognised after a rebase or a squash, without their commits."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from afterchat.content.git import GONE
from afterchat.domain import landing, limits
from afterchat.domain.landing import FileChange, Work
from afterchat.local import objects


def of_changes(
    top: Path, before: Mapping[str, str], after: Mapping[str, str], on_disk: Collection[str] = ()
) -> dict[str, FileChange]:
    """Describe the files in `before`. Those `on_disk` are not committed, so the repository has no blob of them."""
    # A backslash stands for a byte that is not UTF-8, and git could not be asked for that name.
    paths = sorted(path for path in before if "\\" not in path)[: limits.RECOGNISED_FILES]
    stored = objects.texts(top, [blob for path in paths for blob in (before[path], after.get(path, GONE))])
    found = {}
    for path in paths:
        change = FileChange(before[path], after.get(path, GONE))
        old = b"" if change.before == GONE else stored.get(change.before)
        new = objects.text_on_disk(top / path) if path in on_disk else stored.get(change.after)
        if old is not None and new is not None:
            were, are = _lines(old), _lines(new)
            change = replace(change, added=_longest(are - were), removed=_longest(were - are))
        found[path] = change
    return found


def between(top: Path, start: str, head: str) -> Work:
    """Describe all that a commit has changed since an earlier one."""
    then, now = objects.files_at(top, start), objects.files_at(top, head)
    before = {path: then.get(path, GONE) for path in then.keys() | now.keys() if then.get(path) != now.get(path)}
    return Work(head, True, of_changes(top, before, now), start, of_commits(top, head, [start]), committed(top, head))


def completed(top: Path, work: Work) -> Work:
    """Fill in what a finish did not record, if this clone has its commit."""
    if any(one.added or one.removed for one in work.files.values()):
        return work
    if not (work.is_committed and objects.existing(top, [work.head])):
        return work
    before = {path: one.before for path, one in work.files.items()}
    return replace(work, files=of_changes(top, before, objects.files_at(top, work.head, before)))


def of_commits(top: Path, head: str, without: Iterable[str]) -> tuple[str, ...]:
    found = tuple(digest for _, digest, _ in _commits(top, [head, *(f"^{one}" for one in without)]))
    return found if len(found) <= landing.MOST_COMMITS else ()


def committed(top: Path, head: str | None) -> int:
    return int(objects.ask(top, "log", "-1", "--format=%ct", head, "--") or 0) if head else 0


def of_copies(top: Path, revisions: list[str], after: int) -> dict[str, str]:
    """Map digests to the commits that were made after that time, as a rebase or a cherry-pick makes them again."""
    return {digest: commit for commit, digest, time in _commits(top, revisions) if time > after}


def _commits(top: Path, revisions: list[str]) -> list[tuple[str, str, int]]:
    printed = objects.must(top, "log", "--no-merges", "-z", "--format=%H %ct %at %ae %s", *revisions, "--")
    found = []
    for row in filter(None, printed.split("\0")):
        commit, time, kept = row.split(" ", 2)
        found.append((commit, _digest(kept.encode(errors="replace")), int(time)))
    return found


def line_digests(text: bytes) -> set[str]:
    return set(map(_digest, _lines(text)))


def _lines(text: bytes) -> set[bytes]:
    # Without what a formatter, or another system's line ends, would change.
    return {b"".join(line.split()).rstrip(b",;") for line in text.replace(b"'", b'"').splitlines()} - {b""}


def _longest(lines: set[bytes]) -> tuple[str, ...]:
    return tuple(map(_digest, sorted(lines, key=lambda line: (-len(line), line))[: landing.MOST_LINES]))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]
