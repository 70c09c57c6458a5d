"""Answers: the notes that supersede a question."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet

from afterchat.domain import limits
from afterchat.domain.times import age
from afterchat.errors import Conflict
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core import filters
from afterchat.ops.core.access import Rights
from afterchat.schemas.records import Asked
from afterchat.store import engine
from afterchat.store.models import Link, Record, Run
from afterchat.store.models.records import LIVE_REPLACEMENT, live_replacements
from afterchat.store.prepared import Prepared

_QUOTED_CHARS = 400


def _links_to_tasks(ids: list[int], ours: str, theirs: str) -> QuerySet[Link, Any]:
    is_wanted = Q(**{f"{ours}__in": ids, f"{theirs}__type": "task", f"{theirs}__deleted_at": None})
    links = Link.objects.filter(is_wanted, relation="related").order_by("pk")
    return links.values_list(ours, f"{theirs}__ref", f"{theirs}__project")


_related_tasks = Prepared(_links_to_tasks)
_questions_among = Prepared(
    lambda ids: (
        Record.objects.live()
        .filter(pk__in=ids, kind="question")
        .values_list("pk", "ref", "title", "created_by", "project")
    )
)


def questions_of(may: Rights, notes: Sequence[Record]) -> dict[int, Asked]:
    """Find the question that each note answers. One that corrects an answer answers the same."""
    replaces = defaultdict(list)
    for newer, replaced in engine.links_from([note.pk for note in notes if note.kind != "question"], "supersedes"):
        replaces[newer].append(replaced)
    if not replaces:
        return {}
    older = _questions_among({pk for found in replaces.values() for pk in found})
    asked = {pk: Asked(ref=ref, title=title, by=by) for pk, ref, title, by, project in older if may.reads(project)}
    for ours, theirs in (("source", "target"), ("target", "source")):
        for pk, ref, project in _related_tasks(list(asked), ours=ours, theirs=theirs):
            if may.reads(project) and not asked[pk].task:
                asked[pk].task = ref
    found = {}
    for note in (note for note in notes if asked and note.kind != "question"):
        older_ones = set(replaces[note.pk])
        while older_ones and older_ones.isdisjoint(asked):
            older_ones = {pk for one in older_ones for pk in replaces[one]}
        if older_ones:
            found[note.pk] = asked[min(older_ones & asked.keys())]
    return found


def latest(question: Record) -> Record | None:
    """Give what has replaced the question, as that now stands."""
    found = question
    while link := Link.objects.filter(LIVE_REPLACEMENT, target=found).select_related("source").order_by("pk").last():
        found = link.source
    return None if found is question else found


def require_unanswered(may: Rights, question: Record, answer: Record | None = None) -> None:
    """Refuse a second answer, and tell of the first. `answer` may be that first one itself."""
    if question.kind != "question" or (answer and answer.links_out.filter(relation="supersedes", target=question)):
        return
    if not (first := latest(question)):
        return
    if not may.reads(first.project_id):
        raise Conflict(f"{question.ref} is answered already, in a note that you cannot read. Nothing was saved.")
    if first.kind == "question":
        raise Conflict(f"{question.ref} is now asked as {first.ref}. Nothing was saved: answer that one.")
    words = " ".join(f"{first.title} {first.body[:_QUOTED_CHARS]}".split())
    told = (
        f'{question.ref} is answered already, by {first.created_by_id} {age(first.created_at)}: {first.ref} "{words}"'
    )
    how = PerFace(
        say("create a note with {}", Arg("supersedes", first.ref)), web=f"replace {first.ref} with a new note"
    )
    raise Conflict(say("{}. Nothing was saved. To change the answer, {}.", told, how))


def how_to_wait(ref: str) -> str:
    most = limits.ANSWER_WAIT_S
    how = PerFace(f'call get with refs="{ref}", wait={most}', cli=f"run `afterchat show {ref} --wait 600`")
    return say("To wait for the answer, {}.", how)


def tasks_of(question: Record) -> list[Record]:
    linked = Record.objects.live().filter(filters.linked_to(question, relation="related"), type="task")
    return list(linked.order_by("pk"))


def since_the_end_of(may: Rights, runs: Sequence[Run]) -> dict[int, list[str]]:
    """Find, by task, the questions that have been answered since these runs ended."""
    ended_at = {run.task_id: run.seen_at for run in runs}
    if not ended_at:
        return {}
    tasks_of = defaultdict(list)
    for ours, theirs in (("target", "source"), ("source", "target")):
        asked = {f"{ours}__in": engine.ids(list(ended_at)), f"{theirs}__kind": "question"}
        for task, question in Link.objects.filter(relation="related", **asked).values_list(ours, theirs):
            tasks_of[question].append(task)
    answers = live_replacements().filter(may.visible("target__project"), target__in=engine.ids(list(tasks_of)))
    found = defaultdict(set)
    for question, ref, answered_at in answers.values_list("target", "target__ref", "source__created_at"):
        for task in tasks_of[question]:
            if answered_at >= ended_at[task]:
                found[task].add(ref)
    return {task: sorted(refs) for task, refs in found.items()}
