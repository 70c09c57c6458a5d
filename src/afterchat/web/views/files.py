import base64
from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from afterchat.content import media
from afterchat.content.matching import spans_in
from afterchat.domain.citations import Citation, Range
from afterchat.errors import NotFound
from afterchat.schemas.files import Excerpt, Line
from afterchat.schemas.records import RecordDetail
from afterchat.web import answers
from afterchat.web.calls import asked, call, get, number, posted
from afterchat.web.frame import Frame
from afterchat.web.text import hits
from afterchat.web.views import tag_filter

_LINES, _BEFORE_A_CITATION, _MOST_READS = 300, 20, 5
_MOST_PAGES = 6


@answers.reading
def files(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Files")
    filters = tag_filter.completed(frame, "file", asked(request, "tags", "status"))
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
    if media.by_name(head.name) in media.PICTURES and head.media_type not in media.PICTURES:
        context["is_no_picture"] = True
    if (find := request.GET.get("find", "").strip()) and (head.total_lines or head.total_members):
        found = call(request, "read_file", ref=whole, find=find, **asked(request, "cursor"))
        rows = [(line, _address_of_found(record, line, find)) for line in found.lines]
        return context | {"find": find, "found": found, "found_lines": rows}
    if head.total_members:
        return context | {"archive": call(request, "read_file", ref=whole, **asked(request, "cursor"))}
    if head.media_type in media.PICTURES:
        return context | {"is_picture": True}
    if head.media_type == media.PDF and head.total_pages:
        return context | _pages(request, head, cited)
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


def _address_of_found(record: RecordDetail, line: Line, find: str) -> str:
    match = next((line.text[start:end] for start, end in spans_in(line.text, find)), None)
    return hits.address(f"{record.ref}{line.place}", match)


def _first_line(request: HttpRequest, head: Excerpt, cited: Range) -> Line | None:
    where = {"lines" if cited.unit == "L" else "pages": f"{cited.first}-{cited.last}"}
    return next(iter(call(request, "read_file", ref=head.ref, **where).lines), None)


def _cited_pages(request: HttpRequest, head: Excerpt, cited: Range | None) -> range:
    if not cited:
        return range(0)
    first, last = cited.first, cited.last or cited.first
    if cited.unit == "p" and first > head.total_pages:
        raise NotFound(f"{head.ref} has pages 1 to {head.total_pages}, and no page {first}.")
    if cited.unit == "L":
        lines = [_first_line(request, head, Range("L", one, one)) for one in (first, min(last, head.total_lines))]
        first, last = ((line and line.page) or 1 for line in lines)
    return range(max(first, 1), min(last, head.total_pages) + 1)


def _pages(request: HttpRequest, head: Excerpt, cited: Range | None) -> dict[str, Any]:
    """Show one page of a PDF, or the pages that are cited."""
    cited_pages = _cited_pages(request, head, cited)
    first = min(number(request, "page") or (cited_pages[0] if cited_pages else 1), head.total_pages)
    last = min(cited_pages[-1], first + _MOST_PAGES - 1) if first in cited_pages else first
    numbers = range(first, last + 1)
    rows = _rows(request, [line for page in numbers for line in _read(request, head, pages=str(page))[0]], cited)
    return {
        "page": first,
        "last_page": last,
        "pages": [(page, [row for row in rows if row[0].page == page]) for page in numbers],
        "citation_goes_on": last in cited_pages and last + 1 in cited_pages,
    }


def _stretch(request: HttpRequest, head: Excerpt, cited: Range | None) -> dict[str, Any]:
    start = _first_line(request, head, cited) if cited else None
    first = min(number(request, "from") or max(start.number - _BEFORE_A_CITATION if start else 1, 1), head.total_lines)
    is_opening = not asked(request, "from", "cursor")
    if cited and cited.bytes and is_opening:
        # Its line is too long to show from the start.
        lines, cursor = call(request, "read_file", ref=f"{head.ref}#{cited}").lines, None
    else:
        lines, cursor = _read(request, head, lines=f"{first}-{first + _LINES - 1}", **asked(request, "cursor"))
        if start and start.number > first and is_opening and _goes_on(head, cited, lines):
            # The lines before it have used up room that it needs.
            lines, cursor = _read(request, head, lines=f"{start.number}-{start.number + _LINES - 1}")
    first, last = (lines[0].number, lines[-1].number) if lines else (first, first)
    return {
        "lines": _rows(request, lines, cited),
        "is_part_of_a_line": bool(cited and cited.bytes and is_opening),
        "citation_goes_on": _goes_on(head, cited, lines) and not (cited and cited.bytes),
        "first": first,
        "last": last,
        "earlier": max(first - _LINES, 1) if first > 1 else None,
        "later": last + 1 if last < head.total_lines and not cursor else None,
        "end": max(head.total_lines - _LINES + 1, 1) if last < head.total_lines else None,
        "cursor": cursor,
    }


def _goes_on(head: Excerpt, cited: Range | None, lines: list[Line]) -> bool:
    """Whether some of what is cited lies after these lines."""
    if not cited or not lines or (lines[-1].number == head.total_lines and not lines[-1].goes_on):
        return False
    last = cited.last or cited.first
    if cited.unit == "p":
        return (lines[-1].page or 0) <= last
    return lines[-1].number < last or (lines[-1].number == last and lines[-1].goes_on)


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


def _rows(request: HttpRequest, lines: list[Line], cited: Range | None) -> list[tuple[Line, bool, str]]:
    """Give each line, whether it stands out, and its text. Of a search's hit, only what matched stands out."""
    places = range(cited.first, (cited.last or 0) + 1) if cited else range(0)
    rows = [
        (one, ((one.page or 0) if cited and cited.unit == "p" else one.number) in places, one.text) for one in lines
    ]
    match = hits.find(request.GET.get("at", ""), "".join(text for _, is_cited, text in rows if is_cited))
    if not match:
        return rows
    marked: list[tuple[Line, bool, str]] = []
    offset = 0
    for line, is_cited, text in rows:
        start, end = max(match.start - offset, 0), min(match.end - offset, len(text))
        if is_cited and start < end:
            marked.append((line, True, hits.with_marks(text, [(start, end)])))
        else:
            marked.append((line, False, text))
        offset += len(text) if is_cited else 0
    return marked
