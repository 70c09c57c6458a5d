"""How a run that has not ended strays from its contract, as far as this machine can see."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from afterchat.domain import scopes
from afterchat.domain.times import age
from afterchat.errors import Refused
from afterchat.local import evidence
from afterchat.local.basis import basis_of
from afterchat.schemas.runs import RunOut
from afterchat.schemas.work import Contract

_MOST_NAMED = 20


def of(run: RunOut, contract: Contract) -> Iterator[tuple[str, str]]:
    """Yield each way in which the run strays, with a key that stays the same while it lasts."""
    base = contract.base
    if run.state == "silent":
        why = "its process is gone" if run.process_is_gone else "anyone may resume it"
        yield "silent", f"{run.actor} went silent, last heard {age(run.seen_at)}; {why}."
    elif run.checkpoint_due_at < datetime.now(UTC):
        yield "checkpoint", f"{run.actor}'s checkpoint is overdue, last heard {age(run.seen_at)}."
    if run.now and not run.now.exists:
        yield "worktree", f"its worktree {run.worktree} is gone."
    elif run.now and run.worktree and base:
        with suppress(Refused):  # Git may be in the middle of something. The next look will tell.
            found = evidence.now(Path(run.worktree), basis_of(contract))
            if not found.descends:
                yield "diverged", f"git has diverged from {(base.head or '')[:7]}, where the work began."
            outside = [path for path in found.changed if not scopes.covers(run.scope, path)]
            for path in outside[:_MOST_NAMED]:
                yield f"scope {path}", f"{path!r} has changed, outside the scope."
            if len(outside) > _MOST_NAMED:
                yield "scope", f"{len(outside) - _MOST_NAMED:,} more have changed outside the scope."
