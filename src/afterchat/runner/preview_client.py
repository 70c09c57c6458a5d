"""Sends the request on its input to a port of the workspace, and prints the answer. Its argument is the port.

It runs inside the workspace as a command does, so it can reach nothing that a command could not. Its source is given to
the helper's Python, 3.8 or later, and it uses only the standard library.
"""

from __future__ import annotations

import os
import socket
import sys

_LISTENING = "0A"
# Addresses as /proc/net/tcp and tcp6 spell them, each with the loopback address that reaches it.
_LOOPBACKS = {
    "00000000": "127.0.0.1",
    "0100007F": "127.0.0.1",
    "0000000000000000FFFF00000100007F": "127.0.0.1",
    "00000000000000000000000000000000": "::1",
    "00000000000000000000000001000000": "::1",
}


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _listeners() -> list[tuple[str, int, str]]:
    """The address, the port and the name of each socket that listens in this network."""
    found = []
    for line in (_read("/proc/net/tcp") + _read("/proc/net/tcp6")).splitlines():
        fields = line.split()
        if fields[3] == _LISTENING:
            address, port = fields[1].split(":")
            found.append((address, int(port, 16), f"socket:[{fields[9]}]"))
    return found


def _own_processes() -> list[str]:
    """All that descend from the helper. It adopts orphans, so those are all that the workspace has started."""
    children: dict[str, list[str]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
        if fields:
            children.setdefault(fields[1], []).append(pid)
    found = [str(os.getppid())]
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def _open_files(pid: str) -> set[str]:
    found = set()
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        descriptors = []
    for descriptor in descriptors:
        try:
            found.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
        except OSError:
            continue
    return found


def _loopback_for(port: int) -> str:
    """Where to connect. The loopback may be the machine's, so all that listens on the port must be the workspace's."""
    listeners = _listeners()
    own = {name for pid in _own_processes() for name in _open_files(pid)}
    foreign = {number for _, number, name in listeners if name not in own}
    usable = {number: _LOOPBACKS[at] for at, number, _ in listeners if at in _LOOPBACKS and number not in foreign}
    if port not in usable:
        others = ", ".join(map(str, sorted(usable)[:20]))
        advice = f"Its servers are on: {others}" if others else "Start one on localhost, and load this page again"
        sys.exit(f"no server that this workspace has started listens there. {advice}")
    return usable[port]


def main() -> None:
    port = int(sys.argv[1])
    request = sys.stdin.buffer.read()
    host = _loopback_for(port)
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as connection:
            connection.connect((host, port))
            connection.sendall(request)
            while piece := connection.recv(256 * 1024):
                sys.stdout.buffer.write(piece)
                sys.stdout.buffer.flush()
    except OSError as error:
        sys.exit(f"\nthe connection failed ({error.strerror})")


if __name__ == "__main__":
    main()
