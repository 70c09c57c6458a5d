"""From the path that a person gives to `import` to what was read there."""

import os
import stat
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from afterchat.domain import limits
from afterchat.errors import Refused
from afterchat.formats import recognition
from afterchat.formats.backlog import Backlog
from afterchat.formats.documents import SUFFIXES, File
from afterchat.formats.options import Options
from afterchat.schemas.imports import Remark

_BEADS = ("issues.jsonl", ".beads/issues.jsonl")
_OTHER_FILES = (".taskmaster/tasks/tasks.json", "tasks/tasks.json", "tasks.json", "memory.jsonl", "memory.json")
_EXPORTS = (".csv", ".tsv", ".json", ".jsonl")
# In UTF-32, a text within its limit takes this much.
_NOTE_BYTES = 4 * limits.TEXT_BYTES + 4


def read(path: Path, options: Options) -> Backlog:
    try:
        given = path
        path, *others = _inside(path) if path.is_dir() else [path]
        where = Path(os.path.realpath(path))
        if path.is_dir():
            backlog = _Walk(path).read(replace(options, location=str(where), folders=_folders(where)))
        else:
            # A note belongs with its folder, whether it is imported alone or with the rest.
            options = replace(options, location=str(where.parent if _is_note(path.name) else where))
            options = replace(options, folders=_folders(where.parent))
            backlog = recognition.read(_content(path), str(path), options, _modified(path.stat()))
    except OSError as error:
        raise Refused(f"{_shown(error.filename or path)} cannot be read: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise Refused(f"{_shown(path)} does not fit in memory. Nothing came in. Import it in parts.") from None
    backlog.notices += [f"This was {_shown(path)}. To import {_shown(one)} too, give its path." for one in others]
    if path != given and not others and backlog.source == "markdown":
        backlog.notices.append(f"Only {_shown(path)} was read.")
    return backlog


def _folders(folder: Path) -> tuple[str, ...]:
    """Name the folder, and those between it and the top of its repository."""
    top = next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
    return folder.relative_to(top).parts or (folder.name,)


def _inside(folder: Path) -> list[Path]:
    """List the sources that a folder holds in their usual places, or else the folder itself."""
    found = [folder / place for place in _BEADS if (folder / place).is_file()][:1]
    if (folder / ".obsidian").is_dir():
        return [*found, folder]
    for backlog in (folder / "backlog", folder / ".backlog"):
        if (backlog / "tasks").is_dir() or (backlog / "config.yml").is_file():
            found.append(backlog)
    found += [folder / place for place in _OTHER_FILES if (folder / place).is_file()]
    if found:
        return found
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if not entry.name.startswith("."))
    if any(_is_note(name) and not name.lower().startswith("readme.") for name in names):
        return [folder]
    if (folder / "memory" / "MEMORY.md").is_file():
        return [folder / "memory"]
    exports = [folder / name for name in names if name.lower().endswith(_EXPORTS)]
    return exports if len(exports) == 1 and not any((folder / name).is_dir() for name in names) else [folder]


def _is_note(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _shown(path: str | Path) -> str:
    return str(path).encode(errors="replace").decode()


def _modified(status: os.stat_result) -> datetime | None:
    try:
        return datetime.fromtimestamp(status.st_mtime, UTC)
    except (ValueError, OverflowError, OSError):
        return None


def _content(path: Path) -> bytes:
    # A pipe or a device has no size, so the read is bounded too.
    if path.stat().st_size <= limits.IMPORT_BYTES:
        with path.open("rb") as file:
            if len(content := file.read(limits.IMPORT_BYTES + 1)) <= limits.IMPORT_BYTES:
                return content
    raise Refused(f"{path} is over the limit of 256 MB for an import. Split it by lines, and import each part.")


class _Walk:
    """Reads a folder of notes. Every limit is checked before any file is read."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.notes: list[tuple[str, os.stat_result]] = []
        self.skipped: list[Remark] = []
        self.entries = self.size = 0

    def read(self, options: Options) -> Backlog:
        self._visit("", 0)
        if not self.notes:
            raise Refused(
                f"The folder {self.top} has neither Markdown files nor another tool's file in its usual place. "
                f"Give the file's own path. {recognition.FORMATS}"
            )
        files = []
        for name, status in self.notes:
            try:
                files.append(File(name, _content(self.top / name), _modified(status)))
            except OSError as error:
                self._skip(name, f"it cannot be read: {error.strerror}")
        backlog = recognition.read_folder(files, options)
        backlog.skipped += self.skipped
        return backlog

    def _visit(self, folder: str, depth: int) -> None:
        others = []
        with os.scandir(self.top / folder) as entries:
            for entry in entries:
                self.entries += 1
                self._require_room()
                if entry.name.startswith(".") or entry.name == "node_modules":
                    continue
                name = f"{folder}{entry.name}"
                try:
                    status = entry.stat(follow_symlinks=False)
                    if entry.is_symlink():
                        self._skip(name, "it is a symbolic link, which is not followed; import its target by its path")
                    elif stat.S_ISDIR(status.st_mode) and depth == limits.IMPORT_DEPTH:
                        self._skip(name, f"it is over {limits.IMPORT_DEPTH} folders deep; import it by its own path")
                    elif stat.S_ISDIR(status.st_mode):
                        self._visit(f"{name}/", depth + 1)
                    elif not (_is_note(name) and stat.S_ISREG(status.st_mode)):
                        others.append(entry.name)
                    elif status.st_size > _NOTE_BYTES:
                        self._skip(name, "it is over the limit of 1 MB for a text; store it with `afterchat file add`")
                    else:
                        self.notes.append((name, status))
                        self.size += status.st_size
                except OSError as error:
                    self._skip(name, f"it cannot be read: {error.strerror}")
        self._require_room()
        if others:
            more = f", and neither are {len(others) - 1:,} more in its folder" if len(others) > 1 else ""
            self._skip(folder + min(others), f"it is not a Markdown file{more}")

    def _skip(self, name: str, reason: str) -> None:
        self.skipped.append(Remark(file=_shown(name), line=0, id=None, reason=reason))

    def _require_room(self) -> None:
        for amount, most, unit in (
            (self.entries, limits.IMPORT_FOLDER_ENTRIES, "files and folders"),
            (len(self.notes), limits.IMPORT_FILES, "Markdown files"),
            (self.size, limits.IMPORT_BYTES, "bytes of Markdown"),
        ):
            if amount > most:
                raise Refused(f"{self.top} is over the limit of {most:,} {unit}. Import its subfolders one by one.")
