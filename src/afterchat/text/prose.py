"""The parts of a Markdown text that are not code."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})(.*)")
_CODE = re.compile(r"``[^`]{1,1000}``|`[^`]{1,1000}`")


def marked(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is in a block of code."""
    fence = ""
    for line in text.split("\n"):
        if (mark := _FENCE.match(line)) and "`" not in mark[2]:
            if not fence:
                fence = mark[1]
            elif mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
            yield line, True
        else:
            yield line, bool(fence)


def lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines outside blocks of code, numbered from 0, and without spans of code."""
    for number, (line, is_code) in enumerate(marked(text)):
        if not is_code:
            yield number, _CODE.sub(" ", line)
