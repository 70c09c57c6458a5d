"""The open tasks that rely on a note which has just been replaced."""

from django.db.models import Q

from afterchat.domain.vocabulary import OPEN_STATUSES, some_of
from afterchat.ops.core.access import Rights
from afterchat.store import engine
from afterchat.store.ledger import Write
from afterchat.store.models import Link, Record

_MOST_NAMED = 20


def tell(write: Write, may: Rights, old: Record) -> None:
    # A task that names a still older note is given this one in its place.
    line = engine.ids({old.pk, *(older for _, older in engine.links_from([old.pk], "supersedes"))})
    naming = Link.objects.filter(target__in=line, relation__in=("related", "mention", "cites")).values_list("source")
    linked = Link.objects.filter(source__in=line, relation="related").values_list("target")
    ends = engine.ids({pk for (pk,) in naming.union(linked)})
    tasks = Record.objects.live().filter(may.visible(), status__in=OPEN_STATUSES).among(Q(pk__in=ends))
    if named := [f"{ref} ({status})" for ref, status in tasks.order_by("pk").values_list("ref", "status")]:
        write.notices.append(
            f"Open tasks that rely on {old.ref}: {some_of(named, _MOST_NAMED)}. Check that they still fit."
        )
