"""A record on its way in, from a source whose field names and values come in any spelling."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from afterchat.domain import limits, vocabulary
from afterchat.formats import words
from afterchat.formats.dates import Ambiguous, DateReader
from afterchat.formats.entry import EMPTY, Entry, digest, meant, paragraphs
from afterchat.formats.people import assignee_in
from afterchat.formats.sheet_mapping import Mapping
from afterchat.schemas.fields import one_line
from afterchat.schemas.imports import ImportedRecord
from afterchat.text.controls import UNSTORABLE
from afterchat.text.unicode import in_form

TIMES = {
    "created_at": "created createdat createddate createdon createdtime datecreated creationdate opened date",
    "updated_at": "updated updatedat updateddate updatedon lastupdated modified lastmodified datemodified "
    "lasteditedtime",
    "closed_at": "completed completedat completeddate completedon closed closedat closeddate resolved "
    "canceled cancelled",
}
_TIME_NAMES = frozenset(" ".join(TIMES.values()).split())
_OTHER_TIMES = re.compile(
    r"(?!.*(?:up|candi|vali|man)date$).*date|due(?:on)?|deadline|started|triaged|archived|cycle(?:start|end)"
    # ClickUp repeats this date in the form of its comments' dates, which shows whether their day comes first.
    r"|datecreatedtext"
)
_PLAIN_STATUSES = {*vocabulary.STATUSES, "open", "pending", "inprogress", "inreview", "closed", "completed"}
# Names and short values come again in every record, so what is made of them is kept.
_SHORT = 100
_NUMBER = re.compile(r"(-?[1-9]\d{0,2}(?:[ ,.]\d{3}){1,5}|-?\d{1,18})(?:[.,](\d{1,18}))?")
_KINDS = vocabulary.KIND_SYNONYMS | {"feedback": "rule"}


def squashed(name: object) -> str:
    """Normalise a field's name: createdAt, created_at and CREATED AT give the same."""
    text = str(name)
    return _squashed(text) if len(text) <= _SHORT else _squashed.__wrapped__(text)


@lru_cache(maxsize=10_000)
def _squashed(name: str) -> str:
    return re.sub(r"[\W_]+", "", in_form("NFKC", name).casefold()) or name.strip()


def folded(text: str) -> str:
    """Normalise a text's letter case, spacing and form of Unicode."""
    return one_line(in_form("NFKC", text)).casefold()


def kind_named(word: str) -> str:
    return meant(word, vocabulary.NOTE_KINDS, _KINDS) or "note"


def is_time(name: str) -> bool:
    return _is_time(name[:_SHORT])


@lru_cache(maxsize=10_000)
def _is_time(name: str) -> bool:
    return name in _TIME_NAMES or bool(_OTHER_TIMES.fullmatch(name))


class PendingLink(NamedTuple):
    """A link, by the name that the source has for its other end."""

    relation: str
    name: str
    line: int = 0
    is_reversed: bool = False


class Draft(Entry):
    def __init__(self, line: int, fields: Iterable[tuple[str, Any]], file: str | None = None) -> None:
        super().__init__(line, {}, file)
        self.labels: dict[str, str] = {}
        for label, value in fields:
            self.keep(label, value)
        # Of the source and not of what we make of it, which a later version may make differently.
        self.given = dict(self.rest)
        self.fields: dict[str, Any] = {"type": "task"}
        self.parts: list[str] = []
        self.tags: list[str] = []
        self.pending_links: list[PendingLink] = []
        self.raw_comments: list[tuple[str, str, str]] = []
        # What seldom changes, and tells it from another source's record with the same id.
        self.marks: list[object] = []
        self.has_own_id = True
        # Of records that share an id, one that is put away is the last to keep it.
        self.is_archived = False
        self.fallback_times: dict[str, str] = {}
        self.start_field = ""
        # What the person says that the source's statuses and priorities mean.
        self.mapping: Mapping | None = None

    def keep(self, label: str, value: Any) -> None:
        """Add a field. A name that comes twice, as a sheet's column may, gathers its values."""
        value = value.strip() if isinstance(value, str) else value
        if value in EMPTY:
            return
        name = squashed(label)
        if name not in self.labels:
            self.labels[name] = one_line(str(label)).lower()
        before = self.rest.get(name, value)
        self.rest[name] = value if before == value else [*as_list(before), *as_list(value)]

    def first(self, names: str) -> str:
        """Which of these fields it has."""
        for name in names.split():
            if name in self.rest:
                return name
        return ""

    def pick(self, names: str) -> str:
        return self.plain(self.rest.pop(self.first(names), None))

    def peek(self, name: str) -> str:
        return self.plain(self.rest.get(name))

    def drop(self, names: str) -> None:
        for name in names.split():
            self.rest.pop(name, None)
            self.given.pop(name, None)

    def plain(self, value: object) -> str:
        if value is None:
            return ""
        # It has neither a line end nor what cannot be stored.
        if isinstance(value, str) and value.isprintable():
            return value.strip()
        if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
            return ", ".join(map(self.plain, value))
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return self.text(value).replace("\r\n", "\n").strip()

    def many(self, names: str, between: str = r"[,;\n]") -> list[str]:
        found = []
        for name in names.split():
            for item in as_list(self.rest.pop(name, [])):
                found += re.split(between, self.plain(item))
        return [item.strip() for item in found if item.strip()]

    def set_id(self, source_id: str) -> None:
        source_id = UNSTORABLE.sub("\ufffd", in_form("NFC", source_id.strip()))
        self.id = source_id if len(source_id) <= 180 else f"{source_id[:160]}…{digest(source_id)[:12]}"

    def set_title(self, names: str, otherwise: str = "") -> str:
        name = self.first(names) or "title"
        self.rest[name] = self.peek(name) or otherwise
        self.fields["title"] = title = self.take_title(name)
        return title

    def set_author(self, names: str) -> None:
        if len(self.peek(self.first(names))) <= limits.TITLE_CHARS:
            self.fields["author"] = self.pick(names)

    def set_assignee(self, names: str) -> None:
        """Assign it to the first person named. The field stays in the text, unless the assignee says all of it."""
        name = self.first(names)
        given = self.peek(name)
        if assignee := assignee_in(given):
            self.fields["assignee"] = assignee
            if assignee == given.removeprefix("@").lower():
                del self.rest[name]

    def set_start(self, names: str) -> None:
        """Name the field of its start date. One in the future holds the task back. Any stays in the text."""
        self.start_field = self.first(names)

    def set_criteria(self, names: str) -> None:
        if name := self.first(names):
            self.rest[name] = "\n".join(map(self.plain, as_list(self.rest[name])))
            self.fields["acceptance"] = self.take_criteria(name)

    def set_status(self, names: str, implied: str | None = None) -> None:
        """Set the status. `implied` is what other fields say, for one that is missing or a team's own."""
        name = self.first(names)
        given = self.peek(name)
        known = self._stated("status", given) or words.status_named(given)
        status = known or implied or ("backlog" if given else "todo")
        if given and not known:
            self.adjust(f"its status {vocabulary.quoted(given)} is unknown; it is {status}")
        self.put_status(status, name)

    def _stated(self, field: str, given: str) -> str | None:
        return self.mapping.meaning(field, given) if self.mapping else None

    def put_status(self, status: str, name: str) -> None:
        """Set a status that is decided, which may be `blocked`. Its field stays in the text if it says more."""
        if status == "blocked":
            # Without a blocker to wait on, todo would put it in the ready queue.
            waits = any(link.relation == "blocked_by" and not link.is_reversed for link in self.pending_links)
            status = "todo" if waits else "backlog"
        self.fields["status"] = status
        given = self.peek(name)
        if words.bare(given) in _PLAIN_STATUSES and words.status_named(given) == status:
            self.rest.pop(name, None)

    def set_priority(self, names: str) -> None:
        name = self.first(names)
        if not (given := self.peek(name)):
            return
        if priority := self._stated("priority", given) or words.priority_named(given):
            self.fields["priority"] = priority
        else:
            self.adjust(f"its priority {vocabulary.quoted(given)} is unknown; it is normal")
        if squashed(given) in (*vocabulary.PRIORITIES, "medium", "nopriority"):
            del self.rest[name]

    def set_type_tag(self, word: str) -> None:
        if word and word.lower() not in ("task", "note", self.fields.get("kind")):
            self.tags.insert(0, f"type:{word}")

    def link_to(self, relation: str, names: Iterable[str], *, is_reversed: bool = False) -> None:
        self.pending_links += [PendingLink(relation, name, is_reversed=is_reversed) for name in names]

    def times(self) -> list[tuple[str, str]]:
        found = [(name, self.plain(value)) for name, value in self.rest.items() if is_time(name)]
        if self.start_field:
            found.append((self.start_field, self.peek(self.start_field)))
        return found + [("comment", at) for _, _, at in self.raw_comments]

    def where(self) -> str:
        return f"{self.file}:{self.number}" if self.file else f"line {self.number}"

    def read_dates(self, dates: DateReader) -> None:
        """Read its dates, and make its version, which ignores their spelling and white space."""
        self._read_start(dates)
        for field, names in TIMES.items():
            if name := self.first(names):
                given = self.peek(name)
                if time := dates.read(name, given, self.where()):
                    self.fields[field] = time
                    del self.rest[name]
                else:
                    reason = f"{self.labels[name]} {vocabulary.quoted(given)} is not a date, so it is kept in the text"
                    self.adjust(reason)
            if field not in self.fields and (given := self.fallback_times.get(field, "")):
                self.fields[field] = self._optional_time(dates, field, given)
        source = {name: value for name, value in self.given.items() if name not in _TIME_NAMES}
        for name in filter(is_time, list(self.rest)):
            if time := self._optional_time(dates, name, self.peek(name)):
                self.rest[name] = f"{time:%Y-%m-%d %H:%M} UTC".removesuffix(" 00:00 UTC")
                if name in source:
                    source[name] = f"{time:%Y-%m-%d}"
        self.fields["version"] = digest({name: _canonical(value) for name, value in source.items()})[:32]

    def _read_start(self, dates: DateReader) -> None:
        name = self.start_field
        # Notion writes a span of days with an arrow.
        given = self.peek(name).partition("→")[0]
        if not given or self.fields["type"] != "task" or self.fields.get("status") in vocabulary.CLOSED_STATUSES:
            return
        now = datetime.now(UTC)
        try:
            start = dates.read(name, given, self.where())
        except Ambiguous:
            # Which comes first, the day or the month, does not matter if both days have passed.
            readings = (DateReader([], order).read(name, given, "") for order in ("dmy", "mdy"))
            if any(time and time > now for time in readings):
                raise
            return
        if not start:
            label = self.labels.get(name, name)
            self.adjust(f"{label} {vocabulary.quoted(given)} is not a date, so it does not hold the task back")
        elif start > now:
            self.fields["not_before"] = start

    def _optional_time(self, dates: DateReader, name: str, given: str) -> datetime | None:
        try:
            return dates.read(name, given, self.where())
        except Ambiguous:
            return None

    def finish(self, tool: str, dates: DateReader) -> None:
        tags = list(dict.fromkeys(self.text(tag) for tag in self.tags))
        self.rest["all tags"] = tags
        tags = self.take_tags(tags, "all tags")
        left = {self.labels.get(name, name): self.plain(value) for name, value in self.rest.items()}
        text = paragraphs(*map(self.text, self.parts), self.listed(tool, left))
        marks = [mark_of(mark) for mark in self.marks if mark][:3] or [self.fields["version"][:8]]
        self.record = ImportedRecord.parse(self.place() | self.fields | {"text": text, "tags": tags, "marks": marks})
        for number, (comment, author, at) in enumerate(self.raw_comments, 1):
            time = dates.read("comment", at, self.where()) if at else None
            self.add_comment(number, self.text(comment), self.text(author), time)


def mark_of(value: object) -> str:
    return digest(_canonical(value))[:8]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _canonical(value: object) -> object:
    if isinstance(value, str):
        return _canonical_text(value) if len(value) <= _SHORT else _canonical_text.__wrapped__(value)
    if isinstance(value, dict):
        return {squashed(name): _canonical(item) for name, item in value.items() if item not in EMPTY}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return _canonical(str(value))


@lru_cache(maxsize=10_000)
def _canonical_text(text: str) -> str:
    text = folded(text)
    # A spreadsheet saves a number in the way of its locale.
    if found := _NUMBER.fullmatch(text):
        return re.sub(r"[ ,.]", "", found[1]) + f".{found[2] or ''}".rstrip("0").rstrip(".")
    return text
