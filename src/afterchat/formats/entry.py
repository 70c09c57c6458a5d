import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from afterchat.domain import limits, vocabulary
from afterchat.errors import Invalid
from afterchat.schemas.fields import bullet_lines, one_line
from afterchat.schemas.imports import ImportedComment, ImportedLink, ImportedRecord, Remark
from afterchat.text.controls import UNSTORABLE

EARLIEST = datetime.min.replace(tzinfo=UTC)
EMPTY: tuple[object, ...] = (None, "", [], {})
_SORTED_JSON = json.JSONEncoder(sort_keys=True)
_REPLACED = "a NUL or lone surrogate became U+FFFD"


def digest(value: object) -> str:
    return hashlib.sha256(_SORTED_JSON.encode(value).encode()).hexdigest()


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def meant(word: str, among: tuple[str, ...], synonyms: dict[str, str]) -> str | None:
    try:
        return vocabulary.choose(word, among, synonyms)
    except ValueError:
        return None


class Entry:
    """One record of a source. Readers take fields out of `rest`, and what is left is kept in the text."""

    record: ImportedRecord

    def __init__(self, number: int, rest: dict[str, Any], file: str | None = None) -> None:
        self.number = number
        self.rest = rest
        self.file = file
        self.id = ""
        self.skipped: list[Remark] = []
        self.adjusted: list[Remark] = []
        self.comments: list[ImportedComment] = []
        self.links: list[ImportedLink] = []

    def remark(self, reason: str) -> Remark:
        return Remark(file=self.file, line=self.number, id=self.id[:200] or None, reason=reason)

    def adjust(self, reason: str) -> None:
        self.adjusted.append(self.remark(reason))

    def place(self) -> dict[str, Any]:
        return {"id": self.id, "line": self.number, "file": self.file}

    def take(self, name: str) -> str:
        return self.text(self.rest.pop(name, None))

    def text(self, value: object) -> str:
        if value is None:
            return ""
        if isinstance(value, str) and value.isprintable():
            return value
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        text, replaced = UNSTORABLE.subn("\ufffd", text)
        if replaced and self.remark(_REPLACED) not in self.adjusted:
            self.adjust(_REPLACED)
        return text

    def listed(self, tool: str, left: Mapping[str, object]) -> str:
        lines = [f"- {self.text(name)}: {self.text(value)}" for name, value in sorted(left.items())]
        return "\n".join([f"From {tool}:", *lines]) if lines else ""

    def take_title(self, name: str) -> str:
        title = one_line(self.text(self.rest.get(name)))
        if len(title) > limits.TITLE_CHARS:
            self.adjust("its title is too long and is shortened; the whole one is in the context")
            return title[: limits.TITLE_CHARS - 1] + "…"
        self.rest.pop(name, None)
        return title

    def take_tags(self, tags: list[str], name: str) -> list[str]:
        fitting = [tag for tag in tags if len(tag.lower()) <= limits.TAG_CHARS][: limits.TAGS]
        if fitting == tags:
            self.rest.pop(name, None)
        else:
            self.adjust("its labels are too many or too long for tags; all are in the context")
        return fitting

    def take_criteria(self, name: str) -> list[str]:
        criteria = bullet_lines(self.text(self.rest.get(name)))
        if len(criteria) > limits.CRITERIA:
            self.adjust("it has too many criteria; they are kept in the context")
            return []
        self.rest.pop(name, None)
        return criteria

    def add_comment(self, number: int, text: str, author: str, at: datetime | None) -> None:
        try:
            fields = {"number": number, "text": text, "author": author, "created_at": at}
            self.comments.append(ImportedComment.parse(self.place() | fields))
        except Invalid as error:
            self.skipped.append(self.remark(f"its comment {number} is left out: {error}"))

    def add_link(self, relation: str, target: str, **place: Any) -> None:
        try:
            self.links.append(ImportedLink.parse(self.place() | place | {"relation": relation, "target": target}))
        except Invalid as error:
            self.skipped.append(self.remark(f"a link is left out: {error}"))
