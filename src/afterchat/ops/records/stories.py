"""Each task's story, as it stands: what came of it, who brought that about, at which commit, and who judged it.

Every face shows this one. A run's row says how the work ended, and the ledger says by which deed.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet

from afterchat.domain.refs import mentioned
from afterchat.domain.vocabulary import CLOSING_OUTCOMES, OPEN_STATUSES
from afterchat.ops.core import event_lines, sound_events, verdicts
from afterchat.ops.core.access import Rights
from afterchat.schemas.runs import RunOut
from afterchat.schemas.standing import Commit, Deed, Judged, Standing
from afterchat.store.models import Entry, Event, FormerRef, Record, Revision
from afterchat.store.prepared import Prepared, Value

_KINDS = ("task_started", "task_finished", "handover", "review", "verdict_overruled", "check_overridden")
_TELLING = Q(kind__in=(*_KINDS, "land_refused", "deleted", "restored")) | Q(
    kind="task_updated", facts__has_key="status"
)


def _events_on(refs: list[str]) -> QuerySet[Event, Any]:
    numbers = Event.objects.filter(ref__in=refs).values("number")
    return Event.objects.filter(_TELLING, number__in=numbers).values_list("number", "ref")


def _texts(task: int, order: str = "number", **which: Any) -> QuerySet[Entry, Any]:
    return Entry.objects.filter(record=task, withdrawn=None, **which).order_by(order).values_list("text")[:1]


_former_refs = Prepared(lambda ids: FormerRef.objects.filter(record__in=ids).values_list("ref", "record"))
_telling_events = Prepared(_events_on)
_entry_text = Prepared(lambda task, number: _texts(task, number=number))
_last_checkpoint = Prepared(
    lambda task, after, actor: _texts(task, "-number", kind="checkpoint", event__gt=after, created_by__name=actor)
)
_comment_after = Prepared(
    lambda task, event, time, actor: _texts(
        task, kind="comment", event__gt=event, created_at=time, created_by__name=actor
    )
)
_comment_before = Prepared(
    lambda task, event, time: _texts(task, "-number", kind="comment", event__lt=event, created_at=time)
)
_changes = Prepared(lambda task, number: Revision.objects.filter(record=task, number=number).values_list("changes"))


def add(may: Rights, described: Sequence[tuple[Record, dict[str, Any]]]) -> None:
    """Add `standing` to the fields of the tasks among these, where something has come of one."""
    tasks = {record.pk: (record, item) for record, item in described if record.type == "task" and not record.purged_at}
    if not tasks:
        return
    task_of = {record.ref: pk for pk, (record, _) in tasks.items()}
    task_of.update(_former_refs(list(tasks)))
    telling = sorted(_telling_events(list(task_of)))
    sound = sound_events.by_number([number for number, _ in telling])
    numbers_of = defaultdict(list)
    for number, ref in telling:
        numbers_of[task_of[ref]].append(number)
    for pk, numbers in numbers_of.items():
        record, item = tasks[pk]
        if damaged := [number for number in numbers if number not in sound]:
            # Told without that event, a finish that was sent back could pass for one that stands.
            item["damaged_event"] = damaged[-1]
        else:
            item["standing"] = _Story(may, record, [sound[number] for number in numbers]).standing(item["run"])
            _drop_request_to_answer(item["standing"], item.get("answered_questions", []))


def _drop_request_to_answer(found: Standing | None, answered: list[str]) -> None:
    """A next action that names a question has been done once the question has its answer."""
    if found and found.next_action and mentioned(found.next_action).intersection(answered):
        found.next_action = None


class _Story:
    def __init__(self, may: Rights, task: Record, events: list[Event]) -> None:
        self.may, self.task, self.events = may, task, events

    def last(self, *kinds: str, after: Event | None = None) -> Event | None:
        found = next((one for one in reversed(self.events) if one.kind in kinds), None)
        return found if found and not (after and found.number < after.number) else None

    def standing(self, run: RunOut | None) -> Standing | None:
        if self.task.deleted_at:
            deletion = self.last("deleted")
            return Standing(outcome="deleted", actor=deletion.actor, time=deletion.time, words="") if deletion else None
        if run and run.state != "ended":
            return self._under_way(run)
        ended = self.last("task_finished", "handover")
        if not (run and ended) or run.ending in ("closed", "reopened"):
            return self._by_hand()
        found = Standing(outcome=run.ending, git=self._commit(ended), **self._said(ended))
        if run.ending in CLOSING_OUTCOMES:
            self._add_proof(found, run, ended)
        return found

    def _under_way(self, run: RunOut) -> Standing:
        start = self.last("task_started")
        text = self._text(_last_checkpoint, start.number if start else 0, run.actor)
        words, next_action = event_lines.gist("checkpoint", text)
        at_first = self._commit(start) if start else None
        seen = (
            Commit(branch=run.branch, head=run.head, reported=bool(at_first and at_first.reported))
            if run.head
            else at_first
        )
        return Standing(
            outcome="working" if run.state == "live" else "silent",
            actor=run.actor,
            time=run.seen_at,
            words=words,
            next_action=next_action,
            git=seen,
        )

    def _by_hand(self) -> Standing | None:
        if not (event := self.last("task_updated", "restored", after=self.last("task_started"))):
            return None
        status = self.task.status
        earlier = [one.facts["status"] for one in self.events if "status" in one.facts and one.number < event.number]
        outcome = {"done": "closed", "dropped": "dropped"}.get(status, "moved")
        if status in OPEN_STATUSES and earlier and earlier[-1] not in OPEN_STATUSES:
            outcome = "reopened"
        if event.kind == "restored" and status not in OPEN_STATUSES:
            event = self.last("task_updated") or event
        found = Standing(outcome=outcome, is_overridden=self._is_overridden(event), **dict(self._moved(event)))
        found.is_imported = "imported" in event.facts
        return found

    def _add_proof(self, found: Standing, run: RunOut, finish: Event) -> None:
        found.proof = run.proof
        if run.proof not in ("no_change", "no_code"):
            found.exit_code = finish.facts.get("exit_code")
            found.output = finish.facts.get("output")
        found.named = (
            event_lines.strings_of(finish).get("named", []) if self._commit(finish) or run.proof == "no_code" else []
        )
        review = self.last("review", after=finish)
        overruling = review and self.last("verdict_overruled", after=review)
        moved = self.last("task_updated", after=overruling or review or finish)
        if refusal := self.last("land_refused", after=finish):
            found.sent_back = Deed(actor=refusal.actor, time=refusal.time, words=self._said(refusal)["words"])
        if moved:
            found.moved = self._moved(moved)
            found.is_overridden = self._is_overridden(moved)
        # A verdict that was undone, or set aside by putting the task back in review, no longer stands.
        if review and not (moved and review.facts["result"] == "pass"):
            found.review = self._judged(review, overruling)

    def _judged(self, review: Event, overruling: Event | None) -> Judged:
        said = self._said(review)
        del said["next_action"]
        found = Judged(result=review.facts["result"], **said)
        if overruling:
            failing = verdicts.failing(review, [one for one in self.events if one.kind == "verdict_overruled"])
            if not failing:
                found.result = "pass"
            elif self.task.status != "review":
                found.result = "fail"
            why = self._text(_comment_before, overruling.number, overruling.time).partition("\n\n")[2]
            found.overruled = Deed(actor=overruling.actor, time=overruling.time, words=event_lines.first_line(why))
        return found

    def _text(self, query: Prepared[Any], *values: Value) -> str:
        return next(iter(query.flat(self.task.pk, *values)), "")

    def _said(self, event: Event) -> dict[str, Any]:
        text = self._text(_entry_text, event.facts.get("entry", 0))
        words, next_action = event_lines.gist(event.kind, text)
        return {"actor": event.actor, "time": event.time, "words": words, "next_action": next_action}

    def _moved(self, event: Event) -> Deed:
        """Tell of a change of status by hand, with its reason or the comment that came with it."""
        changes = next(iter(_changes.flat(self.task.pk, event.facts.get("revision", 0))), None) or {}
        words = changes.get("reason") or self._text(_comment_after, event.number, event.time, event.actor)
        return Deed(actor=event.actor, time=event.time, words=event_lines.first_line(words))

    def _is_overridden(self, event: Event) -> bool:
        return bool(self.last("check_overridden", after=event))

    def _commit(self, event: Event) -> Commit | None:
        git = event_lines.git_of(self.may, event)
        return Commit(**git.model_dump(include=set(Commit.model_fields))) if git and git.head else None
