"""The backlog folder of [Backlog.md](https://github.com/MrLesk/Backlog.md).

Tasks become tasks. Decisions, docs and milestones become notes. Old ids look like `TASK-12`.

| In Backlog.md | In Afterchat |
|---|---|
| Implementation Plan | The direction |
| Acceptance Criteria, Comments | Criteria, comments |
| Final Summary | A closed task's reason |
| Any other section | The context |
| `parent_task_id`, `dependencies` | The parent, blockers. Ids with an older prefix are understood |
| `milestone` | A tag, and a link to the milestone's note |
| A draft | `backlog` |
| An archived task that is not done | `dropped` |
"""

import re

from afterchat.domain import limits
from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.formats import adr, markdown
from afterchat.formats.assembly import Finder, assemble
from afterchat.formats.backlog import Backlog
from afterchat.formats.documents import Document
from afterchat.formats.draft import Draft, squashed
from afterchat.formats.options import Options
from afterchat.formats.sheet_mapping import Mapping
from afterchat.text import prose

_ID = re.compile(r"(?:([^\W\d][\w-]{0,30})-)?(\d{1,9}(?:\.\d{1,9}){0,9})")
_MARKER = re.compile(r"<!-- *[\w:]+:(BEGIN|END) *-->")
_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) +(?:\[([ xX])\] +)?(?:#\d+ +)?(\S.*)")
_COMMENT_HEAD = re.compile(r"^((?:(?:author|created): .*\n){1,2})\n?---\n", re.M)
_NOTE_FOLDERS = {"docs": "doc", "decisions": "decision", "milestones": "m"}


def recognises(documents: list[Document]) -> bool:
    """Whether most of the files have a numbered id, and one is a task as Backlog.md writes it."""
    numbered = [one for one in documents if _ID.fullmatch(one.peek("id")) and "title" in one.rest]
    others = [one for one in documents if one.path.stem.lower() != "readme" and "docs" not in one.path.parts]
    return 2 * len(numbered) >= len(others) and any(map(_looks_like_a_task, numbered))


def _looks_like_a_task(document: Document) -> bool:
    is_named_by_id = document.path.name.lower().startswith(f"{document.rest['id']} - ".lower())
    return "status" in document.rest and ("createddate" in document.rest or is_named_by_id)


def read(documents: list[Document], options: Options) -> Backlog:
    backlog = Backlog("backlog-md")
    mapping = Mapping(options)
    drafts: list[Draft] = []
    for one in documents:
        if one.path.stem.lower() == "readme" and "id" not in one.rest:
            backlog.skip(one, "it only describes its folder")
            continue
        named, _, rest_of_name = one.path.stem.partition(" - ")
        one.set_id(one.pick("id") or (named if _ID.fullmatch(named) else str(one.path)))
        one.marks = [one.set_title("title", one.text(rest_of_name or named))]
        one.is_archived = "archive" in one.path.parts
        one.tags = one.many("labels tags")
        one.set_author("reporter")
        one.given.pop("ordinal", None)
        series = next((_NOTE_FOLDERS[part] for part in one.path.parts if part in _NOTE_FOLDERS), _split_id(one.id)[0])
        if series in _NOTE_FOLDERS.values() or not (_ID.fullmatch(one.id) or "status" in one.rest):
            one.fields |= {"type": "note", "kind": "decision" if series == "decision" else "note"}
            one.parts = [one.body.strip()]
            if series == "m":
                one.tags.append("type:milestone")
            one.pending_links += markdown.links_in(one)
        else:
            one.mapping = mapping
            _task(one)
        one.set_type_tag(one.pick("type"))
        drafts.append(one)
    adr.read_statuses(documents, _finder(drafts))
    milestones = {one.id.lower(): one for one in drafts if "type:milestone" in one.tags}
    milestones |= {one.fields["title"].lower(): one for one in milestones.values()}
    for draft in drafts:
        if name := draft.pick("milestone"):
            milestone = milestones.get(name.lower())
            draft.tags.append(f"milestone:{milestone.fields['title'] if milestone else name}")
            draft.link_to("related", [milestone.id] if milestone else [])
    mapping.report_to(backlog)
    return assemble(backlog, "Backlog.md", drafts, options, _finder)


def _task(task: Document) -> None:
    task.given.pop("dependencies", None)
    task.link_to("parent", task.many("parenttaskid"))
    task.link_to("parent", task.many("subtasks"), is_reversed=True)
    task.link_to("blocked_by", task.many("dependencies"))
    was = task.rest.get("status")
    task.set_status("status", "done" if "completed" in task.path.parts else None)
    task.set_priority("priority")
    task.set_assignee("assignee assignees")
    task.set_start("startdate")
    if task.fields["status"] not in CLOSED_STATUSES:
        if task.is_archived:
            task.fields |= {"status": "dropped", "reason": "Archived in Backlog.md."}
            task.keep("status", was)
        elif "drafts" in task.path.parts or _split_id(task.id)[0] == "draft":
            task.fields["status"] = "backlog"
    for heading, text in _sections(task.text(task.body)):
        name = squashed(heading.removesuffix("(Optional)"))
        if name == "comments" and _comments(task, text):
            task.given[" body"] = task.given[" body"].replace(text, "")
        elif name == "implementationplan" and "direction" not in task.fields:
            task.fields["direction"] = text
        elif name == "finalsummary" and task.fields["status"] in CLOSED_STATUSES and "reason" not in task.fields:
            task.fields["reason"] = text
        else:
            text = _criteria(task, text) if name == "acceptancecriteria" else text
            task.parts.append(text if name in ("", "description") or not text else f"## {heading}\n\n{text}")
    # A first comment brings a heading and markers with it, and is no change of the task.
    task.given[" body"] = _MARKER.sub("", task.given[" body"]).replace("## Comments", "")


def _sections(body: str) -> list[tuple[str, str]]:
    """Split a body at its headings, but not at one between a section's markers."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    is_marked = False
    for line, is_code in prose.marked(body):
        if not is_code and (marker := _MARKER.fullmatch(line.strip())):
            is_marked = marker[1] == "BEGIN"
        elif line.startswith("## ") and not (is_code or is_marked):
            sections.append((line[3:].strip(), []))
        else:
            sections[-1][1].append(line)
    return [(heading, "\n".join(lines).strip()) for heading, lines in sections]


def _criteria(task: Draft, text: str) -> str:
    """Set the criteria. Return the text if it is more than a list, since a criterion is one line."""
    lines = [line for line in text.split("\n") if line.strip()]
    items = [item for line in lines if (item := _ITEM.match(line))]
    if len(items) > limits.CRITERIA or task.fields.get("acceptance"):
        return text
    task.fields["acceptance"] = [item[2] for item in items]
    task.keep("criteria ticked", [number for number, item in enumerate(items, 1) if item[1] in ("x", "X")])
    return text if len(items) < len(lines) else ""


def _comments(task: Draft, text: str) -> bool:
    before, *pieces = _COMMENT_HEAD.split(text + "\n")
    if before.strip():
        return False
    for head, words in zip(pieces[::2], pieces[1::2], strict=True):
        about = {name: value for name, _, value in (line.partition(": ") for line in head.split("\n"))}
        task.raw_comments.append(
            (words.strip().removesuffix("---").strip(), about.get("author", ""), about.get("created", ""))
        )
    return True


def _split_id(source_id: str) -> tuple[str, str]:
    """Split an id into its prefix, and its number without leading zeros."""
    if not (found := _ID.fullmatch(source_id)):
        return "", source_id
    return (found[1] or "").lower(), ".".join(str(int(step)) for step in found[2].split("."))


def _finder(drafts: list[Draft]) -> Finder:
    known: dict[tuple[str, str], Draft] = {}
    tasks: dict[str, Draft] = {}
    archived: dict[str, Draft] = {}
    for draft in drafts:
        if "~" in draft.id and draft.is_archived:
            archived.setdefault(_split_id(draft.id.rpartition("~")[0])[1], draft)
        prefix, number = _split_id(draft.id)
        known.setdefault((prefix, number), draft)
        if draft.fields["type"] == "task" and prefix != "draft":
            tasks.setdefault(number, draft)
    by_name = markdown.finder(drafts)

    def find(draft: Draft, name: str) -> Draft | str | None:
        if not _ID.fullmatch(name):
            return by_name(draft, name)
        prefix, number = _split_id(name)
        # When a project changes its prefix, the references keep the old one.
        is_task = prefix not in ("draft", *_NOTE_FOLDERS.values())
        # Archiving a task frees its id, and what was archived with it still means the old one.
        if is_task and draft.is_archived and number in archived:
            return archived[number]
        return known.get((prefix, number)) or (tasks.get(number) if is_task else None) or name

    return find
