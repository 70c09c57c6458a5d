from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from afterchat.domain import citations, refs, workspace_refs
from afterchat.domain.commits import is_hash
from afterchat.errors import NotFound
from afterchat.schemas.commits import CommitHit
from afterchat.schemas.search import TYPES, Hit
from afterchat.web import answers
from afterchat.web.calls import asked, call, get, number
from afterchat.web.frame import Frame
from afterchat.web.text import links
from afterchat.web.text.highlights import highlighted
from afterchat.web.views import tag_filter

_LOOKED_AT, _SUGGESTED = 24, 8


@answers.reading
def search(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Search")
    query = request.GET.get("q", "").strip()
    if _named(request, query):
        return redirect(links.address(query))
    filters = tag_filter.completed(frame, None, asked(request, "types", "status", "since", "tags", "exact"))
    limit = number(request, "show") or 20
    found = query and call(request, "search", query=query, project=frame.project, partial=True, limit=limit, **filters)
    context = {"query": query, "found": found, "filters": filters, "types": TYPES, "may_show_more": limit < 100}
    return frame.show("search.html", context | {"hits": found.in_order() if found else []})


@answers.reading
def as_one_types(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    named = _named(request, query)
    found = query and not named and call(request, "search", query=query, partial=True, limit=_LOOKED_AT)
    hits = []
    if found:
        most = 3 if found.weak or found.unsure else _SUGGESTED
        hits = sorted(found.in_order(), key=lambda hit: _rank(hit, query))[:most]
    return render(request, "parts/suggestions.html", {"query": query, "named": named, "found": found, "hits": hits})


def _rank(hit: Hit | CommitHit, query: str) -> tuple[bool, bool]:
    """Rank a suggestion. Whoever types a word or two mostly wants a title, and seldom a commit or a test's output."""
    in_title = highlighted(hit.title, query).count("<mark>") >= len(query.split())
    return not in_title, isinstance(hit, CommitHit) or (hit.type == "file" and "verify" in hit.tags)


def _named(request: HttpRequest, query: str) -> Any:
    """Read what the query names, if it is a ref."""
    is_ref = refs.parse(query) or citations.parse(query) or workspace_refs.parse(query) or is_hash(query)
    if is_ref or any(workspace_refs.number_in(prefix, query) for prefix in ("CRED", "RN")):
        with suppress(NotFound):
            return get(request, query)
    return None
