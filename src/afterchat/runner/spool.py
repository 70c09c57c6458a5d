"""A command's output on its way to the server: masked, and bounded however much is printed."""

import threading
import time
from collections.abc import Callable

from afterchat.content.masking import Masker
from afterchat.domain import limits
from afterchat.runner.screen import Screen
from afterchat.schemas.runners import Ending, Report

_GATHER_S, _FLOOD_GATHER_S = 0.1, 1.0
# Output that has stopped for so long is not in the middle of a wrapped line.
_PAUSE_S = 0.08
# After a gap, so much is looked through and dropped, since it may begin in the middle of a token or a key.
_LEAD_BYTES = 32 * 1024


class Terminal:
    """Makes a terminal's output plain text, and masks that again: the cursor's moves may put a secret together."""

    def __init__(self, masker: Masker) -> None:
        self.screen, self.masker = Screen(), masker

    def feed(self, data: bytes) -> bytes:
        return self.masker.feed(self.screen.feed(data))

    def news(self, *, has_paused: bool = False) -> bytes:
        text = self.masker.feed(self.screen.news())
        return text + self.masker.at_a_pause() if has_paused else text

    def rest(self) -> bytes:
        return self.masker.feed(self.screen.news(is_last=True)) + self.masker.rest()


class Spool:
    def __init__(
        self, job: int, masker: Masker, *, masks_tokens: bool = False, terminal: Terminal | None = None
    ) -> None:
        self.terminal = terminal
        self.job, self.masker, self.lock = job, masker, threading.Lock()
        # Tokens are slow to look for, so of a flood only what is sent is looked through.
        self.masks_tokens = masks_tokens
        self.tokens = Masker([], tokens=masks_tokens)
        self.unscanned, self.skipped = bytearray(), 0
        # What the server has yet to get: of the start, which is kept whole, and the last of the rest.
        self.head, self.tail = bytearray(), bytearray()
        self.size = 0
        self.ending: Ending | None = None
        self.has_news, self.has_ended = threading.Event(), threading.Event()
        self.started = time.monotonic()
        self.written_at = 0.0

    def write(self, data: bytes) -> None:
        with self.lock:
            if not self.ending:
                self._draw(self.masker.feed(data))
                self.written_at = time.monotonic()
        self.has_news.set()

    def end(self, ending: Ending) -> None:
        with self.lock:
            if not self.ending:
                self._draw(self.masker.rest())
                if self.terminal:
                    self._take(self.terminal.rest())
                self._scan()
                self._keep(self.tokens.rest())
                self.ending = ending.model_copy(update={"duration_ms": round(1000 * (time.monotonic() - self.started))})
        self.has_ended.set()
        self.has_news.set()

    def _catch_up(self) -> bool:
        """Take what has become due with time. Returns whether more may, with no further output."""
        if self.ending:
            return False
        has_paused = time.monotonic() - self.written_at >= _PAUSE_S
        if has_paused and (held := self.masker.at_a_pause()):
            self._draw(held)
        if self.terminal:
            self._take(self.terminal.news(has_paused=has_paused))
        return not has_paused or bool(self.terminal and self.terminal.screen.has_news)

    def _draw(self, data: bytes) -> None:
        self._take(self.terminal.feed(data) if self.terminal else data)

    def _take(self, data: bytes) -> None:
        self.unscanned += data
        if self.size < limits.OUTPUT_HEAD_BYTES:
            self._scan()
            return
        excess = max(len(self.unscanned) - limits.OUTPUT_TAIL_BYTES - _LEAD_BYTES, 0)
        del self.unscanned[:excess]
        self.skipped += excess

    def _scan(self) -> None:
        data = bytes(self.unscanned)
        if self.skipped:
            self.size += len(self.tokens.rest()) + self.skipped
            self.tokens = Masker([], tokens=self.masks_tokens)
            self.size += len(self.tokens.feed(data[:_LEAD_BYTES]))
            self.tail.clear()
            data = data[_LEAD_BYTES:]
        self.unscanned, self.skipped = bytearray(), 0
        self._keep(self.tokens.feed(data))

    def _keep(self, data: bytes) -> None:
        room = max(limits.OUTPUT_HEAD_BYTES - self.size, 0)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[: -limits.OUTPUT_TAIL_BYTES]
        self.size += len(data)

    def send(self, report: Callable[[Report], bool], on_overdue: Callable[[], object], overdue_s: float) -> None:
        """Report until all is sent, or the server wants no more. The first report says that the command has started."""
        has_reported = was_unsettled = False
        while True:
            self.has_ended.wait(_FLOOD_GATHER_S if (self.tail or self.unscanned) and not self.head else _GATHER_S)
            self.has_news.clear()
            with self.lock:
                is_unsettled = self._catch_up()
                self._scan()
                is_head = bool(self.head)
                unsent = self.head if is_head else self.tail
                end = min(self.size, limits.OUTPUT_HEAD_BYTES) if is_head else self.size
                ending = None if is_head and self.tail else self.ending
                said = Report(job=self.job, offset=end - len(unsent), data=bytes(unsent), ending=ending)
                unsent.clear()
            is_idle = has_reported and not (said.data or ending) and (is_unsettled or was_unsettled)
            was_unsettled = is_unsettled
            if (not is_idle and not report(said)) or ending:
                return
            has_reported = True
            if not (self.tail or self.unscanned or self.ending or is_unsettled):
                self.has_news.wait(max(self.started + overdue_s - time.monotonic(), 0))
            if time.monotonic() >= self.started + overdue_s and not self.ending:
                on_overdue()
