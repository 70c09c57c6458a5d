"""The `tasks.json` of [Task Master](https://github.com/eyaltoledano/claude-task-master).

Tasks and subtasks keep their structure. Old ids look like `master:12.3`.

| In Task Master | In Afterchat |
|---|---|
| `details` | The direction |
| `description`, `testStrategy` | The context |
| A tag other than `master` | A tag |
| A subtask's priority | Its parent's priority |
| A bare number in a subtask's dependencies | The sibling with that number, if there is one |
| A task with no dates | The dates of its tag |
"""

from typing import Any

from afterchat.formats.assembly import assemble, by_id
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, squashed
from afterchat.formats.entry import digest
from afterchat.formats.json_document import field, line_of
from afterchat.formats.options import Options
from afterchat.formats.sheet_mapping import Mapping

# Task Master gives this tag to the tasks of a file from before there were tags.
_DEFAULT_TAG = "master"


def _tags(document: object) -> dict[str, Any]:
    if isinstance(field(document, "tasks"), list):
        return {_DEFAULT_TAG: document}
    items = document.items() if isinstance(document, dict) else ()
    return {tag: value for tag, value in items if isinstance(field(value, "tasks"), list)}


def recognises(document: object) -> bool:
    return bool(_tags(document))


def read(document: dict[str, Any], options: Options) -> Backlog:
    backlog = Backlog("task-master")
    tags = _tags(document)
    mapping = Mapping(options)
    drafts: list[Draft] = []

    def add(tag: str, items: list[Any], line: int, parent: Draft | None) -> None:
        siblings = {str(field(item, "id")).removesuffix(".0") for item in items}
        for item in items:
            if not isinstance(item, dict):
                reason = f"one of the {'subtasks' if parent else f'tasks of {tag!r}'} is not a JSON object"
                backlog.skip_line(line, reason, parent.id if parent else None)
                continue
            draft = Draft(line_of(item, line), item.items())
            draft.mapping = mapping
            drafts.append(draft)
            subtasks = draft.rest.pop("subtasks") if isinstance(draft.rest.get("subtasks"), list) else []
            _task(draft, tag, parent, siblings)
            about = field(tags[tag], "metadata")
            draft.fallback_times["created_at"] = draft.plain(field(about, "created"))
            draft.fallback_times["updated_at"] = draft.plain(field(about, "updated") or field(about, "lastmodified"))
            if not parent and (description := field(about, "description")):
                draft.keep(f"tag {tag}", description)
            add(tag, subtasks, draft.number, draft)

    for tag, value in tags.items():
        add(tag, field(value, "tasks"), line_of(value, 1), None)
    has_tags = tags.get(_DEFAULT_TAG) is not document
    for name, value in document.items():
        if has_tags and name not in tags and squashed(name) not in ("meta", "metadata"):
            backlog.skip_line(line_of(value, 1), f"{name!r} has no list of tasks")
    mapping.report_to(backlog)
    return assemble(backlog, "Task Master", drafts, options, by_id)


def _task(draft: Draft, tag: str, parent: Draft | None, siblings: set[str]) -> None:
    title = draft.set_title("title")
    number = draft.pick("id") or digest(title)[:8]
    draft.set_id(f"{parent.id}.{number.rpartition('.')[2]}" if parent else f"{tag}:{number}")
    draft.given.pop("subtasks", None)
    # It gains a dependency as a link, without being changed.
    draft.given.pop("dependencies", None)
    for other in draft.many("dependencies"):
        # In a subtask, a bare number names a sibling, if there is such a one.
        draft.link_to("blocked_by", [f"{parent.id}.{other}" if parent and other in siblings else f"{tag}:{other}"])
    if parent:
        draft.link_to("parent", [parent.id])
        draft.drop("parenttaskid parentid issubtask")
        draft.fields["priority"] = parent.fields.get("priority", "normal")
    draft.set_status("status")
    draft.set_priority("priority")
    draft.set_criteria("acceptancecriteria")
    strategy = draft.pick("teststrategy")
    draft.parts = [draft.pick("description"), strategy and f"Test strategy:\n{strategy}"]
    draft.fields["direction"] = draft.pick("details")
    draft.tags = draft.many("tags labels")
    if tag != _DEFAULT_TAG:
        draft.tags.insert(0, tag)
    draft.marks = [title]
