import re
from collections.abc import Collection, Iterator
from urllib.parse import quote

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from afterchat.domain import citations, refs

_ALWAYS = ("WS", "CRED", "RN")
_WITH_ENTRY = re.compile(rf"{refs.MENTION.pattern}(?:\.[1-9][0-9]{{0,8}}(?![A-Z0-9]))?", refs.MENTION.flags)


def address(ref: str) -> str:
    return f"/r/{quote(ref, safe=':')}"


def linked(text: str, keys: Collection[str]) -> SafeString:
    """Escape the text, and link each ref. UTF-8 has the form of one, so only those of these projects count."""
    parts, at = [], 0
    for start, end in _spans(text):
        if (ref := text[start:end]).partition("-")[0].upper() in (*keys, *_ALWAYS):
            parts += [escape(text[at:start]), format_html('<a class="ref" href="{}">{}</a>', address(ref), ref)]
            at = end
    return mark_safe("".join([*parts, escape(text[at:])]))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    found = citations.IN_TEXT.finditer(text) if "#" in text else ()
    cited = {one.start(): one.end() for one in found if (its := citations.parse(one[0])) and not its.may_be_prose}
    end = 0
    for one in _WITH_ENTRY.finditer(text):
        if one.start() >= end:
            end = cited.get(one.start(), one.end())
            yield one.start(), end
