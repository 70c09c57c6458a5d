"""The `issues.jsonl` of [beads](https://github.com/steveyegge/beads), as JSON Lines or an array.

Issues become tasks, oldest first, and memories become notes. Old ids look like `bd-a1b`.

| In beads | In Afterchat |
|---|---|
| `description`, `notes` | The context |
| `design` | The direction |
| `acceptance_criteria` | One criterion for each line |
| `close_reason` | The reason |
| `open` | `todo` |
| `in_progress`, `hooked` | `doing` |
| `closed` | `done` |
| `blocked` | `todo` if the task has a blocker, and otherwise `backlog` |
| `deferred`, `pinned`, an unknown status | `backlog` |
| Priority 0, 1, 2, 3, 4 | `urgent`, `high`, `normal`, `low`, `low` |
| `labels`, `issue_type` | Tags, such as `type:bug` |
| `parent-child` | The parent |
| `blocks`, `blocked-by` | A blocker |
| `waits-for` | The task waits for the other issue's subtasks, or for that issue if it has none |
| `conditional-blocks` | A blocker. The task is in `backlog` unless the other issue was closed as failed |
| Any other dependency | A plain link |
| `assignee`, `defer_until` | The assignee, `not_before` |
| A tombstone, an ephemeral issue, an issue with no id | Skipped |

Dates must be ISO 8601. A line that is not Unicode is skipped unless you pass `--encoding`. All beads files count as
one source.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Any

from afterchat.domain import vocabulary
from afterchat.errors import Invalid
from afterchat.formats import assembly
from afterchat.formats.backlog import Backlog
from afterchat.formats.dates import in_utc
from afterchat.formats.entry import EARLIEST, EMPTY, Entry, digest, meant, paragraphs
from afterchat.formats.json_values import Unreadable
from afterchat.formats.people import assignee_in
from afterchat.schemas.imports import YEARS, ImportedRecord

_STATUSES = vocabulary.STATUS_SYNONYMS | {"hooked": "doing", "pinned": "backlog"}
# Every other type of edge becomes a plain link.
_RELATIONS = {"parent-child": "parent", "blocks": "blocked_by", "blocked-by": "blocked_by"}
_CONDITIONAL = "conditional-blocks"
_GATE = "waits-for"
# By these words in a close reason, beads takes an issue to have failed.
_FAILURE = re.compile("failed|rejected|wontfix|won't fix|cancell?ed|abandoned|blocked|error|timeout|aborted", re.I)
_OWN_FIELDS = {"issue_type", "priority", "dependencies", "close_reason", "created_at", "acceptance_criteria", "status"}
# Bookkeeping that says nothing once the issue has left beads.
_DISCARDED = {"_type", "content_hash", "source_repo", "dependency_count", "dependent_count", "comment_count"}
_APART = {*_DISCARDED, "comments", "dependencies", "updated_at"}


def recognises(values: Iterable[tuple[int, object]]) -> bool:
    for _, value in islice(values, 1000):
        if isinstance(value, dict):
            names = {name.lower() for name in value}
            is_issue = {"id", "title"} <= names and names & _OWN_FIELDS and "state" not in names
            if is_issue or value.get("_type") == "memory":
                return True
    return False


def read(values: Iterable[tuple[int, object]]) -> Backlog:
    backlog = Backlog("beads")
    kept: dict[str, _Line] = {}
    for number, value in values:
        if isinstance(value, Unreadable):
            backlog.skip_line(number, value.reason)
        elif isinstance(value, dict):
            line = _Line(number, value)
            try:
                line.read()
            except Invalid as error:
                backlog.skip(line, str(error))
                continue
            # A merge in git leaves two lines for one issue.
            if twin := kept.get(line.id):
                twin, line = sorted((twin, line), key=lambda one: one.record.updated_at or EARLIEST)
                backlog.skip(twin, f"line {line.number} has the same id, and is no older")
            kept[line.id] = line
    _hold_back(kept)
    for line in sorted(kept.values(), key=lambda one: one.record.created_at or EARLIEST):
        backlog.add(line)
    assembly.archive_inactive(backlog)
    return backlog


def _hold_back(lines: dict[str, "_Line"]) -> None:
    """Apply the edges whose meaning depends on other issues."""
    children = defaultdict(list)
    for line in lines.values():
        for link in line.links:
            if link.relation == "parent":
                children[link.target].append(line)
    for line in lines.values():
        for target, gate in line.gates:
            others = [child for child in children[target] if child is not line]
            if gate.get("gate") == "any-children" and any(child.record.status == "done" for child in others):
                others = [child for child in others if child.record.status == "done"]
            for child in others:
                line.add_link("blocked_by", child.id)
            # An open issue with no children has yet to make them.
            line.add_link("blocked_by" if gate.get("also_blocks") or not children[target] else "related", target)
        for target in line.conditions:
            other = lines[target].record if target in lines else None
            has_failed = other and other.status in vocabulary.CLOSED_STATUSES and _FAILURE.search(other.reason)
            # A blocker alone would free it when the other succeeds.
            if not has_failed and line.record.status == "todo":
                line.record.status = "backlog"
                line.adjust(f"it is needed only if {target} fails, so it is in the backlog")


def _metadata(edge: dict[str, Any]) -> dict[str, Any]:
    """Read an edge's metadata, which is JSON in a string."""
    given = edge.get("metadata")
    try:
        given = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return {}
    return given if isinstance(given, dict) else {}


class _Line(Entry):
    """One object of the file."""

    def __init__(self, number: int, value: dict[str, Any]) -> None:
        super().__init__(number, {name.lower(): item for name, item in value.items() if item not in EMPTY})
        # The issues whose children it waits for, and those that must fail first.
        self.gates: list[tuple[str, dict[str, Any]]] = []
        self.conditions: list[str] = []
        is_memory = self.rest.get("_type") == "memory"
        # An id outlives a purge, and a memory's key is its title.
        self.id = f"memory-{digest(self.rest.get('key'))[:16]}" if is_memory else self.take("id").strip()

    def read(self) -> None:
        kind = self.rest.get("_type", "issue")
        if kind not in ("issue", "memory"):
            raise Invalid(f"it is a line of the type {vocabulary.quoted(kind)}, not an issue")
        if str(self.rest.get("status")).lower() == "tombstone":
            raise Invalid("it is a tombstone: the issue was deleted in beads")
        if self.rest.get("ephemeral") is True:
            raise Invalid("it is ephemeral: beads itself does not keep it")
        # Of the source and not of what we make of it, which a later version may make differently.
        version = digest({name: item for name, item in self.rest.items() if name not in _APART})
        if kind == "memory":
            fields = {"type": "note", "title": self.take("key"), "text": self.take("value")}
        else:
            fields = self._issue()
        self.record = ImportedRecord.parse({"id": self.id, "line": self.number, "version": version, **fields})

    def _issue(self) -> dict[str, Any]:
        self._edges()
        self._comments()
        fields = {
            "title": self.take_title("title"),
            "status": self._status(),
            "priority": self._priority(),
            "tags": self._tags(),
            "direction": self.take("design"),
            "acceptance": self.take_criteria("acceptance_criteria"),
            "reason": self.take("close_reason"),
            "author": self.take("created_by"),
            "assignee": self._assignee(),
            "not_before": self._time(dict(self.rest), "defer_until"),
            **{name: self._time(self.rest, name) for name in ("created_at", "updated_at", "closed_at")},
        }
        description = self.take("description")
        notes = self.take("notes")
        left = {name: value for name, value in self.rest.items() if name not in _DISCARDED}
        return fields | {"text": paragraphs(description, notes and f"Notes:\n{notes}", self.listed("beads", left))}

    def _status(self) -> str:
        given = self.text(self.rest.get("status", "open")).strip().lower()
        if given in ("open", "closed", "in_progress"):
            self.rest.pop("status", None)
        if given == "blocked":
            # Without a blocker to wait on, todo would put it in the ready queue.
            return "todo" if self.gates or any(link.relation == "blocked_by" for link in self.links) else "backlog"
        if not (status := meant(given, vocabulary.STATUSES, _STATUSES)):
            self.adjust(f"its status {vocabulary.quoted(given)} is unknown; it is in the backlog")
        return status or "backlog"

    def _assignee(self) -> str | None:
        given = self.text(self.rest.get("assignee"))
        assignee = assignee_in(given)
        if assignee == given:
            del self.rest["assignee"]
        return assignee

    def _priority(self) -> str:
        given = self.text(self.rest.get("priority", 2)).removesuffix(".0")
        if not (priority := meant(given, vocabulary.PRIORITIES, vocabulary.PRIORITY_SYNONYMS)):
            self.adjust(f"its priority {vocabulary.quoted(given)} is unknown; it is normal")
            return "normal"
        if not given.endswith("4"):  # 3 and 4 are both low, so the text tells them apart.
            self.rest.pop("priority", None)
        return priority

    def _tags(self) -> list[str]:
        labels = self.rest.get("labels", [])
        tags = [self.text(label) for label in (labels if isinstance(labels, list) else self.text(labels).split(","))]
        if (issue_type := self.take("issue_type").strip().lower()) not in ("", "task"):
            tags.insert(0, f"type:{issue_type}")
        return self.take_tags(tags, "labels")

    def _objects(self, name: str) -> list[dict[str, Any]]:
        """Take a field that is a list of objects. Anything else is left for the text."""
        items = self.rest.get(name, [])
        if isinstance(items, list) and all(isinstance(item, dict) for item in items):
            self.rest.pop(name, None)
            return [{key.lower(): value for key, value in item.items()} for item in items]
        self.adjust(f"its {name} are not a list of objects; they are kept in the context")
        return []

    def _comments(self) -> None:
        for number, comment in enumerate(self._objects("comments"), 1):
            text, author = (self.text(comment.get(name)) for name in ("text", "author"))
            self.add_comment(number, text, author, self._time(comment, "created_at"))

    def _edges(self) -> None:
        others = []
        for edge in self._objects("dependencies"):
            kind = self.text(edge.get("type") or edge.get("dependency_type") or "blocks").lower().replace("_", "-")
            target = self.text(edge.get("depends_on_id") or edge.get("id")).strip()
            if kind == _GATE:
                self.gates.append((target, _metadata(edge)))
            elif kind == _CONDITIONAL:
                self.conditions.append(target)
                self.add_link("blocked_by", target)
            else:
                self.add_link(_RELATIONS.get(kind, "related"), target)
            if kind not in (*_RELATIONS, "related"):
                others.append(f"{kind} {target}")
        if others:
            self.rest["links"] = ", ".join(others)

    def _time(self, fields: dict[str, Any], name: str) -> datetime | None:
        if not (given := fields.get(name)):
            return None
        try:
            time = in_utc(datetime.fromisoformat(str(given).strip().upper().replace(" UTC", "Z")))
        except (ValueError, OverflowError):
            self.adjust(f"{name} {vocabulary.quoted(given)} is not an ISO 8601 time, so it is not used as one")
            return None
        if time.year in YEARS or time.year == 1:  # Go writes the year 1 for a time that was never set.
            del fields[name]
        return time if time.year in YEARS else None
