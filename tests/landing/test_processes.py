"""Landers as real processes: two at once, killed, and against a server."""

import json
import os
import subprocess

import pytest

from tests.support.processes import FORKED_COMMAND, afterchat, afterchat_json, git, serving
from tests.support.work import commit

pytestmark = pytest.mark.sqlite


def lander(*arguments):
    command = [*FORKED_COMMAND, "land", *arguments, "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def test_two_landers_take_turns(yard, tmp_path):
    refs = [yard.finished("one"), yard.finished("two")]
    yard.checked_by(f"mkdir '{tmp_path}/busy'; sleep 0.3; rmdir '{tmp_path}/busy'")
    landers = [lander(*refs), lander(*refs)]
    results = [one["result"] for process in landers for one in json.loads(process.communicate()[0])["items"]]
    assert sorted(results) == ["already", "already", "landed", "landed"]


def test_after_a_kill_the_next_lander_cleans_up_and_goes_on(yard, tmp_path):
    ref, before = yard.finished("cards"), yard.tip()
    yard.checked_by(f"if mkdir '{tmp_path}/once'; then touch broken; kill -9 $PPID; sleep 600; fi; test ! -e broken")
    with lander(ref) as killed:
        assert killed.wait() != 0
    assert yard.tip() == before and yard.read(ref).status == "done"

    assert yard.land("--all") == [(ref, "landed")]
    assert len(git(yard.top, "worktree", "list").splitlines()) == 1


def test_a_branch_goes_also_if_the_lander_was_stopped_just_after_main_had_moved(yard, monkeypatch):
    ref = yard.finished("cards")

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("afterchat.landing.lander.Lander._report", stop)
        yard.run(ref, exits=1)
    assert "cards" in yard.branches()
    assert yard.land("--all") == []
    assert yard.branches() == [yard.main] and yard.read(ref).merge.state == "merged"


def test_against_a_server_work_is_finished_landed_and_sent_back(yard, owner):
    sound, broken = yard.finished("sound"), owner.task("Broken")
    folder = yard.worker("broken").folder
    with serving() as server:
        remote = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": owner.issue_token().token}
        remote["AFTERCHAT_HOME"] = os.fspath(yard.folder / "no store")
        afterchat("start", broken, cwd=folder, env=remote)
        commit(folder, "broken", "words\n")
        afterchat("finish", "-m", "Done", cwd=folder, env=remote)
        yard.checked_by('test -z "$AFTERCHAT_TOKEN"; test ! -e broken')
        items = afterchat_json("land", "--all", env=remote, exits=1)["items"]
    assert [(one["task"], one["result"]) for one in items] == [(sound, "landed"), (broken, "sent_back")]
    assert owner.get(refs=[sound]).items[0].merge.commit == items[0]["commit"] == yard.tip()
    assert yard.diff(broken) == {"broken": ["+words"]}
