import json
import shlex

from afterchat.domain.times import age
from afterchat.domain.vocabulary import some_of
from afterchat.messages import PerFace
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.tidy import GonePath, Settled, TidyFinding, TidyNote, Untidy
from afterchat.text.plurals import counted

HEADINGS = {"same_subject": "On one subject", "duplicate": "Duplicates", "files_gone": "Files gone"}


@text_form
def untidy(result: Untidy, room: int | None) -> str:
    blocks = [_finding(finding) for finding in result.findings]
    shown = lines.fitting([f"{block}\n" for block in blocks], room)
    scope = lines.scope(result.project)
    opening = f"Nothing to tidy {scope}."
    if result.total:
        opening = f"{counted(result.total, 'finding')} {scope}. Nothing changes until you settle one."
    if any(len(finding.notes) > 1 for finding in result.findings):
        opening += " Name the note that stays first, and leave out any that does not belong."
    closing = []
    if left := result.total - shown:
        closing.append(f"And {left:,} more, which are listed once these are settled.")
    closing += gaps(result)
    return "\n\n".join(filter(None, [opening, *blocks[:shown], "\n".join(closing)]))


def gaps(result: Untidy) -> list[str]:
    """Say what was not looked at."""
    found = list(result.notices)
    if result.not_compared:
        whole = result.compared + result.not_compared
        found.append(f"{result.compared:,} of {whole:,} notes were compared: decisions first, and the latest.")
    if result.unchecked:
        notes = counted(sum(len(about.notes) for about in result.unchecked), "note")
        keys = some_of([about.project for about in result.unchecked], 5)
        found.append(f"The files of {notes} were not looked for: run `afterchat tidy` in a checkout of {keys}.")
    return found


def in_brief(finding: TidyFinding) -> str:
    refs = ", ".join(note.ref for note in finding.notes)
    about = lines.listed((one.path for one in finding.gone), 100) or lines.clip(finding.notes[0].title, 100)
    return f"{HEADINGS[finding.kind]}: {refs} ({about})"


def what_became_of(gone: GonePath) -> str:
    deed = f"moved to {gone.moved_to}" if gone.moved_to else "deleted"
    return f"{deed} in {gone.commit[:7]}" if gone.commit else f"{deed}, not committed"


def _finding(finding: TidyFinding) -> str:
    rows = [f"## {HEADINGS[finding.kind]}{', the newest first' if len(finding.notes) > 1 else ''}"]
    rows += map(_note, finding.notes)
    if finding.gone:
        rows.append("  " + lines.clip("; ".join(f"{one.path}: {what_became_of(one)}" for one in finding.gone), 600))
    if not finding.writable:
        return "\n".join([*rows, f"  Somebody who may write to {finding.project} can settle it."])
    ways = _ways_without_files(finding) if finding.gone else _ways(finding)
    return "\n".join([*rows, *(f"  {way}" for way in ways)])


def _note(note: TidyNote) -> str:
    state = f"{note.kind}, pinned" if note.pinned else note.kind
    line = f"{note.ref} [{state}] {lines.clip(note.title, 200)} ({note.created_by}, {age(note.created_at)})"
    return f"{line}\n  > {lines.clip(note.excerpt, 200)}" if note.excerpt.strip() else line


def _ways(finding: TidyFinding) -> list[str]:
    first, *others = (note.ref for note in finding.notes)

    def step(argument: str, command: str) -> PerFace:
        as_a_call = f"update_note ref={first} {argument}={','.join(others)}"
        return PerFace(as_a_call, cli=f"afterchat tidy {command} {first} {' '.join(others)}")

    return [
        f"Only {first} holds: {step('supersedes', 'replace')}",
        f"Join their texts: {step('merge', 'merge')}",
        f"Keep {'all' if others[1:] else 'both'}: {step('keep', 'keep')}",
    ]


def _ways_without_files(finding: TidyFinding) -> list[str]:
    ref = finding.notes[0].ref
    paths = finding.paths_now or ["PATH"]
    flags = " ".join(f"--path {shlex.quote(path)}" for path in paths)
    move = PerFace(f"update_note ref={ref} paths={json.dumps(paths)}", cli=f"afterchat note edit {ref} {flags}")
    archive = PerFace(f"update_note ref={ref} tier=archive", cli=f"afterchat note edit {ref} --tier archive")
    keep = PerFace(f"update_note ref={ref} keep={ref}", cli=f"afterchat tidy keep {ref}")
    return [f"It is about other files now: {move}", f"It is history: {archive}", f"Keep it as it is: {keep}"]


@text_form
def settled(result: Settled) -> str:
    return "\n".join([what_was_settled(result), *result.notices])


def what_was_settled(result: Settled) -> str:
    first, *others = result.notes
    every, rest = ", ".join(result.notes), ", ".join(others)
    if not result.changed:
        return f"Nothing changed: {every} {'had not been settled' if result.how == 'reopen' else 'stood so already'}."
    return {
        "replace": f"{first} replaces {rest}.",
        "merge": f"Merged {rest} into {first}.",
        "keep": f"Kept {every}.",
        "reopen": f"Reopened {every}.",
    }[result.how]
