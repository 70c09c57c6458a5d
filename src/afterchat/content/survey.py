"""What is known of a text once it is written: its lines and its digest."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from afterchat.content import encodings
from afterchat.content.pack import Part
from afterchat.content.text import STRIDE, Text, packed

# Raise it when extraction gets better. Files that nothing has cited are then read again.
VERSION = 2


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


def of(path: Path, media_type: str, parts: list[Part], *, is_source: bool) -> Extracted:
    result = Extracted(media_type, parts=parts)
    digest = hashlib.sha256()
    newlines = 0
    with path.open("rb") as file:
        for piece in encodings.pieces(file):
            for at in range(0, len(piece), STRIDE):
                result.marks.append(newlines)
                newlines += piece.count(b"\n", at, at + STRIDE)
            if not is_source:
                digest.update(piece)
            result.size += len(piece)
        if result.size % STRIDE == 0:
            result.marks.append(newlines)
        text = Text(file, packed(result.marks))
        for part in parts:
            before = text.lines_before(part.start)
            # The last line need not end in a newline.
            result.lines.append((before, text.lines_before(part.end - 1) + 1 - before if part.end > part.start else 0))
    result.sha256 = None if is_source else digest.hexdigest()
    return result
