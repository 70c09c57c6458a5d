"""What the caller's process needs of a contract. It is no pydantic model, so that a chat need not load pydantic."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from afterchat.domain.landing import Delivered

if TYPE_CHECKING:
    from afterchat.schemas.work import Contract


@dataclass(frozen=True)
class Base:
    """The checkout as it was when the work began. `schemas/work.py` describes each field."""

    head: str | None
    files: dict[str, str]
    follows: str | None = None
    reflog: int | None = None
    tips: list[str] | None = None


@dataclass(frozen=True)
class Basis:
    task: str
    run_id: int
    has_run: bool
    # These two are the run's.
    worktree: str | None
    scope: list[str]
    base: Base | None
    main_branch: str | None
    began_at: datetime | None
    is_elsewhere: bool
    other_heads: list[str]
    subtasks: list[Delivered]
    finished_at: str | None = None


def basis_of(contract: "Contract") -> Basis:
    run, base = contract.run, contract.base
    return Basis(
        task=contract.task,
        run_id=contract.run_id,
        has_run=bool(run),
        worktree=run.worktree if run else None,
        scope=run.scope if run else [],
        base=Base(base.head, base.files, base.follows, base.reflog, base.tips) if base else None,
        main_branch=contract.policy.main_branch,
        began_at=contract.began_at,
        is_elsewhere=contract.is_elsewhere,
        other_heads=contract.other_heads,
        subtasks=contract.subtasks,
        finished_at=contract.finished_at,
    )
