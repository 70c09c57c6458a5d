from typing import Any

from django.http import HttpRequest

from afterchat.ops import gateway
from afterchat.schemas.caller import Caller
from afterchat.schemas.limits import PAGE_ITEMS


def call(request: HttpRequest, operation: str, /, **arguments: object) -> Any:
    """As the person who is signed in. Sending a form shows that they mean it."""
    caller = Caller(
        request.user.get_username(),
        "web",
        consent="page" if request.method == "POST" else None,
        server=server_of(request),
    )
    return gateway.call(caller, operation, arguments)


def listed(request: HttpRequest, kind: str) -> list[Any]:
    return list(call(request, "list_items", type=kind, limit=PAGE_ITEMS).items)


def posted(request: HttpRequest, *names: str) -> dict[str, str]:
    """Those that the form has. Browsers send a line's end as two characters, whatever was typed."""
    return {name: request.POST.get(name, "").replace("\r\n", "\n") for name in names if name in request.POST}


def asked(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: value for name in names if (value := request.GET.get(name, "").strip())}


def number(request: HttpRequest, name: str, default: int = 0) -> int:
    text = request.GET.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 13 else default


def server_of(request: HttpRequest) -> str:
    return request.build_absolute_uri("/").rstrip("/")
