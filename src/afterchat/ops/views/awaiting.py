"""Waiting for a question's answer. The gateway does this after the call itself, so no transaction or turn is held."""

import threading
from functools import lru_cache

from afterchat.domain import limits, progress
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import some_of
from afterchat.messages import say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import answers, claims, describe
from afterchat.ops.views import get
from afterchat.ops.workspaces import waiting
from afterchat.schemas.reading import Get, Got
from afterchat.schemas.records import RecordDetail
from afterchat.schemas.work import Logged, LogWork
from afterchat.store.models import Head, Record

_PAUSE_S = 0.25
_QUOTED_CHARS = 4000
# Those who come later are answered at once, so that a server keeps threads for its other long calls.
_places = threading.Semaphore(limits.WAITING_CALLS)


def after_asking(caller: Caller, args: LogWork, logged: Logged) -> Logged:
    """Wait for the answer to the question that was just logged, and add it to the reply."""
    question = lookup.record(rights(caller), logged.ref)
    _wait([question], args.wait)
    may = rights(caller)
    if not (answer := _answer(may, question)):
        logged.notices.append(say("There is no answer yet. {}", answers.how_to_wait(logged.ref)))
        return logged
    logged.answer = answer.ref
    logged.task = logged.task and describe.item(may, lookup.record(may, logged.task.ref))
    logged.notices.append(f"{answer.created_by_id} has answered, in {answer.ref}: {_quoted(answer)}")
    return logged


def after_reading(caller: Caller, args: Get, got: Got) -> Got:
    """Wait for an answer to one of the questions that were read, or that their tasks wait on. Then read again."""
    if args.revision or args.cursor:
        return got
    may = rights(caller)
    records = [lookup.record(may, one.ref) for one in got.items if isinstance(one, RecordDetail)]
    questions = [one for one in records if one.kind == "question"]
    for task in (one for one in records if one.type == "task"):
        questions += claims.open_questions(task).filter(may.visible())
    _wait([one for one in questions if not _is_settled(one)], args.wait)
    may = rights(caller)
    given = [answer.ref for one in questions if (answer := _answer(may, one))]
    got = get.get(caller, args.model_copy(update={"refs": [*args.refs, *given]}))
    got.unanswered = list(dict.fromkeys(one.ref for one in questions if not _is_settled(one)))
    return got


def _wait(questions: list[Record], seconds: float) -> None:
    @lru_cache(maxsize=1)
    def is_any_settled(head: int) -> bool:
        return any(map(_is_settled, questions))

    def is_over() -> bool:
        return waiting.closing.is_set() or is_any_settled(Head.objects.values_list("number", flat=True).get())

    if questions and _places.acquire(blocking=False):
        try:
            progress.waiting_for(f"an answer to {some_of([one.ref for one in questions], 5)}")
            waiting.until(is_over, min(seconds, limits.ANSWER_WAIT_S), _PAUSE_S)
        finally:
            _places.release()


def _is_settled(question: Record) -> bool:
    # One that is only asked in other words is still open.
    latest = answers.latest(question) or question
    return not Record.objects.live().filter(pk=latest.pk, kind="question").exists()


def _answer(may: Rights, question: Record) -> Record | None:
    latest = answers.latest(question)
    return latest if latest and latest.kind != "question" and may.reads(latest.project_id) else None


def _quoted(answer: Record) -> str:
    text = f"{answer.title}\n{answer.body}".strip()
    if len(text) <= _QUOTED_CHARS:
        return text
    return f"{text[:_QUOTED_CHARS]} [{len(text) - _QUOTED_CHARS:,} more characters are in {answer.ref}.]"
