"""From a task in the queue to the options of its run: where it starts from, and what it goes on with."""

import uuid
from collections.abc import Collection

from afterchat.errors import Refused
from afterchat.harness import checkouts, loop, planning
from afterchat.harness.options import Options
from afterchat.harness.run import Desk
from afterchat.harness.worktree import folder_of
from afterchat.local import main_branch, objects
from afterchat.render import lines
from afterchat.schemas.dispatch import Attempt, Groundwork, Queued
from afterchat.schemas.work import BuiltOn

# These stay as the run began, or it would be judged otherwise than before.
_OF_THE_RUN = ("base", "builds_on", "earlier_work", "planner", "prompts", "rubric", "rubric_text", "rubric_names")
# A claim with one of these endings names only where its holder happened to stand, and no release covers that.
_LEAVE_NO_WORK = (None, "", "closed", "taken_over")


class Held(Refused):
    """The task cannot be taken yet, for a reason that only this machine knows."""


def is_here(desk: Desk, attempt: Attempt) -> bool:
    return (folder_of(desk.top, attempt.key) / "options.json").exists()


def options_for(desk: Desk, queued: Queued, wanted: Options, unsettled: Collection[str]) -> tuple[str, Options]:
    """Give the key of the run to begin or to go on with, and its options.

    `unsettled` has the finished tasks that may yet be opened again, by their run or by their landing.
    """
    attempt = queued.attempt
    if attempt and queued.resumes and is_here(desk, attempt):
        return attempt.key, _to_go_on(desk, attempt, wanted)
    if attempt and queued.resumes and not attempt.is_retried:
        how = f"`afterchat task release {queued.task.ref}` begins another here"
        raise Held(f"its run {attempt.run} is in another clone; {how}")
    if queued.task.status not in ("todo", "doing"):
        raise Held(f"its status is {queued.task.status}, and its run is in another clone")
    return uuid.uuid4().hex, _to_begin(desk, queued, wanted, unsettled)


def _to_go_on(desk: Desk, attempt: Attempt, wanted: Options) -> Options:
    record = desk.peek("get_harness_run", run=attempt.run)
    before = loop.options_of(desk, record)
    options = wanted.model_copy(update={name: getattr(before, name) for name in _OF_THE_RUN})
    options.rounds_before = len(record.rounds) if attempt.is_retried else before.rounds_before
    if any(one.is_finished for one in record.rounds):
        # Whether that finish waits for a review was settled then.
        options.review = before.review
        options.reviewer = wanted.reviewer or before.reviewer
    # A step that was cut off is finished by the agent that began it.
    has_same_roles = (wanted.builder, wanted.fallback) == (before.builder, before.fallback)
    if has_same_roles and attempt.stopped in ("killed", "interrupted"):
        options.falling_back = before.falling_back
    return options


def _to_begin(desk: Desk, queued: Queued, wanted: Options, unsettled: Collection[str]) -> Options:
    ref = queued.task.ref
    found: Groundwork = desk.call("get_groundwork", task=ref)
    if waited_for := [one.ref for one in found.built_on if one.ref in unsettled]:
        raise Held(f"it waits until {waited_for[0]} is settled")
    base = _main_tip(desk, found.main_branch)
    commits = [commit for one in found.built_on if (commit := _code_of(desk, one, base))]
    options = wanted.model_copy(update={"base": base, "builds_on": list(dict.fromkeys(commits))})
    earlier = _earlier_work(desk, queued)
    is_in_this_clone = bool(earlier and objects.existing(desk.top, [earlier]))
    claim = queued.task.run
    # A claim with a commit and no worktree was finished in a workspace. Going on without it would do its work twice.
    if earlier and not is_in_this_clone and claim and claim.head == earlier and not claim.worktree:
        wanted_here = f"the branch {lines.clip(claim.branch, 100)}" if claim.branch else f"the commit {earlier[:12]}"
        how = f"Fetch {wanted_here}, or the bundle that `afterchat show {ref}` names"
        raise Held(f"this clone lacks the work that {claim.actor} did in a workspace. {how}")
    if earlier and is_in_this_clone and not objects.is_ancestor(desk.top, earlier, base):
        options.earlier_work = earlier
    if options.planner and (options.earlier_work or planning.subtasks(desk, ref) or queued.task.parent):
        options.planner = None
    return options


def _earlier_work(desk: Desk, queued: Queued) -> str | None:
    """Give the commit that a finish or a handover has left, or else the last round of an earlier run."""
    claim = queued.task.run
    if claim and claim.ending not in _LEAVE_NO_WORK:
        return None if claim.ending == "failed" else claim.head
    rounds = desk.peek("get_harness_run", run=queued.attempt.run).rounds if queued.attempt else []
    return next((one.commit for one in reversed(rounds) if one.commit), None)


def _main_tip(desk: Desk, named: str | None) -> str:
    """The person may be on any branch, and may switch while the dispatcher runs. So work starts from the main one."""
    main = main_branch.find(desk.top, named)
    newest = main_branch.newest(desk.top, main)
    if len(newest) > 1 and main.local in main.refs:
        return main.refs[main.local]
    return newest[0] if newest else checkouts.run(desk.top, "rev-parse", "HEAD")


def _code_of(desk: Desk, blocker: BuiltOn, base: str) -> str | None:
    """Give the commit that has a blocker's code, if the base lacks that."""
    if not blocker.delivered:
        return None
    work, landing = blocker.delivered.work, blocker.delivered.landing
    if landing.state == "reverted":
        raise Held(f"the code of {blocker.ref}, which it builds on, was reverted in {landing.main}")
    if landing.state != "merged" and not work.is_committed:
        raise Held(f"the code of {blocker.ref}, which it builds on, is not committed")
    commit = landing.commit if landing.state == "merged" else work.head
    if commit and objects.existing(desk.top, [commit]):
        # Where main has most of it in another form, the commit as it was would only conflict.
        is_wanted = landing.state != "unknown" or not landing.main
        return commit if is_wanted and not objects.is_ancestor(desk.top, commit, base) else None
    if landing.state == "unknown":
        return None
    branch = landing.main if landing.state == "merged" else blocker.merge and blocker.merge.branch
    wanted = f"the branch {lines.clip(branch, 100)}" if branch else f"the commit {(commit or '')[:12]}"
    raise Held(f"this clone lacks the code of {blocker.ref}, which it builds on. Fetch {wanted}, or land {blocker.ref}")
