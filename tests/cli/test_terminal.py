import os
import re
import subprocess
from contextlib import suppress

import pytest

from tests.support.processes import COMMAND, git, repository

pty = pytest.importorskip("pty")
pytestmark = [pytest.mark.sqlite, pytest.mark.warm]


def at_terminal(*arguments, typed=b"", variables=None):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {
        "TERM": "xterm",
        "COLUMNS": "100",
    }
    env |= variables or {}
    with subprocess.Popen([*COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        os.write(ours, typed)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    return screen.decode()


def test_a_terminal_gets_a_coloured_table_in_which_text_stays_text(owner):
    owner.task("[red]Plain[/red] \x1b]0;owned\x07", priority="urgent")
    for command in (["task", "list"], ["show", "SHOP-1"], ["search", "plain"], ["history"], ["briefing"]):
        screen = at_terminal(*command)
        assert "\x1b[36mSHOP-1" in screen
        assert "[red]Plain[/red]" in screen
        assert "\x1b]" not in screen
    assert re.search("Ref.*Status.*Priority.*Title", at_terminal("task", "list"))


def test_init_offers_to_record_the_address_of_an_older_project(owner, tmp_path, monkeypatch):
    monkeypatch.chdir(shop := repository(tmp_path / "shop"))
    git(shop, "remote", "add", "origin", "https://ann:hunter2@git.example/shop.git")
    assert "project set SHOP --repository" in at_terminal("init", "SHOP", typed=b"n\nn\n")
    assert not owner.read("SHOP").policy.repository
    # The second answer is for any client that this machine has.
    at_terminal("init", typed=b"y\nn\n")
    assert owner.read("SHOP").policy.repository == "https://git.example/shop.git"


def test_a_table_names_the_teams_server(owner, tmp_path, monkeypatch):
    monkeypatch.chdir(shop := repository(tmp_path / "shop"))
    (shop / ".afterchat.toml").write_text('server = "https://memory.example.com"')
    owner.task()
    assert "https://memory.example.com" in at_terminal("task", "list")


def test_a_person_is_asked_before_a_purge(owner):
    ref = owner.task()
    assert "cannot be undone" in at_terminal("purge", ref, typed=b"n\n")
    assert not owner.read(ref).purged
    at_terminal("purge", ref, typed=b"y\n")
    assert owner.read(ref).purged


def test_an_import_shows_its_progress(owner, tmp_path):
    (tmp_path / "backlog").write_text('{"id": "a-1", "title": "One", "status": "open"}\n')
    assert "100%" in at_terminal("import", str(tmp_path / "backlog"), "-p", "SHOP")


def test_a_person_is_asked_before_a_judgement(owner):
    pin = ("note", "add", "Use tabs", "-p", "SHOP", "--tier", "pinned")
    assert "change the pinned notes" in at_terminal(*pin, typed=b"n\n")
    assert owner.listed(type="note") == []
    at_terminal(*pin, typed=b"y\n")
    assert owner.read("SHOP-N1").tier == "pinned"


def test_a_terminal_in_a_clients_shell_is_no_person(owner):
    ref = owner.task()
    screen = at_terminal("purge", ref, typed=b"y\n", variables={"GEMINI_CLI": "1"})
    assert "Ask your person" in screen
    assert not owner.read(ref).purged


def test_a_persons_own_terminal_in_an_editor_stays_theirs(owner):
    editors = {"TERM_PROGRAM": "vscode", "CURSOR_TRACE_ID": "1", "CLAUDECODE": "1", "OPENCODE": "1"}
    at_terminal("note", "add", "Mine", "-p", "SHOP", variables=editors)
    assert owner.read("SHOP-N1").created_by == "owner"


def test_a_terminal_in_the_c_locale_gets_letters_and_not_their_codes(owner):
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    assert "Řím" in at_terminal("show", owner.task("Řím"), variables=locale)
