"""One file with many decisions, such as DECISIONS.md. Each has its own status, so each becomes a record."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath

from afterchat.formats import adr_words, list_names
from afterchat.formats.documents import SUFFIXES, Document, File
from afterchat.formats.list_items import plain, shortened
from afterchat.text import prose

_NAME = re.compile(r"adrs?|(?:(?:architecture|design)[-_])?decisions|decisions?[-_]?log", re.I)
_LINE_CHARS = 1000
_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
# A paragraph that opens with an id in bold is below every heading.
_PARAGRAPH = 7
_BOLD_KEY = re.compile(rf"\*\*((?:{adr_words.PREFIX})[-_ #]*\d[^*]*)\*\*", re.I)
_KEY = re.compile(rf"\W*((?:{adr_words.PREFIX})[-_ #]*\d{{1,8}}(?:[.-]\d+)*[a-z]?)\b", re.I)
_NUMBER = re.compile(r"(\d{1,3})[.)] ")
_DATE = re.compile(r"\b\d{4}-[01]\d-[0-3]\d\b")
_PART = re.compile(
    rf"[\W\d]*(?:{adr_words.CONTEXT}|{adr_words.DECISION}|status|consequences|considered options)\W*", re.I
)
_DECIDES = re.compile(rf"\W*(?:{adr_words.DECISION})(?: outcome)?\W*?(?::|$)", re.I)
_LABEL = re.compile(r"[(\[]([^()\[\]]+)[)\]]|\s[—–-] ((?:super[sc]eded|deprecated|rejected)\b[^—–()]*)$", re.I)
_CLOSING_LABEL = re.compile(r"\((super[sc]eded by [^()]+)\)\W*$", re.I)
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
    entries = _entries(_sections(log.body)) if is_named_so(log.path) else []
    if not entries:
        return [log]
    lines = log.body.split("\n")
    names: Counter[str] = Counter()
    decisions = [_decision(log, entry, lines, names) for entry in entries]
    taken = {number for entry in entries for number in range(entry.start, entry.end)}
    rest = [line for number, line in enumerate(lines) if number not in taken]
    log.body = log.given[" body"] = "\n".join(rest)
    has_text = any(re.match(r"(?!#)\W*\w", line) for line in rest)
    return [log, *decisions] if has_text or log.rest else decisions


def _sections(text: str) -> list[_Section]:
    sections: list[_Section] = []
    unclosed: list[_Section] = []
    end = text.count("\n") + 1
    for number, (whole_line, is_code) in enumerate(prose.marked(text)):
        line = "" if is_code else whole_line[:_LINE_CHARS].replace("\xa0", " ")
        if heading := _HEADING.match(line):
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
        sections.append(section)
        unclosed.append(section)
    return sections


def _entries(sections: list[_Section]) -> list[_Section]:
    """Find the sections that are decisions: those with an id, else those with a number, a date or "Decision:"."""
    # What is numbered under Context or Options is a part of one decision.
    sections = [one for one in sections if not any(map(_PART.fullmatch, [one.heading, *one.above[:-1]]))]
    with_id = [one for one in sections if _KEY.match(one.heading)]
    deciding = [one for one in sections if one.says_decision]
    listed = [one for one in sections if _NUMBER.match(one.heading) or _DATE.search(one.heading)]
    for found in (with_id, deciding, listed):
        levels = Counter(one.level for one in found)
        level = min((level for level, count in levels.items() if count > 1), default=0)
        if level:
            alike = set(found if found is with_id else deciding + listed)
            return [one for one in sections if one.level == level and one in alike]
    return []


def _decision(log: Document, entry: _Section, lines: list[str], names: Counter[str]) -> Document:
    is_paragraph = entry.level == _PARAGRAPH
    text = "\n".join(lines[entry.start if is_paragraph else entry.start + 1 : entry.end])
    text = text.strip().removesuffix("\n---").strip()
    heading, status = _without_status(entry.heading)
    if bold := _BOLD_KEY.match(heading):
        heading = bold[1]
    if closing := _CLOSING_LABEL.search(text[-_LINE_CHARS:] if is_paragraph else ""):
        status = closing[1]
    title = plain(heading).strip("* ")
    key = _KEY.match(title)
    # A running number changes when a decision is put in above it.
    name = list_names.slug(key[1] if key else _NUMBER.sub("", title, count=1))
    names[name] += 1
    if names[name] > 1:
        name += f"-{names[name]}"
    if _KEY.fullmatch(title) or _DATE.fullmatch(title.strip("[]")):
        opening = plain(text[:_LINE_CHARS].partition("\n")[0]).lstrip("#-* ")
        title = f"{title}: {shortened(opening)}"

    decision = Document(File(f"{log.path}#{name}", b"", log.modified), f"# {title}\n\n{text}")
    decision.number = log.offset + entry.start + 1
    decision.offset = decision.number - 1
    # As a file in a folder of ADRs, it is found by its number.
    number = re.search(r"\d+", title) if key or _NUMBER.match(title) else None
    decision.path = log.path.with_suffix("") / f"{number[0] if number else 'unnumbered'}.md"
    date = _DATE.search(" ".join([heading, *entry.above[:1]]))
    given = {"type": "decision", "status": status or _status_of_group(entry), "date": date and date[0]}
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


def _status_of_group(entry: _Section) -> str:
    """Read a heading such as "Rejected ideas" above it."""
    group = _GROUP.fullmatch(entry.above[0]) if entry.above else None
    standing = adr_words.standing([group[1].lower()]) if group else None
    return standing if standing and standing != "accepted" else ""
