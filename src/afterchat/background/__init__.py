"""The threads that a long-lived process runs beside its calls. They end with the process."""

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from afterchat import config
from afterchat.warm import sides

_EXIT_WAIT_S = 5
# The call that has opened the store goes first.
_FIRST_CALL_S = 0.3
_are_running = threading.Event()
_starting = threading.Lock()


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
        with backing_up():
            yield
    finally:
        _are_running.clear()
        stopping.set()
        provider.close_all()
        # A thread that is inside the model when Python shuts down aborts the process.
        indexer.join(_EXIT_WAIT_S)
