"""What a caller sees of work: claims, and the places in git's history at which things were said."""

import re
from datetime import datetime
from typing import Literal

from pydantic import Field

from afterchat.domain.landing import Cause
from afterchat.domain.vocabulary import Proof
from afterchat.schemas.base import Out

# In a handover's text, it parts the state from the next action.
NEXT = "\n\nNext action: "
# In a finish's report, it parts the summary from the checks.
CHECKS = re.compile(r"\n\n(?=\[(?:pass|FAIL|unchecked)\] )")


class Movement(Out):
    """How the reader's checkout stands to an earlier head."""

    state: Literal["exact", "advanced", "diverged", "other_branch", "unknown"]
    branch: str | None
    head: str | None
    is_same_worktree: bool = False
    ahead: int = 0
    behind: int = 0
    its_branch_ahead: int = Field(0, description="On another branch: how far the earlier head's own has gone on.")


class Mark(Out):
    """Where git stood when a handover or a report was written."""

    time: datetime
    source: Literal["computed", "reported", "absent"]
    branch: str | None = None
    head: str | None = None
    changed: list[str] = []
    changed_count: int = 0
    worktree: str | None = None
    worked_on: list[str] = Field([], description="The first of the files that the run had changed.")
    is_this_repository: bool = False
    movement: Movement | None = Field(None, description="Filled in where the reader has a checkout.")


class WorktreeNow(Out):
    exists: bool
    branch: str | None = None
    head: str | None = None
    changed: list[str] = []
    changed_count: int = 0


class RunOut(Out):
    """One claim on a task, from its start to its end."""

    task: str
    actor: str
    profile: str
    scope: list[str]
    state: Literal["live", "silent", "ended"]
    ending: str | None = Field(description="handover, an outcome, or closed or reopened by an update.")
    ended_by: str | None = None
    proof: Proof | None
    started_at: datetime
    seen_at: datetime
    checkpoint_due_at: datetime
    machine: str | None
    worktree: str | None
    pid: int | None
    process_is_gone: bool = Field(False, description="Whether the MCP client that claimed it is known to have ended.")
    worktree_id: str | None = None
    branch: str | None = Field(None, description="Its worktree's, when that was last seen.")
    head: str | None = None
    sent_back: Cause | None = Field(None, description="Why its finish could not be landed.")
    now: WorktreeNow | None = Field(None, description="Filled in for a run that has not ended, on its own machine.")


class LeftBehind(Out):
    """An earlier run on the task in another worktree, where work may still lie."""

    run: RunOut
    changed: list[str] = Field(description="What was uncommitted there when the run last wrote.")
    changed_count: int
