"""Following a replaced note to the one that holds now."""

from collections.abc import Iterable

from afterchat.ops.core.access import Rights
from afterchat.store.models import Link
from afterchat.store.models.records import LIVE_REPLACEMENT
from afterchat.store.prepared import Prepared

_replacements = Prepared(
    lambda ids: (
        Link.objects.filter(LIVE_REPLACEMENT, target__in=ids)
        .order_by("source")
        .values_list("target", "source", "source__project")
    )
)


def standing_for(may: Rights, records: Iterable[int]) -> dict[int, int]:
    """Give for each record itself, or the note that holds in its place. One with a hidden successor is left out."""
    now = {pk: pk for pk in records}
    asked: set[int] = set()
    successors: dict[int, int | None] = {}
    while new := set(now.values()) - asked:
        asked |= new
        # Of several replacements, the latest wins.
        successors |= {old: one if may.reads(project) else None for old, one, project in _replacements(new)}
        now = {pk: end for pk, at in now.items() if (end := _last(at, successors))}
    return now


def _last(record: int, successors: dict[int, int | None]) -> int | None:
    at: int | None = record
    # Each step uses another link, so more steps than links would be a circle.
    for _ in range(len(successors) + 1):
        if at is None or at not in successors:
            return at
        at = successors[at]
    return None
