"""Progress over HTTP. An answer is plain JSON, and becomes a stream of events only once there is progress to tell.

The SDK's own streams are chosen for a whole server, and are cut off when it begins to shut down.
"""

import asyncio
from typing import Any

from mcp.server.context import CallNext
from starlette.types import Message, Send

from afterchat.domain import progress
from afterchat.domain.limits import PROGRESS_S
from afterchat.mcp.progress import Progress, token_in
from afterchat.mcp.server import Context

REPLY = "afterchat.reply"
_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]
_EVENT_START, _EVENT_END = b"event: message\ndata: ", b"\n\n"


class Reply:
    def __init__(self, send: Send) -> None:
        self._send = send
        self.is_a_stream = self.is_answered = False

    async def send(self, message: Message) -> None:
        """Pass on the SDK's response. In a stream, its one line of JSON is the last event."""
        self.is_answered = True
        if not self.is_a_stream:
            await self._send(message)
        elif message["type"] == "http.response.start":
            await self._write(_EVENT_START)
        else:
            await self._write(message.get("body", b""))
            if not message.get("more_body"):
                await self._send({"type": "http.response.body", "body": _EVENT_END})

    async def report(self, call: Progress, ended: "asyncio.Future[None]") -> None:
        while True:
            await asyncio.wait([ended], timeout=PROGRESS_S)
            if ended.done() or self.is_answered:
                return
            if not self.is_a_stream:
                self.is_a_stream = True
                await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await self._write(_EVENT_START + call.next_notification() + _EVENT_END)

    async def _write(self, body: bytes) -> None:
        await self._send({"type": "http.response.body", "body": body, "more_body": True})


async def with_progress(ctx: Context, call_next: CallNext) -> Any:
    """A middleware of the SDK's server."""
    assert ctx.request is not None
    token = token_in(ctx.params) if ctx.method == "tools/call" else None
    if token is None or "text/event-stream" not in ctx.request.headers.get("accept", ""):
        return await call_next(ctx)
    call = Progress(token)
    ended: asyncio.Future[None] = asyncio.Future()
    reporting = asyncio.create_task(ctx.request.scope[REPLY].report(call, ended))
    try:
        with progress.told_to(call.note):
            return await call_next(ctx)
    finally:
        ended.set_result(None)
        await reporting
