"""What came of a task, in words. The web app uses the same."""

from afterchat.domain.times import age
from afterchat.domain.vocabulary import some_of
from afterchat.render import lines
from afterchat.schemas.records import Item
from afterchat.schemas.standing import Deed, Judged, Standing

_DEEDS = {
    "no_change": "finished with no change",
    "partial": "left partial",
    "blocked": "left blocked",
    "handover": "handed over",
    "closed": "closed by hand",
}
_VERDICTS = {"pass": "accepted", "fail": "sent back", "unobserved": "left to a person"}
_NAMED = {"check_changed": "the check was changed in", "no_code": "the result is", "uncommitted": "git ignores"}


def deed(task: Item, found: Standing) -> str:
    """Say who did what, when, and at which commit."""
    at = f" at {lines.commit(found.git.branch, found.git.head)}" if found.git else ""
    if found.outcome in ("working", "silent"):
        state = "is at work" if found.outcome == "working" else "went silent"
        return f"{found.actor} {state}{at}, last heard {age(found.time)}"
    words = f"moved to {task.status}" if found.outcome == "moved" else _DEEDS.get(found.outcome, found.outcome)
    if found.is_imported:
        words = f"{words.removesuffix(' by hand')} in an import"
    return f"{words} by {found.actor}{at}, {age(found.time)}"


def limit(found: Standing) -> str:
    """Name what the proof's word does not say by itself."""
    if not (found.named and found.proof in _NAMED):
        return ""
    return f"{_NAMED[found.proof]} {lines.clip(some_of(found.named, 5), 300)}"


def verdict(review: Judged) -> str:
    if review.overruled:
        return f"{review.actor}'s review was overruled by {review.overruled.actor}, to {review.result}"
    return f"{_VERDICTS[review.result]} by {review.actor}"


def moved(task: Item, by: Deed) -> str:
    return f"{'closed by hand' if task.status == 'done' else 'put back in review'} by {by.actor}"


def sentence(task: Item, width: int) -> str:
    """Tell it on one line. Each one's words follow their own name."""
    if task.damaged_event:
        return f"unknown, since event {task.damaged_event} is damaged"
    if not (found := task.standing):
        return ""

    def said(by: Deed) -> str:
        return f" {lines.clip(by.words, width)!r}" if by.words and width else ""

    parts = [deed(task, found) + said(found), limit(found)]
    if review := found.review:
        parts.append(verdict(review) + said(review.overruled or review))
    if found.moved:
        parts.append(moved(task, found.moved) + said(found.moved))
    if found.sent_back:
        parts.append(f"could not land, and was sent back by {found.sent_back.actor}{said(found.sent_back)}")
    if found.is_overridden:
        parts.append("a check was overridden")
    return "; ".join(filter(None, parts))
