"""One message for a burst of notices, as a command or a webhook gets it."""

import re
from collections import Counter
from typing import Any

from afterchat import config
from afterchat.content.notifying import layout
from afterchat.domain import limits
from afterchat.domain.notifications import Kind, Notice
from afterchat.text.plurals import counted

# What a person must answer comes first, since a long burst is cut short.
_NOUNS: dict[Kind, str] = {
    "held": "held command",
    "question": "question",
    "night": "night report",
    "stop": "stopped run",
    "silence": "silence",
    "review": "review",
    "test": "test",
}
# Control characters, and those that reverse the direction of what follows.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def of(notices: list[Notice]) -> dict[str, Any]:
    notices = sorted(notices, key=lambda one: (list(_NOUNS).index(one.kind), one.time))
    server = config.served_at()
    base = server or f"http://127.0.0.1:{config.DEFAULT_PORT}"
    items = [_item(one, base, has_server=bool(server)) for one in notices[: limits.NOTIFY_ITEMS]]
    more = len(notices) - len(items)
    if len(notices) == 1:
        title = notices[0].headline
        url = items[0]["url"]
    else:
        counts = Counter(one.kind for one in notices)
        title = ", ".join(counted(count, _NOUNS[kind]) for kind, count in counts.items())
        url = f"{base}/"
    body = layout.body(items, more, url)
    return {"title": f"Afterchat: {title}", "body": body, "url": url, "items": items, "more": more}


def _item(notice: Notice, base: str, *, has_server: bool) -> dict[str, Any]:
    return {
        "kind": notice.kind,
        "ref": notice.ref,
        "time": notice.time.isoformat(),
        "headline": notice.headline,
        "text": _on_one_line(notice.text),
        "url": base + notice.path,
        "command": None if has_server else notice.command or None,
    }


def _on_one_line(text: str) -> str:
    """So that it cannot pass for a link or an item of ours."""
    line = " ".join(_UNSAFE.sub(" ", text[: 10 * limits.NOTIFY_TEXT_CHARS]).split())
    return line if len(line) <= limits.NOTIFY_TEXT_CHARS else line[: limits.NOTIFY_TEXT_CHARS - 1] + "…"
