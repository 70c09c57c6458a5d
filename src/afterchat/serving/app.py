"""The HTTP server: MCP and Django in one ASGI app, behind one guard. The store must be open, for the web."""

import asyncio
import gc
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import cast

import uvicorn
from django.core.handlers.asgi import ASGIHandler
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from afterchat import background, config
from afterchat.api import files, remote, runner
from afterchat.background import warm
from afterchat.background.own_runner import OwnRunner
from afterchat.content.addresses import is_loopback
from afterchat.domain.caller import HOLDER
from afterchat.domain.limits import CALL_S, FORM_BYTES, REQUEST_BYTES
from afterchat.errors import Refused
from afterchat.mcp import http
from afterchat.ops.workspaces import waiting
from afterchat.request_limits import bodies
from afterchat.serving.guard import SIGNED_IN, Guard
from afterchat.serving.monitoring import Monitored
from afterchat.serving.previews import Previews
from afterchat.system import allocator
from afterchat.web import assets

_GC_THRESHOLD = 2000
_UNDRAINED_STOP_S = 10
# A dev server's page asks for a WebSocket at each load. It is told why not, and installing a library would not help.
_UPGRADE_WARNINGS = ("Unsupported upgrade request", "No supported WebSocket library")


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


class _Server(uvicorn.Server):
    monitored: Monitored
    runner: OwnRunner | None = None
    drain_s: float = 0

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.monitored.draining.set()
        await asyncio.sleep(self.drain_s)
        # While requests are still taken, so that the runner can say what became of its commands.
        if self.runner:
            await asyncio.to_thread(self.runner.stop)
        waiting.close()
        await super().shutdown(sockets)


def serve(listener: socket.socket, *, runner_calls: str | None, drain_s: float = 0) -> None:
    """Serve until stopped. `runner_calls` is the address at which the server's own runner reaches it, if any."""
    monitored = Monitored(application(loopback_only=is_loopback(listener.getsockname()[0])))
    settings = uvicorn.Config(
        Previews(monitored),
        log_config=None,
        # An address can hold a secret.
        access_log=False,
        server_header=False,
        forwarded_allow_ips=config.proxies(),
        timeout_graceful_shutdown=CALL_S + 5 if drain_s else _UNDRAINED_STOP_S,
        ws="none",
    )
    logging.getLogger("uvicorn.error").addFilter(lambda record: not str(record.msg).startswith(_UPGRADE_WARNINGS))
    server = _Server(settings)
    server.monitored = monitored
    server.drain_s = drain_s
    if runner_calls:
        server.runner = OwnRunner(runner_calls)
        server.runner.start()
    # What is loaded by now stays for good. A collection that skips it is quick enough to be frequent.
    gc.collect()
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    allocator.return_large_blocks()
    server.run([listener])


def application(*, loopback_only: bool) -> ASGIApp:
    endpoints = http.endpoints()
    handler = cast(ASGIApp, ASGIHandler())

    async def django(scope: Scope, receive: Receive, send: Send) -> None:
        headers = MutableHeaders(scope=scope)
        if content_type := headers.get("content-type"):
            # Django fails on a charset other than UTF-8, which some clients name whatever they send.
            kind, *parameters = content_type.split(";")
            boundary = [one for one in parameters if one.strip().startswith("boundary=")]
            headers["content-type"] = ";".join([kind, *boundary])
        # Django spools a body of any size to disk before it looks at it. A stranger may send only a small one.
        most = REQUEST_BYTES if HOLDER in scope or SIGNED_IN in scope else FORM_BYTES
        await bodies.within(most, handler, scope, receive, send, is_json=scope["path"].startswith("/api/"))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with background.running(is_server=True), warm.as_the_warm_process():
            async with AsyncExitStack() as stack:
                for endpoint in set(endpoints.values()):
                    await stack.enter_async_context(endpoint.manager.run())
                yield

    mcp = [Route(path, endpoint) for path, endpoint in endpoints.items()]
    routes = [*mcp, *files.ROUTES, *remote.ROUTES, *runner.ROUTES, Mount("", assets.served_before(django))]
    return Guard(Starlette(routes=routes, lifespan=lifespan), loopback_only=loopback_only)
