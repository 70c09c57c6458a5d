"""Makes sockets in a workspace's network namespace, and hands them to the runner.

It is a process of its own, since one with threads cannot enter a user namespace. It uses only the standard library.
Arguments: the descriptors of a socket to answer on, of the network namespace and of its owner (or -1), then ports.
"""

import ctypes
import os
import socket
import sys
from contextlib import suppress


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        sys.exit(os.strerror(ctypes.get_errno()))


def main() -> None:
    answer, network, owner, *ports = map(int, sys.argv[1:])
    if owner >= 0:
        _enter(owner)
    _enter(network)
    made = [socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)]
    for port in ports:
        for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            # There may be no IPv6, and a command may have taken the port for a server of its own.
            with suppress(OSError):
                made.append(socket.create_server((host, port), family=family))
    socket.send_fds(socket.socket(fileno=answer), [b"."], [one.fileno() for one in made])


if __name__ == "__main__":
    main()
