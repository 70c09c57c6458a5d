"""A token in a command is given to the command, and is neither stored nor shown."""

import shlex
import sys
import time

import pytest

from afterchat.errors import Refused
from tests.support.tokens import GITHUB
from tests.support.workspaces import SECRET, rows_with

URL = "postgresql://app:hunter2hunter2@db/shop"


def test_a_stored_command_its_approval_and_the_classifiers_reason_have_no_token(owner, builder, shell, monkeypatch):
    assert shell(f"printf %s {GITHUB} {URL} | wc -c") == str(len(GITHUB + URL))
    assert builder.read("WS-1.1").command == "printf %s *** postgresql://app:***@db/shop | wc -c"
    assert shell.run("PGPASSWORD=Kp9-walrus true").command == "PGPASSWORD=*** true"

    monkeypatch.setenv("JUDGE_API_KEY", judges := SECRET.replace("pl4nted", "judge"))
    code = "import os; print('ask', os.environ['JUDGE_API_KEY'], os.environ['SEEN'])"
    monkeypatch.setenv("SEEN", GITHUB)
    owner.configure_workspaces(classifier=shlex.join([sys.executable, "-c", code]))
    given = {"env": {"DB_PASSWORD": SECRET, "OTHER": GITHUB}, "stdin": GITHUB}
    held = shell.run(f"cat - <(echo $OTHER {GITHUB} {SECRET}) | wc -c", wait_s=0, **given)
    [shown] = owner.list_held().commands
    assert shown.detail == "the classifier says so: *** ***"
    assert (shown.env, shown.stdin) == ({"DB_PASSWORD": "***", "OTHER": "***"}, "***")
    owner.decide_command(ref=held.ref, approve=True)
    assert int(builder.exec_control(ref=held.ref).output) == 3 * len(GITHUB) + len(SECRET) + 3
    for secret in (GITHUB, SECRET, judges, "hunter2", "Kp9-walrus"):
        assert not rows_with(secret)


def test_a_verify_command_that_an_earlier_release_stored_spreads_no_further(owner, builder, shell):
    from afterchat.store.models import Project

    Project.objects.filter(key="SHOP").update(verify=f"test $(printf {GITHUB} | wc -c) = $(cat length)")
    builder.start_work(task=(task := builder.task()))
    shell("git init -q; echo 3 >length")
    with pytest.raises(Refused, match=r"printf \*\*\* .* was not run here"):
        builder.finish_work(outcome="completed")
    with pytest.raises(Refused, match=r"printf \*\*\* .* exited 1"):
        builder.finish_work(outcome="completed", workspace="WS-1")
    # A first commit in the very second of the start cannot be told from one before it.
    later = {"GIT_COMMITTER_DATE": f"{int(time.time()) + 1} +0000"}
    shell(f"echo {len(GITHUB)} >length; git add .; git commit -qm Length", env=later)
    assert builder.finish_work(outcome="completed", workspace="WS-1").task.run.proof == "verified"
    assert "printf ***" in owner.text("get", refs=task) and "printf ***" in owner.text("read_file", ref="SHOP-F1")
    assert rows_with(GITHUB) == ["Project"]
