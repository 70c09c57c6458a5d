"""Who holds a task."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from afterchat.domain import long_texts
from afterchat.domain.caller import Caller
from afterchat.domain.profiles import PROFILES
from afterchat.domain.times import age
from afterchat.errors import Conflict, Refused
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.ops.core import filters, lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import revisions
from afterchat.schemas.runs import RunOut
from afterchat.store import bindings, splices
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Project, Record, Run
from afterchat.store.models.records import is_superseded
from afterchat.store.models.work import ENDED_PROCESS, HANDED_OVER
from afterchat.store.prepared import Prepared

_MOST_NAMED = 10
_MOST_RECORDED = 100
_TAKE_OVER = Op("start_work", takeover="true")
_last_run = Prepared(lambda task: Run.objects.filter(task=task, is_last=True))


def last_run(task: Record) -> Run | None:
    run = _last_run.first(task.pk)
    if run:
        # The caller's own object, which may have changes that are not saved yet.
        run.task = task
    return run


def unended(may: Rights) -> QuerySet[Run]:
    runs = Run.objects.filter(may.visible("task__project"), ending="")
    unread = [f"task__{name}" for name in long_texts.names_of("task")]
    return runs.select_related("task").defer("base", *unread).order_by("pk")


def is_live(run: Run) -> bool:
    return not run.ending and run.live_until > timezone.now()


def is_left(run: Run) -> bool:
    """Whether it leaves its task to be resumed."""
    return run.ending in HANDED_OVER or not (run.ending or is_live(run))


def described(run: Run, ref: str) -> RunOut:
    state = "live" if is_live(run) else "silent"
    return RunOut(
        **{name: getattr(run, name) for name in ("profile", "scope", "started_at", "seen_at", "pid")},
        **{name: getattr(run, name) or None for name in ("ending", "ended_by", "proof", "machine", "worktree")},
        **{name: getattr(run, name) or None for name in ("worktree_id", "branch", "head", "sent_back")},
        task=ref,
        actor=run.actor_id,
        process_is_gone=run.process == ENDED_PROCESS and not run.ending,
        state="ended" if run.ending else state,
        checkpoint_due_at=run.checkpoint_at + timedelta(minutes=PROFILES[run.profile].checkpoint_minutes),
    )


def place_of(caller: Caller) -> tuple[str, str]:
    return (caller.checkout.machine, caller.checkout.worktree) if caller.checkout else ("", "")


def is_here(run: Run, caller: Caller) -> bool:
    here = caller.checkout
    if not (here and run.worktree and run.worktree == here.worktree):
        return False
    # A laptop's name changes with its network, and a container's when it is rebuilt.
    is_renamed = run.worktree_id == here.worktree_id if run.worktree_id else run.actor_id == caller.actor
    return run.machine == here.machine or is_renamed


def holder(run: Run) -> str:
    where = f" in {run.worktree}" if run.worktree else ""
    return f"{run.actor_id}{where} (started {age(run.started_at)}, last heard {age(run.seen_at)})"


def task_meant(may: Rights, ref: str | None) -> Record:
    """Find the named task, else the one that is active in the caller's checkout, else the caller's only one."""
    if ref:
        return lookup.live_record(may, ref, "task", role="task")
    caller = may.caller
    runs = list(unended(may))
    # A command in the shell of a client that we cannot recognise acts as the person.
    here = [run for run in runs if is_here(run, caller) and (may.is_person or run.actor_id == caller.actor)]
    own = [run for run in runs if run.actor_id == caller.actor]
    own = [run for run in own if may.folder_project == run.task.project_id] or own
    found = [run for run in here or own if is_live(run)] or here or own
    if len(found) == 1:
        return found[0].task
    if found:
        named = ", ".join(run.task.ref for run in found[:_MOST_NAMED])
        raise Refused(say("Several tasks are active here: {}. Pass {}, to say which.", named, Arg("task")))
    raise Refused(say("No task is active here. Pass {}, or claim one first with {}.", Arg("task"), Op("start_work")))


def held(may: Rights, task: Record) -> Run:
    """Give the caller's claim. One that has gone idle is still the caller's until somebody else resumes it."""
    may.require_write(task.project_id)
    caller = may.caller
    run = last_run(task)
    if not run or run.ending:
        state = f"is {task.status}" if task.status not in ("backlog", "todo", "doing") else "is not claimed"
        add = PerFace(say("Claim it first with {}, or just add", Op("start_work")), web="Add")
        raise Refused(say("{} {}. {} a comment to it.", task.ref, state, add))
    is_elsewhere = run.worktree and caller.checkout and not caller.checkout.workspace and not is_here(run, caller)
    if is_elsewhere and run.actor_id == caller.actor:
        state = f"You hold {task.ref} in another worktree, {run.worktree} on {run.machine}"
        raise Conflict(say("{}. Continue there, or move the claim here with {}.", state, _TAKE_OVER))
    if is_elsewhere or not (run.actor_id == caller.actor or may.is_person):
        state = f"{task.ref} is held by {holder(run)}"
        raise Conflict(say("{}. Add a comment instead, or take it with {}.", state, _TAKE_OVER))
    return run


def heard_from(run: Run, project: Project, now: datetime, caller: Caller | None = None) -> None:
    run.seen_at = now
    run.live_until = now + timedelta(hours=project.idle_hours)
    changed = ["seen_at", "live_until"]
    if caller and run.process == ENDED_PROCESS:
        # Its client was started again, and the chat goes on.
        run.pid, run.process = caller.pid, caller.process
        changed += ["pid", "process"]
    if caller and caller.checkout and (facts := caller.checkout.facts) and is_here(run, caller):
        is_news = (facts.branch or "", facts.head or "") != (run.branch, run.head)
        if is_news and bindings.project_of(caller.checkout) in (None, project.key):
            run.branch, run.head = facts.branch or "", facts.head or ""
            changed += ["branch", "head"]
    Run.objects.filter(pk=run.pk).update(**{name: getattr(run, name) for name in changed})


def touch(write: Write, task: Record) -> None:
    """Keep the claim alive: whatever its holder writes on a task shows that the work goes on."""
    run = last_run(task)
    if not run or run.ending:
        return
    # Somebody else in its worktree may be its holder's shell, unless that holder is known to be gone.
    if run.actor_id == write.caller.actor or (is_here(run, write.caller) and run.process != ENDED_PROCESS):
        heard_from(run, task.project, write.now, write.caller)


def end(write: Write, run: Run, ending: str, proof: str = "") -> None:
    if ending not in ("taken_over", "closed", "reopened"):
        heard_from(run, run.task.project, write.now, write.caller)
    run.ending, run.proof, run.ended_by = ending, proof, write.caller.actor
    run.save(update_fields=["ending", "proof", "ended_by"])


def remember_changes(write: Write, run: Run) -> dict[str, object]:
    """Keep what the run has changed, for whoever carries it on. Returns the strings for its event."""
    evidence = write.caller.evidence
    if not (run.base and evidence and evidence.run_id == run.pk):
        return {}
    if evidence.descends:
        # A workspace's commits may go with it, so the next run is not held to them.
        run.base["left_elsewhere"] = is_elsewhere = bool(write.caller.checkout and write.caller.checkout.workspace)
        run.base["changed"] = evidence.changed
        run.base["left_at"] = None if is_elsewhere or evidence.head == run.base["head"] else evidence.head
        run.save(update_fields=["base"])
    return {"worktree": run.worktree or place_of(write.caller)[1], "worked_on": list(evidence.changed)[:_MOST_RECORDED]}


def moved_to(write: Write, task: Record, status: str) -> dict[str, Any]:
    """Save a task's new status. Its revision has no event of its own: it gives the facts for the work's."""
    before = splices.state_of(task)
    if status != task.status:
        task.status = status
        task.reason = ""
    task.updated_at, task.updated_by_id = write.now, write.caller.actor
    if not (facts := revisions.store(write, task, before)):
        task.save(update_fields=["updated_at", "updated_by"])
        return {}
    if before["reason"]:
        writer.index_again(task)
    return {"status": status, "revision": facts["revision"], "revision_digest": facts["digest"]}


def linked_notes(task: Record) -> QuerySet[Record]:
    return Record.objects.live().filter(filters.linked_to(task, relation="related"), type="note").order_by("pk")


def open_questions(task: Record) -> QuerySet[Record]:
    return linked_notes(task).filter(~is_superseded(), kind="question")
