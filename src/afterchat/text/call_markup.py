"""The markup of a tool call at the end of one of its texts.

When a model closes an argument with the wrong tag, some clients pass on all that follows as part of that argument.
"""

import re
from collections.abc import Collection

_OPENING = r"<(?:\w+:)?parameter name=[\"']?(\w+)[\"']?>"
_CLOSING = re.compile(r"</[\w:]+>")
_LONGEST_ENDING = 200


def swallowed(name: str, text: str, missing: Collection[str]) -> list[str]:
    """Name the arguments that the text of the argument `name` ends with. `missing` are those that were not given."""
    if "<" not in text:
        return []
    closed = rf"</(?:{re.escape(name)}|(?:\w+:)?parameter)>\s*+(?:{_OPENING}|<(\w+)>)"
    position = backticks = 0
    for found in re.finditer(rf"{closed}|</\w+>\s*+{_OPENING}|{_OPENING}", text):
        backticks += text.count("`", position, found.start())
        position = found.start()
        after_closing, as_tag, _, unclosed = found.groups()
        if backticks % 2 == 0 and (after_closing or as_tag in missing or unclosed in missing):
            return _names(text[position:], missing)
    return []


def _names(rest: str, missing: Collection[str]) -> list[str]:
    tags = [tag for tag in re.finditer(rf"{_OPENING}|<(\w+)>", rest) if tag[1] or tag[2] in missing]
    last_value = rest[tags[-1].end() :].rstrip()
    closings = list(_CLOSING.finditer(last_value))
    # Words that go on after the markup are a text about it.
    if closings and closings[-1].end() < len(last_value):
        return []
    return list(dict.fromkeys(tag[1] or tag[2] for tag in tags))


def without_ending(name: str, text: str) -> str:
    """Take off the tags that end the call itself. No argument is lost behind those."""
    ending = rf"</(?:{re.escape(name)}|parameter)>\s*</invoke>\s*(?:</function_calls>\s*)?$"
    found = re.compile(ending).search(text, max(len(text) - _LONGEST_ENDING, 0))
    return text[: found.start()] if found else text
