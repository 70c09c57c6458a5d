"""A call is answered, and its write is made once, whatever becomes of the warm process."""

import json
import os
import signal
import subprocess

import pytest
from click.testing import CliRunner

from afterchat.cli import top
from afterchat.local import git
from afterchat.store.ledger import writing
from afterchat.system import liveness, turns
from afterchat.warm import client, place, sides
from afterchat.warm.channel import Broken, Channel
from tests.support import warm
from tests.support.processes import FORKED_COMMAND, afterchat, afterchat_json, serving, stdio_chat
from tests.support.work import commit


def command(*arguments):
    done = CliRunner().invoke(top.afterchat, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture
def losing_answers(monkeypatch):
    """The warm process is killed just as it has sent each call's first answer, which is lost."""
    receive = Channel.receive_value
    lost = []

    def receive_or_lose(channel):
        kind, value = receive(channel)
        if kind == "return" and channel.side == "caller":
            lost.append(value)
            if len(lost) % 2:
                warm.kill()
                raise Broken
        return kind, value

    monkeypatch.setattr(Channel, "receive_value", receive_or_lose)
    return lost


def kinds_of_events(owner, ref):
    return [event.kind for event in owner.history(ref=ref).events]


def test_a_write_whose_answer_is_lost_is_made_once(owner, shop, losing_answers):
    note = owner.note("Log", body="Start")
    command("note", "append", note, "More")
    assert command("task", "add", "Later", "--not-before", "7d").startswith("SHOP-1 created")

    assert len(losing_answers) == 4
    assert owner.get(refs=[note]).items[0].body == "Start\nMore"
    assert owner.list_items(project="SHOP", type="task").total == 1


def test_steps_of_work_whose_answers_are_lost_are_made_once(owner, shop, losing_answers):
    owner.update_project(key="SHOP", verify="echo checked")
    first, second = owner.task("First"), owner.task("Second")

    assert command("start").startswith(f"{first} is yours")
    command("handover", "Half done", "--next", "The rest")
    command("start", first)
    commit(shop, "a.py", "The work")
    assert "done" in command("finish", "-m", "All done")

    steps = ["task_started", "handover", "task_started", "task_finished"]
    assert [kind for kind in kinds_of_events(owner, first) if kind in (*steps, "finish_refused")] == steps
    assert kinds_of_events(owner, second) == ["task_created"]
    assert owner.list_items(project="SHOP", type="file").total == 1


@pytest.mark.sqlite
def test_a_refusal_whose_answer_is_lost_is_logged_once(owner, shop, monkeypatch):
    owner.update_project(key="SHOP", verify="false")
    task = owner.task("Pay")
    command("start", task)
    commit(shop, "a.py", "The work")
    receive = Channel.receive_value
    refusals = []

    def receive_or_lose(channel):
        kind, value = receive(channel)
        if "is not finished" in str(value):
            refusals.append(value)
            if len(refusals) == 1:
                warm.kill()
                raise Broken
        return kind, value

    monkeypatch.setattr(Channel, "receive_value", receive_or_lose)
    done = CliRunner().invoke(top.afterchat, ["finish", "-m", "All done"], catch_exceptions=False)

    assert "the refusal is logged" in done.output
    assert len(refusals) == 2
    assert kinds_of_events(owner, task).count("finish_refused") == 1


def test_a_briefing_that_is_made_again_has_the_same_news(owner, codex, shop, monkeypatch):
    codex.briefing(project="SHOP")
    task = owner.task("Pay")
    afterchat("start", task)
    afterchat("handover", "Half done", "--next", "The rest")
    afterchat("note", "add", "Port 9000")
    first = place.holder()

    def kill_once(folder, *arguments):
        if arguments[0] == "status" and place.holder() == first:
            warm.kill()
        return git.run(folder, *arguments)

    def news():
        sections = json.loads(command("briefing", "--agent", "codex", "--json"))["sections"]
        return [item["title"] for one in sections if one["name"] == "changes" for item in one["items"]]

    # It is asked when the briefing has been made, for how git has moved since the handover.
    monkeypatch.setitem(sides._marked, ("caller", "afterchat.local.git:run"), kill_once)
    assert "Port 9000" in news()
    assert place.holder() != first
    assert news() == []


@pytest.mark.sqlite
def test_an_interrupted_command_writes_nothing_later(owner, store):
    note = owner.note("Log", body="Start")
    warm.started()
    with writing(owner.caller):
        appending = subprocess.Popen([*FORKED_COMMAND, "note", "append", note, "More"], stderr=subprocess.DEVNULL)
        warm.until(lambda: turns.waiting_in(store / "afterchat.db-queue"))
        appending.send_signal(signal.SIGINT)
        appending.wait()
    afterchat("stop")
    assert owner.get(refs=[note]).items[0].body == "Start"


@pytest.mark.sqlite
def test_a_line_that_gets_no_reply_holds_nothing_up(owner):
    odd = '{"jsonrpc": "2.0", "id": 9, "method": "ping", "error": {"code": 1, "message": "x"}}'
    notice = '{"jsonrpc": "2.0", "id": null, "method": "notifications/initialized"}'
    answers = afterchat("mcp", stdin=f'{odd}\n{notice}\nwords\n{{"jsonrpc": "2.0", "id": 1, "method": "ping"}}').stdout
    assert json.loads(answers) == {"jsonrpc": "2.0", "id": 1, "result": {}}


@pytest.mark.sqlite
@pytest.mark.anyio
async def test_a_chat_outlives_it(owner, shop):
    async with stdio_chat() as chat:
        await chat.create_note(title="Before")
        first = place.holder()
        warm.kill()
        await chat.create_note(title="After a kill")
        afterchat("stop")
        await chat.create_note(title="After a stop")
        afterchat("stop")
        warm.freeze(warm.started())
        await chat.create_note(title="After a hang")

        assert place.holder() not in (first, None)
        assert afterchat_json("status")["chats"] == 1
    assert owner.list_items(project="SHOP", type="note").total == 4


def frozen_after_the_call_is_sent(monkeypatch, holder):
    monkeypatch.setattr(client, "SILENCE_S", 0.2)
    call = Channel.call

    def freeze_and_call(channel, *arguments):
        monkeypatch.setattr(Channel, "call", call)
        warm.freeze(holder)
        return call(channel, *arguments)

    monkeypatch.setattr(Channel, "call", freeze_and_call)


@pytest.mark.sqlite
def test_a_hung_one_is_replaced(owner, shop):
    hung = warm.started()
    warm.freeze(hung)
    assert "SHOP" in afterchat("hook", "session-start").stdout
    assert not liveness.is_running(hung.process)
    assert place.holder()


@pytest.mark.sqlite
def test_a_hung_one_can_be_stopped(owner):
    hung = warm.started()
    warm.freeze(hung)
    assert afterchat_json("stop")["stopped"]
    assert not liveness.is_running(hung.process)


def test_a_hung_server_is_spared_and_writes_nothing_twice(owner, monkeypatch):
    note = owner.note("Log", body="Start")
    with serving("--no-runner"):
        server = warm.until(place.holder)
        frozen_after_the_call_is_sent(monkeypatch, server)
        try:
            command("note", "append", note, "More")
        finally:
            os.kill(server.pid, signal.SIGCONT)
        warm.until(lambda: warm.calls() == 1)
    assert owner.get(refs=[note]).items[0].body == "Start\nMore"


@pytest.mark.sqlite
def test_a_slow_call_is_not_taken_for_a_hung_one(owner, shop, monkeypatch):
    holder = warm.started()
    monkeypatch.setattr(client, "SILENCE_S", 0.5)
    mark = owner.wait_for_change().mark
    command("call", "wait_for_change", f'{{"after": "{mark}", "wait_s": 1.5}}')
    assert place.holder() == holder


@pytest.mark.sqlite
def test_a_caller_with_other_settings_answers_by_its_own(owner, endpoint):
    owner.note("Port 9000")
    holder = warm.started()
    words_only = {"AFTERCHAT_EMBEDDINGS": "off"}

    assert "SHOP-N1" in afterchat("search", "port", env=words_only).stdout

    assert (place.holder(), warm.calls()) == (holder, 1)
    assert "it has another AFTERCHAT_EMBEDDINGS" in afterchat("status", env=words_only).stdout


@pytest.mark.sqlite
@pytest.mark.parametrize("obstacle", ["no sockets", "a folder for a lock", "it cannot start"])
def test_out_of_reach_a_caller_answers_for_itself(owner, monkeypatch, obstacle):
    if obstacle == "no sockets":
        monkeypatch.setattr(client.sockets, "ARE_THERE", False)
    elif obstacle == "a folder for a lock":
        place.lock_file().mkdir()
    else:
        monkeypatch.setenv("PYTHONHOME", "/nowhere")
    assert command("task", "add", "Pay", "-p", "SHOP").startswith("SHOP-1 created")
    assert place.holder() is None
