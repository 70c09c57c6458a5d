"""Finding a literal in a stored text, as a reader sees it: across line ends, odd spaces and colour codes."""

import re
from collections.abc import Callable, Iterator

from afterchat.content.text import COLOUR, Text, whole_characters

_AT_ONCE = 1024 * 1024
_OVERLAP = 4096
# As letters, and as their UTF-8 bytes read one by one, before folding and after.
_SPACE = "[ \t\r\n\f\v\xa0\u2009\u202f]|[\xc2\xe2]\xa0|\xe2\x80[\x89\xaf]"


def matches(text: Text, start: int, end: int, wanted: str, *, any_case: bool = False) -> Iterator[tuple[int, int]]:
    """Yield each match's span in bytes, and now and then an empty one, which says how far the search has come.

    Case counts only where `wanted` is all capitals, so that ERROR does not find "errors=0".
    """
    fold = _folding(wanted, any_case)
    pattern = _pattern(fold(wanted))
    # Latin-1 is far quicker to decode and fold, and leaves ASCII as it is. But it cannot tell where a word ends.
    encoding = "latin-1" if wanted.isascii() and wanted == wanted.strip() else "utf-8"
    while start < end:
        yield start, start
        size = len(text.stretch(start, end, _AT_ONCE))
        data = text.read(start, min(start + size + _OVERLAP, end))
        letters = whole_characters(data).decode(encoding, "surrogateescape")
        counted, offset = 0, start
        for match in pattern.finditer(fold(letters)):
            offset += len(letters[counted : match.start(1)].encode(encoding, "surrogateescape"))
            if offset >= start + size:
                break
            counted = match.start(1)
            yield offset, offset + len(letters[counted : match.end(1)].encode(encoding, "surrogateescape"))
        if not size:
            return
        start += size


def spans_in(text: str, wanted: str, *, any_case: bool = False) -> list[tuple[int, int]]:
    """Find the same in a text that is at hand, and give each match's span in characters."""
    fold = _folding(wanted, any_case)
    return [match.span(1) for match in _pattern(fold(wanted)).finditer(fold(text))]


def _folding(wanted: str, any_case: bool) -> Callable[[str], str]:
    return str if wanted.isupper() and not any_case else _lower


def _pattern(wanted: str) -> re.Pattern[str]:
    colours = f"(?i:{COLOUR}){{0,4}}"
    gap = f"(?:{_SPACE}|(?i:{COLOUR})){{1,500}}+"
    words = (colours.join(map(re.escape, re.findall(r"\w+|\W", word))) for word in wanted.split())
    # A space at either end asks for a whole word there.
    before = r"(?:(?<!\w)|(?<=\dm))" if wanted[0].isspace() else ""
    after = r"(?!\w)" if wanted[-1].isspace() else ""
    return re.compile(f"{before}({gap.join(words)}){after}")


def _lower(text: str) -> str:
    """Fold case and keep the length, which İ in lower case would change."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("ё", "е")
