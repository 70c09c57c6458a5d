"""How a workspace ends, and how a live one loses a credential.

At its end, its secrets and output leave the store at once. Its runner gets a `rescue` job, which ends the processes
and sends the unpushed work. Only when all of that is stored does it get the `close` job, which removes the files.
"""

from contextlib import suppress

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from afterchat.domain.caller import Caller
from afterchat.errors import Unavailable
from afterchat.ops.records import editing
from afterchat.ops.workspaces import secrets, waiting
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Credential, Job, Output, Run, Runner, Workspace

LIVE = ("starting", "ready")
# The jobs that wait for a runner however long it is away.
LAST_JOBS = ("rescue", "close")
_RUNNER_REVOKED = "its runner is revoked, and so can send nothing"


def live() -> QuerySet[Workspace]:
    return Workspace.objects.filter(state__in=LIVE)


def rescues() -> QuerySet[Job]:
    """Select the rescue jobs: one for each ended workspace whose files are still needed."""
    return Job.objects.filter(kind="rescue")


def end(write: Write, workspace: Workspace, state: str, *, discard: bool = False) -> None:
    # Its row first and then its jobs', as whoever adds to them locks them.
    now = Workspace.objects.select_for_update().get(pk=workspace.pk)
    # Such a one has only the user's folders, which stay.
    is_all_the_users = now.spec.get("directory") and now.spec["executor"] == "native"
    may_hold_work = now.changes > 0 and state != "failed" and not is_all_the_users and not discard
    # Nothing else runs before the set-up has ended, and its files are no work.
    may_hold_work = may_hold_work and not is_being_prepared(now)
    if discard and now.facts.pop("restored", None):
        now.save(update_fields=["facts"])  # The bundles that it took up count again.
    workspace.sealed = ""
    facts = {}
    if may_hold_work:
        facts = {"leftovers": now.leftovers, "task": task_of(now)}
        workspace.sealed = now.sealed
        with suppress(Unavailable):  # Without the key they cannot be sorted, and cannot be read either.
            workspace.sealed = secrets.at_the_end(now)
    workspace.state = state
    workspace.leftovers = {}
    workspace.save(update_fields=["state", "sealed", "leftovers"])
    delete_jobs(workspace)
    write.event("workspace_ended", workspace.project_id, workspace=workspace.ref, why=state)
    kind = "rescue" if may_hold_work else "close"
    Job.objects.create(workspace=workspace, kind=kind, actor=write.caller.actor, facts=facts)


def preparation(workspace: Workspace) -> Job | None:
    """Find the command that checks out and sets up the task that a workspace was made for, or has switched to."""
    if "task" not in workspace.spec:
        return None
    number = workspace.spec.get("switch", 1)
    return workspace.jobs.filter(number=number, facts__has_key="prepares").defer("sealed").first()


def is_switching(workspace: Workspace) -> bool:
    """Whether a switch to another task has begun and not ended. The checkout then belongs to neither task."""
    return "is_switching" in workspace.facts


def is_being_prepared(workspace: Workspace) -> bool:
    job = preparation(workspace)
    return is_switching(workspace) or bool(job and job.state in ("queued", "running"))


def task_of(workspace: Workspace) -> int | None:
    """Find the task that is checked out, or else the latest that was finished there or that its creator held."""
    own: int | None = workspace.spec.get("task")
    if own and not workspace.spec["directory"]:
        return own
    finished_here = Q(pk=workspace.facts.get("run"))
    last_used = workspace.jobs.order_by("pk").values_list("created_at", flat=True).last() or timezone.now()
    is_open = Q(ending="") | Q(ending__in=("handover", "partial", "blocked"), seen_at__gte=workspace.created_at)
    held = is_open & Q(actor=workspace.creator_id, started_at__lte=last_used)
    runs = Run.objects.filter(task__project=workspace.project_id).order_by("pk")
    if own:
        its_run = runs.filter(task=own, actor__name=workspace.creator_id).last()
        if its_run and not its_run.ending and not runs.filter(finished_here).exclude(task=own).exists():
            return own
        # It has gone on only to a task that was claimed after its own was left, and that has no workspace of its own.
        others = Workspace.objects.filter(creator__name=workspace.creator_id, pk__gt=workspace.pk)
        have_their_own = [spec["task"] for spec in others.values_list("spec", flat=True) if "task" in spec]
        left_at = its_run.seen_at if its_run else workspace.created_at
        held &= Q(task=own) | (Q(started_at__gte=left_at) & ~Q(task__in=have_their_own))
    return runs.filter(held | finished_here).values_list("task", flat=True).last() or own


def delete_jobs(workspace: Workspace) -> None:
    workspace.jobs.update(state="lost")
    Output.objects.filter(job__workspace=workspace).delete()
    workspace.jobs.only("pk").delete()
    waiting.changed()


def remove_files(workspace: Workspace, actor: str) -> None:
    """Have an ended workspace's files removed. Call it while writing."""
    Workspace.objects.filter(pk=workspace.pk).update(sealed="")
    delete_jobs(workspace)
    if not Runner.objects.filter(pk=workspace.runner_id, state="revoked").exists():
        Job.objects.create(workspace=workspace, kind="close", actor=actor)


def try_again(jobs: QuerySet[Job]) -> None:
    """Replace each rescue by a new job, so that nothing that is reported of the old one counts."""
    for job in jobs.filter(kind="rescue").exclude(workspace__runner__state="revoked").select_for_update(of=["self"]):
        job.delete()
        Job.objects.create(workspace_id=job.workspace_id, kind="rescue", actor=job.actor, facts=job.facts)
    waiting.changed()


def fail(workspace: Workspace, why: str) -> None:
    with writing(Caller(workspace.creator_id, "afterchat")) as write:
        if live().filter(pk=workspace.pk).update(facts={"detail": why.rstrip(".")}):
            end(write, workspace, "failed")
            _release_claim(write, Workspace.objects.get(pk=workspace.pk))


def _release_claim(write: Write, workspace: Workspace) -> None:
    """Free the task that was claimed with a workspace that has failed. Its creator may never call again."""
    run = Run.objects.filter(pk=workspace.spec.get("run"), ending="").first()
    if not (run and workspace.spec["has_claimed"]) or live().filter(spec__run=run.pk).exists():
        return
    # Not its reason, which is for those who may use the workspace.
    editing.add_entry(write, run.task, f"{workspace.ref} could not be made, so its claim is released.")
    Run.objects.filter(pk=run.pk).update(live_until=write.now)


def end_what_is_due() -> None:
    """End the workspaces that have expired or lost a right, and take back the credentials that others have lost.

    Outside another write, the event is put down to the workspace's creator, since nobody else has acted.
    """
    is_person = Q(creator__person=None)
    may_run = Q(creator__is_owner=True) | Q(creator__executes=True) & (
        is_person | Q(creator__person__is_owner=True) | Q(creator__person__executes=True)
    )
    granted = Runner.objects.filter(pk=OuterRef("runner"), allowed__name=OuterRef("creator"))
    may_run &= is_person | Q(runner__person=None) | Q(Exists(granted))
    for state, due in (("expired", Q(expires_at__lte=timezone.now())), ("revoked", ~may_run)):
        for workspace in live().filter(due):
            with writing(Caller(workspace.creator_id, "afterchat")) as write:
                if live().filter(pk=workspace.pk).exists():
                    end(write, workspace, state)
    for workspace in live().exclude(sealed=""):
        if len(secrets.allowed(workspace)) < len(workspace.bound):
            with writing(Caller(workspace.creator_id, "afterchat")) as write:
                renew_credentials(write, workspace)
    give_up_on_revoked_runners()


def give_up_on_revoked_runners() -> None:
    for job in rescues().filter(workspace__runner__state="revoked").exclude(detail=_RUNNER_REVOKED):
        with writing(Caller(job.workspace.creator_id, "afterchat")):
            Workspace.objects.filter(pk=job.workspace_id).update(sealed="")
            rescues().filter(pk=job.pk).update(state="failed", detail=_RUNNER_REVOKED)
            Output.objects.filter(job=job).delete()


def renew_credentials(write: Write, workspace: Workspace) -> bool:
    """Renew a workspace's credentials, and return whether any changed. The runner then ends the processes there."""
    if not (now := live().select_for_update().filter(pk=workspace.pk).first()):
        return False
    try:
        if not secrets.renew(now):
            return False
    except Unavailable:  # Without the key nothing can run there, and the secret must leave all the same.
        end(write, now, "revoked")
        return True
    Job.objects.create(workspace=now, kind="rebind", actor=write.caller.actor)
    waiting.changed()
    return True


def before_a_change_of(credential: Credential) -> None:
    for job in rescues().exclude(workspace__runner__state="revoked").select_related("workspace"):
        if any(one["ref"] == credential.ref for one in job.workspace.bound):
            try:
                secrets.remember(job.workspace, credential)
            except Unavailable:
                lose_secrets(job)


def lose_secrets(rescue: Job) -> None:
    if rescue.workspace.bound or rescue.workspace.sealed:
        Workspace.objects.filter(pk=rescue.workspace_id).update(sealed="")
        rescues().filter(pk=rescue.pk).update(facts=rescue.facts | {"are_secrets_lost": True})
