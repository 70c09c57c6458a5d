"""Memory, processes, the disk and devices. Each excess is small, and would end by itself if no limit held."""

import os
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from afterchat.runner import disk_use
from afterchat.store.models import Workspace
from tests.support.embeddings import eventually
from tests.support.processes import needs
from tests.support.runners import hosting_remotely, ordinary_laptop
from tests.support.workspaces import IMAGE, Shell, hosting, require

pytestmark = pytest.mark.sqlite
FORKING = "import os, time\nfor _ in range(100):\n  if not os.fork(): time.sleep(600); os._exit(0)"
SHARING = """
import os, time
held = b"x" * 30_000_000
children = [os.fork() or (time.sleep(0.7), os._exit(0)) for _ in range(5)]
print(*{os.waitpid(one, 0)[1] for one in children})
"""


@contextmanager
def a_shell(who, owner, builder):
    if who == "ordinary":
        with ordinary_laptop() as laptop, hosting_remotely(owner, laptop):
            yield Shell(builder, runner="laptop", executor=require("sandbox"))
        return
    needs(os.geteuid() == 0, "root")
    with hosting():
        yield Shell(builder, executor=require("container" if who == "container" else "sandbox"))


@pytest.mark.parametrize("who", ["root", "ordinary"])
def test_a_sandbox_is_held_to_its_memory_and_processes(who, owner, builder):
    owner.configure_workspaces(pids=32, memory_mb=96)
    with a_shell(who, owner, builder) as shell:
        small = shell.start("exec cat")
        large = shell.run("python3 -c 'import time; x = b\"x\" * 200_000_000; time.sleep(30)'")
        assert large.exit_code == 137
        assert builder.exec_control(ref=small, close_stdin=True).exit_code == 0
        assert shell("python3 -", stdin=SHARING) == "0", "a page that is shared counts once"

        crowd = shell.run("exec python3 -", stdin=FORKING)
        assert "BlockingIOError" in crowd.output
        builder.exec_control(ref=crowd.ref, cancel=True)
        assert shell.run("head -c 150M /dev/zero >/dev/shm/large; sleep 30").state == "lost"
        assert shell("ls /dev/shm; echo well") == "well"
        builder.destroy_workspace(ref=shell.ref)
    assert not list(Path("/sys/fs/cgroup/pids").rglob(f"*{Workspace.objects.get().uuid.hex}"))


@pytest.mark.parametrize("who", ["root", "ordinary", "container"])
def test_a_full_workspace_is_stopped_and_can_be_cleared(who, owner, builder):
    owner.configure_workspaces(disk_mb=32, image=IMAGE)
    with a_shell(who, owner, builder) as shell:
        at_once = shell.run("echo work >kept; fallocate -l 100M ~/large")
        assert at_once.exit_code and "32 MB" in at_once.detail
        last = "/opt/c" if who == "container" else "c"
        filling = shell.run(f"for name in ~/a /tmp/b {last}; do head -c 15M /dev/zero >$name; done; sleep 30")
        assert filling.state == "lost" and "more than its 32 MB on the disk" in filling.detail

        if who != "container":  # What it had outside those folders went with it.
            assert "Delete some files" in shell.run("head -c 20M /dev/zero >more").detail
            assert "32 MB" in builder.refused("write_workspace_file", workspace=shell.ref, path="a", text="a")
        assert shell("rm -f ~/a /tmp/b c more; cat kept") == "work"
        shell("head -c 20M /dev/zero >more")
        unnamed = shell.run("exec 3>gone; rm gone; head -c 20M /dev/zero >&3; sleep 30")
        assert unnamed.state == "lost"


def test_the_work_of_a_full_workspace_is_kept(owner, builder):
    owner.configure_workspaces(disk_mb=16)
    with hosting():
        shell = Shell(builder, executor=require("sandbox"))
        shell("git init -q; head -c 6M /dev/urandom >work")
        assert shell.run("head -c 15M /dev/zero >/tmp/large; sleep 30").state == "lost"
        ended = builder.destroy_workspace(ref=shell.ref)
    assert ended.kept and not ended.files_remain


def test_a_workspace_does_not_take_the_last_of_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_use, "RESERVE_BYTES", 2**60)
    disk, ended, stops = disk_use.DiskUse(tmp_path, 1000), threading.Event(), []
    assert disk.most_for_a_file() == disk_use.SLACK_BYTES
    threading.Thread(target=disk.watch, args=[ended, lambda: False, stops.append], daemon=True).start()
    (tmp_path / "large").write_bytes(bytes(3 * disk_use.SLACK_BYTES))
    eventually(lambda: stops)
    ended.set()
    assert "the machine's disk has less than" in stops[0]


@pytest.mark.parametrize("who", ["root", "ordinary"])
def test_a_sandbox_uses_devices_and_cannot_change_them(who, owner, builder):
    with a_shell(who, owner, builder) as shell:
        assert shell("echo a >/dev/null; head -c 3 /dev/urandom | wc -c; echo b >/dev/stdout") == "3\nb"
        assert shell("python3 -c 'import os; print(os.ttyname(os.openpty()[1]))'") == "/dev/pts/0"
        # To the mode that each has, so that the machine is unchanged even if this works.
        for path in ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/proc/version"):
            assert shell.run(f"chmod --reference={path} {path}").exit_code, path
