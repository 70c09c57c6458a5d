"""Unchecked boxes. They are counted when a text is written, so that no briefing has to read texts."""

from django.db.models import Q

from afterchat.domain import long_texts, refs
from afterchat.domain.tiers import unchecked_boxes
from afterchat.ops.core import filters
from afterchat.store.models import Link, Placement, Record
from afterchat.store.prepared import Prepared

_placed_around = Prepared(
    lambda pk: Record.objects.filter(
        Q(pk__in=Link.objects.filter(source=pk).values("target"))
        | Q(pk__in=Link.objects.filter(target=pk).values("source"))
        | Q(pk=pk),
        placement__isnull=False,
    )
)


def unsettled(record: Record) -> list[str]:
    """List the boxes that are no task yet. One is a task once its line names one, or a linked task has its words."""
    if not (found := _all(record)):
        return []
    tasks = Record.objects.live().filter(filters.linked_to(record), type="task")
    titles, named = set(), set()
    # What was closed before the box was written is only referred to.
    for ref, title in tasks.exclude(closed_at__lt=record.created_at).values_list("ref", "title"):
        titles.add(_plain(title))
        named.add(ref)
    return [box for box in found if _plain(box) not in titles and named.isdisjoint(refs.mentioned(box))]


def _all(record: Record) -> list[str]:
    return [box for name in long_texts.NAMES for box in unchecked_boxes(getattr(record, name))]


def _plain(text: str) -> str:
    return text.casefold().rstrip(" .")


def count(record: Record) -> None:
    # One whose boxes are all settled gets a row too, by which `count_around` finds it when a task goes away.
    boxes = len(unsettled(record))
    if boxes or _all(record):
        Placement.objects.update_or_create(record=record, defaults={"boxes": boxes})
    else:
        Placement.objects.filter(record=record).update(boxes=0)


def count_around(record: Record) -> None:
    """Count again for the record and those linked to it, after a change of its links, title or deletion."""
    for one in _placed_around(record.pk):
        count(one)


def count_again(which: Q) -> None:
    for one in Record.objects.filter(which, placement__isnull=False):
        count(one)
