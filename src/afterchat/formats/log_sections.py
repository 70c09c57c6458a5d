"""The decisions in a log's sections, told from the chapters around them and the parts inside them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from afterchat.formats import adr_words, log_status
from afterchat.formats.adr_text import LINE_CHARS
from afterchat.formats.log_entries import (
    DECISIONS_HEADING,
    HEADING,
    KEY,
    NUMBER,
    PLACEHOLDER,
    REASONS,
    Line,
    LogEntry,
    date_in,
    is_aside,
)

# A paragraph that opens with an id in bold is below every heading.
_PARAGRAPH = 7
_BOLD_KEY = re.compile(rf"\*\*((?:{adr_words.PREFIX})[-_ #]*\d[^*]*)\*\*", re.I)
_PART = re.compile(
    rf"[\W\d]*(?:{adr_words.CONTEXT}|{adr_words.DECISION}|status|consequences|considered options)\W*", re.I
)
_REASONS = re.compile(rf"\W*(?:{REASONS})\W*", re.I)
_TITLED = re.compile(rf"\W*(?:{adr_words.DECISION})\W{{0,2}}: *\S", re.I)
_DECIDES = re.compile(rf"\W*(?:{adr_words.DECISION})(?: outcome)?\W*?(?::|$)", re.I)
_CLOSING_LABEL = re.compile(r"\((super[sc]eded by [^()]+)\)\W*$", re.I)
_STATUS = re.compile(rf"\W*{adr_words.STATUS}\W{{0,2}}:(.*)", re.I)


@dataclass(eq=False)
class Section:
    start: int
    end: int
    level: int
    heading: str
    # The headings that it is under, the nearest first.
    above: list[str] = field(default_factory=list)
    says_decision: bool = False
    has_status: bool = False

    @property
    def is_marked(self) -> bool:
        """Whether more than a number shows that it is a decision."""
        return bool(self.says_decision or KEY.match(self.heading) or date_in(self.heading))


def deciding(lines: list[Line]) -> list[Section]:
    """Find the sections that are decisions: those with an id, else those with a number, a date or "Decision:"."""
    sections = _candidates(lines)
    with_id = [one for one in sections if KEY.match(one.heading)]
    stated = [one for one in sections if one.says_decision]
    listed = [one for one in sections if NUMBER.match(one.heading) or date_in(one.heading)]
    for found in (with_id, stated, listed):
        levels = Counter(one.level for one in found)
        level = min((level for level, count in levels.items() if count > 1), default=0)
        if level:
            alike = set(found if found is with_id else stated + listed)
            return _from_level([one for one in sections if one in alike], level)
    return []


def stray(lines: list[Line]) -> list[Section]:
    """Find the sections with only a status, or the one with an id. They count where a log has no other decisions."""
    found = [one for one in _candidates(lines) if one.level > 1 and (one.has_status or KEY.match(one.heading))]
    level = min((one.level for one in found), default=0)
    return [one for one in found if one.level == level]


def _candidates(lines: list[Line]) -> list[Section]:
    return [one for one in _sections(lines) if not (_is_part(one) or _is_chapter(one))]


def _from_level(sections: list[Section], level: int) -> list[Section]:
    """Take those of one level, and the deeper ones outside them, since a long log does not keep to one level."""
    taken: list[Section] = []
    for section in sections:
        is_inside = bool(taken) and section.start < taken[-1].end
        if section.level == level or (section.level > level and section.is_marked and not is_inside):
            taken.append(section)
    return taken


def _sections(lines: list[Line]) -> list[Section]:
    sections: list[Section] = []
    unclosed: list[Section] = []
    end = len(lines)
    for number, line in enumerate(one.text for one in lines):
        if heading := HEADING.match(line):
            section = Section(number, end, len(heading[1]), heading[2])
        elif _BOLD_KEY.match(line):
            section = Section(number, end, _PARAGRAPH, line)
        else:
            if unclosed:
                unclosed[-1].says_decision |= bool(_DECIDES.match(line))
                unclosed[-1].has_status |= _is_status(line)
            continue
        while unclosed and unclosed[-1].level >= section.level:
            unclosed.pop().end = number
        if unclosed and _DECIDES.fullmatch(section.heading):
            unclosed[-1].says_decision = True
        section.above = [one.heading for one in reversed(unclosed)]
        is_a_part = any(NUMBER.match(one) or date_in(one) for one in section.above)
        section.says_decision = bool(_TITLED.match(section.heading)) and not is_a_part
        sections.append(section)
        unclosed.append(section)
    return sections


def _is_status(line: str) -> bool:
    status = _STATUS.match(line)
    return bool(status and adr_words.standing(adr_words.words_of(status[1])))


def _is_part(section: Section) -> bool:
    """Whether it belongs to one decision, as Rationale does, or what is numbered under it or under Options."""
    if any(map(_PART.fullmatch, [section.heading, *section.above[:-1]])):
        return True
    is_a_step = NUMBER.match(section.heading) and any(map(_REASONS.fullmatch, section.above))
    return bool(is_a_step or _REASONS.fullmatch(section.heading))


def _is_chapter(section: Section) -> bool:
    """Whether it is about the log, as "2. How to use this log" is, or a template for its entries."""
    if key := KEY.match(section.heading):
        title = section.heading[key.end() :].strip(" :.—–-")
        return bool(title and PLACEHOLDER.fullmatch(title))
    if section.says_decision or section.has_status or date_in(section.heading):
        return False
    name = NUMBER.sub("", section.heading, count=1)
    # "File format" is a topic like any other.
    is_topic = " " in name and name.lower().endswith(("format", "options", "template"))
    return not is_topic and bool(is_aside(name) or DECISIONS_HEADING.fullmatch(name) or log_status.of_group(name))


def entry(section: Section, source: list[str]) -> LogEntry:
    is_paragraph = section.level == _PARAGRAPH
    text = "\n".join(source[section.start if is_paragraph else section.start + 1 : section.end])
    text = text.strip().removesuffix("\n---").strip()
    heading, status = log_status.off_title(section.heading)
    if bold := _BOLD_KEY.match(heading):
        heading = bold[1]
    if closing := _CLOSING_LABEL.search(text[-LINE_CHARS:] if is_paragraph else ""):
        status = closing[1]
    return LogEntry(section.start, section.end, heading, text, section.above, date_in(heading), status)
