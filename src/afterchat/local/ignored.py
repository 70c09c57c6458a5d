"""Finding the files of a run that git ignores. The verify command sees them, and a clone of the commit does not."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from afterchat.content import ignored_files
from afterchat.local import git, objects, prepared

_MOST_LOOKED_AT = 50_000
_MOST_NAMED = 100


def entries(top: Path) -> list[str]:
    """List what git ignores: files, and folders with a slash at their end."""
    listed = objects.ask(top, "status", "--porcelain", "--ignored=matching", "-unormal", "--no-renames", "-z") or ""
    return [row[3:] for row in listed.split("\0") if row.startswith("!! ")]


def of_a_run(top: Path, changed: Mapping[str, str], between: tuple[float, float], older: Collection[str]) -> list[str]:
    """Name those that were written `between` two times, or that a new rule hides. `older` are older than the run."""
    began, ended = between
    found = entries(top)
    new = _newly_ignored(top, found, changed)
    files = ((path, entry in new) for entry in found for path in _files(top, entry, is_new=entry in new))
    named = []
    # Any clone gets these in the same way.
    put_there = prepared.read(top)
    for path, is_new in islice(files, _MOST_LOOKED_AT):
        with suppress(OSError):
            status = (top / path).lstat()
            written = max(status.st_mtime, status.st_ctime)
            # An older file counts if git had it before, or if it has come here with its folder.
            is_of_the_run = began <= written or (is_new and git.printable(path) not in older)
            is_of_the_run = is_of_the_run and not put_there.is_untouched(path)
            if is_of_the_run and written < ended and ignored_files.may_be_work(path, is_newly_ignored=is_new):
                named.append(git.printable(path))
    return sorted(named)[:_MOST_NAMED]


def _newly_ignored(top: Path, found: list[str], changed: Mapping[str, str]) -> set[str]:
    asked = b"".join(os.fsencode(entry) + b"\0" for entry in found)
    printed = git.run(top, "check-ignore", "--verbose", "-z", "--stdin", stdin=asked) if found else ""
    rules = {source: blob for source, blob in changed.items() if source.endswith(".gitignore")}
    texts = objects.texts(top, rules.values())
    before = {source: texts.get(blob, b"").decode(errors="surrogateescape") for source, blob in rules.items()}
    return {entry for entry, is_new in ignored_files.by_new_rules(printed or "", before).items() if is_new}


def _files(top: Path, entry: str, *, is_new: bool) -> Iterator[str]:
    if not entry.endswith("/"):
        yield entry
        return
    if not ignored_files.is_worth_a_look(Path(entry).name, is_newly_ignored=is_new):
        return
    for folder, inner, names in os.walk(top / entry):
        # Another checkout, a virtual environment, or a cache that says that it is one.
        if {".git", "pyvenv.cfg", "CACHEDIR.TAG"} & {*inner, *names}:
            inner.clear()
            continue
        inner[:] = [name for name in inner if ignored_files.is_worth_a_look(name, is_newly_ignored=is_new)]
        yield from (Path(folder, name).relative_to(top).as_posix() for name in names)
