from typing import Any

from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Evidence
from afterchat.domain.times import age
from afterchat.errors import Conflict, Refused
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import claims
from afterchat.ops.work import runbook
from afterchat.schemas.work import Runbook, StartWork
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Record, Run


def start_work(caller: Caller, args: StartWork) -> Runbook:
    """Claim a task, and get its runbook."""
    with writing(caller) as write:
        may = rights(caller)
        task = lookup.task_to_write(may, args.task)
        before = claims.last_run(task)
        _require_free(task, before, args)
        run = _next_run(write, may, task, before, args)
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
        how = PerFace("update it with status=todo", cli=f"run `afterchat task edit {task.ref} --status todo`")
        raise Refused(say("{} is {}. To work on it again, first {}.", task.ref, task.status, how))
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
    run = Run(task=task, actor_id=caller.actor, pid=caller.pid)
    run.started_at = run.began_at = run.checkpoint_at = run.seen_at = run.live_until = write.now
    run.first_entry = task.last_entry + 1
    run.instructions_to = task.last_entry
    run.instructions_after = runbook.instructions_after(before)
    run.scope = args.scope or (before.scope if before else [])
    run.profile = args.profile or (before.profile if before else "routine")
    # Work on a task that was reopened begins afresh. Any other carries on what went before.
    carried = before if before and before.ending != "reopened" else None
    if carried:
        run.first_entry, run.began_at = carried.first_entry, carried.began_at
    # All who read the task see its run, so another project's checkout is kept out of it.
    if (evidence := caller.evidence) and may.folder_project in (None, task.project_id):
        run.machine, run.worktree = claims.place_of(caller)
        run.base = {"head": evidence.head, "files": evidence.files}
        if carried and carried.base:
            _carry(run.base, carried, evidence, is_here=claims.is_here(carried, caller), is_takeover=args.takeover)
    return run


def _carry(base: dict[str, Any], before: Run, evidence: Evidence, *, is_here: bool, is_takeover: bool) -> None:
    """Carry earlier runs' changes into the new run's base, or starting again would hide them."""
    earlier: dict[str, Any] = before.base or {}
    changed = earlier.get("changed", {})
    # Once a run has ended, what changes may be anyone's.
    if is_here and evidence.descends and (not before.ending or earlier.get("left_elsewhere")):
        changed = evidence.changed | changed
    if is_takeover:
        changed = {path: was for path, was in changed.items() if path not in evidence.as_on_trunk}
    base["files"] = base["files"] | changed
    base["changed"] = changed
    # Then work may have been done that nothing here shows.
    has_moved = not is_here or evidence.head != earlier["head"]
    base["may_have_changed"] = not changed and (has_moved or earlier.get("may_have_changed", False))
    if not is_takeover and before.ending not in ("", "failed", "closed"):
        base["follows"] = earlier.get("left_at") or earlier.get("follows")
