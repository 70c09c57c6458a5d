import inspect
from typing import Any, cast

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.security import HttpBearer
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from afterchat import __version__
from afterchat.api import files
from afterchat.catalog import OPERATIONS, Operation
from afterchat.domain.caller import HOLDER, Caller, Holder
from afterchat.errors import AfterchatError, Invalid
from afterchat.ops import gateway
from afterchat.schemas import reported
from afterchat.schemas.records import Saved
from afterchat.text import json_text

_SCHEMAS = "#/components/schemas/"


class Failure(BaseModel):
    code: str
    message: str


class Error(BaseModel):
    error: Failure


class Token(HttpBearer):
    """The server's guard has checked it, before the body was read."""

    def __call__(self, request: HttpRequest) -> Holder:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> Holder:
        return cast(Holder, cast(ASGIRequest, request).scope[HOLDER])


class API(NinjaAPI):
    def get_openapi_schema(self, *args: Any, **kwargs: Any) -> OpenAPISchema:
        # The operations read their own arguments, so that every face forgives and refuses alike. Ninja therefore
        # does not know their models, which are added here.
        schema = super().get_openapi_schema(*args, **kwargs)
        _, models = models_json_schema(
            [
                *((operation.args, "validation") for operation in OPERATIONS.values()),
                *((operation.result, "serialization") for operation in OPERATIONS.values()),
                (Error, "serialization"),
            ],
            ref_template=_SCHEMAS + "{model}",
        )
        schema["components"]["schemas"] = models["$defs"]
        failure = {"description": "Failure", **_content(Error)}
        schema["paths"].update(files.openapi_paths(_content(Saved), failure, [{"Token": []}]))
        return schema


# No docs page: ninja's loads from a CDN.
api = API(title="Afterchat", version=__version__, auth=Token(), docs_url=None, urls_namespace="api")


@api.exception_handler(AfterchatError)
def failure(request: HttpRequest, error: AfterchatError) -> HttpResponse:
    return JsonResponse(error.as_json(), status=error.http_status, headers=error.http_headers)


def _arguments(request: HttpRequest) -> object:
    # `request.body` would keep two more copies until the call ends.
    body = request.read()
    request.close()
    try:
        return json_text.parse(body or b"{}")
    except ValueError as error:
        raise Invalid(f"The body must be a JSON object in UTF-8, and is not: {error}.") from None


def _content(model: type[BaseModel]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _SCHEMAS + model.__name__}}}}


def _add_route(operation: Operation) -> None:
    def view(request: HttpRequest) -> HttpResponse:
        client, server = request.headers.get("User-Agent", "api")[:100], request.build_absolute_uri("/").rstrip("/")
        checkout = reported.checkout(request.headers.get(reported.HEADER))
        holder: Holder = request.auth  # type: ignore[attr-defined]
        caller = Caller(
            holder.name, client, checkout, consent=None if holder.is_agent else "api", server=server, key=holder.key
        )
        key = request.headers.get("Idempotency-Key")
        result = gateway.call(caller, operation.name, _arguments(request), idempotency_key=key)
        return HttpResponse(result.model_dump_json(), content_type="application/json")

    key_header = {
        "name": "Idempotency-Key",
        "in": "header",
        "schema": {"type": "string", "maxLength": 255},
        "description": "A request that is sent again with the same key within 24 hours gets the first answer.",
    }
    summary, _, description = (inspect.getdoc(gateway.function_of(operation)) or "").partition("\n\n")
    api.post(
        f"/{operation.name}",
        operation_id=operation.name,
        url_name=operation.name,
        summary=summary,
        description=description,
        openapi_extra={
            "parameters": [key_header] if operation.effect == "write" or operation.knows_a_repeat else [],
            "requestBody": _content(operation.args),
            "responses": {200: _content(operation.result), "default": {"description": "Failure", **_content(Error)}},
        },
    )(view)


for _operation in OPERATIONS.values():
    _add_route(_operation)
