from django.db.models import Case, Exists, OuterRef, When

from afterchat.domain import limits, scopes
from afterchat.domain.caller import Caller
from afterchat.domain.times import age
from afterchat.domain.vocabulary import some_of
from afterchat.errors import Conflict, Refused
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights, without_unaccepted
from afterchat.ops.records import assignees, claims, readiness
from afterchat.ops.work import bases, runbook
from afterchat.ops.workspaces import other_tasks
from afterchat.schemas.work import Runbook, StartWork
from afterchat.store import engine
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Record, Run
from afterchat.store.models.records import is_among

_MOST_NAMED = 5


def start_work(caller: Caller, args: StartWork) -> Runbook:
    """Claim a task, or the next that is ready, and get its runbook. Its holder may call this to widen the scope."""
    with writing(caller) as write:
        may = rights(caller)
        task = lookup.task_to_write(may, args.task) if args.task else next_ready(may, args.project)
        before = claims.last_run(task)
        is_widened = bool(before and _only_widens(caller, before, args) and widen(write, task, before, args.scope))
        if not is_widened:
            _claim(write, may, task, before, args)
            write.notices += other_tasks.for_a_start(caller, task)
    book = runbook.build(may, task, started=True, notices=write.notices)
    book.is_widened = is_widened
    return book


def next_ready(may: Rights, project: str | None) -> Record:
    key = lookup.project_to_read(may, project)
    if key:
        may.require_write(key)
    keys = [key] if key else [one for one in lookup.project_keys(without_unaccepted(may, None)) if may.writes(one)]
    tasks = Record.objects.live().filter(project__in=keys, type="task")
    # Or an agent that asks again and again would get the task that it has just given up.
    given_up = Run.objects.filter(task=OuterRef("pk"), is_last=True, ending__in=("blocked", "failed"))
    assigned = assignees.open_assigned(keys)
    own_names = assignees.own_names(may)
    is_own = is_among(engine.ids(one.pk for one in assigned if one.assignee in own_names))
    is_others = is_among(engine.ids(one.pk for one in assigned if one.assignee not in own_names))
    own_first = Case(When(is_own, then=0), default=1)
    order = (Exists(given_up.filter(actor__name=may.caller.actor)).asc(), own_first, "rank", "position", "pk")
    ready = tasks.filter(readiness.ready_in(keys))
    if found := ready.exclude(is_others).order_by(*order).first():
        return found
    where = f"in {key}" if key else "in any project that you may write to"
    if theirs := list(ready.order_by("rank", "position", "pk").values_list("ref", "assignee")):
        named = some_of([f"{ref} ({assignee})" for ref, assignee in theirs], _MOST_NAMED)
        raise Refused(
            f"No task is ready for you {where}, so nothing was claimed. Those that are ready are assigned to others: "
            f"{named}. Start one by its ref only if you were asked to."
        )
    why = PerFace("list_items with ready=false", cli="`afterchat task list --not-ready`")
    raise Refused(say("No task is ready {}, so nothing was claimed. {} says what each open one waits for.", where, why))


def _only_widens(caller: Caller, run: Run, args: StartWork) -> bool:
    if args.takeover or args.profile not in (None, run.profile) or not claims.is_live(run):
        return False
    is_same_place = claims.is_here(run, caller) or not (run.worktree or caller.checkout)
    return is_same_place and _is_own(caller, run)


def _is_own(caller: Caller, run: Run) -> bool:
    is_another_chat = bool(run.process and caller.process) and run.process != caller.process
    return claims.is_live(run) and run.actor_id == caller.actor and not is_another_chat


def _may_go_on(caller: Caller, run: Run | None, args: StartWork) -> bool:
    """Whether the caller holds the task, and not in some other worktree."""
    if not run or args.takeover:
        return False
    return _is_own(caller, run) and (claims.is_here(run, caller) or not run.worktree)


def require_free_or_own(caller: Caller, task: Record, args: StartWork) -> None:
    before = claims.last_run(task)
    if not _may_go_on(caller, before, args):
        _require_free(caller, task, before, args)


def claim_unless_own(write: Write, may: Rights, task: Record, args: StartWork) -> bool:
    """Claim a task that the caller does not hold yet. Returns whether it did."""
    before = claims.last_run(task)
    if _may_go_on(write.caller, before, args):
        claims.touch(write, task)
        return False
    _claim(write, may, task, before, args)
    return True


def widen(write: Write, task: Record, run: Run, paths: list[str]) -> bool:
    """Add paths to the run's scope. Returns whether any was new."""
    if not (new := [path for path in paths if not scopes.covers(run.scope, path)]):
        return False
    scope = [path for path in run.scope if not scopes.covers(new, path)] + new
    if len(scope) > limits.REFS:
        raise Refused(f"That would make {len(scope)} paths, and a scope holds {limits.REFS}. Name folders instead.")
    run.scope = scope
    run.save(update_fields=["scope"])
    claims.touch(write, task)
    write.event("scope_widened", task.ref, strings={"scope": scope})
    return True


def _claim(write: Write, may: Rights, task: Record, before: Run | None, args: StartWork) -> None:
    _require_free(write.caller, task, before, args)
    run = _next_run(write, may, task, before, args)
    if task.assignee and task.assignee not in assignees.own_names(may):
        write.notices.append(f"{task.ref} is assigned to {task.assignee}, not to you. Continue only if asked to.")
    facts = claims.moved_to(write, task, "doing") | {"profile": run.profile}
    if before and not before.ending:
        facts["takeover" if claims.is_live(before) else "resumed_from"] = before.actor_id
        how = "Taken over from" if claims.is_live(before) else "Resumed after the silence of"
        write.notices.append(f"{how} {claims.holder(before)}.")
        claims.end(write, before, "taken_over")
    task.runs.filter(is_last=True).update(is_last=False)
    run.save()
    claims.heard_from(run, task.project, write.now, write.caller)
    write.event("task_started", task.ref, strings={"scope": run.scope, "worktree": run.worktree}, **facts)


def _require_free(caller: Caller, task: Record, before: Run | None, args: StartWork) -> None:
    if not task.is_open:
        how = PerFace("update it with status=todo", cli=f"run `afterchat task edit {task.ref} --status todo`")
        raise Refused(say("{} is {}. To work on it again, first {}.", task.ref, task.status, how))
    if not args.task and before and caller.evidence and caller.evidence.run_id != bases.to_measure(caller, before).pk:
        raise Conflict("Other agents keep taking the next task first. Try again.")
    if args.takeover:
        return
    takeover = Arg("takeover", "true")
    if task.status == "review":
        state = f"{task.ref} is waiting for review, since {age(task.updated_at)}"
        raise Refused(say("{}. Judge it with {}, or pass {} to take it back.", state, Op("review_work"), takeover))
    if before and claims.is_live(before):
        how_to_take = say("If that work has stopped, or this is the same work in a new chat, pass {}", takeover)
        state = f"{task.ref} is held by {claims.holder(before)}"
        raise Conflict(say("{}. Choose another task. {}, which is logged.", state, how_to_take))


def _next_run(write: Write, may: Rights, task: Record, before: Run | None, args: StartWork) -> Run:
    caller = write.caller
    run = Run(task=task, actor_id=caller.actor, pid=caller.pid, process=caller.process)
    run.started_at = run.began_at = run.checkpoint_at = run.seen_at = run.live_until = write.now
    run.first_entry = task.last_entry + 1
    run.instructions_to = task.last_entry
    run.instructions_after = runbook.instructions_after(before)
    run.scope = args.scope or runbook.next_scope(task, before)
    run.profile = args.profile or (before.profile if before else "routine")
    if carried := bases.carried(before):
        run.first_entry, run.began_at = carried.first_entry, carried.began_at
    # All who read the task see its run, so another project's checkout is kept out of it.
    if (evidence := caller.evidence) and caller.checkout and may.folder_project in (None, task.project_id):
        run.machine, run.worktree = claims.place_of(caller)
        run.worktree_id = caller.checkout.worktree_id
        # A server looks into this folder, so it must not be a client's word.
        run.repository = "" if caller.server or not may.folder_project else evidence.repository
        run.base = bases.for_a_start(caller, evidence, carried, is_takeover=args.takeover)
    return run
