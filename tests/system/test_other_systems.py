"""What can be shown of Windows and macOS without them. scripts/test-wine runs the journey on a Windows Python."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from afterchat.clients import launch
from afterchat.errors import Refused
from afterchat.local import files
from afterchat.system import disk, shell
from tests.support.copies import command
from tests.support.processes import FORKED_COMMAND, repository

pytestmark = pytest.mark.sqlite


@pytest.fixture
def windows(monkeypatch):
    for module in (disk, shell):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))


def test_the_journey_holds_here_too():
    journey = Path(__file__).with_name("journey.py")
    subprocess.run([sys.executable, journey], env=os.environ | {"JOURNEY_COMMAND": FORKED_COMMAND[0]}, check=True)


@pytest.mark.parametrize("user", ["ann", "Ann Lee", "O'Neil", "a$b & c", "Zoë (2)"])
def test_a_hook_for_windows_is_read_back_and_bash_reads_it_the_same(windows, user):
    given = [rf"C:\Users\{user}\afterchat.exe", "hook", "stop", "--settings", rf"C:\Users\{user}\a.json"]
    line, meant = shell.for_any(given), [word.replace("\\", "/") for word in given]
    assert line.startswith("C:/Users/")
    assert shell.words(line) == meant
    assert subprocess.check_output(["bash", "-c", f"printf '%s\\n' {line}"]).decode().splitlines() == meant
    assert launch.event_of(line) == "stop"


def test_a_command_on_windows_keeps_its_backslashes_and_all_its_lines(windows):
    assert shell.words(r'C:\bin\judge.exe "C:\my rules\a"') == [r"C:\bin\judge.exe", r"C:\my rules\a"]
    assert shell.as_one_line("ruff check\r\n\r\npytest\n") == "ruff check && pytest"


def test_on_windows_a_repository_cannot_bring_its_own_git(windows, tmp_path, monkeypatch):
    for name in ("repository/git.exe", "bin/git.exe", "bin/claude.cmd", "bin/claude"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path / "repository")
    monkeypatch.setenv("PATH", os.pathsep.join([".", "", str(tmp_path / "bin")]))
    assert shell.program("git") == str(tmp_path / "bin/git.exe")
    assert shell.program("claude") == shell.which(str(tmp_path / "bin/claude")) == str(tmp_path / "bin/claude.cmd")
    with pytest.raises(FileNotFoundError, match="codex is not on the PATH"):
        shell.program("codex")


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("C:a?.log", "C_a_.log"),
        ("aux.c", "aux_.c"),
        ("NUL", "NUL_"),
        ("a. ", "a"),
        ("...", "_"),
        ("console", "console"),
    ],
)
def test_a_download_on_windows_gets_a_name_that_it_can_have(windows, tmp_path, name, written):
    (source := tmp_path / "source").write_text("words")
    assert files.write_copy(source, tmp_path, name, overwrite=False) == tmp_path / written


def test_an_export_has_no_folder_that_windows_takes_for_a_device(owner, tmp_path):
    owner.create_project(key="CON")
    owner.file("words", project="CON")
    command("export", tmp_path / "out")
    assert (tmp_path / "out/projects/CON_/files/CON-F1-a.log").read_text() == "words"
    assert "(projects/CON_/README.md)" in (tmp_path / "out/README.md").read_text()
    assert "(../../projects/CON_/files/CON-F1.md)" in (tmp_path / "out/projects/CON_/README.md").read_text()


def test_bytes_that_somebody_is_reading_are_stored_again_and_purged_later(owner, store, monkeypatch):
    def in_use(*_):
        raise PermissionError(errno.EACCES, "It is being used by another process")

    first = owner.file("words")
    with monkeypatch.context() as as_on_windows:
        as_on_windows.setattr(Path, "replace", in_use)
        second = owner.file("words", "b.log")
        as_on_windows.setattr("django.core.files.storage.FileSystemStorage.delete", in_use)
        assert "a program has open" not in owner.text("purge", ref=first)
        assert "a program has open" in owner.text("purge", ref=second)
    assert list(store.glob("files/*/*"))
    owner.purge(ref=second)
    assert not list(store.glob("files/*/*"))


def test_a_disk_of_a_mac_that_has_no_full_flush_gets_the_usual_one(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 999_999, raising=False)
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    disk.flush(tmp_path)
    assert flushed == [tmp_path.stat().st_ino]


def test_a_harnesss_worktree_in_the_data_folder_gives_its_files_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_HOME", str(tmp_path))
    monkeypatch.chdir(repository(tmp_path / "worktrees" / "shop"))
    Path("a.log").write_text("words"), Path("../../credentials.key").write_text("key")
    with files.in_checkout("a.log") as upload:
        assert b"".join(upload.pieces) == b"words"
    with pytest.raises(Refused, match="outside"), files.in_checkout("../../credentials.key"):
        pass
