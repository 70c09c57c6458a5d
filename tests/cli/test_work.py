import os
import subprocess

import pytest

from tests.support.databases import drop_ledger_guards, sql
from tests.support.processes import COMMAND, afterchat, afterchat_json, git, http, repository, serving
from tests.support.work import commit, let_time_pass, write

pytestmark = [pytest.mark.sqlite, pytest.mark.warm]


@pytest.fixture
def shop(codex, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := repository(tmp_path / "shop"))
    afterchat("init", "SHOP")
    return folder


def test_a_days_work_needs_no_ref(shop):
    afterchat("project", "set", "SHOP", "--verify", "test -e src/a", "--require-review", "--as-owner")
    assert "not a path inside" in afterchat("start", "Move carts", "--scope", "../x", exits=2).stderr
    assert "No task SHOP-9" in afterchat("start", "SHOP-9", exits=1).stderr
    assert afterchat("start", "Move carts", "--scope", "src").stdout.startswith("SHOP-1 is yours")
    assert "needs --why" in afterchat("decision", "Use a table", exits=2).stderr
    afterchat("decision", "Use a table", "--why", "Redis forgets")
    afterchat("question", "Which TTL?")
    afterchat("checkpoint", "-", stdin="- the table is there")
    assert "[FAIL] questions" in afterchat("check", exits=1).stdout
    afterchat("answer", "SHOP-N2", "A week")
    afterchat("handover", "Half done", "--next", "Add src/a")
    afterchat("instructions", "SHOP-1", "Checks: by hand too")
    assert "by hand too" in afterchat("runbook", "SHOP-1").stdout
    afterchat("start", "SHOP-1")
    commit(shop, "src/a")
    assert "would be accepted" in afterchat("check").stdout
    assert "`false` exited 1" in afterchat("finish", "--verify", "false", exits=1).stderr
    assert afterchat_json("finish", "completed", "-m", "Done", "--loose-end", "Drop Redis")["loose_ends"] == ["SHOP-2"]
    assert "cannot review it" in afterchat("review", "SHOP-1", "--pass", "1", "Mine", exits=1).stderr
    assert "[done, verified]" in afterchat("--agent", "codex", "review", "SHOP-1", "--pass", "1", "Tried it").stdout
    assert "SHOP-1.1" in afterchat("search", "--exact", "TABLE IS").stdout
    assert afterchat_json("doctor")["healthy"]


def test_watch_follows_events_reports_drift_once_and_ends_at_an_edited_row(shop, owner):
    afterchat("start", "Move carts", "--scope", "src", "--profile", "debugging")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "watch", "--interval", "0.05"], env=os.environ, **pipes) as watch:
        try:
            assert "The ledger is valid" in watch.stderr.readline()
            for cause, words in [
                (lambda: owner.note("Seen", project="FARM"), "note_created FARM-N1 'Seen'"),
                (lambda: write(shop, "stray.txt"), "Drift: SHOP-1: 'stray.txt' has changed, outside the scope."),
                (lambda: git(shop, "commit", "--amend", "--allow-empty", "-m", "Other"), "git has diverged"),
                (lambda: let_time_pass(0.5), "checkpoint is overdue"),
                (lambda: let_time_pass(2), "went silent"),
            ]:
                cause()
                assert words in watch.stdout.readline()
            owner.damages_the_ledger = True
            drop_ledger_guards()
            sql("UPDATE store_event SET actor = 'other' WHERE number = 2")
            assert (watch.wait(60), "Event 2 is damaged" in watch.stderr.read()) == (1, True)
        finally:
            watch.kill()


def test_a_kept_head_catches_a_ledger_that_was_cut_and_made_whole_again(owner):
    owner.update_project(key="SHOP", name="Shop")
    head = afterchat("history", "--validate").stdout.split()[-1]
    afterchat("history", "--head", head)
    drop_ledger_guards()
    sql("DELETE FROM store_eventstrings WHERE event_id = 3")
    sql("DELETE FROM store_event WHERE number = 3")
    sql("UPDATE store_head SET number = 2, hash = (SELECT hash FROM store_event WHERE number = 2)")
    afterchat("history", "--validate")
    assert "cut or rewritten" in afterchat("history", "--head", head, exits=1).stdout
    assert "[FAIL] guards" in afterchat("doctor", exits=1).stdout


def test_over_http_gits_facts_are_only_reported_and_prove_nothing(shop, owner, codex):
    owner.update_project(key="SHOP", verify="touch ran")
    ref, said = codex.task(), {"Afterchat-Git": f'{{"branch": "main", "head": "{"a" * 40}"}}'}
    with serving() as server, http(server.url, codex.token) as api:
        assert api.post("/api/start_work", json={"task": ref}, headers={"Afterchat-Git": "{"}).status_code == 400
        api.post("/api/start_work", json={"task": ref}, headers=said).raise_for_status()
        refused = api.post("/api/finish_work", json={"outcome": "completed"}, headers=said | {"Idempotency-Key": "k"})
    assert "was not run here" in refused.json()["error"]["message"]
    assert not (shop / "ran").exists()
    assert "finish_refused SHOP-1 'A task' (completed; failed: verify; at main@aaaaaaa, client-reported)" in codex.text(
        "history"
    )
