"""A form whose texts somebody else has changed too. It gets both edits back, and is saved when it is sent again."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django_htmx.middleware import HtmxDetails

from afterchat.ops.records import revisions
from afterchat.text import three_way
from afterchat.web import resending
from afterchat.web.frame import Frame
from afterchat.web.text.diffs import diff_rows
from afterchat.web.wording import label

Texts = dict[str, str]
_ONE_LINE = ("title", "name")
_MOST_CLASHES_SHOWN = 100


def exists(request: HttpRequest, base: Texts, ours: Texts, theirs: Texts) -> bool:
    # A page's script sends `merge_only` when it had to drop a conflict's answer, since more had been typed.
    both_changed = any(len({base[name], ours[name], theirs[name]}) == 3 for name in base)
    return both_changed or "merge_only" in request.POST


def answer(
    request: HttpRequest, base: Texts, ours: Texts, theirs: Texts, hidden: Texts, *, who: str = "somebody"
) -> HttpResponse:
    """Send both edits back, merged. `hidden` has the fields by which the form says that it starts from `theirs`."""
    fields = dict(hidden)
    clashes = []
    for name in base:
        merged = three_way.merge(base[name], ours[name], theirs[name])
        fields[name] = merged.text.replace("\n", " / ") if name in _ONE_LINE else merged.text
        clashes += [(label(name), clash) for clash in merged.clashes]
    context = {
        "who": who,
        "clashes": clashes[:_MOST_CLASHES_SHOWN],
        "more_clashes": len(clashes[_MOST_CLASHES_SHOWN:]),
        "diff": diff_rows(revisions.diff(base, theirs)),
    }
    if HtmxDetails(request):
        html = render_to_string("parts/conflict.html", context)
        return JsonResponse({"conflict": html, "fields": fields}, status=409)
    form = request.POST.copy()
    for name, value in fields.items():
        form[name] = value
    return Frame(request, "").show("conflict.html", context | {"again": resending.all_fields(form)}, 409, once=True)
