"""Requests to a preview's host name. They are taken first, so that nothing of Afterchat's own is served there."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterchat import config
from afterchat.domain import limits
from afterchat.errors import AfterchatError, Forbidden, Refused, TooLarge
from afterchat.ops import gateway
from afterchat.ops.workspaces import previews
from afterchat.request_limits.throttle import Throttle, network_of
from afterchat.schemas.runners import Fetch
from afterchat.serving import preview_headers
from afterchat.web import preview_access
from afterchat.web.wording import WORDING

# A redirect would still count as coming from the web app's site, and so be sent without the cookie.
_ONWARD = '<!doctype html><meta http-equiv="refresh" content="0; url=/"><title>Preview</title>'
_checkers = ThreadPoolExecutor(2, thread_name_prefix="afterchat-preview-access")
_fetchers = ThreadPoolExecutor(limits.PREVIEW_REQUESTS_OF_A_NODE, thread_name_prefix="afterchat-preview")


class Previews:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        base = urlsplit(config.preview_url() or "http://localhost")
        self.scheme = base.scheme
        self.is_local = self.scheme == "http"
        self.hosts = re.compile(rf"ws\d+-[\w-]+\.{re.escape(base.hostname or '')}(:\d+)?")
        # The prefix keeps another preview under the same domain from setting it.
        self.cookie = "afterchat_preview" if self.is_local else "__Host-afterchat_preview"
        self.turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self.strangers = Throttle("600 per minute", "requests for a preview without its cookie")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = Headers(scope=scope).get("host", "").lower() if scope["type"] == "http" else ""
        if not self.hosts.fullmatch(host):
            await self.app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            response = await self._answer(request, f"{self.scheme}://{host}")
        except ClientDisconnect:
            return
        except AfterchatError as error:
            headers = preview_headers.protections() | {"x-content-type-options": "nosniff"}
            response = PlainTextResponse(WORDING.of(str(error)), error.http_status, headers)
        await response(scope, receive, send)

    async def _answer(self, request: Request, origin: str) -> Response:
        cookie = request.cookies.get(self.cookie, "")
        try:
            if request.scope["path"] == preview_access.ENTRANCE:
                return await self._enter(request, origin)
            _refuse_unfit(request.headers, origin)
            _, grant = await asyncio.wrap_future(_checkers.submit(preview_access.admitted, cookie, origin))
        except Forbidden:
            self.strangers.count(network_of(request.client.host if request.client else ""))
            raise
        return await self._pass_on(request, cookie, grant)

    async def _enter(self, request: Request, origin: str) -> Response:
        secret = request.scope["query_string"].decode("latin-1")
        cookie = await asyncio.wrap_future(_checkers.submit(preview_access.redeem, secret, origin))
        response = HTMLResponse(_ONWARD, headers=preview_headers.protections() | {"referrer-policy": "no-referrer"})
        response.set_cookie(self.cookie, cookie, secure=not self.is_local, httponly=True, samesite="strict")
        return response

    async def _pass_on(self, request: Request, cookie: str, grant: preview_access.Grant) -> Response:
        written = preview_headers.request_bytes(request, await _body(request), grant.origin, grant.port)
        asked = Fetch(port=grant.port, request=written)
        async with self.turns.setdefault(grant.workspace, asyncio.Semaphore(limits.PREVIEW_REQUESTS)):
            if await request.is_disconnected():
                raise ClientDisconnect
            fetched = await asyncio.wrap_future(_fetchers.submit(_fetch, cookie, grant.origin, asked))
        protections = preview_headers.protections(has_network=fetched.has_network)
        response = Response(fetched.body, fetched.head.status, protections)
        for name, value in preview_headers.returned(fetched.head, grant.origin, grant.port):
            response.headers.append(name, value)
        return response


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limits.PREVIEW_REQUEST_BYTES:
            most = limits.in_words(limits.PREVIEW_REQUEST_BYTES)
            raise TooLarge(f"A preview takes requests of up to {most}. Send less.")
    return bytes(body)


def _refuse_unfit(headers: Headers, origin: str) -> None:
    if "upgrade" in headers or headers.get("accept") == "text/event-stream":
        raise Refused("Previews do not support WebSockets or event streams. Reload the page to see a change.")
    # SameSite is not enough, since previews under one domain count as one site.
    if headers.get("sec-fetch-site") not in ("same-origin", "none") or headers.get("origin", origin) != origin:
        raise Forbidden("A preview takes requests only from its own pages. Open it from its workspace's page.")
    if "service-worker" in headers:
        raise Refused("A preview may have no service worker, since that would outlast your right to see it.")


def _fetch(cookie: str, origin: str, asked: Fetch) -> previews.Fetched:
    # Again, since the request may have waited long for its turn.
    caller, grant = preview_access.admitted(cookie, origin)
    with gateway.using_store():
        return previews.fetch(caller, grant.workspace, asked)
