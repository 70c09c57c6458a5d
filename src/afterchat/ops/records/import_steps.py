"""The log of imports and merges, by which one can be undone."""

from afterchat.store.ledger import Write
from afterchat.store.models import Event, ImportStep
from afterchat.store.prepared import Prepared

_CREATED = ("task_created", "note_created", "file_created")
_STANDING = ImportStep.objects.filter(is_undone=False).order_by("pk")
_first_number = Prepared(lambda key, actor: _STANDING.filter(key=key, actor__name=actor).values_list("number")[:1])
_events_after = Prepared(
    lambda after: Event.objects.filter(number__gt=after).order_by("number").values_list("project", "kind")
)


def log(write: Write, key: str, source: str, *, after: int) -> int | None:
    """Log this transaction's events after that one as part of an import. Returns its number, if it has one yet.

    Call it last in each transaction, with the `write.head.number` that the transaction began with.
    """
    actor = write.caller.actor
    number = next(iter(_first_number.flat(key, actor)), None)
    events = _events_after(after)
    # A project stays when its import is undone.
    projects = [project for project, kind in events if project and kind != "project_created"]
    if not projects:
        return number
    step = ImportStep.objects.create(
        number=number or after + 1,
        key=key,
        actor_id=actor,
        project_id=projects[0],
        source=source,
        time=write.now,
        first_event=after + 1,
        last_event=write.head.number,
        added=sum(kind in _CREATED for _, kind in events),
    )
    return step.number
