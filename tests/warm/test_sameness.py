"""A warm answer is the cold one, from a process that has loaded next to nothing."""

import os
import re
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest
from mcp import Client, StdioServerParameters

from afterchat import config
from afterchat.cli import quick
from tests.support import warm
from tests.support.processes import COMMAND, Chat, afterchat, git, repository
from tests.support.work import commit

pytestmark = pytest.mark.sqlite

# Each with its exit code.
SESSION = (
    (0, "init", "SHOP"),
    (0, "task", "add", "Ёж pays 🙂", "-a", "It works", "-t", "a,b"),
    (0, "note", "add", "No cards", "-k", "rule", "--path", "a.py"),
    (2, "task", "add", "X", "--priority", "soonish"),
    (1, "task", "edit", "SHOP-1", "-c", "New", "--if-revision", "7", "--json"),
    (1, "show", "SHOP-1", "SHOP-9"),
    (1, "task", "list", "--agent", "nobody"),
    (0, "start", "SHOP-1", "--scope", "a.py"),
    (0, "hook", "stop"),
    (1, "finish", "-m", "Nothing yet"),
    (0, "handover", "Begun", "--next", "Go on"),
    (0, "hook", "session-start"),
    (0, "task", "list", "--limit", "1"),
    (0, "search", "cards"),
    (0, "task", "comment", "SHOP-1", "- the cards"),
    (0, "task", "revert", "SHOP-1", "1"),
    (0, "history", "--validate", "--limit", "1", "-h"),
    (2, "task", "add"),
    (1, "project", "set", "SHOP", "--verify", "true"),
)
HEAVY = re.compile(r"\| +(django|pydantic|mcp|rich|numpy|httpx2|tomlkit)$", re.MULTILINE)


def test_a_session_reads_the_same_warm_and_cold(unmade_store, tmp_path):
    transcripts = []
    for way in ("on", "off"):
        top = repository(tmp_path / way / "shop")
        settings = {"AFTERCHAT_WARM": way, "AFTERCHAT_HOME": str(tmp_path / f"{way}-store")}
        done = [afterchat(*arguments, cwd=top, env=settings, exits=code) for code, *arguments in SESSION]
        text = "\n".join(one.stdout + one.stderr for one in done).replace(str(top), "TOP")
        transcripts.append(re.sub(r"\d\d:\d\d|just now|\d+ min ago", "TIME", text))
    assert transcripts[0] == transcripts[1]


def test_commands_load_no_large_library(owner, shop, monkeypatch):
    task = owner.task("Pay")
    warm.started()
    # As in a client's shell, which first looks up its agent.
    monkeypatch.setenv("CODEX_THREAD_ID", "1")
    commands = (["note", "add", "Port"], ["start", task], ["start", "Ship"], ["show", task], ["hook", "session-start"])
    for arguments in commands:
        traced = [sys.executable, "-X", "importtime", *COMMAND, *arguments]
        done = subprocess.run(traced, input="", capture_output=True, text=True, check=True)
        assert not HEAVY.findall(done.stderr)
        if arguments[0] in (*quick.COMMANDS, "hook"):
            assert not re.search(r"\| +click$", done.stderr, re.MULTILINE)


def test_a_quick_command_that_needs_the_callers_machine_is_run_there(owner, shop):
    afterchat("note", "add", "Port", "-b", "-", stdin="From a pipe")
    afterchat("note", "add", "Host", "--edit", env={"EDITOR": "sh -c 'pwd > $0'", "VISUAL": ""})
    bodies = [note.body.strip() for note in owner.get(refs=["SHOP-N1", "SHOP-N2"]).items]
    assert bodies == ["From a pipe", str(shop)]
    assert owner.list_items(project="SHOP", type="note").total == 2


def test_a_text_that_begins_with_a_dash_is_stored_and_a_wish_for_help_is_not(owner, shop):
    task = owner.task("Pay")
    afterchat("task", "comment", task, "- the hard half")
    afterchat("task", "comment", task, "--agent", "", "- the other half")
    assert afterchat("task", "comment", task, "-h").stdout.startswith("Usage:")
    afterchat("task", "comment", task, "--", "-h")
    assert [entry.text for entry in owner.get(refs=[task]).items[0].entries] == [
        "- the hard half",
        "- the other half",
        "-h",
    ]


@pytest.mark.anyio
async def test_a_chat_that_has_done_a_task_holds_no_large_library(owner, shop):
    owner.update_project(key="SHOP", verify="true")
    task = owner.task("Pay")
    warm.started()
    async with Client(StdioServerParameters(command=COMMAND[0], args=["mcp"], env=dict(os.environ))) as client:
        chat = Chat(client)
        await chat.start_work(task=task)
        commit(shop, "a.py", "The work")
        await chat.create_file(path="a.py")
        await chat.create_note(title="About a", paths=["a.py"])
        await chat.finish_work(outcome="completed", summary="Paid")
        await chat.search(query="paid")

        pid = owner.get_contract(task=task).run.pid
        assert not re.search("pydantic|numpy", Path(f"/proc/{pid}/maps").read_text())


def test_a_repository_that_has_changed_is_read_again(owner, shop, tmp_path):
    other = repository(tmp_path / "other", commit=False)
    git(other, "commit", "--allow-empty", "-m", "Another history")
    assert "No project" in afterchat("task", "add", "Pay", cwd=other, exits=1).stderr
    git(other, "remote", "add", "origin", shop)
    assert afterchat("task", "add", "Pay", cwd=other).stdout.startswith("SHOP-1 created")


@pytest.mark.parametrize("home", ["/home/a", ""])
@pytest.mark.parametrize("chosen", ["/elsewhere", "relative", ""])
def test_the_usual_folders_are_those_of_platformdirs(monkeypatch, home, chosen):
    monkeypatch.delenv("AFTERCHAT_HOME")
    monkeypatch.setenv("HOME", home)
    for kind, folder in (("data", config.home), ("cache", config.cache_folder)):
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", chosen)
        assert str(folder()) == getattr(platformdirs, f"user_{kind}_dir")("afterchat", appauthor=False)
