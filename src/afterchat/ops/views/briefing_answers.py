"""The answers in a briefing: to the actor's questions, those that are news, and those of the tasks that it has left."""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from afterchat.ops.core.access import Rights
from afterchat.store import engine
from afterchat.store.models import Event, Link, Record, Run, Visit
from afterchat.store.models.records import LIVE_REPLACEMENT, RecordQuerySet, is_superseded
from afterchat.store.models.work import HANDED_OVER
from afterchat.store.prepared import Prepared

_LOGGED = Q(kind="question_resolved")
_LINKED = Q(kind="linked", facts__relation="supersedes")


def _asked(keys: Collection[str], actor: str) -> RecordQuerySet:
    return Record.objects.live().filter(project__in=keys, kind="question", created_by__name=actor)


def _replacing(questions: RecordQuerySet) -> QuerySet[Link, Any]:
    return Link.objects.filter(LIVE_REPLACEMENT, target__in=questions.values("pk")).values_list("source", "target")


def _replacements_since(actor: str, after: int) -> QuerySet[Record, Any]:
    events = Event.objects.filter(number__gt=after).exclude(actor=actor)
    is_news = Q(ref__in=events.filter(_LOGGED).values("target")) | Q(ref__in=events.filter(_LINKED).values("ref"))
    return Record.objects.filter(is_news).values_list("pk")


def _ever_told(ids: Collection[int], actor: str) -> QuerySet[Record, Any]:
    def is_named(end: str, kind: Q) -> Exists:
        # By number, or SQLite would go through all events of that kind.
        numbers = Event.objects.filter(**{end: OuterRef(OuterRef("ref"))}).values("number")
        return Exists(Event.objects.filter(kind, number__in=numbers).exclude(actor=actor))

    is_told = is_named("target", _LOGGED) | is_named("ref", _LINKED)
    return Record.objects.filter(is_told, pk__in=ids).values_list("pk")


def _on_tasks_left(actor: str) -> QuerySet[Link, Any]:
    left = Run.objects.filter(actor__name=actor, is_last=True, ending__in=HANDED_OVER, task__status="doing")
    return Link.objects.filter(relation="related", target__in=left.values("task")).values_list("source")


def _standing(ids: Collection[int], actor: str) -> QuerySet[Record, Any]:
    notes = Record.objects.live().filter(~is_superseded(), pk__in=ids)
    notes = notes.exclude(kind="question").exclude(created_by__name=actor)
    return notes.order_by("-updated_at", "-pk").values_list("pk", "project")


_all_answers = Prepared(lambda keys, actor: _replacing(_asked(keys, actor)))
_answers_to = Prepared(lambda keys, actor, ids: _replacing(_asked(keys, actor).among(Q(pk__in=ids))))
_replacing_any = Prepared(lambda ids: Link.objects.filter(relation="supersedes", target__in=ids).values_list("source"))
_news_since = Prepared(_replacements_since)
_news_at_first = Prepared(_ever_told)
_notes_on_tasks_left = Prepared(_on_tasks_left)
_still_standing = Prepared(_standing)


def chosen(may: Rights, keys: Collection[str], visit: Visit | None) -> list[int]:
    """Give the newest first. A note that corrects an answer is an answer too."""
    actor = may.caller.actor
    on_tasks = set(_notes_on_tasks_left.flat(actor))
    replacing_those = set(_replacing_any.flat(on_tasks))
    if visit:
        news = set(_news_since.flat(actor, visit.event))
        # Only what these lead back to can matter, however many questions the actor has ever asked.
        replaced = {older for _, older in engine.links_from(news | replacing_those, "supersedes")}
        answers = _answers_to(keys, actor, replaced)
    else:
        answers = _all_answers(keys, actor)
    first = {answer for answer, _ in answers}
    corrections = {newer for _, newer in engine.links_from(first, "supersedes", backwards=True)}
    if not visit:
        news = set(_news_at_first.flat(first | corrections, actor))
    found = (first | corrections) & news
    found |= corrections & replacing_those
    found |= {answer for answer, question in answers if question in on_tasks}
    return [pk for pk, project in _still_standing(found, actor) if may.reads(project)]
