"""Reading git's patch into a diff that may be stored: file by file, within the limit, and without secrets."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

from afterchat.content import variables
from afterchat.content.git import printable
from afterchat.domain import limits
from afterchat.domain.diffs import Change, FileDiff

# `read` takes what `git diff-tree` prints with these.
OPTIONS = ("-r", "-z", "--raw", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_CHANGES: dict[str, Change] = {"A": "added", "D": "deleted", "R": "renamed"}
_NO_MODE = "000000"


def read(printed: bytes) -> list[FileDiff]:
    listing, _, patch = printed.partition(b"\0\0")
    # A file that became a link has two patches under one heading.
    pieces = re.split(rb"(?m)^diff --git ", patch)[1:]
    patches = [list(same) for _, same in groupby(pieces, key=lambda piece: piece.partition(b"\n")[0])]
    return [_with_text(file, its) for file, its in zip(_listed(listing), patches, strict=True)]


def _listed(listing: bytes) -> Iterator[FileDiff]:
    words = (printable(word.decode(errors="surrogateescape")) for word in listing.split(b"\0") if word)
    for about in words:
        old_mode, new_mode, _, _, status = about.removeprefix(":").split()
        renamed_from = next(words) if status.startswith("R") else ""
        modes = f"{old_mode} to {new_mode}" if old_mode != new_mode and _NO_MODE not in (old_mode, new_mode) else ""
        yield FileDiff(next(words), _CHANGES.get(status[0], "changed"), renamed_from, modes)


def _with_text(file: FileDiff, patches: list[bytes]) -> FileDiff:
    hunks = b"".join(patch[patch.index(b"\n@@ ") + 1 :] for patch in patches if b"\n@@ " in patch)
    if b"\0" in hunks or (not hunks and any(b"\nBinary files " in patch for patch in patches)):
        return replace(file, omitted="binary")
    file = replace(file, added=hunks.count(b"\n+"), removed=hunks.count(b"\n-"))
    if hunks and any(variables.is_env_file(path.rpartition("/")[2]) for path in (file.path, file.renamed_from)):
        return replace(file, omitted="secret")
    return replace(file, text=hunks.decode(errors="replace").removesuffix("\n"))


def within_limit(files: list[FileDiff]) -> list[FileDiff]:
    """Cut the longest first, so that a generated file leaves room for the others."""
    room = limits.DIFF_BYTES
    fitted = {}
    for place, file in enumerate(sorted(files, key=lambda one: len(one.text))):
        data = file.text.encode()
        share = room // (len(files) - place)
        if len(data) > share:
            # At the end of a line, so that no secret is cut into a part that would not be recognised.
            kept = data[: share + 1].rpartition(b"\n")[0]
            lines_cut = data.count(b"\n", len(kept)) + (0 if kept else 1)
            file, data = replace(file, text=kept.decode(), lines_cut=lines_cut), kept
        room -= len(data)
        fitted[file.path] = file
    return [fitted[file.path] for file in files]


def masked(file: FileDiff, hide: Callable[[str], str]) -> FileDiff:
    """Mask a file's secrets. They are looked for without the marks in the margin, which would break up a key."""
    file = replace(file, path=hide(file.path), renamed_from=hide(file.renamed_from) if file.renamed_from else "")
    if not file.text:
        return file
    lines = file.text.split("\n")
    hidden = hide("\n".join(line[1:] for line in lines)).split("\n")
    if len(hidden) != len(lines):
        return replace(file, text="", lines_cut=0, omitted="secret")
    return replace(file, text="\n".join(line[:1] + rest for line, rest in zip(lines, hidden, strict=True)))
