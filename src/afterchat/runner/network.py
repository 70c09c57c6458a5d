"""A workspace's own network: a way out through slirp4netns, and of its machine only the ports that are opened."""

import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

import psutil

from afterchat.errors import Refused

# Seldom a real network's, unlike slirp4netns's usual 10.0.2.0/24.
SUBNET = IPv4Network("10.254.253.0/24")
# Where a cloud hands out the machine's own credentials: the link-local range, and Alibaba's address.
METADATA = (IPv4Network("169.254.0.0/16"), IPv4Network("100.100.100.200/32"))
_NAME_SERVER = SUBNET[3]
_RESOLVER = Path("/etc/resolv.conf")
_TUN = "/dev/net/tun"
_START_S = 15
_NEW_ADDRESSES_S = 2
# From linux/nsfs.h, linux/netlink.h and linux/rtnetlink.h.
_NS_GET_USERNS = 0xB701
_RTM_NEWROUTE, _RTN_PROHIBIT, _RT_TABLE_MAIN, _RTPROT_STATIC, _RTA_DST = 24, 8, 254, 4, 1
_REQUEST_ACK_REPLACE_CREATE = 0x1 | 0x4 | 0x100 | 0x400


def resolver() -> str:
    """A workspace's resolv.conf. The machine's own may name a server on its loopback."""
    lines = [f"nameserver {_NAME_SERVER}"]
    with suppress(OSError):
        theirs = _RESOLVER.read_text(errors="replace").splitlines()
        lines += [line for line in theirs if line.startswith(("search", "domain", "options"))]
    return "\n".join(lines) + "\n"


def _machines_addresses() -> set[IPv4Network]:
    """The machine's own addresses. A service that listens on all of them is as private as one on the loopback."""
    listed = (one for interface in psutil.net_if_addrs().values() for one in interface)
    addresses = {IPv4Address(one.address) for one in listed if one.family == socket.AF_INET}
    return {IPv4Network(one) for one in addresses if not (one.is_loopback or one in SUBNET)}


def _script(name: str, *numbers: int) -> list[str]:
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(name)), *map(str, numbers)]


def _spawn(command: list[str], descriptors: Sequence[int], **options: Any) -> subprocess.Popen[bytes]:
    """Start a process that ends when its input is closed, so that it does not outlive a runner that is killed."""
    options |= {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "start_new_session": True}
    return subprocess.Popen(command, pass_fds=descriptors, cwd="/", env={}, **options)


def _end(process: subprocess.Popen[bytes] | None) -> None:
    if process:
        process.kill()
        process.communicate()


class Network:
    """The network of the process `pid`, which has a namespace with only a loopback, and may not change its routes."""

    def __init__(self, pid: int) -> None:
        import fcntl

        self.namespace = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        # Not the process's own user namespace: bubblewrap nests that within the one that owns the network.
        self.owner = fcntl.ioctl(self.namespace, _NS_GET_USERNS)
        self.is_owned_by_us = os.path.samestat(os.fstat(self.owner), Path("/proc/self/ns/user").stat())
        self.slirp: subprocess.Popen[bytes] | None = None
        self.relay: subprocess.Popen[bytes] | None = None
        self.ports: list[int] = []
        self.closed = threading.Event()
        if os.path.samestat(os.fstat(self.namespace), Path("/proc/self/ns/net").stat()):
            self.close()
            raise Refused("it has no network namespace of its own")

    def connect(self) -> None:
        """Give the workspace its way out. An error says what to do."""
        program = shutil.which("slirp4netns")
        if not program:
            raise Refused("install slirp4netns on its machine")
        if not os.access(_TUN, os.R_OK | os.W_OK):
            raise Refused(f"slirp4netns needs {_TUN}, which the runner's account may not open. Its usual mode is 666")
        routes = socket.socket(fileno=self._sockets([])[0])
        try:
            blocked = {*METADATA, *_machines_addresses()}
            for addresses in blocked:
                _block(routes, addresses)
            self._start_slirp(program)
        except BaseException:
            routes.close()
            raise
        threading.Thread(target=self._block_new_addresses, args=[routes, blocked], daemon=True).start()

    def open_ports(self, ports: list[int]) -> None:
        """Open these ports and close all others. A change cuts the connections that there are."""
        if ports == self.ports:
            return
        _end(self.relay)
        self.relay, self.ports = None, []
        if not ports:
            return
        made = self._sockets(ports)
        try:
            self.relay = _spawn(_script("relay.py", *made[1:]), made[1:], stderr=subprocess.DEVNULL)
            self.ports = ports
        finally:
            for descriptor in made:
                os.close(descriptor)

    def close(self) -> None:
        self.closed.set()
        _end(self.slirp)
        _end(self.relay)
        os.close(self.namespace)
        os.close(self.owner)

    def _sockets(self, ports: list[int]) -> list[int]:
        """Make sockets in the namespace: one for its routes, and then those that listen on its loopback."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            owner = -1 if self.is_owned_by_us else self.owner
            command = _script("namespace_sockets.py", theirs.fileno(), self.namespace, owner, *ports)
            process = _spawn(command, [theirs.fileno(), self.namespace, self.owner], stderr=subprocess.PIPE)
            said = process.communicate()[1].decode(errors="replace").strip()
            if process.returncode:
                raise Refused(f"the runner may not enter its network namespace ({said[-200:]})")
            return socket.recv_fds(ours, 1, 1 + 2 * len(ports))[1]

    def _start_slirp(self, program: str) -> None:
        command = [program, "--configure", "--mtu=65520", f"--cidr={SUBNET}", "--disable-host-loopback"]
        command += ["--enable-seccomp", "--exit-fd=0", "--netns-type=path"]
        # It would otherwise read a workspace's packets as root. Its own sandbox shows it only /etc and /run.
        if os.geteuid() == 0 and _RESOLVER.resolve().parts[1] in ("etc", "run"):
            command.append("--enable-sandbox")
        if not self.is_owned_by_us:
            command.append(f"--userns-path=/proc/self/fd/{self.owner}")
        ours, theirs = socket.socketpair()
        with ours, tempfile.TemporaryFile() as errors:
            with theirs:
                command += [f"--ready-fd={theirs.fileno()}", f"/proc/self/fd/{self.namespace}", "tap0"]
                self.slirp = _spawn(command, [theirs.fileno(), self.namespace, self.owner], stderr=errors)
            ours.settimeout(_START_S)
            with suppress(TimeoutError):
                if ours.recv(1):
                    return
            _end(self.slirp)
            self.slirp = None
            errors.seek(0)
            said = " ".join(errors.read().decode(errors="replace").split())
            raise Refused(f"slirp4netns failed: {said[-300:]}")

    def _block_new_addresses(self, routes: socket.socket, blocked: set[IPv4Network]) -> None:
        """Keep blocking the machine's addresses. A laptop gets another at each network that it joins."""
        with routes:
            while not self.closed.wait(_NEW_ADDRESSES_S):
                with suppress(OSError):
                    for addresses in _machines_addresses() - blocked:
                        _block(routes, addresses)
                        blocked.add(addresses)


def _block(routes: socket.socket, addresses: IPv4Network) -> None:
    """Block these addresses, as `ip route replace prohibit` does, which may not be installed."""
    kind = (_RT_TABLE_MAIN, _RTPROT_STATIC, 0, _RTN_PROHIBIT, 0)
    route = struct.pack("=8BI", socket.AF_INET, addresses.prefixlen, 0, 0, *kind)
    route += struct.pack("=HH", 8, _RTA_DST) + addresses.network_address.packed
    routes.send(struct.pack("=IHHII", 16 + len(route), _RTM_NEWROUTE, _REQUEST_ACK_REPLACE_CREATE, 0, 0) + route)
    [error] = struct.unpack_from("=i", routes.recv(4096), 16)
    if error:
        raise OSError(-error, os.strerror(-error))
