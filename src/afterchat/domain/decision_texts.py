"""Where a long text has its decision."""

import re

# Stands between a passage of a long note and its end.
ENDING = "[…] It ends:"
_HEADING = re.compile(r"(?im)^(?:#{1,6} *|\*\*)decision(?: outcome)?\b(?! drivers)")
_PASSAGE_CHARS, _ENDING_CHARS = 400, 1250
_SENTENCE_START = re.compile(r"\n|(?<=[.?!]) ")


def from_its_decision(text: str) -> str:
    """Give a record of a decision without the background that it begins with. Empty if it has no such heading."""
    heading = _HEADING.search(text)
    return text[heading.start() :] if heading else ""


def with_its_ending(passage: str, last: str) -> str:
    """Add how a discussion or a log came out. The passage that matches a problem is often a first, wrong attempt."""
    ending = last[-_ENDING_CHARS:]
    if (start := _SENTENCE_START.search(ending)) and start.end() < _ENDING_CHARS // 2:
        ending = ending[start.end() :]
    if passage in ending:
        return f"{ENDING}\n{ending}"
    shown = passage if len(passage) <= _PASSAGE_CHARS else f"{passage[:_PASSAGE_CHARS]}…"
    return f"{shown}\n{ENDING}\n{ending}"
