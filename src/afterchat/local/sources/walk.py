"""A folder of Markdown files."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

from afterchat.domain import limits
from afterchat.errors import Refused
from afterchat.formats import adr, recognition
from afterchat.formats.backlog import Backlog
from afterchat.formats.documents import File
from afterchat.formats.options import Options
from afterchat.local.sources import behind, tool_settings
from afterchat.local.sources.disk import content_of, is_note, modified, shown
from afterchat.schemas.imports import Remark

# In UTF-32, a text within its limit takes this much.
_NOTE_BYTES = 4 * limits.TEXT_BYTES + 4


def _templates(folder: Path) -> set[str]:
    if not os.path.isdir(folder / ".obsidian"):  # noqa: PTH112  It never raises.
        return set()
    # A vault's settings may come from a disk that ignores letter case.
    return {str(path).casefold() for path in tool_settings.obsidian_templates(folder)}


class Walk:
    """Reads a folder of notes. Every limit is checked before any file is read."""

    def __init__(self, top: Path, only: Collection[str] = (), without: Collection[Path] = ()) -> None:
        """`only` names the files to read, if not all. What is in `without` belongs to other sources."""
        self.top = top
        self.only = only
        self.without = without
        self.templates = {one for folder in top.parents for one in _templates(folder)}
        self.notes: list[tuple[str, os.stat_result]] = []
        self.skipped: list[Remark] = []
        self.entries = self.size = 0
        self.has_gaps = False

    def read(self, options: Options) -> Backlog:
        self._visit("", 0)
        if not self.notes:
            raise Refused(
                f"The folder {self.top} has neither Markdown files nor another tool's file in its usual place. "
                f"Give the file's own path. {recognition.FORMATS}"
            )
        outdated = behind.among([self.top / name for name, _ in self.notes], self.top)
        files = []
        for name, status in self.notes:
            path = self.top / name
            try:
                files.append(File(name, content_of(path), outdated.time_of(path, modified(status))))
            except OSError as error:
                self._skip(name, f"it cannot be read: {error.strerror}")
        backlog = recognition.read_folder(files, options)
        backlog.skipped += self.skipped
        backlog.has_gaps |= self.has_gaps
        latest = max((file.modified for file in files if file.modified), default=None)
        backlog.saved_at = min(filter(None, (latest, *outdated.since.values())), default=None)
        backlog.notices += outdated.notices()
        return backlog

    def _visit(self, folder: str, depth: int) -> None:
        others = []
        self.templates |= _templates(self.top / folder)
        with os.scandir(self.top / folder) as entries:
            for entry in entries:
                self.entries += 1
                self._require_room()
                if entry.name.startswith(".") or entry.name == "node_modules":
                    continue
                name = f"{folder}{entry.name}"
                if (self.only and name not in self.only) or self.top / name in self.without:
                    continue
                try:
                    status = entry.stat(follow_symlinks=False)
                    if entry.path.casefold() in self.templates:
                        self._skip(name, "Obsidian uses it for templates, which are not notes", is_a_gap=False)
                    elif entry.is_symlink():
                        self._skip(name, "it is a symbolic link, which is not followed; import its target by its path")
                    elif stat.S_ISDIR(status.st_mode) and depth == limits.IMPORT_DEPTH:
                        self._skip(name, f"it is over {limits.IMPORT_DEPTH} folders deep; import it by its own path")
                    elif stat.S_ISDIR(status.st_mode):
                        self._visit(f"{name}/", depth + 1)
                    elif not (self._is_read(name) and stat.S_ISREG(status.st_mode)):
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
            self._skip(folder + min(others), f"it is not a Markdown file{more}", is_a_gap=False)

    def _is_read(self, name: str) -> bool:
        return is_note(name) or adr.is_in_other_markup(Path(self.top.name, name))

    def _skip(self, name: str, reason: str, *, is_a_gap: bool = True) -> None:
        self.has_gaps |= is_a_gap
        self.skipped.append(Remark(file=shown(name), line=0, id=None, reason=reason))

    def _require_room(self) -> None:
        for amount, most, unit in (
            (self.entries, limits.IMPORT_FOLDER_ENTRIES, "files and folders"),
            (len(self.notes), limits.IMPORT_FILES, "Markdown files"),
            (self.size, limits.IMPORT_BYTES, "bytes of Markdown"),
        ):
            if amount > most:
                raise Refused(f"{self.top} is over the limit of {most:,} {unit}. Import its subfolders one by one.")
