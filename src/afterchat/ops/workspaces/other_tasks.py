"""Whether the creator of a task's workspace has gone on to another task.

One agent may have several chats, which often cannot be told apart. So a workspace goes on by itself only when nothing
is left to do for its own task. Where a call could be for either task, the caller must say which.
"""

from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from afterchat.domain.caller import Caller
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.ops.records import claims, deliveries
from afterchat.ops.workspaces import ending
from afterchat.store.models import Record, Run, Workspace


class Others(NamedTuple):
    # The claims for which the caller may now be using the workspace, the latest last.
    runs: list[Run]
    # Why the workspace does not switch to the last of them by itself.
    doubt: str = ""


def checked_out(workspace: Workspace) -> int | None:
    """Give the task whose branch the workspace has. An empty one has none, and neither has a user's own folder."""
    return None if workspace.spec.get("directory") else workspace.spec.get("task")


def own_ref(workspace: Workspace) -> str:
    return Record.objects.filter(pk=workspace.spec["task"]).values_list("ref", flat=True).first() or "another task"


def open_runs(workspace: Workspace) -> list[Run]:
    runs = Run.objects.filter(actor__name=workspace.creator_id, ending="", task__project=workspace.project_id)
    return list(runs.defer("base").order_by("pk"))


def find(caller: Caller, workspace: Workspace) -> Others:
    own = checked_out(workspace)
    if not own or caller.actor != workspace.creator_id:
        return Others([])
    held = open_runs(workspace)
    runs = [run for run in held if run.task_id != own and not _is_another_chats(caller, run)]
    if own_run := next((run for run in held if run.task_id == own), None):
        # The caller knew of the earlier claims when it chose this task.
        settled = max(own_run.pk, workspace.facts.get("settled", 0))
        runs = [run for run in runs if run.pk > settled and not workspace_of(run)]
        return Others(runs, "which you still hold")
    runs = [run for run in runs if claims.is_live(run) or run.started_at >= workspace.created_at]
    runs = [run for run in runs if not workspace_of(run)]
    return Others(runs, _doubt(caller, workspace, runs) if runs else "")


def _is_another_chats(caller: Caller, run: Run) -> bool:
    return bool(run.process and caller.process) and run.process != caller.process and claims.is_live(run)


def _doubt(caller: Caller, workspace: Workspace, runs: list[Run]) -> str:
    if left := workspace.facts.get("to_push"):
        waiting = deliveries.standing().filter(event=left["event"], is_pushed=False, state__in=("unmerged", "unknown"))
        if waiting.exists():
            return "whose finished work is not pushed"
    last = Run.objects.filter(task=workspace.spec["task"], actor__name=workspace.creator_id).order_by("pk").last()
    is_next = len(runs) == 1 and (not last or runs[0].started_at >= last.seen_at)
    return "" if is_next and runs[0].process == caller.process else "which you no longer hold"


def workspace_of(run: Run) -> Workspace | None:
    """Find the workspace in which the run is at work: one that has its task, and was made or used since its start."""
    its_tasks = ending.live().filter(creator__name=run.actor_id, spec__task=run.task_id)
    is_used = Q(spec__run=run.pk) | Q(jobs__created_at__gte=run.started_at, jobs__number__gt=0)
    return its_tasks.filter(is_used, expires_at__gt=timezone.now()).first()


def for_task(ref: str) -> PerFace:
    """Name the argument of a command or a write, in the answer to some other call."""
    return PerFace(f"task={ref}", cli=f"--task {ref}")


def how_to_choose(workspace: Workspace, others: Others) -> str:
    own = own_ref(workspace)
    other = others.runs[-1].task.ref
    held = ", ".join(run.task.ref for run in others.runs[-5:])
    state = f"{workspace.ref} has the branch of {own}, {others.doubt}, and you also have a claim on {held}"
    stay = say("To work on {} there, pass {}", own, Arg("task", own))
    switch = say("To save that work and switch to the branch of {}, pass {}", other, Arg("task", other))
    apart = say("To work on both at once, use {}", Op("create_workspace", task=other))
    return say("{}. {}. {}. {}.", state, stay, switch, apart)


def for_a_start(caller: Caller, task: Record) -> list[str]:
    """Say what becomes of the caller's latest workspace, now that the caller has claimed this task."""
    own = ending.live().filter(project=task.project_id, creator__name=caller.actor, spec__has_key="task")
    cloned = [one for one in own.order_by("pk") if checked_out(one)]
    if its_own := [one.ref for one in cloned if checked_out(one) == task.pk]:
        return [f"{its_own[-1]} has this task's branch."]
    return for_a_reader(caller, cloned[-1]) if cloned else []


def for_a_reader(caller: Caller, workspace: Workspace) -> list[str]:
    others = find(caller, workspace)
    if not others.runs:
        return []
    state = f"{workspace.ref} still has the files and the branch of {own_ref(workspace)}"
    other = others.runs[-1].task.ref
    if others.doubt:
        how = say("With your next command or write there, pass {} to switch it", for_task(other))
        return [say("{}, {}. {}, or use {}.", state, others.doubt, how, Op("create_workspace", task=other))]
    return [f"{state}. Your next command or write there first saves that work, and switches to the branch of {other}."]
