"""Starting a run, and taking it from wherever the ledger says that it stands to its stop."""

import uuid
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from typing import Any, cast, get_args

from filelock import FileLock, Timeout

from afterchat.domain import limits
from afterchat.domain.harness_words import FINAL, Why
from afterchat.errors import AfterchatError, Conflict, Refused
from afterchat.harness import checkouts, contract, planning, processes, roles
from afterchat.harness.options import Options, RoleName
from afterchat.harness.roles import Role
from afterchat.harness.rounds import Rounds
from afterchat.harness.run import Desk, Run, Stop
from afterchat.harness.worktree import folder_of
from afterchat.schemas.harness import HarnessRun
from afterchat.system import disk


def _roles(desk: Desk, options: Options, task: str) -> dict[RoleName, Role]:
    commands = {name: command for name in get_args(RoleName) if (command := getattr(options, name))}
    for name, command in commands.items():
        roles.require_installed(name, command)
    project = task.partition("-")[0]
    return {
        name: Role.enlisted(name, command, desk.store, desk.caller(), project) for name, command in commands.items()
    }


def begin(desk: Desk, options: Options, task: str, key: str | None = None, **more: Any) -> HarnessRun:
    """Record the start of a run. The same key gives the same run."""
    key = key or uuid.uuid4().hex
    enlisted = _roles(desk, options, task)
    if not (folder_of(desk.top, key) / "options.json").exists():
        save(desk, key, options)
    reviewer = enlisted["reviewer"].agent if "reviewer" in enlisted else None
    asked = options.model_dump(include={"mode", "rubric"}) | {"reviewer": reviewer, "settings": _in_words(options)}
    record: HarnessRun = desk.call("start_harness", task=task, key=key, **asked, **more)
    return record


def _in_words(options: Options) -> list[str]:
    told = [f"{name}: {roles.label(command)}" for name in get_args(RoleName) if (command := getattr(options, name))]
    if options.mode == "plan":
        return told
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
def task_lock(desk: Desk, task: str) -> Iterator[None]:
    try:
        with FileLock(folder_of(desk.top, f"{task}.lock"), blocking=False):
            yield
    except Timeout:
        raise Conflict(f"A run on {task} is going on in another process. `afterchat harness show` tells how.") from None


def execute(desk: Desk, record: HarnessRun) -> HarnessRun:
    options = options_of(desk, record)
    with task_lock(desk, record.task):
        run = Run(desk, options, desk.call("get_harness_run", run=record.number), _roles(desk, options, record.task))
        processes.end_all(record.key)
        try:
            run.worktree.make(options.base)
            variant = f" ({record.variant})" if record.variant else ""
            desk.say(f"Run {record.number} on {record.task}{variant}, in {run.worktree.path}")
            run.worktree.keeper.copy_ignored()
            with chdir(run.worktree.path):
                why = _run_steps(run)
        except Stop as stop:
            why = stop.why
            if stop.detail:
                desk.say(stop.detail)
        except (KeyboardInterrupt, AfterchatError) as error:
            why = "failed" if isinstance(error, AfterchatError) else "interrupted"
            with suppress(AfterchatError):
                desk.store.call(desk.caller(), "stop_harness", {"run": record.number, "why": why})
                _release(run, why)
            with suppress(AfterchatError):
                _hand_back(run)
            desk.say(f"`afterchat harness resume {record.number}` goes on from here.")
            raise
        _release(run, why)
        run.record = cast(HarnessRun, desk.call("stop_harness", run=record.number, why=why))
        _hand_back(run)
        if options.mode in ("plan", "judge") and why in (*FINAL, "rounds", "person"):
            if options.mode == "judge":
                run.worktree.empty()
            run.worktree.remove_with_branch(options.base)
    return run.record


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
    if not rounds.all():
        if reviews:
            run.desk.call("update_task", ref=task, needs_review=True)
        if run.options.contract and "reviewer" in run.roles and not is_built:
            contract.agree(run, task)
    return rounds.play()


def _gather_criteria(run: Run, task: str, parts: list[str]) -> None:
    """Copy the subtasks' acceptance criteria to their parent, for one review of the whole."""
    plan = run.desk.read(task)
    own = [one.text for one in plan.acceptance]
    gathered = [f"{ref}: {one.text}" for ref in parts for one in run.desk.read(ref).acceptance]
    if len({*own, *gathered}) > limits.CRITERIA:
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
        run.desk.say(f"The changes to {checkouts.in_words(names)} are in no round. They stay in {worktree.path}.")


def _release(run: Run, why: Why) -> None:
    """Hand over the builder's task, so that it does not look as if it were being worked on."""
    if not (run.record.steps and "builder" in run.roles):
        return
    task = run.desk.read(run.record.steps[-1].task)
    builder = run.roles["builder"].agent
    if task.run and task.run.state != "ended" and task.run.actor == builder:
        text = f"The harness stopped in the middle of a round ({why}). Its work is in {run.worktree.path}."
        resume = f"Run `afterchat harness resume {run.record.number}`."
        run.desk.say(text)
        with chdir(run.worktree.path):
            run.desk.call("log_work", builder, task=task.ref, kind="handover", text=text, next_action=resume)
