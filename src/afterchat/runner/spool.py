"""A command's output on its way to the server: masked, and bounded however much is printed."""

import threading
import time
from collections.abc import Callable

from afterchat.content.masking import Masker
from afterchat.schemas import limits
from afterchat.schemas.runners import Ending, Report

_GATHER_S, _FLOOD_GATHER_S = 0.1, 1.0


class Spool:
    def __init__(self, job: int, masker: Masker) -> None:
        self.job, self.masker, self.lock = job, masker, threading.Lock()
        # What the server has yet to get: of the start, which is kept whole, and the last of the rest.
        self.head, self.tail = bytearray(), bytearray()
        self.size = 0
        self.ending: Ending | None = None
        self.has_news, self.has_ended = threading.Event(), threading.Event()
        self.started = time.monotonic()

    def write(self, data: bytes) -> None:
        with self.lock:
            if not self.ending:
                self._keep(self.masker.feed(data))
        self.has_news.set()

    def end(self, ending: Ending) -> None:
        with self.lock:
            if not self.ending:
                self._keep(self.masker.rest())
                self.ending = ending.model_copy(update={"duration_ms": round(1000 * (time.monotonic() - self.started))})
        self.has_ended.set()
        self.has_news.set()

    def _keep(self, data: bytes) -> None:
        room = max(limits.OUTPUT_HEAD_BYTES - self.size, 0)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[: -limits.OUTPUT_TAIL_BYTES]
        self.size += len(data)

    def send(self, report: Callable[[Report], bool], on_overdue: Callable[[], object], overdue_s: float) -> None:
        """Until all is sent, or the server wants no more. The first report says that it has started."""
        while True:
            self.has_ended.wait(_FLOOD_GATHER_S if self.tail and not self.head else _GATHER_S)
            self.has_news.clear()
            with self.lock:
                is_head = bool(self.head)
                unsent, end = (
                    (self.head, min(self.size, limits.OUTPUT_HEAD_BYTES)) if is_head else (self.tail, self.size)
                )
                ending = None if is_head and self.tail else self.ending
                said = Report(job=self.job, offset=end - len(unsent), data=bytes(unsent), ending=ending)
                unsent.clear()
            if not report(said) or ending:
                return
            if not (self.tail or self.ending):
                self.has_news.wait(max(self.started + overdue_s - time.monotonic(), 0))
            if time.monotonic() >= self.started + overdue_s and not self.ending:
                on_overdue()
