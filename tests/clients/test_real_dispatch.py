"""A night through the real Claude Code and Codex. Only scripts/test-clients runs it."""

import time

from afterchat.clients import CLIENTS
from tests.clients.test_real_clients import environment, read
from tests.clients.test_real_harness import CODEX, writing
from tests.support.processes import git
from tests.support.scripted_model import Call, Refusal, scripted_model
from tests.support.work import commit, write


def dispatch(desk, owner, tmp_path, answers, *options, exits=0):
    commit(desk.shop, "README")
    owner.update_project(key="SHOP", verify="test -f pay")
    with scripted_model(*answers) as model:
        told = environment(desk) | {"STAND_IN": "stand-in", "CLAUDE_CODE_MAX_RETRIES": "0"}
        told |= CLIENTS["claude"].probe(model.url, tmp_path, desk.shop).environment
        write(desk.home, ".codex/config.toml", CODEX.format(model.url) + read(desk.home / ".codex/config.toml"))
        words = ("--ready", "--once", "--for", "claude", "--for", "codex", "--allow", "edits", "--retries", "0")
        return model.requests, desk.run("dispatch", *words, *options, env=told, exits=exits)


def passing(task):
    return Call("afterchat", "review_work", {"task": task, "verdicts": [{"result": "pass", "evidence": "Seen"}]})


def test_two_tasks_are_built_reviewed_and_landed(desk, owner, tmp_path):
    first = owner.task("Take the payment", assignee="claude")
    second = owner.task("Send a receipt", assignee="codex", blocked_by=first)
    answers = [
        *(writing("claude", "pay", "By card"), "Paid", passing(first), "Recorded"),
        *(writing("codex", "receipt", "By mail"), "Sent", passing(second), "Recorded"),
    ]
    options = ("--reviewer", "claude", "--rubric", "none", "--no-contract", "--land", "--max-cost", "5")
    requests, done = dispatch(desk, owner, tmp_path, answers, *options)
    assert done.stdout.startswith("Dispatched in SHOP: 2 landed."), done.stderr
    assert len(requests) == len(answers)
    assert git(desk.shop, "ls-tree", "--name-only", "main").split() == ["README", "pay", "receipt"]
    assert [owner.read(task).run.actor for task in (first, second)] == ["claude-builder-shop", "codex-builder-shop"]
    assert owner.history(summary=True).accounts[0].cost_usd


def test_each_clients_own_notice_of_a_limit_is_shown_and_waited_out(desk, owner, tmp_path):
    task = owner.task("Take the payment", assignee="codex")
    reset = int(time.time()) + 30 * 3600
    answers = [
        Refusal(429, {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}}),
        Refusal(429, {"type": "error", "error": {"type": "rate_limit_error", "message": "Too many tokens"}}),
        *(writing("claude", "pay", "By card"), "Paid"),
    ]
    options = ("--review", "none", "--fallback", "claude", "--retry-wait", "1")
    _, done = dispatch(desk, owner, tmp_path, answers, *options)
    assert "hit your usage limit" in done.stderr
    assert "429" in done.stderr
    [run] = owner.list_harness_runs().runs
    limited = [one.agent for one in run.steps if one.result == "rate_limit"]
    assert limited == ["codex-builder-shop", "claude-builder-shop"]
    assert owner.read(task).status == "done"
