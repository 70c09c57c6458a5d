"""A runbook, within one answer however much stands behind it."""

import re
from dataclasses import dataclass

from afterchat.domain import long_texts
from afterchat.domain.profiles import DEMANDS, PROFILES
from afterchat.domain.times import age
from afterchat.render import lines, work
from afterchat.render.forms import text_form
from afterchat.schemas.records import EntryOut, LinkOut
from afterchat.schemas.work import NoteInFull, Overlap, Runbook

_HEADING = re.compile(
    r"(?im)^[ \t#*]*(?:(steps?)|(checks?|validation)|(stop(?: conditions?)?))[ \t*]*(?::[ \t*]*|$)"
    r"|^[ \t]*(?=stop (?:if|when)\b)"
)
# The texts that have a place of their own. Any other follows the goal.
_PLACED = ("context", "direction")
_NOTE_CHARS = 1200
_LEAST = 150
_MOST_OVERLAPS = 10


@dataclass
class _Block:
    text: str
    # What to read for the rest, if it has to be cut. Without that, it never is.
    ref: str = ""

    def within(self, room: int | None) -> str:
        if room is None or not self.ref or len(self.text) <= room:
            return self.text
        return f"{self.text[:room].rstrip()}… [cut; get {self.ref}]"


@text_form
def runbook(book: Runbook, room: int | None) -> str:
    task = book.task
    steps, checks, stops = _instructions(book.instructions)
    sections = {
        "Goal": _goal(book),
        "Current state": _state(book),
        "Known facts, not to be rediscovered": _facts(book),
        "Execution": _execution(book, steps),
        "Constraints": _constraints(book),
        "Validation": _validation(book, checks),
        "Stop conditions": [*stops, _Block(_STOP)],
        "Report": [_Block(_REPORT.format(ref=task.ref, minutes=PROFILES[book.profile].checkpoint_minutes))],
    }
    opening = f"{task.ref} is yours: started, with the {book.profile} profile." if book.started else ""
    opening = opening or f"{task.ref} [{lines.state(task)}]. Reading this claims nothing."
    warnings = [*book.notices, *map(_overlap, book.overlaps[:_MOST_OVERLAPS])]
    warnings += [f"And {len(book.overlaps) - _MOST_OVERLAPS} more live claims."] * (len(book.overlaps) > _MOST_OVERLAPS)

    def whole(each: int | None, most: int | None) -> str:
        parts = []
        for heading, blocks in sections.items():
            left = (
                [f"… {len(blocks) - most} more: get {task.ref}, or list_items kind=rule."]
                if most and len(blocks) > most
                else []
            )
            parts.append("\n".join([f"## {heading}", *(block.within(each) for block in blocks[:most]), *left]))
        return "\n\n".join(["\n".join([opening, *warnings, f"# Runbook: {task.title}"]), *parts])

    # The longest blocks are cut first, and only then are any left out.
    each, most = room, None
    while room and each and len(text := whole(each, most)) > room and (most or 99) > 1:
        each, most = (each * 9 // 10, most) if each > _LEAST else (each, (most or 64) * 3 // 4)
    return text[:room] if room else whole(None, None)


_STOP = (
    "Stop, and finish as blocked or partial, if the work needs a change outside the scope, a choice that only a person "
    "can make (log it as a question), or if the same check keeps failing and you have nothing new to try."
)
_REPORT = """\
- log_work: a checkpoint after each real step, and at least every {minutes} minutes; each decision with \
its why; each question.
- finish_work on {ref}: the outcome, a summary of what was and was not done, and loose_ends for follow-ups. \
Afterchat records the commit and the result of the checks itself.
- To stop before that, log_work a handover with the state and the next action."""


def _instructions(entries: list[EntryOut]) -> tuple[list[_Block], list[_Block], list[_Block]]:
    """Steps, checks and stop conditions, told apart by their headings. What has none is a step."""
    found: tuple[list[_Block], list[_Block], list[_Block]] = ([], [], [])
    for entry in entries:
        marks = list(_HEADING.finditer(entry.text))
        starts = [(0, 0), *(((mark.lastindex or 3) - 1, mark.end()) for mark in marks)]
        for (section, start), end in zip(starts, [*(mark.start() for mark in marks), None], strict=True):
            if words := entry.text[start:end].strip():
                found[section].append(
                    _Block(f"From {entry.created_by}, for this run ({entry.ref}):\n{words}", entry.ref)
                )
    return found


def _goal(book: Runbook) -> list[_Block]:
    task = book.task
    further = {field: text for field, text in long_texts.filled(task).items() if field.name not in _PLACED}
    return [
        _Block(task.context or task.title, task.ref),
        *(_Block(f"{field.label}: {text}", task.ref) for field, text in further.items()),
        *(_link(one) for one in book.others if one.relation == "parent"),
    ]


def _link(link: LinkOut) -> _Block:
    passage = "".join(f"\n  > {line}" for line in (link.passage or "").splitlines())
    line = (
        f"- {link.relation.replace('_', ' ')}: {link.citation or link.ref} [{link.state}] {lines.clip(link.title, 120)}"
    )
    return _Block(line + passage, link.citation or link.ref)


def _state(book: Runbook) -> list[_Block]:
    if here := book.here:
        at = f"{work.commit(here.branch, here.head)}, {work.dirty(here.changed, here.changed_count, 10)}"
        blocks = [_Block(f"Checkout {here.worktree} is at {at}.")]
    else:
        blocks = [_Block("There is no checkout here, so git's facts are absent.")]
    if book.task.blocked_by:
        blocks.append(
            _Block(f"It still waits on {', '.join(book.task.blocked_by[:20])}. Check that you can do without.")
        )
    if (handover := book.handover) and handover.git:
        said = f"Last handover, {handover.ref} by {handover.created_by}, {work.mark(handover.git)}:"
        state, next_action = handover.state_and_next()
        blocks += [_Block(said), _Block(state, handover.ref), _Block(f"Next action: {next_action}", handover.ref)]
    for entry in book.entries:
        blocks.append(
            _Block(
                f"- {entry.kind} {entry.ref} by {entry.created_by}, {age(entry.created_at)}: {entry.text}", entry.ref
            )
        )
    if not (book.handover or book.entries):
        blocks.append(_Block("No earlier work is recorded."))
    blocks += [_Block(f"- Open question {note.ref}: {note.title}", note.ref) for note in book.questions]
    return blocks + [_link(one) for one in book.others if one.relation == "subtask"]


def _note(note: NoteInFull) -> _Block:
    body = f"\n  > {lines.clip(note.body, _NOTE_CHARS)}" if note.body else ""
    flag = ", code changed since it was written" if note.code and note.code.changed else ""
    return _Block(f"- {note.ref} [{note.kind}{flag}] {note.title}{body}", note.ref)


def _facts(book: Runbook) -> list[_Block]:
    others = [one for one in book.others if one.relation in ("cites", "related", "mentions")]
    blocks = [*map(_note, book.facts), *map(_link, others)]
    blocks += [_Block(f"… {book.notes_left_out} more notes and rules: get {book.task.ref}.")] * bool(
        book.notes_left_out
    )
    return blocks or [_Block("None is linked. Use search before deciding what may be decided already.")]


def _execution(book: Runbook, steps: list[_Block]) -> list[_Block]:
    blocks = [_Block(book.task.direction, book.task.ref)] * bool(book.task.direction) + steps
    guide = (
        [_Block(f"For how to work in this repository, follow {book.here.guide}.")]
        if book.here and book.here.guide
        else []
    )
    return guide + (blocks or [_Block("No approach is laid down: choose one.")])


def _constraints(book: Runbook) -> list[_Block]:
    scope = f"Change only: {lines.clip(', '.join(book.scope), 1500)}." if book.scope else "No scope is set."
    return [_Block(scope), *map(_note, book.constraints)]


def _validation(book: Runbook, checks: list[_Block]) -> list[_Block]:
    policy, task = book.policy, book.task
    demands = [f"`{lines.clip(policy.verify, 500)}` exits 0 and changes no tracked file"] if policy.verify else []
    demands += ["changes stay in scope"] * bool(book.scope) + [
        "no question is open (a reviewer's to a person aside)",
        "git has not diverged",
    ]
    demands += [DEMANDS[demand] for demand in PROFILES[book.profile].demands]
    told = f"For completed, Afterchat itself checks that: {'; '.join(demands)}."
    if not policy.verify:
        lack = (
            "and the project demands proof, so a person must set one"
            if policy.require_proof
            else "so it closes unverified"
        )
        told += f" There is no verify command, {lack}."
    elif not book.here and book.runners is None:
        told += " That command cannot be run without a checkout, so from here finish as partial, with a next_action."
    if book.runners is not None and not book.here:
        machines = f", or on the user's own machine (runner {', '.join(book.runners)})" * bool(book.runners)
        told += f" Do the work in a workspace (create_workspace){machines}, and pass workspace to finish_work."
    told += " Someone else then reviews each criterion." * policy.require_review
    criteria = "\n".join(f"{one.number}. {one.text}" for one in task.acceptance)
    return [_Block(told), *[_Block(f"Acceptance criteria:\n{criteria}", task.ref)] * bool(criteria), *checks]


def _overlap(other: Overlap) -> str:
    run = other.run
    shared = [f"on {lines.clip(', '.join(other.paths), 200)}"] * bool(other.paths) + [
        "in this same worktree"
    ] * other.same_worktree
    if not shared:
        return f"Possible overlap: {run.actor} holds {run.task}, and one of the two claims has no scope."
    return f"Overlap: {run.actor} holds {run.task}, {' and '.join(shared)}."
