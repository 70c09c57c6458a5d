"""Finding the imported records whose file is gone, in sources other than lists. They are only named."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from afterchat.formats import adr, losses
from afterchat.formats.backlog import Backlog
from afterchat.formats.recognition import UnknownFormat
from afterchat.local import git
from afterchat.local.sources import disk, listing
from afterchat.local.sources.finding import Reading
from afterchat.local.sources.reading import Source
from afterchat.schemas.imports import KnownRecord


class _Tracker(NamedTuple):
    title: str
    # Of the files and folders by which a person would import it.
    names: tuple[str, ...]
    pattern: str


TRACKERS = {
    "ralph": _Tracker("a prd.json", ("prd.json", "ralph"), "prd.json"),
    "backlog-md": _Tracker("Backlog.md", ("backlog", ".backlog"), "tasks/* - *.md"),
    "task-master": _Tracker("Task Master", (".taskmaster", "tasks.json"), "tasks.json"),
    "beads": _Tracker("beads", (".beads", "issues.jsonl"), "issues.jsonl"),
}
FORMATS = (*TRACKERS, "markdown")


class LostSource(NamedTuple):
    title: str
    records: list[KnownRecord]


def in_source(backlog: Backlog, known: list[KnownRecord], source: str) -> list[KnownRecord]:
    """Find the open tasks and current notes that a source which was read no longer has."""
    absent = losses.absent(backlog, known, source)
    if backlog.path and backlog.source == "markdown":
        return list(_without_a_file(backlog, backlog.path, absent))
    if backlog.path and backlog.source == "backlog-md":
        if (backlog.path / "tasks").is_dir():
            return absent
        is_a_part = backlog.path.name != "tasks" and (backlog.path.parent / "tasks").is_dir()
        if is_a_part or not backlog.path.is_dir():
            return []
    return [one for one in absent if one.is_open]


def _without_a_file(backlog: Backlog, path: Path, absent: list[KnownRecord]) -> Iterator[KnownRecord]:
    """An id is a path from the folder that was imported first, which may be above this one or below it."""
    folder = path if path.is_dir() else path.parent
    read = {(folder / _file_of(one.file or "")).as_posix(): _file_of(one.id) for one in backlog.records}
    roots = {Path(file.removesuffix(name)) for file, name in read.items() if file.endswith(f"/{name}")}
    # A later import of a folder further up has added records to the same source, with their paths from there.
    top = disk.repository_of(folder)
    above = {parent for root in roots for parent in root.parents if not top or parent.is_relative_to(top)}
    for one in absent:
        files = [root / _file_of(one.id) for root in roots]
        is_out_of_its_log = one.id != _file_of(one.id) and any(file.as_posix() in read for file in files)
        is_within = any(file.is_relative_to(path) for file in files)
        is_gone = is_within and all(disk.is_gone(root / _file_of(one.id)) for root in roots | above)
        if is_out_of_its_log or is_gone:
            yield one


def _file_of(source_id: str) -> str:
    """Strip the name of a decision from the path of its log."""
    file = source_id.rpartition("#")[0]
    return file if disk.is_note(file) else source_id


def whole_sources(
    path: Path, found: list[Source], readings: list[Reading], known: list[KnownRecord], met: Collection[str]
) -> Iterator[LostSource]:
    """Find the earlier sources that belong at this path, and of which nothing was read there."""
    sources = defaultdict(list)
    for one in known:
        if one.source not in met and one.source.startswith(FORMATS) and (one.is_open or one.is_current_note):
            sources[one.source].append(one)
    if not sources:
        return
    files = _files_in(path)
    # It may be in an unusual place, or in a file that has an error.
    unread = [file for file in files if not any(_covers(one, file) for one in found)]
    unread += [one.source.path for one in readings if _is_unreadable(one)]
    formats = {one.backlog.source for one in readings if one.backlog}
    for source, records in sources.items():
        if source.startswith("markdown"):
            named = [one for one in records if _name_of(one) == path.name]
            if named and disk.is_gone(path):
                yield LostSource(path.name, named)
            elif _were_files_here(path, records, files):
                yield LostSource("Markdown files", records)
            continue
        name, tracker = next(one for one in TRACKERS.items() if source.startswith(one[0]))
        belongs_here = path == disk.repository_of(path) or path.name in tracker.names
        may_be_here = any(file.match(tracker.pattern) or file.name in tracker.names for file in unread)
        # Ralph puts each new plan in the place of the last.
        if belongs_here and not may_be_here and (name == "ralph" or name not in formats):
            yield LostSource(tracker.title, records)


def _covers(source: Source, file: Path) -> bool:
    return file == source.path or (disk.is_note(file.name) and file.is_relative_to(source.path))


def _is_unreadable(reading: Reading) -> bool:
    if not reading.error or isinstance(reading.error, UnknownFormat):
        return False
    return bool(reading.source.obstacle) or os.path.isfile(reading.source.path)  # noqa: PTH113  It never raises.


def _name_of(note: KnownRecord) -> str:
    return PurePosixPath(_file_of(note.id)).name


def _files_in(path: Path) -> list[Path]:
    try:
        return [path / name for name in listing.files_in(path)]
    except OSError:
        return []


def _were_files_here(path: Path, records: list[KnownRecord], files: list[Path]) -> bool:
    names = set(map(_name_of, records))
    if any(file.name in names for file in files):
        return False
    top = disk.repository_of(path)
    if disk.is_gone(path) and not top:
        return adr.is_folder(path.name)
    if not (top and (path.is_dir() or disk.is_gone(path))):
        return False
    # The notes may as well come from a folder that was never in this repository.
    within = "".join(f"{part}/" for part in path.relative_to(top).parts)
    pattern = f":(glob){within}**/{min(names)}"
    return bool(git.run(top, "rev-list", "--all", "--max-count=1", "--", pattern))
