"""The bytes of a file that comes in a call's arguments, in pieces, so that no second whole copy is made."""

import base64
import re
from collections.abc import Iterable, Iterator

from afterchat.domain import limits
from afterchat.errors import Invalid, TooLarge

_DATA_URL = re.compile(r"\s*data:([\w.+/-]*)[^,]{0,200};base64,")
_PIECE_CHARS = 64 * 1024
_NOT_BASE64 = "base64 is not valid base64, or is cut short. Plain text goes in text."


def of_text(text: str) -> Iterator[bytes]:
    return _within_limit(piece.encode() for piece in _pieces(text, 0))


def of_base64(text: str) -> Iterator[bytes]:
    """Decode base64 that may be a data URL, be wrapped into lines, use the alphabet for URLs, or lack its padding."""
    prefix = _DATA_URL.match(text)
    return _within_limit(_decoded(_pieces(text, prefix.end() if prefix else 0)))


def media_type(base64_text: str) -> str:
    prefix = _DATA_URL.match(base64_text)
    return prefix[1] if prefix else ""


def _pieces(text: str, start: int) -> Iterator[str]:
    return (text[at : at + _PIECE_CHARS] for at in range(start, len(text), _PIECE_CHARS))


def _decoded(pieces: Iterable[str]) -> Iterator[bytes]:
    left = ""
    has_ended = False
    for piece in pieces:
        padded = "".join(piece.split())
        letters = padded.rstrip("=")
        if "=" in letters or (letters and has_ended):
            raise Invalid(_NOT_BASE64)
        has_ended = has_ended or letters != padded
        letters = left + letters
        whole = len(letters) - len(letters) % 4
        left = letters[whole:]
        yield _decode(letters[:whole])
    yield _decode(left + "=" * (-len(left) % 4))


def _decode(letters: str) -> bytes:
    try:
        return base64.b64decode(letters, altchars=b"-_", validate=True)
    except ValueError:
        raise Invalid(_NOT_BASE64) from None


def _within_limit(pieces: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > limits.INLINE_BYTES:
            size += sum(map(len, pieces))
            raise TooLarge(
                f"{limits.in_words(size)} is over the limit of {limits.in_words(limits.INLINE_BYTES)} for text and "
                "base64. Pass path or url instead."
            )
        yield piece
