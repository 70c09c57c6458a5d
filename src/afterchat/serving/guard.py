"""What every request passes before any face sees it or its body: host, origin, token and rate."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from afterchat import config
from afterchat.content.addresses import is_loopback
from afterchat.domain.caller import HOLDER, Holder
from afterchat.errors import AfterchatError, Forbidden, Invalid, Unauthorized
from afterchat.mcp.http import PATHS as MCP_PATHS
from afterchat.oauth import bearer
from afterchat.ops import gateway
from afterchat.ops.actors import identity
from afterchat.ops.workspaces import presence
from afterchat.request_limits.throttle import Throttle, network_of
from afterchat.schemas import runners
from afterchat.web import answers, assets, sign_in

SIGNED_IN = "afterchat.signed_in"
_WITHOUT_A_TOKEN = re.compile(r"/api/(openapi\.json|(up|down)loads/[^/]+)")
_HOST = re.compile(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?")
# These threads last, and with SQLite so do their connections.
_checkers = ThreadPoolExecutor(2, thread_name_prefix="afterchat-token")


class Guard:
    def __init__(self, app: ASGIApp, *, loopback_only: bool) -> None:
        self.app, self.loopback_only = app, loopback_only
        self.public = urlsplit(url) if (url := config.public_url()) else None
        rate = config.rate_limit()
        self.holders = Throttle(f"{rate} per minute", f"requests with this token; the limit is {rate:,} a minute")
        self.people = Throttle(f"{max(rate, 600)} per minute", "requests from your browsers")
        self.strangers = Throttle(f"{max(rate // 10, 60)} per minute", "requests without a valid token")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] == "http":
                self._refuse_foreign(Headers(scope=scope))
                self._as_public(scope)
                await self._admit(scope)
        except AfterchatError as error:
            is_a_page = answers.is_for_a_person(scope["path"], Headers(scope=scope).get("accept", ""))
            kind, content = (PlainTextResponse, str(error)) if is_a_page else (JSONResponse, error.as_json())
            await kind(content, error.http_status, error.http_headers)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _refuse_foreign(self, headers: Headers) -> None:
        """Refuse what looks like a web page reaching in through the user's browser, as in DNS rebinding."""
        try:
            host = urlsplit(f"//{headers.get('host', '')}").hostname
            origin = urlsplit(headers["origin"]).hostname if "origin" in headers else host
        except ValueError:
            host = None
        if not (host and len(headers.getlist("host")) == 1 and _HOST.fullmatch(headers["host"])):
            raise Forbidden("The Host or Origin header is malformed.")
        ours = self.public and self.public.hostname
        if (self.loopback_only or ours) and not (host == ours or is_loopback(host)):
            raise Forbidden(
                f"This server answers only as {ours or 'localhost'}. To reach it by another name, as through a proxy "
                "or a tunnel, start it with --public-url."
            )
        if not origin or not (origin in (host, ours) or (is_loopback(host) and is_loopback(origin))):
            raise Forbidden("Requests from another site's pages are refused.")

    def _as_public(self, scope: Scope) -> None:
        """Use the public address, so that every link, cookie and audience has it, whatever the proxy passes on."""
        if self.public:
            scope["scheme"] = self.public.scheme
            MutableHeaders(scope=scope)["host"] = self.public.netloc

    async def _admit(self, scope: Scope) -> None:
        path = scope["path"]
        address = network_of((scope.get("client") or [""])[0])
        if "\0" in path or b"%00" in scope["query_string"]:
            raise Invalid("The address holds a NUL. Remove it.")
        if path.startswith(runners.PATH):
            await self._admit_runner(scope, address)
            return
        if not (path in MCP_PATHS or (path.startswith("/api/") and not _WITHOUT_A_TOKEN.fullmatch(path))):
            await self._admit_to_a_page(scope, address)
            return
        headers = Headers(scope=scope)
        server = f"{scope['scheme']}://{headers['host']}"
        endpoint = path.rstrip("/") if path in MCP_PATHS else None
        try:
            asked = _checkers.submit(_holder, headers.get("authorization", ""), endpoint and server + endpoint)
            scope[HOLDER] = await asyncio.wrap_future(asked)
        except Unauthorized as error:
            # Only now, so that a stranger never shuts out a good token that comes through the same proxy.
            self.strangers.count(address)
            if endpoint:
                error.http_headers = bearer.challenge(server, endpoint, had_token="authorization" in headers)
            raise
        self.holders.count(scope[HOLDER].name)

    async def _admit_to_a_page(self, scope: Scope, address: str) -> None:
        if scope["path"].startswith(assets.prefix()):
            return
        cookies = Headers(scope=scope).get("cookie")
        if cookies and (person := await asyncio.wrap_future(_checkers.submit(_person, cookies))):
            scope[SIGNED_IN] = True
            self.people.count(person)
        else:
            self.strangers.count(address)

    async def _admit_runner(self, scope: Scope, address: str) -> None:
        headers = Headers(scope=scope)
        try:
            if scope["path"] != runners.ENROL:
                scope[runners.RUNNER] = await asyncio.wrap_future(_checkers.submit(_calling, headers, scope["path"]))
        finally:
            if runners.RUNNER not in scope:
                self.strangers.count(address)
        presence.require_protocol(headers.get(runners.PROTOCOL_HEADER, ""))


def _person(cookies: str) -> str | None:
    with gateway.using_store():
        return sign_in.person_with(cookies)


def _calling(headers: Headers, path: str) -> runners.Calling:
    with gateway.using_store():
        token = identity.token_in(headers.get("authorization", ""))
        calling = presence.calling_with(token, headers.get(runners.PROCESS_HEADER, "")[:64] or "unnamed")
        presence.require_latest(calling, is_new=path == runners.PATH + "hello")
    return calling


def _holder(authorization: str, mcp_url: str | None) -> Holder:
    if not mcp_url:
        return gateway.holder_with_bearer(authorization)
    with gateway.using_store():
        of_an_app = bearer.holder_of(identity.token_in(authorization), mcp_url)
    return of_an_app or gateway.agent_with_bearer(authorization)
