"""Unicode's normal forms, at a cost in line with a text's length."""

import unicodedata
from collections.abc import Iterator
from typing import Literal

# Putting a run of combining marks in order takes quadratic time, so a longer run than any script needs is cut.
_PIECE, _MOST_MARKS = 1000, 200


def in_form(form: Literal["NFC", "NFKC"], text: str) -> str:
    if len(text) <= _PIECE or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _pieces(text))


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _PIECE
        while end < min(len(text), start + _PIECE + _MOST_MARKS) and _is_combining(text[end]):
            end += 1
        yield text[start:end]
        start = end


def _is_combining(character: str) -> bool:
    """Whether it is a mark, or the vowel or the final of a Korean syllable."""
    first = unicodedata.normalize("NFKD", character)[0]
    return unicodedata.category(first).startswith("M") or "\u1160" <= first <= "\u11ff"
