import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import afterchat.store.migrations
from tests.support.databases import sql
from tests.support.processes import COMMAND, afterchat_json, python
from tests.support.processes import afterchat as run

NEXT_MIGRATION = """
import os, signal
from django.db import migrations, models

def paint(apps, editor):
    apps.get_model("store", "Record").objects.update(colour=7)
    if os.environ.get("DIE") == "within":
        os.kill(os.getpid(), signal.SIGKILL)

class Migration(migrations.Migration):
    dependencies = [("store", "{latest}")]
    operations = [
        migrations.AddField("record", "colour", models.IntegerField(null=True, db_index=True)),
        migrations.RunPython(paint),
    ]
"""
NEXT_VERSION = """
import os, signal, sys
from afterchat.ops import gateway

gateway.load()
from django.conf import settings
from django.db.migrations.recorder import MigrationRecorder

sys.path.append(sys.argv[1])
settings.MIGRATION_MODULES = {"store": "next_migrations"}
if os.environ.get("DIE") == "before it is recorded":
    MigrationRecorder.record_applied = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
gateway.open_store()
"""


@pytest.fixture
def next_version(tmp_path):
    """Starts a process of a version that has one more migration."""
    folder = shutil.copytree(Path(afterchat.store.migrations.__file__).parent, tmp_path / "next_migrations")
    latest = max(file.stem for file in folder.glob("0*.py"))
    (folder / "9000_next.py").write_text(NEXT_MIGRATION.format(latest=latest))
    return lambda **env: python(NEXT_VERSION, tmp_path, cold=True, env=env)


def test_several_processes_may_make_a_new_store_at_once(unmade_store):
    starters = [subprocess.Popen([*COMMAND, "project", "add", f"P{n}"], stdout=subprocess.DEVNULL) for n in range(6)]
    assert [starter.wait() for starter in starters] == [0] * 6
    assert afterchat_json("project", "list")["total"] == 7
    assert afterchat_json("history", "--validate")["events"] == 6


def test_several_processes_may_upgrade_at_once(owner, next_version):
    owner.task("kept")
    assert [process.wait() for process in [next_version() for _ in range(4)]] == [0] * 4
    assert sql("SELECT title, colour FROM store_record") == [("kept", 7)]


@pytest.mark.sqlite
def test_a_private_backup_is_made_before_an_upgrade(owner, store, next_version):
    owner.task("kept")
    assert not (store / "backups").exists()
    assert next_version().wait() == 0
    [backup] = (store / "backups").iterdir()
    with closing(sqlite3.connect(backup)) as old:
        assert old.execute("SELECT title FROM store_record").fetchall() == [("kept",)]
    assert backup.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("moment", ["within", "before it is recorded"])
def test_an_upgrade_that_is_killed_leaves_the_data_whole_for_either_version(owner, next_version, moment):
    owner.task("kept")
    assert next_version(DIE=moment).wait() == -9
    assert afterchat_json("show", "SHOP-1")["items"][0]["title"] == "kept"
    assert next_version().wait() == 0
    assert sql("SELECT title, colour FROM store_record") == [("kept", 7)]


def test_a_store_from_a_newer_version_is_refused(owner, next_version):
    assert next_version().wait() == 0
    for command in (["briefing"], ["task", "add", "x", "-p", "SHOP"], ["serve", "--port", "0"]):
        assert "written by a newer Afterchat" in run(*command, exits=1).stderr


@pytest.mark.sqlite
def test_a_new_data_folder_is_private(unmade_store):
    run("briefing")
    assert [path.stat().st_mode & 0o077 for path in (unmade_store, unmade_store / "afterchat.db")] == [0, 0]


@pytest.mark.sqlite
def test_a_store_that_cannot_be_used_gives_a_message_and_is_left_alone(unmade_store, tmp_path):
    unmade_store.mkdir()
    (unmade_store / "afterchat.db").write_text("not a database " * 100)
    assert "Put a backup in place" in run("briefing", exits=1).stderr
    assert (unmade_store / "afterchat.db").read_text() == "not a database " * 100
    assert (
        "AFTERCHAT_HOME" in run("briefing", env={"AFTERCHAT_HOME": str(unmade_store / "afterchat.db")}, exits=1).stderr
    )
    for url in ("mysql://me:hunter2@localhost/db", "hunter2", f"postgresql://me:hunter2@/db?host={tmp_path}"):
        message = run("briefing", env={"AFTERCHAT_DATABASE_URL": url}, exits=1).stderr
        assert "AFTERCHAT_DATABASE_URL" in message
        assert "hunter2" not in message
