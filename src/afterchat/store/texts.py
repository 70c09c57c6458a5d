"""Between a file's lines and pages, and the bytes of its stored text."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from afterchat.content.text import Text
from afterchat.domain import citations
from afterchat.domain.citations import NOUNS, Range
from afterchat.errors import Refused
from afterchat.store import checked_bytes
from afterchat.store.models import File, Part

# A passage whose lines have this much besides it is cited by its bytes.
_LONG_LINE = 4000


@contextmanager
def opened(file: File) -> Iterator[Text]:
    if not file.text_size:
        yield Text(io.BytesIO(), bytes(4))
        return
    with checked_bytes.path(file.text_sha256, file.text_size, file.record.ref, whole=False).open("rb") as stream:
        yield Text(stream, bytes(file.marks))


@dataclass
class Lines:
    """The lines and pages of one part. They count from 1, and offsets are in the file's whole text."""

    text: Text
    part: Part

    def line_at(self, offset: int) -> int:
        return self.text.lines_before(offset) - self.part.lines_before + 1

    def page_at(self, offset: int) -> int | None:
        return bisect_right(self.part.pages, offset) or None

    def start_of(self, unit: citations.Unit, number: int) -> int:
        if number > (self.part.lines if unit == "L" else len(self.part.pages)):
            return self.part.end
        if unit == "p":
            return int(self.part.pages[number - 1])
        return self.text.offset_after(self.part.lines_before + number - 1)

    def span(self, where: Range | None) -> tuple[int, int]:
        """The start and end offsets of a range that has been `fitted`."""
        if where is None:
            return self.part.start, self.part.end
        start, end = self.start_of(where.unit, where.first), self.start_of(where.unit, (where.last or 0) + 1)
        return (start + where.bytes[0] - 1, start + where.bytes[1]) if where.bytes else (start, end)

    def fitted(self, where: Range, ref: str, *, exactly: bool) -> Range:
        """Fit a range to the part. A read may ask for more than there is, but a citation must be `exactly` right."""
        noun = NOUNS[where.unit]
        total = self.part.lines if where.unit == "L" else len(self.part.pages)
        if not total:
            if where.unit == "p" and self.part.lines:
                raise Refused(f"{ref} has no pages. Go by its lines, 1 to {self.part.lines}.")
            raise Refused(f"{ref} has no {noun}s: {self.part.why_no_text or 'it is empty'}. Leave the range out.")
        if where.last is not None and where.last < where.first:
            raise Refused(f"The range {where} runs backwards. Put the lower number first.")
        first = max(total + where.first + 1 if where.first < 0 else where.first, 1)
        fitted = replace(where, first=first, last=total if where.last is None else min(max(where.last, 1), total))
        if first > total or (exactly and fitted != where):
            wrong = where.first if where.first > total or not where.first else where.last
            raise Refused(f"{ref} has {noun}s 1 to {total}, and no {noun} {wrong}. Read it, and use a range in that.")
        if where.bytes:
            start, end = self.span(Range(where.unit, first, first))
            first_byte, last_byte = where.bytes
            starts_in_line = 1 <= first_byte <= min(last_byte, end - start)
            if where.unit != "L" or not starts_in_line or last_byte > self.part.end - start:
                raise Refused(f"{ref} has no range {where}. Copy a citation of bytes as it was given.")
        return fitted

    def range_of(self, start: int, end: int) -> Range:
        """The lines that hold these bytes."""
        first, last = self.line_at(start), self.line_at(end - 1)
        line_start, line_end = self.span(Range("L", first, last))
        if start - line_start + line_end - end > _LONG_LINE:
            return Range("L", first, first, (start - line_start + 1, end - line_start))
        return Range("L", first, last)

    def place_of(self, start: int, end: int) -> str:
        """How a search cites a passage. A PDF's or a deck's page is what a person can look up; a sheet is not."""
        if end <= start:
            return citations.place(self.part.name)
        first, last = self.page_at(start), self.page_at(end - 1)
        if first and last and "spreadsheet" not in self.part.media_type:
            pages_start, pages_end = self.span(Range("p", first, last))
            if pages_end - pages_start <= 4 * _LONG_LINE:
                return citations.place(self.part.name, Range("p", first, last))
        return citations.place(self.part.name, self.range_of(start, end))
