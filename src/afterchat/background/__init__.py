"""The threads that a long-lived process runs beside its calls. They end with the process.

One embeds and repairs the indexes, one extracts and indexes large files, one starts the daily backup, and one sends
notifications. A server has a fifth, which ends expired workspaces and looks at the repositories on its machine.
"""

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from afterchat import config
from afterchat.domain import limits
from afterchat.warm import sides

if TYPE_CHECKING:
    from afterchat.background.notifications import Sender

_EXIT_WAIT_S = 5
# The call that has opened the store goes first.
_FIRST_CALL_S = 0.3
_are_running = threading.Event()
_starting = threading.Lock()
# Those of this process that are at work, for the warm process to ask before it ends.
senders: list["Sender"] = []


@contextmanager
def backing_up() -> Iterator[None]:
    """Take daily backups meanwhile. It is for any process that may run for hours, with or without the store open."""
    from afterchat.background import backups

    stopping = threading.Event()
    threading.Thread(target=backups.run, args=[stopping], name="afterchat-backups", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


@contextmanager
def notifying(*, retries_at_the_end: bool = True) -> Iterator[None]:
    """Send notifications meanwhile, and at the end all that is due. A server sends those of its own store."""
    if config.server_url():
        yield
        return
    with sides.loading:
        from afterchat.ops import gateway

    stopping = threading.Event()

    def send() -> None:
        while not (gateway.opened.is_set() or stopping.wait(0.2)):
            pass
        stopping.wait(_FIRST_CALL_S)
        if not gateway.opened.is_set():
            return
        with sides.loading:
            from afterchat.background.notifications import Sender

        sender = Sender()
        senders.append(sender)
        try:
            sender.run(stopping)
            sender.finish(retries_now=retries_at_the_end)
        finally:
            senders.remove(sender)
            gateway.let_go_for_a_while()

    thread = threading.Thread(target=send, name="afterchat-notifications", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(limits.NOTIFY_LAST_S)


def keep_running() -> None:
    """Run the threads until this process ends, unless they run already or the store is a server's."""
    with _starting:
        if not (_are_running.is_set() or config.server_url()):
            stack = ExitStack()
            stack.enter_context(running())
            atexit.register(stack.close)


@contextmanager
def running(*, is_server: bool = False) -> Iterator[None]:
    """Run the threads meanwhile. They wait until a call has opened the store, so they never delay a handshake."""
    with sides.loading:
        from afterchat.ops import gateway
        from afterchat.search.meaning import provider

    stopping = threading.Event()

    def start(module: str) -> threading.Thread:
        """Call that module's `run` in a thread. It is imported late, as it needs Django to be set up."""

        def once_open() -> None:
            while not gateway.opened.wait(0.2):
                if stopping.is_set():
                    return
            time.sleep(0 if is_server else _FIRST_CALL_S)
            gateway.warm_up()
            with sides.loading:
                run = import_module(f"{__name__}.{module}").run
            run(stopping)

        thread = threading.Thread(target=once_open, name=f"afterchat-{module}", daemon=True)
        thread.start()
        return thread

    if source := provider.current():
        source.is_tended = True
    # Apart, so that a long PDF never keeps a new note from being embedded.
    indexer = start("indexer")
    start("files")
    if is_server:
        start("upkeep")
    _are_running.set()
    try:
        # A channel that is down must not slow the end of every chat.
        with backing_up(), notifying(retries_at_the_end=False):
            yield
    finally:
        _are_running.clear()
        stopping.set()
        provider.close_all()
        # A thread that is inside the model when Python shuts down aborts the process.
        indexer.join(_EXIT_WAIT_S)
