import hashlib
import json
import threading
import uuid
import zipfile

import pytest
import yaml
from django.apps import apps
from django.contrib.auth import authenticate
from hypothesis import given, settings
from hypothesis import strategies as st

from afterchat.errors import AfterchatError
from afterchat.ops import gateway
from afterchat.ops.copies import contents, exporting
from afterchat.ops.file_contents import extraction
from afterchat.store import blobs, engine, sealing
from afterchat.store.models import Credential, File
from tests.promises import make_sample
from tests.support.cast import Actor
from tests.support.copies import another_store, command, every_row
from tests.support.processes import afterchat, afterchat_json, python

TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=30)
KINDS = ("task", "note", "file", "edit", "link", "move", "delete", "purge")
STEPS = st.lists(
    st.tuples(st.sampled_from(KINDS), st.integers(0, 99), TEXTS),
    min_size=8,
    max_size=25,
)


def play(owner, steps):
    refs = [owner.task(), owner.note()]
    for step, at, text in steps:
        record, other = owner.read(refs[at % len(refs)]), refs[at * 7 % len(refs)]
        words = {"task": "comment", "note": "append", "file": "tags"}[record.type]
        changes = {
            "edit": {words: text},
            "link": {"link": other},
            "move": {"move_to": "FARM"},
            "delete": {"deleted": True},
        }
        new = {"task": {"title": f"T{text}", "context": f"{text} {other}"}, "note": {"title": f"N{text}", "body": text}}
        new["file"] = {"name": f"F{text}", "text": f"{text}\n"}
        try:
            if step in new:
                refs.append(owner.call(f"create_{step}", new[step] | {"project": "SHOP"}).ref)
            else:
                owner.call(
                    "purge" if step == "purge" else f"update_{record.type}", changes.get(step, {}) | {"ref": record.ref}
                )
        except AfterchatError:
            continue
    return refs


def as_read(owner, refs):
    files = {one.sha256: b"".join(blobs.pieces(one.sha256)) for one in File.objects.all()}
    return [owner.read(ref) for ref in refs], owner.history(project="all", limit=1000), owner.validate_ledger(), files


def data_of(folder):
    return json.loads((folder / "afterchat-export.json").read_text())["files"]


@pytest.mark.sqlite
@settings(max_examples=4)
@given(STEPS)
def test_export_then_restore_is_the_identity(owner, stores, tmp_path, steps):
    refs, folder = play(owner, steps), tmp_path / uuid.uuid4().hex
    before = as_read(owner, refs)
    command("export", folder / "first")
    with another_store(stores, folder / "home"):
        command("restore", folder / "first")
        command("export", folder / "second")
        assert as_read(owner, refs) == before and engine.guards_the_ledger()
    assert data_of(folder / "first") == data_of(folder / "second")


def test_a_backup_has_every_row_and_an_export_reads_by_itself_and_has_no_secret(store, stores, endpoint, tmp_path):
    owner, token = make_sample.fill()
    calls = make_sample.answers(owner)
    assert "their key is not in it" in command("backup", f"{tmp_path}/nightly/")
    command("backup", tmp_path / "keyed/all", "--with-key"), command("export", export := tmp_path / "export")
    rows, key = every_row(), (store / "credentials.key").read_bytes().splitlines()[1]
    assert (tmp_path / "keyed/all").stat().st_mode & 0o777 == 0o600

    front, page = (export / "projects/SHOP/tasks/SHOP-1.md").read_text().split("---\n")[1:]
    assert yaml.safe_load(front).items() >= {"title": "Checkout", "priority": "high", "created_by": "codex"}.items()
    assert "- Blocked by: [SHOP-2](../../../projects/SHOP/tasks/SHOP-2.md) Cards" in page and "A flamingo" in page
    assert (export / "projects/SHOP/files/SHOP-F2-Отчёт.pdf").read_bytes().startswith(b"%PDF")
    secrets = [rows["store_signingkey"][0]["secret"], Credential.objects.get().sealed, "pbkdf2", key.decode()]
    secrets += [
        one[name] for table, name in (("token", "digest"), ("runner", "invitation")) for one in rows[f"store_{table}"]
    ]
    everything = b"".join(one.read_bytes() for one in export.rglob("*") if one.is_file())
    assert [one for one in secrets if one and one.encode() in everything] == []

    with another_store(stores, tmp_path / "new"):
        assert "a key that is not here" in command("restore", tmp_path / "nightly")
        assert every_row() == rows and gateway.agent_with_bearer(f"Bearer {token}").name == "codex"
        assert "--as-owner" in command("restore", tmp_path / "keyed/all", exits=1)
        command("restore", tmp_path / "keyed/all", "--as-owner")
        assert sealing.unseal(Credential.objects.get().sealed) == make_sample.PASSWORD.encode()
        assert authenticate(name="keeper", password=make_sample.PASSWORD) and make_sample.answers(owner) == calls
        assert (owner.found("pangolin")[0], owner.diagnose().healthy, owner.task()) == ("SHOP-F1", True, "SHOP-8")

        command("restore", export, "--as-owner")
        assert not authenticate(name="keeper", password=make_sample.PASSWORD)
        assert (owner.found("pangolin")[0], owner.found("flamingo")[0], owner.diagnose().healthy) == (
            "SHOP-F1",
            "SHOP-1",
            True,
        )
        assert owner.add_credential(name="new", env="A", secret="another one").ref == "CRED-2"
        command(
            "restore",
            sorted((tmp_path / "new/backups").iterdir(), key=lambda one: one.stat().st_mtime)[-1],
            "--as-owner",
        )
        assert owner.read("SHOP-8").title == "A task"


@pytest.mark.sqlite
def test_every_table_is_exported_or_is_known_to_be_secret_derived_or_passing():
    left = {one._meta.model_name for one in apps.get_app_config("store").get_models()} - set(contents.EXPORTED)
    assert left == {
        "token",
        "signingkey",
        "channel",
        "receipt",
        "job",
        "output",
        "tag",
        "chunk",
        "block",
        "indexstate",
        "space",
        "vector",
        "tokensigns",
        "clone",
        "commit",
        "commitindex",
        "commitparent",
        "commitpath",
        "commitvector",
    }


def test_a_damaged_copy_changes_nothing(owner, tmp_path):
    owner.note(body="The truth"), owner.file("Evidence")
    command("export", export := tmp_path / "export"), command("backup", backup := tmp_path / "backup.zip")
    owner.note("Later")
    rows, manifest = every_row(), json.loads((export / "afterchat-export.json").read_text())

    def refused(path=export):
        said = command("restore", path, "--as-owner", exits=1)
        assert every_row() == rows and engine.guards_the_ledger()
        return said

    def rewrite(name, old, new, **more):
        (export / name).write_bytes(content := (export / name).read_bytes().replace(old, new))
        manifest["files"][name] = hashlib.sha256(content).hexdigest()
        (export / "afterchat-export.json").write_text(json.dumps(manifest | more))

    assert "already exists" in command("export", export, exits=1) + command("backup", backup, exits=1)
    backup.write_bytes(backup.read_bytes()[:-100])
    assert "incomplete" in refused(backup) and "nothing at" in refused(tmp_path / "typo")
    (export / "projects/SHOP/files/SHOP-F1-a.log").write_text("Evidencf")
    assert "SHOP-F1-a.log has changed" in refused()
    (export / "projects/SHOP/files/SHOP-F1-a.log").write_text("Evidence")
    rewrite("data/record.jsonl", b"The truth", b"A lie", migrations={"store": "0999_later"})
    assert "newer Afterchat" in refused()
    rewrite("data/record.jsonl", b'"project_id":"SHOP"', b'"project_id":"NONE"')
    assert "do not fit together" in refused()
    rewrite("data/record.jsonl", b'"project_id":"NONE"', b'"project_id":"SHOP"')
    assert "SHOP-N1, which it made, is not what its revisions say" in refused()
    assert "Only a person" in command("restore", export, "--agent", "codex", exits=1)
    assert "is not valid" in command("restore", export, "--as-owner", "--accept-damage")
    owner.damages_the_ledger = True


def test_a_backup_is_of_one_moment_while_others_write_and_purge(owner, stores, tmp_path, monkeypatch):
    doomed, lost = owner.file("Secret", "secret.txt"), owner.file("Gone", "gone.txt")
    blobs.path(hashlib.sha256(b"Gone").hexdigest(), 4, lost).unlink()
    meanwhile, real = [lambda: owner.purge(ref=doomed)], exporting.on_disk.Writer.table

    def table(*arguments):
        def write():
            (meanwhile.pop() if meanwhile else lambda: owner.task(uuid.uuid4().hex))(), gateway.let_go()

        real(*arguments)
        if arguments[1] in ("store_head", "store_file", "store_record"):
            (other := threading.Thread(target=write)).start(), other.join()

    monkeypatch.setattr(engine, "scrub_sqlite", lambda: False)
    monkeypatch.setattr(exporting.on_disk.Writer, "table", table)
    made = command("backup", tmp_path / "backup.zip", "--json", exits=1)
    assert (made["lost"], made["files"], made["tasks"], len(owner.listed())) == ([lost], 1, 2, 5)
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert not any(b"Secret" in archive.read(name) for name in archive.namelist())
    with another_store(stores, tmp_path / "new"):
        assert command("restore", tmp_path / "backup.zip", "--json", exits=1)["lost"] == [lost]
        assert owner.validate_ledger().events == made["events"]


KILLED_BEFORE_IT_COMMITS = """
import os, signal
from afterchat.cli import top
from afterchat.ops import gateway

gateway.load(web=True)
from afterchat.ops.copies import restoring

restoring._bring_key = lambda _: os.kill(os.getpid(), signal.SIGKILL)
top.afterchat()
"""


@pytest.mark.sqlite
def test_a_restore_that_is_killed_leaves_the_old_store_whole(owner, store, tmp_path):
    owner.note("In the backup")
    command("backup", backup := tmp_path / "backup.zip")
    later, before = owner.file("Only here"), every_row()
    assert python(KILLED_BEFORE_IT_COMMITS, "restore", backup, "--as-owner").wait() == -9
    assert every_row() == before
    assert list(store.glob(f"incoming/*/{File.objects.get().sha256}*")), "A later kill would leave these bytes."
    extraction.clear_abandoned()
    assert owner.lines(later) == ["Only here"]


@pytest.mark.sqlite
def test_a_database_that_cannot_be_read_is_set_aside(owner, store, tmp_path):
    note = owner.note()
    command("backup", tmp_path / "backup.zip"), gateway.let_go()
    (store / "afterchat.db").write_bytes(b"Overwritten" * 1000)
    assert "afterchat restore" in afterchat("show", note, exits=1).stderr
    assert "cannot be read" in afterchat("restore", tmp_path / "backup.zip", "--as-owner").stdout
    assert owner.listed(type="note") == [note] and next(store.glob("backups/*.db")).read_bytes().startswith(b"Over")


@pytest.mark.postgres
def test_a_store_moves_from_sqlite_to_postgresql_and_back(store, tmp_path):
    def on_sqlite(name, *arguments):
        return afterchat_json(*arguments, env={"AFTERCHAT_DATABASE_URL": "", "AFTERCHAT_HOME": str(tmp_path / name)})

    on_sqlite("laptop", "project", "add", "SHOP")
    on_sqlite("laptop", "task", "add", "Ёж 🙂", "--project", "SHOP")
    on_sqlite("laptop", "backup", tmp_path / "up.zip"), command("restore", tmp_path / "up.zip")
    assert (Actor("owner").found("ёж"), Actor("owner").task()) == (["SHOP-1"], "SHOP-2")
    command("export", tmp_path / "down.zip"), on_sqlite("home", "restore", tmp_path / "down.zip")
    assert on_sqlite("home", "history", "--project", "all") == command("history", "--project", "all", "--json")
