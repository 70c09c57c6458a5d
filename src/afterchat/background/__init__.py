"""The threads that a long-lived process runs beside its calls. They end with the process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from afterchat.background import backups
from afterchat.ops import gateway

_EXIT_WAIT_S = 5


@contextmanager
def backing_up() -> Iterator[None]:
    """Take daily backups meanwhile. It is for any process that may run for hours, with or without the store open."""
    stopping = threading.Event()
    threading.Thread(target=backups.run, args=[stopping], name="afterchat-backups", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


@contextmanager
def running(*, is_server: bool = False) -> Iterator[None]:
    """Run the threads meanwhile. They wait until a call has opened the store, so they never delay a handshake."""
    stopping = threading.Event()

    def start(module: str) -> threading.Thread:
        """Call that module's `run` in a thread. It is imported late, as it needs Django to be set up."""

        def once_open() -> None:
            while not gateway.opened.wait(0.2):
                if stopping.is_set():
                    return
            gateway.warm_up()
            import_module(f"{__name__}.{module}").run(stopping)

        thread = threading.Thread(target=once_open, name=f"afterchat-{module}", daemon=True)
        thread.start()
        return thread

    from afterchat.search.meaning import provider

    if source := provider.current():
        source.is_tended = True
    # Apart, so that a long PDF never keeps a new note from being embedded.
    indexer = start("indexer")
    start("files")
    if is_server:
        start("upkeep")
    try:
        with backing_up():
            yield
    finally:
        stopping.set()
        provider.close_all()
        # A thread that is inside the model when Python shuts down aborts the process.
        indexer.join(_EXIT_WAIT_S)
