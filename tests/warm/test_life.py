"""When the warm process starts and ends."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from django.db import connection
from mcp import Client, MCPError, StdioServerParameters

import afterchat as package
from afterchat.background.warm import Upkeep
from afterchat.warm import place
from tests.support import warm
from tests.support.processes import Chat, afterchat, afterchat_json, serving, stdio_chat


def test_it_starts_on_demand_and_stops(owner):
    assert afterchat_json("status")["running"] is False
    first = warm.started()
    afterchat("task", "add", "Pay", "-p", "SHOP")

    shown = afterchat_json("status")
    assert (shown["pid"], shown["calls"], shown["not_used_because"]) == (first.pid, 2, None)
    assert f"pid {first.pid}" in afterchat("status").stdout
    assert afterchat_json("stop") == {"stopped": True, "pid": first.pid}
    assert place.holder() is None
    assert afterchat("stop").stdout == "No warm process is running.\n"
    assert warm.started().pid != first.pid


@pytest.mark.sqlite
def test_status_and_stop_make_no_store(unmade_store):
    assert "not running" in afterchat("status").stdout
    afterchat("stop")
    assert not unmade_store.exists()


@pytest.mark.sqlite
def test_a_setting_turns_it_off(owner):
    off = {"AFTERCHAT_WARM": "off"}
    assert warm.started(env=off) is None
    warm.started()
    afterchat("project", "list", env=off)
    assert warm.calls() == 1
    assert "AFTERCHAT_WARM is off" in afterchat("status", env=off).stdout


@pytest.mark.sqlite
@pytest.mark.anyio
async def test_it_ends_when_idle_but_not_under_a_chat(owner):
    async with stdio_chat(env={"AFTERCHAT_WARM_IDLE": "0"}) as chat:
        await chat.briefing()
        holder = place.holder()
        assert warm.started() == holder
        assert afterchat_json("status")["chats"] == 1
    warm.until_ended(holder)


@pytest.mark.sqlite
def test_a_wrong_idle_time_is_named(owner):
    assert "AFTERCHAT_WARM_IDLE" in afterchat("task", "list", env={"AFTERCHAT_WARM_IDLE": "soon"}, exits=2).stderr


@pytest.mark.sqlite
def test_it_ends_with_its_store(store):
    holder = warm.started()
    shutil.rmtree(store)
    warm.until_ended(holder)
    assert not store.exists()


@pytest.mark.sqlite
@pytest.mark.anyio
async def test_a_chat_begins_no_empty_store_in_place_of_its_own(owner, store):
    async with stdio_chat() as chat:
        await chat.briefing()
        store.rename(store.with_name("moved"))
        with pytest.raises(MCPError, match="is gone"):
            await chat.briefing()
        store.with_name("moved").rename(store)
        assert "SHOP" in await chat.briefing()


@pytest.mark.sqlite
def test_a_deleted_database_is_not_answered_from(unmade_store):
    afterchat("project", "add", "OLD")
    for file in unmade_store.glob("afterchat.db*"):
        file.unlink() if file.is_file() else file.rmdir()
    assert "OLD" not in afterchat("project", "list").stdout


@pytest.mark.sqlite
def test_a_database_that_was_open_is_gone_though_its_file_was_never_seen(owner, store):
    owner.note("Port")
    (store / "afterchat.db").rename(store / "moved.db")
    assert Upkeep().host().store_is_gone()
    (store / "moved.db").rename(store / "afterchat.db")


@pytest.mark.sqlite
def test_the_databases_file_can_be_copied_after_a_stop_and_put_back_under_an_idle_one(unmade_store, tmp_path):
    database, earlier = unmade_store / "afterchat.db", tmp_path / "earlier.db"
    afterchat("project", "add", "KEPT")
    afterchat("stop")
    shutil.copyfile(database, earlier)
    afterchat("project", "add", "LATER")
    holder = place.holder()

    warm.until(lambda: not any("afterchat.db" in one.path for one in psutil.Process(holder.pid).open_files()))
    # A sandbox that may only read needs it.
    assert Path(f"{database}-wal").stat().st_size == 0
    shutil.copyfile(earlier, database)

    listed = afterchat("project", "list").stdout
    assert "KEPT" in listed and "LATER" not in listed
    assert place.holder() == holder


@pytest.mark.sqlite
def test_a_copy_of_the_folder_has_its_own(owner, store, tmp_path):
    original = warm.started()
    connection.close()
    shutil.copytree(store, tmp_path / "copy")
    there = {"AFTERCHAT_HOME": str(tmp_path / "copy")}

    assert afterchat_json("stop", env=there)["stopped"] is False
    afterchat("project", "add", "COPY", env=there)

    assert "COPY" not in afterchat("project", "list").stdout
    assert place.holder() == original


def test_twenty_first_calls_start_one(owner):
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda number: afterchat("task", "add", f"Task {number}", "-p", "SHOP"), range(20)))
    assert owner.list_items(project="SHOP").total == 20
    assert warm.calls() == 20


def test_a_server_takes_its_place(owner):
    first = warm.started()
    with serving("--no-runner"):
        server = warm.until(lambda: (holder := place.holder()) and holder.is_server and holder)
        warm.until_ended(first)
        assert afterchat("note", "add", "Port", "-p", "SHOP").stdout.startswith("SHOP-N1 created")
        assert warm.calls() == 1
        assert "afterchat serve" in afterchat("stop", exits=1).stderr
        assert place.holder() == server
    assert not warm.started().is_server


def test_a_command_prints_nothing_at_the_servers_terminal(owner, codex):
    task = codex.task("A private plan")
    with serving("--no-runner") as server:
        warm.until(lambda: (holder := place.holder()) and holder.is_server)
        assert "A private plan" in afterchat("task", "release", task, exits=1).stdout
        asked = afterchat("question", "Which?", "--task", task, "--wait", 1)
        server.terminate()
        assert "private" not in server.stdout.read()
    assert "is asked" in asked.stderr
    assert owner.list_items(project="SHOP", type="note").total == 1


@pytest.mark.sqlite
def test_a_server_with_other_settings_gives_way(owner):
    with serving("--no-runner", env={"AFTERCHAT_FETCH_HOSTS": "example.test"}):
        warm.until(place.holder)
        assert not warm.started().is_server
        assert warm.calls() == 1


@pytest.mark.sqlite
@pytest.mark.anyio
async def test_an_upgrade_replaces_it_and_the_chat_goes_on(owner, shop, tmp_path):
    installed = tmp_path / "installed/afterchat"
    shutil.copytree(Path(package.__file__).parent, installed)
    environment = os.environ | {"PYTHONPATH": str(installed.parent)}
    program = [sys.executable, "-P", "-m", "afterchat"]
    earlier = warm.started()

    async with Client(StdioServerParameters(command=program[0], args=[*program[1:], "mcp"], env=environment)) as client:
        chat = Chat(client)
        await chat.create_task(title="Pay")
        await chat.start_work(task="SHOP-1", scope=["a.py"])
        warm.until_ended(earlier)
        (installed / "__init__.py").write_text('__version__ = "99.0.0"\n')
        subprocess.run([*program, "task", "list"], env=environment, check=True, capture_output=True)
        upgraded = place.holder()
        assert upgraded.version == "99.0.0"

        # Another chat of this agent would be refused.
        assert "b.py" in await chat.start_work(task="SHOP-1", scope=["b.py"])
        assert warm.calls() > 1

    # An older installation answers for itself.
    assert "SHOP-1" in afterchat("task", "list").stdout
    assert place.holder() == upgraded


def test_only_living_ones_that_were_used_later_count_against_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own, later, killed = paths = [Path(name) for name in ("own", "later", "killed")]
    with socket.socket(socket.AF_UNIX) as ours, socket.socket(socket.AF_UNIX) as theirs:
        with socket.socket(socket.AF_UNIX) as closed:
            for used_at, (listener, path) in enumerate(zip((ours, theirs, closed), paths, strict=True)):
                listener.bind(str(path))
                listener.listen()
                os.utime(path, (0, used_at))
        assert [place.used_since(own, 2), place.used_since(own, 1), place.used_since(later, 1)] == [False, True, False]
    assert not killed.exists()
