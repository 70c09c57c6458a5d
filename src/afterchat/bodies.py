"""The limit on a request's body."""

from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterchat.errors import TooLarge
from afterchat.schemas.limits import REQUEST_BYTES, in_words


async def within(most: int, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """The app gets it gathered into one message. The SDK's own refusal says neither the limit nor what to do."""
    fits = False

    async def passed_on(scope: Scope, gathered: Receive, _: Send) -> None:
        nonlocal fits
        fits = True
        await app(scope, gathered, send)

    async def unsaid(_: Message) -> None:
        pass

    await RequestBodyLimitMiddleware(passed_on, most)(scope, receive, unsaid)
    if not fits:
        advice = "Send less at a time, or upload it as a file." if most == REQUEST_BYTES else "Sign in, or send less."
        error = TooLarge(f"The request is over the limit of {in_words(most)}, and nothing was done. {advice}")
        await JSONResponse(error.as_json(), error.http_status)(scope, receive, send)
