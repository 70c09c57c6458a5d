"""Finding lines in a stored text, at the same cost anywhere in it."""

import re
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable
from typing import IO

# A text's marks are the number of newlines before each multiple of this. It is part of the stored format.
STRIDE = 64 * 1024
# A CI log's colour codes end in a letter, which would join the word after it.
COLOUR = r"\x1b\[[0-9;:]{0,60}[mK]"
_COLOURS = re.compile(COLOUR.encode())
_CUT_CHARACTER = re.compile(rb"(?:[\xc0-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xff][\x80-\xbf]{0,2})\Z")


def packed(marks: Iterable[int]) -> bytes:
    return b"".join(mark.to_bytes(4, "little") for mark in marks)


def shown(data: bytes) -> str:
    """Decode a text for reading and search. One that came as UTF-8 is stored with all its faults."""
    return _COLOURS.sub(b"", data).decode(errors="replace").replace("\r\n", "\n").replace("\0", "\ufffd")


def whole_characters(data: bytes) -> bytes:
    """Drop a last character of which only the start is there, unless it is all that there is."""
    cut = _CUT_CHARACTER.search(data, max(len(data) - 3, 1))
    return data[: cut.start()] if cut else data


class Text:
    def __init__(self, file: IO[bytes], marks: bytes) -> None:
        self.file = file
        self.marks = array("I", marks)
        if sys.byteorder == "big":
            self.marks.byteswap()

    def read(self, start: int, end: int) -> bytes:
        self.file.seek(start)
        return self.file.read(max(end - start, 0))

    def lines_before(self, offset: int) -> int:
        block = offset // STRIDE
        return self.marks[block] + self.read(block * STRIDE, offset).count(b"\n")

    def offset_after(self, lines: int) -> int:
        """Where the next line starts after so many, or the text's end."""
        if not lines:
            return 0
        block = bisect_left(self.marks, lines) - 1
        data = self.read(block * STRIDE, (block + 1) * STRIDE)
        wanted = lines - self.marks[block]
        split = data.split(b"\n", wanted)
        return block * STRIDE + len(data) - (len(split[-1]) if len(split) > wanted else 0)

    def stretch(self, start: int, end: int, most: int) -> bytes:
        """At most so many bytes, cut at a line's end if there is one, and else between words or characters."""
        data = self.read(start, min(end, start + most))
        if start + len(data) >= end:
            return data
        cut = data.rfind(b"\n") + 1 or data.rfind(b" ", most // 2) + 1
        return data[:cut] if cut else whole_characters(data)
