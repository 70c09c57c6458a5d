"""Saying what a slow call waits for, to a face that can tell its caller meanwhile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def waiting_for(what: str) -> None:
    """Complete "Waiting for". It holds until the next is said. Never call this within a write."""
    if tell := listener.get():
        tell(what)


@contextmanager
def told_to(one: Listener | None) -> Iterator[None]:
    before = listener.set(one)
    try:
        yield
    finally:
        listener.reset(before)
