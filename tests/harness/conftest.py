import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from afterchat.cli import top
from afterchat.clients import launch
from tests.support.processes import FORKED_COMMAND, git, repository
from tests.support.work import InCheckout, commit


class Shop:
    """A repository whose verify command wants the file `answer` to say 42, and roles that follow a script."""

    def __init__(self, owner, folder):
        self.owner, self.top, self.file = owner, repository(folder / "my shop"), folder / "script.json"
        commit(self.top, "README")
        git(self.top, "config", "user.name", "Test"), git(self.top, "config", "user.email", "test@example.com")
        InCheckout(owner, self.top).bind_project(key="SHOP")
        owner.update_project(key="SHOP", verify="grep 42 answer")
        self.role = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("role.py")), str(self.file)])
        self.roles = ("--builder", self.role, "--reviewer", self.role)

    def script(self, **steps):
        usual = {"propose": ["echo It prints the answer"], "amend": ["echo AGREED"], "build": ["echo 42 >answer"]}
        self.file.write_text(json.dumps(usual | {"review": [self.verdict(True)]} | steps))

    @staticmethod
    def verdict(passes, score=8, evidence="Ran it"):
        scores = ",".join(f"{name}={score}" for name in ("function", "depth", "robustness", "clarity"))
        return f"afterchat review $TASK --{'pass' if passes else 'fail'} 1 '{evidence}' --scores {scores}"

    def turns(self, step=None):
        log = self.file.with_suffix(".log")
        found = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        return [one for one in found if step in (None, one["step"])]

    def harness(self, *arguments, exits=0):
        """In this process, which spares each call a start."""
        done = CliRunner().invoke(top.afterchat, ["harness", *map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == exits, done.output
        return done.output

    def run(self):
        return self.owner.get_harness_run(run=self.owner.list_harness_runs().runs[0].number)


@pytest.fixture
def shop(owner, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setattr(launch, "program", lambda: FORKED_COMMAND)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    made = Shop(owner, tmp_path)
    monkeypatch.chdir(made.top)
    return made
