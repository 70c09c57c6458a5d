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


def packed(marks: Iterable[int]) -> bytes:
    return b"".join(mark.to_bytes(4, "little") for mark in marks)


def shown(data: bytes) -> str:
    """As it is read and searched. A text that was UTF-8 already is stored as it came, faults and all."""
    return _COLOURS.sub(b"", data).decode(errors="replace").replace("\r\n", "\n").replace("\0", "\ufffd")


def whole_characters(data: bytes) -> bytes:
    """Without a character of which only the start is there."""
    for back in range(1, min(4, len(data) + 1)):
        if (byte := data[-back]) >= 0xC0:
            return data[:-back] if back < (2 if byte < 0xE0 else 3 if byte < 0xF0 else 4) and back < len(data) else data
        if byte < 0x80:
            break
    return data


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
        data, wanted = self.read(block * STRIDE, (block + 1) * STRIDE), lines - self.marks[block]
        split = data.split(b"\n", wanted)
        return block * STRIDE + len(data) - (len(split[-1]) if len(split) > wanted else 0)

    def stretch(self, start: int, end: int, most: int) -> bytes:
        """At most so many bytes, cut at a line's end if there is one, and else between words or characters."""
        data = self.read(start, min(end, start + most))
        if start + len(data) >= end:
            return data
        cut = data.rfind(b"\n") + 1 or data.rfind(b" ", most // 2) + 1
        return data[:cut] if cut else whole_characters(data)
