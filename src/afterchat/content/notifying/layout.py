"""A message's body, as plain text in which nothing that a user wrote acts as markup or calls anybody."""

import re
from collections.abc import Callable
from typing import Any

_SHOWN_WITH_TEXT = 3
_SHOWN = 8
_UNSEEN_GAP = "\u200b"
# These show text as it is, or pass it to a program.
_LITERAL = ("mailto", "json", "form", "xml", "ntfy", "gotify", "pover")
# These read Markdown in what Apprise sends them as plain text.
_MARKDOWN = ("discord", "mmost", "zulip")


def body(items: list[dict[str, Any]], more: int, url: str, escape: Callable[[str], str] = str) -> str:
    """Give one paragraph for each item. A long burst is cut short, so that it fits into one chat message."""
    paragraphs = []
    for number, item in enumerate(items[:_SHOWN]):
        # A single item's headline is the title.
        lines = [escape(item["headline"])] if len(items) > 1 else []
        if item["text"] and number < _SHOWN_WITH_TEXT:
            lines.append(escape(item["text"]))
        lines.append(item["url"])
        if item["command"]:
            lines.append(f"Or run: {item['command']}")
        paragraphs.append("\n".join(lines))
    if left := more + len(items[_SHOWN:]):
        paragraphs.append(f"And {left:,} more: {url}")
    return "\n\n".join(paragraphs)


def escape_for(scheme: str) -> Callable[[str], str]:
    if scheme.startswith(_LITERAL):
        return str
    return _without_markdown if scheme.startswith(_MARKDOWN) else _without_mentions


def _without_mentions(text: str) -> str:
    """Break up @channel, <!here> and [words](address), and tags, which Apprise unescapes again for Telegram."""
    return re.sub(r"([@<](?=\S)|\](?=\())", rf"\1{_UNSEEN_GAP}", text)


def _without_markdown(text: str) -> str:
    return re.sub(r"[\\*_~`|\[\]<>#]", r"\\\g<0>", _without_mentions(text))
