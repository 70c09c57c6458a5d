"""The HTTP server: MCP and Django in one ASGI app, behind one guard."""

import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast
from urllib.parse import urlsplit

import uvicorn
from django.core.handlers.asgi import ASGIHandler
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from afterchat import background
from afterchat.api import files
from afterchat.errors import Forbidden, Refused
from afterchat.mcp.http import Endpoint
from afterchat.schemas.limits import REQUEST_BYTES


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address[:2], family=family)
    except (OSError, UnicodeError) as error:
        raise Refused(
            f"Cannot listen on {host}:{port}: {error}. If Afterchat is running there already, use that one; "
            "otherwise pass another --port or --host."
        ) from None
    # asyncio sets this only on sockets that it made. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(listener: socket.socket) -> None:
    """The store must be open."""
    app = application(loopback_only=is_loopback(listener.getsockname()[0]))
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=10, ws="none")
    uvicorn.Server(config).run([listener])


def application(*, loopback_only: bool) -> ASGIApp:
    mcp = Endpoint()
    # Django spools a body of any size to disk before it looks at it.
    django = RequestBodyLimitMiddleware(cast(ASGIApp, ASGIHandler()), REQUEST_BYTES)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with background.running():
            async with mcp.manager.run():
                yield

    routes = [Route("/mcp", mcp), Route("/mcp/", mcp), *files.ROUTES, Mount("", django)]
    app = Starlette(routes=routes, lifespan=lifespan)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (reason := _foreign(Headers(scope=scope), loopback_only)):
            await JSONResponse(Forbidden(reason).as_json(), Forbidden.http_status)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _foreign(headers: Headers, loopback_only: bool) -> str | None:
    """Why this looks like a web page reaching in through the user's browser, as in DNS rebinding."""
    try:
        host = urlsplit(f"//{headers.get('host', '')}").hostname
        origin = urlsplit(headers["origin"]).hostname if "origin" in headers else host
    except ValueError:
        return "The Host or Origin header is malformed."
    if loopback_only and not is_loopback(host):
        return "This server answers only as localhost. To reach it by another name, start it with --host."
    if origin != host and not (loopback_only and is_loopback(origin)):
        return "Requests from another site's pages are refused."
    return None
