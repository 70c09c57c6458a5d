"""Whether a line of history has a task's code, since which commit, and whether that was reverted."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from afterchat.content.git import GONE
from afterchat.domain.landing import FileChange, Landing, Work
from afterchat.local import fingerprints, main_branch, objects
from afterchat.local.main_branch import Main
from afterchat.local.objects import Change

# As git, the forges and conventional commits word it.
_REVERTS = re.compile(r'(?m)^(This reverts commit [0-9a-f]{7}|Revert "|Reverts \S*#\d|revert(\(.*\))?!?: )')
# Where the local branch and a remote's have parted, the first of these that one of them shows.
_WEIGHTIEST_FIRST = ("reverted", "merged", "unknown", "unmerged")
# A path, and a line that is added there (+), a line that is removed (-), or the whole file (=).
Sign = tuple[str, str]


def in_main(top: Path, work: Work, main: Main) -> Landing:
    found = [in_history(top, work, tip) for tip in main_branch.newest(top, main)]
    chosen = min(found, key=lambda one: _WEIGHTIEST_FIRST.index(one.state), default=Landing("unknown"))
    return replace(chosen, main=main.name)


def is_here(top: Path, work: Work, landing: Landing) -> bool:
    """Whether this checkout has the work, in its history or in its uncommitted files."""
    work = fingerprints.completed(top, work)
    if not work.is_committed and _is_on_disk(top, work):
        return True
    state = in_history(top, work, "HEAD").state
    if state != "reverted" and landing.state == "merged" and landing.commit:
        return state == "merged" or objects.is_ancestor(top, landing.commit, "HEAD")
    return state == "merged"


def may_revert(change: Change, work: Work) -> bool:
    """A quick test, which spares most merged work a look at its history."""
    paths = change.files.keys() & work.files.keys()
    if not paths:
        return False
    return bool(_REVERTS.search(change.message)) or any(_goes_back(change.files[one], work.files[one]) for one in paths)


def _goes_back(blobs: tuple[str, str], change: FileChange) -> bool:
    return blobs[0] == change.after or blobs[1] == change.before


def in_history(top: Path, work: Work, tip: str) -> Landing:
    work = fingerprints.completed(top, work)
    known = objects.existing(top, [work.head, work.fork])
    head = work.head if work.head in known and work.is_committed else None
    fork = work.fork if work.fork in known else objects.shared(top, head, [tip])
    revisions = [tip, f"^{fork}"] if fork else [tip, f"--since={work.began}"]
    line = _Line(top, revisions)
    landed = None
    if head and objects.is_ancestor(top, head, tip):
        landed = line.first_with([head]) or line.before(head)
    changes = list(objects.log(top, "--first-parent", "-m", *revisions, "--", *work.files)) if work.files else []
    if not changes:
        return Landing("merged", commit=landed) if landed else Landing("unmerged")

    scan = _Scan(top, work, tip, changes, line)
    found = scan.follow(landed)
    if found.state in ("merged", "reverted"):
        return found
    copies = fingerprints.of_copies(top, revisions) if work.commits and work.is_committed else {}
    if copies and all(digest in copies for digest in work.commits):
        return scan.follow(line.first_with([copies[digest] for digest in work.commits]))
    if head:
        # Its lines may have been changed again on its branch, before that was squashed.
        later = objects.log(top, "--all", "--reflog", "--no-merges", "--ancestry-path", f"^{head}", "--", *work.files)
        scan.accept(later)
        return scan.follow(None)
    return found


class _Line:
    """The commits of a branch itself, without those that its merges brought in."""

    def __init__(self, top: Path, revisions: list[str]) -> None:
        self.top = top
        self.tip = revisions[0]
        rows = (objects.ask(top, "rev-list", "--topo-order", "--parents", *revisions, "--") or "").splitlines()
        self.parents = {row[0]: row[1:] for row in map(str.split, rows)}
        commits = []
        commit = next(iter(self.parents), "")
        while commit in self.parents:
            commits.append(commit)
            commit = next(iter(self.parents[commit]), "")
        self.places = {commit: place for place, commit in enumerate(reversed(commits))}

    def first_with(self, wanted: list[str]) -> str | None:
        """Find the first that has all these commits in its history."""
        left = set(wanted)
        seen = set()
        for commit in self.places:
            waiting = [commit]
            while waiting:
                if (one := waiting.pop()) in self.parents and one not in seen:
                    seen.add(one)
                    waiting += self.parents[one]
            if left <= seen:
                return commit
        return None

    def before(self, commit: str) -> str:
        """Do the same for a commit that was in the history already where this line begins."""
        return _Line(self.top, [self.tip, f"^{commit}^@"]).first_with([commit]) or commit


class _Scan:
    """Follows the work's files along a line of history."""

    def __init__(self, top: Path, work: Work, tip: str, changes: list[Change], line: _Line) -> None:
        self.top, self.work, self.changes, self.line = top, work, changes, line
        self.at_first = objects.files_at(top, tip, work.files)
        for change in reversed(changes):
            self.at_first |= {path: old for path, (old, _) in change.files.items()}
        blobs = {*self.at_first.values(), *(new for change in changes for _, new in change.files.values())}
        self.lines = {blob: fingerprints.line_digests(text) for blob, text in objects.texts(top, blobs).items()}
        self.accepted = defaultdict(set, {path: {one.after} for path, one in work.files.items()})
        self.signs = {path: _signs(path, one) for path, one in work.files.items()}

    def accept(self, later: Iterable[Change]) -> None:
        for change in later:
            for path, (_, new) in change.files.items():
                if path in self.work.files and new not in (self.work.files[path].before, GONE):
                    self.accepted[path].add(new)

    def follow(self, landed: str | None) -> Landing:
        """Go through the commits. `landed` is the one that brought the work in, where that is known already."""
        blobs = {path: self.at_first.get(path, GONE) for path in self.work.files}
        without = dict(blobs) if landed in (None, *self.line.places) else self._before()
        shown = {path: self._shown(path, blob) for path, blob in blobs.items()}
        wanted = _all(self.signs)
        found = Landing("merged", commit=landed) if landed else Landing("unmerged")
        for change in self.changes:
            had = _all(shown)
            if found.state != "merged" or self._is_up_to(change.commit, landed):
                without |= {path: blobs[path] for path in blobs if not shown[path]}
            for path in change.files.keys() & blobs.keys():
                blobs[path] = change.files[path][1]
                shown[path] = self._shown(path, blobs[path])
            has = _all(shown)
            if self._is_up_to(change.commit, landed):
                continue
            if found.state != "merged" and wanted <= has:
                found = Landing("merged", commit=change.commit)
            elif found.state == "merged" and had - has and self._is_revert(change, blobs == without):
                found = Landing("reverted", commit=change.commit)
                wanted = had - has
        return Landing("unknown") if found.state == "unmerged" and self._is_in_doubt(shown, blobs) else found

    def _before(self) -> dict[str, str]:
        return {path: one.before for path, one in self.work.files.items()}

    def _is_up_to(self, commit: str, landed: str | None) -> bool:
        return self.line.places.get(commit, 0) <= self.line.places.get(landed or "", -1)

    def _shown(self, path: str, blob: str) -> set[Sign]:
        if blob in self.accepted[path]:
            return self.signs[path]
        if blob == self.work.files[path].before or blob not in self.lines:
            return set()
        return _shown_in(self.signs[path], self.lines[blob])

    def _is_revert(self, change: Change, is_as_without: bool) -> bool:
        if _REVERTS.search(change.message):
            return True
        if not is_as_without:
            return False
        # A file that the work added is gone too when it is only renamed.
        asked = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", f"{change.commit}^", change.commit)
        return self.work.files.keys().isdisjoint((objects.ask(self.top, *asked) or "").split("\0")[1::3])

    def _is_in_doubt(self, shown: Mapping[str, set[Sign]], blobs: Mapping[str, str]) -> bool:
        """Whether most of it is there, or its files have changed in ways that cannot be compared with it."""
        touched = [one for path, one in self.work.files.items() if blobs[path] != one.before]
        if any(not one.after for one in touched):
            return True
        # A line is gone as well when somebody else has changed it.
        telling = {sign for sign in _all(self.signs) if not sign[1].startswith("-")}
        return 2 * len(telling & _all(shown)) > len(telling)


def _signs(path: str, change: FileChange) -> set[Sign]:
    signs = {(path, f"+{line}") for line in change.added} | {(path, f"-{line}") for line in change.removed}
    return signs or {(path, "=")}


def _shown_in(signs: set[Sign], lines: set[str]) -> set[Sign]:
    return {(path, sign) for path, sign in signs if sign != "=" and (sign[1:] in lines) == (sign[0] == "+")}


def _all(signs: Mapping[str, set[Sign]]) -> set[Sign]:
    return set().union(*signs.values())


def _is_on_disk(top: Path, work: Work) -> bool:
    for path, change in work.files.items():
        if (top / path).exists() == (change.after == GONE):
            return False
        signs = _signs(path, change) - {(path, "=")}
        if signs and _shown_in(signs, fingerprints.line_digests(objects.text_on_disk(top / path) or b"")) != signs:
            return False
    return any(one.added or one.removed or GONE in (one.before, one.after) for one in work.files.values())
