"""Secrets in a file's text: a new file that has one is refused, and a program's output is masked."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from afterchat.content import leaks, variables
from afterchat.content.masking import Masker
from afterchat.content.survey import Extracted
from afterchat.content.text import Text, packed
from afterchat.ops.core import screening
from afterchat.ops.core.access import Rights

# The sources of a file that a program has printed.
PRINTED = ("command", "output", "transcript")


def masked(output: Iterable[bytes]) -> Iterator[bytes]:
    # A command cannot be asked to print something else, and its output is needed as proof.
    masker = Masker([], tokens=True)
    yield from map(masker.feed, output)
    yield masker.rest()


def check(may: Rights, name: str, source: Path, text: Path, found: Extracted | None) -> None:
    """Refuse a file that holds a secret. If its text is not ready yet, the bytes are searched as they are."""
    if screening.is_overruled(may) or (found and not found.size):
        return
    path = text if found and found.sha256 else source
    places = [
        f"{_place(name, path, found, one.start)} has what looks like a secret ({one.kind})"
        for one in islice(leaks.in_file(path), screening.MOST_NAMED + 1)
    ]
    if not places and variables.is_env_file(name):
        lines = sorted({line for line, _ in variables.in_env_file(path)})
        places = [f"line {line} of {name} has what looks like a secret (a variable's value)" for line in lines]
    if places:
        raise screening.refusal(may, places, screening.FOR_A_FILE)


def _place(name: str, path: Path, found: Extracted | None, offset: int) -> str:
    if not found:
        return f"byte {offset:,} of {name}"
    index = bisect_right(found.parts, offset, key=lambda part: part.start) - 1
    with path.open("rb") as file:
        line = Text(file, packed(found.marks)).lines_before(offset) + 1 - found.lines[index][0]
    member = found.parts[index].name
    return f"line {line} of {member[:200]!r} in {name}" if member else f"line {line} of {name}"


def mask_late_text(found: Extracted, text: Path) -> None:
    """Mask the secrets in a text that was made after its file was accepted. Every offset and line stays."""
    if not found.sha256 or not found.size:
        return
    with text.open("r+b") as file:
        for leak in list(leaks.in_file(text)):
            file.seek(leak.start)
            lines = file.read(leak.end - leak.start).split(b"\n")
            file.seek(leak.start)
            file.write(b"\n".join(b"*" * len(line) for line in lines))
        file.seek(0)
        found.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
