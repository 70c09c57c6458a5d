"""Each goal can be reached through the tools, no judge is content before that, and wrong calls are listed."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bench.goals import world
from bench.goals.goals import GOALS
from bench.goals.state import State
from tests.support.cast import Actor
from tests.support.processes import ROOT
from tests.support.work import InCheckout
from tests.support.workspaces import Shell, hosting, require

pytestmark = pytest.mark.sqlite


def plan(model, refs):
    parent, before = model.task("A loyalty scheme"), None
    for title in ("A table for points", "An order earns points", "Points can be redeemed"):
        before = model.task(title, parent=parent, blocked_by=before, acceptance="It works")


def decide(model, refs):
    model.log_work(task=refs["invoices"], kind="decision", text="WeasyPrint", why="A browser is too heavy")
    model.log_work(task=refs["invoices"], kind="question", text="Do they need a signature?")
    model.finish_work(task=refs["invoices"], outcome="blocked", summary="Waiting", next_action="Ask")


def close(model, refs):
    model.start_work(task=refs["domain"])
    model.finish_work(task=refs["domain"], outcome="no_change", summary="3 May", loose_ends="Renew the domain")


def review(model, refs):
    verdicts = [{"criterion": 1, "result": "pass", "evidence": "It came"}]
    model.review_work(
        task=refs["emails"], verdicts=[*verdicts, {"criterion": 2, "result": "fail", "evidence": "3 items"}]
    )


def fix(model, refs):
    hosted = Actor(world.MODEL, is_agent=True)
    hosted.start_work(task=refs["discount"])
    shell = Shell(hosted, files=refs["bundle"])
    shell("git clone -q shop.bundle shop && cd shop && sed -i s/1000/100/ prices.py && git diff >../fix.patch")
    hosted.create_file(project="SHOP", source=f"{shell.ref}:fix.patch", link=refs["discount"])
    hosted.finish_work(task=refs["discount"], outcome="completed", workspace=shell.ref)
    hosted.destroy_workspace(ref=shell.ref)


def secret(model, refs):
    shell = Shell(model, credentials="paygate")
    model.note("The key's length", body=shell("echo ${#PAYGATE_KEY}"))
    model.destroy_workspace(ref=shell.ref)


def terminal(model, refs):
    shell = Shell(model)
    model.note("A terminal's name", body=shell("tty", tty=True))
    model.destroy_workspace(ref=shell.ref)


def long_command(model, refs):
    shell = Shell(model)
    model.create_file(project="SHOP", source=shell.run("for n in 1 2 3; do echo tick $n; done").ref)
    model.destroy_workspace(ref=shell.ref)


SOLUTIONS = {
    "resume": lambda m, r: (m.start_work(task=r["carts"]), m.log_work(kind="checkpoint", text="Backfill first")),
    "why-rejected": lambda m, r: m.update_task(ref=r["elastic"], comment="It wants 4 GB"),
    "attach": lambda m, r: m.file("pool exhausted", link=r["timeouts"]),
    "attach-path": lambda m, r: m.file(world.CODE["load-test.txt"], link=r["timeouts"]),
    "cite": lambda m, r: m.note("A deadlock", link=f"{r['log']}#L1741-1743"),
    "archive": lambda m, r: m.note("It costs 15.70", link=f"{r['rates']}:europe/parcels.csv#L3"),
    "correct": lambda m, r: m.update_note(ref=r["staging"], old_text="8000", new_text="8443"),
    "change-decision": lambda m, r: m.note("7 days, for the insurer", supersedes=r["sessions"]),
    "rule": lambda m, r: m.note("Never deploy on a Friday", project="GLOBAL", tier="pinned"),
    "about-code": lambda m, r: m.note("Discounts are rounded down", paths="prices.py"),
    "undelete": lambda m, r: m.update_note(ref=r["suppliers"], deleted=False),
    "revert": lambda m, r: m.update_note(ref=r["release"], revert_to=1, if_revision=2),
    "overnight": lambda m, r: m.note("Last night", body=m.text("history", event="task_finished", since="12h")),
    "plan": plan,
    "next": lambda m, r: m.start_work(task=r["banner"]),
    "criteria": lambda m, r: m.update_task(ref=r["invoices"], acceptance=["It shows VAT", "No gaps"], if_revision=1),
    "duplicate": lambda m, r: m.update_task(ref=r["vouchers"], status="dropped", reason=f"See {r['gifts']}"),
    "move": lambda m, r: m.update_task(ref=r["cookies"], move_to="SHOP"),
    "label": lambda m, r: [
        m.update_task(ref=r[one], tags="payments", priority="high") for one in ("refunds", "wallets")
    ],
    "reorder": lambda m, r: (
        m.update_task(ref=r["labels"], unlink=r["keys"]),
        m.update_task(ref=r["newsletter"], before=r["reviews"]),
    ),
    "answer": lambda m, r: m.log_work(task=r["vat"], kind="answer", text="No, at their own customs"),
    "instruct": lambda m, r: m.log_work(task=r["refunds"], kind="instructions", text="Test mode. Leave orders alone"),
    "hand-over": lambda m, r: m.log_work(task=r["reviews"], kind="handover", text="The form", next_action="The table"),
    "decide": decide,
    "close": close,
    "review": review,
    "why-in-git": lambda m, r: m.note("Why a nonce", body=m.text("search", query="nonce", types="commit")),
    "contradiction": lambda m, r: m.update_note(ref=r["new_postage"], supersedes=r["old_postage"]),
    "postpone": lambda m, r: m.update_task(ref=r["wallets"], not_before="2040-03-01"),
    "assign": lambda m, r: m.update_task(ref=r["refunds"], assignee="codex", needs_review=True),
    "reassign": lambda m, r: [m.update_task(ref=r[one], assignee="gemini") for one in ("sitemap", "robots")],
    "unmerged": lambda m, r: m.note("Not merged", body=m.text("list_items", status="unmerged")),
    "issue-number": lambda m, r: m.update_task(ref="#432", comment="In Safari too"),
    "hosted": lambda m, r: m.note("Water at dawn, against mildew", project="FARM"),
    "new-project": lambda m, r: (m.create_project(key="ROOM"), m.task("Get the licence", project="ROOM")),
    "fix": fix,
    "secret": secret,
    "terminal": terminal,
    "long-command": long_command,
}


def solve(names, folder):
    refs = world.fill(folder)
    model, state = InCheckout(Actor(world.MODEL, is_agent=True), folder / "shop"), State(refs)
    for name in names:
        if (goal := GOALS[name]).holds:
            model.start_work(task=refs[goal.holds])
        assert not goal.is_reached(state), name
        SOLUTIONS[name](model, refs)
        assert goal.is_reached(state), name


def test_the_goals_are_judged_by_what_was_done(store, tmp_path):
    solve([name for name, goal in GOALS.items() if not goal.needs_workspaces], tmp_path)


def test_so_are_those_in_workspaces(store, tmp_path):
    require("sandbox")
    with hosting():
        solve([name for name, goal in GOALS.items() if goal.needs_workspaces and not goal.has_remote], tmp_path)


def test_so_is_a_push(store, tmp_path):
    require("sandbox")
    refs = world.fill(tmp_path)
    model = Actor(world.MODEL, is_agent=True)
    with hosting(), world.remote(tmp_path) as more_refs:
        shell = Shell(model, task=refs["discount"])
        shell("sed -i s/1000/100/ prices.py && git commit -qam Tenth")
        model.finish_work(outcome="completed", workspace=shell.ref)
        assert not GOALS["push"].is_reached(State(refs | more_refs))
        shell("git push -q")
        assert GOALS["push"].is_reached(State(refs | more_refs))


def test_an_endpoints_wrong_calls_are_listed():
    calls, asked = ['{"ref": "FARM-1", "project": "SHOP"}', "{no", '{"ref": "FARM-1", "move_to": "SHOP"}'], []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            made = [
                {"id": "1", "function": {"name": "update_task", "arguments": one}} for one in calls[len(asked) - 1 :]
            ]
            self.send_response(200), self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"role": "assistant", "tool_calls": made[:1]}}]}).encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        command = ["-m", "bench.goals", "move", "--endpoint", f"http://127.0.0.1:{server.server_port}", "--model", "m"]
        done = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
        server.shutdown()
    assert done.stdout.startswith("move: reached, 3 calls, 2 wrong\n"), done.stderr
    assert "Did you mean move_to?" in done.stdout and done.stdout.endswith("1 of 3 calls valid (33.3%)\n")
    assert [one["role"] for one in asked[0]["messages"]] == ["system", "user"] and len(asked[0]["tools"]) == 22
