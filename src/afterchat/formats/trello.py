"""A Trello board or a single card, as "Export as JSON" saves it.

Cards become tasks, and checklists become subtasks. The old id is the card's short link.

| In Trello | In Afterchat |
|---|---|
| The list's name | A tag, and the status. If the name is not a known status, `backlog` |
| A card that is marked complete | `done` |
| A label such as Blocked, on a card that is to do | `backlog` |
| An archived card that is not complete | `dropped` |
| Labels | Tags |
| The first member | The assignee |
| The start date | `not_before` |
"""

import re
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from afterchat.domain.vocabulary import CLOSED_STATUSES, quoted, some_of
from afterchat.formats import columns, words
from afterchat.formats.assembly import assemble, by_id
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft
from afterchat.formats.json_document import field, line_of
from afterchat.formats.options import Options
from afterchat.formats.sheet_mapping import Mapping

# A board's columns are its stages, so there these are no topics, as they may be in a TODO list.
_STAGES = dict.fromkeys(("review", "code review", "testing", "test", "qa"), "review") | {"live": "done"}
_DONE = re.compile(r"^(?:done|completed|shipped)\b|(?<!of )(?<!not )(?<!be )(?<!almost )\bdone$")


def recognises(document: object) -> bool:
    if _is_card(document):
        return True
    return isinstance(field(document, "lists"), list) and any(field(card, "idlist") for card in _all(document, "cards"))


def _is_card(document: object) -> bool:
    return all(field(document, name) for name in ("idlist", "idboard", "shortlink"))


def _board_of(card: dict[str, Any]) -> dict[str, Any]:
    """Make a board for a card that was exported alone. Only its actions name its list, the newest first."""
    details = [field(action, "data") for action in reversed(_all(card, "actions"))]
    lists = [field(one, name) for one in details for name in ("list", "listafter")]
    return {"cards": [card], "lists": lists, "members": _all(card, "members")}


def _all(value: object, name: str) -> list[dict[str, Any]]:
    items = field(value, name)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _by_id(items: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {str(field(item, "id")): item for item in items}


def _ids(value: object, name: str) -> list[str]:
    ids = field(value, name)
    return list(map(str, ids)) if isinstance(ids, list) else []


def _position(item: object) -> float:
    try:
        return float(field(item, "pos"))
    except (TypeError, ValueError, OverflowError):
        return 0


def _person(member: object) -> object:
    return field(member, "fullname") or field(member, "username")


def read(document: dict[str, Any], options: Options) -> Backlog:
    if _is_card(document):
        document = _board_of(document)
    mapping = Mapping(options)
    board = _Board(document, mapping)
    backlog = Backlog("trello")
    drafts = []
    for card in sorted(_all(document, "cards"), key=lambda one: (_position(board.list_of(one)), _position(one))):
        draft = Draft(line_of(card, 1), [("name", field(card, "name"))])
        draft.set_id(draft.plain(field(card, "shortlink") or field(card, "id")))
        if not draft.id:
            backlog.skip(draft, "it has no id")
        elif field(card, "istemplate") is True or field(card, "cardrole") == "separator":
            backlog.skip(draft, "it is a template or a separator, not a task")
        else:
            drafts += [board.task(draft, card), *board.subtasks(draft, card)]
    if board.unknown_lists:
        backlog.notices.append(
            f"These lists name no status, so their cards are in the backlog: {some_of(list(board.unknown_lists), 10)}. "
            "Each card has its list as a tag. To say what a list means, import again with --value status:LIST=done."
        )
    if board.absent_comments:
        backlog.notices.append(
            f"The file lacks {board.absent_comments:,} of the comments: Trello exports only the last 1,000 actions."
        )
    mapping.report_to(backlog)
    return assemble(backlog, "Trello", drafts, options, by_id)


class _Board:
    def __init__(self, document: dict[str, Any], mapping: Mapping) -> None:
        self.mapping = mapping
        self.is_closed = field(document, "closed") is True
        self.lists = _by_id(_all(document, "lists"))
        self.members = _by_id(_all(document, "members"))
        self.labels = _by_id(_all(document, "labels"))
        self.custom_fields = _by_id(_all(document, "customfields"))
        self.checklists = defaultdict(list)
        for checklist in _all(document, "checklists"):
            self.checklists[str(field(checklist, "idcard"))].append(checklist)
        self.actions = defaultdict(list)
        for action in _all(document, "actions"):
            self.actions[str(field(field(field(action, "data"), "card"), "id"))].append(action)
        self.unknown_lists: dict[str, None] = {}
        self.absent_comments = 0

    def list_of(self, card: object) -> dict[str, Any]:
        return self.lists.get(str(field(card, "idlist")), {})

    def task(self, draft: Draft, card: dict[str, Any]) -> Draft:
        draft.mapping = self.mapping
        draft.set_title("name")
        draft.parts = [draft.plain(field(card, "desc"))]
        draft.marks = [draft.id]
        column = draft.plain(field(self.list_of(card), "name"))
        labels = _all(card, "labels") or [self.labels.get(one, {}) for one in _ids(card, "idlabels")]
        names = (draft.plain(field(label, "name") or field(label, "color")) for label in labels)
        draft.tags = [*filter(None, names), *([columns.tag("list", column)] if column else [])]
        draft.keep("url", field(card, "shorturl") or field(card, "url"))
        draft.keep("due", field(card, "due"))
        draft.keep("start date", field(card, "start"))
        draft.keep("members", [_person(self.members.get(one)) or one for one in _ids(card, "idmembers")])
        draft.keep("attachments", [field(one, "url") or field(one, "name") for one in _all(card, "attachments")])
        self._custom_fields(draft, card)
        self._status(draft, card, column)
        draft.given = draft.rest | {"title": draft.fields["title"], "text": draft.parts, "tags": draft.tags}
        draft.given["status"] = draft.fields["status"]
        draft.set_assignee("members")
        draft.set_start("startdate")
        draft.set_priority("priority")
        draft.fallback_times["updated_at"] = draft.plain(field(card, "datelastactivity"))
        self._history(draft, card)
        return draft

    def _status(self, draft: Draft, card: dict[str, Any], column: str) -> None:
        status = self.mapping.meaning("status", column) or _status_of_list(column)
        is_archived = self.is_closed or True in (field(card, "closed"), field(self.list_of(card), "closed"))
        if field(card, "duecomplete") is True and status != "dropped":
            status = "done"
        elif is_archived and status not in CLOSED_STATUSES:
            status = "dropped"
            draft.fields["reason"] = "Archived in Trello."
        elif status == "todo" and any(words.status_named(tag) == "blocked" for tag in draft.tags):
            status = "backlog"
        elif not status:
            self.unknown_lists[quoted(column)] = None
        draft.fields["status"] = status or "backlog"

    def _custom_fields(self, draft: Draft, card: dict[str, Any]) -> None:
        for item in _all(card, "customfielditems"):
            definition = self.custom_fields.get(str(field(item, "idcustomfield")))
            option = _by_id(_all(definition, "options")).get(str(field(item, "idvalue")))
            value = field(option or item, "value")
            if isinstance(value, dict):
                draft.keep(draft.plain(field(definition, "name")) or "custom field", next(iter(value.values()), None))

    def _history(self, draft: Draft, card: dict[str, Any]) -> None:
        """Read its comments, who made it, and when it was made and closed."""
        moved = ""
        creator = draft.plain(_person(self.members.get(str(field(card, "idmembercreator")))))
        actions = self.actions[str(field(card, "id"))] or _all(card, "actions")
        for action in sorted(actions, key=lambda one: str(field(one, "date"))):
            author = draft.plain(_person(field(action, "membercreator")))
            if field(action, "type") == "commentCard":
                text = draft.plain(field(field(action, "data"), "text"))
                draft.raw_comments.append((text, author, draft.plain(field(action, "date"))))
            elif field(action, "type") == "createCard":
                creator = author or creator
            elif field(field(field(action, "data"), "listafter"), "id") == field(card, "idlist"):
                moved = draft.plain(field(action, "date"))
        draft.keep("creator", creator)
        draft.set_author("creator")
        archived = draft.plain(field(card, "dateclosed"))
        if draft.fields["status"] == "done":
            draft.fallback_times["closed_at"] = draft.plain(field(card, "datecompleted")) or moved or archived
        elif draft.fields["status"] == "dropped":
            draft.fallback_times["closed_at"] = archived
        count = field(field(card, "badges"), "comments")
        if isinstance(count, int):
            self.absent_comments += max(count - len(draft.raw_comments), 0)
        # An id begins with the second at which the card was made.
        if re.fullmatch(r"[0-9a-f]{24}", card_id := str(field(card, "id"))):
            draft.fallback_times["created_at"] = datetime.fromtimestamp(int(card_id[:8], 16), UTC).isoformat()

    def subtasks(self, parent: Draft, card: dict[str, Any]) -> list[Draft]:
        """Make a subtask of each item of the card's checklists."""
        drafts = []
        for checklist in sorted(self.checklists[str(field(card, "id"))] or _all(card, "checklists"), key=_position):
            for item in sorted(_all(checklist, "checkitems"), key=_position):
                fields = {name: field(item, name) for name in ("name", "state", "due")}
                fields["checklist"] = field(checklist, "name")
                fields["member"] = _person(self.members.get(str(field(item, "idmember"))))
                draft = Draft(line_of(item, parent.number), fields.items())
                title = draft.set_title("name")
                draft.set_id(f"{parent.id}:{draft.plain(field(item, 'id')) or title}")
                draft.marks = [draft.id]
                draft.fields["status"] = _status_of_item(draft.pick("state"), parent.fields["status"])
                if draft.fields["status"] == "dropped":
                    draft.fields["reason"] = "It was not ticked when its card was closed in Trello."
                draft.given["status"] = draft.fields["status"]
                draft.set_assignee("member")
                draft.link_to("parent", [parent.id])
                drafts.append(draft)
        return drafts


def _status_of_list(name: str) -> str | None:
    bare = " ".join(re.findall(r"\w+", name[:200].lower()))
    return columns.status(name) or _STAGES.get(bare) or ("done" if _DONE.search(bare) else None)


def _status_of_item(state: str, of_card: str) -> str:
    if state == "complete":
        return "done"
    return "dropped" if of_card in CLOSED_STATUSES else "todo"
