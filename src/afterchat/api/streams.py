"""Routes that move bytes. They are not Django's views, because Django spools a whole body before it looks at it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from afterchat import messages
from afterchat.domain.uploads import Download
from afterchat.errors import AfterchatError, Fault, Refused
from afterchat.ops import gateway
from afterchat.schemas.base import WITH_PARTS, Out
from afterchat.schemas.remote import PARTS_HEADER

logger = logging.getLogger(__name__)
_SILENCE_S = 60
# Nothing that is stored may run as a page or a script of this origin, whatever a browser makes of it.
INERT = {
    "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}
_ACTIVE = ("html", "xml", "script")
# A slow sender holds a thread, and must not use up those that everything else shares.
_THREADS = anyio.CapacityLimiter(200)


@dataclass
class Streaming:
    """A route whose `answer` runs in a thread, with the body as it comes. Its stack lasts until all is sent."""

    answer: Callable[[Request, Iterator[bytes], ExitStack], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with ExitStack() as stack:
            response = await anyio.to_thread.run_sync(self._answer, request, stack, limiter=_THREADS)
            await response(scope, receive, send)

    def _answer(self, request: Request, stack: ExitStack) -> Response:
        try:
            return self.answer(request, _pieces(request), stack)
        except AfterchatError as error:
            failure = error
        except Exception:
            logger.exception("A request failed")
            failure = Fault()
        finally:
            gateway.let_go()
        # Only a browser asks for XHTML, as when a person follows a link to a download.
        if "application/xhtml+xml" in request.headers.get("accept", ""):
            return PlainTextResponse(str(failure), failure.http_status, failure.http_headers | INERT)
        answer = failure.as_json()
        if PARTS_HEADER in request.headers:
            answer["error"]["parts"] = messages.to_json(str(failure))
        return JSONResponse(answer, failure.http_status, failure.http_headers)


def _pieces(request: Request) -> Iterator[bytes]:
    body = request.stream()

    async def next_piece() -> bytes:
        try:
            with anyio.fail_after(_SILENCE_S):
                return await anext(body, b"")
        except (ClientDisconnect, TimeoutError):
            raise Refused("The upload stopped before its end, and nothing was stored. Send it again.") from None

    while True:
        gateway.give_back()
        if not (piece := anyio.from_thread.run(next_piece)):
            return
        yield piece


def as_json(request: Request, result: Out, status: int = 200) -> Response:
    context = WITH_PARTS if PARTS_HEADER in request.headers else None
    return Response(result.model_dump_json(context=context), status, media_type="application/json")


def attachment(found: Download) -> Response:
    media_type = "application/octet-stream" if found.media_type.endswith(_ACTIVE) else found.media_type
    # Given as a header, a text's type gets no charset, which the bytes may not be in.
    headers = {**INERT, "ETag": f'"{found.version}"', "Content-Type": media_type}
    return FileResponse(found.path, headers=headers, filename=found.name or "file")
