"""A signed link works only while the token, app or session that it was made under does."""

import re

import pytest
from django.utils import timezone

from afterchat.store.models import Token
from tests.support.cast import Actor
from tests.support.processes import http, serving
from tests.support.signing_in import App, browser
from tests.support.tokens import GITHUB


@pytest.fixture
def server(codex):
    codex.file("words")
    with serving("--no-runner") as server:
        yield server


def statuses(server, *links):
    with http(server.url) as stranger:
        return [
            (stranger.put(one, content=b"x") if "/uploads/" in one else stranger.get(one)).status_code for one in links
        ]


def by_api(server, token):
    with http(server.url, token) as client:
        return client.post("/api/sign_download", json={"ref": "SHOP-F1"}).json()["url"]


def by_mcp(server, token):
    """The link that a model is given in place of reading its path."""
    params = {"name": "create_file", "arguments": {"project": "SHOP", "path": "/a.log"}}
    with http(server.url, token) as client:
        answer = client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return re.search(r"/api/uploads/[\w.%-]+", answer.text)[0]


def test_a_link_dies_with_a_token_that_is_replaced_revoked_or_expired(server, codex, owner):
    for end in (
        lambda: owner.issue_token(name="codex"),
        lambda: owner.revoke_token(name="codex"),
        lambda: Token.objects.update(expires_at=timezone.now()),
    ):
        token = owner.issue_token(name="codex").token
        links = by_api(server, token), by_mcp(server, token), codex.sign_download(ref="SHOP-F1").url
        assert max(statuses(server, *links)) < 300
        end()
        assert statuses(server, *links) == [401, 401, 401]


def test_a_link_that_a_persons_token_made_for_their_agent_dies_with_that_token(server, owner):
    with http(server.url, owner.issue_token().token) as client:
        said = {"agent": "codex", "arguments": {"ref": "SHOP-F1"}}
        link = client.post("/api/remote/sign_download", json=said).json()["url"]
    assert statuses(server, link) == [200]
    owner.revoke_token()
    assert statuses(server, link) == [401]


def test_a_link_outlasts_its_apps_refresh_and_dies_when_the_app_signs_out(server, owner):
    app = App(server)
    with browser(server, owner) as person:
        tokens, other = (app.connect(person, {"write": "SHOP"}) for _ in range(2))
    link, others = by_mcp(server, tokens["access_token"]), by_mcp(server, other["access_token"])
    tokens = app.refresh(tokens)
    assert statuses(server, link) == [201]
    app.post("/oauth/revoke", data={"client_id": app.client_id, "token": tokens["refresh_token"]})
    assert statuses(server, link, others) == [401, 200]
    owner.revoke_token(name="app")
    assert statuses(server, others) == [401]


def test_a_link_dies_with_its_browsers_session_and_not_with_anothers(server, owner):
    with browser(server, owner) as laptop, browser(server, owner) as phone:
        links = [one.get("/download/SHOP-F1").headers["location"] for one in (laptop, phone)]
        assert statuses(server, *links) == [200, 200]
        laptop.submit("/sign-out")
        assert statuses(server, *links) == [401, 200]
        owner.set_password(password="a long enough kettle")
        assert statuses(server, *links) == [401, 401]


def test_a_link_carries_a_persons_word_that_the_file_holds_no_secret(server, owner, codex):
    sure_person = Actor("owner", consent="terminal", allows_secrets=True)
    sure_agent = Actor("codex", is_agent=True, allows_secrets=True)
    with http(server.url) as stranger:
        for maker in (owner, sure_agent):
            link = maker.sign_upload(project="SHOP", name="example.txt").url
            assert "looks like a secret" in stranger.put(f"{link}?allows_secrets=true", content=GITHUB).text
        link = sure_person.sign_upload(project="SHOP", name="example.txt").url
        assert stranger.put(link, content=GITHUB).status_code == 201
    assert GITHUB in codex.text("read_file", ref="SHOP-F2")
