import json
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.support.files import certified, site
from tests.support.processes import afterchat, afterchat_json, git, http, repository, serving, stdio_chat
from tests.support.work import commit, write

pytestmark = pytest.mark.sqlite


@pytest.fixture
def server(owner):
    with serving() as server:
        yield server


@pytest.fixture
def elsewhere(tmp_path):
    """The settings of a machine that has no store, and must not get one."""
    settings = {"AFTERCHAT_HOME": str(tmp_path / "no-store"), "AFTERCHAT_DATABASE_URL": ""}
    yield lambda url, token: settings | {"AFTERCHAT_URL": url, "AFTERCHAT_TOKEN": token}
    assert not (tmp_path / "no-store").exists()


def test_the_command_line_binds_works_proves_and_moves_files(server, owner, codex, elsewhere, tmp_path):
    there = {"cwd": (shop := repository(tmp_path / "shop")), "env": elsewhere(f"{server.url}/mcp", codex.token)}
    afterchat("init", "SHOP", **there)
    owner.update_project(key="SHOP", verify="test -e src/a.py")
    assert afterchat("task", "add", "Ёж", **there).stdout.startswith("SHOP-1 created")
    afterchat("start", "SHOP-1", "--scope", "src", **there)
    assert "exited 1" in afterchat("finish", "--outcome", "completed", exits=1, **there).stderr
    head = commit(shop, "src/a.py")
    afterchat("finish", "--outcome", "completed", **there)
    refused, finished = owner.history(event="finish_refused task_finished").events
    assert (refused.facts["exit_code"], finished.facts["proof"], finished.actor) == (1, "verified", "codex")
    assert (finished.git.head, finished.git.reported, finished.client) == (head, True, "cli")

    (shop / "Řím.bin").write_bytes(content := b"\n\0\xff" * 500_000)
    saved = afterchat_json("file", "add", "Řím.bin", **there)
    assert saved["file"]["source_detail"] == "Řím.bin"
    afterchat("file", "download", saved["ref"], tmp_path, **there)
    assert (tmp_path / "Řím.bin").read_bytes() == content
    assert afterchat("file", "url", saved["ref"], **there).stdout.startswith(f"{server.url}/api/downloads/")
    assert "--write FARM" in afterchat("file", "add", "Řím.bin", "-p", "FARM", exits=1, **there).stderr
    write(shop, "caf\udce9.txt")
    assert afterchat_json("file", "add", "caf\udce9.txt", **there)["title"].startswith("caf")
    write(shop, "issues.jsonl", json.dumps({"id": "bd-1", "title": "Old", "created_at": "2020-01-01T00:00:00Z"}))
    assert "Imported 1 task" in afterchat("import", "issues.jsonl", **there).stdout
    (shop / "sheet.csv").write_text("id,title,blocked by\n1,One,2\n2,Two,1\n")
    preview = afterchat_json("import", "sheet.csv", "--dry-run", **there)
    assert preview == afterchat_json("import", "sheet.csv", **there) | {"dry_run": True, "import_number": None}
    assert afterchat_json("show", "SHOP-2", **there) == afterchat_json("show", "SHOP-2", cwd=shop)
    assert "Did you mean" in afterchat("task", "edit", "SHOP-2", "--status", "dong", exits=2, **there).stderr
    assert "cannot act as other" in afterchat("briefing", "--agent", "other", exits=1, **there).stderr
    assert "needs a person's token" in afterchat("purge", "SHOP-2", "--as-owner", exits=1, **there).stderr


@pytest.mark.anyio
async def test_mcp_keeps_its_checkout_and_a_persons_token_gives_the_client_an_agent(server, owner, elsewhere, tmp_path):
    ada, shop = owner.new_person("ada", writer=["SHOP", "FARM"]), repository(tmp_path / "shop")
    there = {"cwd": shop, "env": elsewhere(server.url, ada.token)}
    afterchat("init", "SHOP", **there)
    write(shop, "run.log", "A pangolin")
    async with stdio_chat(**there) as chat:
        await chat.create_task(title="Pay by card online")
        assert "SHOP-1" in await chat.create_task(title="Pay by card online, soon")
        assert "--write FARM" in await chat.refused("create_task", project="FARM", title="x")
        assert (await chat.create_file(path="run.log")).startswith("SHOP-F1 ")
        await chat.start_work(task="SHOP-1")
        await chat.log_work(kind="handover", text="Half", next_action="The rest")
        git(shop, "commit", "--allow-empty", "-m", "More")
        assert "advanced by 1 commit" in await chat.briefing()
    assert [(one.name, one.person) for one in ada.list_agents().agents] == [("ada-test-client", "ada")]

    assert "--as-owner" in afterchat("agent", "add", "helper", exits=1, **there).stderr
    afterchat("agent", "add", "helper", "--write", "FARM", "--as-owner", **there)
    assert afterchat_json("note", "add", "x", "-p", "FARM", "--agent", "helper", **there)["created_by"] == "helper"
    assert (
        "Reversed ada-test-client's"
        in afterchat("agent", "undo", "ada-test-client", "--since", "1h", "--as-owner", **there).stdout
    )


@pytest.mark.anyio
async def test_a_server_that_is_down_or_is_something_else_gives_one_line(elsewhere):
    with socket.socket() as closed, site({}) as web:
        closed.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for url, token, words in [
            (down, "x", f"Afterchat at {down} cannot be reached: Connection refused."),
            (down, "", "AFTERCHAT_TOKEN must hold a token"),
            (web.url, "x", "not as Afterchat does"),
        ]:
            [line] = afterchat("briefing", env=elsewhere(url, token), exits=1).stderr.splitlines()
            assert words in line
        async with stdio_chat(env=elsewhere(down, "x")) as chat:
            assert "cannot be reached" in await chat.refused("briefing")


def test_a_private_certificate_is_trusted_once_it_is_named(elsewhere, tmp_path):
    tls, certificate = certified(tmp_path)
    with site({}, tls) as web:
        there = elsewhere(f"https://localhost:{web.server_port}", "x")
        assert "SSL_CERT_FILE" in afterchat("briefing", env=there, exits=1).stderr
        assert "answers 501" in afterchat("briefing", env=there | {"SSL_CERT_FILE": str(certificate)}, exits=1).stderr


@contextmanager
def losing_the_first_answer(server):
    def relay(listener):
        with suppress(OSError):
            for is_lost in (True, False):
                with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as upstream:
                    request = b""
                    while not request.endswith(b"}\n"):
                        request += client.recv(65536)
                    upstream.sendall(request.replace(b"keep-alive", b"close"))
                    answer = upstream.makefile("rb").read()
                    client.sendall(b"" if is_lost else answer)

    port = int(server.url.rpartition(":")[2])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_a_write_whose_answer_is_lost_is_made_once(server, codex, elsewhere):
    ref = codex.note(body="One")
    with losing_the_first_answer(server) as url:
        afterchat("call", "update_note", json.dumps({"ref": ref, "append": "Two"}), env=elsewhere(url, codex.token))
    assert codex.read(ref).body == "One\nTwo"


def test_what_a_client_says_of_its_checkout_must_have_gits_own_forms(server, codex):
    facts = {"branch": "main", "head": "a" * 40, "changed": [], "changed_count": 0}
    evidence = {"run_id": 0, "head": "a" * 40, "tree": None, "files": {}}
    with http(server.url, codex.token) as client:

        def start(**said):
            body = json.dumps({"arguments": {"task": codex.task(context=ascii(said))}, **said})
            return client.post("/api/remote/start_work", content=body).status_code

        assert start(checkout={"own_marks": [], "facts": facts}, evidence=evidence, newer="ignored") == 200
        assert start(checkout={"own_marks": [], "facts": facts | {"head": "--output=x"}}) == 400
        assert start(checkout={"own_marks": ["x" * 600]}) == start(pid=2**40) == start(client="a\0") == 400
        assert (
            start(evidence=evidence | {"head": "--all"}) == start(evidence=evidence | {"files": {"\ud800": ""}}) == 400
        )
        assert client.post("/api/remote/start_work", content=b"[]").status_code == 400


def test_a_landing_is_reported_from_another_machine_but_not_by_one_who_only_reads(
    server, owner, codex, elsewhere, tmp_path
):
    there = {"cwd": (shop := repository(tmp_path / "shop")), "env": elsewhere(server.url, codex.token)}
    afterchat("init", "SHOP", **there)
    git(shop, "checkout", "-b", "side")
    afterchat("start", "Cards", **there)
    head = commit(shop, "cards.py")
    assert "unmerged, on side@" in afterchat("finish", **there).stdout
    git(shop, "branch", "--force", "main", "side")
    afterchat("show", "SHOP-1", cwd=shop, env=elsewhere(server.url, owner.new_agent("reader").token))
    assert owner.read("SHOP-1").merge.state == "unmerged"
    assert "SHOP-1 " in afterchat("task", "list", "--merged", **there).stdout
    assert owner.read("SHOP-1").merge.commit == head
