"""The limits on a request's body, and on the memory that all bodies take together.

A large body waits in a temporary file until it has arrived whole and there is room for it. So a slow sender holds
nobody up, and a small request never waits at all.
"""

import asyncio
import gc
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import IO

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterchat.domain.limits import OUTLINE_VALUES, REQUEST_BYTES, REQUEST_VALUES, in_words
from afterchat.errors import TooLarge
from afterchat.system import allocator
from afterchat.text import json_text

_LARGE_BYTES = 256 * 1024
# For all the large bodies that are being answered. Parsed and copied, each takes several times its size.
_ROOM_BYTES = 16 * 1024**2
_COLLECT_AFTER_BYTES = 4 * 1024**2
# What a parsed value takes, as the length of a text that would take as much.
_BYTES_A_VALUE = 16
# These are sent the outline of a whole source at once.
_OUTLINES = ("/match_import", "/preview_import")


async def within(most: int, app: ASGIApp, scope: Scope, receive: Receive, send: Send, *, is_json: bool = True) -> None:
    """Call the app with the body gathered into one message, or refuse the request."""
    with ExitStack() as files:
        body = _Body(files)
        try:
            weight = await _gather(body, most, scope, receive, is_json)
        except TooLarge as error:
            # Only a browser asks for XHTML, when it sends a form without a script.
            if "application/xhtml+xml" in Headers(scope=scope).get("accept", ""):
                await PlainTextResponse(str(error), error.http_status)(scope, receive, send)
            else:
                await JSONResponse(error.as_json(), error.http_status)(scope, receive, send)
            return
        if weight is None:
            return
        is_handed_over = False

        async def gathered() -> Message:
            nonlocal is_handed_over
            if is_handed_over:
                return await receive()
            is_handed_over = True
            return {"type": "http.request", "body": body.take(), "more_body": False}

        async with _room.for_body(weight):
            await app(scope, gathered, send)


async def _gather(body: "_Body", most: int, scope: Scope, receive: Receive, is_json: bool) -> int | None:
    """Receive the whole body. Returns how much room it needs, or None if the sender has gone."""
    declared = Headers(scope=scope).get("content-length", "")
    _require_fits(int(declared) if declared.isdecimal() else 0, most)
    values = json_text.ValueCounter()
    while (message := await receive())["type"] == "http.request":
        piece = message.get("body", b"")
        _require_fits(body.size + len(piece), most)
        if is_json:
            values.feed(piece)
            require_few_values(values.count, OUTLINE_VALUES if scope["path"].endswith(_OUTLINES) else REQUEST_VALUES)
        body.add(piece)
        if not message.get("more_body"):
            return body.size + values.count * _BYTES_A_VALUE
    return None


def _require_fits(size: int, most: int) -> None:
    if size > most:
        advice = "Send less at a time, or upload it as a file." if most == REQUEST_BYTES else "Sign in, or send less."
        raise TooLarge(f"The request is over the limit of {in_words(most)}, and nothing was done. {advice}")


def require_few_values(count: int, most: int) -> None:
    if count > most:
        raise TooLarge(
            f"The request's JSON is over the limit of {most:,} keys and values, and nothing was done. "
            "Send fewer items at a time."
        )


class _Body:
    def __init__(self, files: ExitStack) -> None:
        self.size = 0
        self._files = files
        self._file: IO[bytes] | None = None
        # What follows the file's bytes. On a full disk, that is all the rest.
        self._rest = bytearray()

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        self._rest += piece
        if self.size > _LARGE_BYTES:
            with suppress(OSError):
                if not self._file:
                    self._file = self._files.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
                written = self._file.write(self._rest)
                del self._rest[:written]

    def take(self) -> bytes:
        """Hand over all the bytes, once. No copy is kept."""
        start = b""
        if self._file:
            self._file.seek(0)
            start = self._file.read()
            self._file.close()
        rest, self._rest = self._rest, bytearray()
        return start + rest if rest else start


class _Room:
    """Lets large bodies in, in the order in which they arrived. One that is larger than the room has it alone."""

    def __init__(self) -> None:
        self._taken = 0
        self._uncollected = 0
        self._door = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def for_body(self, weight: int) -> AsyncIterator[None]:
        share = min(weight, _ROOM_BYTES) if weight > _LARGE_BYTES else 0
        if share:
            await self._take(share)
        try:
            yield
        finally:
            # Once the request's task has ended, and nothing but cycles holds what it made.
            asyncio.get_running_loop().call_soon(self._give_back, share, weight)

    async def _take(self, share: int) -> None:
        async with self._door:
            while self._taken + share > _ROOM_BYTES:
                self._freed.clear()
                await self._freed.wait()
            self._taken += share

    def _give_back(self, share: int, weight: int) -> None:
        # Requests, tasks and tracebacks refer to each other. The collector counts such objects, and not their size.
        self._uncollected += weight
        if self._uncollected > _COLLECT_AFTER_BYTES:
            self._uncollected = 0
            gc.collect()
            allocator.return_free_memory()
        self._taken -= share
        self._freed.set()


_room = _Room()
