"""What a sandbox or a container reaches. Every address here is a server's that the test has started."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from ipaddress import IPv4Address
from types import SimpleNamespace

import psutil
import pytest

from afterchat.runner.network import SUBNET
from tests.support.embeddings import eventually
from tests.support.processes import needs
from tests.support.runners import Laptop, hosting_remotely, ordinary_laptop, other_network, with_mounts
from tests.support.workspaces import IMAGE, Shell, hosting, podman, require

ISOLATED = ("sandbox", "container")
# It has the ports 5432 and 80 on all of a machine's addresses, and a name server on its loopback.
SERVICES = """
import socket, sys, threading
def names():
    while True:
        asked, who = resolver.recvfrom(512)
        answer = bytes.fromhex("c00c000100010000003c0004") + socket.inet_aton(sys.argv[1])
        resolver.sendto(asked[:2] + bytes.fromhex("81800001000100000000") + asked[12:] + answer, who)
listening = [socket.create_server(("", port)) for port in (5432, 80)]
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.bind(("127.0.0.53", 53))
threading.Thread(target=names, daemon=True).start()
print(flush=True)
sys.stdin.read()
"""
REACHED = """
import socket, sys
for place in sys.argv[1:]:
    with socket.socket() as one:
        one.settimeout(10)
        if not one.connect_ex((place.split(":")[0], int(place.split(":")[1]))):
            print(place)
"""


def reached(shell, *places):
    return shell(f"python3 - {' '.join(places)}", stdin=REACHED).split()


@pytest.fixture
def machine(owner, store, tmp_path):
    """A laptop with services of its own, and a server beyond it."""
    owner.configure_workspaces(image=IMAGE)
    with other_network() as network, socket.create_server((network.host, 0)) as beyond:
        (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.53\n")
        resolving = with_mounts(f"mount -n --bind {tmp_path}/resolv.conf /etc/resolv.conf")
        command = [*network.enter, sys.executable, "-I", "-S", "-c", SERVICES, network.host]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as services:
            services.stdout.readline()
            laptop = Laptop(store / "laptop", SimpleNamespace(enter=[*network.enter, *resolving], host=network.host))
            yield SimpleNamespace(laptop=laptop, network=network, port_beyond=beyond.getsockname()[1])


@contextmanager
def on_the_loopback():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener, listener.getsockname()[1]


@pytest.mark.sqlite
@pytest.mark.parametrize("executor", ISOLATED)
def test_it_reaches_the_world_and_only_the_opened_ports_of_its_machine(executor, owner, builder, machine):
    network, beyond = machine.network, f"example.test:{machine.port_beyond}"
    private = [f"{host}:5432" for host in ("127.0.0.1", "0.0.0.0", network.own, SUBNET[2], SUBNET[3])]
    # The server's settings are for its own machine.
    owner.configure_workspaces(host_network=True, open_port="5432")
    with hosting_remotely(owner, machine.laptop, "--open-port", 80) as runner:
        shell = Shell(builder, runner="laptop", executor=require(executor))
        assert shell.made.notices == []
        assert reached(shell, beyond, "localhost:80", *private) == [beyond, "localhost:80"]
        assert "0000FEA9" in shell("cat /proc/net/route"), "the link-local range is blocked"
        assert "PermissionError" in shell.run("python3 -c 'import socket; socket.socket(socket.AF_PACKET, 3)'").output

        added = IPv4Address(network.own) + 2**16
        subprocess.run([*network.enter, "ip", "addr", "add", f"{added}/32", "dev", "eth0"], check=True)
        eventually(lambda: not reached(shell, f"{added}:5432"))

        offline = Shell(builder, runner="laptop", executor=executor, network=False)
        assert reached(offline, f"{network.host}:{machine.port_beyond}", "localhost:80") == []
        started = psutil.Process(runner.pid).children()
        assert "slirp4netns" in [one.name() for one in started]
        runner.kill()
        eventually(lambda: not any(map(is_running, started)))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("executor", ["sandbox", pytest.param("container", marks=pytest.mark.sqlite)])
def test_what_the_owner_opens_and_closes_holds_for_live_workspaces(executor, owner, builder):
    owner.configure_workspaces(image=IMAGE)
    with hosting(), on_the_loopback() as (listener, port):
        shell, place = Shell(builder, executor=require(executor)), f"127.0.0.1:{port}"
        lasting = shell.start("cat")
        assert reached(shell, place) == []

        owner.configure_workspaces(open_port=[port])
        talking = shell.start(f"exec 3<>/dev/tcp/127.0.0.1/{port}; echo asked >&3; cat <&3")
        with listener.accept()[0] as connection:
            assert connection.recv(100) == b"asked\n"
            connection.sendall(b"answered")
            eventually(lambda: builder.exec_control(ref=talking, wait_s=0).output == "answered")
            owner.configure_workspaces(close_port=[port])
            assert builder.exec_control(ref=talking).state == "exited"
        assert reached(shell, place) == []
        assert builder.exec_control(ref=lasting, wait_s=0).state == "running"

        owner.configure_workspaces(host_network=True)
        assert reached(shell, place) == [place]
        lasting = shell.start("cat")
        owner.configure_workspaces(network=False)
        assert "changed its network" in builder.exec_control(ref=lasting).detail
        assert reached(shell, place) == []


@pytest.mark.sqlite
@pytest.mark.parametrize(("program", "said"), [(None, "install slirp4netns"), ("echo No tap >&2", "failed: No tap")])
def test_without_a_working_slirp4netns_it_has_no_network_and_says_so(program, said, builder, tmp_path):

    require("sandbox")
    (folder := tmp_path / "bin").mkdir()
    for name in ("bwrap", "rm", "find", "du"):
        (folder / name).symlink_to(shutil.which(name))
    if program:
        needs(os.access("/dev/net/tun", os.W_OK), "/dev/net/tun")
        (folder / "slirp4netns").write_text(f"#!/bin/sh\n{program}\n")
        (folder / "slirp4netns").chmod(0o755)
    with hosting(env={"PATH": str(folder)}), on_the_loopback() as (_, port):
        shell = Shell(builder)
        assert "The workspace has no network" in shell.made.notices[0] and said in shell.made.notices[0]
        assert reached(shell, f"127.0.0.1:{port}") == []


@pytest.mark.sqlite
def test_a_container_that_the_runner_cannot_enter_has_no_network(owner, builder, tmp_path):
    require("container")
    owner.configure_workspaces(image=IMAGE)
    (engine := tmp_path / "podman").write_text(f'#!/bin/sh\n[ "$2" != inspect ] && exec {podman()} "$@"\n')
    engine.chmod(0o755)
    with hosting(env={"AFTERCHAT_CONTAINER_ENGINE": str(engine)}):
        shell = Shell(builder, executor="container")
        assert "AFTERCHAT_CONTAINER_OPTIONS" in shell.made.notices[0]
        assert shell("ls /sys/class/net") == "lo"


@pytest.mark.sqlite
def test_an_ordinary_account_opens_a_port_and_no_other(owner, builder):
    require("sandbox")
    with ordinary_laptop() as laptop, on_the_loopback() as (_, opened), on_the_loopback() as (_, other):
        with hosting_remotely(owner, laptop, "--open-port", opened):
            shell = Shell(builder, runner="laptop", executor="sandbox")
            assert reached(shell, f"127.0.0.1:{opened}", f"127.0.0.1:{other}") == [f"127.0.0.1:{opened}"]
        with hosting_remotely(owner, laptop, "--host-network"):
            assert reached(shell, f"127.0.0.1:{other}") == [f"127.0.0.1:{other}"]
