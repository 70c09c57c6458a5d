"""The warm process's side: greeting callers, and answering their calls. `serve` runs this too."""

import logging
import math
import os
import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from afterchat import config
from afterchat.system import confinement, sockets
from afterchat.warm import place, sameness, sides
from afterchat.warm.channel import Broken, Channel

logger = logging.getLogger(__name__)

BEAT_S = 0.25
# A thread waits so long for another caller before it ends, and its connection to the database with it.
LINGER_S = 3
# Longer than any call may take. One that is still silent then shows no more life, and its caller gives the process up.
_OVERDUE_S = 120
# The same while the store is being opened, which may mean a migration.
_OVERDUE_AT_FIRST_S = 1800
_CODE_CHECK_S = 5
# With no caller for so long, it gives way to one with other settings. Sooner, two callers would replace it in turns.
_UNWANTED_S = 30


@dataclass(kw_only=True)
class Host:
    """What the process around the server does for it."""

    is_server: bool
    # Before a caller is answered, and as a thread ends.
    prepare: Callable[[], None] = lambda: None
    let_go: Callable[[], None] = lambda: None
    store_is_open: Callable[[], bool] = lambda: True
    store_is_gone: Callable[[], bool] = lambda: False
    describe: Callable[[], dict[str, Any]] = field(default=dict)


class Server:
    def __init__(self, listener: socket.socket, lock: int, host: Host) -> None:
        self.listener, self.lock, self.host = listener, lock, host
        self.code, self.settings = sameness.code(), sameness.settings()
        self.path = place.socket_path(lock)
        self.files = {self.path: self.path.stat(), place.lock_file(): os.fstat(lock)}
        self.closed = threading.Event()
        self.calls = 0
        self.used_at = time.monotonic()
        # Each caller's, with its pid if it is a chat.
        self.channels: dict[Channel, int | None] = {}
        self.answering: set[Channel] = set()
        self._code_checked_at = time.monotonic()
        self._closing = threading.Lock()
        self._waiting_threads = threading.Semaphore(0)
        self._accepted: queue.SimpleQueue[socket.socket] = queue.SimpleQueue()
        place.sign(lock, is_server=host.is_server)

    def run(self, is_wanted: Callable[[], bool]) -> None:
        """Serve until it is closed, no longer wanted, or its store or its socket is gone."""
        self.listener.settimeout(BEAT_S)
        beat_at = 0.0
        try:
            while not self.closed.is_set():
                if time.monotonic() - beat_at >= BEAT_S:
                    beat_at = time.monotonic()
                    self._show_life()
                    if self.is_displaced() or self._is_outdated() or not is_wanted():
                        return
                self._accept()
        finally:
            self.close()
            self.listener.close()

    def close(self) -> None:
        """Take no more calls, and let another process take this one's place. The calls in progress go on."""
        with self._closing:
            if self.closed.is_set():
                return
            self.closed.set()
            with suppress(OSError):
                if os.path.samestat(self.path.stat(), self.files[self.path]):
                    self.path.unlink()
            os.close(self.lock)

    def wait_for_calls(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.answering and time.monotonic() < deadline:
            self._show_life()
            time.sleep(0.02)

    def unused_s(self) -> float:
        return 0 if self.channels else time.monotonic() - self.used_at

    def is_displaced(self) -> bool:
        try:
            is_in_place = all(os.path.samestat(path.stat(), was) for path, was in self.files.items())
        except OSError:
            return True
        return not is_in_place or self.host.store_is_gone()

    def _is_outdated(self) -> bool:
        """Whether Afterchat was upgraded under its chats. They keep their connections, so no greeting would tell."""
        if not self.channels or time.monotonic() - self._code_checked_at < _CODE_CHECK_S:
            return False
        self._code_checked_at = time.monotonic()
        return sameness.code_on_disk() != self.code

    def _show_life(self) -> None:
        now = time.monotonic()
        patience_s = _OVERDUE_S if self.host.store_is_open() else _OVERDUE_AT_FIRST_S
        for channel in list(self.channels):
            if now - (channel.at_work_since or 0) < patience_s:
                channel.show_life()

    def _accept(self) -> None:
        try:
            connection, _ = self.listener.accept()
        except TimeoutError:
            return
        except OSError:  # It has too many open files.
            time.sleep(BEAT_S)
            return
        connection.setblocking(True)
        self._accepted.put(connection)
        if not self._waiting_threads.acquire(blocking=False):
            threading.Thread(target=self._work, name="afterchat-caller", daemon=True).start()

    def _work(self) -> None:
        connection: socket.socket | None = self._accepted.get()
        while connection:
            with connection:
                copy_context().run(self._converse, Channel(connection, "warm", lambda silences: True))
            connection = self._next_connection()
        self.host.let_go()

    def _next_connection(self) -> socket.socket | None:
        self._waiting_threads.release()
        with suppress(queue.Empty):
            return self._accepted.get(timeout=LINGER_S)
        # A connection that came just now counts on this thread.
        return None if self._waiting_threads.acquire(blocking=False) else self._accepted.get()

    def _converse(self, channel: Channel) -> None:
        try:
            hello, proofs = channel.receive()
            answer = self._judge(channel, hello, proofs)
            if hello.get("only_asks"):
                channel.send(answer | self._described())
            elif answer["verdict"] == "welcome":
                self.channels[channel] = hello["chat"]
                self.host.prepare()
                channel.send(answer)
                self._answer_calls(channel)
            else:
                if answer["verdict"] == "giving way":
                    self.close()
                channel.send(answer)
        except* Broken:
            pass
        except* Exception:
            logger.exception("A caller could not be answered")
        finally:
            if channel in self.channels:
                self._note_use()
                del self.channels[channel]

    def _answer_calls(self, channel: Channel) -> None:
        sides.caller.set(channel)
        while True:
            _, call = channel.receive_value()
            self.answering.add(channel)
            try:
                # The caller sends it again, to the next warm process.
                if self.closed.is_set() or self.is_displaced():
                    self.close()
                    return
                self.calls += 1
                # A laptop's time zone changes as it travels.
                time.tzset()
                channel.answer(*call)
                # This call may have made the database, which is known by its file from the first look on.
                self.host.store_is_gone()
            finally:
                self.answering.discard(channel)

    def _note_use(self) -> None:
        self.used_at = time.monotonic()
        with suppress(OSError):
            os.utime(self.path)

    def _judge(self, channel: Channel, hello: dict[str, Any], proofs: list[int]) -> dict[str, Any]:
        may_write = [self._proves_writing(one) for one in proofs]
        for one in proofs:
            os.close(one)
        if self.closed.is_set() or self.is_displaced():
            return {"verdict": "giving way", "why": "it is ending"}
        if not any(may_write):
            return {"verdict": "declined", "why": "this process may not write to the store"}
        # One that a sandbox has started would leave all others to answer for themselves.
        if hello.get("confinement", math.inf) < confinement.degree() and not self.host.is_server:
            return self._declined("it was started in a sandbox, or with limits", gives_way=True)
        if confinement.peer_differs(channel.socket, may_be_freer=self.host.is_server):
            return self._declined("it is not in the same sandbox as this process")
        if hello["code"] != self.code:
            is_outdated = hello["code"] > self.code or sameness.code_on_disk() != self.code
            return self._declined("it runs another version or installation of Afterchat", gives_way=is_outdated)
        names = {*hello["settings"], *self.settings}
        if others := sorted(name for name in names if hello["settings"].get(name) != self.settings.get(name)):
            return self._declined(f"it has another {others[0]}")
        config.callers_variables.set(hello["variables"])
        try:
            config.time_zone()
        except (OSError, LookupError, ValueError):
            return self._declined("it has another TZ")
        return {"verdict": "welcome"}

    def _declined(self, why: str, *, gives_way: bool = False) -> dict[str, Any]:
        # Nobody has asked a server to be the warm process, and it may have settings that no local caller has.
        is_unwanted = self.unused_s() > _UNWANTED_S or (self.host.is_server and not (self.calls or self.channels))
        gives_way = gives_way or is_unwanted
        return {"verdict": "giving way" if gives_way else "declined", "why": why}

    def _proves_writing(self, descriptor: int) -> bool:
        """Whether the caller has opened our lock for writing. A sandbox that makes the store read-only forbids that."""
        is_our_lock = os.path.samestat(os.fstat(descriptor), self.files[place.lock_file()])
        return is_our_lock and sockets.is_open_for_writing(descriptor)

    def _described(self) -> dict[str, Any]:
        chats = set(self.channels.values()) - {None}
        return {"calls": self.calls, "chats": len(chats), **self.host.describe()}
