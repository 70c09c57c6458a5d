"""One file with many decisions, such as DECISIONS.md. Each has its own status, so each becomes a record."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from afterchat.formats import adr_text, adr_words, list_names, log_lists, log_tables
from afterchat.formats.adr_text import LINE_CHARS
from afterchat.formats.documents import SUFFIXES, Document, File
from afterchat.formats.draft import squashed
from afterchat.formats.list_items import plain, shortened
from afterchat.formats.log_entries import DATE, HEADING, KEY, REASONS, Line, LogEntry, date_in, lines_of

_NAME = re.compile(r"adrs?|(?:(?:architecture|design)[-_])?decisions|decisions?[-_]?log", re.I)
# A paragraph that opens with an id in bold is below every heading.
_PARAGRAPH = 7
_BOLD_KEY = re.compile(rf"\*\*((?:{adr_words.PREFIX})[-_ #]*\d[^*]*)\*\*", re.I)
_NUMBER = re.compile(r"(\d{1,3})[.)] ")
_PART = re.compile(
    rf"[\W\d]*(?:{adr_words.CONTEXT}|{adr_words.DECISION}|status|consequences|considered options)\W*", re.I
)
_REASONS = re.compile(rf"\W*(?:{REASONS})\W*", re.I)
_TITLED = re.compile(rf"\W*(?:{adr_words.DECISION})\W{{0,2}}: *\S", re.I)
_SUPERSEDES = re.compile(
    rf"(?:[.;] |\()[*_]*supersedes:?[*_]* ((?:{adr_words.PREFIX})[- ]?\d+)[*_]*(?:[.;)]|$)", re.I | re.M
)
_DECIDES = re.compile(rf"\W*(?:{adr_words.DECISION})(?: outcome)?\W*?(?::|$)", re.I)
_LABEL = re.compile(r"[(\[]([^()\[\]]+)[)\]]|\s[—–-] ((?:super[sc]eded|deprecated|rejected)\b[^—–()]*)$", re.I)
_CLOSING_LABEL = re.compile(r"\((super[sc]eded by [^()]+)\)\W*$", re.I)
_EMPTY_TABLE = re.compile(r"^[^|\n]*\|.*\n(?=.*-)(?=.*\|)[-:| ]+$(?!\n.*\|)", re.M)
_GROUP = re.compile(r"\W*(\w+)(?: (?:decisions|questions|ideas|alternatives|adrs))?\W*", re.I)


@dataclass(eq=False)
class _Section:
    start: int
    end: int
    level: int
    heading: str
    # The headings that it is under, the nearest first.
    above: list[str] = field(default_factory=list)
    says_decision: bool = False


def is_named_so(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES and bool(_NAME.fullmatch(path.stem))


def split(log: Document) -> list[Document]:
    """Give a log's decisions, and the log with its other text if it has any. Any other file stays whole."""
    lines = log.body.split("\n")
    entries = _entries(lines_of(log.body), lines) if is_named_so(log.path) else []
    if not entries:
        return [log]
    names: Counter[str] = Counter()
    decisions = [_decision(log, entry, names) for entry in entries]
    taken = _taken(entries)
    rest = [line for number, line in enumerate(lines) if number not in taken]
    log.body = log.given[" body"] = _EMPTY_TABLE.sub("", "\n".join(rest))
    has_text = any(re.match(r"(?!#)\W*\w", line) for line in log.body.split("\n"))
    return [log, *decisions] if has_text or log.rest else decisions


def _entries(lines: list[Line], source: list[str]) -> list[LogEntry]:
    sections = _deciding(_sections(lines))
    rows = log_tables.rows(lines, source)
    are_chapters = not any(one.says_decision or KEY.match(one.heading) or date_in(one.heading) for one in sections)
    if are_chapters and _taken(sections) & _taken([row.entry for row in rows]):
        sections = []
    entries = [_from_section(section, source) for section in sections]
    entries += log_lists.under_decision_headings(lines, source, _taken(entries))
    taken = _taken(entries)
    rows = [row for row in rows if row.entry.start not in taken]
    entries += _join_index(rows, entries) if entries else [row.entry for row in rows]
    # Beside sections or a table, a list is an index or a remark.
    if not (sections or rows):
        entries += log_lists.in_lists(lines, source, taken)
    return sorted(entries, key=lambda entry: entry.start)


def _taken(parts: Sequence[LogEntry | _Section]) -> set[int]:
    return {number for part in parts for number in range(part.start, part.end)}


def _join_index(rows: list[log_tables.Row], sections: list[LogEntry]) -> list[LogEntry]:
    """Give each section the date and status of its row. Return the rows that have no section."""
    by_id = {_id_in(section.heading): section for section in sections}
    rows = [row for row in rows if _id_in(row.entry.heading) and row.id]
    alone = []
    for row in rows:
        section = by_id.get(_id_in(row.entry.heading))
        if not section:
            alone.append(row.entry)
            continue
        own = section.text.replace("*", "").split("\n")
        if not adr_text.value(own, adr_words.DATE):
            section.date = row.entry.date or section.date
        # People bring either of the two up to date, and a decision does not come back into force.
        status = " ".join(adr_text.value(own, adr_words.STATUS))
        if not status or (_is_put_aside(row.entry.status) and not _is_put_aside(status)):
            section.status = section.status or row.entry.status
    # If no id is shared, the table may name the same decisions in another way.
    return alone if len(alone) < len(rows) else []


def _is_put_aside(status: str) -> bool:
    return adr_words.standing(adr_words.words_of(status)) in ("rejected", "deprecated", "superseded")


def _id_in(heading: str) -> str:
    """Give the digits of the id that opens it, so that 7, D-007 and ADR 7 are the same."""
    found = KEY.match(heading) or _NUMBER.match(heading)
    return re.sub(r"^\D*0*(?=\d)", "", squashed(found[1])) if found else ""


def _sections(lines: list[Line]) -> list[_Section]:
    sections: list[_Section] = []
    unclosed: list[_Section] = []
    end = len(lines)
    for number, (line, _) in enumerate(lines):
        if heading := HEADING.match(line):
            section = _Section(number, end, len(heading[1]), heading[2])
        elif _BOLD_KEY.match(line):
            section = _Section(number, end, _PARAGRAPH, line)
        else:
            if unclosed and _DECIDES.match(line):
                unclosed[-1].says_decision = True
            continue
        while unclosed and unclosed[-1].level >= section.level:
            unclosed.pop().end = number
        if unclosed and _DECIDES.fullmatch(section.heading):
            unclosed[-1].says_decision = True
        section.above = [one.heading for one in reversed(unclosed)]
        is_a_part = any(_NUMBER.match(one) or DATE.search(one) for one in section.above)
        section.says_decision = bool(_TITLED.match(section.heading)) and not is_a_part
        sections.append(section)
        unclosed.append(section)
    return sections


def _deciding(sections: list[_Section]) -> list[_Section]:
    """Find the sections that are decisions: those with an id, else those with a number, a date or "Decision:"."""
    # What is numbered under Context or Options is a part of one decision.
    sections = [one for one in sections if not any(map(_PART.fullmatch, [one.heading, *one.above[:-1]]))]
    sections = [one for one in sections if not _explains(one)]
    with_id = [one for one in sections if KEY.match(one.heading)]
    deciding = [one for one in sections if one.says_decision]
    listed = [one for one in sections if _NUMBER.match(one.heading) or DATE.search(one.heading)]
    for found in (with_id, deciding, listed):
        levels = Counter(one.level for one in found)
        level = min((level for level, count in levels.items() if count > 1), default=0)
        if level:
            alike = set(found if found is with_id else deciding + listed)
            return [one for one in sections if one.level == level and one in alike]
    return []


def _explains(section: _Section) -> bool:
    """Whether it is a heading such as Rationale, or a numbered step under one."""
    is_a_step = _NUMBER.match(section.heading) and any(map(_REASONS.fullmatch, section.above))
    return bool(is_a_step or _REASONS.fullmatch(section.heading))


def _from_section(section: _Section, source: list[str]) -> LogEntry:
    is_paragraph = section.level == _PARAGRAPH
    text = "\n".join(source[section.start if is_paragraph else section.start + 1 : section.end])
    text = text.strip().removesuffix("\n---").strip()
    heading, status = _without_status(section.heading)
    if bold := _BOLD_KEY.match(heading):
        heading = bold[1]
    if closing := _CLOSING_LABEL.search(text[-LINE_CHARS:] if is_paragraph else ""):
        status = closing[1]
    return LogEntry(section.start, section.end, heading, text, section.above, date_in(heading), status)


def _decision(log: Document, entry: LogEntry, names: Counter[str]) -> Document:
    heading, status = _without_status(entry.heading)
    text = entry.text
    title = plain(heading).strip("* ")
    key = KEY.match(title)
    # A running number changes when a decision is put in above it.
    name = list_names.slug(key[1] if key else _NUMBER.sub("", title, count=1))
    names[name] += 1
    if names[name] > 1:
        name += f"-{names[name]}"
    if KEY.fullmatch(title) or DATE.fullmatch(title.strip("[]")):
        opening = plain(text[:LINE_CHARS].partition("\n")[0]).lstrip("#-* ")
        title = f"{title}: {shortened(opening)}"

    decision = Document(File(f"{log.path}#{name}", b"", log.modified), f"# {title}\n\n{text}")
    decision.number = log.offset + entry.start + 1
    decision.offset = decision.number - 1
    # As a file in a folder of ADRs, it is found by its number.
    number = re.search(r"\d+", title) if key or _NUMBER.match(title) else None
    decision.path = log.path.with_suffix("") / f"{number[0] if number else 'unnumbered'}.md"
    given = {
        "type": "decision",
        "status": status or entry.status or _status_of_group(entry),
        "date": entry.date or date_in("".join(entry.above[:1])),
    }
    if older := _SUPERSEDES.search(text):
        given["supersedes"] = older[1]
    for label, value in given.items():
        decision.keep(label, value)
    decision.given |= decision.rest
    return decision


def _without_status(heading: str) -> tuple[str, str]:
    """Take a label such as "(superseded by D-7)" off a heading. It is added later, and overrules the status below."""
    for label in _LABEL.finditer(heading):
        said = plain(label[1] or label[2]).strip("*_ ")
        words = adr_words.words_of(said)
        standing = adr_words.standing(words)
        is_one_word = len(words) == 1 and standing not in (None, "accepted")
        if is_one_word or re.match(r"super[sc]eded\b", said, re.I):
            return heading[: label.start()] + heading[label.end() :], said
    is_struck = heading.startswith("~~") or heading.endswith("~~")
    return heading, "superseded" if is_struck else ""


def _status_of_group(entry: LogEntry) -> str:
    """Read a heading such as "Rejected ideas" above it."""
    group = _GROUP.fullmatch(entry.above[0]) if entry.above else None
    standing = adr_words.standing([group[1].lower()]) if group else None
    return standing if standing and standing != "accepted" else ""
