"""From a person's words to a run: checking them, finding an earlier one, and taking its work."""

import re
import shutil
import textwrap
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, get_args

from afterchat.domain import limits, refs
from afterchat.domain.harness_words import FINAL, WHY
from afterchat.errors import Conflict, Invalid, NotFound, Refused
from afterchat.harness import checkouts, compare, loop, merging, planning, presets, prompts, roles, worktree
from afterchat.harness.options import Options, RoleName
from afterchat.harness.run import Desk
from afterchat.local import git
from afterchat.schemas.harness import HarnessRun
from afterchat.system import shell

_LOOKED_AT = 50


def _given(given: dict[str, Any]) -> dict[str, Any]:
    given = given | {role: roles.anchored(given[role]) for role in (*get_args(RoleName), "fallback") if given.get(role)}
    return {name: list(one) if isinstance(one, tuple) else one for name, one in given.items() if one is not None}


def checked_options(desk: Desk, mode: str, given: dict[str, Any]) -> Options:
    if not (base := checkouts.commit_of(desk.top, "HEAD")):
        raise Refused("This repository has no commit yet, and a run needs one to start from. Make a first commit.")
    names = given.pop("rubric", None) or ["product"]
    options = Options.model_validate(_given(given) | {"mode": mode, "base": base, "rubric_names": names})
    if mode == "plan" and not options.planner:
        options.planner = next(filter(shutil.which, presets.PRESETS), None)
    if mode == "plan" and not options.planner:
        raise Invalid(f"None of {', '.join(presets.PRESETS)} is on the PATH. Name a command with --planner.")
    if mode != "plan" and not options.reviewer and (options.review != "none" or mode == "compare"):
        hint = " To skip the review, pass --review none." if mode == "run" else ""
        raise Invalid(f"Name a --reviewer.{hint}")
    if options.builder is not None and not options.builder.strip():
        raise Invalid("--builder is empty. Name a preset or a command.")
    browser = options.browser or ("playwright" if "design" in names else "off")
    options.browser = {"playwright": presets.playwright(), "off": None}.get(browser, browser)
    try:
        if options.browser and not shell.which(program := shell.words(options.browser)[0]):
            raise Invalid(f"The reviewer's browser needs {program}. Install it, or pass --browser off.")
    except (ValueError, IndexError):
        raise Invalid("--browser is not a command. Check its quotes.") from None
    options.prompts = prompts.prompts(desk.top)
    options.rubric, options.rubric_text = prompts.rubric(desk.top, names)
    roles.require_installed("fallback", options.fallback or "")
    variants = compare.variants(options) if mode == "compare" else {"baseline": {}}
    for changes in variants.values():
        for role in get_args(RoleName):
            roles.require_installed(role, changes.get(role) or getattr(options, role) or "")
    return options


def start(desk: Desk, mode: str, words: str, given: dict[str, Any]) -> HarnessRun:
    """Start a run on a task or a request. Nothing is written before all is checked."""
    options = checked_options(desk, mode, given)
    if not words.strip():
        raise Invalid("The request is empty. Say what you want, or name a task.")
    if refs.parse(words):
        task = desk.read(words)
    elif re.fullmatch(r"\s*#?[A-Za-z]*[-_]?[0-9]+\s*", words):
        raise Invalid(
            f"{words.strip()[:50]} is neither a ref, such as SHOP-12, nor a request in words. Pass one of them."
        )
    else:
        title = words[: limits.TITLE_CHARS]
        if len(words.split()) > 1:
            title = textwrap.shorten(words, limits.TITLE_CHARS, placeholder="…")
        task = desk.call("create_task", title=title, context=words if title != " ".join(words.split()) else "")
    if task.type != "task" or task.status in ("done", "dropped"):
        raise Refused(f"{task.ref} is not an open task. Reopen it, or name another.")
    found = desk.call("get_contract", task=task.ref)
    if not found.is_projects_checkout:
        raise Refused(
            f"This is not a checkout of {task.project}. Go to one, or bind it: `afterchat init {task.project}`."
        )
    if mode == "compare" and planning.subtasks(desk, task.ref):
        raise Refused(f"{task.ref} has subtasks, and a comparison copies one task. Name one of them.")
    if mode == "run" and found.run and found.run.state == "live":
        raise Refused(
            f"{found.run.actor} holds {task.ref}. If that is a run that was killed, use `afterchat harness resume`."
        )
    for ref in filter(None, (task.ref, task.parent)):
        with loop.task_lock(desk, ref):
            _require_taken(desk, ref, task.ref)
    builders = [options.builder] if options.builder else []
    warn(desk, options, builders, has_verify=bool(found.policy.verify or options.verify))
    return loop.begin(desk, options, task.ref)


def _require_taken(desk: Desk, plan: str, task: str) -> None:
    """Refuse if an earlier run's finished subtasks are not merged. A new run would skip them, and lack their work."""
    for earlier in desk.call("list_harness_runs", task=plan).runs:
        last = {one.task: one for one in earlier.rounds if one.is_finished and one.task not in (plan, task)}
        left = [one for one in last.values() if not git.is_merged(desk.top, one.commit)]
        done = [one for one in left if desk.read(one.task).status in ("done", "review")]
        if done and desk.worktree(earlier).has_branch():
            raise Refused(
                f"The work of {done[-1].task} is on {earlier.branch}, and not on your branch. Continue there with "
                f"`afterchat harness resume {earlier.number}`, or first run `afterchat harness take {earlier.number} "
                f"--round {done[-1].number}`. If you want neither, delete that branch."
            )


def warn(desk: Desk, options: Options, builders: Collection[str], *, has_verify: bool) -> None:
    used = {
        presets.preset_in(one)[0] for one in (options.planner, *builders, options.reviewer, options.fallback) if one
    }
    if git.run(desk.top, "status", "--porcelain", "-uno"):
        desk.say("Your uncommitted changes are not part of the run.")
    if builders and not has_verify:
        desk.say("There is no verify command. `afterchat project set KEY --verify CMD` sets one.")
    if builders and options.allow == "own" and used - {None}:
        desk.say(
            "The clients will deny anything that needs your permission. Grant it with --allow, or in their settings."
        )
    if options.max_cost and used & {"codex", "gemini"}:
        desk.say("Codex and Gemini report no cost, so --max-cost does not count theirs.")


def go_on(desk: Desk, record: HarnessRun) -> None:
    if record.mode == "compare":
        compare.compare(desk, record)
    else:
        loop.execute(desk, record)


def named(call: Callable[..., Any], which: str | None) -> list[HarnessRun]:
    """The run with that number, or a task's runs, or all. The latest comes first."""
    if which and which.isascii() and which.isdigit():
        return [call("get_harness_run", run=which)]
    if not (found := call("list_harness_runs", task=which, limit=_LOOKED_AT).runs):
        lead = f"{which} has had no" if which else "There is no"
        raise NotFound(f"{lead} harness run. `afterchat harness run` starts one.")
    return list(found)


def _local_runs(desk: Desk, which: str | None) -> list[HarnessRun]:
    found = named(desk.call, which)
    return [one for one in found if worktree.folder_of(desk.top, one.key).exists()] or found


def to_resume(desk: Desk, which: str | None, given: dict[str, Any]) -> HarnessRun:
    found = _local_runs(desk, which)
    record = next((one for one in found if one.stopped not in FINAL), found[0])
    if record.stopped in FINAL:
        raise Refused(f"Run {record.number} is over: {WHY[record.stopped]}. `afterchat harness run` starts another.")
    options = loop.options_of(desk, record).model_copy(update=_given(given))
    if record.stopped not in (None, "killed", "interrupted") or any(given.get(role) for role in get_args(RoleName)):
        options.falling_back = []
    if options.planner and not loop.options_of(desk, record).planner:
        raise Invalid(f"Run {record.number} has no planner to replace. Leave --planner out.")
    with loop.task_lock(desk, record.task):
        loop.save(desk, record.key, options)
    return record


def take(desk: Desk, which: str | None, number: int | None) -> HarnessRun:
    record = _local_runs(desk, which)[0]
    if record.mode == "compare":
        raise Refused(
            f"Run {record.number} is a comparison. Take a variant's run, which `afterchat harness show` lists."
        )
    commits = {one.number: one.commit for one in record.rounds if one.commit}
    if number is None and record.best is None and any(one.is_finished is not None for one in record.rounds):
        raise Refused(
            f"No round of run {record.number} has passed, so nothing was taken. `afterchat harness show` says why, "
            f"and `afterchat harness resume {record.number}` continues it. --round N takes a round that failed."
        )
    if number is None:
        number = record.best
    commit = commits.get(number or 0)
    if not commit:
        how = "`afterchat harness show` says why"
        if commits:
            how = f"Pass --round, one of {', '.join(map(str, commits))}"
        raise NotFound(f"Run {record.number} has no {'such round' if number else 'finished round'} to take. {how}.")
    later = [one for at, one in commits.items() if at > (number or 0) and one != commit]
    if git.is_merged(desk.top, commit) and any(git.is_merged(desk.top, one) for one in later):
        # The command that is suggested overwrites whatever is in its way.
        merging.require_clean(desk.top)
        merging.require_nothing_lost(desk.top, commit)
        raise Refused(
            f"Your branch has a later round already, so a merge would change nothing. `git restore --source "
            f"{commit[:12]} :/` puts the files back as they were in round {number}."
        )
    with merging.still_ignoring(desk.top, desk.say):
        merging.merge(desk.top, commit)
    taken: HarnessRun = desk.call("take_harness_round", run=record.number, round=number)
    if taken.stopped:
        # A run that has just been resumed counts as stopped until its first step, but it holds the lock.
        # The merge is made, so a worktree that git cannot read is no reason to fail: it stays.
        with suppress(Conflict, Refused), loop.task_lock(desk, record.task):
            desk.worktree(record).remove()
    return taken
