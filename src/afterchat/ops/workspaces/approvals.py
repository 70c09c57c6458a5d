"""Deciding on a command that is held."""

from django.db.models import QuerySet

from afterchat.domain import workspace_refs
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, NotFound
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.workspaces import commands, finding, jobs, output, risk, runners, waiting
from afterchat.schemas.workspaces import CommandOut, DecideCommand, HeldCommand, HeldCommands, ListHeld
from afterchat.store.ledger import writing
from afterchat.store.models import Job


def held(may: Rights) -> QuerySet[Job]:
    # The owner, whose rules these are, may decide on anyone's.
    found = Job.objects.filter(state="held").select_related("workspace").order_by("pk")
    return found if may.is_owner else found.filter(workspace__in=finding.visible(may))


def list_held(caller: Caller, args: ListHeld) -> HeldCommands:
    """List the commands that wait for a person's approval."""
    return HeldCommands(commands=[in_full(job) for job in held(rights(caller))])


def in_full(job: Job) -> HeldCommand:
    # Its variables and input are kept only in what is encrypted.
    asked = jobs.asked(job)
    told = risk.shown(asked, jobs.secrets(job.workspace, *asked.secret_env.values()))
    return HeldCommand(**dict(output.described(job)) | told, runner=job.workspace.runner.name)


def decide_command(caller: Caller, args: DecideCommand) -> CommandOut:
    """Approve or refuse a held command. The person whose workspace it is may decide, and so may the owner."""
    may = rights(caller)
    may.require_person("approve or refuse a command")
    place = workspace_refs.parse(args.ref)
    job = held(may).filter(workspace=place.number, number=place.command or 0).first() if place else None
    if not job:
        raise NotFound(
            "That command is not waiting for your approval. `afterchat workspace approvals` lists those that are."
        )
    finding.require_live(job.workspace)
    if args.approve:
        finding.workspace(rights(Caller(job.actor, "")), job.workspace.ref)
        commands.require_executor(job.workspace)
        runners.require_online(job.workspace.runner)
    with writing(caller) as write, jobs.changing(job.workspace):
        still_held = Job.objects.filter(pk=job.pk, state="held")
        if args.approve:
            is_decided = still_held.update(state="queued", detail="", queued_at=write.now)
        else:
            reason = f": {args.reason}" if args.reason else ""
            is_decided = still_held.update(state="refused", sealed="", detail=f"{caller.actor} said no{reason}")
        if not is_decided:
            raise Conflict(f"{job.ref} has just been approved, refused or cancelled.")
        commands.log_decision(
            write, job, "command_approved" if args.approve else "command_refused", "person", args.reason
        )
        waiting.changed()
    return output.described(jobs.reloaded(job))
