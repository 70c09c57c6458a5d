"""The progress notifications of one call. They count seconds, since nobody knows how long a command will take."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from afterchat.domain.limits import PROGRESS_S
from afterchat.warm.sides import in_callers_process

Token = str | int


class Progress:
    def __init__(self, token: Token) -> None:
        self.token = token
        self.what = "the call to end"
        self.started = time.monotonic()
        self.seconds = 0

    def note(self, what: str) -> None:
        self.what = what

    def next_notification(self) -> bytes:
        self.seconds = max(round(time.monotonic() - self.started), self.seconds + 1)
        params = {"progressToken": self.token, "progress": self.seconds, "message": f"Waiting for {self.what}"}
        return json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}).encode()


def token_in(params: Any) -> Token | None:
    """Give the token with which a request asks for progress."""
    meta = params.get("_meta") if isinstance(params, dict) else None
    token = meta.get("progressToken") if isinstance(meta, dict) else None
    return token if type(token) in (str, int) else None


# A chat's calls, by their keys. The chat counts, so the count goes on if a call moves to another warm process.
_running: dict[str, Progress] = {}


@in_callers_process
def note(key: str, what: str) -> None:
    if found := _running.get(key):
        found.note(what)


@contextmanager
def in_a_thread(key: str, token: Token, send: Callable[[bytes], None]) -> Iterator[None]:
    """Send a chat's notifications until the block ends."""
    progress = _running[key] = Progress(token)
    ended = threading.Event()

    def report() -> None:
        while not ended.wait(PROGRESS_S):
            send(progress.next_notification())

    threading.Thread(target=report, name="afterchat-progress", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        del _running[key]
