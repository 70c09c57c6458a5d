"""One file with many decisions, such as DECISIONS.md. Each has its own status, so each becomes a record."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from afterchat.formats import (
    adr,
    adr_text,
    adr_words,
    list_names,
    log_lists,
    log_sections,
    log_status,
    log_tables,
    tables,
)
from afterchat.formats.adr_text import LINE_CHARS
from afterchat.formats.documents import SUFFIXES, Document, File
from afterchat.formats.draft import squashed
from afterchat.formats.list_items import plain, shortened
from afterchat.formats.log_entries import DATE, KEY, NUMBER, Line, LogEntry, date_in, lines_of

_NAME = re.compile(r"adrs?|(?:(?:architecture|design)[-_])?decisions|decisions?[-_]?log", re.I)
_SUPERSEDES = re.compile(
    rf"(?:[.;·—] |\()[*_]*supersedes:?[*_]* ((?:{adr_words.PREFIX})[- ]?\d+)[*_]*(?:[.;)]|$)", re.I | re.M
)
_NUMBERED_FILE = re.compile(r"(?:adr[-_ ]?)?0*(\d+)[-_ ](.+)", re.I)
# The decision records that have each number, with the words in their files' names.
_Files = dict[str, list[tuple[Document, set[str]]]]


def is_named_so(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES and bool(_NAME.fullmatch(path.stem))


def split_all(documents: list[Document], folders: Sequence[str]) -> list[Document]:
    """Give each log's decisions, and the log with its other text if it has any. Any other file stays whole."""
    files: _Files = defaultdict(list)
    for document in documents:
        found = _NUMBERED_FILE.fullmatch(document.path.stem)
        if found and adr.is_record(document, folders):
            files[found[1]].append((document, _words(found[2])))
    return [one for document in documents for one in _split(document, files)]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _without_listed_files(rows: list[log_tables.Row], files: _Files) -> list[log_tables.Row]:
    """Leave out the rows that only list a file with the same number and much the same title. It gets their status."""
    own = []
    for row in rows:
        title = _words(row.entry.heading)
        numbered = files.get(re.sub(r"^\D*0*", "", row.id), ())
        file = next((file for file, name in numbered if 2 * len(name & title) > len(name)), None)
        if not file:
            own.append(row)
        elif row.entry.status and not (file.first("status") or adr_text.value(adr_text.lines(file), adr_words.STATUS)):
            file.keep("status", row.entry.status)
            file.given |= file.rest
    return own


def _split(log: Document, files: _Files) -> list[Document]:
    if not is_named_so(log.path):
        return [log]
    lines = log.body.split("\n")
    entries = _entries(lines_of(log.body), lines, files)
    if not entries:
        return [log]
    names: Counter[str] = Counter()
    decisions = [_decision(log, entry, names) for entry in entries]
    taken = _taken(entries)
    rest = [line for number, line in enumerate(lines) if number not in taken]
    log.body = log.given[" body"] = tables.without_empty("\n".join(rest))
    has_text = any(re.match(r"(?!#)\W*\w", line) for line in log.body.split("\n"))
    return [log, *decisions] if has_text or log.rest else decisions


def _entries(lines: list[Line], source: list[str], files: _Files) -> list[LogEntry]:
    sections = log_sections.deciding(lines)
    rows = _without_listed_files(log_tables.rows(lines, source), files)
    are_chapters = not any(one.is_marked for one in sections)
    if are_chapters and _taken(sections) & _taken([row.entry for row in rows]):
        sections = []
    entries = [log_sections.entry(section, source) for section in sections]
    entries += log_lists.under_decision_headings(lines, source, _taken(entries))
    taken = _taken(entries)
    rows = [row for row in rows if row.entry.start not in taken]
    entries += _join_index(rows, entries) if entries else [row.entry for row in rows]
    # Beside sections or a table, a list is an index or a remark.
    if not (sections or rows):
        entries += log_lists.in_lists(lines, source, taken)
    if not entries:
        entries = [log_sections.entry(section, source) for section in log_sections.stray(lines)]
    return sorted(entries, key=lambda entry: entry.start)


def _taken(parts: Sequence[LogEntry | log_sections.Section]) -> set[int]:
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
    found = KEY.match(heading) or NUMBER.match(heading)
    return re.sub(r"^\D*0*(?=\d)", "", squashed(found[1])) if found else ""


def _decision(log: Document, entry: LogEntry, names: Counter[str]) -> Document:
    heading, status = log_status.off_title(entry.heading)
    text = entry.text
    title = plain(heading).strip("* ")
    key = KEY.match(title)
    # A running number changes when a decision is put in above it.
    name = list_names.slug(key[1] if key else NUMBER.sub("", title, count=1))
    names[name] += 1
    if names[name] > 1:
        name += f"-{names[name]}"
    if KEY.fullmatch(title) or DATE.fullmatch(title.strip("[]")):
        opening = plain(text[:LINE_CHARS].partition("\n")[0]).lstrip("#-* ")
        opening = opening.removeprefix(title).lstrip(" :—–")
        title = f"{title}: {shortened(opening)}"

    decision = Document(File(f"{log.path}#{name}", b"", log.modified), f"# {title}\n\n{text}")
    decision.number = log.offset + entry.start + 1
    decision.offset = decision.number - 1
    # As a file in a folder of ADRs, it is found by its number.
    number = re.search(r"\d+", title) if key or NUMBER.match(title) else None
    decision.path = log.path.with_suffix("") / f"{number[0] if number else 'unnumbered'}.md"
    given = {
        "type": "decision",
        "status": status or entry.status or _status_of_group(entry),
        "date": entry.date or date_in("".join(entry.above[:1])),
    }
    if older := _SUPERSEDES.search(heading) or _SUPERSEDES.search(text):
        given["supersedes"] = older[1]
    for label, value in given.items():
        decision.keep(label, value)
    decision.given |= decision.rest
    return decision


def _status_of_group(entry: LogEntry) -> str:
    """Read a heading such as "Rejected ideas" above it."""
    status = log_status.of_group(entry.above[0]) if entry.above else ""
    # An open question is often answered in its place.
    is_answered = status == "proposed" and adr_text.value(entry.text.replace("*", "").split("\n"), adr_words.STATUS)
    return "" if is_answered else status
