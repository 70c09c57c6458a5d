"""The briefing, within its budget in any language and at any size of store."""

from dataclasses import dataclass, field

from afterchat.render import lines, work
from afterchat.schemas.limits import BRIEFING_BYTES
from afterchat.schemas.projects import ProjectOut
from afterchat.schemas.reading import BriefedItem, BriefingOut, Section, SectionName
from afterchat.schemas.times import age

# A section's heading, the width of its excerpts, and how to see the rest of it.
_SECTIONS: dict[SectionName, tuple[str, int, str]] = {
    "rules": ("Rules and constraints", 600, "list_items kind=rule, and kind=constraint"),
    "in_progress": ("In progress", 200, "list_items status=doing,review"),
    "ready": ("Ready to start", 0, "list_items ready=true"),
    "decisions": ("Recent decisions", 240, "list_items kind=decision"),
    "questions": ("Open questions", 0, "list_items kind=question"),
    "latest": ("Recently changed", 0, "history, or search"),
}
_RULES_FIRST_BYTES = 3000
_PROJECTS_FIRST_BYTES = 4500
_CLOSING = "Read any ref in full with get, and claim a task with start_work. Search before deciding something anew."


@dataclass
class _Part:
    heading: str
    total: int
    way_on: str
    waiting: list[str]
    shown: list[str] = field(default_factory=list)

    def text(self) -> str:
        left = self.total - len(self.shown)
        return "\n".join([f"## {self.heading}", *self.shown, *([f"… {left:,} more: {self.way_on}"] if left else [])])


def briefing(result: BriefingOut) -> str:
    parts = {section.name: _part(section) for section in result.sections if section.total}
    projects = _Part("Projects", len(result.projects), "list_items type=project", _project_lines(result.projects))
    everything = [projects] * bool(result.projects) + list(parts.values())
    opening = _opening(result)
    closing = _CLOSING if parts else "Nothing is saved here yet. Save work with create_task and create_note."

    def whole() -> str:
        return "\n\n".join([opening, *(part.text() for part in everything), closing])

    # One byte is left for the newline that the command line adds.
    room = BRIEFING_BYTES - 1 - _size(whole())
    # A chat with no checkout learns here which projects there are.
    floor = room - _PROJECTS_FIRST_BYTES
    while projects.waiting and room - _size(projects.waiting[0]) > floor:
        room = _show_next(projects, room)
    if rules := parts.get("rules"):
        floor = room - _RULES_FIRST_BYTES
        while rules.waiting and room - _size(rules.waiting[0]) > floor:
            room = _show_next(rules, room)
    # The sections take turns, so that a long one cannot crowd out the first lines of another.
    while any(part.waiting for part in everything):
        for part in everything:
            room = _show_next(part, room)
    return whole()


def _project_lines(projects: list[ProjectOut]) -> list[str]:
    """The writable ones first, and with their descriptions if there is room for all."""
    ordered = sorted(projects, key=lambda one: not one.writable)
    told = [lines.project(one) + f": {lines.clip(one.description, 100)}" * bool(one.description) for one in ordered]
    return told if _size("\n".join(told)) < _PROJECTS_FIRST_BYTES // 2 else [*map(lines.project, ordered)]


def _show_next(part: _Part, room: int) -> int:
    if part.waiting and _size(part.waiting[0]) < room:
        part.shown.append(part.waiting.pop(0))
        return room - _size(part.shown[-1]) - 1
    part.waiting.clear()
    return room


def _size(text: str) -> int:
    return len(text.encode())


def _opening(result: BriefingOut) -> str:
    if not (project := result.project):
        advice = "No project is chosen: pass one when you write, and to briefing for more on it."
        return f"# Briefing on all projects\nYou are {result.actor}. {advice}"
    description = f"\n{lines.clip(project.description, 300)}" if project.description else ""
    return f"# Briefing on {lines.project(project)}\nYou are {result.actor}.{description}"


def _part(section: Section) -> _Part:
    heading, width, way_on = _SECTIONS[section.name]
    return _Part(heading, section.total, way_on, [_item(item, section.name, width) for item in section.items])


def _item(item: BriefedItem, section: SectionName, width: int) -> str:
    who = [] if section in ("rules", "ready") else [f"{item.updated_by}, {age(item.updated_at)}"]
    line = lines.item(item, *who, width=500 if section == "rules" else 120, tags=False)
    line += f"\n  handover {lines.clip(work.mark(item.handover), 240)}" if item.handover else ""
    excerpt = lines.clip(item.excerpt, width) if width else ""
    return f"{line}\n  > {excerpt}" if excerpt and excerpt != item.title else line
