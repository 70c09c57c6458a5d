"""A row's status, from all the columns that tell of it."""

import re
from functools import cache

from afterchat.domain.vocabulary import CLOSED_STATUSES, quoted, some_of
from afterchat.formats import columns as board_columns
from afterchat.formats import words
from afterchat.formats.draft import Draft
from afterchat.formats.sheet_columns import Columns
from afterchat.formats.sheet_mapping import Mapping

_SHARE = re.compile(r"(\d{1,3}(?:[.,．]\d{1,20})?(?:[eE][-+]\d\d?)?)\s*([%％]?)")
_DATE = re.compile(r"\d.*\d")


class Statuses:
    def __init__(self, columns: Columns, mapping: Mapping) -> None:
        self.columns = columns
        self.mapping = mapping
        self.of_board_column = cache(board_columns.status)
        self.unknown: dict[str, None] = {}
        # A column with no number over 1 holds fractions, as a spreadsheet keeps percentages.
        shares = filter(None, map(_SHARE.fullmatch, columns.values("progress")))
        self.whole = 100 if any(_number(found) > 1 for found in shares if not found[2]) else 1

    def set(self, draft: Draft) -> None:
        name = draft.first(self.columns["status"])
        given = draft.peek(name)
        stated = self.mapping.meaning("status", given) if name or self.columns["status"] else None
        marked = self._marked(draft)
        status = stated or self._within_category(draft, self._meaning(given))
        if marked and self.columns.tool.box_decides and status not in CLOSED_STATUSES:
            status = marked
        # The column may be about a part of the task, as "Design status" is, so it closes no task.
        is_guessed = self.columns.is_status_beside_boxes and not stated
        if is_guessed and marked:
            status = marked
        elif is_guessed and status in CLOSED_STATUSES:
            draft.adjust(f"its status is {quoted(given)}, but its box is not ticked; it is backlog")
            status = "backlog"
        status = status or self._resolved(draft) or self._progress(draft, marked) or self._section(draft)
        if not status and given:
            self._tell_unknown(draft, "status", given, "backlog")
            status = "backlog"
        status = status or self._unread_marks(draft)
        if status == "done":
            status = self._as_resolved(draft)
        if status not in CLOSED_STATUSES and self._is_archived(draft):
            status = "dropped"
            draft.fields["reason"] = f"Archived in {self.columns.tool.name}."
        draft.put_status(status, name)

    def notices(self) -> list[str]:
        if not self.unknown:
            return []
        values = list(self.unknown)
        return [
            f"These values are not known as statuses: {some_of([quoted(value) for value in values], 10)}. "
            f"To say what one means, import again with, for example, --value {quoted(f'status:{values[0]}=done')}."
        ]

    def _meaning(self, given: str) -> str | None:
        if not given:
            return None
        status = self.mapping.meaning("status", given) or self.columns.tool.statuses.get(words.bare(given))
        status = status or words.status_named(given)
        if not status and self.columns.tool.name == "Trello":
            status = self.of_board_column(given)
        if status:
            return status
        if found := _SHARE.fullmatch(given):
            return _of_share(_number(found), 100) if found[2] else None
        # An x under Status may as well mean that it failed.
        ticked = None if given in ("x", "X") else words.is_ticked(given)
        return None if ticked is None else "done" if ticked else "todo"

    def _within_category(self, draft: Draft, status: str | None) -> str | None:
        """A team's own word may mislead. Whether the task is closed is for its category to say."""
        category = self._meaning(self._value(draft, "category"))
        if not (category and status):
            return status or category
        if category == "done":
            return status if status in CLOSED_STATUSES else "done"
        if status == "done":
            return "review" if category == "doing" else category
        return category if status == "dropped" else status

    def _resolved(self, draft: Draft) -> str | None:
        resolution = self._resolution(draft)
        return resolution if resolution in CLOSED_STATUSES else None

    def _resolution(self, draft: Draft) -> str | None:
        given = self._value(draft, "resolution")
        return (self.mapping.meaning("status", given) or words.resolution_named(given)) if given else "none"

    def _as_resolved(self, draft: Draft) -> str:
        resolution = self._resolution(draft)
        # In other sheets, a column of that name holds free text.
        if not resolution and self.columns.tool.name == "Jira":
            self._tell_unknown(draft, "resolution", self._value(draft, "resolution"), "done")
        if resolution != "dropped":
            return "done"
        draft.fields["reason"] = f"Its resolution in {self.columns.tool.name}: {self._value(draft, 'resolution')}"
        return "dropped"

    def _progress(self, draft: Draft, marked: str | None) -> str | None:
        given = self._value(draft, "progress")
        found = _SHARE.fullmatch(given)
        status = _of_share(_number(found), 100 if found[2] else self.whole) if found else self._meaning(given)
        # A closing date says more than a share that nobody brought up to date.
        return marked if marked in CLOSED_STATUSES and (found or not status) else status or marked

    def _section(self, draft: Draft) -> str | None:
        """Read a board's column as the status, where only a box or a date could say otherwise."""
        if self._value(draft, "progress") or self._value(draft, "status"):
            return None
        given = self._value(draft, "section")
        if not given:
            return None
        return self.mapping.meaning("status", given) or words.status_named(given) or self.of_board_column(given)

    def _marked(self, draft: Draft) -> str | None:
        """Give the status that a ticked box or a date implies."""
        for status, field in (("dropped", "canceled"), ("done", "done"), ("doing", "started")):
            for name in self.columns[field].split():
                value = draft.peek(name)
                if not value:
                    continue
                ticked = words.is_ticked(value)
                if ticked is not None:
                    del draft.rest[name]
                if ticked or (ticked is None and _DATE.search(value[:100]) and not _SHARE.fullmatch(value)):
                    draft.given["implied"] = status
                    return status
        return None

    def _unread_marks(self, draft: Draft) -> str:
        if given := self._value(draft, "progress"):
            self._tell_unknown(draft, "progress", given, "backlog")
            return "backlog"
        given = self._value(draft, "done")
        status = self._meaning(given)
        if given not in ("", "-") and not status:
            draft.adjust(f"its done {quoted(given)} is neither yes nor no; it is backlog")
            self.unknown[given] = None
            return "backlog"
        is_in_doubt = any(draft.peek(self.columns.keys[place]) for place in self.columns.doubtful)
        return status or ("backlog" if is_in_doubt else "todo")

    def _is_archived(self, draft: Draft) -> bool:
        return bool(words.is_ticked(self._value(draft, "archived")))

    def _value(self, draft: Draft, field: str) -> str:
        names = self.columns[field]
        return draft.peek(draft.first(names)) if names else ""

    def _tell_unknown(self, draft: Draft, field: str, given: str, status: str) -> None:
        draft.adjust(f"its {field} {quoted(given)} is unknown; it is {status}")
        self.unknown[given] = None


def _number(found: re.Match[str]) -> float:
    return float(re.sub("[,．]", ".", found[1]))


def _of_share(share: float, whole: int) -> str:
    if share >= whole:
        return "done"
    return "doing" if share else "todo"
