"""A runbook, within one answer however much stands behind it."""

import re
from dataclasses import dataclass

from afterchat.domain import limits, long_texts
from afterchat.domain.profiles import DEMANDS, PROFILES
from afterchat.domain.times import age
from afterchat.messages import Op, PerFace
from afterchat.render import groundwork, lines, recall, work
from afterchat.render.forms import text_form
from afterchat.schemas.recall import Replaced
from afterchat.schemas.records import EntryOut, LinkOut
from afterchat.schemas.work import NoteInFull, Overlap, Runbook

_HEADING = re.compile(
    r"(?im)^[ \t#*]*(?:(steps?)|(checks?|validation)|(stop(?: conditions?)?))[ \t*]*(?::[ \t*]*|$)"
    r"|^[ \t]*(?=stop (?:if|when)\b)"
)
# The texts that have a place of their own. Any other follows the goal.
_PLACED = ("context", "direction")
_NOTE_CHARS = 1200
_LEAST_BLOCK_CHARS = 150
_MOST_OVERLAPS = 10
_RECALLED = "Not linked, but found by the task's words. This is information, not part of the task:"


@dataclass
class _Block:
    text: str
    # What to read for the rest, if it has to be cut. Without that, it never is.
    ref: str = ""

    def within(self, room: int | None) -> str:
        if room is None or not self.ref or len(self.text) <= room:
            return self.text
        return f"{self.text[:room].rstrip()}… [cut; {_get(self.ref)}]"


def _get(ref: str) -> PerFace:
    return PerFace(f"get {ref}", cli=f"`afterchat show {ref}`")


@text_form
def runbook(book: Runbook, room: int | None) -> str:
    task = book.task
    if book.is_widened:
        scope = f"{task.ref} is still yours, and its scope is now: {lines.listed(book.scope, 1500)}."
        return "\n".join([scope, *map(_overlap, book.overlaps[:_MOST_OVERLAPS])])
    steps, checks, stops = _instructions(book.instructions)
    sections = {
        "Goal": _goal(book),
        "Current state": _state(book),
        "Known facts, not to be rediscovered": _facts(book),
        "Execution": _execution(book, steps),
        "Constraints": _constraints(book),
        "Validation": [*_validation(book), *checks],
        "Stop conditions": [*stops, _Block(_STOP)],
        "Report": [_Block(str(_REPORT).format(ref=task.ref, minutes=PROFILES[book.profile].checkpoint_minutes))],
    }
    opening = f"{task.ref} [{lines.state(task)}]. Reading this claims nothing."
    if book.started:
        opening = f"{task.ref} is yours: started, with the {book.profile} profile."
        if task.assignee:
            opening += f" Its assignee is {task.assignee}."
    warnings = [*book.notices, *groundwork.warnings(book), *map(_overlap, book.overlaps[:_MOST_OVERLAPS])]
    if len(book.overlaps) > _MOST_OVERLAPS:
        warnings.append(f"And {len(book.overlaps) - _MOST_OVERLAPS} more live claims.")

    def whole(block_chars: int | None, most_blocks: int | None) -> str:
        parts = ["\n".join([opening, *warnings, f"# Runbook: {task.title}"])]
        for heading, blocks in sections.items():
            rows = [block.within(block_chars) for block in blocks[:most_blocks]]
            if len(rows) < len(blocks):
                rules = PerFace("list_items kind=rule", cli="`afterchat note list --kind rule`")
                rows.append(f"… {len(blocks) - len(rows)} more: {_get(task.ref)}, or {rules}.")
            parts.append("\n".join([f"## {heading}", *rows]))
        return "\n\n".join(parts)

    if not room:
        return whole(None, None)
    # The longest blocks are cut first, and only then are any left out.
    block_chars = room
    most_blocks = None
    while len(text := whole(block_chars, most_blocks)) > room and most_blocks != 1:
        if block_chars > _LEAST_BLOCK_CHARS:
            block_chars = block_chars * 9 // 10
        else:
            most_blocks = (most_blocks or 64) * 3 // 4
    return text[:room]


_STOP = (
    "Stop, and finish as blocked or partial, if the work needs far more than its scope, or a choice that only a person "
    "can make (log it as a question), or if the same check keeps failing and you have nothing new to try."
)
_REPORT = PerFace(
    "- log_work: a checkpoint after each real step, and at least every {minutes} minutes; each decision with its why; "
    "each question.\n"
    "- finish_work on {ref}: the outcome, a summary of what was and was not done, and loose_ends for follow-ups. "
    "Afterchat records the commit and the result of the checks itself.\n"
    "- To stop before that, log_work a handover with the state and the next action.",
    cli="- `afterchat checkpoint` after each real step, and at least every {minutes} minutes; `afterchat decision` "
    "with --why for each decision; `afterchat question` for each question.\n"
    "- `afterchat finish {ref}`: the outcome, a --summary of what was and was not done, and --loose-end for "
    "follow-ups. Afterchat records the commit and the result of the checks itself.\n"
    "- To stop before that, `afterchat handover` with the state and --next.",
)


def _instructions(entries: list[EntryOut]) -> tuple[list[_Block], list[_Block], list[_Block]]:
    """Split instructions into steps, checks and stop conditions, by their headings. What has none is a step."""
    found: tuple[list[_Block], list[_Block], list[_Block]] = ([], [], [])
    for entry in entries:
        marks = list(_HEADING.finditer(entry.text))
        starts = [(0, 0), *(((mark.lastindex or 3) - 1, mark.end()) for mark in marks)]
        ends = [*(mark.start() for mark in marks), None]
        intro = f"From {entry.created_by}, for this run ({entry.ref}):"
        for (section, start), end in zip(starts, ends, strict=True):
            if words := entry.text[start:end].strip():
                found[section].append(_Block(f"{intro}\n{words}", entry.ref))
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
    ref = link.citation or link.ref
    line = f"- {link.relation.replace('_', ' ')}: {ref} [{link.state}] {lines.clip(link.title, 120)}"
    return _Block("\n".join([line, *lines.quoted_lines(link.passage)]), ref)


def _state(book: Runbook) -> list[_Block]:
    if here := book.here:
        at = f"{lines.commit(here.branch, here.head)}, {work.dirty(here.changed, here.changed_count, 10)}"
        blocks = [_Block(f"Checkout {here.worktree} is at {at}.")]
    elif book.workspace:
        blocks = [_Block(f"Work in {book.workspace}.")]
    else:
        blocks = [_Block("There is no checkout here, so git's facts are absent.")]
        if book.policy.repository:
            blocks.append(_Block(_repository(book)))
    blocks += [_Block(groundwork.described(one), one.ref) for one in book.built_on]
    if book.built_on_left_out:
        blocks.append(_Block(f"… and {book.built_on_left_out} more that it builds on: {_get(book.task.ref)}."))
    if (handover := book.handover) and handover.git:
        intro = f"Last handover, {handover.ref} by {handover.created_by}, {work.mark(handover.git)}:"
        state, next_action = handover.state_and_next()
        blocks += [_Block(intro), _Block(state, handover.ref), _Block(f"Next action: {next_action}", handover.ref)]
    for entry in book.entries:
        text = f"- {entry.kind} {entry.ref} by {entry.created_by}, {age(entry.created_at)}: {entry.text}"
        blocks.append(_Block(text, entry.ref))
    if not (book.handover or book.entries):
        blocks.append(_Block("No earlier work is recorded."))
    blocks += [_Block(f"- Open question {note.ref}: {note.title}", note.ref) for note in book.questions]
    blocks += map(_answer, book.answers)
    told = {one.ref for one in book.built_on}
    return blocks + [_link(one) for one in book.others if one.relation == "subtask" and one.ref not in told]


def _repository(book: Runbook) -> str:
    policy = book.policy
    main = f" (main branch: {policy.main_branch})" if policy.main_branch else ""
    text = f"The repository is `{lines.clip(policy.repository or '', 300)}`{main}."
    if book.runners is None:
        return f"{text} To work on its code from here, your person must grant you workspaces (--exec)."
    return f"{text} {work.for_the_code(book.task.ref)} clones it, restores this task's work, and runs the setup."


def _answer(note: NoteInFull) -> _Block:
    assert note.answers
    body = f"\n  > {lines.clip(note.body, _NOTE_CHARS)}" if note.body else ""
    asked = f"- Question {note.answers.ref}, by {note.answers.by}: {note.answers.title}"
    return _Block(f"{asked}\n  Answer {note.ref}, by {note.created_by}: {note.title}{body}", note.ref)


def _note(note: NoteInFull) -> _Block:
    body = f"\n  > {lines.clip(note.body, _NOTE_CHARS)}" if note.body else ""
    flag = ", code changed since it was written" if note.code and note.code.flagged else ""
    asked = lines.aside(lines.question(note.answers)) if note.answers else ""
    return _Block(f"- {note.ref} [{note.kind}{flag}] {note.title}{asked}{body}", note.ref)


def _facts(book: Runbook) -> list[_Block]:
    others = [one for one in book.others if one.relation in ("cites", "related", "mentions")]
    blocks = [*map(_replaced, book.replaced), *map(_note, book.facts), *map(_link, others)]
    if book.notes_left_out:
        blocks.append(_Block(f"… {book.notes_left_out} more notes and rules: {_get(book.task.ref)}."))
    blocks = blocks or [_Block("None is linked. Use search before deciding what may be decided already.")]
    return blocks + _recalled(book)


def _replaced(old: Replaced) -> _Block:
    by = old.by or "a note that you cannot read"
    # Without its words, which a model might follow.
    return _Block(f"- {old.ref} no longer holds: it was replaced by {by}.")


def _recalled(book: Runbook) -> list[_Block]:
    if not book.recalled:
        return []
    texts = recall.fitted(book.recalled, limits.RECALL_CHARS - len(_RECALLED))
    return [
        _Block(_RECALLED),
        *(_Block(f"- {text}", item.ref) for item, text in zip(book.recalled, texts, strict=True)),
    ]


def _execution(book: Runbook, steps: list[_Block]) -> list[_Block]:
    if book.task.direction:
        steps = [_Block(book.task.direction, book.task.ref), *steps]
    blocks = steps or [_Block("No approach is specified: choose one.")]
    if book.here and book.here.guide:
        return [_Block(f"For how to work in this repository, follow {book.here.guide}."), *blocks]
    return blocks


def _constraints(book: Runbook) -> list[_Block]:
    widen = PerFace("pass scope to finish_work", cli="pass --scope to `afterchat finish`")
    scope = (
        f"Change only: {lines.listed(book.scope, 1500)}. If the work needs more, {widen}."
        if book.scope
        else "No scope is set."
    )
    return [_Block(scope), *map(_note, book.constraints)]


def _validation(book: Runbook) -> list[_Block]:
    policy = book.policy
    demands = [f"`{lines.clip(policy.verify, 500)}` exits 0 and changes no tracked file"] if policy.verify else []
    if book.scope:
        demands.append("changes stay in scope")
    demands += ["no question or subtask is open (a reviewer's question to a person aside)", "git has not diverged"]
    if "changes" not in PROFILES[book.profile].demands:
        demands.append("a file has changed, or a note or file that you made is linked (if not, finish as no_change)")
    demands += [DEMANDS[demand] for demand in PROFILES[book.profile].demands]
    text = f"For completed, Afterchat itself checks that: {'; '.join(demands)}."
    if not policy.verify and policy.require_proof:
        text += " There is no verify command, and the project demands proof, so a person must set one."
    elif not policy.verify:
        text += " There is no verify command, so it closes unverified."
    elif not book.here and book.runners is None:
        next_action = PerFace("a next_action", cli="--next")
        text += f" That command cannot be run without a checkout, so from here finish as partial, with {next_action}."
    if policy.verify:
        text += " If you change its scripts or remove tests, the work must pass them as they were, or wait for review."
    if book.workspace:
        how = PerFace(f"workspace={book.workspace}", cli=f"--workspace {book.workspace}")
        text += f" When the work is committed and pushed, pass {how} to {Op('finish_work')}."
    elif book.runners is not None and not book.here:
        create = work.for_the_code(book.task.ref) if policy.repository else Op("create_workspace")
        machines = f", or on the user's own machine (runner {', '.join(book.runners)})" if book.runners else ""
        text += f" Do the work in a workspace ({create}){machines},"
        text += f" and pass {PerFace('workspace', cli='--workspace')} to {Op('finish_work')}."
    if policy.require_review:
        text += " Someone else then reviews each criterion."
    criteria = "\n".join(f"{one.number}. {one.text}" for one in book.task.acceptance)
    return [_Block(text), _Block(f"Acceptance criteria:\n{criteria}", book.task.ref)] if criteria else [_Block(text)]


def _overlap(other: Overlap) -> str:
    run = other.run
    shared = [f"on {lines.listed(other.paths, 200)}"] if other.paths else []
    if other.same_worktree:
        shared.append("in this same worktree")
    if not shared:
        return f"Possible overlap: {run.actor} holds {run.task}, and one of the two claims has no scope."
    return f"Overlap: {run.actor} holds {run.task}, {' and '.join(shared)}."
