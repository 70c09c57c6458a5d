from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from afterchat import render as as_text
from afterchat.background import folders
from afterchat.domain import limits
from afterchat.domain.tiers import page_bytes
from afterchat.errors import NotFound, Refused
from afterchat.local import gone
from afterchat.render import tidy
from afterchat.schemas.audit import ProjectAudit
from afterchat.web import answers
from afterchat.web.calls import asked, call
from afterchat.web.frame import Frame

_MOST_TO_SETTLE = 20
_TIERS = {"pinned": "Pinned", "desk": "On the desk", "archive": "In the archive", "queued": "Queued"}
_SIGNS = {
    "old": "Untouched for two months",
    "never_opened": "Never opened",
    "closed_with_loose_ends": "Closed with loose ends",
}


@dataclass
class Bar:
    """A chart's bar, measured in hundredths of the chart's width."""

    name: str
    count: int
    start: float
    width: float


def _bars(counts: dict[str, int], whole: int, *, stacked: bool = False) -> list[Bar]:
    bars, start = [], 0.0
    for name, count in counts.items():
        width = 100 * count / max(whole, 1)
        bars.append(Bar(name, count, round(start, 2), round(width, 2)))
        if stacked:
            start += width
    return bars


def _charts(one: ProjectAudit) -> dict[str, object]:
    tiers = {name: getattr(one, name) for name in _TIERS}
    signs = {name: getattr(one, name) for name in _SIGNS}
    total = sum(tiers.values())
    room = page_bytes(one.project)
    return {
        "project": one.project,
        "total": total,
        "tiers": _bars(tiers, total, stacked=True),
        "signs": _bars(signs, total),
        "page": _bars({"page": one.pinned_bytes}, room)[0],
        "room": room,
    }


@answers.reading
def memory(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Memory")
    agents = [one.name for one in call(request, "list_agents").agents if not one.revoked]
    agent = request.GET.get("agent") or next(iter(agents), None)
    text = fault = ""
    try:
        if agent:
            briefing = call(request, "preview_briefing", agent=agent, project=frame.project)
            text = as_text.text(briefing, limits.RESULT_CHARS)
    except (NotFound, Refused) as error:
        fault = str(error)
    context = {
        "agents": agents,
        "agent": agent,
        "briefing": text,
        "fault": fault,
        "share": _bars({"briefing": len(text.encode())}, limits.BRIEFING_BYTES)[0],
        "budget": limits.BRIEFING_BYTES,
    }
    return frame.show("memory.html", context | _counts(request) | _behind_a_count(request) | _untidy(request))


@answers.reading
def findings(request: HttpRequest) -> HttpResponse:
    """Look for near-duplicates and stray writes. Going back further takes longer, so that needs a second request."""
    recent_only = "older" not in request.GET
    audit = call(request, "audit", findings_only=True, recent_only=recent_only, **asked(request, "project"))
    return render(request, "parts/findings.html", {"audit": audit, "recent_only": recent_only})


@answers.writing
def settle(request: HttpRequest) -> HttpResponse:
    """Take the step of the button that was pressed. Its value is the note that stays."""
    form = request.POST
    if ref := form.get("archive"):
        saved = call(request, "update_note", ref=ref, tier="archive", if_revision=form.get("if_revisions"))
        return answers.saved(request, f"{saved.ref} is archived.", saved)
    if ref := form.get("move"):
        saved = call(request, "update_note", ref=ref, paths=form.getlist("paths"), if_revision=form.get("if_revisions"))
        return answers.saved(request, f"{saved.ref} has its new paths.", saved)
    how = next((name for name in ("replace", "merge", "keep") if name in form), "")
    shown = zip(form.getlist("notes"), form.getlist("if_revisions"), strict=False)
    read = dict(sorted(shown, key=lambda note: note[0] != form.get(how)))
    settled = call(request, "settle", how=how, notes=list(read), if_revisions=list(read.values()))
    return answers.saved(request, tidy.what_was_settled(settled), settled)


def _untidy(request: HttpRequest) -> dict[str, object]:
    # The page is fetched again at each change, so a large store's older notes are compared only when asked.
    recent_only = "all_notes" not in request.GET
    untidy = call(request, "tidy", limit=_MOST_TO_SETTLE, recent_only=recent_only, **asked(request, "project"))
    if untidy.unchecked:
        checkouts = folders.by_project()
        for about in [one for one in untidy.unchecked if one.project in checkouts]:
            gone.add_findings(untidy, checkouts[about.project], about)
    return {"untidy": untidy, "gaps": tidy.gaps(untidy)}


def _behind_a_count(request: HttpRequest) -> dict[str, object]:
    """List the records behind the count that was opened."""
    opened = asked(request, "show", "of")
    if len(opened) < 2:
        return {}
    found = call(request, "audit", project=opened["of"], behind=opened["show"], **asked(request, "cursor"))
    return {"opened": opened, "behind": found}


def _counts(request: HttpRequest) -> dict[str, object]:
    audit = call(request, "audit", counts_only=True, **asked(request, "project"))
    charts = [_charts(one) for one in audit.projects]
    return {
        "audit": audit,
        "labels": _TIERS | _SIGNS,
        "charts": sorted((one for one in charts if one["total"]), key=lambda one: one["project"] == "GLOBAL"),
        "wrong": [(one, _bars({"wrong": one.wrong}, one.calls)[0]) for one in audit.wrong_calls[:10]],
    }
