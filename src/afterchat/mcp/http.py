"""MCP over Streamable HTTP. It is stateless: each request carries its token, and any process can answer it."""

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from afterchat.errors import AfterchatError
from afterchat.mcp import server, surrogates
from afterchat.ops import gateway
from afterchat.schemas import reported
from afterchat.schemas.caller import Caller
from afterchat.schemas.limits import REQUEST_BYTES

_ACTOR = "afterchat.actor"


class Endpoint:
    def __init__(self) -> None:
        self.manager = StreamableHTTPSessionManager(
            server.build(_identify), stateless=True, json_response=True, max_request_body_size=REQUEST_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            actor = await server.in_worker(gateway.agent_with_bearer, Headers(scope=scope).get("authorization", ""))
        except AfterchatError as error:
            await JSONResponse(error.as_json(), error.http_status, error.http_headers)(scope, receive, send)
        else:
            # The limit also gathers the body into one message.
            await RequestBodyLimitMiddleware(self._handle, REQUEST_BYTES)({**scope, _ACTOR: actor}, receive, send)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def mended() -> Message:
            message = await receive()
            return {**message, "body": surrogates.as_nuls(message["body"])} if "body" in message else message

        await self.manager.handle_request(scope, mended, send)


def _identify(context: server.Context, writes: bool) -> Caller:
    assert context.request is not None
    # The older protocols name the client only in the handshake, which a stateless server does not remember.
    client = server.client_name(context) or context.request.headers.get("user-agent", "mcp-client")[:100]
    checkout = reported.checkout(context.request.headers.get(reported.HEADER))
    return Caller(
        context.request.scope[_ACTOR], client, checkout, is_agent=True, server=str(context.request.base_url).rstrip("/")
    )
