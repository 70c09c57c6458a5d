"""The `prd.json` of a Ralph loop.

Each story becomes a task, with an old id like `ralph/cart:US-001`. A story that `passes` is `done`. Its
`acceptanceCriteria` or `steps` become the criteria. A story waits for those with a lower priority number, unless the
file names dependencies itself.
"""

from itertools import groupby
from typing import Any

from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.formats import list_names
from afterchat.formats.assembly import assemble, by_id
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft
from afterchat.formats.json_document import field, line_of
from afterchat.formats.options import Options

_LISTS = ("userstories", "stories", "features", "tasks", "items", "requirements")
_DEPENDENCIES = "dependson dependencies blockedby"
_TITLE_CHARS = 200


def _stories(document: object) -> list[Any]:
    lists = (document, *(field(document, name) for name in _LISTS))
    return next((one for one in lists if isinstance(one, list) and any(isinstance(item, dict) for item in one)), [])


def recognises(document: object, name: str) -> bool:
    stories = _stories(document)
    if any(field(story, "passes") is not None for story in stories[:100]):
        return True
    return bool(stories) and (name.lower().endswith("prd.json") or field(document, "userstories") is not None)


def read(document: Any, name: str, options: Options) -> Backlog:
    backlog = Backlog("ralph")
    # Each feature gets a new file in the same place, whose ids begin again.
    place = str(field(document, "branchname") or "")[:65] or list_names.place(name, options)
    ranked = []
    for item in _stories(document):
        if isinstance(item, dict):
            draft = Draft(line_of(item, 1), item.items())
            ranked.append((_rank(draft), draft))
        else:
            backlog.skip_line(line_of(document, 1), "one of its stories is not a JSON object")
    ranked.sort(key=lambda pair: pair[0])
    names_blockers = any(draft.first(_DEPENDENCIES) for _, draft in ranked)
    for _, draft in ranked:
        _story(draft, place)
    if not names_blockers and _chain(ranked):
        backlog.notices.append("Each story waits for those of an earlier priority, as it does in Ralph's loop.")
    drafts = [draft for _, draft in ranked]
    if isinstance(document, dict):
        drafts += _note(document, place)
    return assemble(backlog, "Ralph", drafts, options, by_id)


def _rank(draft: Draft) -> float:
    """Read a priority that is a number, and so a place in the order of work."""
    given = draft.peek("priority")
    return float(given) if given.replace(".", "", 1).isdecimal() else float("inf")


def _story(draft: Draft, place: str) -> None:
    if _rank(draft) == float("inf"):
        draft.set_priority("priority")
    description = draft.pick("description")
    opening = description.partition("\n")[0]
    if len(opening) > _TITLE_CHARS:
        opening = opening[:_TITLE_CHARS].rsplit(" ", 1)[0] + "…"
    title = draft.set_title("title name story feature", opening)
    own_id = draft.pick("id")
    draft.has_own_id = bool(own_id)
    draft.set_id(f"{place}:{own_id or list_names.slug(title)}")
    draft.given["file"] = place
    draft.marks = [[place, title]]
    draft.link_to("blocked_by", [f"{place}:{other}" for other in draft.many(_DEPENDENCIES)])
    passes = draft.pick("passes passed complete completed done").lower()
    is_blocked = draft.peek("blocked") == "true"
    is_started = "true" in (draft.peek("inprogress"), draft.peek("started"))
    if passes in ("true", "1", "yes"):
        draft.fields["status"] = "done"
    elif "status" in draft.rest:
        draft.set_status("status")
    else:
        draft.fields["status"] = "backlog" if is_blocked else "doing" if is_started else "todo"
    draft.set_criteria("acceptancecriteria acceptance criteria steps")
    notes = draft.pick("notes")
    draft.parts = [description if description != title else "", notes and f"Notes:\n{notes}"]
    draft.tags = draft.many("category tags labels")


def _chain(ranked: list[tuple[float, Draft]]) -> bool:
    """Link the open stories of each priority to those of the one before. Return whether any waits."""
    waiting = [(rank, draft) for rank, draft in ranked if draft.fields["status"] not in CLOSED_STATUSES]
    last: list[str] = []
    has_linked = False
    for rank, group in groupby(waiting, lambda pair: pair[0]):
        step = [draft for _, draft in group if draft.fields["title"] and rank != float("inf")]
        for draft in step:
            draft.link_to("blocked_by", last)
            has_linked = has_linked or bool(last)
        last = [draft.id for draft in step] or last
    return has_linked


def _note(document: dict[str, Any], place: str) -> list[Draft]:
    """Keep what the file says of the whole feature."""
    stories = _stories(document)
    note = Draft(1, [(name, value) for name, value in document.items() if value is not stories])
    if not note.rest.keys() - {"project", "name", "title", "branchname", "version"}:
        return []
    note.set_id(place)
    note.fields["type"] = "note"
    name = note.peek(note.first("title name project projectname"))[:_TITLE_CHARS]
    note.fields["title"] = " ".join(f"Requirements: {name} ({place})".split())
    note.parts = [note.pick("description")]
    note.marks = [[place, note.parts[0]]]
    return [note]
