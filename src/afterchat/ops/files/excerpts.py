"""As many of a text's lines as fit in one answer."""

import time
from collections.abc import Iterator

from afterchat.content.text import Text, shown, whole_characters
from afterchat.schemas import citations, limits
from afterchat.schemas.files import Line
from afterchat.store.models import Part
from afterchat.store.texts import Lines

# The rest is for a heading and a last line, which name the member twice.
ROOM = limits.RESULT_CHARS - 4000
_PAGE_MARK = 16
_SCANNED_AT_ONCE = 1024 * 1024
_FINDING_S = 20
_MOST_FOUND = 100
_AROUND = 300


def read(lines: Lines, start: int, end: int) -> tuple[list[Line], int]:
    """The lines from `start`, and the offset that they reach."""
    data = lines.text.read(start, min(end, start + 4 * ROOM))
    found: list[Line] = []
    number, room, at = lines.line_at(start), ROOM, 0
    while at < len(data):
        raw = data[at : data.find(b"\n", at) + 1 or len(data)]
        page = lines.page_at(start + at)
        room -= len(str(number)) + 3 + _PAGE_MARK * (not found or page != found[-1].page)
        if len(shown(raw)) > room:
            if found:
                break
            raw = raw.decode(errors="surrogateescape")[:room].encode(errors="surrogateescape")
        words = shown(raw).removesuffix("\n")
        room, at = room - len(words), at + len(raw)
        goes_on = not raw.endswith(b"\n") and start + at < lines.part.end
        found.append(Line(number=number, page=page, text=words, goes_on=goes_on))
        number += 1
        if goes_on:
            break
    if found:
        found[0].starts_earlier = start > lines.part.start and lines.text.read(start - 1, start) != b"\n"
    return found, start + at


def find(text: Text, parts: list[Part], start: int, end: int, wanted: str) -> tuple[list[Line], int]:
    """The lines that hold `wanted` in any letter case, and the offset up to which none is left out."""
    found: list[Line] = []
    room, deadline = ROOM, time.monotonic() + _FINDING_S
    for part in parts:
        lines = Lines(text, part)
        for offset, is_match in _matches(text, max(start, part.start), min(end, part.end), wanted):
            if time.monotonic() > deadline:
                return found, offset
            if is_match:
                line = _around(lines, offset)
                if (room := room - len(line.text) - len(line.place or "") - 30) < 0 or len(found) == _MOST_FOUND:
                    return found, offset
                found.append(line)
    return found, end


def _matches(text: Text, start: int, end: int, wanted: str) -> Iterator[tuple[int, bool]]:
    """Where it stands, at most once in what `_around` shows. Now and then, also how far the search has come."""
    needle, size = _lower(wanted), len(wanted.encode())
    while start < end:
        yield start, False
        data = text.stretch(start, end, _SCANNED_AT_ONCE)
        # Latin-1 is far quicker, and leaves ASCII as it is.
        encoding = "latin-1" if needle.isascii() else "utf-8"
        letters = data.decode(encoding, "surrogateescape")
        lowered = _lower(letters)
        at = counted = offset = 0
        while (at := lowered.find(needle, at)) >= 0:
            offset, counted = offset + len(letters[counted:at].encode(encoding, "surrogateescape")), at
            yield start + offset, True
            at = lowered.find("\n", at, at + _AROUND) + 1 or at + _AROUND // 4
        # In a line that is longer than a stretch, it may lie across the cut.
        is_cut = start + len(data) < end and not data.endswith(b"\n")
        start += len(whole_characters(data[: 1 - size or None])) if is_cut else len(data)


def _lower(text: str) -> str:
    """Of the same length, which one letter's lower case would change, and with one form of sigma."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _around(lines: Lines, offset: int) -> Line:
    line_start, line_end = lines.span(citations.Range("L", number := lines.line_at(offset), number))
    start, end = max(line_start, offset - _AROUND), min(line_end, offset + 2 * _AROUND)
    data = whole_characters(lines.text.read(start, end))
    words = shown(data.lstrip(bytes(range(0x80, 0xC0))) if start > line_start else data).removesuffix("\n")
    return Line(
        number=number,
        page=lines.page_at(offset),
        text=words,
        starts_earlier=start > line_start,
        goes_on=end < line_end,
        place=citations.place(lines.part.name, lines.range_of(start, end)),
    )
