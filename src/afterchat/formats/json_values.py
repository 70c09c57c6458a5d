"""The values in a JSON Lines file, a JSON array or a run of indented objects, each with its line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_VALUE_START = re.compile(r"[^\s,\[\]\ufeff\x1a]")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_decoder = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Unreadable:
    reason: str


def values(text: str) -> Iterator[tuple[int, object]]:
    """Yield each value with its line. A damaged line gives an `Unreadable`, and spoils no other."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    number = 1
    counted = at = 0
    line_end = -1
    while first := _VALUE_START.search(text, at):
        at = first.start()
        number += text.count("\n", counted, at)
        counted = at
        if at > line_end:
            end = text.find("\n", at)
            line_start, line_end = at, len(text) if end < 0 else end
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
            value = Unreadable("it is not a JSON object")
            after = line_end
        yield number, value
        at = after


def fault(line: str, error: Exception) -> str:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>", "|||||||")):
        return "it is a git conflict marker"
    return f"it is not valid JSON ({error.msg if isinstance(error, json.JSONDecodeError) else 'too deep or too long'})"
