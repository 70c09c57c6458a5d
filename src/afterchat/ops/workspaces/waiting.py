"""Waiting for a change in the store. One by this process is known at once, and any other by looking again."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from django.db import transaction

from afterchat.store import engine

T = TypeVar("T")
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.004, 0.2
_changed = threading.Condition()
_changes = 0
# Set by a server that shuts down, and would wait for every open poll.
closing = threading.Event()


def tell() -> None:
    global _changes
    with _changed:
        _changes += 1
        _changed.notify_all()


def close() -> None:
    closing.set()
    tell()


def changed() -> None:
    transaction.on_commit(tell)


def until(look: Callable[[], T], seconds: float, pause_s: float | None = None) -> T:
    """Wait until `look` gives something true, and return its last result. By default it looks less and less often."""
    start = time.monotonic()
    while True:
        seen = _changes
        found = look()
        waited = time.monotonic() - start
        if found or waited >= seconds:
            return found
        pause = pause_s or min(max(waited / 10, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
        engine.give_back()
        with _changed:
            if seen == _changes:
                _changed.wait(min(pause, seconds - waited))
