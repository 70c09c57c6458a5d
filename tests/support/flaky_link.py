"""A relay on loopback that can be cut, and can lose replies."""

import socket
import threading
from contextlib import suppress


class FlakyLink:
    def __init__(self, port):
        self.port, self.listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.is_cut, self.replies_to_lose, self.lost = False, 0, []
        self.open, self.lock = set(), threading.Lock()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def cut(self):
        self.is_cut = True
        _end(*self.open.copy())

    def _accept(self):
        with suppress(OSError):
            while near := self.listener.accept()[0]:
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            self.open.add(near)
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            (replies := threading.Thread(target=self._pass, args=[far, near, True], daemon=True)).start()
            self._pass(near, far, False)
            replies.join()
        self.open.discard(near)

    def _pass(self, source, target, is_reply):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self.is_cut:
                with self.lock:
                    # The server has done what was asked, and its answer has come as far as its body.
                    if is_reply and self.replies_to_lose and data.endswith(b"}"):
                        self.replies_to_lose -= 1
                        self.lost.append(data)
                        break
                target.sendall(data)
        _end(source, target)


def _end(*sockets):
    for one in sockets:
        with suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
