"""What the readers of a decision log share: its lines, and one decision found in them."""

import re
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
NUMBER = re.compile(r"(\d{1,3})[.)] ")
PLACEHOLDER = re.compile(r"\W*|\[[^\[\]]*\]|<[^<>]*>|\{.*\}")
DECISIONS_HEADING = re.compile(
    r"[\W\d]*(?:\w+ ){0,2}(?:d[eé]cisions(?: log)?|decision log|decisiones|decisões|entscheidungen|решения)\W*", re.I
)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_SPELLED_DATE = re.compile(rf"\b(?:{_MONTH} \d\d?,?|\d\d? {_MONTH}) 20\d\d\b")
_ASIDE = re.compile(
    rf"(?:{adr_words.CONTEXT})|(?:\w+ )?(?:template|examples?|format|options|alternatives)(?: considered)?"
    r"|purpose|overview|introduction|how to (?:use|read|add)\b.*|legend|glossary|references|links|see also"
    r"|(?:open )?action items|actions|attendees|participants|agenda|(?:revision|version|document|change) history"
    r"|change ?log|revisions|next steps|follow.?ups?|to.?dos?",
    re.I,
)
_COMMENT = re.compile(r"<!--.{0,2000}?-->", re.S)


class Line(NamedTuple):
    # Code and comments are blanked.
    text: str
    # The headings that it is under, the nearest first.
    above: list[str]
    # False under a heading such as Template or Action items.
    may_decide: bool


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
    may_decide = True
    for whole, is_code in prose.marked(text):
        shown = "" if is_code else whole[:LINE_CHARS].replace("\xa0", " ").rstrip()
        if heading := HEADING.match(shown):
            level = len(heading[1])
            headings = [*(one for one in headings if one[0] < level), (level, heading[2])]
            above = [name for _, name in reversed(headings)]
            may_decide = not is_aside(heading[2])
        lines.append(Line(shown, above, may_decide))
    return lines


def date_in(text: str) -> str:
    found = DATE.search(text) or _SPELLED_DATE.search(text)
    return found[0] if found else ""


def is_aside(heading: str) -> bool:
    """Whether what stands under this heading is something other than decisions."""
    return bool(_ASIDE.fullmatch(" ".join(adr_words.words_of(heading))))
