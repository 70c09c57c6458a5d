"""Every operation, through every face, as each who has no business writing to VAULT. Nothing is written or leaked."""

import json
import re
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace
from typing import get_args
from urllib.parse import quote

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.db import transaction
from mcp import MCPError, types

from afterchat.catalog import OPERATIONS, TOOLS
from afterchat.cli import top
from afterchat.domain.caller import Checkout, GitFacts
from afterchat.errors import AfterchatError
from afterchat.local import calls as local_calls
from afterchat.ops import gateway
from afterchat.ops.core import usage
from afterchat.schemas import fields
from tests.support.cast import Actor, off_the_loop
from tests.support.files import image, zipped
from tests.support.pages import PAGES
from tests.support.processes import http, http_chat, serving, stdio_chat
from tests.support.signing_in import App, browser
from tests.support.work import finish_with_code
from tests.support.workspaces import pretended_runner

pytestmark = pytest.mark.anyio
# Every text, name and fact of VAULT has SECRET in it, and of FARM, which VAULT's readers may not read, PRIVATE.
SECRET, PRIVATE = "zanzibar", "quince"
TASK, NOTE, FILE, HELD, IN_REVIEW, QUESTION = "VAULT-1", "VAULT-N1", "VAULT-F1", "VAULT-2", "VAULT-3", "VAULT-N2"
# A run, a night and an import are known by their events' numbers.
RUN, NIGHT, IMPORT = 6, 8, 45
SELECTED = {"project": "VAULT", "ready": True, "takes_unassigned": True}
# It is done, with code.
LANDING = "VAULT-7"
SENDING_BACK = {"task": LANDING, "head": "a" * 40, "cause": "verify", "commit": "b" * 40, "why": "x"}
QUEUED = "VAULT-8"
CITED = f"{FILE}:a.log#L1"
ATTACHED = ["VAULT", TASK, NOTE, FILE, CITED, f"{LANDING}:diff", "WS-1", "CRED-1", "FARM-1", "FARM-F1"]
ROLES = {"admin": "VAULT", "writer": "VAULT", "reader": "VAULT"}
RIGHTS = {"write": "VAULT", "read": "VAULT"}
OF_VAULT = ("VAULT", "WS-1", "CRED-1", "RN-2")


def each(usual, **changes):
    return [usual | {name: value} for name, value in changes.items()]


# A new operation goes here, with a call that aims each of its refs and keys at VAULT.
AIMED = {
    "briefing": [{}, {"project": "all"}, {"project": "VAULT"}],
    "preview_briefing": [{"agent": "builder", "project": "VAULT"}, {"agent": "outsider", "project": "VAULT"}],
    "recall": [
        *({"project": "VAULT", name: value} for name, value in (("query", "The plan"), ("files", SECRET))),
        *each({"pinned": True}, project="VAULT"),
        {"project": "FARM", "query": f"A plan for {PRIVATE[:3]}"},
        {"project": "FARM", "files": TASK, "known": NOTE, "earlier": NOTE},
        {"pinned": True},
    ],
    "catch_up": [{}, {"project": "VAULT"}],
    "list_waiting": [{}, {"project": "VAULT"}, {"ref": HELD}, {"ref": "FARM-2"}],
    "wait_for_change": [{"activity": True}],
    "get_picture": [{"ref": FILE}, {"ref": f"{FILE}:a.png"}],
    "search": [
        {"query": "zanz", "partial": True},
        *each({"query": "plan"}, project="VAULT", exact=True, since="1h", tags="plan"),
        *(
            {"query": query, "exact": exact}
            for query in ("plan", TASK, "zanz", "main", "old-1")
            for exact in (True, False)
        ),
    ],
    "get": [
        {"refs": ref}
        for ref in (
            "VAULT",
            TASK,
            f"{HELD}.1",
            f"{LANDING}:diff",
            NOTE,
            FILE,
            CITED,
            "old-1",
            "WS-1 WS-1.1 CRED-1 RN-2",
            "FARM-1 FARM-N1 FARM-F1 FARM-2 FARM-3",
        )
    ],
    "list_items": [
        *({"type": kind, "status": "all"} for kind in ("task", "note", "file", "project")),
        *({"type": kind, "status": "all"} for kind in ("workspace", "credential", "runner", "tidy")),
        *each({}, project="VAULT", parent=TASK, ready=False),
    ],
    "history": [
        {},
        *each({}, project="VAULT", ref=TASK, summary=True, actor="builder"),
        {"ref": "FARM-1"},
        {"ref": "FARM-3"},
    ],
    "validate_ledger": [{}],
    "diagnose": [{}],
    "audit": [{}, {"project": "VAULT"}],
    "tidy": [{}, {"project": "all"}, {"project": "VAULT"}],
    "settle": [
        *({"how": how, "notes": [QUESTION, NOTE]} for how in ("replace", "merge", "keep", "reopen")),
        *({"how": how, "notes": ["FARM-N1", NOTE]} for how in ("replace", "merge", "keep", "reopen")),
    ],
    "enlist_client": [{"client": "codex", "project": "VAULT", "apply": True}],
    "create_project": [{"key": "VAULT"}],
    "update_project": [{"key": "VAULT", "verify": "true"}],
    "bind_project": [{"key": "VAULT", "suggested_key": "VAULT", "rebind": True}],
    "create_task": [
        *each({"project": "FARM", "title": "x"}, project="VAULT", parent=TASK, blocked_by=TASK, link=CITED),
        {"project": "FARM", "title": "x", "subtasks": [{"title": "y", "blocked_by": TASK}]},
    ],
    "update_task": [
        *each({"ref": TASK}, comment="x", status="done", deleted=True, move_to="FARM", link="FARM-1", unlink="FARM-1"),
        *each({"ref": "FARM-2"}, move_to="VAULT", before=TASK, after=TASK, blocks=TASK, parent=TASK, blocked_by=TASK),
        *each({"ref": "FARM-1"}, unlink=TASK, link=NOTE, parent="FARM-2"),
    ],
    "create_note": each({"project": "FARM", "title": "x"}, project="VAULT", supersedes=NOTE, link=TASK),
    "update_note": [
        *each({"ref": NOTE}, append="x", clear="body", deleted=True),
        *each({"ref": "FARM-N1"}, supersedes=NOTE, superseded_by=QUESTION, move_to="VAULT", link=CITED, unlink=NOTE),
        *each({"ref": "FARM-N1"}, merge=NOTE, keep=NOTE),
    ],
    "create_file": [
        *each({"project": "FARM", "text": "x"}, project="VAULT", link=TASK),
        *({"project": "FARM", "source": ref} for ref in (FILE, f"{FILE}:a.log", "WS-1", "WS-1.1")),
    ],
    "update_file": [
        *each({"ref": FILE}, name="x", deleted=True),
        *each({"ref": "FARM-F1"}, link=TASK, unlink=TASK, deleted=True),
    ],
    "read_file": [{"ref": FILE}, {"ref": CITED}, {"ref": FILE, "find": "plan"}, {"ref": "WS-1"}],
    "sign_download": [{"ref": FILE}],
    "sign_upload": [{"project": "VAULT", "link": TASK}],
    "update_tasks": [
        {"refs": TASK, "tags": "x"},
        {"refs": ["FARM-1", TASK], "status": "backlog"},
        *each({"refs": "FARM-2"}, blocks=TASK, parent=TASK, blocked_by=TASK, link=NOTE, unlink=TASK),
    ],
    "list_tags": [{}, {"project": "VAULT"}],
    "list_assignees": [{}, {"project": "VAULT"}],
    "preview_release": [{"refs": TASK}, {"refs": ["FARM-1", TASK]}],
    "release_task": [{"refs": TASK}, {"refs": ["FARM-1", TASK]}],
    "start_work": [{"task": HELD, "takeover": True}, {"project": "VAULT"}],
    "get_lookout": [{}],
    "list_deliveries": [{}],
    "note_sightings": [{}],
    "why": [{"path": "a.py"}, {"path": "a.py", "project": "VAULT"}],
    "get_commit_index": [{"folders": True}],
    "index_commits": [{}],
    "log_work": [
        {"task": TASK, "kind": "instructions", "text": "x"},
        {"kind": "answer", "question_ref": QUESTION, "text": "x"},
        {"kind": "checkpoint", "text": "x"},
    ],
    "finish_work": [{"task": HELD, "outcome": "failed", "summary": "x", "workspace": ref} for ref in (None, "WS-1")],
    "review_work": [{"task": IN_REVIEW, "verdicts": [{"result": "pass", "evidence": "x"}]}],
    "plan_landing": [{"project": "VAULT"}, {"tasks": LANDING}, {"project": "FARM", "tasks": "FARM-2"}],
    "send_back": each(SENDING_BACK, task=LANDING, output=FILE),
    "start_harness": [{"task": TASK, "key": "a" * 32}],
    "log_harness_step": [{"run": RUN, "task": TASK, "step": "plan", "result": "done", "note": NOTE}],
    "stop_harness": [{"run": RUN, "why": "time"}],
    "take_harness_round": [{"run": RUN, "round": 1}],
    "list_harness_runs": [{}, {"project": "VAULT"}, {"task": TASK}],
    "get_harness_run": [{"run": RUN}],
    "check_harness_run": [{"run": RUN, "night": NIGHT, "task": TASK}],
    "request_stop": [{"run": RUN}, {"night": NIGHT}],
    "get_dispatch_queue": [SELECTED, {"project": "FARM", "refs": TASK}, {"project": "FARM", "night": NIGHT}],
    "get_groundwork": [{"task": TASK}, {"task": "FARM-1"}],
    "start_night": [SELECTED | {"key": "c" * 32}, {"project": "FARM", "refs": TASK, "key": "d" * 32}],
    "dispatch_task": [{"task": QUEUED, "night": NIGHT, "key": "e" * 32, "builder": "builder"}],
    "end_night": [{"night": NIGHT, "held": {TASK: "x"}}],
    "overrule_verdict": [{"task": IN_REVIEW, "result": "pass", "why": "x"}],
    "get_runbook": [{}, {"task": HELD}, {"task": "FARM-1"}],
    "get_contract": [{"project": "VAULT", "starting": True}, {"task": HELD}, {"task": HELD, "finishing": True}],
    "check_work": [{"task": HELD}],
    "import_batch": [{"project": "VAULT", "source": "x", "records": [{"id": "1", "line": 1, "title": "x"}]}],
    "match_import": [{"project": "VAULT", "format": "x", "records": [{"id": "old-1", "line": 1}]}],
    "preview_import": [{"project": "VAULT", "source": "x", "records": [{"id": "old-1", "line": 1}]}],
    "list_imported": [{"project": "VAULT", "source": "x"}],
    "list_imports": [{"project": "VAULT"}, {}],
    "undo_import": [{"project": "VAULT", "apply": True}, {"number": IMPORT, "apply": True}],
    "add_agent": [
        {"name": "new", **RIGHTS},
        {"name": "new", "credentials": "CRED-1", "runners": "RN-2"},
        {"name": "new", "person": "owner"},
        {"name": "builder"},
    ],
    "grant_agent": [
        {"name": "outsider", "credentials": "CRED-1", "runners": "RN-2"},
        {"name": "builder", **RIGHTS},
        {"name": "outsider", **RIGHTS},
    ],
    "revoke_agent": [
        {"name": "builder"},
        {"name": "builder", "credentials": "CRED-1", "runners": "RN-2"},
        {"name": "builder", **RIGHTS},
    ],
    "set_agent_rights": [
        {"name": "builder", **RIGHTS},
        {"name": "outsider", **RIGHTS},
        {"name": "outsider", "credentials": "CRED-1", "runners": "RN-2"},
    ],
    "list_agents": [{}],
    "connect_app": [
        {"name": "new", "client_id": "x", **more} for more in (RIGHTS, {"credentials": "CRED-1", "runners": "RN-2"})
    ],
    "undo_agent": [{"name": "builder", "since": "1h", "apply": True}],
    "issue_token": [{"name": "builder"}, {"name": "owner"}],
    "revoke_token": [{"name": "builder"}],
    "add_user": [{"name": "new", **ROLES}],
    "grant_user": [{"name": "farmer", **ROLES}, {"name": "farmer", "exec": True}],
    "revoke_user": [{"name": "keeper", **ROLES}, {"name": "keeper"}],
    "list_users": [{}],
    "list_offers": [{}],
    "accept_role": [{"project": "VAULT"}],
    "decline_role": [{"project": "VAULT"}],
    "sign_in_link": [{"name": "owner"}],
    "set_password": [{"name": "owner", "password": "a long enough kettle"}],
    "reindex": [{}, {"file": FILE}],
    "purge": [{"ref": TASK}],
    "create_workspace": each(
        {"project": "FARM"}, project="VAULT", runner="RN-2", credentials="VAULT", files=FILE, task=TASK
    ),
    "exec": each({"workspace": "WS-1", "command": "true", "wait_s": 0}, workspace="WS-1", cwd="VAULT", task=TASK),
    "exec_control": [{"ref": "WS-1.1", "wait_s": 0}, {"ref": "WS-1.1", "cancel": True}],
    "write_workspace_file": [{"workspace": "WS-1", "path": "VAULT", "source": FILE, "task": TASK}],
    "destroy_workspace": [{"ref": "WS-1"}],
    "list_held": [{}],
    "decide_command": [{"ref": "WS-1.1", "approve": False}],
    "configure_workspaces": [{}, {"native": True}],
    "add_credential": [{"name": "new", "env": "A", "secret": "a secret", "allow": "builder"}],
    "update_credential": [{"name": "CRED-1", "secret": "another"}],
    "remove_credential": [{"name": "CRED-1"}],
    "rotate_key": [{}],
    "add_channel": [{"command": "exit 0"}],
    "list_channels": [{}],
    "try_channels": [{"channel": 1}],
    "remove_channel": [{"channel": 1}],
    "enroll_runner": [],  # It names nothing of anybody else.
    "rename_runner": [{"name": "RN-2", "new_name": "mine"}],
    "revoke_runner": [{"name": "RN-2"}],
}
CALLS = [(name, arguments) for name, calls in AIMED.items() for arguments in calls]
USAGE = ("Visit", "LastSeen", "Offered", "Opened", "Tally")
# They need a runner, change a file that is not rolled back, or have no call here.
UNTRIED = ("create_workspace", "exec", "write_workspace_file", "rotate_key", "enroll_runner")
# Nobody is offered a role here.
FOR_THE_OFFERED = ("accept_role", "decline_role")
# They tell that a key is taken, which cannot be helped.
NAMING_A_PROJECT = ("create_project", "bind_project", "import_batch", "match_import", "preview_import", "list_imported")


@pytest.fixture
def cast(owner):
    """By name: the actor, and what it must never see. None of them may write to VAULT."""
    in_vault = Checkout(("id:vault",), facts=GitFacts(f"{SECRET}-main", "a" * 40, (f"{SECRET}.md",), 1))
    Actor("owner", checkout=in_vault).bind_project(key="VAULT", name=SECRET)
    plan = Actor("owner", "VAULT", checkout=in_vault)
    plan.task(f"The plan for {SECRET}", tags=["plan", SECRET])
    assert plan.start_harness(task=TASK, key="b" * 32, settings=[SECRET]).number == RUN
    plan.log_harness_step(run=RUN, task=TASK, step="build", result="done", round=1)
    assert plan.start_night(**SELECTED, key="b" * 32, settings=[SECRET]).number == NIGHT
    owner.update_project(key="VAULT", description=SECRET, require_review=True)
    owner.new_person("keeper", admin="VAULT")
    owner.add_agent(name="builder", write=["VAULT", "FARM"])
    builder, words = Actor("builder", "VAULT", checkout=in_vault), f"The plan for {SECRET}"
    farm = Actor("owner", "FARM")
    farm.task(f"A plan for {PRIVATE}"), farm.task(PRIVATE), farm.note(f"A plan for {PRIVATE}"), farm.file(PRIVATE)
    builder.update_task(ref=TASK, context="About FARM-1 and FARM-F1#L1", link="FARM-N1")
    builder.note(words, kind="rule", supersedes="FARM-N1", tier="pinned", paths=SECRET)
    builder.file(zipped({"a.log": words, SECRET: words, "a.png": image((4, 4))}), f"{SECRET}.zip", link="FARM-1")
    builder.start_work(task=builder.task(f"{words} 2"), scope=SECRET)
    builder.log_work(kind="checkpoint", text=words)
    builder.log_work(kind="question", text=words)
    builder.start_work(task=builder.task(f"{words} 3"))
    builder.finish_work(task=IN_REVIEW, outcome="completed", summary=words)
    owner.review_work(task=IN_REVIEW, verdicts=[{"result": "unobserved", "evidence": words}])
    builder.update_task(ref="FARM-1", blocked_by=TASK, parent=TASK, link=CITED)
    owner.update_task(ref=builder.task("An arrival"), move_to="FARM")
    builder.update_task(ref="FARM-2", status="done", link=QUESTION)
    builder.task(f"{words} 5", parent="FARM-2")
    builder.create_file(project="FARM", source=builder.file("Shared", "shared.txt"))
    imported = builder.import_batch(project="VAULT", source="x", records=[{"id": "old-1", "line": 1, "title": words}])
    assert imported.import_number == IMPORT

    owner.add_credential(name="of-the-vault", env="A", secret="a secret", description=SECRET, allow="builder")
    owner.grant_agent(name="builder", exec=True), owner.configure_workspaces(ask="plan")
    with pretended_runner():
        builder.exec(
            workspace=builder.create_workspace(project="VAULT", credentials="CRED-1").ref, command=words, wait_s=0
        )

    owner.enroll_runner(name=SECRET)
    assert builder.task(f"{words} 7") == LANDING
    finish_with_code(builder, LANDING, f"{SECRET}.py")
    owner.review_work(task=LANDING, verdicts=[{"result": "pass", "evidence": words}])
    assert plan.task(f"{words} 8") == QUEUED

    farmer = owner.new_person("farmer", admin="FARM", writer="VAULT", exec=True)
    outsider = farmer.new_agent("outsider", write=["FARM", "VAULT"], exec=True)
    owner.revoke_user(name="farmer", reader="VAULT")
    revoked, stranger = owner.new_agent("revoked", write="VAULT"), Actor("stranger", is_agent=True)
    owner.revoke_agent(name="revoked")
    stranger.token = "afc_" + "x" * 43
    # Last, so that the server has nothing to send, and leaves its row alone.
    owner.add_channel(command=f"echo {SECRET}")
    of_vault, of_farm = ("VAULT", SECRET), ("FARM", PRIVATE)
    return {
        "stranger": (stranger, of_vault + of_farm),
        "revoked": (revoked, of_vault + of_farm),
        "reader": (owner.new_agent("reader", read="VAULT"), (PRIVATE,)),
        "visitor": (owner.new_person("visitor", reader="VAULT"), (PRIVATE,)),
        "writer": (owner.new_agent("writer", write="FARM", read="FARM", exec=True), of_vault),
        "farmer": (farmer, of_vault),
        "outsider": (outsider, of_vault),
    }


def stored():
    """All but the counts of use, and the link of a server's start."""
    tables = {}
    for model in (one for one in apps.get_app_config("store").get_models() if one.__name__ not in USAGE):
        rows = model.objects.order_by("pk")
        tables[model.__name__] = list(
            rows.exclude(purpose="sign_in").values("digest") if model.__name__ == "Token" else rows.values()
        )
    return tables


def leaks(answer, hidden, arguments):
    """An answer may repeat what was asked, but no other ref, and no key that was not."""
    asked = json.dumps(arguments)
    found = {one for word in hidden for one in re.findall(rf"{word}(?:-[NF]?\d+)?", answer)}
    return {one for one in found if one not in asked}


@asynccontextmanager
async def by_api(server, actor, patch):
    with http(server.url, actor.token) as client:
        yield lambda name, arguments: client.post(f"/api/{name}", json=arguments).text


@asynccontextmanager
async def by_command(server, actor, patch, remote):
    if remote:
        patch.setenv("AFTERCHAT_URL", server.url)
        patch.setenv("AFTERCHAT_TOKEN", actor.token)
    who = ["--agent", actor.caller.actor] if actor.caller.is_agent else ["--as-owner"]

    def run(name, arguments):
        done = CliRunner().invoke(top.afterchat, [*who, "call", name, json.dumps(arguments)], catch_exceptions=False)
        return done.output

    yield partial(off_the_loop, run)
    if remote:
        local_calls.chosen(gateway).http.close()
        local_calls._remote.cache_clear()


@asynccontextmanager
async def by_mcp(server, actor, patch, transport):
    if transport == "http" and actor.caller.actor in ("stranger", "revoked"):
        # No client gets as far as a call.
        with http(server.url, actor.token) as client:
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
            yield (
                lambda name, arguments: (
                    client.post("/mcp", json=call | {"params": {"name": name, "arguments": arguments}}).text
                )
            )
        return
    async with chat_over(transport, server, actor) as chat:
        yield chat.client.call_tool


def chat_over(transport, server, actor):
    chats = {
        "http": partial(http_chat, server.url, actor.token),
        "stdio": partial(stdio_chat, "--agent", actor.caller.actor),
        "relayed": partial(stdio_chat, env={"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": actor.token}),
    }
    return chats[transport]()


# Each with the operations that it has, and whether a person other than the owner can use it.
FACES = {
    "API": (by_api, OPERATIONS, True),
    "command": (partial(by_command, remote=False), OPERATIONS, False),
    "remote command": (partial(by_command, remote=True), OPERATIONS, True),
    "MCP over HTTP": (partial(by_mcp, transport="http"), TOOLS, False),
    "MCP over stdio": (partial(by_mcp, transport="stdio"), TOOLS, False),
    "remote MCP over stdio": (partial(by_mcp, transport="relayed"), TOOLS, False),
}


@pytest.fixture
def server(cast):
    with serving("--no-runner", env={"AFTERCHAT_RATE_LIMIT": "100000"}) as server:
        yield server


@pytest.mark.parametrize("face", [pytest.param(one, marks=[pytest.mark.sqlite] * (one != "API")) for one in FACES])
async def test_nothing_is_written_and_nothing_leaks(cast, server, face, monkeypatch):
    connect, offered, takes_people = FACES[face]
    before = off_the_loop(stored)
    for who, (actor, hidden) in cast.items():
        if actor.caller.is_agent or takes_people:
            async with connect(server, actor, monkeypatch) as call:
                answers = []
                for name, arguments in (one for one in CALLS if one[0] in offered):
                    answer = call(name, arguments)
                    answers.append(answer if isinstance(answer, str) else (await answer).content[0].text)
                    assert not leaks(answers[-1], hidden, arguments), (who, name, arguments, answers[-1])
                    assert "an internal error" not in answers[-1], (who, name, arguments)
            # The face did work: each saw what it may.
            assert [word in "".join(answers) for word in (SECRET, PRIVATE)] == [
                word not in hidden for word in (SECRET, PRIVATE)
            ]
            assert off_the_loop(stored) == before, who


async def test_nor_through_bytes_research_pages_or_an_apps_token(cast, server):
    before, asked = None, [TASK, NOTE, FILE, CITED.replace("#", "%23"), "FARM-1", "FARM-F1"]
    with browser(server, cast["farmer"][0]) as person:
        app = SimpleNamespace(token=App(server).connect(person, {"write": "FARM"})["access_token"])
        before = off_the_loop(stored)
        pages = [*PAGES, *(f"{page}?project=VAULT" for page in PAGES), App(server).consent_page()]
        pages += [f"/{kind}/{ref}" for kind in ("r", "edit", "runbook", "picture", "download") for ref in asked]
        pages += [f"/search{how}?q={query}" for how in ("", "/suggestions") for query in ("plan", "zanz", TASK)]
        for path in (*pages, "/r/WS-1", f"/harness/{RUN}", "/memory?agent=builder", "/settings/projects/VAULT"):
            answer = person.get(path, headers={"Accept": "text/html"})
            assert answer.status_code < 500 and not leaks(answer.text, cast["farmer"][1], path), path
        for path in (f"/change/{TASK}", f"/edit/{NOTE}", f"/answer/{QUESTION}", f"/review/{IN_REVIEW}", "/upload"):
            form = {"text": "x", "comment": "x", "title": "x", "project": "VAULT", "accept": "yes", "criterion": "0"}
            assert person.submit(path, **form).status_code == 404, path
    for who, (actor, hidden) in cast.items():
        with http(server.url, actor.token) as client:
            assert client.put("/api/files?project=VAULT", content=b"x").status_code in (401, 403, 404)
            sent = b'{"arguments": {"project": "VAULT"}}\nx'
            assert client.post("/api/remote/upload", content=sent).status_code in (401, 403, 404)
            for ref in (FILE, f"{FILE}:a.log", "FARM-F1"):
                for answer in (
                    client.get(f"/api/files/{ref}"),
                    client.post("/api/remote/download", json={"arguments": {"ref": ref}}),
                ):
                    assert not leaks(f"{answer.headers.items()} {answer.text}", hidden, ref), who
    for actor, hidden in (cast["reader"], cast["writer"], (app, cast["outsider"][1])):
        async with http_chat(server.url, actor.token, path="/mcp/research") as chat:
            for name, arguments in [("search", {"query": "plan"}), *(("fetch", {"id": ref}) for ref in asked)]:
                assert not leaks((await chat.client.call_tool(name, arguments)).content[0].text, hidden, arguments)
    async with http_chat(server.url, app.token) as chat:
        for name, arguments in (one for one in CALLS if one[0] in TOOLS):
            assert not leaks(
                (await chat.client.call_tool(name, arguments)).content[0].text, cast["outsider"][1], arguments
            )
    assert off_the_loop(stored) == before


async def offered_besides_tools(client):
    """The list of resources, each kind of completion, and the reading of each kind of ref, as one text."""
    template = types.ResourceTemplateReference(uri="afterchat://ref/{ref}")
    answers = [await client.list_resources()]
    assert not answers[0].next_cursor
    answers.append(await client.complete(template, {"name": "ref", "value": ""}))
    answers.append(await client.complete(types.PromptReference(name="catch_up"), {"name": "project", "value": ""}))
    for ref in ATTACHED:
        try:
            answers.append(await client.read_resource(f"afterchat://ref/{quote(ref)}"))
        except MCPError as error:
            answers.append(error.message)
    return " ".join(map(str, answers))


@pytest.mark.sqlite
@pytest.mark.parametrize("transport", ["http", "stdio", "relayed"])
async def test_nor_through_resources_or_completions(cast, server, transport):
    for who in ("reader", "writer"):
        actor, hidden = cast[who]
        async with chat_over(transport, server, actor) as chat:
            said = await offered_besides_tools(chat.client)
        assert not leaks(said, hidden, ATTACHED), who
        assert "an internal error" not in said
        assert [word in said for word in (SECRET, PRIVATE)] == [word not in hidden for word in (SECRET, PRIVATE)]


def outcome(actor, name, arguments):
    """Of a call that is then rolled back."""
    usage.fold()  # Or an audit would do it, and the counts would be rolled back.
    with transaction.atomic():
        try:
            return re.sub(r'"(built_at|since|last_here)":"[^"]*"', "", actor.call(name, arguments).model_dump_json())
        except AfterchatError as error:
            return error
        finally:
            transaction.set_rollback(True)


def test_what_is_hidden_answers_exactly_like_what_never_was(cast):
    for who in ("writer", "farmer", "outsider"):
        for name, arguments in (one for one in CALLS if one[0] not in NAMING_A_PROJECT):
            ghost = json.loads(json.dumps(arguments).replace("VAULT", "GHOST"))
            real, unreal = (repr(outcome(cast[who][0], name, one)) for one in (arguments, ghost))
            assert real == unreal.replace("GHOST", "VAULT"), (who, name, arguments)


def test_writing_in_ones_own_project_brings_no_hint_link_or_mention_of_another(cast):
    writer, hidden = cast["writer"]
    for operation, text in (("create_task", "context"), ("create_note", "body")):
        arguments = {"project": "FARM", "title": f"The plan for {SECRET}", text: f"As in {TASK}, {NOTE} and {CITED}9"}
        saved = writer.call(operation, arguments)
        assert (saved.links, [one.ref for one in saved.similar if one.project != "FARM"]) == ([], [])
    assert not leaks(writer.start_work(task="FARM-1").model_dump_json(), hidden, {})
    assert not leaks(cast["farmer"][0].purge(ref="FARM-F1").model_dump_json(), hidden, {})
    assert not leaks(cast["farmer"][0].purge(ref="FARM-F2").model_dump_json(), hidden, {})


def names_a_ref(annotation, metadata=()):
    marks = (*metadata, *getattr(annotation, "__metadata__", ()))
    return fields.Ref.__metadata__[0] in marks or any(map(names_a_ref, get_args(annotation)))


def test_no_operation_ref_or_key_is_left_out_and_the_calls_are_real_ones(cast, owner):
    assert set(AIMED) == set(OPERATIONS)
    for name, operation in OPERATIONS.items():
        aimed = {
            field
            for call in AIMED[name]
            for field, value in call.items()
            if str(value).startswith(OF_VAULT) or "VAULT" in str(value)
        }
        named = {
            field for field, info in operation.args.model_fields.items() if names_a_ref(info.annotation, info.metadata)
        }
        assert named <= aimed, name
        for arguments in AIMED[name]:
            operation.args.parse(arguments)
        if name not in ("create_project", "bind_project", "purge", "reindex", *UNTRIED, *FOR_THE_OFFERED):
            assert any(isinstance(outcome(owner, name, arguments), str) for arguments in AIMED[name]), name
