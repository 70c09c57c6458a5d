import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from afterchat.store.models import Token
from tests.support.processes import afterchat, afterchat_json, http, serving
from tests.support.signing_in import browser

pytestmark = pytest.mark.sqlite

PASSWORD = "Ёж and a long kettle"


def is_in(client):
    return client.get("/account").status_code == 200


def test_the_first_start_prints_a_link_that_signs_the_owner_straight_in_once(unmade_store):
    with serving() as server:
        link = next(line.strip() for line in server.stdout if "/sign-in/" in line)
        with browser(server) as first, browser(server) as second:
            assert first.head(link).status_code == 405
            assert first.get(link).headers["location"] == "/"
            assert "Signed in as <strong>owner" in first.get("/account").text
            assert "afterchat user link" in second.get(link).text
            assert not is_in(second)
            cookies = dict(first.cookies)
    with serving() as server, http(server.url, cookies=cookies) as first:
        assert is_in(first)
        assert afterchat_json("user", "link", "--as-owner")["link"].startswith(f"{server.url}/sign-in/")
        server.terminate()
        assert "sign-in" not in server.stdout.read()


def test_a_password_is_set_changed_and_recovered(owner):
    ada = owner.new_person("ada")
    with serving() as server, browser(server, ada) as by_link, browser(server) as other:
        for weak in ("short", "password123", "a\0" + PASSWORD):
            assert by_link.submit("/account/password", password=weak, again=weak).status_code == 400
        by_link.submit("/account/password", password=PASSWORD, again=PASSWORD)
        answer = other.submit("/sign-in?next=//other.example/", username=" Ada", password=PASSWORD)
        assert (answer.headers["location"], is_in(by_link), is_in(other)) == ("/", True, True)

        new = {"password": "another long one", "again": "another long one"}
        assert "not your current" in by_link.submit("/account/password", old="guess", **new).text
        by_link.submit("/account/password", old=PASSWORD, **new)
        assert (is_in(by_link), is_in(other)) == (True, False)

        afterchat("user", "password", "ada", "--as-owner", stdin=f"{PASSWORD}\n")
        assert not is_in(by_link)
        assert other.submit("/sign-in", username="ada", password=PASSWORD).status_code == 302
        owner.revoke_user(name="ada")
        owner.add_user(name="ada")
        assert not is_in(other)


def test_guessing_is_throttled_and_a_link_still_gets_in(owner, codex):
    owner.set_password(password=PASSWORD)
    with serving() as server, browser(server) as guesser:

        def attempt(password, name="owner"):
            return guesser.submit("/sign-in", username=name, password=password).status_code

        assert [attempt("!", name) for name in ("codex", "nobody", "a\0")] == [400] * 3
        with ThreadPoolExecutor(8) as pool:
            assert sorted(pool.map(attempt, map(str, range(8)))) == [400] * 5 + [429] * 3
        assert attempt(PASSWORD) == 429
        with browser(server, headers={"X-Forwarded-For": "203.0.113.9"}) as elsewhere:
            assert elsewhere.submit("/sign-in", username="owner", password=PASSWORD).status_code == 302
        guesser.get("/sign-in?next=/r/SHOP")
        assert guesser.get(owner.sign_in_link().link).headers["location"] == "/r/SHOP"
        assert attempt(PASSWORD) == 302


def test_a_link_is_no_token_and_a_token_no_link_and_links_expire(owner, codex):
    with serving() as server, browser(server) as stranger:
        replaced, link = owner.sign_in_link().link, owner.sign_in_link().link
        with http(server.url, link.rpartition("/")[2]) as api:
            assert api.post("/api/briefing").status_code == 401
        Token.objects.filter(purpose="sign_in").update(expires_at=timezone.now())
        for path in (replaced, link, f"/sign-in/{codex.token}"):
            assert stranger.get(path).status_code == 404


def test_settings_make_a_token_and_revoke_ones_own_agents(owner, codex):
    ada = owner.new_person("ada", writer="SHOP")
    ada.new_agent("helper")
    with serving() as server, browser(server, ada) as person:
        assert "codex" not in person.get("/settings/agents").text
        assert person.submit("/account/revoke", name="codex").status_code == 404
        assert person.post("/account/revoke", data={"name": "helper"}).status_code == 403
        assert person.get("/account/agents/codex").status_code == 404
        for ticks, rights in [
            ({"write": "SHOP"}, (["SHOP"], ["SHOP"], False)),
            ({"read": "SHOP"}, ([], ["SHOP"], False)),
            ({}, ([], [], False)),
            ({"read_all": "on", "write": "SHOP"}, (["SHOP"], [], True)),
            ({}, ([], [], False)),
        ]:
            person.submit("/account/agents/helper", **ticks)
            [agent] = ada.list_agents().agents
            assert (agent.write, agent.read, agent.reads_all) == rights
        assert "Revoke helper" in person.get("/account/agents/helper").text
        person.submit("/account/revoke", name="helper")
        with http(server.url, re.search(r"afc_[\w-]+", person.submit("/account/token").text)[0]) as api:
            assert api.post("/api/list_agents").json()["agents"][0]["revoked"]
            person.submit("/account/token", revoke="yes")
            assert api.post("/api/list_agents").status_code == 401
        assert person.post("/api/briefing").status_code == 401
        person.submit("/sign-out")
        assert not is_in(person)
