"""A disk that is full or read-only, and a store that is damaged."""

import gzip
import hashlib
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from django.db import OperationalError

from afterchat.errors import Unavailable
from afterchat.ops import gateway
from afterchat.ops.indexing import files
from afterchat.store import engine, tables, upgrade
from afterchat.store.models import File, IndexState
from tests.promises.make_sample import SAMPLES
from tests.support.copies import command
from tests.support.databases import sql
from tests.support.files import zipped
from tests.support.processes import COMMAND, afterchat, http, serving
from tests.support.signing_in import browser

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and devices")


def stop_growth():
    """Until the connection is made again, as it is after a fault."""
    sql("PRAGMA max_page_count = 1")


@contextmanager
def without_room(pid):
    process = psutil.Process(pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1, before[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, before)


@on_linux
@pytest.mark.sqlite
def test_on_a_full_disk_a_server_reads_on_and_says_why_it_cannot_write(owner, codex):
    task, new = owner.task("Walrus"), {"project": "SHOP", "title": "Otter", "body": "word " * 100_000}
    with (
        serving("--no-runner", cold=True, stderr=subprocess.PIPE) as server,
        browser(server, owner) as page,
        http(server.url, codex.token) as api,
    ):
        page.get("/board"), page.submit(f"/change/{task}", comment="Its confirmation waits in the session")
        link = owner.sign_in_link().link
        with without_room(server.pid):
            assert task in api.post("/api/search", json={"query": "walrus"}).text
            assert "Your comment is added" in page.get(f"/r/{task}").text
            for refusal in (
                api.post("/api/create_note", json=new),
                api.post("/api/create_file", json={"project": "SHOP", "text": "a" * 3_000_000}),
                api.put("/api/files/a.txt?project=SHOP", content=b"words"),
                page.submit(f"/change/{task}", comment="Lost"),
                page.get(link, headers={"Accept": "text/html"}),
                api.post("/oauth/register", json={"redirect_uris": ["http://127.0.0.1/back"]}),
            ):
                assert (refusal.status_code, "Make room" in refusal.text) == (503, True), refusal.text
        assert api.post("/api/create_note", json=new).json()["ref"] == "SHOP-N1"
        assert page.get(link).status_code == 302
        server.terminate()
        assert "Traceback" not in server.stderr.read()


def test_a_store_that_is_read_only_is_read_and_backed_up(owner, codex, tmp_path):
    note = owner.note("Walrus")
    owner.read(note), IndexState.objects.update(chunks=7)  # So that a backup and a search have something to write.
    sql("PRAGMA query_only = ON" if engine.is_sqlite() else "SET default_transaction_read_only = on")
    assert gateway.agent_with_bearer(f"Bearer {codex.token}").name == "codex"
    assert (codex.found("walrus"), codex.found("otter")) == ([note], [])
    assert note in codex.text("briefing", project="SHOP")
    assert command("backup", tmp_path / "backup.zip", "--json")["notes"] == 1
    assert "writable" in codex.refused("create_note", project="SHOP", title="Otter")
    assert codex.note() == "SHOP-N2"


@pytest.mark.sqlite
def test_a_file_that_was_stored_is_not_said_to_have_failed_for_want_of_room_for_its_index(owner, monkeypatch):
    index = files.index
    with monkeypatch.context() as patch:
        patch.setattr(files, "index", lambda *arguments: (stop_growth(), index(*arguments)))
        saved = owner.upload(" ".join(f"word{number}" for number in range(10_000)))
    assert "stored, but not yet searchable" in saved.notices[0] and "Make room" in saved.notices[0]
    owner.reindex()
    assert owner.found("word9999") == [saved.ref]


@pytest.mark.sqlite
def test_an_import_that_runs_out_of_room_is_completed_by_the_next(owner, tmp_path):
    (sheet := tmp_path / "a.csv").write_text(f"title,description\nLong,{'word ' * 20_000}\n")
    stop_growth()
    assert "Run the import again" in command("import", sheet, "-p", "SHOP", exits=1)
    assert command("import", sheet, "-p", "SHOP", "--json")["tasks"] == 1


@pytest.mark.sqlite
def test_an_upgrade_without_room_changes_nothing_and_leaves_no_copy(unmade_store, monkeypatch):
    unmade_store.mkdir()
    (unmade_store / "afterchat.db").write_bytes(
        gzip.decompress((SAMPLES / "0009_looks_and_harness.db.gz").read_bytes())
    )
    before = sql("SELECT * FROM sqlite_master")
    with monkeypatch.context() as patch, pytest.raises(OperationalError, match="full"):
        patch.setattr(tables, "migrate", lambda: (stop_growth(), sql("CREATE TABLE big AS SELECT zeroblob(9999999)")))
        upgrade.upgrade()
    assert (sql("SELECT * FROM sqlite_master"), list(unmade_store.glob("backups/*"))) == (before, [])


@on_linux
@pytest.mark.sqlite
def test_output_to_a_full_disk_is_explained(owner):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run([*COMMAND, "show", owner.note()], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines()), "Make room" in done.stderr) == (1, 1, True)


@pytest.mark.sqlite
def test_a_damaged_page_that_a_backup_never_reads_is_found_and_a_restore_mends_it(owner, store, tmp_path):
    note = owner.note()
    command("backup", tmp_path / "backup.zip")
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name LIKE 'store_event_time%'")
    gateway.let_go()
    with (store / "afterchat.db").open("r+b") as file:
        file.seek((page - 1) * 4096), file.write(bytes(4096))
    [finding] = owner.diagnose().findings
    assert (finding.result, "damaged" in finding.detail, "afterchat restore" in finding.fix) == ("fail", True, True)
    assert "afterchat restore" in owner.refused("create_note", project="SHOP", title="Otter")
    assert "cannot be read" in command("restore", tmp_path / "backup.zip", "--as-owner")
    assert (owner.listed(type="note"), owner.diagnose().healthy) == ([note], True)


@pytest.mark.sqlite
def test_an_emptied_database_is_not_taken_for_a_new_one_and_a_deleted_ones_log_is_not_played(owner, store):
    log = (store / "afterchat.db-wal").read_bytes()
    gateway.let_go()
    (store / "afterchat.db").write_bytes(b""), (store / "afterchat.db-wal").write_bytes(log)
    with pytest.raises(Unavailable, match="lost its content"):
        upgrade.upgrade()
    assert (store / "afterchat.db-wal").read_bytes() == log
    (store / "afterchat.db").unlink()
    engine.make_sqlite(store / "afterchat.db")
    assert sql("SELECT name FROM sqlite_master") == []
    owner.damages_the_ledger = True


def changed(store, sha256):
    file = store / "files" / sha256[:2] / sha256
    (other := file.with_name("other")).write_bytes(b"X" + file.read_bytes()[1:])
    other.replace(file)


def test_bytes_that_have_changed_are_never_given_out(owner, store, tmp_path):
    ref = owner.file("Evidence")
    changed(store, hashlib.sha256(b"Evidence").hexdigest())
    assert "have changed on the disk" in owner.refused("read_file", ref=ref)
    assert "have changed on the disk" in command("file", "download", ref, tmp_path / "copy", exits=1)
    assert (owner.file("Evidence"), owner.lines(ref)) == (ref, ["Evidence"])


def test_a_text_that_has_changed_is_made_again(owner, store):
    ref = owner.file(zipped({"a.txt": "Evidence"}), "a.zip")
    changed(store, File.objects.get().text_sha256)
    assert owner.lines(f"{ref}:a.txt") == ["Evidence"]


@pytest.mark.sqlite
def test_a_link_to_a_disk_that_is_not_there_is_not_replaced_by_a_new_store(tmp_path):
    (link := tmp_path / "afterchat.db").symlink_to(tmp_path / "unmounted/afterchat.db")
    assert "mounted" in afterchat("task", "list", env={"AFTERCHAT_HOME": str(tmp_path)}, exits=1).stderr
    assert link.is_symlink()
