"""The routes of our own client. A body is one line of JSON, `schemas/remote.py`, and for an upload then the bytes."""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from itertools import chain
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from afterchat.api import streams
from afterchat.domain.caller import BY_PROJECT, HOLDER, Caller
from afterchat.domain.limits import REQUEST_BYTES, REQUEST_VALUES, TEXT_BYTES, in_words
from afterchat.domain.uploads import Upload
from afterchat.errors import Forbidden, Invalid, TooLarge
from afterchat.ops import gateway
from afterchat.ops.actors import identity
from afterchat.ops.core import usage
from afterchat.request_limits import bodies
from afterchat.schemas.base import Out
from afterchat.schemas.remote import PATH, Envelope, Source
from afterchat.text import json_text

_UPLOAD_LINE_BYTES = 2 * TEXT_BYTES


def _answer(request: Request, pieces: Iterator[bytes], stack: ExitStack) -> Response:
    name = request.path_params["name"]
    said, rest = _before_the_bytes(pieces) if name == "upload" else (_envelope(b"".join(pieces)), b"")
    caller = _caller(request, said)
    if name == "download":
        ref = isinstance(said.arguments, dict) and said.arguments.get("ref")
        found = stack.enter_context(gateway.download(caller, ref))
        response = streams.attachment(found)
        response.headers["Afterchat-Name"] = quote(found.name)
        return response
    if name == "upload":
        upload = Upload(chain([rest], pieces), **(said.source or Source()).model_dump())
        result: Out = gateway.upload(caller, said.arguments, upload)
    else:
        # Only a client that speaks MCP says which process it is.
        with usage.counted(caller, name) if said.pid else nullcontext():
            result = gateway.call(caller, name, said.arguments, idempotency_key=request.headers.get("idempotency-key"))
    return streams.as_json(request, result)


def _before_the_bytes(pieces: Iterator[bytes]) -> tuple[Envelope, bytes]:
    """An upload's first line, and the bytes that came with its end."""
    line, rest = bytearray(), b""
    for piece in pieces:
        start, end, rest = piece.partition(b"\n")
        line += start
        if len(line) > _UPLOAD_LINE_BYTES:
            raise TooLarge(f"The upload's metadata is over the limit of {in_words(_UPLOAD_LINE_BYTES)}. Send less.")
        if end:
            break
    values = json_text.ValueCounter()
    values.feed(bytes(line))
    bodies.require_few_values(values.count, REQUEST_VALUES)
    return _envelope(bytes(line)), rest


def _envelope(line: bytes) -> Envelope:
    try:
        raw = json_text.parse(line)
    except ValueError:
        raise Invalid("The body must begin with one line of JSON.") from None
    return Envelope.parse(raw)


def _caller(request: Request, said: Envelope) -> Caller:
    holder = request.scope[HOLDER]
    goes_by_project = BY_PROJECT in (said.agent or "")
    if goes_by_project and holder.is_agent:
        said.agent = None
    elif said.agent and not goes_by_project:
        with gateway.using_store():
            identity.require_agent_of(holder, said.agent)
    if holder.is_agent and said.consent == "as_owner":
        raise Forbidden(f"--as-owner needs a person's token, and this one is the agent {holder.name}'s.")
    # A person's token gives each MCP client an agent of its own, as their own machine would.
    names_itself = said.named_after_client and not (holder.is_agent or said.agent)
    actor = gateway.agent_for_client(said.client, holder.name) if names_itself else said.agent or holder.name
    is_agent = holder.is_agent or actor != holder.name
    caller = Caller(
        actor,
        said.client,
        said.checkout,
        is_agent=is_agent,
        writes_to_folder=names_itself,
        consent=None if is_agent else said.consent,
        server=str(request.base_url).rstrip("/"),
        pid=said.pid,
        process=said.process,
        evidence=said.evidence,
        sightings=said.sightings,
        code=said.code,
        key=holder.key,
        allows_secrets=said.allows_secrets and not is_agent and bool(said.consent),
    )
    return gateway.resolved(caller, holder.name)


class _Endpoint:
    answering = streams.Streaming(_answer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path_params"]["name"] == "upload":
            await self.answering(scope, receive, send)
        else:
            await bodies.within(REQUEST_BYTES, self.answering, scope, receive, send)


ROUTES = [Route(PATH + "{name}", _Endpoint(), methods=["POST"])]
