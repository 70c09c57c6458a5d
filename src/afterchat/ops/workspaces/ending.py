"""How a workspace ends: its secrets and output leave the store at once, and its runner is told to clear it away."""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from afterchat.ops.workspaces import waiting
from afterchat.schemas.caller import Caller
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Job, Output, Runner, Workspace

LIVE = ("starting", "ready")


def live() -> QuerySet[Workspace]:
    return Workspace.objects.filter(state__in=LIVE)


def end(write: Write, workspace: Workspace, state: str) -> Job:
    workspace.state, workspace.sealed, workspace.leftovers = state, "", {}
    # Its row first and then its jobs', as whoever adds to them locks them.
    workspace.save(update_fields=["state", "sealed", "leftovers", "facts"])
    workspace.jobs.update(state="lost")
    Output.objects.filter(job__workspace=workspace).delete()
    workspace.jobs.only("pk").delete()
    write.event("workspace_ended", workspace.project_id, workspace=workspace.ref, why=state)
    waiting.changed()
    return Job.objects.create(workspace=workspace, kind="close", actor=write.caller.actor)


def fail(workspace: Workspace, why: str) -> None:
    with writing(Caller(workspace.creator_id, "afterchat")) as write:
        if live().filter(pk=workspace.pk).exists():
            workspace.facts = {"detail": why.rstrip(".")}
            end(write, workspace, "failed")


def end_what_is_due() -> None:
    """Outside another write, the event is put down to the workspace's creator, since nobody else has acted."""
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
