"""The one thread that a long-lived process runs beside its calls. It ends with the process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from afterchat.ops import gateway

_EXIT_WAIT_S = 5


@contextmanager
def running() -> Iterator[None]:
    """It does nothing until a call has opened the store, so it never delays a handshake."""
    stopping = threading.Event()

    def work() -> None:
        while not gateway.opened.wait(0.2):
            if stopping.is_set():
                return
        from afterchat.background.indexer import Indexer

        Indexer(stopping).run()

    from afterchat.search.meaning import provider

    if source := provider.current():
        source.is_tended = True
    thread = threading.Thread(target=work, name="afterchat-indexer", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        provider.close_all()
        # A thread that is inside the model when Python shuts down aborts the process.
        thread.join(_EXIT_WAIT_S)
