import gzip
import sqlite3
import threading
from contextlib import closing

import pytest

from afterchat.background import backup_process
from afterchat.ops import gateway
from afterchat.ops.copies import daily, purging
from afterchat.store import backups, upgrade
from tests.promises.make_sample import SAMPLES
from tests.support.cast import Actor
from tests.support.copies import another_store, command, damage, holding, take_daily
from tests.support.processes import python
from tests.support.tokens import GITHUB, unscreened

SECRET = "zq7hunter"
# The indexes keep a word without the start that it shares with the one before.
TRACE = SECRET[2:]


@pytest.mark.sqlite
def test_it_erases_text_index_and_bytes_from_every_backup_and_keeps_the_rest(owner, store, stores, tmp_path):
    note, task = owner.note(body=SECRET), owner.task("Stays")
    file, kept = owner.file(f"{SECRET} in a file"), owner.file("Evidence", "b.log")
    first = take_daily()
    owner.update_task(ref=task, comment=SECRET), owner.update_task(ref=task, comment="Harmless")
    second = take_daily()
    moved = owner.update_note(ref=note, move_to="FARM").ref
    assert len(holding(store / "backups", TRACE)) == 3

    for ref in (moved, f"{task}.1", file):
        assert not [one for one in owner.purge(ref=ref).out_of_reach if str(store) in one]
    assert holding(store / "backups", TRACE) == []
    assert [one.path for one in backups.dailies()] == [first, second]
    with another_store(stores, tmp_path / "new"):
        command("restore", second)
        assert [entry.text for entry in owner.read(task).entries] == ["", "Harmless"]
        assert (owner.lines(kept), owner.found("harmless"), owner.diagnose().healthy) == (["Evidence"], [task], True)


@pytest.mark.sqlite
def test_a_purge_of_secrets_reaches_a_backup_that_has_the_note_in_another_project(owner, store):
    with unscreened():
        note = owner.note(body=f"Deploy with {GITHUB} tonight")
    backup = take_daily()
    owner.update_note(ref=note, move_to="FARM")
    assert holding(store / "backups", GITHUB[20:]) == [backup.name]
    owner.purge(ref="FARM", secrets=True)
    assert holding(store / "backups", GITHUB[20:]) == holding(store / "backups", GITHUB[20:].lower()) == []
    assert holding(store / "backups", "Deploy with *** tonight") == [backup.name]

    # It is not rewritten at each later purge.
    rewritten = backup.stat().st_mtime_ns
    owner.purge(ref=owner.note("Not in it"))
    assert backup.stat().st_mtime_ns == rewritten


def test_it_reaches_the_copy_from_before_a_restore(owner, store, tmp_path):
    file = owner.file(SECRET)
    command("backup", tmp_path / "backup.zip")
    later = owner.file("Only in the copy", "b.log")
    command("restore", tmp_path / "backup.zip", "--as-owner")
    [copy] = backups.before_restores()
    assert holding(store / "backups", TRACE) == [copy.name]
    owner.purge(ref=file)
    assert holding(store / "backups", TRACE) == []
    command("restore", copy, "--as-owner")
    assert owner.lines(later) == ["Only in the copy"]


@pytest.mark.sqlite
def test_the_copy_from_before_an_upgrade_is_purged_and_stays_the_earlier_versions(unmade_store):
    sample = "0009_looks_and_harness"
    unmade_store.mkdir()
    (unmade_store / "afterchat.db").write_bytes(gzip.decompress((SAMPLES / f"{sample}.db.gz").read_bytes()))
    upgrade.upgrade()
    [copy] = backups.before_upgrades()
    assert holding(backups.folder(), "lamingo") == [copy.name]
    Actor("owner", consent="terminal").purge(ref="SHOP-1")
    assert holding(backups.folder(), "lamingo") == []
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT title FROM store_record WHERE ref = 'SHOP-2'").fetchall() == [("Cards",)]
        assert old.execute("SELECT max(name) FROM django_migrations WHERE app = 'store'").fetchone() == (sample,)
        assert old.execute("SELECT count(*) FROM sqlite_master WHERE name GLOB 'ledger_no_*'").fetchone() == (3,)


@pytest.mark.sqlite
def test_a_backup_that_is_being_taken_is_purged_when_it_is_done(owner, store, monkeypatch):
    file, keep, said = owner.file(SECRET), daily._keep, []

    def purge_meanwhile(*arguments):
        keep(*arguments)
        purger = threading.Thread(target=lambda: (said.extend(owner.purge(ref=file).out_of_reach), gateway.let_go()))
        purger.start(), purger.join()

    monkeypatch.delenv("AFTERCHAT_BACKUPS")
    monkeypatch.setattr(purging, "_WAIT_S", 0)
    monkeypatch.setattr(daily, "_keep", purge_meanwhile)
    assert backup_process.keep_backups()
    assert any("They are purged then" in one for one in said)
    assert (len(backups.dailies()), holding(store / "backups", TRACE)) == (1, [])


KILLED_ONCE_IT_COMMITS = """
import os, signal
from afterchat.cli import top
from afterchat.ops import gateway

gateway.load()
from afterchat.ops.copies import purging

purging.reach_backups = lambda _: os.kill(os.getpid(), signal.SIGKILL)
top.afterchat()
"""


@pytest.mark.sqlite
def test_a_purge_that_is_killed_is_finished_in_the_background(owner, store):
    from afterchat.background.backups import _is_due

    file = owner.file(SECRET)
    take_daily()
    assert python(KILLED_ONCE_IT_COMMITS, "purge", file, "--as-owner").wait() == -9
    assert holding(store / "backups", TRACE) and _is_due()
    assert any("purge has not yet reached" in one.detail for one in owner.diagnose().findings)
    assert backup_process.keep_backups()
    assert not holding(store / "backups", TRACE) and not _is_due()


@pytest.mark.sqlite
def test_a_copy_that_cannot_be_purged_is_named_and_the_others_are_purged(owner, store):
    note, backup = owner.note(body=SECRET), take_daily()
    damage(store)
    command("restore", backup, "--as-owner")
    [damaged] = backups.before_restores()
    assert any(damaged.name in one for one in owner.purge(ref=note).out_of_reach)
    assert damaged.exists() and not holding(store / "backups", TRACE)


@pytest.mark.parametrize("state", ["whole", pytest.param("damaged", marks=pytest.mark.sqlite)])
def test_a_restore_does_not_bring_back_what_was_purged_since(owner, store, tmp_path, state):
    note, file, task = owner.note(body=SECRET), owner.file(SECRET), owner.task("Stays")
    owner.update_task(ref=task, comment=SECRET)
    with unscreened():
        masked = owner.note("Deploy", body=f"Use {GITHUB}")
    command("backup", tmp_path / "backup.zip")
    owner.purge(ref="SHOP", secrets=True)
    for ref in (note, file, f"{task}.1"):
        owner.purge(ref=ref)
    if state == "damaged":
        damage(store)
    assert f"purged again: {note}, {file}, {task}.1, SHOP" in command("restore", tmp_path / "backup.zip", "--as-owner")
    assert (owner.found(SECRET), owner.found("stays")) == ([], [task])
    assert owner.read(masked).body == "Use ***"
    gateway.let_go()
    assert holding(store, TRACE) == holding(store, GITHUB[20:]) == []


def test_nor_does_a_merge_after_a_restore_that_took_the_tombstones_away(owner, tmp_path):
    task = owner.task()
    command("backup", tmp_path / "early.zip")
    note = owner.note(body=SECRET)
    owner.update_task(ref=task, comment=SECRET), owner.note("Harmless")
    command("export", tmp_path / "late")
    owner.purge(ref=note), owner.purge(ref=f"{task}.1")
    command("restore", tmp_path / "early.zip", "--as-owner")
    assert "it was purged here" in command("import", tmp_path / "late")
    assert (owner.found(SECRET), len(owner.found("harmless"))) == ([], 1)


def test_another_comment_with_the_purged_ones_number_is_left_alone(owner, tmp_path):
    task = owner.task()
    command("backup", tmp_path / "early.zip")
    owner.update_task(ref=task, comment="Harmless")
    command("backup", tmp_path / "late.zip"), command("restore", tmp_path / "early.zip", "--as-owner")
    owner.update_task(ref=task, comment=SECRET), owner.purge(ref=f"{task}.1")
    command("restore", tmp_path / "late.zip", "--as-owner")
    assert [entry.text for entry in owner.read(task).entries] == ["Harmless"]
