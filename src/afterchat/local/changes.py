"""What a run has changed in a checkout, apart from what merges and rebases have brought in.

A rebase, a merge of the main branch or of another finished task, and a switch to an older branch are not this task's
changes. What was committed in its worktree is, even once the main branch has it: the reflog tells.
"""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from afterchat.content.git import GONE
from afterchat.domain.evidence import Evidence
from afterchat.domain.landing import Work
from afterchat.local import fingerprints, foundations, git, landing, main_branch, objects
from afterchat.local.basis import Base, Basis
from afterchat.local.main_branch import Main
from afterchat.local.snapshot import Snapshot

_MOST_TIPS = 200
_MADE = re.compile(r"(commit(?! \(merge\))|cherry-pick|revert|am)\b")
_MERGED = re.compile(r"merge |commit \(merge\)")
_FROM_A_REMOTE = re.compile(r"\b(origin|upstream)\b|FETCH_HEAD|@\{u|' of ")


def evidence(top: Path, now: Snapshot, basis: Basis) -> Evidence:
    found = Evidence(basis.run_id, now.head, now.tree, now.files, unmerged=now.unmerged)
    if not basis.has_run:
        return found
    main = main_branch.find(top, basis.main_branch)
    base = basis.base or _guessed_base(top, now, basis, main)
    history = _History(top, now, base, main, basis)
    # What was uncommitted at the start and is still the same, even if it is committed now, is not this run's doing.
    then = objects.files_at(top, base.head) | base.files
    today = objects.files_at(top, now.head) | now.files
    paths = sorted(then.keys() | today.keys())
    changed = {path: then.get(path, GONE) for path in paths if then.get(path, GONE) != today.get(path, GONE)}
    if changed and now.head != base.head:
        own = history.own_paths()
        changed = {path: was for path, was in changed.items() if path in own}
        changed |= history.brought_in(changed, today)
    newer = foundations.newer_versions(top, now.head, changed, basis)
    changed |= {path: blob for path, blob in newer.items() if blob != today.get(path, GONE)}
    descends = history.descends or history.was_rebased() or history.has_branched_anew() or _has_work_of(top, base.head)
    return replace(found, changed=changed, descends=descends, has_earlier_work=_has_work_of(top, base.follows))


def for_a_start(top: Path, found: Evidence) -> Evidence:
    repository = git.printable(str(git.top_folder(top) or ""))
    found = replace(found, taken_at=time.time(), reflog=len(_reflog(top, "HEAD")), repository=repository)
    asked = ("for-each-ref", "--sort=-committerdate", f"--count={_MOST_TIPS}", "--format=%(objectname)")
    tips = (objects.ask(top, *asked, "refs/heads", "refs/remotes") or "").split()
    return replace(found, tips=tuple(dict.fromkeys(tips)), worktrees=tuple(git.worktree_heads(top)))


def for_a_finish(top: Path, found: Evidence, basis: Basis) -> Evidence:
    """Add what the work can be recognised by, how it stands to the main branch, and which subtasks' code is missing."""
    lacks = tuple(one.task for one in basis.subtasks if not landing.is_here(top, one.work, one.landing))
    if not found.changed:
        return replace(found, lacks=lacks)
    main = main_branch.find(top, basis.main_branch)
    today = objects.files_at(top, found.head) | found.files
    elsewhere = [*main.tips, *objects.existing(top, basis.other_heads)]
    work = Work(
        head=found.head,
        is_committed=found.changed.keys().isdisjoint(found.files),
        files=fingerprints.of_changes(top, found.changed, today, found.files),
        fork=objects.shared(top, found.head, main.tips),
        commits=fingerprints.of_commits(top, found.head, elsewhere) if found.head and main.tips else (),
        committed=fingerprints.committed(top, found.head),
        began=int(basis.began_at.timestamp()) if basis.began_at else 0,
    )
    found = replace(found, work=work, lacks=lacks)
    with suppress(objects.Unreadable):
        return replace(found, landing=landing.in_main(top, work, main))
    return found


def _guessed_base(top: Path, now: Snapshot, basis: Basis, main: Main) -> Base:
    """For work that was started with no checkout: the last commit of the main branch from before its start."""
    start = objects.shared(top, now.head, main.tips) or now.head
    before = f"--before={int(basis.began_at.timestamp()) - 1 if basis.began_at else 0} +0000"
    older = objects.ask(top, "rev-list", "-1", "--first-parent", before, start, "--") if start else None
    return Base(head=older or start, files={})


def _has_work_of(top: Path, commit: str | None) -> bool:
    """Whether the head has this commit, or its changes as a rebase or a squash leaves them."""
    if not commit or objects.is_ancestor(top, commit, "HEAD"):
        return True
    if not (fork := objects.shared(top, commit, ["HEAD"])):
        return False
    work = fingerprints.between(top, fork, commit)
    return not work.files or landing.in_history(top, work, "HEAD").state in ("merged", "unknown")


def _reflog(top: Path, ref: str) -> list[tuple[str, str]]:
    """List where the ref has stood and how it came there, the oldest first."""
    printed = objects.ask(top, "log", "--walk-reflogs", "-z", "--format=%H %gs", ref, "--") or ""
    return [(row.partition(" ")[0], row.partition(" ")[2]) for row in reversed(printed.split("\0")) if row]


class _History:
    """How a checkout has come from a run's base to its head."""

    def __init__(self, top: Path, now: Snapshot, base: Base, main: Main, basis: Basis) -> None:
        self.top, self.now, self.base, self.main, self.basis = top, now, base, main, basis
        self.descends = base.head in (None, now.head) or objects.is_ancestor(top, base.head or "", "HEAD")

    @cached_property
    def is_on_main(self) -> bool:
        return git.run(self.top, "symbolic-ref", "--quiet", "HEAD") == self.main.local

    @cached_property
    def finished(self) -> list[str]:
        return objects.existing(self.top, self.basis.other_heads)

    @cached_property
    def upstream(self) -> list[str]:
        """The commits that others' work comes from. On the main branch itself, local commits are the work."""
        is_own = self.is_on_main and not self.basis.is_elsewhere
        tips = [commit for ref, commit in self.main.refs.items() if not (is_own and ref == self.main.local)]
        return [*tips, *self.finished]

    @cached_property
    def steps(self) -> list[tuple[str, str, str]]:
        """Each move of this worktree's head since the start: from where, to where, and how."""
        if self.basis.is_elsewhere:
            return []
        log = _reflog(self.top, "HEAD")
        first = self.base.reflog
        # Its start was not counted, or old entries have expired since.
        if first is None or not (0 < first <= len(log) and log[first - 1][0] == self.base.head):
            first = max((place for place, (commit, _) in enumerate(log, 1) if commit == self.base.head), default=1)
        return [(old, new, how) for (old, _), (new, how) in pairwise(log[first - 1 :])]

    def was_rebased(self) -> bool:
        return any(re.match(r"(rebase|pull).* \(finish\)", how) for _, _, how in self.steps)

    def has_branched_anew(self) -> bool:
        """Whether it has left the branch that it stood on, which is still there, for one from the main branch."""
        if self.base.tips is None or not self.base.head:
            return False
        fork = objects.shared(self.top, self.base.head, self.main.tips)
        is_kept = objects.ask(self.top, "for-each-ref", "--count=1", "--contains", self.base.head, "refs/heads")
        return bool(fork and is_kept) and objects.is_ancestor(self.top, fork or "", "HEAD")

    @cached_property
    def older(self) -> list[str]:
        """The commits that were there before the run. Switching to one of them is no work."""
        return objects.existing(self.top, [self.base.head, *(self.base.tips or ())])

    def own_paths(self) -> set[str]:
        own = {*self.now.files, *self.base.files, *self._made_here(), *self._made_there()}
        # A rebase makes the older commits anew, and they would pass for the run's.
        if self.now.head and (self.descends or (self.base.tips is not None and not self.was_rebased())):
            without = [*self.older, *self.upstream]
            own |= objects.paths_changed(self.top, [self.now.head, *(f"^{one}" for one in without)])
        return own

    def _made_here(self) -> set[str]:
        """Name what was committed in this worktree. That stays the run's work when it has reached the main branch."""
        made = [(old, new) for old, new, how in self.steps if _MADE.match(how)]
        if made and not self.is_on_main:
            on_main = {commit for commit, how in _reflog(self.top, self.main.local) if _MADE.match(how)}
            made = [(old, new) for old, new in made if new not in on_main]
        asked = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--no-commit-id", "--stdin")
        printed = objects.ask(self.top, *asked, lines=[f"{new} {old}" for old, new in made]) if made else ""
        paths = {git.printable(name) for name in (printed or "").split("\0") if name}
        if resolved := [new for _, new, how in self.steps if how.startswith("commit (merge)")]:
            paths |= objects.paths_changed(self.top, resolved, of_merges=True)
        for old, new, how in self.steps:
            # What is merged into the main branch from a branch here is the run's even after it has been pushed.
            is_home = self.is_on_main and not _FROM_A_REMOTE.search(how)
            without = [old, *(self.finished if is_home else self.upstream)]
            if _MERGED.match(how):
                paths |= objects.paths_changed(self.top, [new, *(f"^{one}" for one in without)])
        return paths

    def _made_there(self) -> set[str]:
        """Name what a run that was cut off committed on its own branch elsewhere, which main may have by now."""
        place = self.basis.worktree if self.basis.is_elsewhere else None
        if not (place and place in git.worktree_heads(self.top) and Path(place).is_dir()):
            return set()
        there = _History(Path(place), self.now, self.base, self.main, replace(self.basis, is_elsewhere=False))
        return set() if there.is_on_main else there._made_here()

    def brought_in(self, changed: Mapping[str, str], today: Mapping[str, str]) -> dict[str, str]:
        """Of the files that others have changed too, give the versions that the run's changes now stand on."""
        if not changed:
            return {}
        shared = objects.shared(self.top, self.now.head, self.upstream)
        earlier = objects.shared(self.top, shared, filter(None, [self.base.head]))
        if not (self.descends or self.was_rebased()):
            shared = objects.shared(self.top, self.now.head, [*self.upstream, *self.older])
            earlier = self.base.head
        if not (shared and earlier) or earlier == shared:
            return {}
        then, now = objects.files_at(self.top, earlier), objects.files_at(self.top, shared)
        brought = {path: now.get(path, GONE) for path in changed}
        return {
            path: blob for path, blob in brought.items() if blob not in (then.get(path, GONE), today.get(path, GONE))
        }
