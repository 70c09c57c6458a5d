"""Telling whoever wants to know of each operation that has ended: who called it, how it went, and in how long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Fault

watchers: list[Callable[[Caller, str, str, float], None]] = []


@contextmanager
def watched(caller: Caller, operation: str) -> Iterator[None]:
    start = time.monotonic()
    outcome = Fault.code
    try:
        yield
        outcome = "ok"
    except AfterchatError as error:
        outcome = error.code
        raise
    finally:
        for watcher in watchers:
            watcher(caller, operation, outcome, time.monotonic() - start)
