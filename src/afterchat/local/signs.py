"""The signs by which a version of a file shows that it has a task's change."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from afterchat.content.git import GONE
from afterchat.domain.landing import Work
from afterchat.local import fingerprints, objects
from afterchat.local.objects import Change


class Sign(NamedTuple):
    path: str
    # "added" or "removed" for a line. A file whose lines tell nothing has one sign, "whole".
    kind: str
    line: str = ""


class Signs:
    def __init__(self, top: Path, work: Work) -> None:
        self.top, self.files = top, work.files
        self.of_path = {path: self._of(path) for path in work.files}
        self.all = set[Sign]().union(*self.of_path.values())
        # The versions that have the change, whatever their lines are.
        self.accepted = {path: {one.after} for path, one in work.files.items()}
        self.lines: dict[str, set[str]] = {}

    def _of(self, path: str) -> set[Sign]:
        change = self.files[path]
        signs = {Sign(path, "added", line) for line in change.added}
        signs |= {Sign(path, "removed", line) for line in change.removed}
        return signs or {Sign(path, "whole")}

    def read(self, changes: Iterable[Change], blobs: Iterable[str] = ()) -> None:
        """Load the lines of these blobs, and of those before and after these commits."""
        wanted = {*blobs, *(blob for change in changes for pair in change.files.values() for blob in pair)}
        for blob, text in objects.texts(self.top, wanted - self.lines.keys()).items():
            self.lines[blob] = fingerprints.line_digests(text)

    def shown(self, blobs: Mapping[str, str]) -> set[Sign]:
        found = set()
        for path in blobs.keys() & self.files.keys():
            if blobs[path] in self.accepted[path]:
                found |= self.of_path[path]
            elif blobs[path] != self.files[path].before and blobs[path] in self.lines:
                found |= self._among(path, self.lines[blobs[path]])
        return found

    def _among(self, path: str, lines: set[str]) -> set[Sign]:
        of_lines = (sign for sign in self.of_path[path] if sign.kind != "whole")
        return {sign for sign in of_lines if (sign.line in lines) == (sign.kind == "added")}

    def lost_by(self, change: Change) -> set[Sign]:
        return self.shown(change.before) - self.shown(change.after)

    def gained_by(self, change: Change) -> set[Sign]:
        return self.shown(change.after) - self.shown(change.before)

    def may_be_chance(self, change: Change) -> bool:
        """Whether the work only removed lines, and this commit may merely have reworded them."""
        if any(sign.kind != "removed" for sign in self.all):
            return False
        pairs = [pair for path, pair in change.files.items() if pair[1] not in self.accepted.get(path, pair)]
        return any(self.lines.get(new, set()) - self.lines.get(old, set()) for old, new in pairs)

    def are_on_disk(self) -> bool:
        for path, change in self.files.items():
            if (self.top / path).exists() == (change.after == GONE):
                return False
            lines = fingerprints.line_digests(objects.text_on_disk(self.top / path) or b"")
            if (change.added or change.removed) and self._among(path, lines) != self.of_path[path]:
                return False
        return any(one.added or one.removed or GONE in (one.before, one.after) for one in self.files.values())
