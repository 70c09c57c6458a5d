"""Running a command, and following it."""

import time
from contextlib import nullcontext
from typing import Any

from afterchat.content import masking
from afterchat.domain import limits, progress, workspace_refs
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Forbidden, Refused
from afterchat.messages import say
from afterchat.ops.core import consent
from afterchat.ops.core.access import rights
from afterchat.ops.workspaces import finding, jobs, output, risk, runners, settings, way_home
from afterchat.schemas.runners import Asked
from afterchat.schemas.workspaces import OPEN_STATES, CommandOut, Exec, ExecControl
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Job, Workspace
from afterchat.store.prepared import Prepared

# After input, output that has paused for so long is taken for the answer to it.
_QUIET_S = 0.3
_CANCEL_S = 5
_LOGGED_CHARS = 500
_open_numbers = Prepared(lambda pk: Job.objects.filter(workspace=pk, state__in=OPEN_STATES).values_list("number"))


def run(caller: Caller, workspace: Workspace, args: Exec, deadline: float) -> CommandOut:
    secrets = jobs.secrets(workspace, *args.secret_env.values())
    asked = Asked(**args.model_dump(include={"command", "cwd", "env", "secret_env", "tty"}), text=args.stdin or "")
    command = risk.masked(asked.command, asked, secrets)
    if not (job := jobs.repeated(caller, workspace, "run")):
        jobs.after_preparation(workspace, deadline - time.monotonic())
        asked.cwd = path_in(workspace, args.cwd)
        asked.close_stdin = args.close_stdin or args.stdin is not None
        asked.timeout_s = args.timeout_s or limits.EXEC_TIMEOUT_S
        judged = risk.judge(workspace, caller.actor, asked, secrets)
        job = start(caller, workspace, asked, judged, command=command, cwd=risk.masked(asked.cwd, asked, secrets))
    if job.command != command:
        raise Conflict("This Idempotency-Key was used for a different command. Send a new key for each new request.")
    progress.waiting_for(f"{job.ref} to be approved and run" if job.state == "held" else f"the command {job.ref}")
    jobs.wait(workspace, lambda: jobs.has_ended(job), deadline - time.monotonic())
    result = _shown(job, None)
    result.notices += way_home.note_a_push(caller, workspace, job)
    if any(0 < len(value.strip().encode()) < masking.SHORTEST for value in args.secret_env.values()):
        result.notices.append(f"A secret of fewer than {masking.SHORTEST} bytes is not masked.")
    return result


def path_in(workspace: Workspace, text: str) -> str:
    """Strip the workspace's ref from a path that comes with one."""
    place = workspace_refs.parse(text)
    if not (place and place.path):
        return text
    if place.number != workspace.pk:
        raise Refused(f"That path is in {place.workspace}, and not in {workspace.ref}.")
    return place.path


def require_executor(workspace: Workspace) -> None:
    if workspace.spec["executor"] == "native" and not (workspace.runner.person_id or settings.current().native):
        raise Forbidden(f"{workspace.ref} is native: {runners.NATIVE_IS_OFF}. Make another workspace.")


def start(caller: Caller, workspace: Workspace, asked: Asked, judged: risk.Judgement, **shown: Any) -> Job:
    require_executor(workspace)
    runners.require_online(workspace.runner)
    with nullcontext() if judged.verdict == "allow" else writing(caller) as write, jobs.changing(workspace):
        if job := jobs.repeated(caller, workspace, "run"):
            return job
        counts = Workspace.objects.values_list("last_command", "changes")
        workspace.last_command, workspace.changes = counts.get(pk=workspace.pk)
        _require_room(workspace)
        workspace.last_command += 1
        workspace.save(update_fields=["last_command"])
        asked.name = f"{workspace.ref}.{workspace.last_command}"
        shown["facts"] = shown.get("facts", {}) | {"has_no_input": asked.close_stdin, "changes": workspace.changes}
        shown |= {"number": workspace.last_command, "request_key": jobs.request_key(caller), "detail": judged.why}
        state = {"allow": "queued", "ask": "held", "refuse": "refused"}[judged.verdict]
        job = jobs.add(caller, workspace, "run", asked, state=state, **shown)
        if write:
            log_decision(write, job, f"command_{state}", judged.by, judged.why)
    return job


def _require_room(workspace: Workspace) -> None:
    if workspace.last_command >= limits.COMMANDS:
        raise Refused(
            f"{workspace.ref} has reached the limit of {limits.COMMANDS:,} commands. Create another workspace."
        )
    unended = sorted(number for (number,) in _open_numbers(workspace.pk) if number)
    if len(unended) >= limits.RUNNING_COMMANDS:
        named = ", ".join(f"{workspace.ref}.{number}" for number in unended[:10])
        raise Refused(
            f"{workspace.ref} has {limits.RUNNING_COMMANDS} commands open. Wait for one, or cancel it: {named}."
        )


def log_decision(write: Write, job: Job, kind: str, by: str, why: str, text: str = "") -> None:
    strings: dict[str, object] = {"command": (text or job.command)[:_LOGGED_CHARS], "why": why}
    person = job.workspace.creator.person_id or job.workspace.creator_id
    write.event(kind, job.workspace.project_id, strings=strings, command=job.ref, decided_by=by, user=person)


def _shown(job: Job, offset: int | None) -> CommandOut:
    job = jobs.reloaded(job)
    if job.state == "refused":
        raise Forbidden(f"{job.ref} was refused, and did not run: {job.detail}. Do not work around it; tell your user.")
    if job.state == "failed" and job.exit_code is None:
        jobs.require_success(job, f"{job.ref} failed")
    return as_it_stands(job, offset)


def as_it_stands(job: Job, offset: int | None) -> CommandOut:
    result = output.with_output(job, offset)
    runner = job.workspace.runner
    if job.state in ("queued", "running") and not runners.is_online(runner):
        why = runners.why_offline(runner)
        if runners.has_died(runner):
            result.state = "lost"
            result.takes_input = False
            result.detail = why
        else:
            result.notices.append(say("{} If only the connection is down, the command keeps running.", why))
    return result


def exec_control(caller: Caller, args: ExecControl) -> CommandOut:
    """Wait for a command, read more of its output, send it input, or cancel it."""
    deadline = time.monotonic() + args.wait_s
    may = rights(caller)
    workspace = finding.workspace(may, args.ref)
    job = finding.command(workspace, args.ref)
    notices = []
    if args.cancel:
        notices = _cancel(caller, job)
        deadline = time.monotonic() + _CANCEL_S
    elif args.stdin or args.close_stdin:
        consent.require_to_use(may, workspace)
        _send(caller, job, args)
    last_size, grew_at = job.size, time.monotonic()

    def has_enough() -> bool:
        nonlocal last_size, grew_at
        state, size = jobs.progress(job)
        if size != last_size:
            last_size, grew_at = size, time.monotonic()
        has_answered = args.stdin and not args.close_stdin and size > job.size and time.monotonic() - grew_at > _QUIET_S
        has_a_page = args.offset is not None and size - args.offset >= output.PAGE_BYTES and not args.cancel
        return state not in OPEN_STATES or bool(has_answered) or has_a_page

    if runners.is_online(workspace.runner):
        jobs.wait(workspace, has_enough, deadline - time.monotonic())
    result = _shown(job, args.offset)
    if result.takes_input and args.stdin and args.stdin[-1].isprintable():
        notices.append("The input has no line end. If the command waits for a line, send \\n.")
    result.notices += notices + way_home.note_a_push(caller, workspace, job)
    return result


def _cancel(caller: Caller, job: Job) -> list[str]:
    if Job.objects.filter(pk=job.pk, state="held").update(state="cancelled", sealed="", detail="It never ran."):
        return []
    asked = Asked(name=job.ref, cancel=True)
    with jobs.done(caller, job.workspace, "control", asked, f"{job.ref} was not cancelled") as sent:
        left = (
            "Its background processes were killed." if sent.facts["had_processes"] else "It had left nothing running."
        )
    return [] if job.state in OPEN_STATES else [left]


def _send(caller: Caller, job: Job, args: ExecControl) -> None:
    if job.state not in ("queued", "running"):
        raise Conflict(f"{job.ref} is {job.state.replace('_', ' ')}, and takes no input.")
    require_executor(job.workspace)
    asked = Asked(name=job.ref, text=args.stdin, close_stdin=args.close_stdin)
    judged = risk.judge(job.workspace, caller.actor, asked, jobs.secrets(job.workspace)) if args.stdin else None
    if judged and judged.verdict != "allow":
        with writing(caller) as write:
            # Input may answer a prompt for a password, so it is never kept.
            log_decision(write, job, "command_refused", judged.by, judged.why, f"input to: {job.command}")
        ask = " Run it as a command of its own, which a person can approve." if judged.verdict == "ask" else ""
        raise Forbidden(f"That input was not sent: {judged.why}.{ask}")
    with jobs.done(caller, job.workspace, "control", asked, f"Nothing was sent to {job.ref}"):
        if args.close_stdin:
            Job.objects.filter(pk=job.pk, state="running").update(facts=job.facts | {"has_no_input": True})
