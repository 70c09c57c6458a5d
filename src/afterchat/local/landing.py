"""Whether a line of history has a task's code, since which commit, and whether that was reverted.

Work is recognised by its commit, or else by its content: a finish stores each changed file's hash, and digests of its
longest added and removed lines. So neither the branch nor its commits are needed later. A commit is a revert if it
takes such lines away, and either says so as git and the forges word it or puts the files back exactly. Later edits and
renames are not reverts.
"""

import re
from dataclasses import replace
from pathlib import Path

from afterchat.content.git import GONE
from afterchat.domain.landing import Landing, Work
from afterchat.local import fingerprints, main_branch, objects
from afterchat.local.main_branch import Main
from afterchat.local.objects import Change
from afterchat.local.signs import Sign, Signs
from afterchat.warm.sides import in_callers_process

# As git, the forges and conventional commits word it.
_REVERTS = re.compile(r'(?m)^(This reverts commit [0-9a-f]{7}|Revert "|Reverts \S*#\d|revert(\(.*\))?!?: )')
# Where the local branch and a remote's have parted, the first of these that one of them shows.
_WEIGHTIEST_FIRST = ("reverted", "merged", "unknown", "unmerged")


def in_main(top: Path, work: Work, main: Main) -> Landing:
    found = [in_history(top, work, tip) for tip in main_branch.newest(top, main)]
    chosen = min(found, key=lambda one: _WEIGHTIEST_FIRST.index(one.state), default=Landing("unknown"))
    return replace(chosen, main=main.name)


@in_callers_process
def is_here(top: Path, work: Work, landing: Landing) -> bool:
    """Whether this checkout has the work, in its history or in its uncommitted files."""
    work = fingerprints.completed(top, work)
    if not work.is_committed and Signs(top, work).are_on_disk():
        return True
    if not objects.existing(top, ["HEAD"]):
        return False
    state = in_history(top, work, "HEAD").state
    if state != "reverted" and landing.state == "merged" and landing.commit:
        return state == "merged" or objects.is_ancestor(top, landing.commit, "HEAD")
    return state == "merged"


def may_revert(change: Change, work: Work) -> bool:
    """A quick test, which spares most merged work a look at its history."""
    paths = change.files.keys() & work.files.keys()
    if paths and _REVERTS.search(change.message):
        return True
    ours = [(change.files[path], work.files[path]) for path in paths]
    return any(old == one.after or new == one.before for (old, new), one in ours)


def in_history(top: Path, work: Work, tip: str) -> Landing:
    """Judge by the work's commit where that is in the history, and otherwise by its content."""
    work = fingerprints.completed(top, work)
    known = objects.existing(top, [work.head, work.fork])
    head = work.head if work.head in known and work.is_committed else None
    fork = work.fork if work.fork in known else objects.shared(top, head, [tip])
    history = _History(top, work, tip, f"^{fork}" if fork else f"--since={work.began}")
    if head and objects.is_ancestor(top, head, tip):
        return history.after(history.line.first_with([head]) or _first_with(top, tip, head))
    if not history.changes:
        return Landing("unmerged")
    found = history.by_content()
    if not found.commit and (copy := history.last_copy()):
        return history.after(copy)
    if not found.commit and head:
        history.accept_later_versions(head)
        return history.by_content()
    return found


def _first_with(top: Path, tip: str, commit: str) -> str:
    return _Line(top, [tip, f"^{commit}^@"]).first_with([commit]) or commit


class _Line:
    """The commits of a branch itself, without those that its merges brought in."""

    def __init__(self, top: Path, revisions: list[str]) -> None:
        rows = objects.must(top, "rev-list", "--topo-order", "--parents", *revisions, "--").splitlines()
        self.parents = {row[0]: row[1:] for row in map(str.split, rows)}
        commits = []
        commit = next(iter(self.parents), "")
        while commit in self.parents:
            commits.append(commit)
            commit = next(iter(self.parents[commit]), "")
        self.places = {commit: place for place, commit in enumerate(reversed(commits))}

    def first_with(self, wanted: list[str]) -> str | None:
        """Find the first that has all these commits in its history."""
        seen = set()
        for commit in self.places:
            waiting = [commit]
            while waiting:
                one = waiting.pop()
                if one in self.parents and one not in seen:
                    seen.add(one)
                    waiting += self.parents[one]
            if seen.issuperset(wanted):
                return commit
        return None


class _History:
    """What a branch has done to the work's files since the two parted."""

    def __init__(self, top: Path, work: Work, tip: str, since: str) -> None:
        self.top, self.work, self.tip, self.since = top, work, tip, since
        self.line = _Line(top, [tip, since])
        self.signs = Signs(top, work)
        self.changes = self._log("--first-parent", "-m", tip, since) if self.line.places else []
        self.at_tip = dict.fromkeys(work.files, GONE)
        if self.changes:
            self.at_tip |= objects.files_at(top, tip, work.files)
            self.signs.read(self.changes, self.at_tip.values())

    def _log(self, *arguments: str) -> list[Change]:
        return list(objects.log(self.top, *arguments, "--", *self.work.files)) if self.work.files else []

    def _before(self, changes: list[Change]) -> dict[str, str]:
        """Give the files as they were before these commits, which are the last of the branch."""
        blobs = dict(self.at_tip)
        for change in reversed(changes):
            blobs |= change.before
        return blobs

    def by_content(self) -> Landing:
        blobs = self._before(self.changes)
        shown = self.signs.shown(blobs)
        for change in self.changes:
            blobs |= change.after
            shown = shown - self.signs.lost_by(change) | self.signs.gained_by(change)
            if shown == self.signs.all and self.signs.gained_by(change):
                return Landing("unknown") if self.signs.may_be_chance(change) else self.after(change.commit)
        return Landing("unknown" if self._is_in_doubt(shown) else "unmerged")

    def _is_in_doubt(self, shown: set[Sign]) -> bool:
        """Whether most of it is there, or its files have changed in ways that cannot be compared with it."""
        if any(self.at_tip[path] == one.before for path, one in self.work.files.items()):
            return False
        if any(not one.after for one in self.work.files.values()):
            return True
        # A line is gone as well when somebody else has changed it.
        telling = {sign for sign in self.signs.all if sign.kind != "removed"}
        return 2 * len(telling & shown) > len(telling)

    def last_copy(self) -> str | None:
        """Find where the branch has copies of all the work's commits, as after a rebase through a conflict."""
        if not (self.work.commits and self.work.is_committed):
            return None
        copies = fingerprints.of_copies(self.top, [self.tip, self.since], self.work.committed)
        if not all(digest in copies for digest in self.work.commits):
            return None
        return self.line.first_with([copies[digest] for digest in self.work.commits])

    def accept_later_versions(self, head: str) -> None:
        """Its lines may have been changed again on its own branch, before that was squashed."""
        dropped = set()
        for change in self._log("--all", "--reflog", "--no-merges", "--ancestry-path", f"^{head}"):
            for path in change.files.keys() & self.work.files.keys():
                if _REVERTS.search(change.message) or change.after[path] in (self.work.files[path].before, GONE):
                    dropped.add(path)
                elif path not in dropped:
                    self.signs.accepted[path].add(change.after[path])

    def after(self, landed: str) -> Landing:
        """Follow the work from the commit that brought it in."""
        place = self.line.places.get(landed, -1)
        later = [one for one in self.changes if self.line.places[one.commit] > place]
        blobs = self._before(later)
        without = {path: one.before for path, one in self.work.files.items()}
        found = Landing("merged", commit=landed)
        missing: set[Sign] = set()
        if place >= 0:
            found, missing = self._as_it_landed(landed, blobs if self.changes else without)
            without = self._before(self.changes[self._first_gain() :])
        for change in later:
            blobs |= change.after
            lost = self.signs.lost_by(change)
            if missing:
                missing -= self.signs.gained_by(change)
                found = found if missing else Landing("merged", commit=change.commit)
            elif lost and self._is_revert(change, is_as_before=blobs == without):
                found = Landing("reverted", commit=change.commit)
                missing = lost
        return found

    def _first_gain(self) -> int:
        return next((place for place, one in enumerate(self.changes) if self.signs.gained_by(one)), 0)

    def _as_it_landed(self, landed: str, blobs: dict[str, str]) -> tuple[Landing, set[Sign]]:
        """A merge does not bring in what was reverted before it, on either side. Also give what is missing."""
        absent = self.signs.all - self.signs.shown(blobs)
        if absent and all(one.after for one in self.work.files.values()):
            changes = self._log("--full-history", "--no-merges", landed, self.since)
            reverts = [one for one in changes if _REVERTS.search(one.message)]
            self.signs.read(reverts)
            for change in reversed(reverts):
                if missing := absent & self.signs.lost_by(change):
                    return Landing("reverted", commit=change.commit), missing
            if all(blobs[path] == one.before for path, one in self.work.files.items()) and not self._renames(landed):
                return Landing("reverted", commit=landed), absent
        return Landing("merged", commit=landed), set()

    def _renames(self, landed: str) -> bool:
        return self.work.head is not None and _are_renamed(self.top, self.work, self.work.head, landed)

    def _is_revert(self, change: Change, *, is_as_before: bool) -> bool:
        if _REVERTS.search(change.message):
            return True
        return is_as_before and not _are_renamed(self.top, self.work, f"{change.commit}^", change.commit)


def _are_renamed(top: Path, work: Work, before: str, after: str) -> bool:
    """A file that the work added is gone too when it is only renamed."""
    printed = objects.ask(top, "diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", before, after)
    return not work.files.keys().isdisjoint((printed or "").split("\0")[1::3])
