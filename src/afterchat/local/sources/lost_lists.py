"""Finding the imported lists whose file is gone, or has no task left.

That this checkout lacks a list proves nothing. It may be on another branch, at another path, or in another repository
of the project. So a list counts as removed only if it was here, and nothing shows that it lives on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from afterchat.domain import limits
from afterchat.errors import Refused
from afterchat.formats import list_names, losses, task_list
from afterchat.formats.options import Options
from afterchat.formats.text import readable
from afterchat.local import git, main_branch, objects
from afterchat.local.sources import disk, listing, reading
from afterchat.local.sources.list_history import EVERY_BRANCH, ListHistory
from afterchat.schemas.imports import KnownRecord, KnownRecords

_ELSEWHERE = "another branch or a stash still has them"


@dataclass
class LostList:
    file: Path
    source: str
    # Those that are open.
    tasks: list[KnownRecord]
    # Whether it was imported from this very path, and not from another checkout.
    is_from_here: bool
    # Why it may not have been removed.
    doubt: str = ""
    moved_to: Path | None = None

    @property
    def state(self) -> str:
        return "has no tasks" if self.file.exists() else "is gone"


def under(path: Path, known: KnownRecords, met: Collection[str], read: Collection[Path]) -> list[LostList]:
    """Find them at this real path or below it. `met` are the sources that were just read, from the paths `read`."""
    lists = defaultdict(list)
    for one in known.records:
        if one.is_open and losses.is_of_a_list(one):
            lists[one.source].append(one)
    search = _Search(path, known.main_branch)
    files = {source: search.file_of(tasks) for source, tasks in lists.items() if source not in met}
    # A task that went to one of these is a task of that list now.
    other_lists = {*read, *files.values()}
    found = []
    for source, file in files.items():
        if not (file and file.is_relative_to(path) and _has_lost_its_tasks(file)):
            continue
        lost = LostList(file, source, lists[source], _is_from(file, lists[source]))
        lost.moved_to = search.new_place(lost.tasks, other_lists)
        try:
            lost.doubt = search.doubt(lost)
            found += search.divided(lost)
        except objects.Unreadable:
            found.append(replace(lost, doubt="git cannot say whether another branch has them"))
    return found


def has_moved(file: Path, tasks: list[KnownRecord]) -> bool:
    """Whether another file has most of the tasks that this one had."""
    return bool(_Search(file, None).new_place(tasks, [file]))


def is_read_as_a_list(file: Path) -> bool:
    try:
        return reading.read(file, Options()).source in losses.LISTS
    except Refused:
        return False


def _has_lost_its_tasks(file: Path) -> bool:
    """Whether it is gone, or can be read and has no task. One that cannot be read may have anything."""
    if disk.is_gone(file):
        return True
    text = _text_of(file)
    if text is None:
        return False
    try:
        return not text.strip() or task_list.read(text, file.name, Options()) is None
    except Refused:
        return False


def _text_of(file: Path) -> str | None:
    try:
        if not file.is_file() or file.stat().st_size > limits.TEXT_BYTES:
            return None
        decoded = readable(file.read_bytes(), None)
    except OSError:
        return None
    return decoded[0] if decoded else None


def _is_from(file: Path, tasks: list[KnownRecord]) -> bool:
    mark = task_list.mark_of_place(file.name, reading.located(file, Options()))
    return any(mark in one.marks for one in tasks)


def _has_most(text: str, tasks: list[KnownRecord]) -> bool:
    return 2 * len(losses.listed_in(text, tasks)) > len(tasks)


class _Search:
    def __init__(self, path: Path, main_name: str | None) -> None:
        self.path = path
        self.main_name = main_name
        self.top = disk.repository_of(path)

    @cached_property
    def files(self) -> list[Path]:
        folder = self.top or (self.path if self.path.is_dir() else self.path.parent)
        try:
            return [folder / name for name in listing.files_in(folder)]
        except OSError:
            return []

    def file_of(self, tasks: list[KnownRecord]) -> Path | None:
        """Find where a list was. Its ids have the path that it had first, which may be shortened."""
        place = losses.list_of(tasks[-1].id)
        if not place:
            return None
        in_repository = [self.top / name for name in self._paths_named(place)] if self.top else []
        nearby = [self.path, self.path / Path(place).name]
        if not self.top:
            folders = {self.path, *(folder for file in self.files for folder in file.parents)}
            nearby += [folder / place for folder in sorted(folders)]
        # Outside a repository, a folder that is gone may be on a disk that is not mounted.
        nearby = [file for file in nearby if self.top or file.parent.is_dir() or self.path.is_dir()]
        from_here = (file for file in (*nearby, *in_repository) if _is_from(file, tasks))
        return next(from_here, in_repository[0] if in_repository else None)

    def _paths_named(self, place: str) -> Iterator[str]:
        _, is_shortened, end = place.partition("…")
        if not is_shortened:
            # An id may come from anyone who can write to the project.
            if place.isprintable() and not Path(place).anchor and ".." not in Path(place).parts:
                yield place
        elif self.top:
            names = git.run(self.top, "log", *EVERY_BRANCH, "--format=", "--name-only", "-z", "--", f"*{end}")
            yield from (name for name in (names or "").split("\0") if list_names.shortened(name) == place)

    def new_place(self, tasks: list[KnownRecord], other_lists: Collection[Path | None]) -> Path | None:
        for file in self.files:
            is_a_list = list_names.is_task_list(file)
            is_prose = disk.is_note(file.name) or file.suffix.lower() in (".txt", ".org", ".rst")
            if file in other_lists or not (is_a_list or is_prose):
                continue
            text = _text_of(file) or ""
            if not is_a_list:
                # A changelog lists the same words, as work that is over.
                text = "\n".join(line for line in text.split("\n") if "[ ]" in line)
            if text and _has_most(text, tasks):
                return file
        return None

    def doubt(self, lost: LostList) -> str:
        if losses.listed_in(_text_of(lost.file) or "", lost.tasks):
            return "some of their lines are still in it, and are no longer read as tasks"
        if not self.top:
            return ""
        return self._doubt_of_git(self.top, lost)

    def _doubt_of_git(self, top: Path, lost: LostList) -> str:
        history = ListHistory(top, lost.file)
        if history.is_sparse():
            return "this checkout is sparse"
        main = main_branch.find(top, self.main_name)
        head = objects.existing(top, ["HEAD"])
        tips = main_branch.newest(top, main)
        is_in_head = history.may_list_any(head, lost.tasks)
        is_on_main = (objects.ask(top, "symbolic-ref", "HEAD") or "").strip() == main.local
        # On the main branch, a removal counts at once. On another, only when that is merged.
        if history.may_list_any(tips, lost.tasks) and not (is_on_main and is_in_head):
            return f"the branch {main.name} still has them"
        if not is_in_head and history.may_list_any(history.last_change(*head, *EVERY_BRANCH), lost.tasks):
            return _ELSEWHERE
        if lost.is_from_here or history.has_had_most(lost.tasks, *tips):
            return ""
        return "they were imported from another checkout, and this one's history does not have them"

    def divided(self, lost: LostList) -> list[LostList]:
        """Set apart the tasks of a removed list that another branch has added to it."""
        if lost.doubt or lost.moved_to or not self.top:
            return [lost]
        elsewhere = ListHistory(self.top, lost.file).only_elsewhere(lost.tasks)
        ids = {one.id for one in elsewhere}
        removed = replace(lost, tasks=[one for one in lost.tasks if one.id not in ids])
        kept = replace(lost, tasks=elsewhere, doubt=_ELSEWHERE)
        return [part for part in (removed, kept) if part.tasks]
