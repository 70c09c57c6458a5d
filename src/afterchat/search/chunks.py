"""Cutting a text into the passages that are searched."""

import re
from collections.abc import Iterator
from typing import NamedTuple

SIZE = 800
# From the best place to cut to the worst.
_BREAKS = (("\n",), (". ", "? ", "! ", "。", "। "), (" ",))
_LAST_NON_WORD = re.compile(r".*\W", re.DOTALL)
_LEAD = 60
_PART_OF_A_WORD = re.compile(r"^\w*\W")


class Passage(NamedTuple):
    text: str
    # With the last few words of the passage before, so that a phrase that lies across the cut is still found.
    indexed: str


def split(text: str) -> Iterator[Passage]:
    return (passage(text, start, end) for start, end in spans(text))


def passage(text: str, start: int, end: int) -> Passage:
    lead = _PART_OF_A_WORD.sub("", text[max(start - _LEAD, 0) : start])
    return Passage(text[start:end].strip(), lead + text[start:end])


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Each passage's start and end. A cut depends only on what precedes it, so an append keeps earlier passages."""
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= SIZE else _cut(text, start)
        if not text[start:end].isspace():
            yield start, end
        start = end


def _cut(text: str, start: int) -> int:
    for marks in _BREAKS:
        if (at := max(text.rfind(mark, start + SIZE // 2, start + SIZE) for mark in marks)) > 0:
            return at + 1
    # Lists, paths and minified data have no spaces, but they do have places between words.
    between = _LAST_NON_WORD.match(text, start + SIZE // 2, start + SIZE)
    return between.end() if between else start + SIZE
