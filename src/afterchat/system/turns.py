"""A lock that threads and processes get in the order in which they asked for it.

The system's lock alone keeps them apart, and goes with a holder that dies. The queue only decides who tries for it:
each waiter has an empty file there, named for when it came and when it last showed that it is alive. So a waiter that
is killed or stopped is soon passed over, and a queue that cannot be written costs only the order.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

PASSED_OVER_AFTER_S = 0.5
_SHOWS_LIFE_EVERY_S = 0.1
_SHORTEST_SLEEP_S = 0.001
_LONGEST_SLEEP_S = 0.02


class Turn:
    """One user's turn at a file. Each thread needs its own."""

    def __init__(self, file: Path) -> None:
        self.queue = Path(f"{file}-queue")
        # Not the file itself, whose other locks go when a process closes it. Its folder needs no room on a full disk,
        # and cannot be tidied away while it is held. Windows cannot open one.
        self._locked = Path(f"{file}-lock") if sys.platform == "win32" else file.parent
        self._descriptor: int | None = None

    @property
    def is_held(self) -> bool:
        return self._descriptor is not None

    def take_if_free(self) -> bool:
        return not waiting_in(self.queue) and self._lock()

    def wait(self, seconds: float) -> bool:
        """Join the queue, and return whether the turn came in time."""
        ticket = _Ticket(self.queue)
        deadline = time.monotonic() + seconds
        place, moved_at = -1, 0.0
        try:
            while True:
                ticket.show_life()
                ahead = sum(other < ticket.arrival for other in waiting_in(self.queue))
                if not ahead and self._lock():
                    return True
                now = time.monotonic()
                if now >= deadline:
                    return False
                if ahead != place:
                    place, moved_at = ahead, now
                # The next in line looks most often, and all look less often while the queue stands still.
                time.sleep(min(_SHORTEST_SLEEP_S * (1 + ahead) + (now - moved_at) / 20, _LONGEST_SLEEP_S))
        finally:
            ticket.drop()

    def end(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            try:
                _unlock(descriptor)
            finally:
                os.close(descriptor)

    def _lock(self) -> bool:
        flags = os.O_RDWR | os.O_CREAT if sys.platform == "win32" else os.O_RDONLY
        descriptor = os.open(self._locked, flags, 0o600)
        try:
            if _try_to_lock(descriptor):
                self._descriptor = descriptor
        finally:
            if not self.is_held:
                os.close(descriptor)
        return self.is_held


def waiting_in(queue: Path) -> list[str]:
    """The arrivals of the waiters that are alive. It removes the tickets of the others."""
    try:
        names = os.listdir(queue)  # noqa: PTH208  Every write asks, and paths are slow to make.
    except OSError:
        return []
    arrivals = []
    for name in names:
        arrival, _, seen = name.partition("_")
        # After a restart of the machine, an old ticket's time can lie ahead.
        if seen.isdecimal() and abs(time.monotonic_ns() - int(seen)) < PASSED_OVER_AFTER_S * 1e9:
            arrivals.append(arrival)
        else:
            with suppress(OSError):
                (queue / name).unlink()
    return arrivals


class _Ticket:
    def __init__(self, queue: Path) -> None:
        self.queue = queue
        # All of a machine's processes share this clock, and nobody can set it.
        self.arrival = f"{time.monotonic_ns():020}-{os.urandom(4).hex()}"
        self.seen: int | None = None

    def show_life(self) -> None:
        now = time.monotonic_ns()
        if self.seen is not None and now - self.seen < _SHOWS_LIFE_EVERY_S * 1e9:
            return
        new = self.queue / f"{self.arrival}_{now}"
        with suppress(OSError):
            try:
                self._file().rename(new)
            except FileNotFoundError:  # It is new, or was passed over, and then gets its place back.
                self.queue.mkdir(mode=0o700, exist_ok=True)
                new.touch(mode=0o600)
            self.seen = now

    def drop(self) -> None:
        with suppress(OSError):
            self._file().unlink()

    def _file(self) -> Path:
        return self.queue / f"{self.arrival}_{self.seen}"


if sys.platform == "win32":
    import msvcrt

    def _try_to_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _try_to_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        # Closing would not do while a child that was just forked has the descriptor too.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
