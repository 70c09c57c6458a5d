"""The branch of a task's workspace, and the commits that it starts from."""

from datetime import datetime

from django.db.models import Q

from afterchat.content import git
from afterchat.domain import repositories
from afterchat.domain.landing import is_another_tasks
from afterchat.ops.core import event_lines, event_queries
from afterchat.ops.core.access import Rights
from afterchat.ops.work import groundwork
from afterchat.ops.workspaces import earlier_work
from afterchat.ops.workspaces.preparing import Plan
from afterchat.store.models import Delivery, Record, Run


def plan(may: Rights, task: Record, missing: set[int]) -> tuple[Plan, list[str]]:
    """Plan a checkout, and say what it will lack. `missing` are the workspaces whose work could not be had."""
    landings = list(event_queries.on(task).filter(kind="task_merged").order_by("number").values_list("time", flat=True))
    # Work after a landing begins afresh, since the old branch may have been squashed.
    since = landings[-1] if landings else task.created_at
    branch = f"task/{task.ref.lower()}" + (f"-{len(landings) + 1}" if landings else "")
    earlier_branch, earlier_head = _last_place(may, task, since)
    if earlier_branch == branch:
        earlier_branch = earlier_head = ""
    elif _is_shared(task, earlier_branch):
        earlier_branch = ""
    commits, notices = _groundwork(may, task)
    kept = earlier_work.kept(may, task, landings[-1] if landings else None, missing)
    made = Plan(branch, earlier_branch, earlier_head, commits, kept.to_restore, kept.pushed, _refused_at(task))
    return made, notices + kept.notices


def _refused_at(task: Record) -> str:
    """Find the main branch's commit with which `land` has refused the task's last delivery."""
    delivery = Delivery.objects.filter(task=task, project=task.project_id).exclude(state="merged").first()
    if not delivery:
        return ""
    refusals = event_queries.on(task).filter(kind="land_refused", number__gt=delivery.event)
    last = refusals.order_by("number").last()
    commit = last.facts.get("commit", "") if last else ""
    return commit if git.is_object(commit) else ""


def _last_place(may: Rights, task: Record, since: datetime) -> tuple[str, str]:
    """Find the branch and the commit at which work on the task was last seen."""
    runs = list(task.runs.filter(started_at__gte=since).order_by("pk"))
    places = [(run.seen_at, run.branch, run.head) for run in runs]
    for event in event_queries.on(task).filter(kind__in=("handover", "task_finished"), time__gte=since):
        facts = event_lines.git_of(may, event)
        if facts and (facts.project == task.project_id or "workspace" in event.facts):
            places.append((event.time, facts.branch or "", facts.head or ""))
    # Where nothing was committed, the branch is only the one that happened to be checked out.
    starts = {run.base.get("head") for run in runs if run.base}
    worked_at = [place for place in places if git.is_object(place[2]) and place[2] not in starts]
    # At a tie the run's counts, which names the branch as it was pushed.
    return max(worked_at, key=lambda place: place[0])[1:] if worked_at else ("", "")


def _is_shared(task: Record, branch: str) -> bool:
    """Whether a push to the branch could reach more than this task's work."""
    if branch in repositories.USUAL_MAIN_BRANCHES or is_another_tasks(branch, task.ref):
        return True
    of_others = Q(task__project=task.project_id, branch=branch) & ~Q(task=task)
    return Run.objects.filter(of_others).exists() or Delivery.objects.filter(of_others).exists()


def _groundwork(may: Rights, task: Record) -> tuple[dict[str, list[str]], list[str]]:
    commits = {}
    notices = []
    built_on, _ = groundwork.built_on(may, task, most=None)
    refs = [one.ref for one in built_on if one.merge]
    # A task that is reopened after its landing builds on itself.
    wanted = Q(task__ref__in=refs) | Q(task=task, state="merged")
    delivered = Delivery.objects.filter(wanted, project=task.project_id, is_of_subtasks=False)
    for one in delivered.exclude(state="reverted").select_related("task").order_by("event"):
        # `land` pushes nothing, so origin may have only the task's own branch.
        either = [one.commit] if one.state == "merged" else []
        if one.state != "merged" or (one.work or {}).get("is_committed"):
            either.append(one.head)
        if usable := list(filter(git.is_object, either)):
            commits[one.task.ref] = usable
        if one.state != "merged" and not (one.work or {}).get("is_committed"):
            notices.append(f"{one.task.ref} was finished with uncommitted changes, which are not here.")
    return commits, notices
