import shutil
import stat
from pathlib import Path

import pytest

from afterchat.runner import executors, short_paths
from tests.support.embeddings import eventually
from tests.support.workspaces import Shell, folders_in, hosting

pytestmark = pytest.mark.sqlite

BINDS = """python3 -c 'import os, socket
for folder in os.path.realpath(os.environ["TMPDIR"]), os.environ["HOME"]:
    socket.socket(socket.AF_UNIX).bind(folder + "/" + "s" * 60)'"""


def test_a_native_workspace_has_room_for_sockets_and_its_temporary_work_is_kept(owner, builder):
    owner.configure_workspaces(native=True)
    with hosting():
        shell = Shell(builder, executor="native")
        shell(f"{BINDS} && git init -q $TMPDIR/trial && echo work >$TMPDIR/trial/a")
        short = Path(shell("echo $TMPDIR")).parent
        assert stat.S_IMODE(short.stat().st_mode) == 0o700
    assert not short.exists()
    with hosting():
        assert shell(f"cat {short}/tmp/trial/a") == "work"
        assert len(builder.destroy_workspace(ref="WS-1").kept) == 1
        eventually(lambda: not short.exists())


def test_a_name_that_another_has_taken_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(short_paths, "_ROOTS", [tmp_path])
    (folder := tmp_path / "0123456789abcdef").mkdir()
    (tmp_path / "ac-0123456789ab").symlink_to(tmp_path)
    assert short_paths.lend(folder) == (folder / "tmp", folder / "home") and not short_paths.existing(folder)


def test_a_copy_of_the_store_neither_shares_nor_removes_the_originals_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(short_paths, "_ROOTS", [tmp_path])
    original, copy = (tmp_path / store / "0123456789abcdef" for store in ("original", "copy"))
    (original / "home").mkdir(parents=True)
    temporary, _ = short_paths.lend(original)
    (temporary / "a").write_text("work")
    shutil.copytree(original, copy, symlinks=True)
    assert not list(short_paths.lend(copy)[0].iterdir())
    executors.remove(None, copy)
    assert (temporary / "a").read_text() == "work"

    original.rename(copy)
    short_paths.take_back(copy)
    assert (copy / "tmp/a").read_text() == "work" and not temporary.parent.exists()


def test_what_a_killed_runner_has_left_comes_back_at_the_next_stop(owner, builder, store):
    owner.configure_workspaces(native=True)
    with hosting():
        Shell(builder, executor="native")("printf work >$TMPDIR/a")
    [folder] = folders_in(store)
    temporary, _ = short_paths.lend(folder)
    with hosting():
        Shell(builder, executor="native")
    assert (folder / "tmp/a").read_text() == "work" and not temporary.parent.exists()
