import logging
import subprocess

import pytest

from afterchat.cli.logs import Redacting
from tests.support.databases import sql
from tests.support.processes import afterchat, http, serving
from tests.support.signing_in import App, browser

pytestmark = pytest.mark.sqlite

PUBLIC = "https://memory.example"


def test_behind_a_proxy_everything_names_the_public_address_and_no_other_is_served(owner, codex):
    file = codex.file("words")
    with serving("--public-url", "https://Memory.Example:443/") as server, http(server.url, codex.token) as client:
        for host in ({}, {"Host": "memory.example"}, {"Host": "memory.example", "Origin": PUBLIC}):
            assert (
                client.get("/.well-known/oauth-protected-resource/mcp", headers=host).json()["resource"]
                == f"{PUBLIC}/mcp"
            )
            assert client.post("/api/sign_download", json={"ref": file}, headers=host).json()["url"].startswith(PUBLIC)
        for foreign in ({"Host": "other.example"}, {"Host": "memory.example", "Origin": "http://localhost"}):
            assert client.post("/api/briefing", headers=foreign).status_code == 403
        answer = client.get(owner.sign_in_link().link)
        cookies = [one for one in answer.headers.get_list("set-cookie") if "afterchat_next" not in one]
        assert [all(flag in one for flag in ("Secure", "HttpOnly", "SameSite=Lax")) for one in cookies] == [True, True]
        assert "max-age" in answer.headers["Strict-Transport-Security"]
        # Its output is no terminal, and so may be a log that others read.
        assert "/sign-in/" not in next(line for line in server.stdout if "sign in" in line.lower())
        server.terminate()
        assert "/sign-in/" not in server.stdout.read()
    for wrong in ("memory.example", f"{PUBLIC}/afterchat", "https://me:hunter2@memory.example"):
        message = afterchat("serve", "--port", "0", "--public-url", wrong, exits=2).stderr
        assert "AFTERCHAT_PUBLIC_URL must be" in message and "hunter2" not in message


def test_rates_are_limited_by_token_and_strangers_shut_nobody_else_out(codex, outsider):
    with serving(env={"AFTERCHAT_RATE_LIMIT": "5"}) as server, http(server.url, "wrong") as stranger:
        assert [stranger.post("/mcp").status_code for _ in range(61)] == [401] * 60 + [429]
        page, call = (
            stranger.get(path, headers={"Accept": "text/html", "Host": "other.example"}) for path in ("/", "/mcp")
        )
        assert (page.status_code, page.text) == (403, call.json()["error"]["message"])
        assert page.headers["Content-Type"].startswith("text/plain")
        for agent in (codex, outsider):
            with http(server.url, agent.token) as client:
                answers = [client.post("/api/list_agents") for _ in range(6)]
            assert [answer.status_code for answer in answers] == [200] * 5 + [429]
            assert answers[-1].json()["error"]["code"] == "too_many" and int(answers[-1].headers["Retry-After"]) <= 60


def test_only_a_tokens_holder_may_send_a_large_body_and_only_an_agent_call_mcp(owner):
    with serving() as server, http(server.url) as stranger, http(server.url, owner.issue_token().token) as person:
        for path, status in (("/oauth/register", 413), ("/sign-in", 413), ("/api/create_note", 401), ("/mcp", 401)):
            assert stranger.post(path, content=b" " * 300_000).status_code == status
        assert person.post("/api/create_note", json={"project": "SHOP", "body": "x " * 200_000}).status_code == 200
        assert "a person's" in person.post("/mcp").text
        assert stranger.get("/r/a%00b").status_code == 400


def test_no_secret_reaches_the_log_even_when_requests_fail(owner, codex):
    download = codex.sign_download(ref=codex.file("words")).url
    with serving(stderr=subprocess.PIPE) as server, browser(server, owner) as person, http(server.url) as stranger:
        tokens, link = (app := App(server)).connect(person), owner.sign_in_link().link
        sql("DROP TABLE django_session")
        assert stranger.get(link).status_code == 503
        assert person.submit("/sign-in", username="owner", password="my own kettle").status_code == 503
        app.refresh(tokens), stranger.get(download), stranger.post("/mcp", headers={"Authorization": codex.token})
        server.terminate()
        log = server.stderr.read()
    assert "/sign-in/afc_REDACTED" in log
    for secret in (link[13:], download[20:], codex.token, tokens["access_token"], tokens["refresh_token"], "kettle"):
        assert secret not in log
    assert Redacting().format(logging.makeLogRecord({"msg": f"GET {download}"})) == "GET /api/downloads/REDACTED"
