"""A real repository with real worktrees and processes, called from as the local faces do.

`simulated.py` has the same methods.
"""

import subprocess

from afterchat.local import checkouts
from afterchat.system import liveness
from tests.histories import cast
from tests.histories.model import BROKEN
from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit, write


class RealRepository:
    # Today and a task's page look at the checkouts themselves.
    page_headers = {}

    def __init__(self, folder):
        self.folder = folder
        self.main = repository(folder / "main", commit=False)
        self.processes = {}
        commit(self.main, "test.sh", f"test ! -e {BROKEN}\n")
        with checkouts.identified(self.main) as checkout:
            cast.actor("owner", checkout=checkout).bind_project(key=cast.PROJECT)

    def close(self):
        for name in list(self.processes):
            self.kill(name)

    def call(self, name, worktree, operation, arguments, process=""):
        return InCheckout(cast.actor(name, process=process), self.folder / worktree).call(operation, arguments)

    def look(self):
        self.call("owner", "main", "list_items", {})

    def before_reading(self):
        """Each face has to notice by itself what has happened."""

    def new_process(self):
        # It ends by itself if the test is killed.
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        name = "|".join([*liveness._space(), str(child.pid), liveness._start(child.pid)])
        self.processes[name] = child
        return name

    def kill(self, process):
        with self.processes.pop(process) as child:
            child.kill()

    def head(self, worktree):
        return git(self.folder / worktree, "rev-parse", "HEAD")

    def files(self, worktree):
        return set(git(self.folder / worktree, "ls-tree", "--name-only", "HEAD").split())

    def add_worktree(self, worktree, start):
        git(self.main, "worktree", "add", "-b", worktree, self.folder / worktree, start)

    def remove_worktree(self, worktree):
        git(self.main, "worktree", "remove", "--force", self.folder / worktree)
        git(self.main, "branch", "-D", worktree)

    def write(self, worktree, path, text):
        write(self.folder / worktree, path, text)

    def commit(self, worktree, message):
        git(self.folder / worktree, "add", "--all")
        git(self.folder / worktree, "commit", "-m", message)

    def has_all_of_main(self, worktree):
        return not git(self.main, "rev-list", f"{worktree}..main")

    def rebase(self, worktree):
        git(self.folder / worktree, "rebase", "main")

    def fast_forward(self, worktree):
        git(self.main, "merge", "--ff-only", worktree)

    def merge(self, worktree):
        git(self.main, "merge", "--no-ff", "--no-edit", worktree)

    def squash(self, worktree):
        git(self.main, "merge", "--squash", worktree)
        git(self.main, "commit", "--allow-empty", "-m", f"Squash {worktree}")

    def revert(self, before, after):
        commits = git(self.main, "rev-list", "--first-parent", f"{before}..{after}").split()
        git(self.main, "revert", "--no-edit", "--mainline", "1", *commits)
