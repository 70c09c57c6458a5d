"""Adding channels, what reaches each kind of service, and the rules for other people's addresses."""

import json
from dataclasses import replace

import pytest

from afterchat import config
from afterchat.ops.notifications import sending
from afterchat.store import sealing
from afterchat.store.models import Channel, EventStrings, Receipt
from tests.support.copies import another_store, command
from tests.support.inbox import Inbox, MailServer, running, take, told
from tests.support.processes import python
from tests.support.work import script

HOSTILE = "@everyone <!channel> <@U123> [pay](https://example.com) <b>*now*</b>\nBcc: other@example.com"


def error_of(person, number=None):
    return person.try_channels(channel=number).channels[0].error


def test_a_webhook_gets_json_and_its_address_shows_nowhere(owner, inbox):
    shown = [owner.text("add_channel", url=inbox.url), owner.text("try_channels")]
    request = inbox.next()
    assert (request.path, request.json["title"]) == ("/hook/s3cret-path?key=s3cret-key", "Afterchat: A test")
    inbox.status = 500
    shown += [owner.text(name) for name in ("try_channels", "list_channels", "diagnose", "history")]
    assert "Channel 1 (webhook): failed: the service answered 500." in shown
    assert all("the service answered 500" in text for text in shown[2:5])
    shown.append(owner.refused("add_channel", url=inbox.url))
    assert shown[-1] == "You have already added that, as channel 1."
    stored = [list(table.objects.values()) for table in (Channel, EventStrings, Receipt)]
    assert "s3cret" not in repr([shown, stored])


def test_a_command_gets_json_on_its_input(owner, codex, tmp_path):
    owner.add_channel(command=script(f"import sys; open({str(tmp_path / 'got')!r}, 'w').write(sys.stdin.read())"))
    codex.note("Why $(exit 1)?", kind="question")
    assert sending.send(take())
    assert json.loads((tmp_path / "got").read_text())["items"][0]["text"] == "Why $(exit 1)?"


def test_a_command_that_fails_or_hangs_says_so(owner, monkeypatch):
    owner.add_channel(command="echo s3cret >&2; exit 3")
    assert error_of(owner, 1) == "the command ended with exit code 3"
    monkeypatch.setattr("afterchat.domain.limits.NOTIFY_SEND_S", 0.2)
    owner.add_channel(command=script("import time; time.sleep(600)"))
    assert error_of(owner, 2) == "it did not finish within 0.2 seconds"


def test_who_may_add_what(owner, codex):
    assert "Only a person may add a channel" in codex.refused("add_channel", url="ntfy://topic")
    assert "Only the owner" in owner.new_person("ann").refused("add_channel", command="exit 0")
    owner.caller = replace(owner.caller, server="http://127.0.0.1:8740")
    assert "added only there" in owner.refused("add_channel", command="exit 0")
    owner.caller = replace(owner.caller, server=None, consent=None)
    assert "--as-owner" in owner.refused("add_channel", command="exit 0")


def test_channels_are_their_persons_alone_and_go_with_them(owner):
    ann = owner.new_person("ann")
    ann.add_channel(url="https://hooks.invalid/ann")
    assert owner.list_channels().channels == []
    assert owner.refused("remove_channel", channel=1) == "You have no channel 1. You have: none."
    owner.revoke_user(name="ann")
    assert not Channel.objects.exists()


def test_a_wrong_address_is_refused_without_being_quoted(owner):
    message = owner.refused("add_channel", url="ntfy.sh/s3cret")
    assert "ntfys://ntfy.sh/TOPIC" in message
    assert "s3cret" not in message + owner.refused("remove_channel", channel="ntfy://s3cret")


def test_ntfy_gets_the_text_as_it_is_and_an_error_hides_the_topic(owner, codex, inbox):
    assert owner.add_channel(url=f"ntfy://{inbox.host}/s3cret?mode=private").channel.label == "ntfy"
    codex.note("Why?", kind="question", body=HOSTILE)
    inbox.status = 403
    assert not sending.send(take())
    sent = inbox.next().json
    assert (sent["topic"], sent["title"]) == ("s3cret", "Afterchat: codex asks SHOP-N1")
    assert sent["message"].splitlines()[0] == "Why? " + HOSTILE.replace("\n", " ")
    assert owner.list_channels().channels[0].error == "the service answered 403"


def test_mail_is_plain_text_with_no_header_of_a_users(owner, codex):
    with running(MailServer()) as server:
        place = f"127.0.0.1:{server.server_address[1]}"
        owner.add_channel(url=f"mailto://{place}?from=afterchat@example.com&to=me@example.com")
        codex.note("Why?", kind="question", body=HOSTILE)
        assert sending.send(take())
    mail = server.mails.get_nowait()
    assert (mail["Subject"], mail["Bcc"]) == ("Afterchat: codex asks SHOP-N1", None)
    assert mail.get_content_type() == "text/plain"
    assert "<b>*now*</b> Bcc: other@example.com" in mail.get_content()


@pytest.mark.sqlite
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_text_stays_text_in_chat_services(owner, codex, monkeypatch):
    """Their hosts are fixed, so the requests are caught before they leave."""
    import requests

    from afterchat.content.notifying import services

    def caught(session, request, **how):
        bodies.append(json.dumps(json.loads(request.body), ensure_ascii=False))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.Session, "send", caught)
    owner.add_channel(command="exit 0")
    codex.note("Why?", kind="question", body=HOSTILE)
    message = take().message
    bodies = []
    for url in (
        "https://hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "tgram://123456789:abcdefg_hijklmnop/100",
        f"discord://{'1' * 18}/{'t' * 64}",
        "mmosts://chat.invalid/3ccdd113474722377935511fc85d3dd4",
    ):
        services.find(url, is_owners=False).send(message)
    assert len(bodies) == 4
    for body in bodies:
        assert "/r/SHOP-N1?notified=question#slip-SHOP-N1" in body
        assert not any(markup in body for markup in ("@everyone", "<!channel", "<@U", "](https", "<b>*now")), body


def test_others_cannot_use_local_services_or_files(owner, inbox):
    ann = owner.new_person("ann")
    assert "only the owner" in ann.refused("add_channel", url="syslog://")
    assert "only the owner" in ann.refused("add_channel", url=f"discord://{'1' * 18}/{'t' * 64}?Template=mine.json")
    assert "only the owner" in ann.refused("add_channel", url="tgram://123456789:abcdefg/100?%20template=mine.json")
    assert "AFTERCHAT_FETCH_HOSTS" in ann.refused("add_channel", url=inbox.url)


def test_others_addresses_are_checked_each_time_that_they_are_used(owner, inbox, monkeypatch, tmp_path):
    ann = owner.new_person("ann")
    (tmp_path / ".netrc").write_text("machine localhost login owner password s3cret")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AFTERCHAT_FETCH_HOSTS", f"localhost:{inbox.server_port}")
    ann.add_channel(url=f"json://localhost:{inbox.server_port}/hook")
    ann.add_channel(url=f"http://localhost:{inbox.server_port}/hook")
    assert [one.error for one in ann.try_channels().channels] == [None, None]
    assert [inbox.next().headers["Authorization"] for _ in range(2)] == [None, None]
    monkeypatch.delenv("AFTERCHAT_FETCH_HOSTS")
    assert all("does not lead to a public address" in one.error for one in ann.try_channels().channels)
    assert inbox.requests.empty()


def test_a_redirect_is_not_followed(owner, inbox):
    with running(Inbox()) as other:
        inbox.status, inbox.redirects_to = 307, other.url
        owner.add_channel(url=f"json://{inbox.host}/hook")
        owner.add_channel(url=inbox.url)
        assert all("answered 307, a redirect" in one.error for one in owner.try_channels().channels)
        assert other.requests.empty()


@pytest.mark.sqlite
def test_the_guard_judges_where_a_name_leads_at_that_moment(inbox):
    code = f"""
import socket, sys
from afterchat.content.notifying import guard
socket.getaddrinfo = lambda host, port, *rest: [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]
guard.allow_only_public_hosts(["allowed.invalid"])
socket.create_connection(("allowed.invalid", {inbox.server_port})).close()
try:
    socket.create_connection(("rebound.invalid", {inbox.server_port}))
except guard.NotPublic:
    sys.exit(7)
"""
    assert python(code, cold=True).wait() == 7


def test_a_new_key_keeps_a_channel_and_a_lost_one_removes_it(owner):
    owner.add_channel(command="exit 0")
    owner.rotate_key(), owner.rotate_key()
    assert sealing.unseal(Channel.objects.get().sealed) == b"exit 0"
    config.key_file().unlink()
    assert "lacks the store's key" in error_of(owner)
    owner.rotate_key(lost=True)
    assert not Channel.objects.exists()


@pytest.mark.sqlite
def test_a_restore_brings_back_no_command_and_nothing_removed(owner, inbox, tmp_path):
    owner.add_channel(command="exit 0")
    owner.add_channel(url=inbox.url), owner.add_channel(url=f"{inbox.url}2")
    command("backup", tmp_path / "copy.zip")
    owner.remove_channel(channel=2)
    said = command("restore", tmp_path / "copy.zip", "--as-owner")
    assert "never restored" in said
    assert [one.number for one in owner.list_channels().channels] == [3]


def test_an_export_has_no_channel_and_its_merge_tells_nothing(owner, codex, stores, tmp_path):
    owner.add_channel(command="exit 0")
    with another_store(stores, tmp_path / "other"):
        owner.create_project(key="DOCK")
        owner.add_channel(command="exit 1")
        owner.note("Why?", kind="question", project="DOCK")
        command("export", tmp_path / "export", "--as-owner")
    assert not list((tmp_path / "export").rglob("*channel*"))
    command("import", tmp_path / "export", "--as-owner")
    assert owner.read("DOCK-N1").kind == "question"
    assert told() == []
