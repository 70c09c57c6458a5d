"""Reading Today and a task's page as a person does: by the words that are shown."""

from functools import cache

import lxml.html
from django.conf import settings
from django.test import Client

from tests.histories.text_faces import found, merge_state, verdict

_GROUPS = {
    "Went silent": "silent",
    "Finished": "finished",
    "Left open": "open",
    "Dropped or deleted": "dropped",
    "At work now": "working",
}
_PROOFS = {
    "Verified": "verified",
    "Verified, uncommitted": "uncommitted",
    "Unverified": "unverified",
    "No change": "no_change",
    "No code": "no_code",
    "Check changed": "check_changed",
}
_OUTCOMES = dict.fromkeys(_PROOFS, "completed") | {
    "No change": "no_change",
    "At work": "working",
    "Handed over": "handover",
    "Closed by hand": "closed",
    "To do": "moved",
    "Backlog": "moved",
}
_MERGES = {"Merged": "merged", "Unmerged": "unmerged", "Unmerged, reverted": "unmerged", "Merge unknown": "unknown"}


def today(history):
    page = _open(history, "/")
    readings = []
    for row in page.xpath("//li[starts-with(@id, 'story-')]"):
        group = _GROUPS[_text(row.getparent().getprevious())]
        readings.append((row.get("id").removeprefix("story-"), _standing(row) | {"group": group}))
    for slip in page.xpath("//article[starts-with(@id, 'slip-')][starts-with(p, 'Review')]"):
        facts = {
            "status": "review",
            "actor": _first(slip, "p/span/span[contains(@class, 'who')]"),
            "commit": _first(slip, ".//span[@class='commit']/code"),
        }
        readings.append((slip.get("id").removeprefix("slip-"), facts))
    return readings


def task_pages(history):
    readings = []
    for task in history.tasks:
        page = _open(history, f"/r/{task.ref}")
        sections = page.xpath("//section[@id='standing']")
        readings.append((task.ref, _standing(sections[0]) if sections else {"outcome": None}))
        beside = {_text(fact[0]): _text(fact) for fact in page.xpath("//section[@id='facts']/p[@class='fact']")}
        facts = {
            "proof": _PROOFS.get(beside.get("Proof", "").removeprefix("Proof")),
            "merged": merge_state(beside.get("Code", "").removeprefix("Code")),
            "ready": "Queue" in beside,
        }
        readings.append((task.ref, facts))
    return readings


@cache
def _client():
    """One for all histories, since making one loads the middleware."""
    return Client(headers={"Accept": "text/html"})


def _open(history, path):
    from afterchat.store.models import Actor

    if not history.is_signed_in:
        settings.SECRET_KEY = "histories"
        _client().cookies.clear()
        _client().force_login(Actor.objects.get(name="owner"))
        history.is_signed_in = True
    response = _client().get(path, headers=history.repository.page_headers)
    assert response.status_code == 200
    return lxml.html.fromstring(response.text)


def _text(element):
    return " ".join(element.text_content().split())


def _first(element, path):
    return next(map(_text, element.xpath(path)), None)


def _standing(element):
    stamps = [_text(one) for one in element.xpath(".//p[@class='line']/span[@class='stamps']/span")]
    # Today has no stamp for a task that is being worked on.
    stamp = stamps[0] if stamps else "At work"
    asides = "; ".join(map(_text, element.xpath(".//p[@class='aside']")))
    review = verdict(asides)
    facts = {
        "actor": _first(element, ".//p[@class='meta']//span[contains(@class, 'who')]"),
        "words": _first(element, ".//p[@class='said'][not(b)]") or "",
        "commit": _first(element, ".//span[@class='commit']/code"),
        "proof": next((_PROOFS[one] for one in stamps if one in _PROOFS), None),
        "merged": next((_MERGES[one] for one in stamps if one in _MERGES), None),
        "ready": "ready to " in _first(element, ".//p[@class='meta']"),
        "review": review,
        "review_words": review and _first(element, ".//p[@class='aside']/q"),
        "is_sent_back": stamp == "Sent back",
        "closed_by": found(r"closed by hand by (\w+)", asides),
    }
    if stamp != "Sent back":
        facts["outcome"] = _OUTCOMES.get(stamp, stamp.lower())
    return facts
