from typing import Any

from django.http import HttpRequest

from afterchat.ops import gateway
from afterchat.schemas.caller import Caller


def call(request: HttpRequest, operation: str, **arguments: object) -> Any:
    """As the person who is signed in. Sending a form shows that they mean it."""
    caller = Caller(
        request.user.get_username(),
        "web",
        consent="page" if request.method == "POST" else None,
        server=server_of(request),
    )
    return gateway.call(caller, operation, arguments)


def server_of(request: HttpRequest) -> str:
    return request.build_absolute_uri("/").rstrip("/")
