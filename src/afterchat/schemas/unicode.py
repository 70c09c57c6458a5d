"""Unicode's normal forms, at a cost in line with a text's length."""

import re
import unicodedata
from typing import Literal

# Putting a run of combining marks in order takes quadratic time. A cut before an ASCII character changes nothing.
_AT_ONCE = 4000
_PIECE = re.compile(r".{1,1000}[^\x00-\x7f]{0,200}", re.DOTALL)


def in_form(form: Literal["NFC", "NFKC"], text: str) -> str:
    if len(text) < _AT_ONCE or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _PIECE.findall(text))
