"""What a run's changes count from. Those of the task's earlier runs count too, or starting again would hide them."""

from typing import Any

from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Evidence
from afterchat.ops.records import claims
from afterchat.store.models import Run


def carried(before: Run | None) -> Run | None:
    """Work on a task that was reopened begins afresh. Any other carries on what went before."""
    return before if before and before.ending != "reopened" else None


def earlier_runs(last: Run) -> list[Run]:
    """List the runs of the same work, the latest first."""
    return list(Run.objects.filter(task=last.task_id, began_at=last.began_at).order_by("-pk"))


def to_measure(caller: Caller, last: Run) -> Run:
    """Choose the run from whose base a start looks for changes: the last in this worktree if it was cut off."""
    here = next((run for run in earlier_runs(last) if run.base and claims.is_here(run, caller)), None)
    return here if here and _was_cut_off(here) else last


def _was_cut_off(run: Run) -> bool:
    """Whether it ended without a look at its files. After such a look, what changes may be anyone's."""
    base = run.base or {}
    if run.ending == "closed":
        # Without a look of its own, its changes are only those that it took over from earlier runs.
        return "left_at" not in base or not base.get("changed")
    return run.ending in ("", "taken_over") or bool(base.get("left_elsewhere"))


def for_a_start(caller: Caller, evidence: Evidence, before: Run | None, *, is_takeover: bool) -> dict[str, Any]:
    base: dict[str, Any] = {
        "head": evidence.head,
        "files": evidence.files,
        "at": evidence.taken_at,
        "reflog": evidence.reflog,
    }
    # The branch of an earlier run has the task's own commits, and not older ones.
    own = {run.head for run in earlier_runs(before)} if before else set()
    base["tips"] = [tip for tip in evidence.tips if tip not in own]
    base["worktrees"] = list(evidence.worktrees)
    # A run with no checkout, such as a hosted chat's, may have come in between.
    earlier = [run for run in earlier_runs(before) if run.base] if before else []
    if not (before and earlier and earlier[0].base):
        return base
    here = next((run for run in earlier if claims.is_here(run, caller)), None)
    last: dict[str, Any] = earlier[0].base
    changed: dict[str, str] = {}
    for run in earlier:
        changed = (run.base or {}).get("changed", {}) | changed
    if here and here.base:
        base["at"] = here.base.get("at")
    if (measured := to_measure(caller, before)).pk == evidence.run_id and measured.base and _was_cut_off(measured):
        changed = _found_here(caller, evidence, measured) | changed
    base["files"] = evidence.files | changed
    base["changed"] = changed
    if not is_takeover and before.ending not in ("", "failed", "closed"):
        base["follows"] = last.get("left_at") or last.get("follows")
    return base


def _found_here(caller: Caller, evidence: Evidence, run: Run) -> dict[str, str]:
    if claims.is_here(run, caller):
        return evidence.changed
    base = run.base or {}
    if _has_made_this_worktree(caller, evidence, run):
        return {path: was for path, was in evidence.changed.items() if path not in base["files"]}
    # In any other worktree, only commits can be that run's, and only on its line of history.
    facts = caller.checkout and caller.checkout.facts
    has_its_commits = run.head not in ("", base["head"]) and evidence.has_earlier_work
    if not (has_its_commits or (facts and facts.branch == run.branch)):
        return {}
    return {path: was for path, was in evidence.changed.items() if path not in (*evidence.files, *base["files"])}


def _has_made_this_worktree(caller: Caller, evidence: Evidence, run: Run) -> bool:
    """Whether its holder has moved on to a worktree that was added during the run, and that no other run has used."""
    _, worktree = claims.place_of(caller)
    is_new = run.worktree in evidence.worktrees and worktree not in (run.base or {}).get("worktrees", [worktree])
    if not is_new or run.actor_id != caller.actor:
        return False
    return not Run.objects.filter(pk__gt=run.pk, worktree=worktree).exists()


def remember_check(run: Run, evidence: Evidence) -> None:
    if run.base and evidence.work and evidence.verification:
        files = evidence.work.files
        changed = [path for path in evidence.verification.check_changes if path in files]
        run.base["check"] = {path: [files[path].before, files[path].after] for path in changed}
        run.save(update_fields=["base"])
