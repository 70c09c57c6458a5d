"""The markup of a tool call at the end of one of its texts.

When a model closes an argument with the wrong tag, some clients pass on all that follows as part of that argument.
"""

import re
from collections.abc import Collection
from itertools import islice

_OPENING = r"<(?:\w+:)?parameter name=[\"']?(\w+)[\"']?>"
_MOST_TAGS = 100_000
_LONGEST_ENDING = 200


def swallowed(name: str, text: str, missing: Collection[str]) -> list[str]:
    """Name the arguments that the text of the argument `name` ends with. `missing` are those that were not given."""
    if "<" not in text:
        return []
    for found in islice(re.finditer(rf"(?:</([\w:]+)>\s*+)?(?:{_OPENING}|<(\w+)>)", text), _MOST_TAGS):
        closing, opened, plain = found.groups()
        is_own = closing == name
        if (opened and (is_own or opened in missing)) or (is_own and plain in missing):
            before, rest = text[: found.start()], text[found.start() :]
            is_in_code = before.count("`") % 2 == 1 and "`" in rest
            return [] if is_in_code else _names(rest, missing)
    return []


def _names(rest: str, missing: Collection[str]) -> list[str]:
    tags = [tag for tag in re.finditer(rf"{_OPENING}|<(\w+)>", rest) if tag[1] or tag[2] in missing]
    last = tags[-1]
    ends = rf"</(?:(?:\w+:)?(?:parameter|invoke|function_calls)|{last[1] or last[2]})>"
    value, *after = re.split(ends, rest[last.end() :])
    # Words that go on after the markup are a text about it, and other closing tags are a document's.
    if "".join(after).strip() or value.rstrip().endswith("/>"):
        return []
    return list(dict.fromkeys(tag[1] or tag[2] for tag in tags))


def without_ending(name: str, text: str) -> str:
    """Take off the tags that end the call itself. No argument is lost behind those."""
    ending = rf"</(?:{re.escape(name)}|parameter)>\s*</invoke>\s*(?:</function_calls>\s*)?$"
    found = re.compile(ending).search(text, max(len(text) - _LONGEST_ENDING, 0))
    return text[: found.start()] if found else text
