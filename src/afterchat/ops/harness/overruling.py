from typing import Any

from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import Status
from afterchat.errors import Invalid, Refused
from afterchat.ops.core import event_queries, lookup, verdicts
from afterchat.ops.core.access import rights
from afterchat.ops.records import describe, notes, tasks
from afterchat.schemas.harness import EXAMPLE_TAG, OverruleVerdict
from afterchat.schemas.notes import CreateNote
from afterchat.schemas.tasks import UpdateTask
from afterchat.schemas.work import Logged
from afterchat.store.ledger import writing
from afterchat.store.models import Event, Record

_QUOTED_CHARS = 1200


def overrule_verdict(caller: Caller, args: OverruleVerdict) -> Logged:
    """Overrule a task's last review, on one criterion or as a whole. The task is reopened or closed to match."""
    with writing(caller) as write:
        may = rights(caller)
        task = lookup.task_to_write(may, args.task)
        may.require_person("overrule a verdict")
        if not (review := event_queries.on(task).filter(kind="review").order_by("number").last()):
            raise Refused(f"{task.ref} has had no review, so there is no verdict to overrule.")
        criteria = {one["number"]: one["text"] for one in task.acceptance}
        if args.criterion and args.criterion not in criteria:
            raise Invalid(f"{task.ref} has no criterion {args.criterion}. Leave it out to overrule the whole review.")
        failing = standing(review)[0]
        stands_failed = args.criterion in failing if args.criterion else bool(failing)
        if stands_failed == (args.result == "fail"):
            raise Refused("That is already the verdict, so there is nothing to overrule.")

        what = criteria.get(args.criterion, "The work as a whole")
        status = _status(task, verdicts.after(failing, args.criterion, args.result))
        told = f"A person overrules the review of {review.actor}. {what}: {args.result}.\n\n{args.why}"
        reason = "A person has overruled the review." if status == "done" else None
        is_of_the_last_finish = (
            not event_queries.on(task).filter(kind="task_started", number__gt=review.number).exists()
        )
        tasks.updated(
            caller,
            UpdateTask(ref=task.ref, comment=told, status=status, reason=reason),
            keeps_finish=is_of_the_last_finish,
        )
        task.refresh_from_db()
        facts: dict[str, Any] = {"event": review.number, "criterion": args.criterion, "result": args.result}
        if args.keep:
            said = task.entries.filter(number=review.facts["entry"]).values_list("text", flat=True).first() or ""
            body = f"Why: {args.why[:_QUOTED_CHARS]}\n\nThe review had said:\n{said[:_QUOTED_CHARS]}"
            title = f"The right verdict was {args.result}: {what[:400]}"
            example = {"project": task.project_id, "title": title, "body": body, "tags": EXAMPLE_TAG, "tier": "archive"}
            facts["note"] = notes.create_note(caller, CreateNote.parse(example | {"kind": "finding"})).ref
            write.notices.append(f"{facts['note']} keeps it as an example. Deleting that note takes it back.")
        write.event("verdict_overruled", task.ref, **facts)
        item = describe.item(may, task)
        notices = [one for one in write.notices if not one.startswith("Comment ")]
        return Logged(ref=f"{task.ref}.{task.last_entry}", kind="overruling", task=item, notices=notices)


def standing(review: Event) -> tuple[set[int], str | None]:
    """Give the criteria that fail, and who last overruled the review. 0 is the whole, which low scores can fail too."""
    later = Event.objects.filter(kind="verdict_overruled", number__gt=review.number, facts__event=review.number)
    overrulings = list(later.order_by("number"))
    return verdicts.failing(review, overrulings), overrulings[-1].actor if overrulings else None


def _status(task: Record, failing: set[int]) -> Status | None:
    if not failing:
        return "done"
    return "todo" if task.status == "done" else None
