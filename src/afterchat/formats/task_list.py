"""Markdown task lists: `TODO.md`, `BACKLOG.md`, `ROADMAP.md`, and the `tasks.md` of spec-kit, Kiro and OpenSpec.

Each checkbox becomes a task, with an old id like `TODO.md:pay-by-card`. In a TODO file with no checkboxes, each outer
bullet does, unless the file is mostly prose. The rest of the file becomes one note.

| In the list | In Afterchat |
|---|---|
| `[ ]`, `[x]`, `[-]` | `todo`, `done`, `dropped` |
| `[/]`, `[~]` | `doing` |
| Another mark | `backlog`. The file's own legend overrides the meaning of any mark |
| With no checkboxes, a row of a table with the columns `Task` and `Status` | A task |
| In a TODO file, a heading above bullets such as `**Why:**` and `**Status:**` | One task |
| An indented checkbox | A subtask |
| Other text under an item | The context |
| A section such as In progress, Done, Later, Blocked or High priority | The status or priority |
| Another section | A tag |
| `#tag`, `@name` or `🛫 2030-01-31` after a title | A tag, the assignee, `not_before` |
| `(depends on 2.1)`, `Blocked by: …` | A blocker. If it names no task in the list, the task is in `backlog` |

When you import again, an item is still the same task if it was moved or ticked, or if words were added, removed or
respelled. An item that was rewritten, or moved to another file, becomes a new task, and the report names both. Its
place does not count, since the next job is often written over a finished one.

A list that was deleted, emptied or left with only prose has lost all its lines, so its open tasks are dropped. They
stay open, with a notice, if the list has moved, if the main branch or newer work on another branch still has it, or
if it was never in this checkout.

A spec-kit list, with ids such as `T001`, goes in order. Each task waits for the one before it, and each phase for the
phase before it. Neighbours marked `[P]` are ready together, and so are user stories that the file calls independent.
A sentence such as `T003 blocks T008` adds a blocker. If the list is renumbered, its tasks are found by their titles.
A heading such as `### T003` is a task too. Its status comes from `[DONE]` or `✅` in the heading, from a line `Status:`
below it, or from its boxes if all are ticked.
"""

import re
from collections import Counter, defaultdict
from itertools import groupby

from afterchat.domain import limits
from afterchat.formats import columns, front_matter, heading_tasks, list_names, list_order, table_tasks, tables
from afterchat.formats.assembly import assemble, by_id, too_many
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, folded, kind_named, mark_of
from afterchat.formats.entry import digest
from afterchat.formats.list_items import ListedTask, legend_in, plain
from afterchat.formats.options import Options
from afterchat.formats.outline import Item, Outline

_INTRODUCTION_LETTERS = 700
_PROSE_TO_BULLETS = 1.5
_ADDRESS = re.compile(r"<?https?://\S+")
_SPEC_KIT = re.compile(r"^[-*] \[[ xX]\] \**T\d{3}\b", re.M)
# In Emacs' outlines a star begins a heading.
_ORG_MODE = re.compile(r"^\*\*\*? \w[^*\n]*$", re.M)
_EXAMPLES = re.compile(r"\W*(?:(?:status |task )?(?:legend|key|template)|table of contents|contents)\W*", re.I)
_PROSE = re.compile(
    r"\W*(?:[\w-]+ )?(?:notes?|references?|links|resources|see also|usage|conventions|guidelines|thoughts|overview"
    r"|background|context|principles|relevant files)\W*",
    re.I,
)


def recognises(name: str, text: str) -> bool:
    return list_names.is_task_list(name) or (name.lower().endswith(".md") and len(_SPEC_KIT.findall(text)) > 1)


def read(text: str, name: str, options: Options) -> Backlog | None:
    """Read the tasks, and keep the rest of the file as a note. None if it holds no task."""
    page = front_matter.split(text)
    if _is_one_record(page) or (_ORG_MODE.search(text) and "[ ]" not in text):
        return None
    # Empty lines in place of the front matter keep the lines' numbers.
    outline, items = _outline("\n" * page.offset + page.body, is_todo=list_names.is_todo(name))
    place = list_names.place(name, options)
    if list_names.is_todo(name) and page.body.strip() and not _has_prose(page.body):
        # Its last task may have been removed. The note is what tells an import that this is the same list.
        note = _note(page, page.body, outline.title, place, options)
        return assemble(Backlog("todo", place=place), "the list", [note], options, by_id)
    if not items:
        return None
    lines = _lines_by_task(outline, items)
    taken = {number for item, numbers in lines.items() for number in (item.line, *numbers)}
    rest = outline.text([number for number in range(len(outline.lines)) if number not in taken])
    rest = tables.without_empty(rest).strip("\n")
    if _is_an_essay(items, outline.text(list(taken)), rest):
        return None
    legend = legend_in(rest)
    if ".kiro" in options.folders:
        legend.setdefault("-", "doing")
    tasks = {item: ListedTask(item, outline.text(lines[item]), legend) for item in items}
    _nest(tasks)
    listed = list(tasks.values())
    _close_ticked_headings(listed)
    is_spec_kit = _is_spec_kit(listed, name)
    _set_ids(listed, place, options, has_ids=is_spec_kit)
    is_table = all(item.fields and item.indent == 0 for item in items)
    list_order.link(listed, rest, is_in_order=is_spec_kit and not is_table)

    backlog = Backlog("spec-kit" if is_spec_kit else "todo", place=place)
    if any(item.indent >= 0 for item in items) and all(item.mark is None for item in items):
        backlog.notices.append(f"{place} has no boxes, so its outer bullets became tasks.")
    if is_spec_kit and options.folders and not options.is_top_folder:
        for task in listed:
            task.tags.insert(0, options.folders[-1][: limits.TAG_CHARS])
    drafts: list[Draft] = [*listed]
    if page.fields or _has_prose(rest):
        drafts.append(_note(page, rest, outline.title, place, options))
    return assemble(backlog, "the list", drafts, options, by_id)


def _outline(text: str, *, is_todo: bool) -> tuple[Outline, list[Item]]:
    """Give the outline, and those of its items and its tables' rows that are tasks."""
    outline = Outline(text)
    if len(outline.items) > limits.IMPORT_RECORDS:
        raise too_many()
    if is_todo and (headings := heading_tasks.described_in(outline.items)):
        outline = Outline(text, headings)
    items = table_tasks.join(_tasks_among(outline.items, takes_bullets=is_todo), outline)
    if len(items) > limits.IMPORT_RECORDS:
        raise too_many()
    return outline, [item for item in items if not _is_example(item)]


def _has_prose(text: str) -> bool:
    """Whether it has any words besides its headings."""
    return any(re.match(r"(?!#)\W*\w", line) for line in text.split("\n"))


def _is_one_record(page: front_matter.Page) -> bool:
    """Whether its front matter says that the whole file is a task, a rule or the like."""
    words = [str(value).lower() for name, value in page.fields if name.lower() in ("kind", "type")]
    return any(word == "task" or kind_named(word) != "note" for word in words)


def _is_an_essay(items: list[Item], listed: str, rest: str) -> bool:
    """Whether the work is told in paragraphs, so that the few bullets among them are details and no tasks."""
    has_boxes = any(item.mark is not None for item in items)
    in_bullets = len(re.findall(r"\w", listed))
    in_prose = len(re.findall(r"\w", rest))
    return not has_boxes and in_prose > max(_INTRODUCTION_LETTERS, _PROSE_TO_BULLETS * in_bullets)


def _is_spec_kit(tasks: list[ListedTask], name: str) -> bool:
    """Whether its tasks have ids and go in order. A TODO list may have such ids too, and no order."""
    with_id = [task for task in tasks if task.key.startswith("T")]
    is_like_one = not list_names.is_todo(name) or any(task.flags for task in with_id)
    # Its checklists, which have no ids, may outnumber its tasks.
    return is_like_one and 4 * len(with_id) >= sum(not task.parent for task in tasks)


def _tasks_among(items: list[Item], *, takes_bullets: bool) -> list[Item]:
    legends = {run for run, group in groupby(items, lambda item: item.run) if _is_legend(list(group))}
    items = [item for item in items if item.run not in legends and not _is_example(item)]
    boxed = [item for item in items if item.mark is not None]
    # A tick beside a bullet does not make the other bullets mere text, as a box does.
    has_boxes = any(item.mark not in ("✅", "✔", "✓") for item in boxed)
    if not (takes_bullets or has_boxes):
        return []
    groups = {above for item in boxed for above in item.ancestors()}
    runs = {item.run for item in boxed if not item.parent}

    def is_task(item: Item) -> bool:
        if item.mark is not None:
            # Under a heading's task, a tick is the bullet of a criterion, whether or not it is met.
            return item.mark != "✅" or not (item.parent and item.parent.indent < 0)
        if not takes_bullets or item.parent or item in groups or any(map(_PROSE.fullmatch, item.sections)):
            return False
        if _ADDRESS.fullmatch(item.words):
            return False
        return not has_boxes or item.run in runs or any(map(columns.status, item.sections[-1:]))

    return list(filter(is_task, items))


def _is_example(item: Item) -> bool:
    """Whether it is empty, or only explains the list, as `- [x] = done` does."""
    # A line such as `*  TODO  *` is the frame of a title.
    is_empty = not re.search(r"\w", item.words) or item.words.endswith("  *")
    return is_empty or item.words.startswith("= ") or any(map(_EXAMPLES.fullmatch, item.sections))


def _is_legend(items: list[Item]) -> bool:
    has_each_mark_once = 1 < len(items) == len({item.mark for item in items})
    return has_each_mark_once and all(columns.status(item.words) for item in items)


def _lines_by_task(outline: Outline, tasks: list[Item]) -> dict[Item, list[int]]:
    """Give each task the lines under it, with those of the bullets there that are no tasks."""
    lines = {task: list(task.below) for task in tasks}
    for item in outline.items:
        holder = next((above for above in item.ancestors() if above in lines), None)
        if holder and item not in lines:
            lines[holder] += [item.line, *item.below]
    return lines


def _nest(tasks: dict[Item, ListedTask]) -> None:
    numbered: dict[str, ListedTask] = {}
    for item, task in tasks.items():
        above = item.ancestors()
        # Kiro's 2.1 is a part of 2, and is not always indented.
        by_number = numbered.get(task.key.rpartition(".")[0])
        task.parent = next((tasks[one] for one in above if one in tasks), by_number)
        if task.key:
            numbered[task.key] = task
        groups = [plain(one.words).rstrip(":") for one in reversed(above) if one not in tasks]
        task.place_in([*map(plain, item.sections), *groups])


def _close_ticked_headings(tasks: list[ListedTask]) -> None:
    """A heading such as `### T003` has no box of its own, so it is done when all those under it are ticked."""
    parts = defaultdict(set)
    for task in tasks:
        parts[task.parent].add(task.fields["status"])
    for task in tasks:
        says_nothing = task.item.indent < 0 and task.key.startswith("T") and not task.stated
        if says_nothing and task.fields["status"] == "todo" and parts[task] == {"done"}:
            task.fields["status"] = "done"


def _set_ids(tasks: list[ListedTask], place: str, options: Options, *, has_ids: bool) -> None:
    by_name = defaultdict(list)
    for task in tasks:
        has_id = has_ids and task.key.startswith("T")
        by_name[task.key if has_id else list_names.slug(task.gist)].append(task)
    for name, namesakes in by_name.items():
        seen: Counter[str] = Counter()
        for task in namesakes:
            around = digest([task.sections, task.parent and task.parent.gist])[:6]
            seen[around] += 1
            suffix = f"~{around}{seen[around]}" if len(namesakes) > 1 else ""
            task.set_id(f"{place}:{name}{suffix}")
            task.keep("file", place)
            task.keep("id", task.key if task.key.startswith("T") else "")
            task.given["file"] = place
            # A later import finds a renumbered task by the second and third mark.
            position = [place, task.key] if name == task.key else [place, around, task.gist]
            task.marks = [_whereabouts(place, options), [place, folded(task.gist)], position]
    for task in tasks:
        if task.parent:
            task.link_to("parent", [task.parent.id])


def mark_of_place(name: str, options: Options) -> str:
    """Give the mark that every record of the list in this file has."""
    return mark_of(_whereabouts(list_names.place(name, options), options))


def _whereabouts(place: str, options: Options) -> list[str]:
    return [options.location, place]


def _note(page: front_matter.Page, rest: str, title: str, place: str, options: Options) -> Draft:
    note = Draft(1, page.fields)
    note.set_id(place)
    note.fields["type"] = "note"
    note.set_title("title", f"{plain(title)} ({place})" if title else place)
    note.parts = [re.sub(r"\n{3,}", "\n\n", rest)]
    note.given |= {"file": place, " body": rest}
    note.marks = [_whereabouts(place, options), place]
    return note
