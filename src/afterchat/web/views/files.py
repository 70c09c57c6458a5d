import base64
from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from afterchat.content import media
from afterchat.domain.citations import Citation, Range
from afterchat.schemas.files import Excerpt, Line
from afterchat.schemas.records import RecordDetail
from afterchat.web import answers
from afterchat.web.calls import asked, call, get, number, posted
from afterchat.web.frame import Frame

_LINES, _BEFORE_A_CITATION, _MOST_READS = 300, 20, 5


@answers.reading
def files(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Files")
    filters = asked(request, "tags", "status")
    found = call(request, "list_items", type="file", project=frame.project, **filters, **asked(request, "cursor"))
    return frame.show("files.html", {"found": found, "filters": filters})


@answers.writing
def upload(request: HttpRequest) -> HttpResponse:
    """Give the signed link to which the page's script streams the bytes."""
    link = call(request, "sign_upload", **posted(request, "project", "name", "link"))
    return JsonResponse({"path": urlsplit(link.url).path})


@answers.reading
def download(request: HttpRequest, ref: str) -> HttpResponse:
    return redirect(urlsplit(call(request, "sign_download", ref=ref).url).path)


@answers.reading
def picture(request: HttpRequest, ref: str) -> HttpResponse:
    found = call(request, "get_picture", ref=ref, **asked(request, "page")).picture
    headers = {"Cache-Control": "private, max-age=600"}
    return HttpResponse(base64.b64decode(found.base64), content_type=found.media_type, headers=headers)


def view(request: HttpRequest, record: RecordDetail, citation: Citation) -> dict[str, Any]:
    """Gather what a file's page shows of its content."""
    whole = str(Citation(record.ref, citation.member))
    cited = citation.range
    # This tells what it is without a picture being made, as a plain read would.
    head: Excerpt = get(request, whole) if citation.member else _head(record)
    context: dict[str, Any] = {"head": head, "member": citation.member and head.name, "cited": cited}
    if (find := request.GET.get("find", "").strip()) and (head.total_lines or head.total_members):
        found = call(request, "read_file", ref=whole, find=find, **asked(request, "cursor"))
        return context | {"find": find, "found": found}
    if head.total_members:
        return context | {"archive": call(request, "read_file", ref=whole, **asked(request, "cursor"))}
    if head.media_type in media.PICTURES:
        return context | {"is_picture": True}
    if head.media_type == media.PDF and head.total_pages:
        return context | _page(request, head, cited)
    return context | _stretch(request, head, cited) if head.total_lines else context


def _head(record: RecordDetail) -> Excerpt:
    assert record.file
    return Excerpt(
        ref=record.ref,
        name=record.title,
        media_type=record.media_type or "",
        size=record.size or 0,
        total_lines=record.file.lines,
        total_pages=record.file.pages,
        total_members=record.file.members,
        why_no_text="it is still being extracted" if record.file.text == "pending" else record.file.why_no_text,
    )


def _first_line(request: HttpRequest, head: Excerpt, cited: Range) -> Line | None:
    where = {"lines" if cited.unit == "L" else "pages": f"{cited.first}-{cited.last}"}
    return next(iter(call(request, "read_file", ref=head.ref, **where).lines), None)


def _page(request: HttpRequest, head: Excerpt, cited: Range | None) -> dict[str, Any]:
    start = _first_line(request, head, cited) if cited and cited.unit == "L" else None
    page = min(number(request, "page") or (start.page if start else cited and cited.first) or 1, head.total_pages)
    lines, _ = _read(request, head, pages=str(page))
    return {"page": page, "lines": _marked(lines, cited)}


def _stretch(request: HttpRequest, head: Excerpt, cited: Range | None) -> dict[str, Any]:
    start = _first_line(request, head, cited) if cited else None
    first = min(number(request, "from") or max(start.number - _BEFORE_A_CITATION if start else 1, 1), head.total_lines)
    lines, cursor = _read(request, head, lines=f"{first}-{first + _LINES - 1}", **asked(request, "cursor"))
    if start and lines and lines[-1].number < start.number and not asked(request, "from", "cursor"):
        # The lines before it are so long that they have used up the room.
        lines, cursor = _read(request, head, lines=f"{start.number}-{start.number + _LINES - 1}")
    first, last = (lines[0].number, lines[-1].number) if lines else (first, first)
    return {
        "lines": _marked(lines, cited),
        "first": first,
        "last": last,
        "earlier": max(first - _LINES, 1) if first > 1 else None,
        "later": last + 1 if last < head.total_lines and not cursor else None,
        "end": max(head.total_lines - _LINES + 1, 1) if last < head.total_lines else None,
        "cursor": cursor,
    }


def _read(request: HttpRequest, head: Excerpt, **where: str) -> tuple[list[Line], str | None]:
    """Read lines. One read is sized for a model, and a page has room for several."""
    lines: list[Line] = []
    for _ in range(_MOST_READS):
        read = call(request, "read_file", ref=head.ref, **where)
        lines += read.lines
        if not read.next_cursor:
            break
        where["cursor"] = read.next_cursor
    return lines, read.next_cursor


def _marked(lines: list[Line], cited: Range | None) -> list[tuple[Line, bool]]:
    places = range(cited.first, (cited.last or 0) + 1) if cited else range(0)
    return [(line, ((line.page or 0) if cited and cited.unit == "p" else line.number) in places) for line in lines]
