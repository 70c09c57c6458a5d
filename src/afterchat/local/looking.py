"""Before a read, telling the store what only a machine can see: landings, ended processes and worktrees' heads.

`get_lookout` says what to look at, and `note_sightings` takes what differs. Each clone's last look is kept with the
project. While the main branch and the last finish are the same, a look costs one `git for-each-ref`. Otherwise only the
finishes that are new, or whose files the new commits touch, are compared.
"""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from afterchat.domain.caller import Caller
from afterchat.domain.landing import Sightings
from afterchat.errors import AfterchatError, Invalid
from afterchat.local import sights
from afterchat.local.context import Store
from afterchat.schemas.lookout import Deliveries, Lookout

# What is left is looked at by the next call.
PATIENCE_S = 10
# For a briefing, since the hook that asks for it has three seconds in all.
SHORT_PATIENCE_S = 1.5


def lookout(store: Store, caller: Caller) -> Lookout | None:
    try:
        return cast(Lookout, store.call(quietly(caller), "get_lookout", {}))
    except Invalid:  # The server is from before this operation.
        return None


def look(store: Store, caller: Caller, folder: Path, known: Lookout, patience_s: float) -> None:
    """Compare what the store knows with this machine and with the folder's checkout, and report what differs."""
    seen = Sightings()
    if known.claims or known.harness_processes:
        seen = sights.of_processes(folder, known.claims, known.harness_processes, is_bound=bool(known.project))
    # Whoever may not record it, or cannot just now, still gets an answer.
    with suppress(AfterchatError):
        if known.last_finish:
            seen = replace(
                _landings(store, quietly(caller), folder, known, patience_s), gone=seen.gone, heads=seen.heads
            )
    with suppress(AfterchatError):
        if seen != Sightings():
            store.call(replace(quietly(caller), sightings=seen), "note_sightings", {})


def quietly(caller: Caller) -> Caller:
    """Leave out what would count this as a model's call, or put the looker's own commit into another task's events."""
    checkout = caller.checkout
    within = checkout and checkout.within and replace(checkout.within, facts=None)
    return replace(caller, pid=None, consent=None, checkout=checkout and replace(checkout, facts=None, within=within))


def _landings(store: Store, caller: Caller, folder: Path, known: Lookout, patience_s: float) -> Sightings:
    deadline = time.monotonic() + patience_s
    if not (plan := sights.plan(folder, known.main_branch, known.looks, known.last_finish)):
        return Sightings()
    asked = {"after": plan.earlier.through, "paths": plan.paths, "commits": plan.commits} if plan.earlier else {}
    items = cast(Deliveries, store.call(caller, "list_deliveries", asked)).items
    landings, looked = sights.of_landings(plan, list(filter(plan.wants, items)), deadline - time.monotonic())
    return Sightings(landings=tuple(landings), look=looked)
