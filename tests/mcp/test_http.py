import json
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.support.processes import afterchat_json, http, http_chat, serving, stdio_chat

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite]
PING = {"json": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}


async def test_a_client_of_either_era_acts_as_its_tokens_agent(codex, owner):
    with serving() as server:
        for mode, version in [("auto", "2026-07-28"), ("legacy", "2025-11-25")]:
            async with http_chat(server.url, codex.token, mode=mode) as chat:
                assert chat.client.protocol_version == version
                ref = (await chat.create_note(project="SHOP", title=mode, body="я" * 2**19)).split()[0]
                assert (owner.read(ref).created_by, len(owner.read(ref).body)) == ("codex", 2**19)
                assert "No project was given" in await chat.refused("create_task", title="Lost")
                assert "limit of 1 MB" in await chat.refused("update_note", ref=ref, append="x" * 5_000_000)


def test_it_needs_a_live_token_and_a_local_host_and_origin(codex, owner):
    with serving() as server, http(server.url) as stranger, http(server.url, codex.token) as client:
        assert server.url.startswith("http://127.0.0.1:")
        for path in ("/mcp", "/api/briefing"):
            refusal = stranger.post(path, **PING)
            assert (refusal.status_code, refusal.headers["WWW-Authenticate"].split()[0]) == (401, "Bearer")
            assert "afterchat agent add" in refusal.json()["error"]["message"]
            for foreign in ({"Host": "other.example"}, {"Origin": "https://other.example"}, {"Origin": "null"}):
                assert client.post(path, headers=foreign, **PING).status_code == 403
        assert client.post("/mcp", headers={"Origin": "http://localhost:3000"}, **PING).status_code == 200
        call = {"name": "search", "arguments": {"query": "\\ud83d is text, but this is half of \ud83d"}}
        half = json.dumps(PING["json"] | {"method": "tools/call", "params": call})
        assert "position 36" in client.post("/mcp", content=half, headers={"Content-Type": "application/json"}).text
        owner.revoke_agent(name="codex")
        assert client.post("/mcp", **PING).status_code == 401


async def test_since_means_the_same_through_every_face_on_a_host_east_of_greenwich(codex):
    now = datetime.now(UTC)
    hours = (1, 5, 12)
    records = [{"id": n, "line": n, "title": "Needle", "updated_at": now - timedelta(hours=n)} for n in hours]
    codex.import_batch(project="SHOP", source="tests", records=records)
    east, moment = {"TZ": "XXX-8"}, now - timedelta(hours=6)
    local = moment.astimezone(timezone(timedelta(hours=8)))
    with serving(env=east) as server, http(server.url, codex.token) as api:
        async with stdio_chat(env=east) as stdio, http_chat(server.url, codex.token) as remote:
            for since in ("6h", moment.isoformat(), local.isoformat(), f"{local:%Y-%m-%d %H:%M}"):
                for chat in (stdio, remote):
                    lines = (await chat.search(query="needle", since=since)).splitlines()
                    assert {line.split()[0] for line in lines if line.startswith("SHOP")} == {"SHOP-1", "SHOP-2"}
                for found in (
                    api.post("/api/search", json={"query": "needle", "since": since}).json(),
                    afterchat_json("search", "needle", "--since", since, env=east),
                ):
                    assert {hit["ref"] for hit in found["hits"]} == {"SHOP-1", "SHOP-2"}
