"""What the readers of a decision log share: its lines, and one decision found in them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from afterchat.formats import adr_words
from afterchat.formats.adr_text import LINE_CHARS
from afterchat.text import prose

HEADING = re.compile(r"(#{1,6}) +(\S.*)")
KEY = re.compile(rf"\W*((?:{adr_words.PREFIX})[-_ #]*\d{{1,8}}(?:[.-]\d+)*[a-z]?)\b", re.I)
DATE = re.compile(r"\b\d{4}-[01]\d-[0-3]\d\b")
# The headings that explain one decision.
REASONS = (
    r"rationale|reason(?:s|ing)?|why|(?:implementation|implications?)(?:\W+details)?(?: \(\w+\))?|details|impact"
    r"|обоснование|детали реализации|理由|实现细节"
)
# A sentence that says only that the entry no longer holds.
REPLACED = re.compile(
    r"(?:^[-\s]*|[.;—–→] |~~ |\()[*_]*(?:(?:now |later )?(super[sc]eded(?: by [^.;()*]+|(?=[*_]*(?:[.,)]|$| on | \d))))"
    r"|since (replaced|reversed|reverted|super[sc]eded)(?=[.,)]| by ))",
    re.I,
)
_NO_DECISIONS = re.compile(
    rf"[\W\d]*(?:{adr_words.CONTEXT}|(?:\w+ )?(?:template|examples?|format|options|alternatives)(?: considered)?)\W*",
    re.I,
)
_COMMENT = re.compile(r"<!--.{0,2000}?-->", re.S)


class Line(NamedTuple):
    # Code and comments are blanked.
    text: str
    # The headings that it is under, the nearest first.
    above: list[str]

    @property
    def may_decide(self) -> bool:
        return not any(map(_NO_DECISIONS.fullmatch, self.above[:1]))


@dataclass(eq=False)
class LogEntry:
    start: int
    end: int
    heading: str
    text: str
    above: list[str] = field(default_factory=list)
    date: str = ""
    status: str = ""


def lines_of(text: str) -> list[Line]:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    lines = []
    headings: list[tuple[int, str]] = []
    above: list[str] = []
    for whole, is_code in prose.marked(text):
        shown = "" if is_code else whole[:LINE_CHARS].replace("\xa0", " ").rstrip()
        if heading := HEADING.match(shown):
            level = len(heading[1])
            headings = [*(one for one in headings if one[0] < level), (level, heading[2])]
            above = [name for _, name in reversed(headings)]
        lines.append(Line(shown, above))
    return lines


def date_in(text: str) -> str:
    found = DATE.search(text)
    return found[0] if found else ""


def replaced_in(texts: Iterable[str]) -> str:
    """Find the status in a sentence such as "Superseded by D-7"."""
    found = next(filter(None, map(REPLACED.search, texts)), None)
    return found[1] or found[2] if found else ""
