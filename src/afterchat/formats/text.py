"""A source's text may be UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and with any line endings.

A legacy encoding is guessed, and the report names the guess. If the guess is wrong, pass `--encoding`.
"""

import io
import json

from afterchat.content import encodings
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Invalid


def decode(content: bytes, *, is_json: bool) -> str:
    """Decode UTF-8, or what a byte order mark says. Other bytes become lone surrogates, for callers to name."""
    encoding = json.detect_encoding(content)
    # JSON begins with ASCII, so NULs there show UTF-16 or -32 without a mark. In other text they are just NULs.
    if encoding.endswith(("-le", "-be")) and not is_json:
        encoding = "utf-8"
    return content.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")


def readable(content: bytes, stated: str | None) -> tuple[str, str | None] | None:
    """Return the text with plain line ends, and what was guessed or lost on the way. None for what is not text."""
    if stated and not encodings.known(stated):
        raise Invalid(f"{quoted(stated)} is not an encoding. Give a name such as cp1250, cp1251 or shift_jis.")
    encoding = encodings.detect(io.BytesIO(content), encodings.known(stated or "") or "")
    if not encoding:
        return None
    warning = None
    try:
        text = content.decode(encoding)
    except UnicodeError:
        text = content.decode(encoding, "replace")
        warning = f"bytes that are not {encoding} became U+FFFD"
    if not (stated or encoding.startswith("utf")):
        warning = f"the file is not Unicode and was read as {encoding}; if the text looks wrong, pass --encoding"
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a"), warning
