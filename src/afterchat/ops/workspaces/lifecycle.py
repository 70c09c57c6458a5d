import time
from collections import Counter
from datetime import timedelta
from typing import Any

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Forbidden, Refused
from afterchat.messages import Arg, say
from afterchat.ops.core import consent, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.workspaces import (
    credentials,
    ending,
    files,
    finding,
    jobs,
    output,
    runners,
    secrets,
    settings,
    snapshot,
    unpushed_work,
)
from afterchat.schemas.runners import Asked, Executor
from afterchat.schemas.workspaces import CreateWorkspace, DestroyWorkspace, WorkspaceOut
from afterchat.store import sealing
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Credential, Job, Record, Runner, Workspace

_LATEST_COMMANDS = 20
# It leaves time within the call to ask git about a user's folder.
_START_S = 20


def made_before(may: Rights) -> Workspace | None:
    """Find the workspace that the same request has made."""
    key = jobs.request_key(may.caller)
    return finding.visible(may).filter(request_key=key).first() if key else None


def opened(caller: Caller, args: CreateWorkspace, task: Record | None = None) -> tuple[Workspace, WorkspaceOut]:
    """Make a workspace on a runner, with credentials and files, and wait a little for its start."""
    deadline = time.monotonic() + _START_S
    may = rights(caller)
    may.require_exec()
    lookup.project_to_write(may, args.project)
    seeds = [files.to_write(may, seed) for seed in args.files]
    runner = runners.chosen(may, args.runner, args.directory)
    executor = runners.executor(runner, args.executor)
    with writing(caller) as write:
        may = rights(caller)
        may.require_exec()
        workspace = made_before(may)
        if workspace and workspace.spec.get("task") != (task and task.pk):
            raise Conflict("This Idempotency-Key was used for a different request. Send a new key for each new one.")
        if not workspace:
            workspace = _new(write, may, args, runner, executor, task)
            jobs.add(caller, workspace, "open", Asked())
            for seed in seeds:
                seed.only_if_new = bool(args.directory)
                jobs.add(caller, workspace, "write", seed, cwd=seed.path)
    seconds = deadline - time.monotonic()
    is_done = jobs.wait(workspace, lambda: not {"open", "write"} & jobs.open_kinds(workspace), seconds)
    workspace.refresh_from_db()
    finding.require_live(workspace)
    if args.directory and is_done and not workspace.last_command:
        snapshot.note_what_is_uncommitted(caller, workspace)
    result = described(may, workspace)
    for job in workspace.jobs.filter(kind="write").exclude(cwd="") if seeds else ():
        copied = f"{workspace.ref}:{job.facts.get('path', job.cwd)}"
        how = {"exited": "is copied in", "queued": "is still to be copied in", "running": "is being copied in"}
        result.notices.append(f"{copied} {how.get(job.state, f'was not copied in: {job.detail}')}.")
    if not is_done:
        slow = "The workspace is still starting, and may be fetching its image. Commands will wait for it."
        result.notices.append(slow if runners.is_online(workspace.runner) else runners.why_offline(workspace.runner))
    return workspace, result


def _new(
    write: Write, may: Rights, args: CreateWorkspace, runner: Runner, executor: Executor, task: Record | None
) -> Workspace:
    ours = settings.current()
    name = may.caller.actor
    held = ending.live().filter(creator__name=name, expires_at__gt=write.now).order_by("pk")
    if len(held) >= ours.quota:
        named = ", ".join(one.ref for one in held[:20]) or "none"
        raise Refused(f"You may have {ours.quota} workspaces at a time. Use or destroy one of yours: {named}.")
    _require_no_backlog(name, ours.quota - len(held))
    runner = runners.find(may, runner.ref)
    runners.require_use(may, runner)
    # The server's owner has no say over what a person's own account may reach.
    ours.network |= bool(runner.person_id) and executor == "native"
    if args.network and not ours.network:
        raise Forbidden(say("The owner has turned the network off for workspaces. Leave {} out.", Arg("network")))
    network = ours.network and args.network is not False
    if executor == "native" and not network:
        raise Refused("native is no sandbox, so its network cannot be turned off. Use sandbox or container.")
    chosen = list(dict.fromkeys(credentials.find(may, text) for text in args.credentials))
    sealing.require_key()
    spec = ours.model_dump(include={"image", "memory_mb", "cpus", "pids", "disk_mb"})
    if not runner.person_id:
        spec |= ours.model_dump(include={"host_ports", "host_network"})
    spec |= {"executor": executor, "network": network, "directory": args.directory or ""}
    spec["env"] = {} if runner.person_id else ours.env
    if task:
        spec["task"] = task.pk
    workspace = Workspace.objects.create(
        project=lookup.project_to_write(may, args.project),
        creator_id=name,
        runner=runner,
        spec=spec,
        bound=[secrets.bound(one).model_dump() for one in chosen],
        sealed=_seal(chosen),
        request_key=jobs.request_key(may.caller),
        created_at=write.now,
        expires_at=write.now + timedelta(minutes=args.ttl_minutes or limits.WORKSPACE_MINUTES),
    )
    consent.require_to_use(may, workspace)
    facts: dict[str, Any] = {"workspace": workspace.ref, "executor": executor, "runner": runner.ref}
    write.event("workspace_created", workspace.project_id, **facts, credentials=[one.ref for one in chosen])
    return workspace


def _require_no_backlog(name: str, room: int) -> None:
    # Files that could not be kept take a runner's disk as a live workspace's do.
    failed = ending.rescues().filter(state="failed", workspace__creator__name=name)
    numbers = failed.exclude(workspace__runner__state="revoked").order_by("workspace").values_list("workspace")
    if len(numbers) >= room:
        named = ", ".join(f"WS-{number}" for (number,) in numbers[:20])
        raise Refused(
            f"Your quota is used up by ended workspaces whose work could not be saved: {named}. "
            "Read one to see why. Your user can copy its files, and then discard it."
        )


def _seal(chosen: list[Credential]) -> str:
    for place, times in Counter(one.place for one in chosen).items():
        if times > 1:
            raise Refused(f"Two of those credentials go to {place}. Leave one of them out.")
    return secrets.sealed(map(secrets.binding_of, chosen))


def destroy_workspace(caller: Caller, args: DestroyWorkspace) -> WorkspaceOut:
    """End a workspace and remove its processes, files, secrets and output. Unpushed work is first saved as git bundles.

    Each repository gets a bundle with the commits, branches, tags and stashes that no remote has, and one more commit
    for changed and untracked files. This includes repositories up to two folders deep in the home folder or `/tmp`.
    Files in `/workspace` outside any repository get a bundle too.

    A bundle leaves out ignored files, `node_modules`, virtual environments, caches, what a verify command made,
    unchanged copies of stored files, and credential files. Your own `directory` is not bundled, and stays as it is.

    If not all work can be saved, the files stay on the runner and count against the quota. Call this again to retry.
    The same happens when a workspace expires, or its creator or runner is revoked.
    """
    with writing(caller) as write:
        may = rights(caller)
        workspace = finding.any_workspace(may, args.ref)
        if workspace.ref != args.ref.upper():
            raise Refused(f"That is a part of {workspace.ref}. To end it all, pass {workspace.ref}.")
        if args.discard and not may.is_person:
            may.require_exec()
            may.require_write(workspace.project_id)
        if workspace.state in ending.LIVE:
            state = "expired" if finding.state_of(workspace) == "expired" else "destroyed"
            ending.end(write, workspace, state, discard=args.discard)
        elif not args.discard:
            ending.try_again(workspace.jobs.filter(state="failed"))
        elif ending.rescues().filter(workspace=workspace).exists():
            ending.remove_files(workspace, caller.actor)
    if runners.is_online(workspace.runner):
        jobs.wait(workspace, lambda: not jobs.open_kinds(workspace), limits.MOST_EXEC_WAIT_S)
    workspace.refresh_from_db()
    result = described(may, workspace)
    if left := workspace.jobs.filter(kind="close").first():
        why = left.detail or f"its runner removes them as soon as it {_when_it_can(workspace)}"
        result.notices.append(f"Its processes and own files may still be on {workspace.runner.ref}: {why}.")
    return result


def _when_it_can(workspace: Workspace) -> str:
    return "is back" if workspace.runner.person_id else "can, or when `afterchat serve` next starts"


def _files_remain(workspace: Workspace, rescue: Job) -> str:
    """Say why an ended workspace's files are not removed, where they are, and what to do."""
    ref = workspace.ref
    runner = workspace.runner
    inside = "runner/workspaces" if runner.person_id else "workspaces"
    where = f"on {runner.name} ({runner.ref}), in {inside}/{workspace.uuid.hex} of its data folder"
    discard = f"`afterchat workspace destroy {ref} --discard`"
    if runner.state == "revoked":
        return f"Any unpushed work is still {where}, as that runner is revoked. {discard} dismisses this."
    if rescue.state == "failed":
        again = f"Destroy {ref} again to retry, or delete the files with {discard}."
        return f"Its files stay {where}, as not all of its work could be kept: {rescue.detail}. {again}"
    if runners.is_online(runner):
        return f"Its unpushed work is being kept. Read {ref} in a moment, for the file and the command that applies it."
    return f"Its files stay {where}. Its runner keeps their unpushed work as soon as it {_when_it_can(workspace)}."


def described(may: Rights, workspace: Workspace, *, with_commands: bool = False) -> WorkspaceOut:
    state = finding.state_of(workspace)
    spec, facts, runner = workspace.spec, workspace.facts, workspace.runner
    fields = {name: getattr(workspace, name) for name in ("ref", "created_at", "expires_at")}
    fields |= {"project": workspace.project_id, "creator": workspace.creator_id, "credentials": workspace.bound}
    fields |= {"runner": runner.ref, "runner_name": runner.name, "is_remote": bool(runner.person_id)}
    fields |= {"executor": spec["executor"], "network": spec["network"], "directory": facts.get("directory")}
    fields |= {"state": state, "image": spec["image"] if spec["executor"] == "container" else None}
    if state not in ending.LIVE:
        rescue = ending.rescues().filter(workspace=workspace).first()
        remain = _files_remain(workspace, rescue) if rescue else None
        kept = unpushed_work.lines(may, facts.get("kept", []))
        return WorkspaceOut(**fields, folder=None, is_online=True, kept=kept, files_remain=remain)
    if with_commands:
        latest = workspace.jobs.exclude(number=None).defer("sealed").order_by("-number")[:_LATEST_COMMANDS]
        fields["commands"] = [output.described(job) for job in latest][::-1]
    notices = list(facts.get("notices", []))
    return WorkspaceOut(**fields, folder=facts.get("folder"), is_online=runners.is_online(runner), notices=notices)
