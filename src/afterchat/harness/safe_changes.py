"""Changing a run's worktree without losing anything in it.

Nobody can tell a role's file from one that a person saved meanwhile. So the harness deletes neither: it moves files
to a numbered folder, gives commits a ref, and says where they are.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from afterchat.content.git import ignore_line
from afterchat.errors import Refused
from afterchat.harness import checkouts, excludes
from afterchat.local import git, prepared
from afterchat.system import disk

_LOOKED_AT = "looked-at"


class _Held(BaseModel):
    """What a folder of files cannot say of the changes that are to come back."""

    head: str | None
    deleted: list[bytes]

    model_config = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}


@contextmanager
def _moving(worktree: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"The files in {worktree} cannot be kept safe: {error}. Fix that, and try again.") from None


@dataclass
class Keeper:
    worktree: Path
    branch: str
    folder: Path
    say: Callable[[str], None]
    # Until then, a stop must not make a person's files look like a role's.
    _has_copied_ignored: bool = False

    def new_place(self) -> Path:
        """The path of the next numbered folder, which is made when something is put there."""
        self.folder.mkdir(parents=True, exist_ok=True)
        numbers = [int(one.stem) for one in self.folder.iterdir() if one.stem.isdigit()]
        return self.folder / str(max(numbers, default=0) + 1)

    def set_aside(self, names: list[str]) -> Path:
        place = self.new_place()
        self._move(names, place)
        return place

    def _move(self, names: list[str], place: Path) -> None:
        with _moving(self.worktree):
            for name in self._occupants(names):
                (place / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.worktree / name, place / name)

    def _occupants(self, names: list[str]) -> list[str]:
        """What stands at those names, without what lies inside another of them."""
        found = {checkouts.occupant(self.worktree, name) or "" for name in names} - {""}
        return sorted(name for name in found if found.isdisjoint(one.as_posix() for one in Path(name).parents))

    def keep_commits(self, *tips: str, safe: tuple[str, ...] = ()) -> None:
        """Give a ref to each tip that neither a round, an earlier ref nor a `safe` commit reaches."""
        ours = f"refs/afterchat/{self.branch}"
        for tip in tips:
            commit = checkouts.commit_of(self.worktree, tip)
            if commit and checkouts.run(self.worktree, "rev-list", "-1", commit, "--not", *safe, f"--glob={ours}/*"):
                ref = f"{ours}/kept-{commit[:12]}"
                checkouts.run(self.worktree, "update-ref", ref, commit)
                self.say(f"  Commit {commit[:7]} is not part of any round. It is kept as {ref}.")

    def _keep_history(self, safe: str) -> None:
        self.keep_commits("HEAD", f"refs/heads/{self.branch}", safe=(safe,))
        staged = set(checkouts.listed(self.worktree, "diff", "--cached", "--name-only"))
        # A file that was staged and then changed again has a version that only the index holds.
        if not staged or staged.isdisjoint(checkouts.listed(self.worktree, "diff", "--name-only")):
            return
        if tree := git.run(self.worktree, "write-tree"):
            self.keep_commits(checkouts.run(self.worktree, "commit-tree", "-p", "HEAD", "-m", "Staged", tree))

    def copy_changes(self, base: str, number: int) -> None:
        """Copy the uncommitted changes before a builder's turn, since it may change direction and discard them."""
        self._keep_history(base)
        if names := checkouts.changes(self.worktree, "HEAD"):
            place = self.copy(names)
            self.say(
                f"  The changes to {checkouts.in_words(names)} stay in the worktree, and become part of "
                f"round {number}. A copy is in {place}."
            )

    def copy(self, names: list[str]) -> Path:
        place = self.new_place()
        with _moving(self.worktree):
            if names:
                place.mkdir()
            for name in self._occupants(names):
                _copy(self.worktree / name, place / name)
        return place

    def restore(self, names: list[str], place: Path) -> None:
        """Put back files that `copy` has copied to that place."""
        with _moving(self.worktree):
            for name in names:
                if not checkouts.is_folder(self.worktree / name) and os.path.lexists(place / name):
                    (self.worktree / name).unlink(missing_ok=True)
                    _copy(place / name, self.worktree / name)

    def note_stop(self) -> None:
        """Record the time. An ignored file that is written from now on is a person's."""
        if self._has_copied_ignored:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / _LOOKED_AT).touch()

    def copy_ignored(self) -> None:
        """Copy new ignored files before a run goes on. They stay in place, where a role may overwrite them."""
        since = self._stopped_at()
        put_there = prepared.read(self.worktree)
        with _moving(self.worktree):
            ignored = checkouts.ignored(self.worktree)
            files = {file for name in ignored for file in checkouts.files_at(self.worktree, name)}
            files = {name for name in files if not put_there.is_untouched(name) and not checkouts.is_bytecode(name)}
            names = sorted(name for name in files if _changed_at(self.worktree / name) >= since)
            if names:
                place = self.new_place()
                for name in names:
                    _copy(self.worktree / name, place / name)
                place.with_suffix(".ignored").write_bytes(b"\0".join(map(os.fsencode, names)))
                self.say(f"The ignored files {checkouts.in_words(names)} stay in the worktree. A copy is in {place}.")
            self.exclude(put_there)
            self._has_copied_ignored = True
            self.note_stop()

    def _stopped_at(self) -> int:
        looked_at = self.folder / _LOOKED_AT
        return looked_at.stat().st_mtime_ns if looked_at.exists() else 0

    def exclude(self, put_there: prepared.Prepared) -> None:
        excludes.put(self.worktree, self._saved_files() | set(put_there.excluded))

    def private_files(self) -> set[str]:
        """The names of the files that must stay out of commits: a person's ignored ones, and the set-up's."""
        return self._saved_files() | set(prepared.read(self.worktree).files)

    def only_copies(self) -> list[str]:
        """What would be lost with the worktree. That is not what a set-up or a tool's cache would bring again."""
        put_there = prepared.read(self.worktree)
        stopped_at = self._stopped_at()
        installed = tuple(f"{name}/" for name in put_there.excluded if checkouts.is_installed(self.worktree / name))

        def is_replaceable(name: str) -> bool:
            if put_there.is_untouched(name) or checkouts.is_bytecode(name):
                return True
            # Tools write among the packages that they have installed, but only a person does so after the stop.
            return name.startswith(installed) and _changed_at(self.worktree / name) < stopped_at

        tracked = {*checkouts.listed(self.worktree, "ls-files"), *checkouts.submodules(self.worktree, "HEAD")}
        return [
            name
            for name in checkouts.only_copies(self.worktree)
            if name in tracked or not all(map(is_replaceable, checkouts.files_at(self.worktree, name)))
        ]

    def are_left_by_the_run(self, names: list[str]) -> bool:
        """Whether all are ignored files that a role or a command has written, and none is a person's."""
        if not set(names) <= set(checkouts.ignored(self.worktree)):
            return False
        files = {file for name in names for file in checkouts.files_at(self.worktree, name)}
        stopped_at = self._stopped_at()
        is_old = all(_changed_at(self.worktree / name) < stopped_at for name in files)
        put_there = prepared.read(self.worktree)
        edited = {name for name in put_there.copies if not put_there.is_untouched(name)}
        return is_old and files.isdisjoint(self._saved_files() | edited)

    def _saved_files(self) -> set[str]:
        """The names of the files that `copy_ignored` has found."""
        lists = (one.read_bytes() for one in self.folder.glob("*.ignored"))
        return {os.fsdecode(name) for names in lists for name in names.split(b"\0")}

    def put_back(self, commit: str) -> None:
        """Make the worktree as that commit has it, but for what git ignores."""
        place = self.new_place()
        if names := self._reset(commit, place):
            where = f" What was there is in {place}." if place.exists() else ""
            self.say(f"  The changes that were made to {checkouts.in_words(names)} during this step are undone.{where}")

    def hold(self, commit: str) -> None:
        """Set aside changes that no step of the run has made, and reset to that commit. `bring_back` returns them."""
        place = self.new_place()
        if names := self._hold(commit, place):
            self.say(
                f"  This step needs the worktree as it is in {commit[:7]}. The changes to {checkouts.in_words(names)} "
                f"wait in {place}, and come back before the next build, or when the run stops."
            )

    def _hold(self, commit: str, place: Path) -> list[str]:
        head = checkouts.run(self.worktree, "rev-parse", "HEAD")
        names = checkouts.changes(self.worktree, commit)
        if names or head != commit:
            deleted = [os.fsencode(name) for name in names if checkouts.occupant(self.worktree, name) != name]
            held = _Held(head=None if head == commit else head, deleted=deleted)
            # Before any file is moved, so that they come back after a kill too.
            disk.write_private(place.with_suffix(".held"), held.model_dump_json().encode())
            place.mkdir()
        return self._reset(commit, place)

    def _reset(self, commit: str, place: Path) -> list[str]:
        self._keep_history(commit)
        names = checkouts.changes(self.worktree, commit)
        self._move(names, place)
        skipped = {line[2:] for line in checkouts.listed(self.worktree, "ls-files", "-t") if line.startswith("S")}
        if hidden := skipped.intersection(names):
            # Or the checkout would not write them again.
            checkouts.run(self.worktree, "update-index", "--no-skip-worktree", "--", *hidden)
        checkouts.run(self.worktree, "checkout", "--force", "--no-recurse-submodules", "-B", self.branch, commit)
        # A changed .gitignore may have hidden these.
        while uncovered := checkouts.untracked(self.worktree):
            self._move(uncovered, place)
            names += uncovered
        # Only empty folders are left for it.
        spared = [os.fsdecode(ignore_line(name)).rstrip("\n") for name in prepared.read(self.worktree).folders]
        checkouts.run(self.worktree, "clean", "-d", "--force", *(f"--exclude={line}" for line in spared))
        return names

    def _markers(self) -> list[Path]:
        return sorted(self.folder.glob("*.held"), key=lambda marker: int(marker.stem))

    def bring_back(self) -> None:
        """Return all that is held to the worktree. Its folders stay, so doing it again after a kill loses nothing."""
        if not self._markers():
            return
        # What has changed since then is newer, so it goes on top.
        self._hold(checkouts.run(self.worktree, "rev-parse", "HEAD"), self.new_place())
        markers = self._markers()
        held = [_Held.model_validate_json(marker.read_bytes()) for marker in markers]
        tracked = set(checkouts.listed(self.worktree, "ls-files"))
        with _moving(self.worktree):
            for name in (os.fsdecode(name) for one in held for name in one.deleted):
                if checkouts.occupant(self.worktree, name) == name:
                    self._make_room(name, tracked)
            for place in (marker.with_suffix("") for marker in markers):
                place.mkdir(exist_ok=True)
                self._return(place, place, tracked)
        if heads := [one.head for one in held if one.head]:
            self.keep_commits("HEAD", safe=(heads[-1],))
            checkouts.run(self.worktree, "reset", "--quiet", "--mixed", heads[-1])
        for marker in markers:
            marker.unlink()
        self.say(f"  The changes that were waiting are back in {self.worktree}.")

    def _return(self, place: Path, folder: Path, tracked: set[str]) -> None:
        for source in folder.iterdir():
            name = source.relative_to(place).as_posix()
            if checkouts.is_folder(source) and checkouts.is_folder(self.worktree / name):
                self._return(place, source, tracked)
            else:
                self._make_room(name, tracked)
                _copy(source, self.worktree / name)

    def _make_room(self, name: str, tracked: set[str]) -> None:
        path = self.worktree / name
        if checkouts.is_folder(path) and not any(path.iterdir()):
            path.rmdir()
        elif name in tracked and not checkouts.is_folder(path):
            path.unlink(missing_ok=True)
        elif os.path.lexists(path):
            self.say(f"  {git.printable(name)} has two versions. The other is in {self.set_aside([name])}.")


def _changed_at(path: Path) -> int:
    """When a file was last written or moved. A move keeps its time of modification, but not its ctime."""
    found = path.lstat()
    return max(found.st_mtime_ns, found.st_ctime_ns)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if checkouts.is_folder(source):
        target.mkdir()
        for inner in source.iterdir():
            _copy(inner, target / inner.name)
    elif source.is_symlink() or source.is_file():  # A socket or a pipe has nothing to copy.
        shutil.copy2(source, target, follow_symlinks=False)
