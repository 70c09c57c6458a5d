import json

import pytest
from click.testing import CliRunner

from afterchat.cli import top
from tests.harness.conftest import shop as shop
from tests.support.processes import git
from tests.support.work import InCheckout, commit, write


class Yard:
    """A repository whose verify command fails where a file named `broken` is, and tasks finished on branches."""

    def __init__(self, shop, owner, folder):
        self.top, self.owner, self.folder = shop.top, owner, folder
        self.here = InCheckout(owner, shop.top)
        self.main = git(shop.top, "branch", "--show-current")
        owner.update_project(key="SHOP", clear="verify")

    def checked_by(self, verify="test ! -e broken", **more):
        self.owner.update_project(key="SHOP", verify=verify, **more)

    def worker(self, name, start=None):
        git(self.top, "worktree", "add", "-b", name, self.folder / name, start or self.main)
        return InCheckout(self.owner, self.folder / name)

    def finished(self, name, files=None, start=None, outcome="completed", **fields):
        """Finish a task on a branch of that name, whose worktree is then removed."""
        worker = self.worker(name, start)
        worker.start_work(task=(ref := self.owner.task(name, **fields)))
        for path, text in (files or {name: f"The work on {name}\n"}).items():
            write(worker.folder, path, text)
            git(worker.folder, "add", "--force", path)
            commit(worker.folder, path, text)
        worker.finish_work(task=ref, outcome=outcome, summary="Done", next_action="Go on")
        git(self.top, "worktree", "remove", worker.folder)
        return ref

    def run(self, *arguments, exits=0):
        done = CliRunner().invoke(top.afterchat, ["land", *arguments], catch_exceptions=False)
        assert done.exit_code == exits, done.output
        return done

    def land(self, *arguments, exits=0):
        """Give each task's result, in their order. `why` then has the reasons."""
        items = json.loads(self.run(*arguments, "--json", exits=exits).stdout)["items"]
        self.why = {one["task"]: one["why"] for one in items}
        return [(one["task"], one["result"]) for one in items]

    def tip(self):
        return git(self.top, "rev-parse", self.main)

    def branches(self):
        return git(self.top, "branch", "--format=%(refname:short)").split()

    def diff(self, ref):
        """Give each file's added and removed lines."""
        files = self.read(f"{ref}:diff").files
        return {one.path: [line for line in one.text.split("\n") if line.startswith(("+", "-"))] for one in files}

    def read(self, ref):
        return self.here.get(refs=[ref]).items[0]


@pytest.fixture
def yard(shop, owner, tmp_path):
    return Yard(shop, owner, tmp_path)
