import json
import os
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

from afterchat import config
from afterchat.store.models import Chunk, Record, Vector
from tests.support.embeddings import eventually, real_model
from tests.support.processes import COMMAND, afterchat_json, http, serving, stdio_chat


def backlog(actor, count):
    actor.import_batch(
        project="SHOP", source="x", records=[{"id": n, "line": n, "title": f"T{n}"} for n in range(count)]
    )


def passages(endpoint):
    return [text for text in endpoint.embedded if text[1:].isdigit()]


def test_several_servers_embed_each_passage_once_whoever_wrote_it(owner, endpoint):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(serving())
        backlog(owner, 150)
        eventually(lambda: Vector.objects.count() == 150)
    assert Counter(passages(endpoint)) == {f"T{n}": 1 for n in range(150)}


def test_embedding_catches_up_after_a_crash_and_never_holds_up_a_write(codex, endpoint):
    backlog(codex, 100)
    endpoint.behave = lambda texts: len(passages(endpoint)) >= 32 and endpoint.released.wait() and None
    with serving() as server, http(server.url, codex.token) as api:
        eventually(lambda: len(endpoint.requests) == 3)
        assert api.post("/api/update_task", json={"ref": "SHOP-1", "status": "done"}).status_code == 200
        server.kill()
    assert Vector.objects.count() == 32
    endpoint.behave = lambda texts: None
    with serving():
        eventually(lambda: Vector.objects.count() == 100)
    assert set(Counter(passages(endpoint)).values()) == {1}


def test_it_outlasts_an_endpoint_that_is_down_at_first(codex, endpoint):
    endpoint.behave = lambda texts: (503, "") if len(endpoint.requests) < 2 else None
    with serving() as server, http(server.url, codex.token) as api:
        api.post("/api/create_note", json={"project": "SHOP", "title": "car"})
        eventually(Vector.objects.exists)


def test_a_server_mends_the_index_as_it_starts(owner):
    backlog(owner, 60)
    Chunk.objects.filter(pk__lte=30).delete()
    with serving():
        eventually(lambda: Chunk.objects.count() == 60 and not Record.objects.filter(index_version=0).exists())


def test_offline_with_no_model_it_answers_at_once_in_json_only_and_searches_by_words(codex, tmp_path):
    offline = {name: str(tmp_path / "caches") for name in ("HOME", "XDG_CACHE_HOME", "HF_HOME")}
    offline |= {"HF_HUB_OFFLINE": "1", "AFTERCHAT_EMBEDDINGS": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [*COMMAND, "mcp", "--agent", "codex"], env=os.environ | offline, text=True, **pipes
    ) as server:

        def send(method, **params):
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            return json.loads(server.stdout.readline())["result"]

        def search():
            text = send("tools/call", name="search", arguments={"query": "МИГРАЦИЯ"})["content"][0]["text"]
            assert "SHOP-N1" in text
            assert "Keyword search only" in text
            return text

        send("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "raw", "version": "1"})
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin)
        assert not (tmp_path / "caches").exists()
        send("tools/call", name="create_note", arguments={"project": "SHOP", "title": "Отложили миграцию"})
        eventually(lambda: "is this machine offline?" in search())
        assert server.communicate() == ("", None)
    assert server.returncode == 0


@pytest.mark.anyio
@pytest.mark.warm
async def test_with_the_default_model_what_one_chat_saves_the_next_finds_by_meaning(store, use_model):
    """scripts/check-install also runs this on a fresh install, with whichever versions that resolves to."""
    real_model(config.DEFAULT_MODEL)
    use_model("")
    async with stdio_chat() as chat:
        await chat.create_project(key="SHOP")
        await chat.create_note(project="SHOP", title="Logo colours", body="Dark green on white.")
        await chat.create_note(project="SHOP", title="Refunds take five days", body="The bank returns the money.")
    result = afterchat_json("search", "когда покупателю вернут деньги")
    assert (result["hits"][0]["ref"], result["by_meaning"], result["notices"]) == ("SHOP-N2", True, [])
