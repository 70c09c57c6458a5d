import hashlib
from functools import lru_cache

from afterchat.domain.caller import Caller
from afterchat.ops.core import event_queries
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.workspaces import ending, finding, runners, waiting
from afterchat.schemas.overview import ChangeMark, WaitForChange
from afterchat.schemas.workspaces import OPEN_STATES
from afterchat.store.models import File, Head, Job

_PAUSE_S = 0.12


def wait_for_change(caller: Caller, args: WaitForChange) -> ChangeMark:
    """Wait until something that the caller may read has changed, by whichever process, or until the time is up."""
    may = rights(caller)

    @lru_cache(maxsize=1)
    def last_seen(head: int) -> int:
        if may.readable is None:
            return head
        return event_queries.visible(may).order_by("-number").values_list("number", flat=True).first() or 0

    def mark() -> str:
        head = Head.objects.values_list("number", flat=True).get()
        return f"{last_seen(head)}{_activity(may) if args.activity else ''}"

    if args.after:
        waiting.until(lambda: waiting.closing.is_set() or mark() != args.after, args.wait_s, _PAUSE_S)
    return ChangeMark(mark=mark())


def _activity(may: Rights) -> str:
    live = finding.visible(may).filter(state__in=ending.LIVE).order_by("pk")
    jobs = Job.objects.filter(state__in=OPEN_STATES, workspace__in=live).exclude(kind="fetch").order_by("pk")
    seen = (
        list(live.values_list("pk", "state", "last_command")),
        list(jobs.values_list("pk", "state", "size")),
        list(runners.visible(may).order_by("pk").values_list("pk", "state")),
        File.objects.filter(may.visible("record__project"), extractor=0).count(),
    )
    return f"-{hashlib.sha256(repr(seen).encode()).hexdigest()[:12]}"
