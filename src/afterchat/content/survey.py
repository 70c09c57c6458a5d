"""What is known of a text once it is written: its lines, its digest, and any secrets in it."""

import hashlib
from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path

from afterchat.content import encodings, leaks
from afterchat.content.pack import Part
from afterchat.content.text import STRIDE, Text, packed

# Raise it when extraction gets better. Files that nothing has cited are then read again.
VERSION = 1
_OVERLAP = 1000


@dataclass
class Extracted:
    media_type: str
    why_no_text: str = ""
    parts: list[Part] = field(default_factory=list)
    # For each part, the lines of the text before it, and its own.
    lines: list[tuple[int, int]] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    # None where the file's bytes are its text.
    sha256: str | None = None
    size: int = 0
    # What each looks like, with its part's index and its line.
    secrets: list[tuple[str, int, int]] = field(default_factory=list)


def of(path: Path, media_type: str, parts: list[Part], *, is_source: bool) -> Extracted:
    result = Extracted(media_type, parts=parts)
    digest, newlines, tail = hashlib.sha256(), 0, b""
    secrets: dict[str, int] = {}
    with path.open("rb") as file:
        for piece in encodings.pieces(file):
            for at in range(0, len(piece), STRIDE):
                result.marks.append(newlines)
                newlines += piece.count(b"\n", at, at + STRIDE)
            for leak in leaks.find(tail + piece):
                secrets.setdefault(leak.kind, result.size - len(tail) + leak.start)
            if not is_source:
                digest.update(piece)
            result.size, tail = result.size + len(piece), piece[-_OVERLAP:]
        if result.size % STRIDE == 0:
            result.marks.append(newlines)
        text = Text(file, packed(result.marks))
        for part in parts:
            before = text.lines_before(part.start)
            # The last line need not end in a newline.
            result.lines.append((before, text.lines_before(part.end - 1) + 1 - before if part.end > part.start else 0))
        for kind, at in secrets.items():
            index = bisect_right(parts, at, key=lambda part: part.start) - 1
            result.secrets.append((kind, index, text.lines_before(at) + 1 - result.lines[index][0]))
    result.sha256 = None if is_source else digest.hexdigest()
    return result
