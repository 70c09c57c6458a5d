"""The routes of runners, `schemas/runners.py`. The guard has checked the runner's token, but for an enrolment."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from mcp.server.transport_security import RequestBodyLimitMiddleware
from pydantic import ValidationError
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from afterchat.api import streams
from afterchat.domain.limits import FORM_BYTES
from afterchat.errors import AfterchatError, Fault, Invalid
from afterchat.ops import gateway
from afterchat.ops.workspaces import dispatch, enrolment, presence
from afterchat.schemas.runners import PATH, REPORT_BYTES, RUNNER, Calling, Enrol, Goodbye, Hello, Message, Poll, Report

logger = logging.getLogger(__name__)
# These threads last, and so do their database connections. A poll holds one for as long as it waits.
_polls = ThreadPoolExecutor(64, thread_name_prefix="afterchat-poll")
_others = ThreadPoolExecutor(4, thread_name_prefix="afterchat-report")


def _route(takes: type[Message], operation: Callable[..., Message]) -> Route:
    def answer(calling: Calling | None, body: bytes) -> Response:
        try:
            said = takes.model_validate_json(body)
            with gateway.using_store():
                result = operation(calling, said) if calling else operation(said)
            return Response(result.model_dump_json(), media_type="application/json")
        except ValidationError:
            failure: AfterchatError = Invalid(
                "The runner's request is malformed. Install the server's version of Afterchat on it."
            )
        except AfterchatError as error:
            failure = error
        except Exception:
            logger.exception("A runner's %s failed", operation.__name__)
            failure = Fault()
        return JSONResponse(failure.as_json(), failure.http_status)

    async def endpoint(request: Request) -> Response:
        try:
            body = await request.body()
        except ClientDisconnect:
            return Response(status_code=400)
        threads = _polls if takes is Poll else _others
        return await asyncio.wrap_future(threads.submit(answer, request.scope.get(RUNNER), body))

    limit = Middleware(RequestBodyLimitMiddleware, FORM_BYTES if takes is Enrol else 4 * REPORT_BYTES)
    return Route(PATH + operation.__name__, endpoint, methods=["POST"], middleware=[limit])


def _bytes(request: Request, pieces: Iterator[bytes], stack: ExitStack) -> Response:
    with gateway.using_store():
        caller, ref = dispatch.source_of(request.scope[RUNNER].runner, request.path_params["job"])
    return streams.attachment(stack.enter_context(gateway.download(caller, ref)))


ROUTES = [
    _route(Enrol, enrolment.enroll),
    _route(Hello, presence.hello),
    _route(Poll, dispatch.poll),
    _route(Report, dispatch.report),
    _route(Goodbye, presence.goodbye),
    Route(PATH + "bytes/{job:int}", streams.Streaming(_bytes), methods=["POST"]),
]
