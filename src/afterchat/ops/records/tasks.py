from functools import partial

from django.db.models import F, Q, QuerySet

from afterchat.domain import long_texts
from afterchat.domain.caller import Caller
from afterchat.domain.times import age
from afterchat.domain.vocabulary import OPEN_STATUSES, PRIORITIES, STATUSES, some_of
from afterchat.errors import Invalid, NeedsReason, Refused
from afterchat.messages import Arg, Message, PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import (
    assignees,
    checkboxes,
    claims,
    describe,
    editing,
    links,
    plans,
    readiness,
    releasing,
    similar,
    task_guard,
)
from afterchat.schemas.fields import unnumbered
from afterchat.schemas.records import HAS_LOOSE_ENDS, Item, Saved
from afterchat.schemas.tasks import CreateTask, NewTask, UpdateTask
from afterchat.store import engine
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Delivery, Project, Record

_MOST_NAMED = 10


def create_task(caller: Caller, args: CreateTask) -> Saved:
    """Create a task, and with `subtasks` a whole plan."""
    with writing(caller) as write:
        may = rights(caller)
        project = lookup.project_to_write(may, args.project)
        mark = editing.fingerprint(write, project, args)
        if first := editing.repeat(write, may, project, mark):
            return first
        if args.parent and args.assignee is None:
            parent = lookup.live_record(may, args.parent, "task", role="parent")
            args = args.model_copy(update={"assignee": parent.assignee})
        task = _create(write, may, project, args, fingerprint=mark)
        links.add_refs(write, may, task, "parent", [args.parent])
        links.add_refs(write, may, task, "blocked_by", args.blocked_by)
        subtasks = plans.add(write, may, task, args.subtasks, partial(_create, write, may, project))
        for one in (task, *subtasks):
            if "linked" in write.kinds or "-" in one.written():
                checkboxes.count_around(one)
        tell_of_assigning(write, may, [one for one in (task, *subtasks) if one.assignee])
        saved = describe.saved(write, may, task, "created")
        saved.subtasks = [Item(**item) for _, item in describe.items(may, subtasks)] if subtasks else []
    return similar.added_to(saved, may, task)


def _create(write: Write, may: Rights, project: Project, args: NewTask, fingerprint: str = "") -> Record:
    if args.status == "dropped":
        how = PerFace(
            "update it with status=dropped and a reason", cli="run `afterchat task drop REF REASON`", web="drop it"
        )
        raise Invalid(say("A dropped task needs a reason. Create it, then {}.", how))
    fields = args.model_dump(include={"title", "status", "priority", *long_texts.names_of("task")})
    task = editing.new(write, project, "task", fingerprint=fingerprint, tags=editing.with_tags(args.tags), **fields)
    set_criteria(task, args.acceptance)
    task.needs_review = args.needs_review
    task.waits_until = args.not_before
    task.assignee = assignees.meant(may, args.assignee or "")
    task.scope = args.scope
    task_guard.require_no_shortcut(may, task, None, None)
    # A subtask has no fingerprint, and gets no hints.
    if fingerprint:
        similar.prepare(task)
    editing.create(write, may, task)
    if task.needs_review:
        write.event("review_required", task.ref, required=True)
    links.add_refs(write, may, task, "related", args.link)
    return task


def update_task(caller: Caller, args: UpdateTask) -> Saved:
    """Change, comment on, link, reorder, move, delete or restore a task."""
    return updated(caller, args, keeps_finish=False)


def updated(caller: Caller, args: UpdateTask, *, keeps_finish: bool) -> Saved:
    """With `keeps_finish`, a new status is a verdict on the last finish, which stands with its proof."""
    if args.before and args.after:
        raise Invalid(say("Pass {} or {}, but not both.", Arg("before"), Arg("after")))
    with writing(caller) as write:
        may = rights(caller)
        update = apply(write, may, args, keeps_finish=keeps_finish)
        task = update.record
        if update.before["status"] in OPEN_STATUSES and not task.is_open:
            tell_what_follows(write, may, task)
        if task.assignee and "assignee" in update.changed:
            tell_of_assigning(write, may, [task])
        return update.finish()


def apply(
    write: Write, may: Rights, args: UpdateTask, *, keeps_finish: bool = False, is_indexed_later: bool = False
) -> editing.Update:
    """Make the changes to one task. The caller finishes the update."""
    update = editing.Update(write, may, "task", args, args.clear)
    task = update.record
    task.priority = args.priority or task.priority
    task.waits_until = args.not_before or task.waits_until
    task.assignee = assignees.meant(may, args.assignee) if args.assignee else task.assignee
    task.scope = args.scope or task.scope
    if args.acceptance:
        set_criteria(task, args.acceptance)
    update.require_read()
    if args.status == "doing" and task.status == "doing" and task.updated_by_id != write.caller.actor:
        write.notices.append(f"The task is already started: {task.updated_by_id} changed it {age(task.updated_at)}.")
    _set_status(task, args)
    if args.needs_review is not None:
        task_guard.set_review(write, may, task, args.needs_review)
    is_override = task_guard.require_no_shortcut(may, task, update.before, args.reason)
    if args.move_to and args.move_to != task.project_id:
        task_guard.require_fit_to_move(may, task, lookup.project_to_write(may, args.move_to))
    if neighbour := args.before or args.after:
        _reorder(write, task, lookup.live_record(may, neighbour, "task", role="order"), args)
    update.save(is_indexed_later=is_indexed_later)
    if is_override:
        write.event("check_overridden", task.ref, status=task.status)
    task_guard.follow(write, task, update.before, is_deleted=bool(args.deleted), keeps_finish=keeps_finish)

    if "parent" in args.clear:
        links.clear(write, may, task, "parent")
    if "blocked_by" in args.clear:
        links.clear(write, may, task, "blocked_by")
    links.add_refs(write, may, task, "parent", [args.parent])
    links.add_refs(write, may, task, "blocked_by", args.blocked_by)
    links.add_refs(write, may, task, "blocked_by", args.blocks, reverse=True)
    if args.comment:
        entry = editing.add_entry(write, task, args.comment)
        editing.written(may, task, "", entry.text)
        write.notices.append(Message(PerFace(f"Comment {entry.ref} added.", web="")))
    return update


def tell_of_assigning(write: Write, may: Rights, tasks: list[Record]) -> None:
    if not tasks:
        return
    assignees.warn_of_typos(write, may, tasks[0].project_id, {task.assignee for task in tasks})
    releasing.tell_if_unreleased(write, may, tasks)


def set_criteria(task: Record, texts: list[str]) -> None:
    # A criterion keeps its number while its words stand. A number is never given to other words.
    numbers = {criterion["text"]: criterion["number"] for criterion in task.acceptance}
    criteria = {}
    # A list that was read and sent back has the numbers in it, and goes on from them.
    read = range(1, task.last_criterion + len(texts) + 1) if task.last_criterion else ()
    for given, plain in zip(texts, unnumbered(texts, read), strict=True):
        text = given if given in numbers else plain
        if text not in numbers:
            task.last_criterion += 1
            numbers[text] = task.last_criterion
        criteria[text] = {"number": numbers[text], "text": text}
    task.acceptance = list(criteria.values())


def _set_status(task: Record, args: UpdateTask) -> None:
    if args.status and args.status != task.status:
        task.status, task.reason = args.status, ""
    task.reason = args.reason or task.reason
    if task.status == "dropped" and not task.reason:
        if not args.comment:
            ask = PerFace(say("Pass {}", Arg("reason")), web="Give one")
            raise NeedsReason(
                say("Dropping {} needs a reason. {}, so that others know why not to try it again.", task.ref, ask)
            )
        # It is stored once, as the reason: a copy would outlive a purge of the comment.
        task.reason = args.comment
        args.comment = None


def _reorder(write: Write, task: Record, neighbour: Record, args: UpdateTask) -> None:
    ahead = bool(args.before)
    if neighbour.project_id != task.project_id or neighbour.pk == task.pk:
        raise Refused(f"{task.ref} can only be queued beside another task of {task.project_id}.")
    if task.rank != neighbour.rank:
        if args.priority:
            raise Refused(
                f"The queue is sorted by priority, and {neighbour.ref} is {neighbour.priority}. "
                "Give a priority or a position, but not both."
            )
        task.rank = neighbour.rank
        write.notices.append(f"The queue is sorted by priority, so it is now {task.priority} like {neighbour.ref}.")
    others = Record.objects.filter(project=task.project_id, type="task").exclude(pk=task.pk)
    beyond = Q(position__lt=neighbour.position) if ahead else Q(position__gt=neighbour.position)
    # Every column of the queue's index is named, so that only the nearest of each status and priority is read.
    live = Q(deleted_at=None, status__in=STATUSES, rank__in=range(len(PRIORITIES)))
    in_order = others.filter(beyond).order_by("-position" if ahead else "position").values_list("position", flat=True)
    nearest = [one for part in (live, Q(deleted_at__isnull=False)) for one in in_order.filter(part)[:1]]
    # A new task takes its number for a position, and must come last.
    edge = max(nearest, default=neighbour.position - 1) if ahead else min(nearest, default=task.project.last_task + 1)
    if abs(edge - neighbour.position) < 1e-6:
        # Halving has used the gap up. Everything ahead of it moves away, which keeps the order and the far end.
        others.filter(position__lte=min(edge, neighbour.position)).update(position=F("position") - 1)
        task.position = max(edge, neighbour.position) - 0.5
    else:
        task.position = (edge + neighbour.position) / 2
    task.save(update_fields=["position"])
    queued = f"It is queued just {'before' if ahead else 'after'} {neighbour.ref}."
    write.notices.append(Message(PerFace(queued, web="")))
    write.event("task_reordered", task.ref, target=neighbour.ref)


def tell_what_follows(write: Write, may: Rights, task: Record) -> None:
    seen = Record.objects.live().filter(may.visible()).order_by("pk")
    unfinished = seen.filter(links_out__relation="parent", links_out__target=task, status__in=OPEN_STATUSES)
    if freed := _freed_by(task, seen):
        unmerged = Delivery.objects.filter(task=task, state__in=("unmerged", "reverted"))
        aside = f" The code of {task.ref} is not merged, which each runbook says." if unmerged.exists() else ""
        write.notices.append(f"Now ready: {some_of(freed, _MOST_NAMED)}.{aside}")
    if named := list(unfinished.values_list("ref", flat=True)):
        write.notices.append(f"Its subtasks that are still open: {some_of(named, _MOST_NAMED)}.")
    ends = [f"unchecked: {box[:100]}" for box in checkboxes.unsettled(task)]
    questions = claims.open_questions(task).filter(may.visible()).values_list("ref", flat=True)
    ends += [f"open question {ref}" for ref in questions]
    if not (ends or unfinished.exists()):
        return
    listed = f": {'; '.join(ends[:_MOST_NAMED])}" if ends else ""
    if len(ends) > _MOST_NAMED:
        listed += f"; and {len(ends) - _MOST_NAMED} more"
    link = PerFace(f"link={task.ref}", cli=f"--link {task.ref}", web=f"link it to {task.ref}")
    how = say("Resolve each one. For a checkbox, you can create a task with its text as the title, and {}.", link)
    write.notices.append(say("{}{}. {}", HAS_LOOSE_ENDS, listed, how))


def _freed_by(task: Record, seen: QuerySet[Record]) -> list[str]:
    """Name what is ready and has waited for this task: those that it blocked, their subtasks, and its parent."""
    blocked = list(task.links_in.filter(relation="blocked_by").values_list("source", flat=True))
    subtasks = [subtask for _, subtask in engine.links_from(blocked, "parent", backwards=True)]
    if not (
        waited := [*blocked, *subtasks, *task.links_out.filter(relation="parent").values_list("target", flat=True)]
    ):
        return []
    tasks = seen.filter(pk__in=engine.ids(waited))
    return list(tasks.filter(readiness.ready_among(tasks)).values_list("ref", flat=True))
