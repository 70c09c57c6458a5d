"""The morning's question, task by task: what was started, what came of it, and at which commit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q, QuerySet

from afterchat.domain.events import LANDINGS, WORK_KINDS
from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.ops.core import event_lines
from afterchat.ops.core.access import Rights
from afterchat.ops.records import claims, describe, stories
from afterchat.schemas.history import Events, Story
from afterchat.schemas.records import Item
from afterchat.store.models import Event, Run
from afterchat.store.models.records import records_named

_KINDS = (*WORK_KINDS, "check_overridden", "verdict_overruled", "undone")
_MOST_EVENTS = 20_000
_MOST_TOLD = 12
# These matter only as the last that was heard.
_MINOR_KINDS = ("checkpoint", "finish_refused")


def summary(
    may: Rights,
    matching: QuerySet[Event],
    unended: Sequence[Run],
    project: str | None,
    since: datetime | None,
    limit: int,
) -> Events:
    """Summarise the events by task. Work that has not ended is included however long ago it was last heard of."""
    closing = Q(kind="task_updated", facts__status__in=CLOSED_STATUSES)
    chosen = matching.exclude(Q(ref__contains="-N") | Q(ref__contains="-F"), kind="undone")
    # What was finished before landings were recorded has not landed just now.
    landing = Q(kind__in=LANDINGS) & ~Q(facts__has_key="imported")
    chosen = chosen.filter(Q(kind__in=_KINDS) | closing | landing).order_by("-number")
    rows = list(chosen.values_list("number", "ref", "kind")[:_MOST_EVENTS])
    task_of = records_named(ref for _, ref, _ in rows)
    told: defaultdict[int, list[int]] = defaultdict(list, {run.task_id: [] for run in unended})
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    damaged = set()
    for number, ref, kind in rows:
        if ref not in task_of:
            damaged.add(number)
            continue
        counts[task_of[ref]][kind] += 1
        numbers = told[task_of[ref]]
        if not numbers or (kind not in _MINOR_KINDS and len(numbers) < _MOST_TOLD):
            numbers.append(number)
    tasks = sorted(describe.in_brief(list(told)[:limit]), key=lambda task: (task.project_id, task.pk))
    described = describe.items(may, tasks)
    stories.add(may, described)
    found = []
    for task, item in described:
        events = event_lines.described(may, told[task.pk])
        damaged |= set(told[task.pk]) - {event.number for event in events}
        questions = list(claims.open_questions(task).filter(may.visible()).values_list("ref", flat=True))
        found.append(Story(task=Item(**item), events=events, counts=counts[task.pk], open_questions=questions))
    left_out = len(told) - len(found)
    result = Events(project=project, events=[], earlier=left_out, next_cursor=None, stories=found, since=since)
    result.damaged = sorted(damaged)
    return result
