"""Two servers that share only PostgreSQL with pgvector, a real S3 server and the key for credentials."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import httpx2
import pytest
from django.db import connection

from afterchat.store import bucket
from tests.support.copies import another_store, command
from tests.support.databases import needs_pgvector, sql
from tests.support.embeddings import eventually
from tests.support.processes import afterchat, http, http_chat, repository, serving, shared_data
from tests.support.services import s3_server
from tests.support.signing_in import App, browser

pytestmark = pytest.mark.postgres


@pytest.fixture
def nodes(owner, endpoint, tmp_path, monkeypatch):
    needs_pgvector()
    with ExitStack() as stack:
        s3 = stack.enter_context(s3_server(tmp_path / "s3"))
        for name, value in (s3.settings | {"AFTERCHAT_KEY_FILE": str(tmp_path / "key")}).items():
            monkeypatch.setenv(name, value)
        servers = []
        for name in "ab":
            own = {"AFTERCHAT_HOME": str(tmp_path / name), "AFTERCHAT_LOG": "json", "AFTERCHAT_DATABASE_POOL": "6"}
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            servers.append(stack.enter_context(serving("--drain", "1.5", env=own, stderr=log)))
            # The first runner to enrol gets the name "server".
            eventually(lambda: sql("SELECT count(*) FROM store_runner")[0][0])
        yield SimpleNamespace(a=servers[0], b=servers[1], s3=s3)


def objects(nodes):
    found = nodes.s3.client.list_objects_v2(Bucket="afterchat")["Contents"]
    return [one["Key"] for one in found if one["Key"] != "team/afterchat-store"]


def test_the_main_job_is_done_whichever_node_is_asked(nodes, owner, stores, tmp_path):
    shop, person = repository(tmp_path / "shop"), owner.issue_token().token
    backlog, remote = (
        shared_data("imports/beads/issues.jsonl"),
        {"AFTERCHAT_URL": nodes.a.url, "AFTERCHAT_TOKEN": person},
    )
    afterchat("import", backlog, "--project", "SHOP", cwd=shop, env=remote)
    night, morning = (owner.new_agent(name, write="SHOP", exec=True).token for name in ("night", "morning"))
    owner.add_credential(name="deploy", env="DEPLOY", secret="a long secret value", allow="night")

    def chat(node, token, tool, **arguments):
        async def call():
            async with http_chat(node.url, token) as client:
                return await getattr(client, tool)(**arguments)

        return asyncio.run(call())

    first, second = partial(chat, nodes.a, night, project="SHOP"), partial(chat, nodes.b, morning)
    first("create_file", name="crash.log", text="Started\nThe baskets are gone\n")
    first("create_note", kind="decision", title="Keep the automobile", body="As SHOP-F1#L2 shows.")
    assert "SHOP-N1 [decision] Keep the automobile" in second("briefing", project="SHOP")
    assert "The baskets are gone" in second("read_file", ref="SHOP-F1#L2")
    assert [key[:5] for key in objects(nodes)] == ["team/"] and not (tmp_path / "a/files").exists()
    eventually(lambda: sql("SELECT to_regclass('store_nearest_1_hnsw')")[0][0])
    eventually(lambda: sql("SELECT count(*) FROM store_nearest_1") == sql("SELECT count(*) FROM store_chunk"))
    assert second("search", query="машина", project="SHOP").splitlines()[1].startswith("SHOP-N1 ")

    with http(nodes.a.url, night) as a, http(nodes.b.url, night) as b, ThreadPoolExecutor(12) as threads:
        # More are waiting than a node has connections.
        mark = b.post("/api/wait_for_change", json={}).json()["mark"]
        waits = [threads.submit(b.post, "/api/wait_for_change", json={"after": mark}) for _ in range(12)]
        assert b.get(a.post("/api/sign_download", json={"ref": "SHOP-F1"}).json()["url"].removeprefix(nodes.a.url)).text
        a.post("/api/create_task", json={"project": "SHOP", "title": "Move carts"}).raise_for_status()
        assert all(one.result().json()["mark"] != mark for one in waits)

        made = b.post("/api/create_workspace", json={"project": "SHOP", "runner": "server", "credentials": "deploy"})
        ran = b.post("/api/exec", json={"workspace": made.json()["ref"], "command": "echo ${#DEPLOY}"}).json()
        assert (ran["exit_code"], ran["output"]) == (0, "19\n") and list(tmp_path.glob("a/workspaces/*/files"))

    with browser(nodes.a, owner) as page:
        tokens = (app := App(nodes.a)).connect(page)
        assert page.get(f"{nodes.b.url}/board").status_code == 200
    app.server = nodes.b
    assert "access_token" in app.refresh(tokens)

    with http(nodes.a.url, night) as a, http(nodes.b.url, night) as b, ThreadPoolExecutor(2) as threads:
        only_on_a = a.post("/api/create_file", json={"project": "SHOP", "text": "Words"}).json()["ref"]
        nodes.s3.send_signal(signal.SIGSTOP)
        try:
            note = {"project": "SHOP", "title": "Cites", "link": f"{only_on_a}#L1"}
            asked = [threads.submit(b.post, "/api/create_note", json=note), threads.submit(b.get, "/readyz")]
            # A bucket that hangs must not keep the store from other writers until they give up.
            while not asked[0].done():
                assert a.post("/api/update_note", json={"ref": "SHOP-N1", "tags": "seen"}).status_code == 200
                wait(asked, timeout=1)
            assert [one.result().status_code for one in asked] == [503, 503]
        finally:
            nodes.s3.send_signal(signal.SIGCONT)
    with pytest.MonkeyPatch.context() as patch:
        pieces, fetched_in_a_write = bucket.pieces, []

        def watched(name, **options):
            fetched_in_a_write.append(connection.in_atomic_block)
            return pieces(name, **options)

        patch.setattr(bucket, "pieces", watched)
        owner.note("Cites too", body=f"See {only_on_a}#L1.")
        assert fetched_in_a_write == [False]
    owner.purge(ref=only_on_a)

    command("backup", tmp_path / "backup.zip")
    with another_store(stores, tmp_path / "drill"):
        assert "a prefix of its own" in command("restore", tmp_path / "backup.zip", exits=1)
        (same := tmp_path / "crash.log").write_text("Started\nThe baskets are gone\n")
        held = objects(nodes)
        assert "a prefix of its own" in command("file", "add", same, "-p", "GLOBAL", "--as-owner", exits=1)
        assert objects(nodes) == held
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AFTERCHAT_BUCKET")
        assert "keeps its files in s3://" in command("restore", tmp_path / "backup.zip", "--as-owner", exits=1)
        assert "keeps its files in s3://" in owner.refused("purge", ref="SHOP-F1")
        assert "keeps its files in s3://" in next(one.fix for one in owner.diagnose().findings if one.name == "files")
        patch.setenv("AFTERCHAT_BUCKET", "s3://afterchat/other"), patch.setenv("AFTERCHAT_HOME", str(tmp_path / "c"))
        assert "keeps its files in s3://" in owner.refused("read_file", ref="SHOP-F1")
    assert "pgvector is on" in [one.detail for one in owner.diagnose().findings]
    assert "through its server" in command("connect", "claude", "--scope", "user", "--dry-run", exits=1)
    owner.purge(ref="SHOP-F1")
    assert objects(nodes) == [] and owner.diagnose().healthy


def test_a_node_outlasts_the_others_death_and_the_databases_and_stops_without_dropping_a_call(nodes, owner, tmp_path):
    agent = owner.new_agent("codex", write="SHOP", exec=True)
    stranger = owner.new_agent("stranger", write="FARM", read="FARM")
    with http(nodes.b.url, agent.token) as b, http(nodes.b.url, headers={"Host": "10.0.0.7"}) as balancer:
        workspace = b.post("/api/create_workspace", json={"project": "SHOP", "runner": "server"}).json()["ref"]
        nodes.a.kill()
        sql("UPDATE store_workspace SET expires_at = now() - %s", timedelta(seconds=1))
        eventually(lambda: owner.read(workspace).state == "expired")

        others = "datname = current_database() AND pid != pg_backend_pid()"
        sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
        answers = [b.post("/api/create_note", json={"project": "SHOP", "title": f"Note {n}"}) for n in range(4)]
        assert answers[-1].status_code == 200
        assert all(one.status_code == 200 or (one.status_code == 503 and one.headers["Retry-After"]) for one in answers)

        assert [balancer.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
        assert balancer.get("/metrics", headers={"Authorization": f"Bearer {stranger.token}"}).status_code == 403
        for line in ('afterchat_calls_total{operation="create_workspace",outcome="ok"} 1', "afterchat_pool_idle"):
            assert line in b.get("/metrics").text

        nodes.s3.kill()
        refused = b.post("/api/create_file", json={"project": "SHOP", "text": "Lost?"})
        assert (refused.status_code, owner.listed(type="file")) == (503, []) and "bucket" in refused.text
        eventually(lambda: balancer.get("/readyz").json()["status"] == "not ready")

        def slowly():
            yield b'{"project": "SHOP", '
            nodes.b.terminate()
            eventually(lambda: balancer.get("/readyz").json()["status"] == "stopping")
            with suppress(httpx2.TransportError):
                eventually(lambda: not balancer.get("/healthz"))
            yield b'"title": "In flight"}'

        assert b.post("/api/create_note", content=slowly()).json()["title"] == "In flight"
    nodes.b.wait(30)
    lines = [json.loads(line) for line in (tmp_path / "b.log").read_text().splitlines()]
    calls = [(one["operation"], one["actor"], one["outcome"]) for one in lines if one["message"] == "call"]
    assert ("create_file", "codex", "unavailable") in calls
