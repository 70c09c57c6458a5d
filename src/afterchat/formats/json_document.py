"""A whole JSON text, in which each object knows its line."""

import json
import json.scanner
import re
from typing import Any

from afterchat.errors import Refused
from afterchat.formats.draft import squashed

_MOST_DEPTH = 50
# Records can be counted only once all is parsed, and each object takes ten times its text in memory.
_MOST_AT_A_LEVEL = 1_000_000
_VALUE_START = re.compile(r"[^\s,\ufeff\x1a]")


class Located(dict[str, Any]):
    line = 1


def field(value: object, name: str) -> Any:
    """An object's field, in whatever letter case. `name` is squashed."""
    items = value.items() if isinstance(value, dict) else ()
    return next((item for key, item in items if squashed(key) == name), None)


def line_of(value: object, otherwise: int) -> int:
    return value.line if isinstance(value, Located) else otherwise


def require_few(count: int) -> None:
    if count > _MOST_AT_A_LEVEL:
        raise Refused(f"The file has over {_MOST_AT_A_LEVEL:,} objects and lists at one level. Import it in parts.")


def parse(text: str) -> list[Any]:
    """Parse one value, or several in a row, as a paginated answer has. Raises JSONDecodeError."""
    decoder: Any = json.JSONDecoder(strict=False)
    depth = counted = 0
    line = 1
    at_level = [0] * (_MOST_DEPTH + 1)

    def watched(parse_nested: Any) -> Any:
        def parse_one(start: tuple[str, int], *rest: Any) -> tuple[Any, int]:
            nonlocal depth, line, counted
            depth += 1
            if depth > _MOST_DEPTH:
                raise json.JSONDecodeError(f"it is nested over {_MOST_DEPTH} deep", text, start[1])
            at_level[depth] += 1
            require_few(at_level[depth])
            own_line = line = line + text.count("\n", counted, start[1])
            counted = start[1]
            value, end = parse_nested(start, *rest)
            depth -= 1
            if isinstance(value, dict):
                value = Located(value)
                value.line = own_line
            return value, end

        return parse_one

    decoder.parse_object, decoder.parse_array = watched(decoder.parse_object), watched(decoder.parse_array)
    # Only the scanner written in Python tells where an object begins.
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    values, at = [], 0
    while first := _VALUE_START.search(text, at):
        try:
            value, at = decoder.raw_decode(text, first.start())
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise json.JSONDecodeError("a number is too long", text, first.start()) from None
        values.append(value)
    return values
