"""Opening a search hit on what matched.

A hit's link has a fingerprint of the match, not its words. So no text of a record stays in a browser's history or a
proxy's log, and the match is still found after the text around it has been edited.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from html import unescape
from itertools import accumulate, islice
from typing import NamedTuple

from django.utils.html import conditional_escape, escape, format_html
from django.utils.safestring import SafeString, mark_safe

from afterchat.search import analysis
from afterchat.web.text import links

_FINGERPRINT = re.compile(r"([0-9a-f]{1,5})-([0-9a-f]{1,3})-([0-9a-f]{1,8})")
# The page scrolls to the first of these.
_HIT = '<mark class="hit">{}</mark>'
_TAG = re.compile(r"(<[^>]*>)")
# How much of the text on each side of a match helps to find it in the rendered page.
_AROUND = 120
_MOST_PLACES_TRIED = 30


class Match(NamedTuple):
    text: str
    start: int
    end: int


# By the part of a page. A template may ask for any part, and gets None for all but one.
Matches = dict[str, Match | None]


def address(ref: str, match: str | None) -> str:
    letters = "".join((match or "").split())
    if not letters:
        return links.address(ref)
    return f"{links.address(ref)}?at={ord(letters[0]):x}-{len(letters):x}-{_checksum(letters):x}"


def _checksum(letters: str) -> int:
    return zlib.crc32(letters.encode(errors="replace"))


def find(fingerprint: str, text: str) -> Match | None:
    """Find the stretch of a text that has this fingerprint. Spaces and line ends do not count."""
    parts = _FINGERPRINT.fullmatch(fingerprint)
    if not parts:
        return None
    first, length, checksum = (int(part, 16) for part in parts.groups())
    letters = "".join(text.split())
    for start in re.finditer(re.escape(chr(first)), letters):
        at = start.start()
        if 0 < length <= len(letters) - at and _checksum(letters[at : at + length]) == checksum:
            own = list(islice(re.finditer(r"\S", text), at, at + length))
            return Match(text, own[0].start(), own[-1].end())
    return None


def among(fingerprint: str, texts: Mapping[str, str]) -> Matches:
    """Find the match in the first of these named texts that has it."""
    matches: Matches = defaultdict(lambda: None)
    for name, text in texts.items():
        matches[name] = find(fingerprint, text)
        if matches[name]:
            break
    return matches


def with_marks(text: str, spans: Iterable[tuple[int, int]], tag: str = _HIT) -> SafeString:
    """Escape a plain text, and mark these stretches of it."""
    parts, at = [], 0
    for start, end in spans:
        parts += [escape(text[at:start]), format_html(tag, text[start:end])]
        at = end
    return mark_safe("".join([*parts, escape(text[at:])]))


def marked(html: str, match: Match | None) -> SafeString:
    """Mark a match in the HTML that was made of its text. It may run across emphasis, links and a table's cells."""
    html = conditional_escape(html)
    if not match:
        return mark_safe(html)
    pieces = _TAG.split(html)
    texts = [unescape(piece) for piece in pieces[::2]]
    # A tag ends a word, as the Markdown that it was made of did.
    start, end = _as_rendered(" ".join(texts), match)
    offsets = accumulate((len(text) + 1 for text in texts), initial=0)
    for number, (offset, text) in enumerate(zip(offsets, texts, strict=False)):
        first, last = max(start - offset, 0), min(end - offset, len(text))
        # Between two tags of a table or a list, only white space may stand.
        if first < last and (text.strip() or "\n" not in text):
            pieces[2 * number] = with_marks(text, [(first, last)])
    return mark_safe("".join(pieces))


def _as_rendered(shown: str, match: Match) -> tuple[int, int]:
    """Find a match in the rendered text, which lacks some of the source's words, such as a link's address."""
    origin = max(match.start - _AROUND, 0)
    around = list(analysis.spans(match.text[origin : match.end + _AROUND]))
    own = [n for n, (at, word) in enumerate(around) if match.start - len(word) < origin + at < match.end]
    rendered = list(analysis.spans(shown))
    places = _aligned([word for _, word in around], own, [word for _, word in rendered])
    if not own or not places:
        return 0, 0
    # Where none of its words is shown, the word before it says where it is.
    found = [places[n] for n in own if n in places] or [places[min(places, key=lambda n: abs(n - own[0] + 0.5))]]
    last_at, last_word = rendered[found[-1]]
    return rendered[found[0]][0], shown.index(last_word, last_at) + len(last_word)


def _aligned(words: list[str], own: list[int], rendered: list[str]) -> dict[int, int]:
    """Say for each of some words which rendered word it is. They are looked for where the rarest of them stands."""
    counts = Counter(rendered)
    shared = [number for number, word in enumerate(words) if counts[word]]
    if not shared:
        return {}
    anchors = {min(shared, key=lambda number: counts[words[number]])}
    # The rarest may be in an address here, and in the open only elsewhere. So the match's own rarest is tried too.
    if own_shared := [number for number in own if counts[words[number]]]:
        anchors.add(min(own_shared, key=lambda number: counts[words[number]]))
    tries = []
    for anchor in sorted(anchors):
        places = (at for at, word in enumerate(rendered) if word == words[anchor])
        for at in islice(places, _MOST_PLACES_TRIED):
            first = max(at - anchor, 0)
            nearby = rendered[first : at - anchor + len(words)]
            blocks = SequenceMatcher(None, words, nearby, autojunk=False).get_matching_blocks()
            tries.append({one.a + n: first + one.b + n for one in blocks for n in range(one.size)})
    return max(tries, key=len)
