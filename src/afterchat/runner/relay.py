"""Passes connections from a workspace's loopback to the same ports of the machine's, until its input is closed.

It is a process of its own, so that a workspace cannot use up the server's descriptors. It uses only the standard
library. Arguments: the descriptors of the listening sockets.
"""

import socket
import struct
import sys
import threading
from contextlib import suppress

MOST_CONNECTIONS = 256
_PIECE = 64 * 1024
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_free = threading.Semaphore(MOST_CONNECTIONS)


def _copy(source: socket.socket, target: socket.socket) -> None:
    how = socket.SHUT_WR
    try:
        while data := source.recv(_PIECE):
            target.sendall(data)
    except OSError:
        how = socket.SHUT_RDWR
    with suppress(OSError):
        target.shutdown(how)


def _pass_on(inside: socket.socket, port: int) -> None:
    try:
        with socket.create_connection(("localhost", port)) as outside:
            for one in (inside, outside):
                one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=_copy, args=[outside, inside], daemon=True)
            back.start()
            _copy(inside, outside)
            back.join()
    except OSError:
        inside.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
    finally:
        inside.close()
        _free.release()


def _accept(listener: socket.socket) -> None:
    port = listener.getsockname()[1]
    while True:
        with suppress(ConnectionError):
            inside, _ = listener.accept()
            _free.acquire()
            threading.Thread(target=_pass_on, args=[inside, port], daemon=True).start()


def main() -> None:
    for descriptor in sys.argv[1:]:
        threading.Thread(target=_accept, args=[socket.socket(fileno=int(descriptor))], daemon=True).start()
    sys.stdin.read()


if __name__ == "__main__":
    main()
