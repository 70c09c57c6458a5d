"""What a look sees on the caller's machine. `looking.py` asks the store in between."""

import hashlib
import time
from dataclasses import dataclass, field
from pathlib import Path

from afterchat.domain import limits
from afterchat.domain.landing import Delivered, Held, Landing, Look, Sighted, Sightings
from afterchat.local import git, landing, main_branch, objects, processes, worktrees
from afterchat.local.main_branch import Main
from afterchat.warm.sides import in_callers_process


def of_processes(folder: Path, claims: list[Held], others: list[str], *, is_bound: bool) -> Sightings:
    """See which of these processes have ended, and which of the claims' worktrees have moved."""
    gone = [
        one.process for one in claims if processes.has_ended(one.process, one.machine, one.worktree, one.worktree_id)
    ]
    gone += filter(processes.has_ended, others)
    here = [one for one in claims if worktrees.is_here(one.worktree, one.worktree_id)]
    heads = git.worktree_heads(git.top_of(folder)) if here and is_bound else {}
    moved = [one for one in here if heads.get(one.worktree, (one.branch, one.head)) != (one.branch, one.head)]
    return Sightings(gone=tuple(gone), heads={one.id: heads[one.worktree] for one in moved})


@dataclass(frozen=True)
class Plan:
    """How the main branch stands, and what it has gained since a look that need not be repeated, if there is one."""

    top: Path
    main: Main
    # The look that it will be, if all is seen in time.
    look: Look
    earlier: Look | None = None
    commits: list[str] = field(default_factory=list)
    changes: list[objects.Change] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        return sorted({path for change in self.changes for path in change.files})

    def wants(self, one: Delivered) -> bool:
        """Whether this finish is new since the earlier look, or the commits since then may concern it."""
        if not self.earlier or one.event > self.earlier.through or one.landing.state != "merged":
            return True
        return any(landing.may_revert(change, one.work) for change in self.changes)


def plan(folder: Path, named_main: str | None, looks: list[Look], last_finish: int) -> Plan | None:
    """Find what is to be looked for. None if neither the main branch nor the finishes have changed."""
    top = git.top_of(folder)
    main = main_branch.find(top, named_main)
    clone = hashlib.sha256(ascii([git.machine(), git.top_folder(top)]).encode()).hexdigest()[:16]
    own = [one for one in looks if one.clone == clone]
    if not main.tips or any(one.tips == main.tips and one.through >= last_finish for one in own):
        return None
    afresh = Plan(top, main, Look(clone, main.tips, last_finish))
    earlier = next((one for one in own or looks if _is_behind(top, one, main)), None)
    if not earlier:
        return afresh
    since = [*main.tips, *(f"^{tip}" for tip in earlier.tips)]
    commits = objects.must(top, "rev-list", *since, "--").split()
    changes = list(objects.log(top, "--first-parent", "-m", *since, "--")) if commits else []
    found = Plan(top, main, afresh.look, earlier, commits, changes)
    return afresh if max(len(found.paths), len(commits)) > limits.LOOKED_PATHS else found


def _is_behind(top: Path, look: Look, main: Main) -> bool:
    """Whether the main branch has all the commits that it had at that look, so that only the newer ones are news."""
    revisions = [*look.tips, *(f"^{tip}" for tip in main.tips)]
    return look.tips == main.tips or objects.ask(top, "rev-list", "--max-count=1", *revisions, "--") == ""


@in_callers_process
def of_landings(plan: Plan, items: list[Delivered], seconds: float) -> tuple[list[Sighted], Look | None]:
    """See how these finishes stand to the main branch. The look is None if git could not tell of one."""
    deadline = time.monotonic() + seconds
    landings = []
    is_whole = True
    through = plan.look.through
    for one in items:
        try:
            if found := _news(plan.top, one, plan.main):
                landings.append(Sighted(one.event, found, one.landing))
        except objects.Unreadable:
            is_whole = False
        if time.monotonic() > deadline and one is not items[-1]:
            through = one.event
            break
    return landings, Look(plan.look.clone, plan.look.tips, through) if is_whole else None


def _news(top: Path, one: Delivered, main: Main) -> Landing | None:
    was = one.landing
    found = landing.in_main(top, one.work, main)
    if found == was:
        return None
    if not was.commit or was.main != main.name:
        return found
    # A clone that has not yet fetched the landing, or the revert, has nothing to say against it.
    if not main_branch.has_known(top, main, was.commit):
        return found if (was.state, found.state) == ("merged", "reverted") else None
    is_still_there = any(objects.is_ancestor(top, was.commit, tip) for tip in main.tips)
    # Another clone may have recognised it by commits that this one lacks.
    if is_still_there and (found.state == was.state or not found.commit):
        return None
    return found
