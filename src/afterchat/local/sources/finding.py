"""The sources in a folder, found by their usual places and names. No file belongs to two of them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from afterchat.errors import Refused
from afterchat.formats import adr, list_names, recognition
from afterchat.formats.backlog import Backlog
from afterchat.formats.options import Options
from afterchat.local.sources import listing, tool_settings, trackers
from afterchat.local.sources.disk import is_note, shown
from afterchat.local.sources.reading import Source, has_other_documents, read
from afterchat.system import shell

DECISIONS, TASK_LIST, MEMORY, EXPORT = "decision records", "task list", "memory", "export"
_EXPORTS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_MEMORY_BANKS = ("memory-bank", "memory_bank", ".memory-bank", "cline_docs", ".kilocode/rules/memory-bank")
_MEMORY_FILES = ("memory.jsonl", "memory.json", ".aim/memory.jsonl")
_DOCS = ("", "doc", "docs", ".github")
_ADR_NAME = re.compile(r"(?:adr[-_ ]?\d+|0\d{2,4})[-_ ]", re.I)
_NUMBERED = re.compile(r"(?:adr[-_ ]?)?\d", re.I)
_DECISION_LOG = re.compile(r"adrs?|(?:(?:architecture|design)[-_])?decisions|decision[-_]?log", re.I)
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
    code = [one for one in rest if not is_note(one.name) and one.suffix.lower() not in _ATTACHMENTS]
    is_vault = (folder / ".obsidian").is_dir()
    has_tracker = any(one.kind in trackers.KINDS and _is_real(one) for one in found)
    is_repository = os.path.lexists(folder / ".git") and any(map(_is_real, found))
    if (has_tracker or is_repository) and len(notes) <= len(code) and not is_vault:
        return Contents(found, _not_read(folder, notes))

    apart = [one for one in found if not _is_among_notes(one, folder)]
    has_notes = bool(notes) or len(apart) < len(found)
    if not is_vault:
        loose = [one for one in code if len(one.parts) == 1 and one.suffix.lower() in _EXPORTS]
        apart += _safe([Source(folder / one, EXPORT, is_a_guess=True) for one in loose], folder)
    if not has_notes and len(apart) == 1 and all(len(one.parts) == 1 for one in files):
        # If the only file cannot be read, the person needs to hear why.
        return Contents([replace(apart[0], is_a_guess=False)])
    if has_notes or not any(map(_is_real, apart)):
        sure = frozenset(one.path for one in apart if _is_real(one))
        return Contents([*apart, Source(folder, "notes", without=sure)])
    return Contents(apart)


def read_all(sources: list[Source], options: Options) -> Iterator[Reading]:
    """Read each source, and leave out the guesses that were wrong."""
    for source in sources:
        try:
            backlog = read(source, options)
        except Refused as error:
            if not (source.is_a_guess and isinstance(error, recognition.UnknownFormat)):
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
    try:
        return listing.files_in(folder)
    except OSError as error:
        raise Refused(f"{shown(folder)} cannot be read: {error.strerror}. Check the path.") from None


def _in_usual_places(top: Path, files: list[PurePosixPath]) -> list[Source]:
    notes = [one for one in files if is_note(one.name)]
    candidates = [*trackers.find(top), *_memories(top), *_decisions(top, notes), *_task_lists(top, files)]
    exports = [one for one in files if len(one.parts) == 1 and one.suffix.lower() in _EXPORTS]
    candidates += [Source(top / one, EXPORT, is_a_guess=True) for one in exports if _EXPORT_NAME.fullmatch(one.stem)]
    found: list[Source] = []
    taken: set[Path] = set()
    for source in _safe(candidates, top):
        own = _taken_by([source])
        if all(taken.isdisjoint(_with_parents(path)) for path in own):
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
    folders: dict[Path, None] = {}
    scattered = defaultdict(set)
    for note in notes:
        outermost = next((one for one in reversed(note.parents) if adr.is_folder(one.name)), None)
        if outermost:
            folders |= {} if _USUAL.fullmatch(note.stem) else {top / outermost: None}
        elif _ADR_NAME.match(note.name) and _is_a_decision(top / note):
            scattered[top / note.parent].add(note.name)
        elif _DECISION_LOG.fullmatch(note.stem) and _folder_of(note) in _DOCS:
            yield Source(top / note, DECISIONS)
    yield from (Source(folder, DECISIONS) for folder in folders)
    yield from (Source(folder, DECISIONS, only=frozenset(names)) for folder, names in scattered.items())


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
            is_todo = file.stem.lower() in ("todo", "todos")
            is_of_a_feature = file.name == "tasks.md" and file.parent.parent.name in ("specs", "changes")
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
    is_apart = source.kind in trackers.KINDS or _is_hidden(source.path.relative_to(folder))
    return is_markdown and not is_apart


def _not_read(folder: Path, notes: list[PurePosixPath]) -> list[str]:
    if not notes:
        return []
    command = shell.for_any(["afterchat", "import", shown(folder / notes[0].parts[0])])
    return [
        f"Other Markdown files, which were not read: {len(notes):,}. To have some as notes, name them: `{command}`."
    ]
