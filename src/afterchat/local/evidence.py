"""The evidence for a step of work, as the caller's checkout gives it."""

from dataclasses import replace
from pathlib import Path

from afterchat.domain.evidence import Evidence
from afterchat.local import changes, snapshot, verify
from afterchat.local.basis import Basis
from afterchat.warm.sides import in_callers_process


@in_callers_process
def now(top: Path, basis: Basis, *, is_judged: bool = False) -> Evidence:
    found = changes.evidence(top, snapshot.take(top, verify.leftovers(top)), basis)
    if basis.has_run:
        found = verify.without_leftovers(top, found, basis)
    return changes.for_a_finish(top, found, basis) if is_judged else found


@in_callers_process
def for_a_start(top: Path, basis: Basis, starts_from: str | None) -> Evidence:
    found = changes.for_a_start(top, now(top, basis))
    return replace(found, head=starts_from, files={}, reflog=None, tips=()) if starts_from else found
