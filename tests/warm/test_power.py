"""The warm process does for a caller only what the caller could have done."""

import json
import os
import shutil
import socket
import stat
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from afterchat.system import sockets
from afterchat.warm import client, codec, place
from afterchat.warm.channel import Channel, Failed
from tests.support import warm
from tests.support.processes import COMMAND, afterchat, afterchat_json, needs, serving, stdio_chat
from tests.support.work import commit

pytestmark = pytest.mark.sqlite


def socket_path():
    with place.lock_file().open() as lock:
        return place.socket_path(lock.fileno())


@contextmanager
def greeted(proof):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(socket_path()))
        channel = Channel(connection, "caller", lambda silences: True)
        channel.send(client.greeting(), [proof.fileno()] if proof else [])
        yield channel, channel.receive()[0]["verdict"]


def test_its_socket_is_private(owner):
    warm.started()
    assert stat.S_IMODE(socket_path().stat().st_mode) == 0o600
    assert stat.S_IMODE(socket_path().parent.stat().st_mode) == 0o700


def test_a_folder_that_others_may_enter_is_not_used(monkeypatch, tmp_path):
    tmp_path.chmod(0o755)
    monkeypatch.setattr(sockets, "Path", lambda _: tmp_path)
    with pytest.raises(PermissionError):
        sockets.private_folder()


def test_a_caller_must_show_that_it_may_write(owner, tmp_path):
    warm.started()
    lock = place.lock_file()
    with lock.open("r") as read_only, (tmp_path / "other").open("w+") as other, lock.open("r+") as writable:
        for proof, expected in (
            (None, "declined"),
            (read_only, "declined"),
            (other, "declined"),
            (writable, "welcome"),
        ):
            with greeted(proof) as (_, verdict):
                assert verdict == expected


@pytest.mark.parametrize("name", ["os:getcwd", "afterchat.local.git:here", "afterchat.cli.answers:caller_for"])
def test_only_marked_functions_can_be_called(owner, name):
    warm.started()
    with place.lock_file().open("r+") as proof, greeted(proof) as (channel, _), pytest.raises(Failed, match="Error"):
        channel.call(name, (), {})


@pytest.mark.parametrize("name", ["subprocess:Popen", "afterchat.local.git:socket.socket", "afterchat.local.git:run"])
def test_only_our_records_can_be_built(name):
    with pytest.raises((LookupError, ValueError, TypeError)):
        codec.decode(["object", name, {"args": "true"}], [])


def in_a_sandbox(*options):
    bwrap = needs(shutil.which("bwrap"), "bubblewrap")
    command = [bwrap, "--dev-bind", "/", "/", *map(str, options), *COMMAND, "task", "add", "Pay", "-p", "SHOP"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CODEX_THREAD_ID": "1"})


def test_a_sandbox_with_a_read_only_store_is_sent_to_the_tools(owner, store):
    warm.started()
    refused = in_a_sandbox("--ro-bind", store, store)
    assert "MCP tools" in refused.stderr and "copy" not in refused.stderr
    assert (owner.list_items(project="SHOP").total, warm.calls()) == (0, 1)


def test_a_sandbox_with_no_network_borrows_none(owner, shop):
    warm.started()
    assert in_a_sandbox("--unshare-net").stdout.startswith("SHOP-1 created")
    assert warm.calls() == 1


def test_a_first_callers_limits_bind_no_other(owner):
    limited = ["sh", "-c", 'ulimit -f 4000; exec "$0" project list', *COMMAND]
    subprocess.run(limited, check=True, capture_output=True)
    first = place.holder()
    assert warm.started() != first
    subprocess.run(limited, check=True, capture_output=True)
    assert warm.calls() == 1


def test_one_that_a_sandbox_has_started_gives_way(owner, shop):
    in_a_sandbox("--unshare-net")
    first = place.holder()
    assert first and warm.started() != first


def test_files_that_settings_name_are_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ca.pem").touch()
    monkeypatch.setenv("AFTERCHAT_DATABASE_URL", "postgresql://db/shop")
    for name in ("SSL_CERT_FILE", "PGSSLROOTCERT"):
        monkeypatch.setenv(name, "ca.pem")
        assert client.sameness.environment()[name] == str(tmp_path / "ca.pem")
    assert not client.sameness.names_a_relative_file()
    monkeypatch.setenv("AFTERCHAT_DATABASE_URL", "postgresql://db/shop?sslrootcert=ca.pem")
    assert client.sameness.names_a_relative_file()


def test_it_keeps_nothing_of_its_first_caller(owner, codex, shop):
    afterchat("task", "add", "First", env={"AFTERCHAT_AGENT": "codex", "GITHUB_TOKEN": "the first caller's"})
    process = psutil.Process(place.holder().pid)
    afterchat("task", "add", "Second")

    assert [event.actor for event in owner.history(event=["task_created"]).events] == ["codex", "owner"]
    assert process.cwd() == "/"
    assert not {"AFTERCHAT_AGENT", "GITHUB_TOKEN"} & client.sameness.environment().keys()


@pytest.mark.anyio
async def test_git_and_the_verify_command_are_the_callers(owner, shop, tmp_path):
    owner.update_project(key="SHOP", verify='test "$WHOSE" = chat')
    task = owner.task("Pay")
    runs = tmp_path / "runs"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").write_text(f'#!/bin/sh\necho "$WHOSE" >>{runs}\nexec {shutil.which("git")} "$@"\n')
    (tmp_path / "bin/git").chmod(0o755)
    spying = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    warm.started(env=spying | {"WHOSE": "first"})
    runs.unlink()

    async with stdio_chat(env=spying | {"WHOSE": "chat"}) as chat:
        await chat.start_work(task=task)
        commit(shop, "a.py", "The work")
        assert "SHOP-F1" in await chat.create_file(path="a.py")
        await chat.create_note(title="About a", paths=["a.py"])
        assert "done" in await chat.finish_work(outcome="completed", summary="Paid")
        await chat.briefing()

    assert set(runs.read_text().splitlines()) == {"chat"}


def test_times_are_in_each_callers_zone(owner):
    afterchat("project", "list", env={"TZ": "America/New_York"})
    for zone, offset in (("Asia/Shanghai", "+0800"), ("XXX-3", "+0300")):
        assert f"UTC{offset}" in afterchat("history", "-p", "SHOP", env={"TZ": zone}).stdout
    later = afterchat_json("task", "add", "X", "-p", "SHOP", "--not-before", "2999-01-01", env={"TZ": "Asia/Shanghai"})
    assert later["not_before"].startswith("2998-12-31T16:00")
    # The zone that only the C library can read was answered by its caller.
    assert warm.calls() == 3


def test_a_servers_callers_share_one_and_keep_their_tokens(owner, tmp_path):
    tokens = {name: owner.add_agent(name=name, write=["SHOP"]).token for name in ("ada", "bob")}
    with serving("--no-runner") as server:
        remote = {"AFTERCHAT_URL": server.url, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        for name, token in tokens.items():
            afterchat("task", "add", name, "-p", "SHOP", env=remote | {"AFTERCHAT_TOKEN": token})
        assert "AFTERCHAT_TOKEN" in afterchat("task", "list", env=remote, exits=1).stderr
        assert afterchat_json("status", env=remote)["calls"] == 3

    assert [event.actor for event in owner.history(event=["task_created"]).events] == ["ada", "bob"]
    [lock] = Path(tmp_path, "cache").rglob("*.lock")
    assert not any(token in json.dumps(lock.read_text()) for token in tokens.values())
