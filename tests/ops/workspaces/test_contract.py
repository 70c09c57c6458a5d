"""What every executor does alike, here and on another machine. A server is slow to start, so each test is a story."""

import os
import signal
import socket
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from afterchat.domain import limits
from tests.support.embeddings import eventually
from tests.support.processes import needs
from tests.support.runners import Laptop, hosting_remotely, other_network
from tests.support.workspaces import (
    EXECUTORS,
    SECRET,
    Shell,
    files_with,
    folders_in,
    hosting,
    podman,
    processes_with,
    require,
    rows_with,
    sleeper,
)

PLACES = [(runner, executor) for runner in ("server", "laptop") for executor in EXECUTORS]


@pytest.fixture(scope="module")
def network():
    with other_network() as made:
        yield made


@pytest.fixture(
    params=[pytest.param(one, id="-".join(one), marks=() if one == PLACES[0] else pytest.mark.sqlite) for one in PLACES]
)
def place(request, owner, builder, store):
    runner, executor = request.param
    found = SimpleNamespace(executor=require(executor), hosting=hosting, host="127.0.0.1")
    found.arguments = {"project": "SHOP", "runner": runner, "executor": executor}
    if runner == "laptop":
        laptop = Laptop(store / "laptop", request.getfixturevalue("network"))
        found.hosting, found.host = partial(hosting_remotely, owner, laptop), laptop.network.host
    found.shell = partial(Shell, builder, **found.arguments)
    return found


@pytest.fixture
def executor(place):
    return place.executor


@pytest.fixture
def shell(place):
    with place.hosting():
        yield place.shell()


def containers(store):
    names = subprocess.run([podman(), "ps", "-a", "--format", "{{.Names}}"], capture_output=True, text=True).stdout
    from afterchat.store.models import Workspace

    return [one for one in Workspace.objects.all() if one.uuid.hex in names]


def test_commands(shell, builder):
    done = shell.run("echo out; echo err >&2; exit 3")
    assert (done.ref, done.state, done.exit_code, done.output) == ("WS-1.1", "exited", 3, "out\nerr\n")
    assert shell.run("kill -9 $$").exit_code == 137
    assert shell.run("no-such-program").exit_code == 127
    assert shell("[[ a == a ]] && echo 'Привет, '\"$WHO\"", env={"WHO": "$(мир)"}) == "Привет, $(мир)"
    shell("mkdir sub; cd sub; export KEPT=1; echo kept >file")
    assert shell('echo "[$KEPT$WHO]"; cat sub/file') == "[]\nkept"
    assert {shell("cat file", cwd=cwd) for cwd in ("sub", "./sub/", "/workspace/sub", "WS-1:sub")} == {"kept"}
    assert "not a folder" in builder.refused("exec", workspace="WS-1", command="true", cwd="missing")

    assert shell("wc -c", stdin="x" * 300_000) == "300000"
    asking = shell.start('read name; echo "Hello, $name"; cat')
    assert builder.exec_control(ref=asking, stdin="Ada\n").output == "Hello, Ada\n"
    ended = builder.exec_control(ref=asking, stdin="Bye", close_stdin=True, offset=11)
    assert (ended.state, ended.output) == ("exited", "Bye")
    assert "takes no input" in builder.refused("exec_control", ref=asking, stdin="more")

    long, numbers = shell.run("seq 20000"), "".join(f"{n}\n" for n in range(1, 20001))
    assert long.output + numbers[slice(*long.omitted)] + long.tail == numbers
    pages, offset = [], 0
    while offset < long.size:
        page = builder.exec_control(ref=long.ref, offset=offset)
        pages, offset = [*pages, page.output], page.next_offset
    assert "".join(pages) == numbers


def test_processes_last_until_a_timeout_a_cancel_or_the_end(shell, builder, store, executor):
    timed, cancelled, left, escaped = (sleeper() for _ in range(4))
    done = shell.run(f"trap '' TERM; echo begun; {timed} & {timed}", timeout_s=0.5)
    assert (done.state, done.output) == ("timed_out", "begun\n")
    eventually(lambda: not processes_with(timed))

    running = shell.start(f"{cancelled} | {cancelled}")
    eventually(lambda: processes_with(cancelled))
    assert builder.exec_control(ref=running, cancel=True).state == "cancelled"
    eventually(lambda: not processes_with(cancelled))

    started = shell.run(f"{left} & mkfifo pipe; (while :; do echo served >pipe; done) &")
    assert started.state == "exited" and shell("head -1 pipe") == "served"
    assert "were killed" in builder.exec_control(ref=started.ref, cancel=True).notices[0]
    eventually(lambda: not processes_with(left))

    shell(f"(env -i setsid {escaped} >/dev/null 2>&1 &); mkdir -p a/b; touch a/b/c; chmod 0 a/b a")
    eventually(lambda: processes_with(escaped))
    assert builder.destroy_workspace(ref="ws-1").notices == []
    assert not processes_with(escaped) and not folders_in(store)
    assert executor != "container" or not containers(store)
    assert "was destroyed" in builder.refused("exec", workspace="WS-1", command="true")
    assert builder.destroy_workspace(ref="WS-1").state == "destroyed"


def test_a_path_means_the_same_everywhere_and_never_leaves(shell, builder, tmp_path):
    for number, path in enumerate(spellings := ("a.txt", "./a.txt", "/workspace/a.txt", "b/../a.txt", "WS-1:a.txt")):
        written = shell.write(path, f"text {number}")
        assert (written.ref, written.replaced, shell("cat a.txt")) == ("WS-1:a.txt", number > 0, f"text {number}")
    for path in spellings[:-1]:
        assert shell.lines(path) == ["text 4"]
        assert builder.create_file(project="SHOP", source=f"WS-1:{path}").ref == "SHOP-F1"

    (outside := tmp_path / "outside").mkdir()
    (outside / "host.txt").write_text("the host's")
    shell(f"ln -s {outside} out; ln -s /etc/passwd users; ln -s {outside}/new dangling; ln -s a.txt in; mkfifo pipe")
    assert shell.lines("in") == ["text 4"]
    for path in ("../a.txt", "/etc/passwd", "/workspace/../a.txt", "~/a.txt", "out/host.txt", "users", "dangling"):
        assert "outside the workspace" in builder.refused("read_file", ref=f"WS-1:{path}")
        assert "outside the workspace" in builder.refused("create_file", project="SHOP", source=f"WS-1:{path}")
        assert "outside the workspace" in builder.refused("write_workspace_file", workspace="WS-1", path=path, text="x")
    assert "outside the workspace" in builder.refused("exec", workspace="WS-1", command="true", cwd="out")
    assert "not an ordinary file" in builder.refused("read_file", ref="WS-1:pipe")
    assert [(one.name, one.read_text()) for one in outside.iterdir()] == [("host.txt", "the host's")]


def test_secrets_reach_commands_and_nothing_else(place, executor, owner, builder, store, tmp_path):
    once, in_a_file = SECRET.replace("pl4nted", "once"), SECRET.replace("pl4nted", "filed")
    owner.add_credential(name="token", env="TOKEN", secret=SECRET, allow="builder")
    owner.add_credential(name="netrc", file="~/.netrc", mode="400", secret=f"password {in_a_file}\n", allow="builder")
    with (tmp_path / "log").open("w") as log, place.hosting(stderr=log):
        shell = place.shell(credentials="token netrc")
        assert (
            shell('echo "$TOKEN" ${#TOKEN}; stat -c %a ~/.netrc; cut -c10- ~/.netrc') == f"*** {len(SECRET)}\n400\n***"
        )
        assert shell('printf %s "${TOKEN:0:9}"; sleep 0.3; echo "${TOKEN:9}"') == "***"
        assert shell('echo "$TOKEN" ${#TOKEN}', secret_env={"TOKEN": once}) == f"*** {len(once)}"
        assert shell("echo ${#TOKEN}") == str(len(SECRET))
        assert SECRET not in builder.refused("exec", workspace="WS-1", command="true", cwd=SECRET)
        shell('echo "$TOKEN" >saved')
        assert shell.lines("saved") == ["***"]

        waiting = shell.start(f"echo {SECRET} {once}; cat", secret_env={"OTHER": once})
        assert not processes_with("Secret-9f27c1d0e5")
        builder.exec_control(ref=waiting, stdin=SECRET, close_stdin=True)
        for source in ("WS-1", waiting, "WS-1:saved"):
            builder.create_file(project="SHOP", source=source)
        assert not rows_with("Secret-9f27c1d0e5")
        builder.destroy_workspace(ref="WS-1")
    assert not files_with("Secret-9f27c1d0e5", tmp_path)
    if executor == "container":
        assert not files_with(
            "Secret-9f27c1d0e5", *(Path(podman()).parent / one for one in ("run", "tmp", "root/overlay-containers"))
        )


def test_an_endless_or_binary_output_and_a_killed_helper(shell, builder, store, executor):
    from afterchat.store.models import Output

    endless = shell.run("yes 0123456789")
    assert endless.state == "failed" and "printing more than" in endless.detail and endless.size > limits.PRINTED_BYTES
    kept = sum(one.end - one.start for one in Output.objects.defer("data"))
    assert kept < limits.OUTPUT_HEAD_BYTES + 2 * limits.OUTPUT_TAIL_BYTES
    assert "no longer kept" in builder.exec_control(ref=endless.ref, offset=100_000_000).notices[0]

    binary = shell.run("head -c 100000 /dev/urandom | tee random")
    assert "binary" in binary.notices[0] and len(builder.text("exec_control", ref=binary.ref)) < 3000
    assert builder.create_file(project="SHOP", source=binary.ref).file.sha256 == shell("sha256sum <random").split()[0]

    other = shell.start(lasting := sleeper())
    helper = eventually(lambda: processes_with(lasting))[0]
    while helper.name() != "afterchat":
        helper = helper.parent()
    # Within a namespace its first process cannot be killed, so there that is done from outside.
    shell.run("kill -9 $PPID") if executor == "native" else helper.kill()
    lost = builder.exec_control(ref=other)
    assert lost.state == "lost" and "helper process was killed" in lost.detail
    eventually(lambda: not processes_with(lasting))
    assert shell("ls") == "random"


def test_a_crash_leaves_no_process_and_the_next_start_clears_up(place, executor, owner, builder, store):
    from afterchat.store.models import Workspace

    owner.add_credential(name="key", file="key", secret=SECRET, allow="builder")
    with place.hosting() as server:
        kept, expiring = (place.shell(credentials="key") for _ in range(2))
        kept("echo work >file")
        assert len(files_with(SECRET, store)) == 2
        running = kept.start(f"echo begun >>runs; echo begun; {(lasting := sleeper())}")
        expiring(f"setsid {lasting} &")
        eventually(lambda: builder.exec_control(ref=running, wait_s=0).output)
        server.send_signal(signal.SIGKILL)
        eventually(lambda: not processes_with(lasting) and not files_with(SECRET, store))
    Workspace.objects.filter(pk=2).update(expires_at=expiring.made.created_at)
    with place.hosting():
        lost = builder.exec_control(ref=running)
        assert (lost.state, lost.output) == ("lost", "begun\n") and "restarted" in lost.detail
        assert kept("cat file runs key") == "work\nbegun\n***"
        assert "has expired" in builder.refused("exec", workspace="WS-2", command="true")
        eventually(lambda: len(folders_in(store)) == 1)
        running = kept.start(lasting)
    assert builder.exec_control(ref=running).state == "lost"
    assert not processes_with(lasting) and not files_with(SECRET, store)
    assert executor != "container" or not containers(store)


def test_an_isolated_one_sees_nothing_of_the_server_or_of_another(place, executor, owner, builder, store):
    if executor == "native":
        with place.hosting():
            assert "no sandbox" in builder.text("create_workspace", **place.arguments)
            assert "cannot be turned off" in builder.refused("create_workspace", **place.arguments, network=False)
        return
    with place.hosting(env={"OF_THE_SERVER": "private", "https_proxy": "http://private.invalid"}) as server:
        one, other = place.shell(), place.shell(network=False)
        other(f"touch theirs ~/theirs /tmp/theirs; {(lasting := sleeper())} &")
        assert one.run(f"ls {store}").exit_code
        assert (
            one("find / -xdev -name theirs 2>/dev/null; find /workspace /tmp ~ -name theirs -o -name afterchat.db")
            == ""
        )
        seen = one("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' '")
        assert "private" not in seen and lasting not in seen and "AFTERCHAT_HOME" not in seen
        assert executor == "container" or one.run("touch /usr/bin/mine || touch /mine").exit_code

        with socket.create_server((place.host, 0)) as listener:
            connect = f"echo >/dev/tcp/{place.host}/{listener.getsockname()[1]}"
            # For a laptop, that address is another machine's.
            assert one.run(connect).exit_code == (1 if place.host == "127.0.0.1" else 0)
            assert other.run(connect).exit_code == 1
        owner.configure_workspaces(open_port=server.url.rpartition(":")[2])
        asking = f"import urllib.request as r; r.urlopen('{server.url}/runner/poll', b'')"
        assert "401" in one.run(f'python3 -c "{asking}"').output


@pytest.mark.sqlite
def test_a_containers_limits_hold(owner, builder, server):
    require("container")
    needs(os.geteuid() == 0, "root, for cgroups")
    owner.configure_workspaces(pids=32, memory_mb=64)
    shell = Shell(builder, executor="container")
    assert shell.made.notices == []
    assert shell.run("python3 -c 'x = b\"x\" * 200_000_000'").exit_code == 137
    # It forks until it may not, and it would end by itself if the limit did not hold.
    forking = "import os, time\nfor _ in range(200):\n  if not os.fork(): time.sleep(600); os._exit(0)"
    done = shell.run("exec python3 -", stdin=forking)
    assert "BlockingIOError" in done.output
    crowding = shell.start("exec sleep 600")
    assert f"left them ({done.ref}, {crowding})" in builder.refused("exec", workspace="WS-1", command="true")
    builder.exec_control(ref=done.ref, cancel=True)
    assert shell("echo well") == "well"
