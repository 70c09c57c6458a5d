import json
import os
import subprocess

import pytest

from afterchat.catalog import TOOLS
from tests.support.processes import COMMAND, afterchat, repository, stdio_chat

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite, pytest.mark.warm]
TEXT = "Ёж, Řím 🙂"


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_a_client_of_either_era_is_an_agent_that_writes_to_its_folders_project(owner, tmp_path, mode, version):
    shop = repository(tmp_path / "shop")
    afterchat("init", "SHOP", cwd=shop)
    async with stdio_chat(name="Some Client", cwd=shop, mode=mode) as chat:
        assert chat.client.protocol_version == version
        assert [tool.name for tool in (await chat.client.list_tools()).tools] == list(TOOLS)[:17]
        assert (await chat.create_task(title="Mine", tags='["x","y"]', parent="")).startswith("SHOP-1 ")
        assert "agent grant some-client --write FARM" in await chat.refused("create_task", title="x", project="FARM")
        assert (await chat.create_project(key="LAB")).startswith("LAB ")
        assert (await chat.create_note(title="Theirs", project="LAB")).startswith("LAB-N1 ")
        assert "Did you mean create_task?" in await chat.refused("createTask", title="x")
        assert "No tool" in await chat.refused("purge", ref="SHOP-1")
    assert (owner.read("SHOP-1").created_by, owner.read("SHOP-1").tags) == ("some-client", ["x", "y"])


async def test_a_repository_that_is_bound_in_mid_chat_is_noticed(owner, tmp_path):
    shop = repository(tmp_path / "shop")
    async with stdio_chat(cwd=shop) as chat:
        assert "afterchat init" in await chat.refused("create_task", title="Early")
        afterchat("init", "SHOP", cwd=shop)
        assert (await chat.create_task(title="Later")).startswith("SHOP-1 ")


async def test_the_tools_are_listed_even_when_the_store_cannot_be_opened(store):
    async with stdio_chat(env={"AFTERCHAT_DATABASE_URL": "nonsense"}) as chat:
        assert len((await chat.client.list_tools()).tools) == 17
        assert "AFTERCHAT_DATABASE_URL" in await chat.refused("briefing")


@pytest.mark.parametrize(
    "locale", [{"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}, {"PYTHONIOENCODING": "cp1252"}]
)
def test_text_makes_an_exact_round_trip_in_any_locale_and_what_cannot_is_refused(codex, locale):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "--agent", "codex", "mcp"], env=os.environ | locale, **pipes) as server:

        def send(method, escaped=False, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            server.stdin.write(json.dumps(request, ensure_ascii=escaped).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        def create(body, **how):
            return send(
                "tools/call", name="create_note", arguments={"project": "SHOP", "title": TEXT, "body": body}, **how
            )

        send("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo={"name": "raw", "version": "1"})
        server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        create(TEXT)
        assert not create(TEXT, escaped=True)["result"]["isError"]
        got = send("tools/call", name="get", arguments={"refs": ["SHOP-N1"]})
        assert got["result"]["content"][0]["text"].count(TEXT) == 2
        assert "NUL" in create("a\x00b")["result"]["content"][0]["text"]
        refusal = create("a\ud800b", escaped=True)
        assert (refusal["id"], "surrogate" in json.dumps(refusal)) == (1, True)
    assert server.returncode == 0
    assert codex.listed(type="note") == ["SHOP-N1"]
