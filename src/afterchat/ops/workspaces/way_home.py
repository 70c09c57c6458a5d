"""Where the work of a finish in a workspace lies, by git's facts, and how it gets into the main branch from there."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from afterchat.content import git
from afterchat.domain import limits, workspace_refs
from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Evidence
from afterchat.domain.landing import Landing, branch_to_push
from afterchat.errors import AfterchatError
from afterchat.ops.records import deliveries
from afterchat.ops.workspaces import ending, jobs, output
from afterchat.ops.workspaces.snapshot import Snapshot
from afterchat.schemas.runners import Asked
from afterchat.store.ledger import writing
from afterchat.store.models import Job, Record, Workspace


@dataclass(frozen=True)
class Whereabouts:
    workspace: str
    now: Snapshot
    is_committed: bool
    is_in_own_folder: bool
    # The branch of origin that has the commit.
    pushed_to: str
    # Untracked files that are no work, and must stay out of a commit.
    spared: frozenset[str]

    @property
    def own_branch(self) -> str:
        facts = self.now.checkout.facts
        return (facts and facts.branch) or ""

    @property
    def is_on_main(self) -> bool:
        return bool(self.pushed_to) and self.pushed_to == self.now.main

    @property
    def is_pushed(self) -> bool | None:
        """None in a user's own folder, where the work is home already."""
        return None if self.is_in_own_folder else bool(self.pushed_to)

    @property
    def branch(self) -> str:
        """The branch from which another clone gets the work."""
        return self.pushed_to or self.own_branch

    def applied_to(self, evidence: Evidence) -> Evidence:
        """A workspace's own main branch goes with the workspace, so only origin's counts."""
        if self.is_in_own_folder or not self.now.main:
            return evidence
        landing = Landing("unmerged", self.now.main)
        if self.is_on_main:
            landing = Landing("merged", self.now.main, evidence.head)
        return replace(evidence, landing=landing)


def find(caller: Caller, workspace: Workspace, now: Snapshot, spared: set[str]) -> Whereabouts | None:
    """Give None if the work has changed no file."""
    if not (work := now.evidence.work):
        return None
    is_in_own_folder = bool(workspace.spec.get("directory"))
    found = Whereabouts(workspace.ref, now, work.is_committed, is_in_own_folder, "", frozenset(spared))
    if is_in_own_folder or not (work.is_committed and work.head and now.has_origin):
        return found
    _, branch = _ask_origin(caller, workspace, now.top, work.head, "", [now.main, found.own_branch])
    return replace(found, pushed_to=branch)


def expect_a_push(found: Whereabouts, event: int) -> None:
    """Remember in the workspace what a finish has left to push. Call it while writing."""
    place = workspace_refs.parse(found.workspace)
    workspace = ending.live().select_for_update().filter(pk=place.number).first() if place else None
    if workspace and found.now.has_origin:
        tree = "" if found.is_committed else found.now.evidence.tree
        workspace.facts["to_push"] = {"event": event, "top": found.now.top, "tree": tree or ""}
        workspace.save(update_fields=["facts"])


def note_a_push(caller: Caller, workspace: Workspace, job: Job) -> list[str]:
    """Record it if this command has pushed what the workspace's last finish left. Returns what to tell the caller."""
    left = workspace.facts.get("to_push")
    if not (left and "push" in job.command and jobs.has_ended(job)):
        return []
    waiting = deliveries.standing().filter(event=left["event"], project=workspace.project_id, is_pushed=False)
    waiting = waiting.filter(state__in=("unmerged", "unknown"))
    if not (was := waiting.first()) or not (was.work["is_committed"] or left["tree"]):
        return []
    commit, branch = _ask_origin(caller, workspace, left["top"], was.head, left["tree"], [was.main, was.branch])
    if not branch:
        return []
    with writing(caller) as write:
        if not (delivery := waiting.first()):
            return []
        delivery.branch, delivery.head, delivery.is_pushed = branch, commit, True
        delivery.work |= {"head": commit, "is_committed": True}
        delivery.save(update_fields=["branch", "head", "is_pushed", "work"])
        delivery.task.runs.filter(is_last=True).update(branch=branch, head=commit)
        if branch == delivery.main:
            deliveries.move(write, delivery, Landing("merged", branch, commit))
    return [f"The finished work of {delivery.task.ref} is now pushed to origin, on {branch[:200]} at {commit[:7]}."]


def _ask_origin(
    caller: Caller, workspace: Workspace, top: str, commit: str, tree: str, preferred: list[str]
) -> tuple[str, str]:
    """Give the commit, or the later one with that tree, and a branch of origin that has it."""
    seconds = limits.ASKING_ORIGIN_S + 5
    asked = Asked(
        command=Path(__file__).with_suffix(".sh").read_text(),
        cwd=top,
        env={"COMMIT": commit, "TREE": tree, "PATIENCE_S": str(limits.ASKING_ORIGIN_S)},
        close_stdin=True,
        timeout_s=seconds,
    )
    # The finish stands without this, and `land` looks at origin by itself.
    with suppress(AfterchatError), jobs.done(caller, workspace, "run", asked, "Origin cannot be asked", seconds) as job:
        if not job.exit_code and job.size <= limits.OUTPUT_HEAD_BYTES:
            words = b"".join(output.whole(job)).decode(errors="backslashreplace").split()
            branches = sorted(words[1:])
            if branches and git.is_object(words[0]):
                return words[0], next((name for name in preferred if name in branches), branches[0])
    return commit, ""


def in_words(found: Whereabouts, task: Record, *, is_delivered: bool) -> str:
    """Say where the work is and what is left to do, once the task has its new status."""
    at = f"{found.branch[:200] or 'a detached head'} at {(found.now.evidence.head or '')[:7]}"
    if found.is_on_main:
        return f"The work is pushed to origin's main branch, {at}. Nothing is left to land: `git pull` gets it."
    then = "whoever continues the task can fetch it"
    if is_delivered:
        then = f"your user runs `afterchat land {task.ref}` in their clone, or merges it as they like"
    if is_delivered and task.status == "review":
        then = f"after its review {then}"
    if found.is_in_own_folder:
        if not found.is_committed:
            return "The work is not committed. It stays in your user's own folder, for them to commit and merge."
        landing = f" Then {then}." if is_delivered and found.own_branch != found.now.main else ""
        return f"The work is committed in your user's own folder, on {at}.{landing}"
    if found.pushed_to:
        return f"The work is committed and pushed to origin, on {at}. Now {then}."
    state = f"committed, on {at}, but not pushed" if found.is_committed else "not committed, and not pushed"
    if not found.now.has_origin:
        how = "as its repository has no origin. Only its bundle outlasts the workspace"
        return f"The work is {state}, {how}" + (f": {then}." if is_delivered and found.is_committed else ".")
    command = _command(found, task.ref)
    text = f"The work is {state}. Run this in {found.workspace} now: `{command}`. Then {then}"
    if not is_delivered:
        return f"{text}."
    if found.is_committed:
        return f"{text}; you need not finish again. If you cannot push, `land` tries its bundle."
    return f"{text}; you need not finish again. Change no file first, since only the files as they are now will land."


def _command(found: Whereabouts, task: str) -> str:
    folder = found.now.checkout.worktree.partition(":")[2]
    steps = [f'cd "$WORKSPACE"/{shlex.quote(folder)}'] if folder else []
    if not found.is_committed:
        steps += [_adding(found), f"git commit -m {task}"]
    branch = branch_to_push(task, found.own_branch, found.now.main)
    steps.append(
        "git push -u origin HEAD" if branch == found.own_branch else f"git push origin HEAD:refs/heads/{branch}"
    )
    return " && ".join(steps)


def _adding(found: Whereabouts) -> str:
    if not found.spared:
        return "git add -A"
    all_but = ["git", "add", "-A", "--", ".", *(f":(exclude,literal){path}" for path in sorted(found.spared))]
    only = ["git", "update-index", "--add", "--remove", "--", *sorted(found.now.evidence.files)]
    return min(shlex.join(all_but), shlex.join(only), key=len)
