"""The evidence for a finish, gathered in a workspace: git's facts there, and the verify command's result."""

import posixpath
import time
from dataclasses import replace
from typing import Any, NamedTuple

from afterchat.content import git
from afterchat.domain import limits, progress, workspace_refs
from afterchat.domain.caller import Caller, Checkout
from afterchat.domain.evidence import Verification
from afterchat.domain.uploads import Upload
from afterchat.domain.vocabulary import VERIFY_TAG
from afterchat.errors import Forbidden, Pending, Refused
from afterchat.messages import Message, Op, PerFace, say
from afterchat.ops.core.access import Rights
from afterchat.ops.records.files import upload_file
from afterchat.ops.workspaces import (
    commands,
    diffs,
    doubts,
    ending,
    files,
    finding,
    jobs,
    other_tasks,
    output,
    risk,
    runners,
    snapshot,
    unpushed_work,
    way_home,
)
from afterchat.ops.workspaces.snapshot import Snapshot
from afterchat.schemas.files import NewFile
from afterchat.schemas.runners import Asked
from afterchat.schemas.workspaces import OPEN_STATES
from afterchat.store import bindings, hashing
from afterchat.store.models import Binding, Job, Project, Record, Run, Workspace


class Gathered(NamedTuple):
    caller: Caller
    base: dict[str, Any]
    notices: list[str]
    whereabouts: way_home.Whereabouts | None


def gather(may: Rights, text: str, task: Record, run: Run, *, is_judged: bool) -> Gathered:
    deadline = time.monotonic() + limits.VERIFY_WAIT_S
    place = workspace_refs.parse(text)
    workspace = finding.workspace(may, text)
    commands.require_executor(workspace)
    caller = may.caller
    now = snapshot.take(caller, workspace, (place and place.path) or ".", run)
    if workspace.project_id != task.project_id or not _is_clone_of(task.project, now.checkout):
        raise Refused(
            f"{now.checkout.worktree} is not {task.project_id}'s repository, by its project, origin and first commit, "
            f"so it proves nothing of {task.ref}. Clone that one, in a workspace of {task.project_id}."
        )
    ran = None
    if is_judged and task.project.verify:
        job = _verify_job(caller, workspace, task, run, now)
        progress.waiting_for(f"the verify command, {job.ref}")
        if not jobs.wait(workspace, lambda: jobs.has_ended(job), deadline - time.monotonic()):
            runners.require_online(workspace.runner)
            raise _still_running(task, jobs.reloaded(job))
        progress.waiting_for(f"git's facts from {workspace.ref}")
        job = jobs.reloaded(job)
        now, ran = _verify_result(caller, job, task, run)
        workspace = job.workspace
    blobs = now.evidence.files
    spared = {path for path, blob in workspace.leftovers.items() if blobs.get(path) == blob}
    folder = now.checkout.worktree.partition(":")[2] or "."
    spared |= {posixpath.relpath(one["file"], folder) for one in workspace.bound if one["file"]}
    spared &= now.untracked
    if spared:
        now = snapshot.take(caller, workspace, now.top, run, spared)
    diff = diffs.take(caller, workspace, run, now) if is_judged and not (ran and ran.exit_code) else None
    evidence = replace(now.evidence, verification=ran, diff=diff)
    whereabouts = None if ran and ran.exit_code else way_home.find(caller, workspace, now, spared)
    if whereabouts:
        evidence = whereabouts.applied_to(evidence)
    caller = replace(caller, checkout=now.checkout, evidence=evidence)
    left_out = f"Left out, as the verify command's own or a credential: {', '.join(sorted(spared))[:300]}."
    return Gathered(caller, now.base, [left_out] if spared else [], whereabouts)


def _is_clone_of(project: Project, checkout: Checkout) -> bool:
    if not Binding.objects.filter(project=project).exists():
        return True
    if found := bindings.project_of(checkout):
        return found == project.key
    # An admin may have set an address that no bound checkout has, such as a mirror's.
    return f"remote:{git.address(project.repository or '')}" in checkout.origin_marks


def keep_work(may: Rights, text: str, run: Run, deadline: float) -> list[str]:
    """Store the workspace's unpushed work for the run's task. Returns the lines for its report."""
    try:
        workspace = finding.workspace(may, text)
        commands.require_executor(workspace)
        jobs.after_preparation(workspace, 0)
        if ending.is_switching(workspace) or other_tasks.checked_out(workspace) not in (None, run.task_id):
            return []
        with jobs.changing(workspace, files=False):
            workspace.refresh_from_db(fields=["facts"])
            workspace.facts["run"] = run.pk
            workspace.save(update_fields=["facts"])
            if workspace.spec.get("directory") and workspace.spec["executor"] == "native":
                return []
            job = jobs.add(may.caller, workspace, "keep", Asked(), facts={"task": run.task_id})
    except (Forbidden, Refused):
        return []  # It has no work yet, or it has ended and its end keeps the work.
    stays = f"It stays in {workspace.ref}, whose files are not deleted until the work is saved."
    if not runners.is_online(workspace.runner):
        return [f"Its unpushed work is not kept yet, as its runner is offline. {stays}"]
    progress.waiting_for(f"the unpushed work in {workspace.ref} to be kept")
    jobs.wait(workspace, lambda: jobs.has_ended(job), deadline - time.monotonic())
    now = jobs.by_number(job.pk)
    if not now or now.state in OPEN_STATES:
        return [f"Any unpushed work in {workspace.ref} is still being kept. Its file will be linked to this task."]
    now.delete()
    lines = unpushed_work.lines(may, now.facts.get("kept", []))
    if now.state != "exited":
        lines.insert(0, f"Not all unpushed work is kept: {now.detail.rstrip('.')}. {stays} Push it.")
    return lines


def _still_running(task: Record, job: Job) -> Pending:
    last = "".join(f"\n  > {line}" for line in output.last_lines(job).splitlines()[-5:])
    seconds = time.time() - job.created_at.timestamp()
    state = f"{task.ref} is not finished yet: the verify command, {job.ref}, has run for {seconds:.0f} s"
    advice = f"Run and write nothing in {job.workspace.ref}, and repeat this call to get its result."
    # The command line repeats the call by itself.
    return Pending(Message(state, PerFace(f", and is still running. {advice}{last}", cli=".")))


def _verify_job(caller: Caller, workspace: Workspace, task: Record, run: Run, now: Snapshot) -> Job:
    """Start the verify command, or find an earlier call's if nothing has been run or written since."""
    project = task.project
    # A digest, since the command may have a secret in it.
    purpose = hashing.digest(str(run.pk), [now.top, project.verify])
    last = workspace.jobs.filter(number=workspace.last_command).first()
    if last and last.facts.get("verifies") == purpose and last.facts["changes"] == workspace.changes:
        return last
    found, put_back = doubts.find(caller, workspace, now, run, project.verify)
    script, variables = doubts.script(project.verify, put_back)
    seconds = 60 * project.verify_minutes * (2 if variables else 1)
    asked = Asked(command=script, cwd=now.top, env=variables, timeout_s=seconds, close_stdin=True)
    before: dict[str, Any] = {"head": now.evidence.head, "files": now.evidence.files, "top": now.top}
    before |= {"doubts": found, "runs_twice": bool(variables)}
    command = risk.masked(project.verify, asked, jobs.secrets(workspace))
    shown = {"command": command, "cwd": now.top, "facts": {"verifies": purpose, "before": before}}
    return commands.start(caller, workspace, asked, risk.Judgement("allow"), **shown)


def _verify_result(caller: Caller, job: Job, task: Record, run: Run) -> tuple[Snapshot, Verification]:
    workspace = job.workspace
    before = job.facts.get("before")
    Job.objects.filter(pk=job.pk).update(facts={"has_no_input": True})  # A result is used once.
    if not before:
        raise Refused(say("Another call has just taken this result. Read {} with {}.", task.ref, Op("get")))
    if job.state not in ("exited", "timed_out"):
        why = job.detail.rstrip(".") or f"it was {job.state}"
        raise Refused(f"The verify command, {job.ref}, gave no result: {why}. Finish again.")
    after = snapshot.take(caller, workspace, before["top"], run)
    workspace.refresh_from_db()
    if workspace.changes != job.facts["changes"]:
        raise Refused(f"Something else was run or written in {workspace.ref} while it was verified. Finish again.")
    now, then = after.evidence.files, before["files"]
    differing = {path for path in now.keys() | then.keys() if now.get(path) != then.get(path)}
    # An untracked file that it has made is nobody's work, until somebody changes it.
    earlier = {path for path, blob in workspace.leftovers.items() if then.get(path) == blob}
    made = {path for path in after.untracked & now.keys() if path not in then or path in earlier}
    workspace.leftovers = {path: now[path] for path in made}
    workspace.save(update_fields=["leftovers"])
    named = NewFile(project=task.project_id, name=f"{task.ref}-verify.log", tags=[VERIFY_TAG])
    log = Upload(files.record_of(job), command=f"{job.command} ({job.ref})")
    saved = upload_file(replace(caller, checkout=after.checkout), named, log)
    changed = sorted(differing - made - earlier)
    if before["head"] != after.evidence.head:
        changed.insert(0, "HEAD")
    return after, Verification(
        commands=(task.project.verify,),
        last_command=job.command,
        exit_code=job.exit_code or int(job.state == "timed_out"),
        timed_out=job.state == "timed_out",
        duration_ms=job.duration_ms,
        changed=tuple(changed),
        last_lines=output.last_lines(job),
        output=saved.ref,
        old_exit_code=doubts.old_exit_code(output.last_lines(job)) if before.get("runs_twice") else None,
        **{name: tuple(paths) for name, paths in before.get("doubts", {}).items()},
    )
