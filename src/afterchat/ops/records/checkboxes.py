"""Unchecked boxes. They are counted when a text is written, so that no briefing has to read texts."""

from django.db.models import Q

from afterchat.domain import long_texts, refs
from afterchat.domain.tiers import unchecked_boxes
from afterchat.store.models import Link, Placement, Record


def unsettled(record: Record) -> list[str]:
    """A box has been made into a task once its line names one, or a linked task has its words for a title."""
    if not (found := _all(record)):
        return []
    tasks = Record.objects.live().filter(_linked_to(record), type="task")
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


def _linked_to(record: Record) -> Q:
    out, back = Link.objects.filter(source=record), Link.objects.filter(target=record)
    return Q(pk__in=out.values("target")) | Q(pk__in=back.values("source"))


def count(record: Record) -> None:
    # One whose boxes are all settled gets a row too, by which `count_around` finds it when a task goes away.
    if (boxes := len(unsettled(record))) or _all(record):
        Placement.objects.update_or_create(record=record, defaults={"boxes": boxes})
    else:
        Placement.objects.filter(record=record).update(boxes=0)


def count_around(record: Record) -> None:
    """After its links or its title have changed, or it is deleted or restored."""
    count_again(_linked_to(record) | Q(pk=record.pk))


def count_again(which: Q) -> None:
    for one in Record.objects.filter(which, placement__isnull=False):
        count(one)
