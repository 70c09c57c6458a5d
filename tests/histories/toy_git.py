"""As much of git as the histories use, in memory. A branch and its worktree have the same name."""

import hashlib
from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    number: int
    # Each path with its text, which stands for a blob too.
    files: dict
    # What it changes against its first parent. A merge has nothing of its own.
    own: dict
    # With the commit itself.
    ancestors: frozenset


def difference(old, new):
    """Give the paths that differ, each with its new text, or None if it is gone."""
    return {path: new.get(path) for path in sorted(old.keys() | new.keys()) if old.get(path) != new.get(path)}


def _applied(files, change):
    return {path: text for path, text in (files | change).items() if text is not None}


class ToyGit:
    def __init__(self, files):
        self.commits = {}
        self.heads = {"main": self._new([], files, files)}
        self.uncommitted = {"main": {}}
        # For each branch, its heads in order, each with whether `commit` made it.
        self.reflogs = {"main": [(self.heads["main"], True)]}

    def _new(self, parents, files, own):
        number = len(self.commits)
        name = hashlib.sha256(str(number).encode()).hexdigest()[:40]
        ancestors = frozenset({name}).union(*(self.commits[one].ancestors for one in parents))
        self.commits[name] = Commit(number, files, own, ancestors)
        return name

    def _move(self, branch, head, is_made=False):
        self.heads[branch] = head
        self.reflogs[branch].append((head, is_made))

    def _on_top(self, head, change):
        old = self.commits[head].files
        new = _applied(old, change)
        return self._new([head], new, difference(old, new))

    def tip(self, branch):
        return self.commits[self.heads[branch]]

    def merge_base(self, one, other):
        shared = self.commits[one].ancestors & self.commits[other].ancestors
        return max(shared, key=lambda name: self.commits[name].number)

    def since_fork(self, head, other):
        """Give what `head` has changed since it parted from `other`."""
        return difference(self.commits[self.merge_base(head, other)].files, self.commits[head].files)

    def head(self, worktree):
        return self.heads[worktree]

    def files(self, worktree):
        return set(self.tip(worktree).files)

    def add_worktree(self, worktree, start):
        self.uncommitted[worktree] = {}
        self.reflogs[worktree] = []
        self._move(worktree, self.heads[start])

    def remove_worktree(self, worktree):
        del self.heads[worktree]

    def write(self, worktree, path, text):
        self.uncommitted[worktree][path] = text

    def commit(self, worktree, message):
        self._move(worktree, self._on_top(self.heads[worktree], self.uncommitted[worktree]), is_made=True)
        self.uncommitted[worktree] = {}

    def has_all_of_main(self, worktree):
        return self.heads["main"] in self.tip(worktree).ancestors

    def rebase(self, worktree):
        if self.has_all_of_main(worktree):
            return
        head = self.heads["main"]
        ahead = [self.commits[name] for name in self.tip(worktree).ancestors - self.tip("main").ancestors]
        for commit in sorted(ahead, key=lambda one: one.number):
            if not commit.own.items() <= self.commits[head].files.items():
                head = self._on_top(head, commit.own)
        self._move(worktree, head)

    def fast_forward(self, worktree):
        self._move("main", self.heads[worktree])

    def merge(self, worktree):
        parents = [self.heads["main"], self.heads[worktree]]
        if parents[1] not in self.tip("main").ancestors:
            files = _applied(self.tip("main").files, self.since_fork(parents[1], parents[0]))
            self._move("main", self._new(parents, files, {}))

    def squash(self, worktree):
        main = self.heads["main"]
        self._move("main", self._on_top(main, self.since_fork(self.heads[worktree], main)))

    def revert(self, before, after):
        change = difference(self.commits[after].files, self.commits[before].files)
        self._move("main", self._on_top(self.heads["main"], change))
