import hashlib
import shutil
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from afterchat.background import backup_process
from afterchat.errors import Unavailable
from afterchat.ops import gateway
from afterchat.ops.copies import daily
from afterchat.store import backups, blobs
from tests.support.cast import Actor
from tests.support.copies import another_store, command, damage, every_row, holding, take_daily
from tests.support.databases import sql
from tests.support.processes import afterchat, python


@pytest.fixture(autouse=True)
def backups_are_on(monkeypatch):
    monkeypatch.delenv("AFTERCHAT_BACKUPS")


def numbers():
    return [one.number for one in backups.dailies()]


def findings(owner):
    return [one for one in owner.diagnose().findings if one.name == "backup"]


def live_bytes(text):
    return blobs.path(hashlib.sha256(text.encode()).hexdigest(), len(text), "")


def work_and_back_up(owner, times):
    for number in range(times):
        owner.note(f"Note {time.monotonic()} {number}")
        take_daily()


WITHOUT_THE_PAUSE = """
from afterchat.cli import top
from afterchat.background import backups

assert backups.FIRST_LOOK_S < 60
backups.FIRST_LOOK_S = 0
top.afterchat()
"""


@pytest.mark.sqlite
@pytest.mark.parametrize("arguments", [["mcp"], ["serve", "--port", "0", "--no-runner"], ["watch"]])
def test_a_long_lived_process_starts_one_unasked_and_need_not_outlast_it(owner, store, arguments):
    owner.file("Evidence")
    deadline = time.monotonic() + 100
    with python(WITHOUT_THE_PAUSE, *arguments, cold=True, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        try:
            print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
            while not (store / "backups.lock").exists():
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            process.kill()
    while not backups.dailies():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    with backups.locked(100):
        [made] = backups.dailies()
    assert made.path.stat().st_mode & 0o077 == 0
    assert len(holding(store / "backups/files", "Evidence")) == 1


@pytest.mark.sqlite
def test_it_restores_every_row_and_file_elsewhere_and_can_be_merged(owner, codex, stores, tmp_path):
    task, file = codex.task("Ёж", tags=["a"], acceptance="It works"), owner.file("One\nTwo\n")
    rows, backup = every_row(), take_daily()
    with another_store(stores, tmp_path / "restored"):
        command("restore", backup)
        assert every_row() == rows
        assert (owner.lines(file), owner.found("ёж"), owner.diagnose().healthy) == (["One", "Two"], [task], True)
    with another_store(stores, tmp_path / "merged"):
        command("import", backup)
        assert (owner.lines(file), owner.read(task).title) == (["One", "Two"], "Ёж")


@pytest.mark.postgres
def test_it_restores_onto_postgresql_where_doctor_says_what_to_do_instead(store, tmp_path):
    laptop = {"AFTERCHAT_DATABASE_URL": "", "AFTERCHAT_HOME": str(tmp_path / "laptop")}
    (tmp_path / "a.log").write_text("Evidence")
    afterchat("file", "add", tmp_path / "a.log", "--project", "GLOBAL", "--as-owner", env=laptop)
    assert (
        python("from afterchat.background.backup_process import keep_backups; keep_backups()", env=laptop).wait() == 0
    )
    command("restore", tmp_path / "laptop/backups")
    owner = Actor("owner")
    assert (owner.lines("GLOBAL-F1"), owner.found("evidence")) == (["Evidence"], ["GLOBAL-F1"])
    [finding] = findings(owner)
    assert (finding.result, "afterchat backup" in finding.fix) == ("warn", True)
    assert backup_process.keep_backups() and not backups.dailies()


@pytest.mark.sqlite
def test_one_is_taken_a_day_by_one_process_and_doctor_gives_its_age(owner, time_machine):
    assert "no daily backup has been taken" in findings(owner)[0].detail
    with backups.locked(0):
        assert backup_process.keep_backups() and numbers() == []
    backup_process.keep_backups(), owner.note(), backup_process.keep_backups()
    assert numbers() == [1]
    time_machine.move_to(datetime.now(UTC) + timedelta(hours=5, minutes=1))
    assert [(one.result, "5 h ago" in one.detail) for one in findings(owner)] == [("pass", True)]
    time_machine.shift(timedelta(days=3))
    assert [(one.result, "3 d ago" in one.detail) for one in findings(owner)] == [("warn", True)]
    backup_process.keep_backups()
    assert numbers() == [1, 2]


@pytest.mark.sqlite
def test_a_clock_that_jumps_neither_stops_them_nor_deletes_them(owner, time_machine):
    today = datetime.now(UTC)
    for days in (0, 3650, 1, -3650):
        time_machine.move_to(today + timedelta(days=days))
        owner.note(f"On day {days}"), backup_process.keep_backups(), backup_process.keep_backups()
    assert numbers() == [1, 2, 3, 4]


@pytest.mark.sqlite
def test_seven_are_kept_and_a_quiet_day_adds_none(owner):
    work_and_back_up(owner, 9)
    assert numbers() == [3, 4, 5, 6, 7, 8, 9]
    take_daily(), take_daily()
    assert numbers() == [3, 4, 5, 6, 7, 8, 11]


@pytest.mark.sqlite
def test_bytes_are_copied_once_and_share_no_damage_with_the_live_file(owner, store):
    file = owner.file("Evidence")
    take_daily()
    [kept] = store.glob("backups/files/*/*")
    first = kept.stat()
    with live_bytes("Evidence").open("r+b") as live:
        live.write(b"Rotten")
    work_and_back_up(owner, backups.DAILY_KEPT)
    assert list(store.glob("backups/files/*/*")) == [kept]
    assert (kept.stat().st_ino, kept.stat().st_mtime_ns) == (first.st_ino, first.st_mtime_ns)
    command("restore", backups.dailies()[-1].path, "--as-owner")
    assert owner.lines(file) == ["Evidence"]
    kept.write_bytes(b"Rotten")
    work_and_back_up(owner, backups.DAILY_KEPT)
    assert kept.read_bytes() == b"Evidence"


@pytest.mark.sqlite
def test_a_store_whose_text_was_damaged_rotates_no_good_one_away(owner):
    work_and_back_up(owner, 2)
    good = backups.dailies()[-1].path
    sql("UPDATE store_record SET title = 'Rotten'")
    owner.damages_the_ledger = True
    work_and_back_up(owner, 9)
    assert numbers() == [1, 2, 11]
    assert str(good) in next(one.fix for one in owner.diagnose().findings if one.name == "ledger")


@pytest.mark.sqlite
def test_nor_does_one_that_was_put_back_or_begun_again(owner, store):
    work_and_back_up(owner, 2)
    command("restore", backups.dailies()[0].path, "--as-owner")
    work_and_back_up(owner, 8)
    assert numbers() == [2, 4, 5, 6, 7, 8, 9, 10]
    gateway.let_go()
    (store / "afterchat.db").unlink()
    afterchat("project", "add", "SHOP")
    assert "daily-0010" in findings(owner)[-1].fix
    work_and_back_up(owner, 8)
    assert numbers() == [2, 4, 5, 6, 7, 8, 9, 10, *range(12, 19)]


@pytest.mark.sqlite
def test_those_that_no_later_one_continues_go_after_a_month_but_for_three(owner, time_machine, monkeypatch):
    monkeypatch.setattr(daily, "_continues", lambda *_: False)
    monkeypatch.setattr(backups, "DAILY_KEPT", 1)
    work_and_back_up(owner, 5)
    assert numbers() == [1, 2, 3, 4, 5]
    time_machine.move_to(datetime.now(UTC) + timedelta(days=31))
    work_and_back_up(owner, 1)
    assert len(numbers()) == 4 and numbers()[-2:] == [5, 6]


@pytest.mark.sqlite
def test_a_damaged_store_takes_none_and_its_error_names_the_one_to_restore(owner, store, time_machine):
    note, backup = owner.note(), take_daily()
    damage(store)
    time_machine.move_to(datetime.now(UTC) + timedelta(hours=25))
    assert not backup_process.keep_backups() and numbers() == [1]
    assert f"afterchat restore {backup}" in afterchat("show", note, exits=1).stderr
    assert f"afterchat restore {backup}" in afterchat("doctor", exits=1).stdout
    (store / "afterchat.db").write_bytes(b"")
    backup_process.keep_backups()
    assert numbers() == [1]
    assert f"afterchat restore {backup}" in afterchat("show", note, exits=1).stderr
    command("restore", backup, "--as-owner")
    assert owner.listed(type="note") == [note]
    assert [one.result for one in findings(owner)] == ["pass"]


@pytest.mark.sqlite
def test_it_leaves_room_on_the_disk_and_doctor_says_so(owner, store, monkeypatch, time_machine):
    work_and_back_up(owner, 4)
    one = backups.dailies()[0].path.stat().st_size

    def leave_room_for(copies):
        size = daily.SPARE_BYTES + 2 * daily._database_bytes() + (copies - 1) * one
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size - len(numbers()) * one))

    owner.note("Later")
    leave_room_for(4)
    take_daily()
    assert numbers() == [2, 3, 4, 5]
    leave_room_for(1)
    time_machine.move_to(datetime.now(UTC) + timedelta(days=1))
    assert not backup_process.keep_backups() and numbers() == [2, 3, 4, 5]
    assert "free on the disk" in findings(owner)[0].detail
    with pytest.raises(Unavailable):
        take_daily()
    assert not list(store.glob("backups/.*"))


KILLED_MIDWAY = """
import os, signal
from afterchat.ops import gateway

gateway.load()
from afterchat.background import backup_process
from afterchat.ops.copies import daily

daily._keep = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
backup_process.keep_backups()
"""


@pytest.mark.sqlite
def test_one_that_is_killed_leaves_no_backup_and_the_next_clears_up(owner, store):
    owner.file("Evidence")
    assert python(KILLED_MIDWAY).wait() == -9
    assert (numbers(), len(list(store.glob("backups/.*")))) == ([], 1)
    assert backup_process.keep_backups()
    assert (numbers(), list(store.glob("backups/.*"))) == ([1], [])


@pytest.mark.sqlite
def test_it_is_of_one_moment_and_no_writer_waits_for_it(owner, stores, tmp_path, monkeypatch):
    before, flush = owner.note("Before"), daily.disk.flush

    def write_meanwhile(file):
        if file.name == "made.db":
            writer = threading.Thread(target=lambda: (owner.note(f"At {time.monotonic()}"), gateway.let_go()))
            writer.start(), writer.join()
        flush(file)

    monkeypatch.setattr(daily, "_STEP_PAGES", 30)
    monkeypatch.setattr(daily.disk, "flush", write_meanwhile)
    backup = take_daily()
    assert len(owner.listed(type="note")) > 3
    with another_store(stores, tmp_path / "new"):
        command("restore", backup)
        assert owner.listed(type="note") == [before]


def test_old_copies_from_before_restores_go_and_a_persons_own_stay(owner, store, tmp_path):
    command("backup", tmp_path / "backup.zip")
    days = (400, 300, 3, 2, 1)
    names = [f"before-restore-{datetime.now(UTC) - timedelta(days=one):%Y%m%dT%H%M%SZ}.zip" for one in days]
    (store / "backups").mkdir()
    for name in (*names, "afterchat-20200101T000000Z.zip"):
        (store / "backups" / name).touch()
    command("restore", tmp_path / "backup.zip", "--as-owner")
    left = sorted(one.name for one in (store / "backups").iterdir())
    assert left[:-1] == ["afterchat-20200101T000000Z.zip", *names[2:]]
