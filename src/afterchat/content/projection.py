"""Output without its control codes, and where each of the remaining bytes stood."""

import re
from bisect import bisect_right
from itertools import accumulate

# Terminal codes. The last of them may be unfinished.
_ESCAPE = re.compile(
    rb"\x1b(?:\[[ -?]{0,200}+(?:[@-~]|\Z)|\][^\x07\x1b\n]{0,2000}+(?:\x07|\x1b\\|\x1b?\Z)|[ -/]{0,10}+(?:[0-~]|\Z))"
)
# It stands in for each byte of a code, so that all others keep their places.
_FILLER = b"\x1b"
_ERASED = re.compile(rb"[^\x08\x1b\n\r]\x1b{0,200}+\x08")
_MOST_ERASED = 32


def _filled(match: re.Match[bytes]) -> bytes:
    return _FILLER * len(match[0])


class Projection:
    """`text` is the data without terminal codes and `gaps`. With `erases`, a backspace takes a byte with it."""

    def __init__(self, data: bytes, gaps: bytes = b"", *, erases: bool = False) -> None:
        self.gaps = gaps + _FILLER
        self.filled = _ESCAPE.sub(_filled, data) if b"\x1b" in data else data
        for _ in range(_MOST_ERASED if erases and b"\b" in data else 0):
            self.filled, count = _ERASED.subn(_filled, self.filled)
            if not count:
                break
        self.text = self.filled.translate(None, self.gaps)
        self.runs: list[tuple[int, int]] = []
        self.starts: list[int] = []

    def place(self, at: int) -> int:
        """Where in the data the text's byte stood. The text's end is the end of its last byte."""
        if not self.runs:
            self.runs = [run.span() for run in re.finditer(b"[^%s]+" % re.escape(self.gaps), self.filled)] or [(0, 0)]
            self.starts = [0, *accumulate(stop - start for start, stop in self.runs[:-1])]
        run = bisect_right(self.starts, at) - 1
        return self.runs[run][0] + at - self.starts[run]

    def span(self, start: int, stop: int) -> tuple[int, int]:
        return self.place(start), self.place(stop - 1) + 1

    def place_of_last(self, count: int) -> int:
        """Where the last so many bytes of the text begin. In a flood, this is much quicker than `place`."""
        at = len(self.filled.rstrip(self.gaps))
        while count > 0 and at:
            at -= 1
            count -= self.filled[at] not in self.gaps
        return at
