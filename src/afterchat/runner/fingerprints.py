"""Knowing a `secret_env` again after a restart, without having stored it.

A command may have left one in a file, which must not reach a bundle. Its first bytes say where to look, and a digest
confirms it.
"""

import hashlib
import mmap
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from afterchat.runner.bundles import SHORTEST_CERTAIN

_FILE = "fingerprints"
_START_BYTES = 3


def salted_digest(folder: Path, secret: bytes) -> str:
    return hashlib.sha256(folder.name.encode() + secret).hexdigest()


def _noted(folder: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set((folder / _FILE).read_text().splitlines())
    return set()


def note(folder: Path, secrets: Iterable[bytes]) -> None:
    """Record the secrets' fingerprints. Call it before a command gets them."""
    long = {one.strip() for one in secrets if len(one.strip()) >= SHORTEST_CERTAIN}
    lines = {f"{one[:_START_BYTES].hex()} {len(one)} {salted_digest(folder, one)}" for one in long}
    if lines and folder.exists() and (new := lines - _noted(folder)):
        with (folder / _FILE).open("a") as file:
            # A line that a crash has cut must not spoil the next.
            file.writelines(f"\n{line}" for line in new)


def found_in(file: IO[bytes], folder: Path) -> set[bytes]:
    """The noted secrets that a file holds."""
    digests: dict[tuple[bytes, int], set[str]] = {}
    for line in _noted(folder):
        with suppress(ValueError):
            start, length, digest = line.split()
            digests.setdefault((bytes.fromhex(start), int(length)), set()).add(digest)
    found = set()
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for (first_bytes, size), wanted in digests.items():
            at = content.find(first_bytes, 0)
            while at >= 0:
                if salted_digest(folder, content[at : at + size]) in wanted:
                    found.add(content[at : at + size])
                at = content.find(first_bytes, at + 1)
    return found
