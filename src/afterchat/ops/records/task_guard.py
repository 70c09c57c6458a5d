"""What an ordinary update of a task means for the work on it. It is no way round a project's checks."""

from afterchat.domain.vocabulary import CLOSING_OUTCOMES, FINISHED_STATUSES, OPEN_STATUSES
from afterchat.errors import Forbidden, NeedsReason
from afterchat.messages import Op, PerFace, say
from afterchat.ops.core import consent, event_queries
from afterchat.ops.core.access import Rights
from afterchat.ops.records import claims, deliveries, describe
from afterchat.schemas.projects import Policy
from afterchat.store.ledger import Write
from afterchat.store.models import Delivery, Project, Record, Verdict
from afterchat.store.prepared import Prepared
from afterchat.store.splices import State

_passed_verdicts = Prepared(lambda task: Verdict.objects.filter(task=task, passed=True).values_list("pk"))


def _demands(policy: Policy) -> str:
    named = {"the verify command": policy.verify, "proof": policy.require_proof, "a review": policy.require_review}
    return " and ".join(name for name, is_set in named.items() if is_set)


def _skips(policy: Policy, status: str) -> bool:
    if status == "done":
        return bool(_demands(policy))
    return status == "review" and bool(policy.verify or policy.require_proof)


def takes_an_admin(may: Rights, task: Record, project: Project, status: str) -> bool:
    """Whether the task can have this status in that project, without its checks, only by an admin's right."""
    return not may.administers(project.key) and _skips(describe.policy(project, task), status)


def require_no_shortcut(may: Rights, task: Record, before: State | None, reason: str | None) -> bool:
    """Refuse an unsaved change that skips the project's checks. Returns whether a person has overridden one."""
    if before:
        _require_criteria_kept(may, task, before)
        if before["status"] == task.status:
            return False
    if task.status not in FINISHED_STATUSES:
        return False
    policy = describe.policy(task.project, task)
    if not _skips(policy, task.status):
        return False
    what = f"{task.ref if before else f'A task of {task.project_id}'} needs {_demands(policy)}"
    if before and before["status"] == "review":
        way = PerFace(say("Use {}", Op("review_work")), web="Review it on its page")
    else:
        steps = say("Use {} and then {}", Op("start_work"), Op("finish_work"))
        way = PerFace(steps, web="An agent's finish provides that")
    if not (may.is_person and before):
        raise Forbidden(say("{} before it is {}. {}. Only a person may override that.", what, task.status, way))
    if not reason:
        override = PerFace(
            ", or override that by giving a reason, which is logged",
            cli=", or override that by giving a reason with --reason, which is logged",
            web=". To override that, give a reason. It is logged",
        )
        raise NeedsReason(say("{}. {}{}.", what, way, override))
    may.require_admin(task.project_id, "override a check")
    return True


def _require_criteria_kept(may: Rights, task: Record, before: State) -> None:
    if task.acceptance == before["acceptance"]:
        return
    stays_done = task.status == "done" and before["status"] == "done"
    loses_one = any(one not in task.acceptance for one in before["acceptance"])
    reviews = event_queries.on(task).filter(facts__status="review")
    if stays_done and _demands(describe.policy(task.project, task)):
        refusal = f"{task.ref} was accepted on the criteria that it has. Reopen it first, or create a new task."
    elif loses_one and (before["status"] == "review" or reviews.exists()):
        refusal = (
            f"{task.ref} has been in review, so only a person may remove or reword its criteria, as an admin of "
            f"{task.project_id}. Add a comment."
        )
    else:
        return
    if not consent.may_overrule(may, task.project_id, f"change the criteria that {task.ref} is judged by"):
        raise Forbidden(refusal)


def require_fit_to_move(may: Rights, task: Record, target: Project) -> None:
    # Otherwise a task could be closed in a laxer project, and brought back.
    ours, theirs = describe.policy(task.project, task), describe.policy(target, task)
    is_closed = task.status in ("done", "review")
    strict = target.key if is_closed else task.project_id
    if ours == theirs or not _demands(theirs if is_closed else ours):
        return
    if not consent.may_overrule(may, strict, f"move {task.ref} past the checks of {strict}"):
        raise Forbidden(f"{strict} has checks of its own, so only a person may move {task.ref}, as its admin.")


def set_review(write: Write, may: Rights, task: Record, wanted: bool) -> None:
    if wanted != bool(task.needs_review):
        if not wanted:
            may.require_admin(task.project_id, "spare a task its review")
        task.needs_review = wanted
        task.save(update_fields=["needs_review"])
        write.event("review_required", task.ref, required=wanted)


def follow(write: Write, task: Record, before: State, *, is_deleted: bool, keeps_finish: bool = False) -> None:
    """After an update, keep the claim alive. A new status or a deletion ends the claim, and voids passed verdicts."""
    if task.status == before["status"] and not is_deleted:
        claims.touch(write, task)
        return
    if _passed_verdicts(task.pk):
        task.verdicts.update(passed=False)
    run = claims.last_run(task)
    if not run or (run.ending and task.status == before["status"]):
        return
    if not run.ending and run.actor_id != write.caller.actor:
        write.notices.append(f"That ends the claim of {claims.holder(run)}.")
    # Between review and done, the finish and its proof stand.
    if run.ending in CLOSING_OUTCOMES and (keeps_finish or {before["status"], task.status} <= {*FINISHED_STATUSES}):
        return
    was_closed = before["status"] not in OPEN_STATUSES or run.ending == "reopened"
    claims.end(write, run, "reopened" if was_closed and task.is_open else "closed")
    if task.status in FINISHED_STATUSES:
        # Nothing says that the code of an earlier finish is what it is closed with now.
        Delivery.objects.filter(task=task).delete()
        deliveries.update_parents(write, task)
