from typing import Any

from django.http import HttpRequest, QueryDict

from afterchat.domain.caller import Caller
from afterchat.domain.limits import PAGE_ITEMS
from afterchat.ops import gateway
from afterchat.ops.core import keys

NOT_A_SECRET = "not_a_secret"


def call(request: HttpRequest, operation: str, /, **arguments: object) -> Any:
    """Run an operation as the person who is signed in. Sending a form counts as their consent."""
    caller = Caller(
        request.user.get_username(),
        "web",
        consent="page" if request.method == "POST" else None,
        server=server_of(request),
        allows_secrets=NOT_A_SECRET in request.POST,
        key=keys.of_a_session(request.session.session_key),
    )
    return gateway.call(caller, operation, arguments)


def get(request: HttpRequest, ref: str, **arguments: object) -> Any:
    return call(request, "get", refs=[ref], **arguments).items[0]


def listed(request: HttpRequest, kind: str) -> list[Any]:
    return list(call(request, "list_items", type=kind, limit=PAGE_ITEMS).items)


def posted(request: HttpRequest, *names: str) -> dict[str, str]:
    """Give those of the named fields that the form has. Browsers send a line's end as two characters."""
    return {name: request.POST.get(name, "").replace("\r\n", "\n") for name in names if name in request.POST}


def as_form(values: dict[str, Any]) -> QueryDict:
    """Encode values as a form that shows them would send them."""
    form = QueryDict(mutable=True)
    for name, value in values.items():
        if isinstance(value, bool):
            value = ["on"] if value else []
        items = value if isinstance(value, list) else [value or ""]
        form.setlist(name, [f"{one:g}" if isinstance(one, float) else one for one in items])
    return form


def edits(request: HttpRequest, now: QueryDict) -> dict[str, tuple[list[str], list[str]]]:
    """Find what the sender added and took away in each field. Others may have changed the rest meanwhile."""
    shown = QueryDict(request.POST["shown"]) if "shown" in request.POST else now
    found = {}
    for name in now:
        was, sent = ({one.replace("\r\n", "\n") for one in form.getlist(name)} for form in (shown, request.POST))
        if was != sent:
            found[name] = sorted(sent - was), sorted(was - sent)
    return found


def asked(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: value for name in names if (value := request.GET.get(name, "").strip())}


def number(request: HttpRequest, name: str) -> int:
    text = request.GET.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 13 else 0


def server_of(request: HttpRequest) -> str:
    return request.build_absolute_uri("/").rstrip("/")
