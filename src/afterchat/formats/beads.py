"""The issues.jsonl of beads (https://github.com/steveyegge/beads)."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from afterchat.errors import Invalid
from afterchat.formats.backlog import Backlog
from afterchat.formats.json_values import Unreadable
from afterchat.schemas import limits, vocabulary
from afterchat.schemas.base import UNSTORABLE
from afterchat.schemas.fields import bullet_lines, one_line
from afterchat.schemas.imports import YEARS, ImportedComment, ImportedLink, ImportedRecord, Remark

_STATUSES = vocabulary.STATUS_SYNONYMS | {"hooked": "doing", "pinned": "backlog"}
# Every other type of edge becomes a plain link.
_RELATIONS = {"parent-child": "parent", "blocks": "blocked_by", "blocked-by": "blocked_by"}
_OWN_FIELDS = {"issue_type", "priority", "dependencies", "close_reason", "created_at", "acceptance_criteria", "status"}
# Bookkeeping that says nothing once the issue has left beads.
_DISCARDED = {"_type", "content_hash", "source_repo", "dependency_count", "dependent_count", "comment_count"}
_APART = {*_DISCARDED, "comments", "dependencies", "updated_at"}
_EARLIEST = datetime.min.replace(tzinfo=UTC)


def recognises(values: Iterable[tuple[int, object]]) -> bool:
    for _, value in islice(values, 1000):
        if isinstance(value, dict):
            names = {name.lower() for name in value}
            if value.get("_type") == "memory" or (
                {"id", "title"} <= names and names & _OWN_FIELDS and "state" not in names
            ):
                return True
    return False


def read(values: Iterable[tuple[int, object]]) -> Backlog:
    backlog = Backlog("beads")
    kept: dict[str, _Line] = {}
    for number, value in values:
        if isinstance(value, Unreadable):
            backlog.skipped.append(Remark(line=number, id=None, reason=value.reason))
        elif isinstance(value, dict):
            line = _Line(number, value)
            try:
                line.read()
            except Invalid as error:
                backlog.skipped.append(line.remark(str(error)))
                continue
            # A merge in git leaves two lines for one issue.
            if twin := kept.get(line.id):
                twin, line = sorted((twin, line), key=lambda one: one.record.updated_at or _EARLIEST)
                backlog.skipped.append(twin.remark(f"line {line.number} has the same id, and is no older"))
            kept[line.id] = line
    for line in sorted(kept.values(), key=lambda one: one.record.created_at or _EARLIEST):
        backlog.records.append(line.record)
        backlog.comments += line.comments
        backlog.links += line.links
        backlog.skipped += line.skipped
        backlog.adjusted += line.adjusted
    return backlog


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class _Line:
    """One object of the file. Fields are taken from it as they find a home, and the rest is kept in the text."""

    record: ImportedRecord

    def __init__(self, number: int, value: dict[str, Any]) -> None:
        self.number = number
        self.skipped: list[Remark] = []
        self.adjusted: list[Remark] = []
        self.comments: list[ImportedComment] = []
        self.links: list[ImportedLink] = []
        self.rest = {name.lower(): item for name, item in value.items() if item not in (None, "", [], {})}
        self.id = ""
        is_memory = self.rest.get("_type") == "memory"
        # An id outlives a purge, and a memory's key is its title.
        self.id = f"memory-{_digest(self.rest.get('key'))[:16]}" if is_memory else self._take("id").strip()

    def remark(self, reason: str) -> Remark:
        return Remark(line=self.number, id=self.id[:200] or None, reason=reason)

    def read(self) -> None:
        kind = self.rest.get("_type", "issue")
        if kind not in ("issue", "memory"):
            raise Invalid(f"it is a line of the type {vocabulary.quoted(kind)}, not an issue")
        if str(self.rest.get("status")).lower() == "tombstone":
            raise Invalid("it is a tombstone: the issue was deleted in beads")
        if self.rest.get("ephemeral") is True:
            raise Invalid("it is ephemeral: beads itself does not keep it")
        # Of the source and not of what we make of it, which a later version may make differently.
        version = _digest({name: item for name, item in self.rest.items() if name not in _APART})
        fields = self._memory() if kind == "memory" else self._issue()
        self.record = ImportedRecord.parse({"id": self.id, "line": self.number, "version": version, **fields})

    def _memory(self) -> dict[str, Any]:
        return {"type": "note", "title": self._take("key"), "text": self._take("value")}

    def _issue(self) -> dict[str, Any]:
        self._edges()
        self._comments()
        fields = {
            "title": self._title(),
            "status": self._status(),
            "priority": self._priority(),
            "tags": self._tags(),
            "direction": self._take("design"),
            "acceptance": self._criteria(),
            "reason": self._take("close_reason"),
            "author": self._take("created_by"),
            **{name: self._time(self.rest, name) for name in ("created_at", "updated_at", "closed_at")},
        }
        description, notes = self._take("description"), self._take("notes")
        left = [
            f"- {self._text(name)}: {self._text(v)}" for name, v in sorted(self.rest.items()) if name not in _DISCARDED
        ]
        parts = [description, notes and f"Notes:\n{notes}", "\n".join(["From beads:", *left]) if left else ""]
        return fields | {"text": "\n\n".join(part for part in parts if part)}

    def _title(self) -> str:
        title = one_line(self._text(self.rest.get("title")))
        if len(title) > limits.TITLE_CHARS:
            self.adjusted.append(self.remark("its title is too long and is shortened; the whole one is in the context"))
            return title[: limits.TITLE_CHARS - 1] + "…"
        self.rest.pop("title", None)
        return title

    def _status(self) -> str:
        given = self._text(self.rest.get("status", "open")).strip().lower()
        if given in ("open", "closed", "in_progress"):
            self.rest.pop("status", None)
        if given == "blocked":
            # Without a blocker to wait on, todo would put it in the ready queue.
            return "todo" if any(link.relation == "blocked_by" for link in self.links) else "backlog"
        try:
            return vocabulary.choose(given, vocabulary.STATUSES, _STATUSES)
        except ValueError:
            self.adjusted.append(self.remark(f"its status {vocabulary.quoted(given)} is unknown; it is in the backlog"))
            return "backlog"

    def _priority(self) -> str:
        given = self._text(self.rest.get("priority", 2)).removesuffix(".0")
        try:
            priority = vocabulary.choose(given, vocabulary.PRIORITIES, vocabulary.PRIORITY_SYNONYMS)
        except ValueError:
            self.adjusted.append(self.remark(f"its priority {vocabulary.quoted(given)} is unknown; it is normal"))
            return "normal"
        if not given.endswith("4"):  # 3 and 4 are both low, so the text tells them apart.
            self.rest.pop("priority", None)
        return priority

    def _tags(self) -> list[str]:
        labels = self.rest.get("labels", [])
        tags = [self._text(label) for label in (labels if isinstance(labels, list) else self._text(labels).split(","))]
        if (issue_type := self._take("issue_type").strip().lower()) not in ("", "task"):
            tags.insert(0, f"type:{issue_type}")
        fitting = [tag for tag in tags if len(tag.lower()) <= limits.TAG_CHARS][: limits.TAGS]
        if fitting == tags:
            self.rest.pop("labels", None)
        else:
            self.adjusted.append(self.remark("its labels are too many or too long for tags; all are in the context"))
        return fitting

    def _objects(self, name: str) -> list[dict[str, Any]]:
        """A list of objects. Anything else stays among the fields that are kept in the text."""
        items = self.rest.get(name, [])
        if isinstance(items, list) and all(isinstance(item, dict) for item in items):
            self.rest.pop(name, None)
            return [{key.lower(): value for key, value in item.items()} for item in items]
        self.adjusted.append(self.remark(f"its {name} are not a list of objects; they are kept in the context"))
        return []

    def _criteria(self) -> list[str]:
        criteria = bullet_lines(self._text(self.rest.get("acceptance_criteria")))
        if len(criteria) > limits.CRITERIA:
            self.adjusted.append(self.remark("it has too many criteria; they are kept in the context"))
            return []
        self.rest.pop("acceptance_criteria", None)
        return criteria

    def _comments(self) -> None:
        for number, comment in enumerate(self._objects("comments"), 1):
            place = {"id": self.id, "line": self.number, "number": number}
            fields = {name: self._text(comment.get(name)) for name in ("text", "author")}
            try:
                self.comments.append(
                    ImportedComment.parse(place | fields | {"created_at": self._time(comment, "created_at")})
                )
            except Invalid as error:
                self.skipped.append(self.remark(f"its comment {number} is left out: {error}"))

    def _edges(self) -> None:
        others = []
        for edge in self._objects("dependencies"):
            kind = self._text(edge.get("type") or edge.get("dependency_type") or "blocks").lower().replace("_", "-")
            target = self._text(edge.get("depends_on_id") or edge.get("id")).strip()
            link = {"id": self.id, "line": self.number, "relation": _RELATIONS.get(kind, "related"), "target": target}
            try:
                self.links.append(ImportedLink.parse(link))
            except Invalid as error:
                self.skipped.append(self.remark(f"a link is left out: {error}"))
            if kind not in (*_RELATIONS, "related"):
                others.append(f"{kind} {target}")
        if others:
            self.rest["links"] = ", ".join(others)

    def _time(self, fields: dict[str, Any], name: str) -> datetime | None:
        if not (given := fields.get(name)):
            return None
        try:
            time = datetime.fromisoformat(str(given).strip().upper().replace(" UTC", "Z"))
            time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            reason = f"{name} {vocabulary.quoted(given)} is not an ISO 8601 time, so it is not used as one"
            self.adjusted.append(self.remark(reason))
            return None
        if time.year in YEARS or time.year == 1:  # Go writes the year 1 for a time that was never set.
            del fields[name]
        return time if time.year in YEARS else None

    def _take(self, name: str) -> str:
        return self._text(self.rest.pop(name, None))

    def _text(self, value: object) -> str:
        text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
        cleaned = UNSTORABLE.sub("\ufffd", text)
        if cleaned != text and (remark := self.remark("a NUL or lone surrogate became U+FFFD")) not in self.adjusted:
            self.adjusted.append(remark)
        return cleaned
