"""The values in a JSON Lines file, a JSON array or a run of indented objects, each with its line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_BETWEEN = re.compile(r"[\s,\[\]\ufeff\x1a]*")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_decoder = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Unreadable:
    reason: str


def values(text: str) -> Iterator[tuple[int, object]]:
    """A damaged line gives an `Unreadable`, and the lines after it are read as usual."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    number, counted, at, line_end = 1, 0, 0, -1
    while (at := _skip(text, at)) < len(text):
        number, counted = number + text.count("\n", counted, at), at
        if at > line_end:
            line_start, line_end = at, end if (end := text.find("\n", at)) >= 0 else len(text)
            line = text[line_start:line_end]
        try:
            # Reading within the line keeps a damaged one from swallowing the next, and its error cheap to make.
            if line_end - at < 80 and text[at:line_end].strip() == "{":
                value, after = _decoder.raw_decode(text, at)
            else:
                value, after = _decoder.raw_decode(line, at - line_start)
                after += line_start
        except (ValueError, RecursionError) as error:
            yield number, Unreadable(fault(line, error))
            at = line_end
            continue
        if _NOT_UTF8.search(text, at, after):
            value = Unreadable("it is not UTF-8; save the file as UTF-8, or pass --encoding")
        elif not isinstance(value, dict):
            value, after = Unreadable("it is not a JSON object"), line_end
        yield number, value
        at = after


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _BETWEEN.match(text, at)) else at


def fault(line: str, error: Exception) -> str:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>", "|||||||")):
        return "it is a git conflict marker"
    return f"it is not valid JSON ({error.msg if isinstance(error, json.JSONDecodeError) else 'too deep or too long'})"
