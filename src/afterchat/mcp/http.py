"""MCP over Streamable HTTP. It is stateless: each request carries its token, and any process can answer it."""

from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.types import Message, Receive, Scope, Send

from afterchat.domain.caller import HOLDER, Caller
from afterchat.domain.limits import REQUEST_BYTES
from afterchat.mcp import research, server, streaming
from afterchat.ops import gateway
from afterchat.request_limits import bodies
from afterchat.schemas import reported
from afterchat.text import json_text

PATHS = ("/mcp", "/mcp/", "/mcp/research", "/mcp/research/")


def endpoints() -> dict[str, "Endpoint"]:
    whole = Endpoint(server.build(_identify, _executes))
    reading = Endpoint(research.build(_identify))
    return {path: reading if "research" in path else whole for path in PATHS}


class Endpoint:
    def __init__(self, app: Server[Any]) -> None:
        app.middleware.append(streaming.with_progress)
        self.manager = StreamableHTTPSessionManager(
            app, stateless=True, json_response=True, max_request_body_size=REQUEST_BYTES
        )
        # `bodies` has applied the limit, and the SDK's own check would keep two more copies until the call ends.
        if isinstance(self.manager.asgi_app, RequestBodyLimitMiddleware):
            self.manager.asgi_app = self.manager.asgi_app.app  # type: ignore[assignment]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await bodies.within(REQUEST_BYTES, self._handle, scope, receive, send)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_cleaned() -> Message:
            message = await receive()
            return {**message, "body": json_text.surrogates_as_nuls(message["body"])} if "body" in message else message

        reply = streaming.Reply(send)
        await self.manager.handle_request({**scope, streaming.REPLY: reply}, receive_cleaned, reply.send)


def _executes(context: server.Context) -> bool:
    return gateway.executes(_identify(context, False))


def _identify(context: server.Context, writes: bool) -> Caller:
    assert context.request is not None
    # The older protocols name the client only in the handshake, which a stateless server does not remember.
    client = server.client_name(context) or context.request.headers.get("user-agent", "mcp-client")[:100]
    checkout = reported.checkout(context.request.headers.get(reported.HEADER))
    server_url = str(context.request.base_url).rstrip("/")
    holder = context.request.scope[HOLDER]
    return Caller(holder.name, client, checkout, is_agent=True, server=server_url, key=holder.key)
