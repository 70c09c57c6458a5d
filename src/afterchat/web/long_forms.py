"""Reading a long form in pieces. Python's decoder takes 250 bytes of memory for each escape in a field."""

from collections.abc import Callable, Iterator
from urllib.parse import unquote_to_bytes

from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict

View = Callable[[HttpRequest], HttpResponse]
_PIECE_BYTES = 16 * 1024


def read_in_pieces(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        is_a_form = request.method == "POST" and request.content_type == "application/x-www-form-urlencoded"
        # curl gives JSON that type by default.
        if is_a_form and not request.path.startswith("/api/") and _is_long(request.body):
            request.POST = _fields(request.body)  # type: ignore[assignment]
        return get_response(request)

    return middleware


def _is_long(body: bytes) -> bool:
    # Django refuses too many fields before it decodes any.
    return len(body) > _PIECE_BYTES and body.count(b"&") < settings.DATA_UPLOAD_MAX_NUMBER_FIELDS


def _fields(body: bytes) -> QueryDict:
    fields = QueryDict(mutable=True)
    start = 0
    while start < len(body):
        end = _position(body, b"&", start, len(body))
        equals = _position(body, b"=", start, end)
        if end > start:
            fields.appendlist(_decoded(body, start, equals), _decoded(body, equals + 1, end))
        start = end + 1
    return fields


def _position(body: bytes, sign: bytes, start: int, end: int) -> int:
    found = body.find(sign, start, end)
    return end if found < 0 else found


def _decoded(body: bytes, start: int, end: int) -> str:
    pieces = (unquote_to_bytes(piece.replace(b"+", b" ")) for piece in _pieces(body, start, end))
    return b"".join(pieces).decode(errors="replace")


def _pieces(body: bytes, start: int, end: int) -> Iterator[bytes]:
    """Cut a stretch of the body into pieces, none of which ends within an escape."""
    while start < end:
        stop = start + _PIECE_BYTES
        stop = _position(body, b"%", stop - 2, stop) if stop < end else end
        yield body[start:stop]
        start = stop
