"""Lone surrogates, which a client sends when it cuts a text in the middle of an emoji."""

import re

_ANY = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)


def as_nuls(message: bytes) -> bytes:
    """The SDK answers one with a bare "Parse error". As a NUL it gets through, to a refusal that says where it is."""
    if not _ANY.search(message):
        return message
    return _ESCAPE.sub(lambda escape: rb"\u0000" if escape[1] else escape[0], message)
