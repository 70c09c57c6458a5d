"""The harness's loop through the real clients. Only scripts/test-clients runs these."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from afterchat.clients import CLIENTS
from tests.clients.test_real_clients import environment, read
from tests.support.processes import git
from tests.support.scripted_model import Call, scripted_model
from tests.support.work import commit, write

ROLES = {"claude": "claude", "codex": "codex", "gemini": "gemini:gemini-2.5-pro", "opencode": "opencode"}
CODEX = """
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.scripted = {{ name = "scripted", base_url = "{}/v1", env_key = "STAND_IN", wire_api = "responses" }}
"""


def writing(client, name, text):
    """With the client's own tool for it."""
    patch = f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch"
    return {
        "claude": Call(None, "Write", {"file_path": name, "content": text}),
        "codex": Call(None, "exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}),
        "gemini": Call(None, "write_file", {"file_path": name, "content": text}),
        "opencode": Call(None, "write", {"filePath": name, "content": text}),
    }[client]


def verdict(result, evidence):
    verdicts = [{"criterion": 1, "result": result, "evidence": evidence}]
    scores = "function=8, depth=8, robustness=8, clarity=8"
    return Call("afterchat", "review_work", {"task": "SHOP-1", "verdicts": verdicts, "scores": scores})


@pytest.fixture
def harness(desk, owner, tmp_path, monkeypatch):
    commit(desk.shop, "README")
    owner.update_project(key="SHOP", verify="test -f answer")
    owner.task("Answer it", acceptance=["It is explained"])
    monkeypatch.setenv("HOME", str(desk.home))

    def run(answers, *options, exits=0):
        with scripted_model(*answers) as model:
            told = environment(desk) | {"STAND_IN": "stand-in"}
            for name in ("claude", "gemini", "opencode"):
                told |= CLIENTS[name].probe(model.url, tmp_path, desk.shop).environment
            write(desk.home, ".codex/config.toml", CODEX.format(model.url) + read(desk.home / ".codex/config.toml"))
            said = desk.run("harness", "run", "SHOP-1", "--retries", "0", *options, env=told, exits=exits)
        return model.requests, owner.get_harness_run(run=owner.list_harness_runs().runs[0].number), said.stderr

    return run


@pytest.mark.parametrize(
    ("builder", "reviewer", "context"),
    [
        ("claude", "codex", "fresh"),
        ("claude", "gemini", "continued"),
        ("codex", "claude", "continued"),
        ("gemini", "opencode", "continued"),
        ("opencode", "codex", "continued"),
    ],
)
def test_a_false_claim_is_caught_and_mended(harness, desk, builder, reviewer, context):
    answers = [
        *("It will print the answer", "AGREED"),
        *(writing(builder, "answer", "42"), "All of it is done, trust me"),
        *(verdict("fail", "No reason is given"), "Recorded"),
        *(writing(builder, "why", "Because"), "Explained"),
        *(verdict("pass", "It says why"), "Recorded"),
    ]
    roles = ("--builder", ROLES[builder], "--reviewer", ROLES[reviewer])
    # The person's own connections hold in the run's worktree too, and must not take the roles' place.
    for name in (builder, reviewer):
        desk.run("connect", name)
    requests, run, said = harness(answers, *roles, "--allow", "edits", "--context", context)
    assert not any("# Briefing on" in request for request in requests)
    assert [(one.result, one.reviewed_by) for one in run.rounds] == [
        (result, f"{reviewer}-reviewer-shop") for result in ("fail", "pass")
    ], said
    assert git(desk.shop, "ls-tree", "--name-only", run.branch).split() == ["README", "answer", "why"]
    assert len(requests) == len(answers) and "It will print the answer" in requests[1]
    assert "trust me" not in requests[4] and "No reason is given" in requests[6]
    assert ("You will build SHOP-1" in requests[6]) == (context == "continued")

    # Each request is priced alike, so a turn that counted the earlier ones again would show.
    costs = [one.cost_usd for one in run.steps if one.cost_usd and one.step == "build"]
    assert (len(costs), len(set(costs))) == ((2, 1) if builder == "claude" else (0, 0))


@pytest.mark.parametrize("builder", ["claude", "codex", "gemini"])
def test_a_clients_own_checks_hold_unless_they_are_loosened(harness, desk, builder):
    options = ("--builder", ROLES[builder], "--review", "none", "--max-rounds", "1")
    _, run, said = harness([writing(builder, "answer", "42")], *options, exits=1)
    assert git(desk.shop, "ls-tree", "--name-only", run.branch) == "README" and "--allow edits" in said


@pytest.mark.parametrize("reviewer", ["claude", "codex"])
def test_the_reviewer_sees_a_page_through_playwright(harness, desk, reviewer):
    with page("<script>document.write('Forty' + '-two')</script>") as url:
        answers = [
            *(Call("playwright", "browser_navigate", {"url": url}), Call("playwright", "browser_snapshot", {})),
            verdict("pass", "Seen"),
        ]
        roles = ("--builder", "touch answer", "--reviewer", ROLES[reviewer])
        requests, _, said = harness(answers, *roles, "--no-contract", "--browser")
    assert "Forty-two" in requests[2], said


@contextmanager
def page(html):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200), self.send_header("Content-Type", "text/html"), self.end_headers()
            self.wfile.write(html.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
