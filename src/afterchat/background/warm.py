"""What a process does for the store while it is the warm one, whether it was started for that or is a server."""

import gc
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from afterchat import background, config
from afterchat.background import rest
from afterchat.domain import limits
from afterchat.system import allocator, sockets
from afterchat.warm import control, place, sameness
from afterchat.warm.server import LINGER_S, Host, Server

_RETRY_S = 2
_GC_THRESHOLD = 2000
_GATEWAY = "afterchat.ops.gateway"


class Upkeep:
    """For the process that callers start. Its own thread must stay prompt, so nothing here waits for an import."""

    def __init__(self) -> None:
        self.database = None if config.database_url() or config.server_url() else config.home() / "afterchat.db"
        self.inode: int | None = None
        self.has_settled = False
        # The database's time and size, once this process has let go of it.
        self.left_as: tuple[int, int] | None = None
        self._waking = threading.Lock()

    def host(self) -> Host:
        return Host(
            is_server=False,
            prepare=self._wake,
            let_go=_let_go,
            store_is_open=_is_open,
            store_is_gone=self._store_is_gone,
            describe=_described,
        )

    def check_use(self, unused_s: float, calls: int) -> None:
        with self._waking:
            if unused_s > LINGER_S:
                rest.awake.clear()
            if unused_s > LINGER_S + 2 and not self.left_as:
                self.left_as = self._stamp()
                allocator.return_free_memory()
        if calls > 1 and not self.has_settled:
            # What is loaded by now stays for good. A collection that skips it is quick enough to be frequent.
            gc.freeze()
            gc.set_threshold(_GC_THRESHOLD)
            allocator.return_large_blocks()
            self.has_settled = True

    def may_have_unsent(self, used_at: float) -> bool:
        """Whether a notification is still to be sent, or the last call has not been looked at for one."""
        if not _is_open() or time.monotonic() - used_at > limits.NOTIFY_WARM_S:
            return False
        return not background.senders or any(one.settled_at < used_at for one in background.senders)

    def end(self) -> None:
        for sender in background.senders:
            sender.wait_for_deliveries(control.LAST_CALLS_S)
        if cache := sys.modules.get("afterchat.search.meaning.cache"):
            cache.stop_preparing()
        if self.database and _is_open() and not self._store_is_gone():
            sys.modules[_GATEWAY].empty_the_log()

    def _wake(self) -> None:
        background.keep_running()
        with self._waking:
            if not rest.awake.is_set() and _is_open():
                sys.modules[_GATEWAY].open_anew(may_be_another=self.left_as not in (None, self._stamp()))
            self.left_as = None
            rest.awake.set()

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = Path(self.database or os.devnull).stat()
            return status.st_mtime_ns, status.st_size
        return None

    def _store_is_gone(self) -> bool:
        if not self.database:
            return False
        try:
            inode = self.database.stat().st_ino
        except OSError:
            # It may have been made and deleted between two looks.
            return self.inode is not None or _is_open()
        self.inode = self.inode or inode
        return inode != self.inode


def _is_open() -> bool:
    opened = getattr(sys.modules.get(_GATEWAY), "opened", None)
    return bool(opened and opened.is_set())


def _let_go() -> None:
    if _is_open():
        sys.modules[_GATEWAY].let_go_for_a_while()


def _described() -> dict[str, Any]:
    import psutil

    from afterchat.search.meaning import provider

    source = provider.current()
    has_model = bool(source and source.model and not source.is_endpoint)
    return {"memory_bytes": psutil.Process().memory_info().rss, "has_model": has_model}


@contextmanager
def as_the_warm_process() -> Iterator[None]:
    """Have this server answer its store's local callers meanwhile, in place of any process that they have started."""
    if not (sockets.ARE_THERE and config.uses_warm_process()) or config.server_url():
        yield
        return
    stopping = threading.Event()
    thread = threading.Thread(target=_serve_local_callers, args=[stopping], name="afterchat-warm", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(control.LAST_CALLS_S + 1)


def _serve_local_callers(stopping: threading.Event) -> None:
    """Serve whenever no other process has to, until Afterchat is upgraded."""
    from afterchat.ops import gateway

    host = Host(is_server=True, let_go=gateway.let_go, describe=_described)
    pause = 0
    asked = None
    while not stopping.wait(pause) and sameness.code_on_disk() == sameness.code():
        pause = _RETRY_S
        # One with other settings stays, since its callers could not use this server.
        if (holder := place.holder()) and holder != asked and not holder.is_server and control.would_answer_us():
            control.stop(holder)
        asked = holder
        # Its callers then answer for themselves.
        with suppress(OSError):
            if server := _server(host):
                server.run(lambda: not stopping.is_set())
                server.wait_for_calls(control.LAST_CALLS_S)


def _server(host: Host) -> Server | None:
    with os.fdopen(place.open_lock(), "rb+") as lock:
        listener = place.take(lock.fileno())
        return Server(listener, os.dup(lock.fileno()), host) if listener else None
