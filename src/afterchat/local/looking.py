"""Before a read, telling the store what only a machine can see: landings, ended processes and worktrees' heads."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.landing import Landing, Look, Sighted, Sightings
from afterchat.errors import AfterchatError, Invalid
from afterchat.local import git, landing, main_branch, objects, worktrees
from afterchat.local.context import Store
from afterchat.local.main_branch import Main
from afterchat.schemas.lookout import Delivered, Deliveries, Held, Lookout
from afterchat.system import liveness

# What is left is looked at by the next call.
PATIENCE_S = 10
# For a briefing, since the hook that asks for it has three seconds in all.
SHORT_PATIENCE_S = 1.5


def lookout(store: Store, caller: Caller) -> Lookout | None:
    try:
        return cast(Lookout, store.call(_quietly(caller), "get_lookout", {}))
    except Invalid:  # The server is from before this operation.
        return None


def look(store: Store, caller: Caller, folder: Path, known: Lookout, patience_s: float) -> None:
    """Compare what the store knows with this machine and with the folder's checkout, and report what differs."""
    top = git.top_of(folder)
    gone = [one.process for one in known.claims if _has_ended(one)]
    gone += filter(liveness.has_ended, known.harness_processes)
    seen = Sightings(gone=tuple(gone), heads=dict(_moved_heads(top, known)))
    # Whoever may not record it, or cannot just now, still gets an answer.
    with suppress(AfterchatError):
        if known.last_finish:
            landings, looked = _landings(store, _quietly(caller), top, known, time.monotonic() + patience_s)
            seen = replace(seen, landings=tuple(landings), look=looked)
    with suppress(AfterchatError):
        if seen != Sightings():
            store.call(replace(_quietly(caller), sightings=seen), "note_sightings", {})


def _quietly(caller: Caller) -> Caller:
    """Leave out what would count this as a model's call, or put the looker's own commit into another task's events."""
    checkout = caller.checkout
    within = checkout and checkout.within and replace(checkout.within, facts=None)
    return replace(caller, pid=None, consent=None, checkout=checkout and replace(checkout, facts=None, within=within))


def _has_ended(claim: Held) -> bool:
    is_ours = claim.machine == git.machine() and worktrees.is_here(claim.worktree, claim.worktree_id)
    return liveness.has_ended(claim.process, is_of_this_machine=is_ours)


def _moved_heads(top: Path, known: Lookout) -> Iterator[tuple[int, tuple[str, str]]]:
    claims = [one for one in known.claims if worktrees.is_here(one.worktree, one.worktree_id)]
    heads = git.worktree_heads(top) if claims and known.project else {}
    for claim in claims:
        if heads.get(claim.worktree, (claim.branch, claim.head)) != (claim.branch, claim.head):
            yield claim.id, heads[claim.worktree]


def _landings(
    store: Store, caller: Caller, top: Path, known: Lookout, deadline: float
) -> tuple[list[Sighted], Look | None]:
    main = main_branch.find(top, known.main_branch)
    clone = hashlib.sha256(ascii([git.machine(), git.top_folder(top)]).encode()).hexdigest()[:16]
    own = [one for one in known.looks if one.clone == clone]
    if not main.tips or any(one.tips == main.tips and one.through >= known.last_finish for one in own):
        return [], None
    earlier = next((one for one in own or known.looks if _is_behind(top, one, main)), None)
    items = _to_look_for(store, caller, top, main, earlier)
    landings = []
    is_whole = True
    through = known.last_finish
    for one in items:
        try:
            if found := _news(top, one, main):
                landings.append(Sighted(one.event, found, one.landing))
        except objects.Unreadable:
            is_whole = False
        if time.monotonic() > deadline and one is not items[-1]:
            through = one.event
            break
    return landings, Look(clone, main.tips, through) if is_whole else None


def _to_look_for(store: Store, caller: Caller, top: Path, main: Main, earlier: Look | None) -> list[Delivered]:
    """List the finishes that are new since an earlier look, or that the commits since then may concern."""
    since = [*main.tips, *(f"^{tip}" for tip in earlier.tips)] if earlier else []
    commits = objects.must(top, "rev-list", *since, "--").split() if earlier else []
    changes = list(objects.log(top, "--first-parent", "-m", *since, "--")) if commits else []
    paths = sorted({path for change in changes for path in change.files})
    if not earlier or max(len(paths), len(commits)) > limits.LOOKED_PATHS:
        return cast(Deliveries, store.call(caller, "list_deliveries", {})).items
    asked = {"after": earlier.through, "paths": paths, "commits": commits}
    items = cast(Deliveries, store.call(caller, "list_deliveries", asked)).items
    return [one for one in items if one.event > earlier.through or _may_have_changed(one, changes)]


def _may_have_changed(one: Delivered, changes: list[objects.Change]) -> bool:
    return one.landing.state != "merged" or any(landing.may_revert(change, one.work) for change in changes)


def _is_behind(top: Path, look: Look, main: Main) -> bool:
    """Whether the main branch has all the commits that it had at that look, so that only the newer ones are news."""
    revisions = [*look.tips, *(f"^{tip}" for tip in main.tips)]
    return look.tips == main.tips or objects.ask(top, "rev-list", "--max-count=1", *revisions, "--") == ""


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
