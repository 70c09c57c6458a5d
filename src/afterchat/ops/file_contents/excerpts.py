"""What one answer shows of a file: as many lines as fit, or a picture."""

import base64
import time
from pathlib import Path

from afterchat.content import isolated
from afterchat.content.matching import matches
from afterchat.content.text import Text, shown, whole_characters
from afterchat.content.unreadable import Unreadable
from afterchat.domain import citations, limits
from afterchat.schemas.files import Excerpt, Line, Picture
from afterchat.store.models import Part
from afterchat.store.texts import Lines

# The rest is for a heading and a last line, which name the member twice.
ROOM = limits.RESULT_CHARS - 4000
_PAGE_MARK = 16
_FINDING_S = 20
_MOST_FOUND = 100
_AROUND = 300
_SCALE_S = 20


def read(lines: Lines, start: int, end: int) -> tuple[list[Line], int]:
    """The lines from `start`, and the offset that they reach."""
    data = lines.text.read(start, min(end, start + 4 * ROOM))
    found: list[Line] = []
    number = lines.line_at(start)
    room = ROOM
    at = 0
    while at < len(data):
        raw = data[at : data.find(b"\n", at) + 1 or len(data)]
        page = lines.page_at(start + at)
        room -= len(str(number)) + 3
        if not found or page != found[-1].page:
            room -= _PAGE_MARK
        if len(shown(raw)) > room:
            if found:
                break
            raw = raw.decode(errors="surrogateescape")[:room].encode(errors="surrogateescape")
        words = shown(raw).removesuffix("\n")
        room -= len(words)
        at += len(raw)
        goes_on = not raw.endswith(b"\n") and start + at < lines.part.end
        found.append(Line(number=number, page=page, text=words, goes_on=goes_on))
        number += 1
        if goes_on:
            break
    if found:
        found[0].starts_earlier = start > lines.part.start and lines.text.read(start - 1, start) != b"\n"
    return found, start + at


def find(text: Text, parts: list[Part], start: int, end: int, wanted: str) -> tuple[list[Line], int]:
    """The lines that hold `wanted`, and the offset up to which none is left out."""
    found: list[Line] = []
    room = ROOM
    deadline = time.monotonic() + _FINDING_S
    for part in parts:
        lines = Lines(text, part)
        shown_to = 0
        for first, last in matches(text, max(start, part.start), min(end, part.end), wanted):
            if time.monotonic() > deadline:
                return found, first
            if first < last and last > shown_to:
                line, shown_to = _around(lines, first, last)
                room -= len(line.text) + len(line.place or "") + 30
                if room < 0 or len(found) == _MOST_FOUND:
                    return found, first
                found.append(line)
    return found, end


def _around(lines: Lines, first: int, last: int) -> tuple[Line, int]:
    number = lines.line_at(first)
    line_start, line_end = lines.span(citations.Range("L", number, lines.line_at(last - 1)))
    start, end = max(line_start, first - _AROUND), min(line_end, last + 2 * _AROUND)
    data = whole_characters(lines.text.read(start, end))
    end = start + len(data)
    data = data.lstrip(bytes(range(0x80, 0xC0))) if start > line_start else data
    line = Line(
        number=number,
        page=lines.page_at(first),
        text=shown(data).removesuffix("\n").replace("\n", " "),
        starts_earlier=start > line_start,
        goes_on=end < line_end,
        place=citations.place(lines.part.name, lines.range_of(end - len(data), end)),
    )
    return line, end


def add_picture(result: Excerpt, source: Path, scratch: Path, page: int | None = None) -> None:
    """Add an image, or a PDF's page, at a size that a model takes."""
    try:
        scaled = isolated.scale(source, scratch / "picture", page, _SCALE_S)
    except Unreadable as error:
        result.notices.append(f"It cannot be shown as an image: {error}.")
        return
    result.picture = Picture(
        media_type=scaled.media_type,
        base64=base64.b64encode((scratch / "picture").read_bytes()).decode(),
        width=scaled.size[0],
        height=scaled.size[1],
        full_width=scaled.full_size[0],
        full_height=scaled.full_size[1],
    )
