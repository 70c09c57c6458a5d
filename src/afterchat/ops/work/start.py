from afterchat.errors import Conflict, Refused
from afterchat.ops import lookup
from afterchat.ops.access import rights
from afterchat.ops.work import claims, runbook
from afterchat.schemas.caller import Caller
from afterchat.schemas.times import age
from afterchat.schemas.work import Runbook, StartWork
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Record, Run
from afterchat.store.models.work import HANDED_OVER


def start_work(caller: Caller, args: StartWork) -> Runbook:
    """Claim a task, and get its runbook."""
    with writing(caller) as write:
        may = rights(caller)
        task = lookup.live_record(may, args.task, "task", role="task")
        may.require_write(task.project_id)
        before = claims.last_run(task)
        _require_free(task, before, args)
        run = _next_run(write, task, before, args)
        facts = claims.moved_to(write, task, "doing") | {"profile": run.profile}
        if before and not before.ending:
            facts["takeover" if claims.is_live(before) else "resumed_from"] = before.actor_id
            how = "Taken over from" if claims.is_live(before) else "Resumed after the silence of"
            write.notices.append(f"{how} {claims.holder(before)}.")
            claims.end(before, "taken_over")
        task.runs.filter(is_last=True).update(is_last=False)
        run.save()
        claims.heard_from(run, task.project, write.now)
        write.event("task_started", task.ref, strings={"scope": run.scope, "worktree": run.worktree}, **facts)
    return runbook.build(may, task, started=True, notices=write.notices)


def _require_free(task: Record, before: Run | None, args: StartWork) -> None:
    if not task.is_open:
        raise Refused(f"{task.ref} is {task.status}. To work on it again, first update it with status=todo.")
    if args.takeover:
        return
    if task.status == "review":
        raise Refused(
            f"{task.ref} is waiting for review, since {age(task.updated_at)}. Judge it with review_work, or pass "
            "takeover=true to take it back."
        )
    if before and claims.is_live(before):
        raise Conflict(
            f"{task.ref} is held by {claims.holder(before)}. Choose another task. If that work has stopped, or this is "
            "the same work in a new chat, pass takeover=true, which is logged."
        )


def _next_run(write: Write, task: Record, before: Run | None, args: StartWork) -> Run:
    caller, evidence = write.caller, write.caller.evidence
    machine, worktree = claims.place_of(caller)
    run = Run(task=task, actor_id=caller.actor, machine=machine, worktree=worktree, pid=caller.pid)
    run.started_at = run.began_at = run.checkpoint_at = run.seen_at = run.live_until = write.now
    run.first_entry, run.instructions_to = task.last_entry + 1, task.last_entry
    run.instructions_after = runbook.instructions_after(before)
    run.base = evidence and {"head": evidence.head, "files": evidence.files}
    run.scope = args.scope or (before.scope if before else [])
    run.profile = args.profile or (before.profile if before else "routine")
    # A completed run comes before another only if a review has sent the work back.
    if before and before.ending in ("", *HANDED_OVER, "completed", "no_change"):
        run.first_entry, run.began_at = before.first_entry, before.began_at
        # Or starting again would wipe the slate of what has changed. After a rebase there is no such slate.
        if before.base and claims.is_here(before, caller) and evidence and evidence.descends:
            is_untouched = not before.ending or before.base.get("ended_at") == evidence.head
            run.base = {name: before.base[name] for name in ("head", "files")} if is_untouched else run.base
    return run
