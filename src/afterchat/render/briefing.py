"""The briefing, within its budget in any language and at any size of store.

Each line has several forms, from the shortest. All that must be there gets its shortest first, and the room that is
left goes to longer forms and further lines, in the order of their worth.
"""

from dataclasses import dataclass

from afterchat.domain.limits import BRIEFING_BYTES
from afterchat.domain.refs import GLOBAL
from afterchat.domain.tiers import ACTIVE_CONTEXT, on_the_page
from afterchat.domain.times import age, today
from afterchat.domain.vocabulary import RULE_KINDS, STARTED_STATUSES, some_of
from afterchat.messages import Op, PerFace
from afterchat.render import lines, standing, work
from afterchat.render.forms import text_form
from afterchat.schemas.projects import ProjectOut
from afterchat.schemas.reading import BriefedItem, BriefingOut, Section
from afterchat.schemas.records import MentionOut
from afterchat.text.plurals import counted

_SHORT, _TITLE, _FULL, _EXCERPT = range(4)
_PROJECTS_FIRST_BYTES = 4500
_ALL = 10_000
# A section's heading, and how to see the rest of it with the tools and on the command line.
_SECTIONS = {
    "projects": ("Projects", "list_items type=project", "project list"),
    "pinned": ("Pinned", "list_items tier=pinned", "note list --tier pinned"),
    "handover": ("Last handover", "history event=handover", "history --event handover"),
    "answers": ("Answers to your questions", "history event=answer", "history --event answer"),
    "mentions": ("You were mentioned", "history", "history"),
    "mine": ("Your unfinished work", "list_items status=doing", "task list --status doing"),
    "questions": ("Open questions", "list_items kind=question", "note list --kind question"),
    "changes": ("Changed by others", "history", "history"),
    "unmerged": ("Done, but not in the main branch", "list_items status=unmerged", "task list --unmerged"),
    "desk": ("Desk", "search, or list_items tier=desk", "task list --tier desk"),
    "rules": ("More rules, not pinned", "list_items kind=rule", "note list --kind rule"),
    "ready": ("Ready to start", "list_items ready=true", "task ready"),
    "assigned": ("Also assigned to you", "list_items assignee=me", "task list --assignee me"),
    "assigned_to_person": ("Assigned to your person (take one only if asked)", "list_items", "task list"),
}
# A note stands only in the first of these that has it.
_FIRST_PLACES = ("pinned", "answers", "questions", "changes", "desk", "rules")
# To an agent that is here for the first time, all is news.
_FIRST_PLACES_AT_FIRST = ("pinned", "answers", "questions", "desk", "rules", "changes")
# The lines among the changes that would otherwise be on the desk or among the rules. They get the desk's room.
_OFF_THE_DESK = "off the desk"
# Which section, how many of its lines, and up to which form.
_PRIORITIES = (
    ("handover", 1, _SHORT),
    ("answers", 3, _SHORT),
    ("questions", 2, _SHORT),
    # Nothing tells of these a second time.
    ("mentions", _ALL, _SHORT),
    ("mine", 1, _SHORT),
    *((name, _ALL, _SHORT) for name in ("answers", "desk", "questions", "mine", "pinned")),
    (_OFF_THE_DESK, _ALL, _SHORT),
    *((name, 1, _SHORT) for name in ("ready", "assigned", "changes", "unmerged")),
    ("mentions", 5, _TITLE),
    ("answers", _ALL, _TITLE),
    ("answers", 3, _EXCERPT),
    ("handover", 1, _TITLE),
    *((name, _ALL, _TITLE) for name in ("questions", "desk", _OFF_THE_DESK)),
    ("mine", _ALL, _FULL),
    ("changes", 4, _TITLE),
    ("ready", 3, _TITLE),
    ("assigned", 3, _FULL),
    ("assigned_to_person", 2, _TITLE),
    ("mentions", _ALL, _FULL),
    ("unmerged", 4, _TITLE),
    ("rules", 5, _TITLE),
    ("pinned", _ALL, _TITLE),
    ("handover", 1, _FULL),
    ("mine", 2, _EXCERPT),
    *((name, _ALL, _FULL) for name in ("desk", "questions", "changes", "unmerged")),
    ("ready", 6, _FULL),
    ("rules", 10, _EXCERPT),
    *((name, _ALL, _EXCERPT) for name in ("answers", "desk", _OFF_THE_DESK, "mine")),
    *((name, _ALL, _FULL) for name in ("ready", "assigned", "assigned_to_person")),
    ("rules", _ALL, _TITLE),
    ("projects", _ALL, _FULL),
    ("rules", _ALL, _EXCERPT),
)


@dataclass
class _Line:
    forms: list[str]
    shown: str = ""
    is_off_the_desk: bool = False


@dataclass
class _Part:
    heading: str
    tool: str
    command: str
    total: int
    lines: list[_Line]
    has_more: bool = False

    def text(self) -> str:
        shown = [line.shown for line in self.lines if line.shown]
        if (left := self.total - len(shown)) > 0:
            see_more = PerFace(self.tool, cli=f"`afterchat {self.command}`")
            shown.append(f"… {left:,} {'or more' if self.has_more else 'more'}: {see_more}")
        return "\n".join([f"## {self.heading}", *shown])


@text_form
def briefing(result: BriefingOut) -> str:
    parts = _parts(result)
    opening = "\n".join([_opening(result), *result.notices])
    closing = _closing(result, is_empty=not parts.keys() - {"projects"})

    def whole() -> str:
        return "\n\n".join([opening, *(part.text() for part in parts.values()), closing])

    sizes = {name: _size(part.text()) for name, part in parts.items()}
    frame = _size(whole()) - sum(sizes.values())

    # One byte is left for the newline that the command line adds.
    def show(name: str, count: int, form: int, room: int = BRIEFING_BYTES - 1) -> None:
        is_off_the_desk = name == _OFF_THE_DESK
        name = "changes" if is_off_the_desk else name
        for line in parts[name].lines[:count] if name in parts else ():
            if is_off_the_desk and not line.is_off_the_desk:
                continue
            before = line.shown
            line.shown = max(before, line.forms[: form + 1][-1], key=len)
            if line.shown == before:
                continue
            size = _size(parts[name].text())
            if frame + sum(sizes.values()) - sizes[name] + size <= room:
                sizes[name] = size
                continue
            line.shown = before
            if not before:
                return

    if result.project:
        show("pinned", _ALL, _SHORT)
    else:
        # A chat with no checkout learns here which projects there are.
        show("projects", _ALL, _SHORT, _size(whole()) + _PROJECTS_FIRST_BYTES)
        show("pinned", sum(item.project == GLOBAL for item in _section(result, "pinned").items), _SHORT)
    for name, count, form in _PRIORITIES:
        show(name, count, form)
    return whole()


def _size(text: str) -> int:
    return len(text.encode())


def _section(result: BriefingOut, name: str) -> Section:
    return next((one for one in result.sections if one.name == name), Section(name="desk", items=[], total=0))


def _parts(result: BriefingOut) -> dict[str, _Part]:
    ordered = sorted(result.projects, key=lambda one: not one.writable)
    parts = {"projects": _Part(*_SECTIONS["projects"], len(ordered), [*map(_project, ordered)])}
    place_of: dict[str, str] = {}
    for name in _FIRST_PLACES if result.last_here else _FIRST_PLACES_AT_FIRST:
        for item in _section(result, name).items:
            if item.type == "note":
                place_of.setdefault(item.ref, name)
    news = {item.ref: item for item in _section(result, "changes").items if item.type == "note"}
    on_the_desk = {item.ref for name in ("desk", "rules") for item in _section(result, name).items} & news.keys()
    for name in list(_SECTIONS)[1:]:
        if name == "mentions":
            parts[name] = _Part(*_SECTIONS[name], len(result.mentions), [*map(_mention, result.mentions)])
            continue
        section = _section(result, name)
        # Wherever a note stands, it says what has happened to it.
        items = [news.get(item.ref, item) for item in section.items if place_of.get(item.ref, name) == name]
        if name == "pinned":
            items.sort(key=lambda item: item.project != GLOBAL)
        total = section.total - len(section.items) + len(items)
        its_lines = [_Line(_forms(item, name), is_off_the_desk=item.ref in on_the_desk) for item in items]
        parts[name] = _Part(*_SECTIONS[name], total, its_lines, section.has_more)
    since = f" since your last briefing, {age(result.last_here)}" if result.last_here else " this week"
    parts["changes"].heading += since
    return {name: part for name, part in parts.items() if part.total}


def _opening(result: BriefingOut) -> str:
    keys = result.writes
    project = result.project
    if keys and project:
        keys = sorted(keys, key=lambda key: key != project.ref)
    named = "every project" if keys is None else some_of(keys, 5)
    you = f"You are {result.actor}, and may write to {named or 'no project yet'}. Today is {today()}."
    if not project:
        advice = "No project is chosen: pass one when you write, and to briefing for more on it."
        return f"# Briefing on all projects\n{you} {advice}"
    brief = project.model_copy(update={"name": lines.clip_bytes(project.name, 60)})
    description = f"\n  > {lines.clip_bytes(project.description, 160)}" if project.description else ""
    return f"# Briefing on {lines.project(brief)}\n{you}{description}"


def _closing(result: BriefingOut, *, is_empty: bool) -> str:
    if is_empty and not (result.archived or result.ready_for_others):
        return f"Nothing is saved here yet. Save work with {Op('create_task')} and {Op('create_note')}."
    archive = f"{result.archived:,} more in the archive, which search covers. " if result.archived else ""
    count = result.ready_for_others
    others = f"Ready, but assigned to others: {counted(count, 'task')}. " if count else ""
    reading = f"{archive}{others}Read any ref with {Op('get')}, and claim a task with {Op('start_work')}."
    return reading + _way_to_the_code(result)


def _way_to_the_code(result: BriefingOut) -> str:
    projects = [result.project] if result.project else result.projects
    addresses = [one.policy.repository for one in projects if one.policy and one.policy.repository]
    if not (addresses and result.needs_a_workspace):
        return ""
    what = f"`{lines.clip_bytes(addresses[0], 120)}`" if result.project else "its project's repository"
    return f" If it needs the code, call {work.for_the_code('REF')} instead: that claims it, and clones {what}."


def _project(project: ProjectOut) -> _Line:
    line = lines.project(project)
    return _Line([line, f"{line}: {lines.clip(project.description, 100)}" if project.description else line])


def _mention(found: MentionOut) -> _Line:
    start = f"{found.ref} [{found.kind}] by {found.by}, {age(found.time)}"
    return _Line([f"{start}\n  > {lines.clip_bytes(found.text, size)}" for size in (100, 300, 1000)])


def _forms(item: BriefedItem, section: str) -> list[str]:
    flag = " (code changed)" if item.code and item.code.flagged else ""
    if section == "pinned":
        title = item.title + _asked(item, 80) + flag
        titles = (title, title + lines.aside(item.change))
        return [on_the_page(item.ref, item.kind or "", one, item.excerpt) for one in titles]
    if not flag and item.loose_ends and item.status not in STARTED_STATUSES:
        flag = " (loose ends)"
    flag += lines.aside(item.change)
    if item.merge and item.merge.state == "unmerged":
        flag += " (unmerged)"
    # Even the shortest line must not invite a model to resume work that waits.
    if item.status == "doing" and item.waits:
        flag += lines.aside(lines.clip_bytes(item.waits[0], 80))
    start = f"{item.ref} [{lines.state(item)}]"
    short = f"{start} {lines.clip_bytes(item.title, 56)}{_asked(item, 80)}{flag}"
    title = f"{start} {lines.clip_bytes(item.title, 240)}{_asked(item, 240)}{flag}"
    told = standing.sentence(item, 0)
    who = (
        []
        if section in ("rules", "ready", "assigned", "assigned_to_person") or told
        else [f"{item.updated_by}, {age(item.updated_at)}"]
    )
    if item.change and item.changed_at:
        who = [f"{item.change}, {age(item.changed_at)}"]
    full = lines.item(item, *who, width=500 if item.kind in RULE_KINDS else 160, tags=False)
    full += f"\n  latest: {told}" if told else ""
    if section == "handover":
        return [_handover(item, line, size) for line, size in ((short, 110), (title, 260), (full, 900))]
    if item.handover:
        full += f"\n  handover by {item.handed_over_by}, {lines.clip(work.mark(item.handover), 240)}"
    if ACTIVE_CONTEXT in item.tags and item.excerpt:
        # As with a handover, its title alone says nothing.
        return [short, *(f"{title}\n  > {lines.clip_bytes(item.excerpt, size)}" for size in (300, 600, 1000))]
    excerpt = lines.clip(item.excerpt, 600 if item.kind in RULE_KINDS else 200)
    return [short, title, full, f"{full}\n  > {excerpt}" if excerpt and excerpt != item.title else full]


def _asked(item: BriefedItem, size: int) -> str:
    if not item.answers:
        return ""
    return lines.aside(
        lines.question(item.answers.model_copy(update={"title": lines.clip_bytes(item.answers.title, size)}), size)
    )


def _handover(item: BriefedItem, line: str, size: int) -> str:
    mark = item.handover
    if mark and size <= 300:
        # The names of changed files must never push out how git has moved.
        mark = mark.model_copy(update={"changed_count": 0, "worktree": None})
    by = f"  by {item.handed_over_by}, {lines.clip_bytes(work.mark(mark), size + 100) if mark else ''}"
    state, next_action = (lines.clip_bytes(text, size) for text in (item.state, item.next_action))
    return "\n".join([line, by, f"  > {state}", f"  > Next action: {next_action}"])
