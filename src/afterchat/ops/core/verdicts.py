"""How a review stands once people have overruled parts of it."""

from collections.abc import Iterable

from afterchat.store.models import Event


def failing(review: Event, overrulings: Iterable[Event]) -> set[int]:
    """Give the criteria that do not pass. 0 is the whole, which low scores can fail too."""
    found = set(review.facts.get("not_passed", [] if review.facts["result"] == "pass" else [0]))
    for one in overrulings:
        if one.facts["event"] == review.number:
            found = after(found, one.facts["criterion"], one.facts["result"])
    return found


def after(failing: set[int], criterion: int, result: str) -> set[int]:
    if result == "fail":
        return failing | {criterion}
    return failing - {criterion} if criterion else set()
