"""Bytes in and out. These are not Django's views, because Django spools a whole body before it looks at the token."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from afterchat import render
from afterchat.errors import AfterchatError, Invalid, Refused
from afterchat.ops import gateway
from afterchat.schemas.caller import Caller
from afterchat.schemas.uploads import Upload

_SILENCE_S = 60
# Nothing that is stored may run as a page or a script of this origin, whatever a browser makes of it.
_INERT = {
    "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}
_ACTIVE = ("html", "xml", "script")


async def _in_thread(function: Any, *arguments: Any) -> Any:
    def run() -> Any:
        try:
            return function(*arguments)
        finally:
            gateway.let_go()

    return await anyio.to_thread.run_sync(run)


def _asked(request: Request, purpose: str) -> tuple[Caller, dict[str, Any]]:
    """Who is calling and with which arguments, by a signed link or by a token."""
    if signed := request.path_params.get("signed"):
        actor, arguments = gateway.signed_for(purpose, signed)
    else:
        actor, query = gateway.agent_with_bearer(request.headers.get("authorization", "")), request.query_params
        arguments = {name: ",".join(query.getlist(name)) for name in query}
        arguments = request.path_params | arguments if purpose == "upload" else request.path_params
    return Caller(actor, request.headers.get("user-agent", "api")[:100]), arguments


def _failure(error: AfterchatError) -> Response:
    return JSONResponse(error.as_json(), error.http_status, error.http_headers)


async def upload(request: Request) -> Response:
    body = request.stream()

    async def next_piece() -> bytes:
        try:
            with anyio.fail_after(_SILENCE_S):
                return await anext(body, b"")
        except (ClientDisconnect, TimeoutError):
            raise Refused("The upload stopped before its end, and nothing was stored. Send it again.") from None

    def pieces() -> Iterator[bytes]:
        while piece := anyio.from_thread.run(next_piece):
            yield piece

    def store() -> Response:
        caller, arguments = _asked(request, "upload")
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type.startswith("multipart/"):
            raise Invalid("Send the file's bytes as the whole body, and not as a form: curl -T FILE URL.")
        size = int(request.headers.get("content-length", 0))
        saved = gateway.upload(caller, arguments, Upload(pieces(), size, media_type=media_type))
        status = 201 if saved.outcome == "created" else 200
        # A signed link is mostly run by a model, in a shell.
        if "signed" in request.path_params and "json" not in request.headers.get("accept", ""):
            return PlainTextResponse(render.text(saved) + "\n", status, _INERT)
        return Response(saved.model_dump_json(), status, media_type="application/json")

    try:
        response: Response = await _in_thread(store)
    except AfterchatError as error:
        return _failure(error)
    return response


class Download:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        def find(stack: ExitStack) -> Response:
            caller, arguments = _asked(request, "download")
            found = stack.enter_context(gateway.download(caller, arguments["ref"]))
            is_active = found.media_type.endswith(_ACTIVE)
            media_type = "application/octet-stream" if is_active else found.media_type
            # Given as a header, a text's type gets no charset, which the bytes may not be in.
            headers = {**_INERT, "ETag": f'"{found.version}"', "Content-Type": media_type}
            return FileResponse(found.path, headers=headers, filename=found.name or "file")

        with ExitStack() as stack:
            try:
                response = await _in_thread(find, stack)
            except AfterchatError as error:
                response = _failure(error)
            await response(scope, receive, send)


ROUTES = [
    Route("/api/files", upload, methods=["PUT", "POST"]),
    # Given an address that ends in a slash, curl adds the file's name to it.
    Route("/api/files/{name}", upload, methods=["PUT"]),
    Route("/api/files/{ref:path}", Download(), methods=["GET"]),
    Route("/api/uploads/{signed}", upload, methods=["PUT", "POST"]),
    Route("/api/downloads/{signed}", Download(), methods=["GET"]),
]

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
_TEXT = {"schema": {"type": "string"}}


def openapi_paths(saved: dict[str, Any], failure: dict[str, Any], security: Any) -> dict[str, Any]:
    """The signed routes are left out: their links are used as they are given."""
    stored = {201: {"description": "Created", **saved}, 200: {"description": "It exists already", **saved}}
    sent = {200: {"description": "All of it", **_BYTES}, 206: {"description": "The range", **_BYTES}}
    put = {
        "operationId": "upload_file",
        "summary": "Store the body as a file.",
        "parameters": [
            {"name": name, "in": "query", **_TEXT} for name in ("project", "name", "tags", "link", "encoding")
        ],
        "requestBody": _BYTES,
        "responses": stored | {"default": failure},
    }
    get = {
        "operationId": "download_file",
        "summary": "The bytes of a file, or of an archive's member.",
        "parameters": [
            {"name": "ref", "in": "path", "required": True, **_TEXT},
            {"name": "Range", "in": "header", **_TEXT},
        ],
        "responses": sent | {"default": failure},
    }
    return {
        "/api/files": {"put": put | {"security": security}},
        "/api/files/{ref}": {"get": get | {"security": security}},
    }
