from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from afterchat import background
from afterchat.ops.notifications import sending
from afterchat.ops.notifications.sending import Wait
from afterchat.store.models import Channel
from tests.support.inbox import Inbox, running, take
from tests.support.processes import afterchat, serving


def seconds_later(seconds):
    return time_machine.travel(timezone.now() + timedelta(seconds=seconds))


def refs(letter):
    return [one["ref"] for one in letter.message["items"]]


def test_a_burst_is_one_short_message(owner, codex):
    owner.add_channel(command="exit 0")
    for number in range(12):
        codex.note(f"Question {number} " + "word " * 90, kind="question")
    assert take(at_once=False) is Wait.BURST_GOES_ON
    with seconds_later(6):
        message = take(at_once=False).message
    assert (message["title"], len(message["items"])) == ("Afterchat: 12 questions", 12)
    assert message["body"].endswith("And 4 more: http://127.0.0.1:8740/")
    assert len(message["body"]) < 2000


def test_a_failure_is_retried_later_and_later(owner, codex, tmp_path):
    owner.add_channel(command=f"cd {tmp_path / 'up'}")
    asked = codex.note("Why?", kind="question")
    assert not sending.send(take())
    assert take() is Wait.RETRY_LATER
    with seconds_later(11):
        assert not sending.send(take())
    with seconds_later(22):
        assert take() is Wait.RETRY_LATER
    (tmp_path / "up").mkdir()
    with seconds_later(33):
        letter = take()
        assert refs(letter) == [asked]
        assert sending.send(letter)
    assert take() is Wait.NOTHING_NEW
    assert owner.list_channels().channels[0].error is None


def test_of_two_senders_only_one_gets_the_message(owner, codex):
    owner.add_channel(command="exit 0")
    codex.note("Why?", kind="question")
    before_the_lease, before_the_record = Channel.objects.get(), Channel.objects.get()
    letter = take()
    assert take() is sending.take(before_the_lease, at_once=True) is Wait.BEING_SENT
    assert sending.send(letter)
    assert sending.take(before_the_record, at_once=True) is Wait.BEING_SENT
    assert take() is Wait.NOTHING_NEW


def test_what_a_killed_sender_had_taken_is_sent_by_the_next(owner, codex):
    owner.add_channel(command="exit 0")
    asked = codex.note("Why?", kind="question")
    take()
    with seconds_later(61):
        assert refs(take()) == [asked]


def test_a_process_sends_at_once_as_it_ends(owner, codex, inbox):
    owner.add_channel(url=inbox.url)
    with background.notifying(), background.notifying():
        codex.note("Why?", kind="question")
    assert inbox.requests.qsize() == 1
    assert take() is Wait.NOTHING_NEW


def test_nothing_is_sent_for_a_servers_store(owner, codex, inbox, monkeypatch):
    owner.add_channel(url=inbox.url)
    codex.note("Why?", kind="question")
    monkeypatch.setenv("AFTERCHAT_URL", f"http://{inbox.host}")
    with background.notifying():
        pass
    assert inbox.requests.empty()


def test_a_channel_that_hangs_holds_up_no_other_and_no_write(owner, codex, inbox, monkeypatch):
    monkeypatch.setattr("afterchat.domain.limits.NOTIFY_QUIET_S", 0)
    with running(Inbox()) as hanging:
        hanging.may_answer.clear()
        owner.add_channel(url=hanging.url), owner.add_channel(url=inbox.url)
        with background.notifying():
            for title in ("Why?", "When?"):
                codex.note(title, kind="question")
                assert [one["text"] for one in inbox.next().json["items"]] == [title]
            assert Channel.objects.get(pk=1).sent_at is None
            hanging.may_answer.set()
        assert [hanging.next().json["items"][0]["text"] for _ in range(2)] == ["Why?", "When?"]


@pytest.mark.sqlite
def test_a_server_takes_channels_from_afar_and_sends(owner, codex, inbox):
    token = owner.issue_token().token
    with serving("--no-runner") as server:
        remote = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": token}
        afterchat("notify", "add", "--as-owner", stdin=f"{inbox.url}\n", env=remote)
        afterchat("notify", "add", "--as-owner", "--command", "exit 0", env=remote, exits=1)
        codex.note("Why?", kind="question")
        assert inbox.next().json["url"] == f"{server.url}/r/SHOP-N1?notified=question#slip-SHOP-N1"


@pytest.mark.warm
@pytest.mark.sqlite
def test_the_warm_process_stays_until_it_has_sent(owner, codex, inbox):
    owner.add_channel(url=inbox.url)
    asking = ("note", "add", "Why?", "--kind", "question", "--project", "SHOP")
    afterchat(*asking, env={"AFTERCHAT_AGENT": "codex", "AFTERCHAT_WARM_IDLE": "0.5"})
    assert inbox.next().json["title"] == "Afterchat: codex asks SHOP-N1"
