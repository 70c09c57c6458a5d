"""The undo of a merge is no edit of this store's: it must not travel to the other store, nor clash with it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from afterchat.store.ledger import Write
from afterchat.store.models import Event, MergeStep, Record
from afterchat.store.models.records import records_named

SOURCE = "afterchat"


@contextmanager
def unlearning(write: Write, record: Record, merged_events: Collection[int], *, is_removed: bool) -> Iterator[None]:
    """Note that what is written within takes the record back to before the merge, which can then be made again."""
    revision, event = record.revision, write.head.number
    yield
    if write.head.number == event:
        return
    span = {"after_event": event, "last_event": write.head.number, "learned": {}}
    MergeStep.objects.create(record=record, after_revision=revision, last_revision=record.revision, **span)
    # A removed record keeps its fields and links, hidden, so the next merge only has to restore it.
    if is_removed:
        return
    for step in _steps_of(record, merged_events):
        step.learned = {}
        step.save(update_fields=["learned"])
    # A plain link is in the past of either end.
    linked = Event.objects.filter(number__gt=event, facts__relation="related").values_list("ref", "target")
    ends = records_named(ref for pair in linked for ref in pair)
    for other in Record.objects.filter(pk__in=ends.values()).exclude(pk=record.pk):
        MergeStep.objects.create(record=other, after_revision=other.revision, last_revision=other.revision, **span)
        for step in _steps_of(other, merged_events):
            step.learned.pop(f"related {record.uuid}", None)
            step.save(update_fields=["learned"])


def _steps_of(record: Record, merged_events: Collection[int]) -> list[MergeStep]:
    """List the merge's steps that changed the record, apart from one that made it."""
    steps = record.merge_steps.filter(after_revision__gt=0)
    return [step for step in steps if step.last_event > step.after_event and step.last_event in merged_events]
