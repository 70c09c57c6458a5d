from django.db.models.functions import Substr

from afterchat.domain.caller import Caller
from afterchat.ops.core import filters, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.harness import stalled
from afterchat.ops.records import claims, describe, releases, stories
from afterchat.ops.work import review
from afterchat.ops.workspaces import approvals
from afterchat.schemas.overview import AwaitedReview, ListWaiting, OpenQuestion, StalledTask, Waiting
from afterchat.store.models import Project, Record, Verdict
from afterchat.store.models.records import is_superseded

_BODY_CHARS = 4000


def list_waiting(caller: Caller, args: ListWaiting) -> Waiting:
    """List what the caller could settle: open questions, reviews, held commands, and tasks that need a release."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project or "ALL")
    keys = [one for one in ([key] if key else Project.objects.values_list("key", flat=True)) if may.writes(one)]
    ours = Record.objects.live().filter(project__in=keys)
    record = lookup.record(may, args.ref) if args.ref else None
    if record:
        ours = ours.filter(pk__in=[record.pk, *claims.open_questions(record).values_list("pk", flat=True)])
    # A reviewer's question is settled by the verdict, and is not asked twice.
    reviewed = Record.objects.live().filter(project__in=Project.objects.values("pk"), type="task", status="review")
    in_a_review = Verdict.objects.filter(task__in=reviewed).exclude(question=None)
    questions = ours.filter(~is_superseded(), kind="question").exclude(pk__in=in_a_review.values("question"))
    asked = sorted(questions.values_list("pk", flat=True))
    # Sorted here, or SQLite would walk all records in the order of their times.
    finished = [pk for _, pk in sorted(ours.filter(type="task", status="review").values_list("updated_at", "pk"))]
    held_jobs = approvals.held(may).filter(workspace__project__in=[] if args.ref else keys)
    held = list(held_jobs.values_list("pk", flat=True))
    commands = approvals.held(may).filter(pk__in=held[: args.limit])
    stalls, damaged = stalled.in_projects(may, keys, record) if releases.may_release(may) else ([], [])
    return Waiting(
        questions=_questions(may, asked[: args.limit]) if asked and args.limit else [],
        reviews=_reviews(may, finished[: args.limit]) if finished and args.limit else [],
        commands=[approvals.in_full(job) for job in commands],
        stalled=_stalled(may, stalls[: args.limit]) if stalls and args.limit else [],
        damaged=damaged,
        total=len(asked) + len(finished) + len(held) + len(stalls),
    )


def _questions(may: Rights, ids: list[int]) -> list[OpenQuestion]:
    found = []
    bodies = dict(Record.objects.filter(pk__in=ids).values_list("pk", Substr("body", 1, _BODY_CHARS)))
    for note, item in describe.items(may, describe.in_brief(ids)):
        linked = Record.objects.live().filter(filters.linked_to(note, relation="related"))
        tasks = linked.order_by("pk").values_list("ref", "title", "project", "type")
        task, title = next((row[:2] for row in tasks if row[3] == "task" and may.writes(row[2])), (None, ""))
        found.append(OpenQuestion(**item, body=bodies[note.pk], task=task, task_title=title))
    return found


def _stalled(may: Rights, stalls: list[stalled.Stall]) -> list[StalledTask]:
    items = {task.pk: item for task, item in describe.items(may, [one.task for one in stalls])}
    return [StalledTask(**items[one.task.pk], why=one.why, parked_run=one.run) for one in stalls]


def _reviews(may: Rights, ids: list[int]) -> list[AwaitedReview]:
    found = []
    described = describe.items(may, describe.in_brief(ids))
    stories.add(may, described)
    for task, item in described:
        reports = task.entries.filter(kind__in=("finish", "review"), withdrawn=None).exclude(salt="")
        found.append(
            AwaitedReview(
                **item,
                acceptance=task.acceptance,
                report=next(iter(describe.entries(may, list(reports.order_by("-number")[:1]))), None),
                passed=list(task.verdicts.filter(passed=True).values_list("criterion", flat=True)),
                may_judge=not review.has_worked_on(may.caller, task),
            )
        )
    return found
