"""Gathering the evidence for a start, a handover, a check or a finish, in the caller's checkout."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from afterchat import catalog
from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Verification
from afterchat.domain.vocabulary import CLOSING_OUTCOMES
from afterchat.errors import Conflict, Refused
from afterchat.local import changes, files, git, snapshot, verify, worktrees
from afterchat.local.context import Context
from afterchat.messages import Op, say
from afterchat.schemas.base import Out
from afterchat.schemas.records import Saved
from afterchat.schemas.work import Contract, FinishWork, LogWork, OnTask, StartWork, Verifying

_HEARTBEAT_S = 60
_MOST_RACES = 30


def call(context: Context, name: str, arguments: dict[str, Any]) -> Out:
    top = git.worktree(context.folder) or context.folder
    if name in ("start_work", "finish_work"):
        arguments = with_scope_from_top(arguments, top=top)
    args = cast(OnTask, catalog.find(name).args.parse(arguments))
    if isinstance(args, StartWork):
        return _start(context, top, args, arguments)
    if isinstance(args, LogWork) and args.kind != "handover":
        return context.store.call(context.caller, name, arguments)
    is_judged = name == "check_work" or (isinstance(args, FinishWork) and args.outcome in CLOSING_OUTCOMES)
    asked = {"task": args.task, "finishing": name == "finish_work"}
    if name == "finish_work" and is_judged and context.more_verify:
        asked["own_verify"] = True
    contract = _contract(context, asked)
    asked["task"] = contract.task
    arguments = {key: value for key, value in arguments.items() if key != "ref"} | {"task": contract.task}
    if is_judged and (commands := _commands(context, contract)):
        return _verified(context, verify.Job(top, commands, contract, name), asked, name, arguments)
    caller = context.caller
    try:
        caller = _with_evidence(caller, top, contract, None, is_judged=is_judged)
    except Refused:
        # Whatever state git is in, it must be possible to say so and stop.
        if is_judged:
            raise
    return context.store.call(caller, name, arguments)


def _contract(context: Context, asked: dict[str, Any]) -> Contract:
    return cast(Contract, context.store.call(context.caller, "get_contract", asked))


def _start(context: Context, top: Path, args: StartWork, arguments: dict[str, Any]) -> Out:
    worktrees.with_id(str(top))
    asked = {"task": args.task, "project": args.project, "starting": True}

    def attempt() -> Out:
        caller = _with_evidence(context.caller, top, _contract(context, asked), None, is_judged=False)
        evidence = caller.evidence and changes.for_a_start(top, caller.evidence)
        if evidence and context.starts_from:
            evidence = replace(evidence, head=context.starts_from, files={}, reflog=None, tips=())
        return context.store.call(replace(caller, evidence=evidence), "start_work", arguments)

    # The evidence is for the task that was next. Another agent may have taken that one since.
    for _ in range(0 if args.task else _MOST_RACES):
        with suppress(Conflict):
            return attempt()
    return attempt()


def _verified(context: Context, job: verify.Job, asked: dict[str, Any], name: str, arguments: dict[str, Any]) -> Out:
    deadline = time.monotonic() + context.patience_s
    contract = job.contract
    if not job.is_kept:
        context.on_verifying(job.commands)
    while not (ran := job.result(min(deadline, time.monotonic() + _HEARTBEAT_S))):
        if time.monotonic() >= deadline:
            changed = job.restarted_for[:10]
            return Verifying(
                task=contract.task, seconds=job.seconds(), last_lines=job.last_lines(), restarted_for=changed
            )
        _contract(context, asked)
    caller = _with_evidence(context.caller, job.top, contract, ran, is_judged=True)
    if name == "finish_work" and caller.evidence:
        ran = replace(ran, output=_store_output(context, caller, contract, job))
        caller = replace(caller, evidence=replace(caller.evidence, verification=ran))
    try:
        result = context.store.call(caller, name, arguments)
    except Refused:
        if name == "finish_work" and not (ran.exit_code or ran.changed):
            job.keep()
        else:
            job.discard()
        raise
    job.discard()
    return result


def _commands(context: Context, contract: Contract) -> list[str]:
    """List the commands to run. The project's proves nothing in another repository, and could do harm there."""
    own = contract.policy.verify
    if (own and not contract.is_projects_checkout) or not contract.run or contract.run.ending:
        return []
    if context.caller.checkout and contract.run.worktree not in (None, context.caller.checkout.worktree):
        return []
    return list(dict.fromkeys(filter(None, [own, *context.more_verify])))


def _with_evidence(
    caller: Caller, top: Path, contract: Contract, ran: Verification | None, *, is_judged: bool
) -> Caller:
    now = snapshot.take(top, verify.leftovers(top))
    evidence = replace(changes.evidence(top, now, contract), verification=ran)
    evidence = verify.without_leftovers(top, evidence, contract.run) if contract.run else evidence
    if is_judged:
        evidence = changes.for_a_finish(top, evidence, contract)
    # The facts were taken before a command that may have run for an hour.
    return replace(caller, evidence=evidence, checkout=git.checkout(top, with_facts=True))


def _store_output(context: Context, caller: Caller, contract: Contract, job: verify.Job) -> str:
    project = contract.task.partition("-")[0]
    arguments = {"project": project, "name": f"{contract.task}-verify.log", "tags": ["verify"]}
    try:
        stream = job.output.open("rb")
    except FileNotFoundError:
        raise Refused(
            say("Another call has just taken this result. Read {} with {}.", contract.task, Op("get"))
        ) from None
    with stream, files.streaming(stream) as upload:
        upload = replace(upload, command=" && ".join(job.commands))
        return cast(Saved, context.store.upload(caller, arguments, upload)).ref


def with_scope_from_top(arguments: dict[str, Any], name: str = "scope", *, top: Path | None = None) -> dict[str, Any]:
    """Make an argument's paths count from the checkout's top. They may be absolute, or from the current folder."""
    top = top or git.worktree(git.here()) or git.here()

    def from_top(path: str) -> str:
        here = git.here().resolve()
        is_from_here = here != top and (path.startswith(".") or not os.path.lexists(top / path.partition("/")[0]))
        full = files.resolved(path) if is_from_here or Path(path).is_absolute() else None
        return full.relative_to(top).as_posix() if full and full.is_relative_to(top) else path

    scope = arguments.get(name)
    paths = [scope] if isinstance(scope, str) and "," not in scope and not scope.startswith("[") else scope
    if not isinstance(paths, list) or not all(isinstance(path, str) and path.isprintable() for path in paths):
        return arguments
    return arguments | {name: [from_top(path.strip()) for path in paths if path.strip()]}
