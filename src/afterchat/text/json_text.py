"""JSON as it arrives, read so that a long text costs no more memory than it must."""

import codecs
import re

from pydantic_core import from_json

_ANY_SURROGATE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)
_BACKSLASH_OR_SURROGATE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][\da-f]{2}))", re.IGNORECASE)


def parse(text: bytes) -> object:
    """Parse, or raise ValueError. `json.loads` would first decode it all, at up to four bytes a character."""
    return from_json(surrogates_as_nuls(text.removeprefix(codecs.BOM_UTF8)), cache_strings="keys")


def surrogates_as_nuls(text: bytes) -> bytes:
    """Replace each lone surrogate, which a client sends when it cuts a text in the middle of an emoji.

    The parser answers one with a bare syntax error. As a NUL it gets through, to a refusal that says where it is.
    """
    if not _ANY_SURROGATE.search(text):
        return text
    fixed = bytearray()
    for escape in _BACKSLASH_OR_SURROGATE.finditer(text):
        if escape[1]:
            fixed = fixed or bytearray(text)
            fixed[escape.start(1) : escape.end(1)] = b"u0000"
    return bytes(fixed) if fixed else text


class ValueCounter:
    """Counts keys and values piece by piece, without making them. Each takes some 60 bytes once it is parsed."""

    def __init__(self) -> None:
        self.count = 0
        self._is_in_a_string = False
        self._open_escape = b""

    def feed(self, piece: bytes) -> None:
        plain = (self._open_escape + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._open_escape = b"\\" if plain.endswith(b"\\") else b""
        stretches = plain.split(b'"')
        outside = b"".join(stretches[1::2] if self._is_in_a_string else stretches[::2])
        # One of these stands before every key and value but the outermost.
        self.count += sum(map(outside.count, (b"[", b"{", b",", b":")))
        if len(stretches) % 2 == 0:
            self._is_in_a_string = not self._is_in_a_string
