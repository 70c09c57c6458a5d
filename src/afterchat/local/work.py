"""Gathering the evidence for a start, a handover, a check or a finish, in the caller's checkout."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from afterchat import catalog
from afterchat.domain import decision_paths, progress
from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Verification
from afterchat.domain.vocabulary import CLOSING_OUTCOMES, VERIFY_TAG
from afterchat.errors import AfterchatError, Conflict, Refused
from afterchat.local import checkouts, code, diffs, evidence, files, git, sent, verify, worktrees
from afterchat.local.basis import basis_of
from afterchat.local.context import Context
from afterchat.messages import Op, say
from afterchat.schemas.base import Out
from afterchat.schemas.records import Saved
from afterchat.schemas.work import Contract, FinishWork, LogWork, OnTask, StartWork, Verifying

_HEARTBEAT_S = 60
_MOST_RACES = 30


def call(context: Context, name: str, arguments: dict[str, Any]) -> Out:
    if context.key and (earlier := sent.before(context.key)):
        # A start that was not made may find its task taken by now, and then looks for the next.
        with suppress(Conflict):
            return context.send(earlier[0], name, earlier[1])
    top = git.worktree(context.folder) or context.folder
    if name in ("start_work", "finish_work"):
        arguments = files.with_scope_from_top(arguments, top=top)
    args = cast(OnTask, catalog.find(name).args.parse(arguments))
    if isinstance(args, StartWork):
        return _start(context, top, args, arguments)
    if isinstance(args, LogWork) and args.kind == "decision":
        return context.send(_with_changes_so_far(context, top, args), name, arguments)
    if isinstance(args, LogWork) and args.kind != "handover":
        return context.send(context.caller, name, arguments)
    is_judged = name == "check_work" or (isinstance(args, FinishWork) and args.outcome in CLOSING_OUTCOMES)
    asked = {"task": args.task, "finishing": name == "finish_work"}
    if name == "finish_work" and is_judged and context.more_verify:
        asked["own_verify"] = True
    contract = _contract(context, asked)
    asked["task"] = contract.task
    arguments = {key: value for key, value in arguments.items() if key != "ref"} | {"task": contract.task}
    if is_judged and (commands := _commands(context, contract)):
        as_json = contract.model_dump(mode="json", exclude={"subtasks"})
        job = verify.job_for(top, commands, basis_of(contract), as_json, name)
        return _verified(context, job, contract, asked, name, arguments)
    caller = context.caller
    try:
        caller = _with_evidence(caller, top, contract, None, is_judged=is_judged)
    except Refused:
        # Whatever state git is in, it must be possible to say so and stop.
        if is_judged:
            raise
    if name == "finish_work" and is_judged:
        caller = _with_diff(caller, top, contract)
    return _send(context, caller, name, arguments)


def _with_changes_so_far(context: Context, top: Path, args: LogWork) -> Caller:
    """Add what the work here has changed, from which a decision takes its paths. It is logged without that too."""
    with suppress(AfterchatError):
        contract = _contract(context, {"task": args.task})
        run, checkout = contract.run, context.caller.checkout
        if run and checkout and not run.ending and run.worktree == checkout.worktree:
            return _with_evidence(context.caller, top, contract, None, is_judged=False)
    return context.caller


def _send(context: Context, caller: Caller, name: str, arguments: dict[str, Any]) -> Out:
    if context.key and name != "check_work":
        sent.keep(context.key, caller, arguments)
    return context.send(caller, name, arguments)


def _contract(context: Context, asked: dict[str, Any]) -> Contract:
    return cast(Contract, context.store.call(context.caller, "get_contract", asked))


def _start(context: Context, top: Path, args: StartWork, arguments: dict[str, Any]) -> Out:
    worktrees.with_id(str(top))
    asked = {"task": args.task, "project": args.project, "starting": True}

    def attempt() -> Out:
        found = evidence.for_a_start(top, basis_of(_contract(context, asked)), context.starts_from)
        caller = replace(context.caller, evidence=found, checkout=checkouts.of(top, with_facts=True))
        return _send(context, caller, "start_work", arguments)

    # The evidence is for the task that was next. Another agent may have taken that one since.
    for _ in range(0 if args.task else _MOST_RACES):
        with suppress(Conflict):
            return attempt()
    return attempt()


def _verified(
    context: Context, job: verify.Job, contract: Contract, asked: dict[str, Any], name: str, arguments: dict[str, Any]
) -> Out:
    deadline = time.monotonic() + context.patience_s
    if not job.is_kept():
        context.on_verifying(job.commands)
    progress.waiting_for(f"the verify command of {contract.task}")
    pause_s = 1 if context.while_verifying else _HEARTBEAT_S
    heard_at = time.monotonic()
    while True:
        job, ran = verify.waited_for(job, min(deadline - time.monotonic(), pause_s))
        if ran:
            break
        if time.monotonic() >= deadline:
            changed = job.restarted_for[:10]
            return Verifying(
                task=contract.task, seconds=job.seconds(), last_lines=job.last_lines(), restarted_for=changed
            )
        if context.while_verifying:
            context.while_verifying()
        if time.monotonic() - heard_at >= _HEARTBEAT_S:
            heard_at = time.monotonic()
            _contract(context, asked)
    caller = _with_evidence(context.caller, job.top, contract, ran, is_judged=True)
    if name == "finish_work" and caller.evidence:
        ran = replace(ran, output=_store_output(context, caller, contract, job))
        caller = replace(caller, evidence=replace(caller.evidence, verification=ran))
        if not (ran.exit_code or ran.changed):
            caller = _with_diff(caller, job.top, contract)
    try:
        result = _send(context, caller, name, arguments)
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
    found = replace(evidence.now(top, basis_of(contract), is_judged=is_judged), verification=ran)
    paths = decision_paths.candidates(found.changed)
    digests = code.digests(top, paths) if paths else {}
    # The facts were taken before a command that may have run for an hour.
    return replace(caller, evidence=found, code=digests, checkout=checkouts.of(top, with_facts=True))


def _with_diff(caller: Caller, top: Path, contract: Contract) -> Caller:
    found = caller.evidence
    if not (found and found.work and contract.is_projects_checkout):
        return caller
    return replace(caller, evidence=replace(found, diff=diffs.of_a_finish(top, found, basis_of(contract))))


def _store_output(context: Context, caller: Caller, contract: Contract, job: verify.Job) -> str:
    project = contract.task.partition("-")[0]
    arguments = {"project": project, "name": f"{contract.task}-verify.log", "tags": [VERIFY_TAG]}
    try:
        stream = job.opened_output()
    except FileNotFoundError:
        raise Refused(
            say("Another call has just taken this result. Read {} with {}.", contract.task, Op("get"))
        ) from None
    with stream, files.streaming(stream) as upload:
        upload = replace(upload, command=" && ".join(job.commands))
        return cast(Saved, context.store.upload(caller, arguments, upload)).ref
