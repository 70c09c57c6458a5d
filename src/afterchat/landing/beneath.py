"""Whose commits a merge would bring into the main branch along with a task's own."""

from pathlib import Path

from afterchat.local import objects
from afterchat.schemas.landing import Candidate, Line


class Unmerged:
    """The commits of these tasks that none of the `merged` commits has in its history."""

    def __init__(self, top: Path, head: str, lines: list[Line], merged: list[str]) -> None:
        self.lines = lines
        tips = {head, *(commit for line in lines for span in line.spans for commit in span if commit)}
        revisions = [*tips, *(f"^{one}" for one in merged)]
        rows = objects.must(top, "rev-list", "--parents", "--ignore-missing", "--stdin", lines=revisions).splitlines()
        self.parents = {row[0]: row[1:] for row in map(str.split, rows)}

    def history(self, commit: str | None) -> set[str]:
        found = set()
        waiting = [commit]
        while waiting:
            one = waiting.pop()
            if one in self.parents and one not in found:
                found.add(one)
                waiting += self.parents[one]
        return found

    def _made(self, base: str | None, head: str) -> set[str]:
        """The commits that a run has added to its branch, without those that its merges brought in."""
        older = self.history(base)
        found = set()
        commit = head
        while commit in self.parents and commit not in older:
            found.add(commit)
            commit = next(iter(self.parents[commit]), "")
        return found

    def others_under(self, task: Candidate) -> dict[str, str]:
        """Name the other tasks that have commits in this one's history, each with how it stands."""
        carried = self.history(task.head)
        spans = [span for line in self.lines if line.task == task.task for span in line.spans]
        own = {commit for span in spans for commit in self._made(*span)}
        found = {}
        for line in self.lines:
            for base, head in line.spans if line.task != task.task else ():
                theirs = self._made(base, head) & carried
                # A run that went on in the same worktree, or fast-forwarded, has seen this task's commits go by.
                if theirs and self._came_later(line, head, task):
                    theirs -= own
                if theirs:
                    found[line.task] = line.state
        return found

    def _came_later(self, line: Line, head: str, task: Candidate) -> bool:
        if head == task.head:
            return line.finish is None or line.finish > task.event
        # It may stand on an earlier finish of this task, which was sent back.
        tips = {task.head, *(end for one in self.lines if one.task == task.task for _, end in one.spans)}
        return head not in self.history(task.head) and not tips.isdisjoint(self.history(head))
