"""Bytes in and out, with a token or by a signed link."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from afterchat import render
from afterchat.api import streams
from afterchat.domain.caller import HOLDER, Caller
from afterchat.domain.uploads import Upload
from afterchat.errors import Invalid
from afterchat.ops import gateway


def _asked(request: Request, purpose: str) -> tuple[Caller, dict[str, Any]]:
    """Who is calling and with which arguments."""
    if signed := request.path_params.get("signed"):
        caller, arguments = gateway.signed_for(purpose, signed)
    else:
        caller = Caller(request.scope[HOLDER].name, "")
        arguments = request.path_params
        if purpose == "upload":
            query = request.query_params
            arguments = arguments | {name: ",".join(query.getlist(name)) for name in query}
    return replace(caller, client=request.headers.get("user-agent", "api")[:100], consent="api"), arguments


@streams.Streaming
def upload(request: Request, pieces: Iterator[bytes], stack: ExitStack) -> Response:
    caller, arguments = _asked(request, "upload")
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type.startswith("multipart/"):
        raise Invalid("Send the file's bytes as the whole body, and not as a form: curl -T FILE URL.")
    size = int(request.headers.get("content-length", 0))
    saved = gateway.upload(caller, arguments, Upload(pieces, size, media_type=media_type))
    status = 201 if saved.outcome == "created" else 200
    # A signed link is mostly run by a model, in a shell.
    if "signed" in request.path_params and "json" not in request.headers.get("accept", ""):
        return PlainTextResponse(render.text(saved) + "\n", status, streams.INERT)
    return streams.as_json(request, saved, status)


@streams.Streaming
def download(request: Request, pieces: Iterator[bytes], stack: ExitStack) -> Response:
    caller, arguments = _asked(request, "download")
    return streams.attachment(stack.enter_context(gateway.download(caller, arguments["ref"])))


ROUTES = [
    Route("/api/files", upload, methods=["PUT", "POST"]),
    # Given an address that ends in a slash, curl adds the file's name to it.
    Route("/api/files/{name}", upload, methods=["PUT"]),
    Route("/api/files/{ref:path}", download, methods=["GET"]),
    Route("/api/uploads/{signed}", upload, methods=["PUT", "POST"]),
    Route("/api/downloads/{signed}", download, methods=["GET"]),
]

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
_TEXT = {"schema": {"type": "string"}}


def openapi_paths(saved: dict[str, Any], failure: dict[str, Any], security: Any) -> dict[str, Any]:
    """Describe these routes for OpenAPI. The signed ones are left out: their links are used as they are given."""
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
