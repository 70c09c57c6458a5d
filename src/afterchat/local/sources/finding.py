"""The sources in a folder, found by their usual places and names. No file belongs to two of them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from afterchat.errors import Refused
from afterchat.formats import adr, decision_log, list_names, recognition
from afterchat.formats.backlog import Backlog
from afterchat.formats.options import Options
from afterchat.local.sources import listing, tool_settings, trackers
from afterchat.local.sources.disk import is_note, shown
from afterchat.local.sources.reading import Source, has_other_documents, read
from afterchat.system import shell

DECISIONS, TASK_LIST, MEMORY, EXPORT = "decision records", "task list", "memory", "export"
_SHEETS = (".csv", ".tsv", ".xlsx")
_EXPORTS = (*_SHEETS, ".json", ".jsonl")
_MEMORY_BANKS = ("memory-bank", "memory_bank", ".memory-bank", "cline_docs", ".kilocode/rules/memory-bank")
_MEMORY_FILES = ("memory.jsonl", "memory.json", ".aim/memory.jsonl")
_DOCS = ("", "doc", "docs", ".github")
# A blog has thousands of numbered files. If none of a folder's first few is a decision, the rest are not read.
_SAMPLE = 5
_NUMBERED = re.compile(r"(?:adr[-_ ]?)?\d", re.I)
_EXPORT_NAME = re.compile(r"(?:github[-_]?)?issues|tasks|todos?|backlog|(?:jira|linear|trello|asana)(?:[-_ ].*)?", re.I)
# Every repository has some of these, and they make no folder of notes. Clients read their instructions by themselves.
_USUAL = re.compile(
    r"(?:readme|index|template|agents|claude|gemini|changelog|contributing|license|security|code_of_conduct)\b.*", re.I
)
_ATTACHMENTS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf")


class Contents(NamedTuple):
    sources: list[Source]
    notices: list[str] = []


class Reading(NamedTuple):
    """A source with what was read there, or with the reason why nothing was."""

    source: Source
    backlog: Backlog | None
    error: Refused | None = None


def in_repository(top: Path) -> list[Source]:
    """Find only what is plainly a project's tasks, decisions or memory."""
    return _in_usual_places(top, _files(top))


def at(path: Path) -> Contents:
    """Find all that a person means by this path. In a folder that is no project's, that is its other notes too."""
    if not os.path.isdir(path):  # noqa: PTH112  It never raises.
        return Contents([Source(path)])
    folder = Path(os.path.realpath(path))
    files = _files(folder)
    found = _in_usual_places(folder, files)
    taken = _taken_by(found)
    rest = [one for one in files if not _is_hidden(one) and taken.isdisjoint(_with_parents(folder / one))]
    notes = [one for one in rest if is_note(one.name) and not _USUAL.fullmatch(one.stem)]
    loose = [one for one in rest if len(one.parts) == 1 and one.suffix.lower() in _EXPORTS]
    code = [one for one in rest if not is_note(one.name) and one.suffix.lower() not in _ATTACHMENTS]
    trackers_found = {one.kind for one in found if one.kind in trackers.KINDS and _is_real(one)}
    if (folder / ".obsidian").is_dir():
        return Contents(_with_notes(folder, found))
    is_a_repository = os.path.lexists(folder / ".git")
    is_mostly_code = len(code) - len(loose) >= max(len(notes), 1)
    if is_a_repository:
        is_a_project = is_mostly_code or (len(notes) <= len(code) and any(map(_is_real, found)))
    else:
        is_a_project = is_mostly_code and bool(trackers_found)
    # The rest of a tool's own folder is its settings, or Claude Code's transcripts.
    is_a_tools = folder.name in (".beads", ".taskmaster") or (trackers.CLAUDE_MEMORY in trackers_found and not notes)
    if is_a_project or is_a_tools:
        sheets = [one for one in loose if one.suffix.lower() in _SHEETS]
        return Contents(found, _not_read(folder, [*sheets, *notes]))

    found += _safe([Source(folder / one, EXPORT, is_a_guess=True) for one in loose], folder)
    if notes or (not trackers_found and any(_is_among_notes(one, folder) for one in found)):
        return Contents(_with_notes(folder, found))
    if len(found) == 1 and found[0].kind != TASK_LIST and all(len(one.parts) == 1 for one in files):
        # If the only file cannot be read, the person needs to hear why.
        return Contents([replace(found[0], is_a_guess=False)])
    return Contents(found if is_a_repository or any(map(_is_real, found)) else [Source(folder, "notes")])


def _with_notes(folder: Path, found: list[Source]) -> list[Source]:
    """Read the folder's Markdown files as one source, but for those that another reader takes."""
    apart = [one for one in found if not _is_among_notes(one, folder)]
    # A list that turns out to have no task is one of the notes.
    apart = [one for one in apart if one.kind != TASK_LIST or _is_real(one)]
    return [*apart, Source(folder, "notes", without=frozenset(one.path for one in apart))]


def read_all(sources: list[Source], options: Options) -> Iterator[Reading]:
    """Read each source, and leave out the guesses that were wrong."""
    for source in sources:
        try:
            backlog = read(source, options)
        except Refused as error:
            # A TODO.md that no reader takes is empty, which is no fault.
            may_be_none = source.is_a_guess or source.kind == TASK_LIST
            if not (may_be_none and isinstance(error, recognition.UnknownFormat)):
                yield Reading(source, None, error)
            continue
        if not source.is_a_guess or _confirms(source, backlog):
            yield Reading(source, backlog)


def _confirms(guess: Source, backlog: Backlog) -> bool:
    if guess.kind == TASK_LIST:
        return any(record.type == "task" for record in backlog.records)
    return bool(backlog.records)


def _is_real(source: Source) -> bool:
    return not source.is_a_guess or any(read_all([source], Options()))


def _files(folder: Path) -> list[PurePosixPath]:
    vaults = (folder, *folder.parents)
    inside = [one for vault in vaults for one in tool_settings.obsidian_templates(vault) if folder in one.parents]
    templates = {one.relative_to(folder).as_posix().casefold() for one in inside}
    try:
        files = listing.files_in(folder)
    except OSError as error:
        raise Refused(f"{shown(folder)} cannot be read: {error.strerror}. Check the path.") from None
    if not templates:
        return files
    return [one for one in files if templates.isdisjoint(str(part).casefold() for part in (one, *one.parents))]


def _in_usual_places(top: Path, files: list[PurePosixPath]) -> list[Source]:
    notes = [one for one in files if is_note(one.name) or adr.is_in_other_markup(top.name / one)]
    candidates = [*trackers.find(top), *_memories(top), *_decisions(top, notes), *_task_lists(top, files)]
    exports = [one for one in files if len(one.parts) == 1 and one.suffix.lower() in _EXPORTS]
    candidates += [Source(top / one, EXPORT, is_a_guess=True) for one in exports if _EXPORT_NAME.fullmatch(one.stem)]
    found: list[Source] = []
    taken: set[Path] = set()
    for source in _safe(candidates, top):
        own = _taken_by([source])
        if source.only:
            own = {path for path in own if taken.isdisjoint(_with_parents(path))}
            source = replace(source, only=frozenset(path.name for path in own))
        if own and all(taken.isdisjoint(_with_parents(path)) for path in own):
            inner = frozenset(path for path in taken if path.is_relative_to(source.path))
            found.append(replace(source, without=inner))
            taken |= own
    return found


def _taken_by(sources: list[Source]) -> set[Path]:
    return {source.path / name for source in sources for name in source.only or [""]}


def _with_parents(path: Path) -> tuple[Path, ...]:
    return (path, *path.parents)


def _safe(sources: list[Source], top: Path) -> Iterator[Source]:
    """Keep those that exist, by their real paths. A committed link must not bring in a file from outside."""
    for source in sources:
        real = Path(os.path.realpath(source.path))
        if not (os.path.isfile(real) or os.path.isdir(real)):  # noqa: PTH112, PTH113  They never raise.
            continue
        if real.is_relative_to(top):
            yield replace(source, path=real)
        else:
            command = shell.for_any(["afterchat", "import", shown(real)])
            yield replace(source, obstacle=f"It is a link that leaves the folder. To follow it, run `{command}`.")


def _memories(top: Path) -> Iterator[Source]:
    for name in _MEMORY_BANKS:
        if any((top / name).glob("*.md")):
            yield Source(top / name, MEMORY)
    for file in (*(top / name for name in _MEMORY_FILES), *tool_settings.memory_files(top)):
        yield Source(file, MEMORY, is_a_guess=True)


def _decisions(top: Path, notes: list[PurePosixPath]) -> Iterator[Source]:
    for folder in tool_settings.decision_folders(top):
        names = frozenset(file.name for file in folder.glob("*.md") if _NUMBERED.match(file.name))
        if has_other_documents(folder, top):
            yield from [Source(folder, DECISIONS, only=names)] if names else []
        elif any(folder.glob("*.md")):
            yield Source(folder, DECISIONS)
    folders = set()
    numbered = defaultdict(list)
    for note in notes:
        outermost = next((one for one in reversed(note.parents) if adr.is_folder(one.name)), None)
        if outermost:
            if not _USUAL.fullmatch(note.stem):
                folders.add(top / outermost)
        elif _NUMBERED.match(note.name):
            numbered[top / note.parent].append(top / note)
        elif decision_log.is_named_so(note) and _folder_of(note) in _DOCS:
            yield Source(top / note, DECISIONS)
    yield from (Source(folder, DECISIONS) for folder in sorted(folders))
    for folder, files in numbered.items():
        if any(map(_is_a_decision, files[:_SAMPLE])):
            yield Source(folder, DECISIONS, only=frozenset(file.name for file in files if _is_a_decision(file)))


def _is_a_decision(file: Path) -> bool:
    """Whether a numbered file has a status too. Chapters of a manual are numbered in the same way."""
    if file.is_symlink() or not file.is_file():
        return False
    try:
        return any(record.standing for record in read(file, Options()).records)
    except Refused:
        return False


def _task_lists(top: Path, files: list[PurePosixPath]) -> Iterator[Source]:
    for file in files:
        if file.name == "prd.json" and (len(file.parts) == 1 or "ralph" in file.parent.name.lower()):
            yield Source(top / file, TASK_LIST, is_a_guess=True)
        elif list_names.is_task_list(file):
            is_todo = list_names.is_todo(file)
            is_of_a_feature = file.name == "tasks.md" and (top / file).parent.parent.name in ("specs", "changes")
            # Further down, a file such as guide/tasks.md is more often a page of a manual.
            if is_todo or is_of_a_feature or _folder_of(file) in (*_DOCS, ".ralph", "tasks"):
                is_plain = is_todo and len(file.parts) == 1 and is_note(file.name)
                yield Source(top / file, TASK_LIST, is_a_guess=not is_plain)


def _folder_of(file: PurePosixPath) -> str:
    return "/".join(file.parent.parts).lower()


def _is_hidden(file: PurePosixPath | Path) -> bool:
    return any(part.startswith(".") for part in file.parts)


def _is_among_notes(source: Source, folder: Path) -> bool:
    """Whether it is read with the folder's other notes, so that links between them hold."""
    is_markdown = source.path.is_dir() or is_note(source.path.name)
    is_apart = source.kind in (*trackers.KINDS, TASK_LIST) or _is_hidden(source.path.relative_to(folder))
    return is_markdown and not is_apart


def _not_read(folder: Path, files: list[PurePosixPath]) -> list[str]:
    if not files:
        return []
    command = shell.for_any(["afterchat", "import", shown(folder / files[0].parts[0])])
    return [f"Other Markdown files and sheets, not read: {len(files):,}. Name any that you want: `{command}`."]
