"""Removing the worktrees and branches of work that has landed. What has anything of its own stays."""

from collections.abc import Callable
from pathlib import Path

from afterchat.domain.repositories import USUAL_MAIN_BRANCHES
from afterchat.errors import Conflict, Refused
from afterchat.harness import checkouts, excludes, loop
from afterchat.harness.run import Desk
from afterchat.harness.worktree import Worktree, folder_of
from afterchat.local import git
from afterchat.schemas.landing import Candidate, RunOfTheHarness


class Clearing:
    def __init__(self, desk: Desk, main: str, say: Callable[[str], None]) -> None:
        self.desk, self.top, self.main, self.say = desk, desk.top, main, say

    def after(self, task: Candidate) -> None:
        runs = [run for run in task.runs if folder_of(self.top, run.key).exists()]
        last = max((run.number for run in runs if run.branch == task.branch), default=0)
        for run in runs:
            try:
                with loop.task_lock(self.desk, run.task):
                    self._run(task, run, is_earlier=run.task == task.task and run.number < last)
            except Conflict:
                self.say(f"The worktree of run {run.number} stays, as a run on {run.task} is active.")
            except Refused as error:
                # The work has landed, so this is no reason to fail.
                self.say(f"The worktree of run {run.number} stays. {error}")
        for branch in task.branches:
            if not branch.startswith("harness/") and branch not in (self.main, *USUAL_MAIN_BRANCHES):
                self._branch(branch)

    def _run(self, task: Candidate, run: RunOfTheHarness, *, is_earlier: bool) -> None:
        worktree = Worktree(self.top, run.branch, run.key, self.say)
        # An earlier run's rounds have refs of their own, and can still be taken.
        rounds = [f"--glob=refs/afterchat/{run.branch}/[0-9]*"] if is_earlier else []
        if self._has_more(run.branch, *rounds):
            # A plan's branch has the next subtask's work.
            if run.task == task.task:
                self.say(f"The branch {run.branch} and its worktree stay, as it has commits that have not landed.")
            return
        branch_there, _ = git.worktree_heads(self.top).get(git.printable(str(worktree.path)), (run.branch, ""))
        if worktree.path == self.top or branch_there not in ("", run.branch):
            self.say(f"The worktree {worktree.path} stays, as you are using it.")
            return
        worktree.remove(moves_leftovers=True)
        if not worktree.path.exists():
            # In case its folder was deleted by hand, and git still takes the branch for checked out.
            git.run(self.top, "worktree", "remove", "--force", str(worktree.path))
            excludes.remove(self.top, worktree.path)
            git.run(self.top, "branch", "-D", run.branch)

    def _branch(self, branch: str) -> None:
        """A worktree that the harness has not made is somebody's own checkout, and keeps its branch."""
        places = [Path(place) for place, (name, _) in git.worktree_heads(self.top).items() if name == branch]
        if self._has_more(branch):
            self.say(f"The branch {branch} stays, as it has commits that have not landed.")
        elif places:
            self.say(f"The branch {branch} stays, as it is checked out in {places[0]}.")
        else:
            git.run(self.top, "branch", "-D", "--", branch)

    def _has_more(self, branch: str, *safe: str) -> bool:
        if not (tip := checkouts.commit_of(self.top, f"refs/heads/{branch}")):
            return False
        return bool(checkouts.run(self.top, "rev-list", "-1", tip, "--not", f"refs/heads/{self.main}", *safe, "--"))
