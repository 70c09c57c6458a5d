"""Starting a run, and taking it from wherever the ledger says that it stands to its stop."""

import math
import time
import uuid
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, cast, get_args

from filelock import FileLock, Timeout

from afterchat.domain import limits, times
from afterchat.domain.caller import Consent
from afterchat.domain.harness_words import FINAL, Why
from afterchat.errors import AfterchatError, Conflict, NeedsConsent, Refused, Unavailable
from afterchat.harness import checkouts, claiming, contract, groundwork, planning, preparing, processes, roles
from afterchat.harness.options import Options, RoleName, Shift
from afterchat.harness.roles import Role
from afterchat.harness.rounds import Rounds
from afterchat.harness.run import Desk, Limited, Run, Stop
from afterchat.harness.worktree import folder_of
from afterchat.schemas.harness import HarnessRun
from afterchat.system import disk


def _roles(desk: Desk, options: Options, task: str) -> dict[RoleName, Role]:
    commands = {name: command for name in get_args(RoleName) if (command := options.command_of(name))}
    for name, command in commands.items():
        roles.require_installed(name, command)
    return {name: enlisted(desk, name, command, task.partition("-")[0]) for name, command in commands.items()}


def enlisted(desk: Desk, name: RoleName, command: str, project: str) -> Role:
    def attempt(consent: Consent | None) -> Role:
        return Role.enlisted(name, command, desk.store, replace(desk.caller(), consent=consent), project)

    try:
        return attempt(None)
    except NeedsConsent as error:
        # A server needs it to give a token to an agent that has so far worked without one.
        return attempt(desk.ask_consent(error))


def begin(desk: Desk, options: Options, task: str, key: str | None = None, **more: Any) -> HarnessRun:
    """Record the start of a run, or with a `night` that a dispatcher takes it. The same key gives the same run."""
    key = key or uuid.uuid4().hex
    given = _roles(desk, options, task)
    if not (folder_of(desk.top, key) / "options.json").exists():
        save(desk, key, options)
    reviewer = given["reviewer"].agent if "reviewer" in given else None
    asked = options.model_dump(include={"mode", "rubric"}) | {"reviewer": reviewer, "settings": in_words(options)}
    if "night" in more:
        asked["builder"] = given["builder"].agent
    operation = "dispatch_task" if "night" in more else "start_harness"
    record: HarnessRun = desk.call(operation, task=task, key=key, **asked, **more)
    return record


def in_words(options: Options) -> list[str]:
    told = [f"{name}: {roles.label(command)}" for name in get_args(RoleName) if (command := getattr(options, name))]
    if options.mode == "plan":
        return told
    if options.fallback:
        told.append(f"fallback: {roles.label(options.fallback)}")
    return [
        *told,
        f"contract: {'on' if options.contract and options.reviewer else 'off'}",
        f"review: {options.review}",
        f"context: {options.context}",
        f"rubric: {', '.join(options.rubric_names)[:200]}",
    ]


def save(desk: Desk, key: str, options: Options) -> None:
    disk.write_private(folder_of(desk.top, key) / "options.json", options.model_dump_json().encode())


def options_of(desk: Desk, record: HarnessRun) -> Options:
    try:
        return Options.model_validate_json((folder_of(desk.top, record.key) / "options.json").read_bytes())
    except FileNotFoundError:
        raise Refused(
            f"Run {record.number} was started in another clone, which has its branch. Resume it there."
        ) from None


@contextmanager
def task_lock(desk: Desk, task: str, patience_s: float = 0) -> Iterator[None]:
    try:
        with FileLock(folder_of(desk.top, f"{task}.lock"), timeout=patience_s):
            yield
    except Timeout:
        raise Conflict(f"A run on {task} is active in another process. See `afterchat harness show`.") from None


def execute(desk: Desk, record: HarnessRun) -> HarnessRun:
    with task_lock(desk, record.task):
        return execute_locked(desk, record, None)


def execute_locked(desk: Desk, record: HarnessRun, shift: Shift | None) -> HarnessRun:
    options = options_of(desk, record)
    run = Run(desk, options, desk.call("get_harness_run", run=record.number), {}, shift)
    processes.end_all(record.key)
    if not shift:
        run.limits.clear()
    try:
        run.roles = _roles(desk, options, record.task)
        stop = _until_it_stops(run)
    except (KeyboardInterrupt, AfterchatError) as error:
        # A store that is away says nothing about the task, so a dispatcher must not park it.
        is_passing = isinstance(error, KeyboardInterrupt) or (shift and isinstance(error, Unavailable))
        stop = Stop("interrupted") if is_passing else Stop("failed", str(error))
        processes.end_all(record.key)
        with suppress(AfterchatError):
            desk.store.call(desk.caller(), "stop_harness", _stop_in_words(run, stop))
            claiming.release(run, stop.why, stop.detail)
        with suppress(AfterchatError):
            _hand_back(run)
        if not shift:
            desk.say(f"`afterchat harness resume {record.number}` continues from here.")
        raise
    claiming.release(run, stop.why, stop.detail)
    run.record = cast(HarnessRun, desk.call("stop_harness", **_stop_in_words(run, stop)))
    _hand_back(run)
    if options.mode in ("plan", "judge") and stop.why in (*FINAL, "rounds", "person"):
        if options.mode == "judge":
            run.worktree.empty()
        run.worktree.remove_with_branch(options.base)
    return run.record


def _stop_in_words(run: Run, stop: Stop) -> dict[str, Any]:
    told: dict[str, Any] = {"run": run.record.number, "why": stop.why, "night": run.night}
    told["detail"] = run.masked(" ".join(stop.detail.split()))[: limits.STOP_DETAIL_CHARS]
    if isinstance(stop, Limited):
        told["until"] = math.ceil(_next_reset(run, stop.role) or time.time())
    return told


def _until_it_stops(run: Run) -> Stop:
    try:
        _open_worktree(run)
        while True:
            try:
                with chdir(run.worktree.path):
                    return Stop(_run_steps(run))
            except Limited as limited:
                _get_past(run, limited)
    except Stop as stop:
        if stop.detail and not isinstance(stop, Limited):
            run.desk.say(stop.detail)
        return stop


def _open_worktree(run: Run) -> None:
    desk, record = run.desk, run.record
    run.worktree.make(run.options.base)
    variant = f" ({record.variant})" if record.variant else ""
    desk.say(f"Run {record.number} on {record.task}{variant}, in {run.worktree.path}")
    groundwork.merge_what_is_clean(run)
    save(desk, record.key, run.options)
    if run.shift and not (record.rounds or run.options.planner):
        with chdir(run.worktree.path):
            claiming.claim_ahead(run)
    preparing.prepare(desk, run.worktree, desk.read(record.task.partition("-")[0]).policy, run.tick)
    run.worktree.keeper.copy_ignored()


def _next_reset(run: Run, role: RoleName) -> float:
    """Say when the first of the role's choices can work again. 0 if one can now."""
    return min(run.limits.until(command) for command in (getattr(run.options, role), run.options.fallback) if command)


def _get_past(run: Run, limited: Limited) -> None:
    """Wait for a limit's reset unless the role has another choice, and then give the role to whichever is free."""
    desk, options, role = run.desk, run.options, limited.role
    if reset := _next_reset(run, role):
        until = times.when(datetime.fromtimestamp(reset, UTC))
        if run.shift:
            desk.say(f"The {role} is limited until {until}.")
            raise limited
        if reset - time.time() > run.seconds_left():
            raise Stop("time", f"The {role} is limited until {until}, which is past --max-minutes.")
        claiming.release(run, "limit")
        run.record = desk.call("stop_harness", **_stop_in_words(run, limited))
        desk.watcher.doing(f"The {role} is limited. Waiting until {until}")
        run.wait_until(reset)
    others = [one for one in options.falling_back if one != role]
    wanted = [*others, role] if run.limits.until(getattr(options, role)) else others
    if set(wanted) != set(options.falling_back):
        claiming.release(run, "limit")
        options.falling_back = wanted
        save(desk, run.record.key, options)
        run.roles = _roles(desk, options, run.record.task)
        desk.say(f"The {role} is now {roles.label(run.roles[role].command)}.")


def _run_steps(run: Run) -> Why:
    options, task = run.options, run.record.task
    if options.planner:
        planning.plan(run)
    if options.mode == "plan":
        return "planned"
    if options.mode == "judge":
        return _run_task(run, task, reviews=True, is_built=True)
    why = _run_with_subtasks(run, task, reviews=options.review != "none")
    return "accepted" if why == "built" and any(one.result for one in run.record.rounds) else why


def _run_with_subtasks(run: Run, task: str, *, reviews: bool) -> Why:
    """Run a task. If it has subtasks they come first, and it is then finished as they have left it."""
    if not (parts := planning.subtasks(run.desk, task)):
        return _run_task(run, task, reviews=reviews)
    begun = {step.task for step in run.record.steps}
    at_the_end = reviews and run.options.review == "end"
    ours = [one for one in parts if one.status not in ("done", "review") or one.ref in begun]
    endings = []
    for part in ours:
        if others := set(run.desk.read(part.ref).blocked_by) - {one.ref for one in parts}:
            raise Stop("person", f"{part.ref} waits on {', '.join(sorted(others))}. Close or unlink that, and resume.")
        endings.append(_run_with_subtasks(run, part.ref, reviews=reviews and not at_the_end))
    if waiting := [one.ref for one in parts if one.status == "review" and one not in ours]:
        raise Stop("person", f"{', '.join(waiting)} was in review before this run. Judge that, and resume.")
    if at_the_end:
        _gather_criteria(run, task, [one.ref for one in ours])
    elif "person" in endings:
        return "person"
    # A plan with criteria of its own is held to them too.
    return _run_task(run, task, reviews=at_the_end or (reviews and bool(run.desk.read(task).acceptance)), is_built=True)


def _run_task(run: Run, task: str, *, reviews: bool, is_built: bool = False) -> Why:
    rounds = Rounds(run, task, reviews=reviews, is_built=is_built)
    # Also after the first round, since a run may go on with a reviewer that it did not have.
    if reviews and not any(one.is_finished for one in rounds.all()):
        run.desk.call("update_task", ref=task, needs_review=True)
    if not rounds.all() and run.options.contract and "reviewer" in run.roles and not is_built:
        contract.agree(run, task)
    return rounds.play()


def _gather_criteria(run: Run, task: str, parts: list[str]) -> None:
    """Copy the subtasks' acceptance criteria to their parent, for one review of the whole."""
    plan = run.desk.read(task)
    own = [one.text for one in plan.acceptance]
    gathered = [f"{ref}: {one.text}" for ref in parts for one in run.desk.read(ref).acceptance]
    # They are copied in the person's name, which must not vouch for what a stranger has changed since the build.
    checks = (run.desk.call("check_harness_run", run=run.record.number, task=ref) for ref in parts)
    is_doubtful = bool(run.shift) and any(one.unreleased for one in checks)
    if is_doubtful or len({*own, *gathered}) > limits.CRITERIA:
        gathered = [f"{ref} meets each of its acceptance criteria" for ref in parts]
    if plan.status != "done" and not {*gathered} <= {*own}:
        run.desk.call("update_task", ref=task, acceptance=[*dict.fromkeys(own + gathered)], if_revision=plan.revision)


def _hand_back(run: Run) -> None:
    """Put a person's changes back where they left them, and say that `take` will not bring them."""
    worktree = run.worktree
    if not worktree.is_made():
        return
    worktree.repair()
    worktree.keeper.bring_back()
    worktree.keeper.note_stop()
    last = next((one.commit for one in reversed(run.record.rounds) if one.commit), run.options.base)
    if names := checkouts.changes(worktree.path, last):
        run.desk.say(
            f"The changes to {checkouts.in_words(names)} are not part of any round. They stay in {worktree.path}."
        )
